//! One cycle: plan, evict, and plan again for the slots that the API server has given back.

use std::{sync::Arc, time::Instant};

use reseat_cluster::{
    cache::Cache,
    evict::{self, Outcome},
    measure, taints,
};
use reseat_engine::{
    object::{Key, Native, Object},
    plan::{self, Context, Eviction, Plan},
    policy::{
        Policy,
        operator::{Resource, soft_taints},
    },
    problem::Problems,
    snapshot::Snapshot,
    text::{Text, printable},
};
use tracing::Instrument;

use super::{Daemon, metrics::limit_text};
use crate::{input::whole_second, load::Loaded};

/// Plans in one cycle. Pods still being refused after the last are skipped in the next cycle too.
const MAX_ROUNDS: usize = 20;
/// Of the events for refusals by a limit, in one cycle.
const MAX_LIMIT_EVENTS: usize = 100;

/// Why a cycle did not start.
pub enum NotRun {
    /// The policy does not suit the cluster as it is now.
    Refused(Problems),
    Unavailable(anyhow::Error),
}

#[derive(Default)]
pub struct Summary {
    /// In a dry run, those that would have been.
    pub evicted: usize,
    pub in_background: usize,
    pub errors: usize,
    pub refused: usize,
    pub failures: Vec<String>,
    pub was_cut_short: bool,
}

impl Daemon {
    pub(super) async fn cycle(&mut self, loaded: &Loaded, cache: &Cache) -> Result<Summary, NotRun> {
        let (started, policy) = (Instant::now(), &loaded.policy);
        let history = self
            .keeper
            .load()
            .await
            .map_err(|failure| NotRun::Unavailable(anyhow::anyhow!("cannot read the history: {failure}")))?;
        let snapshot = Arc::new(self.snapshot(policy, cache).await.map_err(NotRun::Unavailable)?);
        tracing::info!(nodes = snapshot.nodes.len(), pods = snapshot.pods.len(), "Cycle started");
        let warnings = policy.check(&snapshot).map_err(NotRun::Refused)?.warnings;
        warnings.iter().for_each(|warning| self.warn_once(warning.to_string()));
        if self.writes(policy) && policy.resource.is_some() {
            self.taint(policy.resource.as_ref(), &snapshot).await;
        }
        let in_background = self.in_background || policy.resource.as_ref().is_some_and(Resource::evicts_in_background);
        let mut context =
            Context { now: whole_second(), own: self.own.clone(), history, in_background, ..Context::default() };
        self.departures.settle(&snapshot, &self.health.metrics, &mut context);
        let skipped = std::mem::take(&mut self.still_refused).into_iter();
        context.api_refusals =
            skipped.filter_map(|(key, why)| Some((snapshot.find_pod(&key.namespace, &key.name)?, why))).collect();

        let mut summary = Summary::default();
        let mut plan = plan::plan(&snapshot, policy, context.clone(), &loaded.sandbox);
        self.health.metrics.runs(&plan);
        summary.failures = plan.failures().iter().map(ToString::to_string).collect();
        for round in 1.. {
            let refused_before = context.api_refusals.len();
            self.apply(&plan, cache, &mut context, &mut summary).await;
            if summary.was_cut_short || context.api_refusals.len() == refused_before {
                break;
            } else if round == MAX_ROUNDS {
                self.still_refused =
                    context.api_refusals.drain().map(|(pod, why)| (snapshot.pod(pod).key(), why)).collect();
                break;
            }
            plan = plan::plan(&snapshot, policy, context.clone(), &loaded.sandbox);
        }
        summary.refused = plan.refused.len();
        self.remember(&plan, &context.sent).await;
        self.report(&plan, &summary).await;
        self.health.metrics.cycle(started.elapsed(), summary.failures.is_empty() && !summary.was_cut_short);
        Ok(summary)
    }

    async fn snapshot(&self, policy: &Policy, cache: &Cache) -> anyhow::Result<Snapshot> {
        let ((mut usage, unmeasured), mut header) = (measure::usage(&self.api, &policy.needs).await?, cache.header());
        self.smoother.iter().for_each(|smoother| smoother.smooth(&mut usage));
        header.unreadable.extend(unmeasured);
        header.captured = Some(policy.needs.clone());
        let mut snapshot = cache.with_store(|store| {
            store.absorb(usage);
            Snapshot::new(store, header)
        });
        snapshot.header.queries = measure::queries(&self.api, policy, &snapshot).await;
        Ok(snapshot)
    }

    /// Without a KubeVirt resource, this removes the soft taints.
    pub(super) async fn taint(&mut self, resource: Option<&Resource>, snapshot: &Snapshot) {
        let result = match soft_taints::changes(resource, snapshot) {
            Ok(changes) if self.interruption().is_none() => taints::apply(&self.api, snapshot, &changes).await,
            Ok(_) => Ok(()),
            Err(why) => Err(format!("the soft taints stay as they are: {why}")),
        };
        result.unwrap_or_else(|why| self.warn_once(why));
    }

    async fn apply(&mut self, plan: &Plan, cache: &Cache, context: &mut Context, summary: &mut Summary) {
        let (policy, writes) = (&plan.policy, self.writes(&plan.policy));
        let options = evict::Options {
            grace_period_seconds: policy.grace_period_seconds,
            in_background: context.in_background,
            timeout: self.flags.eviction_timeout,
        };
        for eviction in &plan.evictions {
            let (pod, entry) = (plan.snapshot.pod(eviction.pod), plan.eviction(eviction));
            let outcome = if writes {
                self.stop.run_until_cancelled(self.api.turn()).await;
                if let Some(why) = self.interruption() {
                    tracing::warn!("ending the cycle early: {why}");
                    summary.was_cut_short = true;
                    return;
                }
                if let Some(why) = self.late_hold(plan, eviction, cache) {
                    tracing::info!(pod = %pod.key(), "not evicting after all: {why}");
                    continue;
                }
                evict::send(&self.api, pod, &entry, options)
                    .instrument(tracing::info_span!("EvictPod", pod = %pod.key(), reason = entry.reason))
                    .await
            } else {
                Outcome::Evicted
            };
            let (result, verb) = match &outcome {
                Outcome::Evicted if writes => ("success", "Evicted pod"),
                Outcome::Evicted => ("success", "Evicted pod in dry run mode"),
                Outcome::InBackground => ("background", "Eviction continues in the background"),
                Outcome::Refused(_) => ("error", "Eviction refused; its slot is free again"),
                Outcome::Unknown(_) => ("error", "Eviction unconfirmed; it keeps its slot"),
            };
            let error =
                if let Outcome::Refused(why) | Outcome::Unknown(why) = &outcome { Some(why.as_str()) } else { None };
            tracing::info!(pod = %pod.key(), node = entry.node, strategy = entry.strategy, profile = entry.profile, reason = entry.reason, error, "{verb}");
            self.health.metrics.eviction((&entry).into(), result);
            match &outcome {
                Outcome::Refused(why) => drop(context.api_refusals.insert(eviction.pod, Text::from(why.as_str()))),
                _ => context.sent.push(eviction.clone()),
            }
            match outcome {
                Outcome::Evicted => {
                    summary.evicted += 1;
                    if writes {
                        self.departures.evicted(pod);
                    }
                    if writes && self.leads() {
                        self.stop.run_until_cancelled(self.events.evicted(pod, &entry)).await;
                    }
                }
                Outcome::InBackground => {
                    summary.in_background += 1;
                    self.departures.migrating(pod, (&entry).into());
                }
                Outcome::Refused(why) | Outcome::Unknown(why) => {
                    summary.errors += 1;
                    if policy.failure_events && self.leads() {
                        self.stop.run_until_cancelled(self.events.failed(pod, &why)).await;
                    }
                }
            }
        }
    }

    /// A pause that has been set, or a window that has closed, since the plan was made.
    fn late_hold(&self, plan: &Plan, eviction: &Eviction, cache: &Cache) -> Option<String> {
        let is_paused = |namespace: &&str| {
            let found = cache
                .with_store(|store| store.get(&Native::Namespace.kind(), &Key::new("", namespace))?.object.clone());
            matches!(found, Some(Object::Namespace(namespace)) if namespace.paused)
        };
        let paused = [self.own.home(), &plan.snapshot.template(eviction.pod).namespace].into_iter().find(is_paused);
        let mut schedules =
            [&plan.policy.schedule].into_iter().chain(&plan.policy.profile(&plan.policy.slots[eviction.slot]).schedule);
        paused
            .map(|namespace| format!("namespace {namespace} is paused"))
            .or_else(|| schedules.find_map(|schedule| schedule.closed(jiff::Timestamp::now())))
    }

    async fn remember(&mut self, plan: &Plan, sent: &[Eviction]) {
        if self.writes(&plan.policy) && self.leads() {
            let mut history = plan.history.clone();
            history.record(&plan.snapshot, &plan.policy, sent, whole_second().as_second());
            self.keeper.save(history).await;
            for hold in &plan.new_holds {
                tracing::warn!("{}", printable(&hold.to_string()));
                self.health.metrics.backoff(hold);
                self.stop.run_until_cancelled(self.events.held(hold, &plan.snapshot)).await;
            }
        }
        self.health.metrics.history_stored.set((!self.keeper.is_troubled()).into());
    }

    async fn report(&self, plan: &Plan, summary: &Summary) {
        self.health.metrics.refusals(plan);
        for entry in plan.observed.iter().map(|eviction| plan.eviction(eviction)) {
            tracing::info!(
                pod = format!("{}/{}", entry.namespace, entry.name),
                strategy = entry.strategy,
                profile = entry.profile,
                reason = entry.reason,
                "Observed, not evicted"
            );
        }
        for refusal in &plan.refused {
            let (pod, strategy) = (plan.snapshot.pod(refusal.pod), &plan.policy.slots[refusal.slot].plugin);
            tracing::debug!(pod = %pod.key(), strategy = strategy.as_str(), cause = %refusal.cause, detail = refusal.detail.as_str(), "Refused");
        }
        if plan.policy.failure_events && self.writes(&plan.policy) && self.leads() {
            for (pod, text) in plan
                .refused
                .iter()
                .filter_map(|refusal| Some((refusal.pod, limit_text(refusal.cause)?)))
                .take(MAX_LIMIT_EVENTS)
            {
                self.stop.run_until_cancelled(self.events.failed(plan.snapshot.pod(pod), text)).await;
            }
        }
        plan.notes().iter().for_each(|note| tracing::info!("{}", printable(&note.to_string())));
        summary.failures.iter().for_each(|failure| tracing::error!("{}", printable(failure)));
        let Summary { evicted, in_background, errors, refused, .. } = *summary;
        tracing::info!(evicted, in_background, errors, refused, "Cycle finished");
    }
}
