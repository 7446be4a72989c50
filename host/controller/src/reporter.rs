//! Tells of what a cycle does, in the log, the metrics and events.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use reseat_cluster::{
    Writer,
    events::{Events, EvictionSeries},
    evict::Reply,
};
use reseat_engine::{
    base::text::{Text, printable},
    object::{Pod, Workload},
    plan::{Entry, Plan},
    policy::Policy,
    record::{Ending, Hold, OpenMove},
};

use crate::{
    Health,
    interruption::Interruption,
    metrics::{Metrics, limit_text},
    summary::Summary,
};

/// Of the events for refusals by a limit, in one cycle.
const MAX_LIMIT_EVENTS: usize = 100;

pub struct Reporter {
    events: Events,
    health: Arc<Health>,
    /// The evictions that have no event on their workload yet.
    unannounced: Mutex<BTreeMap<(Workload, Text), EvictionSeries>>,
}

impl Reporter {
    pub fn new(events: Events, health: Arc<Health>) -> Self {
        Self {
            events,
            health,
            unannounced: Mutex::default(),
        }
    }

    pub fn metrics(&self) -> &Metrics {
        &self.health.metrics
    }

    fn request(&self, entry: &Entry<'_>, message: &str, result: &str, error: Option<&str>) {
        let Entry {
            namespace,
            name,
            node,
            strategy,
            profile,
            reason,
            destination,
            ..
        } = *entry;
        let workload = entry.workload.as_deref();
        let pod = format_args!("{namespace}/{name}");
        tracing::info!(%pod, node, strategy, profile, reason, workload, destination, error, "{message}");
        self.metrics().eviction(entry.into(), result);
    }

    pub fn would_evict(&self, entry: &Entry<'_>) {
        self.request(entry, "Evicted pod in dry run mode", "success", None);
    }

    pub async fn reply(
        &self,
        writer: &Writer,
        policy: &Policy,
        pod: &Pod,
        entry: &Entry<'_>,
        reply: &Reply,
    ) {
        let (message, result) = match reply {
            Reply::Evicted => ("Evicted pod", "success"),
            Reply::Migrating => ("Eviction continues in the background", "background"),
            Reply::Gone(_) => ("The pod had gone already; its slot is free again", "error"),
            Reply::Declined(_) | Reply::Rejected(_) => {
                ("Eviction refused; its slot is free again", "error")
            }
            Reply::Unconfirmed(_) => ("Eviction unconfirmed; it keeps its slot", "error"),
        };
        let error = reply.failure().map(ToString::to_string);
        self.request(entry, message, result, error.as_deref());
        if matches!(reply, Reply::Evicted | Reply::Migrating) {
            self.add_to_series(pod, entry);
        }
        if *reply == Reply::Evicted {
            self.events.evicted(writer, pod, entry).await;
        } else if let Some(error) = error
            && policy.failure_events
        {
            self.events.failed(writer, pod, &error).await;
        }
    }

    fn add_to_series(&self, pod: &Pod, entry: &Entry<'_>) {
        let Some((workload, owner)) = pod.template.workload().zip(pod.template.controller()) else {
            return;
        };
        let Entry {
            name,
            node,
            strategy,
            reason,
            ..
        } = *entry;
        let destination = entry
            .destination
            .map(|node| format!(" for {node}"))
            .unwrap_or_default();
        let mut unannounced = self.unannounced.lock();
        let key = (workload.clone(), strategy.into());
        let series = unannounced.entry(key).or_insert_with(|| {
            let evicted = format!("evicted pod {name} from {node}{destination}: {reason}");
            let target = format!("{}/{}", workload.namespace, workload.kind_and_name());
            EvictionSeries {
                note: format!("{evicted}. `reseat history {target}` has every eviction"),
                workload,
                owner: owner.clone(),
                strategy: strategy.into(),
                count: 0,
            }
        });
        series.count += 1;
    }

    pub fn move_begun(&self, open: &OpenMove) {
        let Entry {
            node,
            destination,
            strategy,
            profile,
            reason,
            ..
        } = Entry::of_open(open);
        tracing::info!(pod = %open.key(), node, destination, strategy, profile, reason, workload = open.workload.kind_and_name(), "Move started");
    }

    pub fn move_ended(&self, open: &OpenMove, ending: Ending, landed_on: Option<&str>) {
        let Entry {
            node, destination, ..
        } = Entry::of_open(open);
        let outcome: &str = ending.into();
        if ending == Ending::Moved {
            tracing::info!(pod = %open.key(), node, destination, landed_on, "Move finished");
        } else {
            tracing::warn!(pod = %open.key(), node, destination, landed_on, outcome, "Move given up: {ending}");
        }
        self.metrics().moves.ended(open, ending, landed_on);
    }

    pub fn hold_begun(&self, hold: &Hold) {
        tracing::warn!("{}", printable(&hold.to_string()));
        self.metrics().backoff(hold);
    }

    /// The holds that a cycle's first plan has begun.
    pub async fn holds(&self, writer: &Writer, plan: &Plan) {
        for hold in &plan.new_holds {
            self.hold_begun(hold);
            self.health.beat(Events::TIME_LIMIT);
            self.events.held(writer, hold, &plan.snapshot).await;
        }
    }

    /// What a cycle's last plan left standing, and the totals.
    pub async fn cycle_end(&self, writer: Option<&Writer>, plan: &Plan, summary: &Summary) {
        self.metrics().refusals(plan);
        let unannounced = std::mem::take(&mut *self.unannounced.lock());
        // With the server away, each would wait for its time-out.
        if let Some(writer) = writer
            && !matches!(
                summary.interruption,
                Some(Interruption::ServerAway(_) | Interruption::Stale(_))
            )
        {
            for series in unannounced.values() {
                self.health.beat(2 * Events::TIME_LIMIT);
                self.events.series(writer, series).await;
            }
        }
        for eviction in &plan.observed {
            let Entry {
                namespace,
                name,
                strategy,
                profile,
                reason,
                ..
            } = plan.eviction(eviction);
            tracing::info!(
                pod = format!("{namespace}/{name}"),
                strategy,
                profile,
                reason,
                "Observed, not evicted"
            );
        }
        for refusal in &plan.refused {
            let pod = plan.snapshot.pod(refusal.pod);
            let strategy = plan.policy.slots[refusal.slot].plugin.as_str();
            tracing::debug!(pod = %pod.key(), strategy, cause = %refusal.cause, detail = refusal.detail.as_str(), "Refused");
        }
        if let Some(writer) = writer
            && plan.policy.failure_events
            && summary.interruption.is_none()
        {
            let limited = plan
                .refused
                .iter()
                .filter_map(|refusal| Some((refusal.pod, limit_text(refusal.cause)?)));
            for (pod, text) in limited.take(MAX_LIMIT_EVENTS) {
                self.health.beat(Events::TIME_LIMIT);
                self.events
                    .failed(writer, plan.snapshot.pod(pod), text)
                    .await;
            }
        }
        for note in plan.notes() {
            tracing::info!("{}", printable(&note.to_string()));
        }
        for failure in &summary.plugin_failures {
            tracing::error!("{}", printable(failure));
        }
        let Summary {
            evicted,
            in_background,
            errors,
            refused,
            ..
        } = *summary;
        tracing::info!(evicted, in_background, errors, refused, "Cycle finished");
    }
}
