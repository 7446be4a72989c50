//! The policy in use: what it sets up in the process, and whether it may change the cluster.

use std::sync::Arc;

use reseat_cluster::cache::Cache;
use reseat_engine::{
    base::{problem::Problems, text::printable},
    policy::{
        Policy,
        operator::{ManagementState, Mode},
    },
};
use reseat_plugins::LoadedPolicy;

use crate::{
    Config, Dependencies, PolicyFollower, feeds::Feeds, follower::PolicyState, warnings::WarnOnce,
};

pub struct ActivePolicy {
    pub follower: PolicyFollower,
    pub feeds: Feeds,
    /// The faults of the policy that have been logged since it last worked.
    pub refusals: WarnOnce,
    dry_run: bool,
    repeats: bool,
    dependencies: Dependencies,
}

/// A KubeDescheduler's state, if that keeps reseat from acting on it.
pub fn unmanaged_state(policy: &Policy) -> Option<ManagementState> {
    let state = policy.resource.as_ref()?.management_state();
    matches!(state, ManagementState::Unmanaged | ManagementState::Removed).then_some(state)
}

impl ActivePolicy {
    pub fn new(follower: PolicyFollower, config: &Config, dependencies: &Dependencies) -> Self {
        Self {
            follower,
            feeds: Feeds::default(),
            refusals: WarnOnce::default(),
            dry_run: config.dry_run,
            repeats: config.repeats,
            dependencies: dependencies.clone(),
        }
    }

    /// The policy, if it is in force and may change the cluster.
    pub fn armed(&self) -> Option<&LoadedPolicy> {
        let PolicyState::Loaded(loaded) = &self.follower.state else {
            return None;
        };
        let is_armed =
            unmanaged_state(&loaded.policy).is_none() && !self.only_predicts(&loaded.policy);
        is_armed.then_some(loaded)
    }

    /// Never empty, since a file's policy is loaded from the start.
    pub fn caches(&self) -> Vec<Arc<Cache>> {
        let resources = self
            .follower
            .version
            .resources()
            .map(|resources| resources.cache.clone());
        resources
            .into_iter()
            .chain(self.feeds.cache.clone())
            .collect()
    }

    /// Takes what the follower has loaded into use, or says why there is nothing.
    pub fn adopt(&mut self) {
        if let PolicyState::Loaded(loaded) = &self.follower.state
            && let Some(tls) = &self.dependencies.tls
            && let Err(error) = tls.adopt(
                loaded
                    .policy
                    .resource
                    .as_ref()
                    .map(|resource| resource.tls_profile())
                    .unwrap_or_default(),
            )
        {
            let problems = Problems::one(
                "",
                "spec.observedConfig.servingInfo",
                format!("{error:#}"),
                "",
            );
            self.follower.state = PolicyState::Refused(problems);
        }
        let health = self.dependencies.health.clone();
        health.metrics.policy_valid.set(1);
        match self.follower.state.clone() {
            PolicyState::Loaded(loaded) => {
                let digests = loaded.digests();
                health.metrics.plugins_loaded(&digests);
                for (plugin, digest) in digests {
                    tracing::info!(plugin, digest, "plugin loaded");
                }
                let policy = loaded.policy;
                (self.dependencies.set_verbosity)(
                    policy
                        .resource
                        .as_ref()
                        .map_or(0, |resource| resource.verbosity()),
                );
                health
                    .metrics
                    .dry_run
                    .set(self.only_predicts(&policy).into());
                tracing::info!("policy loaded");
                policy.problems.log_warnings();
                self.feeds
                    .provide_for(&policy, &self.dependencies, self.repeats);
            }
            PolicyState::Refused(problems) => self.log_refusal(&problems),
            PolicyState::Standby(why) => tracing::info!("{}", printable(&why)),
            PolicyState::Unknown => {}
        }
        health.watch(self.caches());
    }

    pub fn log_refusal(&mut self, problems: &Problems) {
        self.dependencies.health.metrics.policy_valid.set(0);
        self.dependencies
            .health
            .metrics
            .plugins_loaded(&Default::default());
        for line in problems.to_string().lines() {
            if self.refusals.is_news(line) {
                tracing::error!("evicting nothing until the policy is fixed: {line}");
            }
        }
    }

    /// True in a dry run, by flag or by a resource's Predictive mode.
    pub fn only_predicts(&self, policy: &Policy) -> bool {
        self.dry_run
            || policy
                .resource
                .as_ref()
                .is_some_and(|resource| resource.mode() != Mode::Automatic)
    }
}
