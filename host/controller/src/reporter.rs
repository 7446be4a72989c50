//! Tells of what a cycle does, in the log, the metrics and events.

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use reseat_cluster::{
    Writer,
    events::{Events, EvictionSeries},
    evict::Reply,
};
use reseat_engine::{
    base::text::{Text, printable},
    object::Pod,
    plan::{Entry, Outdated, Plan},
    record::{Backoff, EndReason, Phase, Record, Request},
    workload::Workload,
};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::Instant,
};

use crate::{
    Dependencies, Health,
    metrics::{Metrics, limit_text},
    summary::Summary,
};

/// Of the events for refusals by a limit, in one cycle.
const MAX_LIMIT_EVENTS: usize = 100;
/// Further events are dropped.
const MAX_QUEUED_EVENTS: usize = 10_000;

pub struct Reporter {
    events: Arc<Events>,
    /// Events are written aside, so that no step waits for one.
    queue: mpsc::Sender<BoxFuture<'static, ()>>,
    _writing: JoinSet<()>,
    health: Arc<Health>,
    /// The evictions that have no event on their workload yet.
    unannounced: Mutex<BTreeMap<(Workload, Text), EvictionSeries>>,
}

impl Reporter {
    pub fn start(
        Dependencies {
            own, clock, health, ..
        }: &Dependencies,
    ) -> Self {
        let (queue, mut queued) = mpsc::channel(MAX_QUEUED_EVENTS);
        let mut writing = JoinSet::new();
        writing.spawn(async move {
            while let Some(write) = queued.recv().await {
                let began = Instant::now();
                write.await;
                // With the server away, each would wait for its time-out.
                while began.elapsed() >= Events::TIME_LIMIT / 3 && queued.try_recv().is_ok() {}
            }
        });
        Self {
            events: Arc::new(Events::new(
                *clock,
                own.pod_names.first().map_or("", String::as_str),
            )),
            queue,
            _writing: writing,
            health: health.clone(),
            unannounced: Mutex::default(),
        }
    }

    fn queue<F: Future<Output = ()> + Send + 'static>(
        &self,
        writer: &Writer,
        write: impl FnOnce(Arc<Events>, Writer) -> F,
    ) {
        if self
            .queue
            .try_send(write(self.events.clone(), writer.clone()).boxed())
            .is_err()
        {
            tracing::debug!("an event was dropped, since too many are waiting");
        }
    }

    /// Waits until the events so far have been written, or dropped.
    pub async fn flush(&self) {
        let (reached, all_written) = oneshot::channel::<()>();
        if self
            .queue
            .send(async move { drop(reached) }.boxed())
            .await
            .is_ok()
        {
            // The sender is only ever dropped.
            let _ = all_written.await;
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

    pub fn reply(
        &self,
        writer: &Writer,
        tells_of_failures: bool,
        record: &Record,
        pod: &Arc<Pod>,
        reply: &Reply,
    ) {
        let entry = &Entry::of(record);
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
        let (pod, record) = (pod.clone(), record.clone());
        if *reply == Reply::Evicted {
            self.queue(writer, async move |events, writer| {
                events.evicted(&writer, &pod, &Entry::of(&record)).await
            });
        } else if let Some(error) = error.filter(|_| tells_of_failures) {
            self.queue(writer, async move |events, writer| {
                events.failed(&writer, &pod, &error).await
            });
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
            let target = workload.to_string();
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

    pub fn move_begun(&self, record: &Record) {
        let Entry {
            node,
            destination,
            strategy,
            profile,
            reason,
            workload,
            ..
        } = Entry::of(record);
        tracing::info!(pod = %record.key(), node, destination, strategy, profile, reason, workload, "Move started");
    }

    pub fn declined(&self, writer: &Writer, pod: &Arc<Pod>, request: &Request) {
        let (pod, why) = (pod.clone(), request.declined.clone());
        tracing::warn!(pod = %pod.key(), reason = request.reason(), "Move declined: {}", printable(&why));
        self.queue(writer, async move |events, writer| {
            events.declined(&writer, &pod, &why).await
        });
    }

    pub fn outdated(&self, record: &Record, why: &Outdated) {
        tracing::info!(pod = %record.key(), "not evicting after all: {}", printable(&why.to_string()));
    }

    /// Tells of an undo that begins, and of a move or a migration that ends.
    pub fn changed(&self, before: &Record, after: &Record) {
        match after.end_reason {
            Some(reason) if after.phase == Phase::Undoing && before.phase != after.phase => {
                tracing::info!(pod = %after.key(), "undoing the move: {reason}");
            }
            Some(reason) if before.is_move() && !after.is_move() => self.move_ended(after, reason),
            Some(reason) if before.is_migration() && !after.is_migration() => {
                self.migration_ended(after, reason)
            }
            _ => {}
        }
    }

    fn move_ended(&self, record: &Record, reason: EndReason) {
        let Entry {
            node, destination, ..
        } = Entry::of(record);
        let landed_on = Some(record.landed_on.as_str()).filter(|node| !node.is_empty());
        let outcome: &str = reason.into();
        if reason == EndReason::Moved {
            tracing::info!(pod = %record.key(), node, destination, landed_on, "Move finished");
        } else {
            tracing::warn!(pod = %record.key(), node, destination, landed_on, outcome, "Move given up: {reason}");
        }
        self.metrics().moves.ended(record, reason);
    }

    fn migration_ended(&self, record: &Record, reason: EndReason) {
        let result = match reason {
            EndReason::Moved => "success",
            EndReason::FailedToStart | EndReason::TimedOut => "error",
            _ => return,
        };
        self.metrics().eviction((&Entry::of(record)).into(), result);
    }

    /// `pods` are those of the workload's namespace.
    pub fn backed_off<'a>(
        &self,
        writer: &Writer,
        backoff: &Backoff,
        pods: impl IntoIterator<Item = &'a Arc<Pod>>,
    ) {
        tracing::warn!("{}", printable(&backoff.to_string()));
        self.metrics().backoff(backoff);
        let mut templates = pods.into_iter().map(|pod| &pod.template);
        let own =
            templates.find(|template| template.workload().as_ref() == Some(&backoff.workload));
        if let Some(owner) = own.and_then(|template| template.controller()).cloned() {
            let backoff = backoff.clone();
            self.queue(writer, async move |events, writer| {
                events.backed_off(&writer, &backoff, &owner).await
            });
        }
    }

    /// What a cycle's last plan left standing, and the totals.
    pub fn cycle_end(&self, writer: Option<&Writer>, plan: &Plan, summary: &Summary) {
        self.metrics().refusals(plan);
        let unannounced = std::mem::take(&mut *self.unannounced.lock());
        if let Some(writer) = writer {
            for series in unannounced.into_values() {
                self.queue(writer, async move |events, writer| {
                    events.series(&writer, &series).await
                });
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
                let pod = plan.snapshot.pods[pod].clone();
                self.queue(writer, async move |events, writer| {
                    events.failed(&writer, &pod, text).await
                });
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
