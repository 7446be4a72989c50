//! PodLifeTime: renews pods by age, state, condition or exit code.

use reseat_sdk::{Cluster, Condition, Plan, Pod, Result, Role, Setup, Strategy, Trait, span};
use schemars::JsonSchema;
use serde::Deserialize;

#[rustfmt::skip]
const STATES: [&str; 24] = [
    "Running", "Pending", "Succeeded", "Failed", "Unknown",
    "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError",
    "PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError",
    "ErrImagePull", "CreateContainerError", "InvalidImageName",
    "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun", "StartError",
];

/// A pod must meet every criterion that is set, and within one criterion any entry.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PodLifeTime {
    /// Only pods older than this.
    max_pod_life_time_seconds: Option<u64>,
    /// Phases, pod reasons, or waiting and termination reasons of containers.
    #[schemars(extend("items" = {"enum": STATES}))]
    states: Vec<String>,
    conditions: Vec<ConditionFilter>,
    /// Of terminated containers.
    exit_codes: Vec<i32>,
    owner_kinds: OwnerKinds,
    /// Whether init containers count for states and exit codes.
    including_init_containers: bool,
    /// Whether ephemeral containers count for states.
    including_ephemeral_containers: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct OwnerKinds {
    include: Vec<String>,
    exclude: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ConditionFilter {
    r#type: String,
    status: String,
    reason: String,
    min_time_since_last_transition_seconds: Option<u64>,
}

impl ConditionFilter {
    fn matches(&self, condition: &Condition, now: i64) -> bool {
        let wanted = [
            (&self.r#type, &condition.kind),
            (&self.status, &condition.status),
            (&self.reason, &condition.reason),
        ];
        let unchanged_for = condition
            .last_transition
            .and_then(|at| u64::try_from(now - at).ok());
        wanted
            .iter()
            .all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && unchanged_for >= self.min_time_since_last_transition_seconds
    }
}

impl PodLifeTime {
    fn state(&self, pod: Pod) -> Option<String> {
        let counts = |role| match role {
            Role::App => true,
            Role::Init => self.including_init_containers,
            Role::Ephemeral => self.including_ephemeral_containers,
        };
        [pod.phase(), pod.reason()]
            .into_iter()
            .find(|state| self.states.contains(state))
            .or_else(|| {
                pod.containers()
                    .into_iter()
                    .filter(|container| counts(container.role))
                    .map(|container| container.reason)
                    .find(|state| self.states.contains(state))
            })
    }

    /// The figures for each criterion, if the pod meets them all.
    fn reason(&self, pod: Pod, now: i64) -> Option<String> {
        let OwnerKinds { include, exclude } = &self.owner_kinds;
        if pod.is_owned_by(exclude) || !(include.is_empty() || pod.is_owned_by(include)) {
            return None;
        }
        let mut facts = Vec::new();
        if let Some(limit) = self.max_pod_life_time_seconds {
            facts.push(format!(
                "{} old, limit {}",
                span(pod.age()),
                span(limit as i64)
            ));
        }
        if !self.states.is_empty() {
            facts.push(format!("in state {}", self.state(pod)?));
        }
        if !self.conditions.is_empty() {
            let met = pod.conditions().into_iter().find(|condition| {
                self.conditions
                    .iter()
                    .any(|filter| filter.matches(condition, now))
            })?;
            let since = met
                .last_transition
                .map(|at| format!(" for {}", span(now - at)))
                .unwrap_or_default();
            facts.push(format!("{}={}{since}", met.kind, met.status));
        }
        if !self.exit_codes.is_empty() {
            let counted = pod.containers().into_iter().filter(|container| {
                container.role == Role::App
                    || (container.role == Role::Init && self.including_init_containers)
            });
            facts.push(format!(
                "exit code {}",
                counted
                    .filter_map(|container| container.exit_code)
                    .find(|code| self.exit_codes.contains(code))?
            ));
        }
        Some(facts.join(", "))
    }
}

impl Strategy for PodLifeTime {
    const NAME: &str = "PodLifeTime";
    const SUMMARY: &str = "Renews pods by age, state, condition or exit code";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone, Trait::IgnoresFit];

    fn configure(&self, setup: &mut Setup) {
        if self.max_pod_life_time_seconds.is_none()
            && self.states.is_empty()
            && self.conditions.is_empty()
            && self.exit_codes.is_empty()
        {
            setup.refuse(
                "",
                "no criterion is set, so every pod would go",
                "set maxPodLifeTimeSeconds, states, conditions or exitCodes",
            );
        }
        if !self.owner_kinds.include.is_empty() && !self.owner_kinds.exclude.is_empty() {
            setup.refuse("ownerKinds", "has both include and exclude", "keep one");
        }
        for (index, _) in self
            .conditions
            .iter()
            .enumerate()
            .filter(|(_, filter)| **filter == ConditionFilter::default())
        {
            setup.refuse(
                format!("conditions[{index}]"),
                "is empty",
                "set type, status, reason or minTimeSinceLastTransitionSeconds",
            );
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let mut pods = cluster.pods();
        if let Some(limit) = self.max_pod_life_time_seconds {
            pods = pods.created_before(cluster.now().saturating_sub_unsigned(limit));
        }
        let mut pods = Vec::from_iter(pods.iter());
        pods.sort_unstable_by_key(|pod| (std::cmp::Reverse(pod.age()), *pod));
        for pod in pods {
            if plan.is_full() {
                break;
            }
            if let Some(reason) = self.reason(pod, cluster.now()) {
                plan.renew(pod, reason);
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(PodLifeTime);
