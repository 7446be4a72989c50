//! Events on pods, in upstream's words, and on their workloads.

use std::{
    hash::BuildHasher,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use foldhash::fast::FixedState;
use reseat_engine::{
    base::text::{Text, one_line},
    object::{Owner, Pod},
    plan::Entry,
    record::Backoff,
    workload::Workload,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    Clock, Failure, WriteError, Writer,
    evict::REQUESTER,
    request::{Endpoint, rule},
};

/// Writes events. One that cannot be written is dropped, with one warning if a permission is missing.
pub struct Events {
    clock: Clock,
    instance: String,
    warned: AtomicBool,
}

impl Events {
    /// An event is not worth holding the later ones up for longer.
    pub const TIME_LIMIT: Duration = Duration::from_secs(60);

    /// `instance` names this process in each event.
    pub fn new(clock: Clock, instance: &str) -> Self {
        Self {
            clock,
            instance: instance.chars().take(100).collect(),
            warned: AtomicBool::new(false),
        }
    }

    /// On a pod that has been evicted.
    pub async fn evicted(&self, writer: &Writer, pod: &Pod, entry: &Entry<'_>) {
        let note = format!(
            "pod eviction from {} node by {REQUESTER}: {}",
            entry.node, entry.reason
        );
        self.write(
            writer,
            pod_reference(pod),
            "Normal",
            entry.strategy,
            "Descheduled",
            &note,
        )
        .await;
    }

    /// On a pod whose eviction failed, or was refused by a limit.
    pub async fn failed(&self, writer: &Writer, pod: &Pod, cause: &str) {
        let note = format!(
            "pod eviction from {} node by {REQUESTER} failed: {cause}",
            pod.node
        );
        self.write(
            writer,
            pod_reference(pod),
            "Warning",
            "EvictionFailed",
            "Descheduled",
            &note,
        )
        .await;
    }

    /// On a pod that reseat was asked to move, and does not.
    pub async fn declined(&self, writer: &Writer, pod: &Pod, why: &str) {
        let note = format!("reseat does not start a replacement first: {why}");
        let regarding = pod_reference(pod);
        self.write(
            writer,
            regarding,
            "Warning",
            "MoveDeclined",
            "Declined",
            &note,
        )
        .await;
    }

    /// On the workload of a back-off that has begun. `owner` is the controller of one of its pods.
    pub async fn backed_off(&self, writer: &Writer, backoff: &Backoff, owner: &Owner) {
        let regarding = workload_reference(writer, &backoff.workload, owner).await;
        let note = backoff.to_string();
        self.write(
            writer,
            regarding,
            "Warning",
            "EvictionLoop",
            "BackedOff",
            &note,
        )
        .await;
    }

    /// On a workload, whose events outlive its pods. If reseat may patch events, later cycles continue the series.
    pub async fn series(&self, writer: &Writer, series: &EvictionSeries) {
        let EvictionSeries {
            workload,
            owner,
            strategy,
            note,
            count,
        } = series;
        let regarding = workload_reference(writer, workload, owner).await;
        let mut event = self.event(regarding, "Normal", strategy, "Descheduled", note);
        if *count > 1 {
            event["series"] = json!({"count": count, "lastObservedTime": event["eventTime"]});
        }
        let hash =
            FixedState::default().hash_one((event["regarding"]["uid"].as_str(), strategy.as_str()));
        let lasting_name = format!("{}.{hash:x}", stem(&workload.name));
        let events = Endpoint::new("events.k8s.io/v1", "events", Some(&workload.namespace));
        self.attempt(async {
            let mut lasting = event.clone();
            lasting["metadata"]["name"] = lasting_name.as_str().into();
            match writer.write::<IgnoredAny>(events.create(&lasting)?).await {
                Err(error) if error.code() == Some(409) => {}
                created => return created,
            }
            match continue_series(writer, &events, &lasting_name, *count, &event["eventTime"]).await
            {
                Err(error) if matches!(error.code(), Some(403 | 404)) => {
                    writer.write(events.create(&event)?).await
                }
                continued => continued,
            }
        })
        .await;
    }

    fn event(
        &self,
        regarding: Value,
        severity: &str,
        reason: &str,
        action: &str,
        note: &str,
    ) -> Value {
        let now = self.clock.now();
        let name = stem(regarding["name"].as_str().unwrap_or_default());
        json!({
            "metadata": {"name": format!("{name}.{:x}", now.as_nanosecond())},
            "eventTime": format!("{now:.6}"),
            "reportingController": "sigs.k8s.io.descheduler",
            "reportingInstance": format!("reseat-{}", self.instance),
            "type": severity,
            "reason": reason,
            "action": action,
            "note": one_line(note, 1000),
            "regarding": regarding,
        })
    }

    async fn write(
        &self,
        writer: &Writer,
        regarding: Value,
        severity: &str,
        reason: &str,
        action: &str,
        note: &str,
    ) {
        let events = Endpoint::new(
            "events.k8s.io/v1",
            "events",
            regarding["namespace"].as_str(),
        );
        let event = self.event(regarding, severity, reason, action, note);
        self.attempt(async { writer.write(events.create(&event)?).await })
            .await;
    }

    async fn attempt(&self, writing: impl Future<Output = Result<IgnoredAny, WriteError>>) {
        let written = timeout(Self::TIME_LIMIT, writing).await;
        match written.unwrap_or(Err(Failure::TimedOut(Self::TIME_LIMIT).into())) {
            Err(WriteError::Failed(failure))
                if failure.code() == Some(403)
                    && !failure.has_cause("NamespaceTerminating")
                    && !self.warned.swap(true, Ordering::Relaxed) =>
            {
                tracing::warn!(
                    "may not write events, so evictions show only in the log; {}",
                    rule("events.k8s.io", "events", "create")
                );
            }
            Err(error) => tracing::debug!("an event was not written: {error}"),
            Ok(_) => {}
        }
    }
}

/// One strategy's evictions from one workload, in one cycle.
pub struct EvictionSeries {
    /// Whose pods they were.
    pub workload: Workload,
    /// The first one's controller.
    pub owner: Owner,
    /// The plugin that proposed them.
    pub strategy: Text,
    /// Of the first. The note of an event cannot be changed.
    pub note: String,
    /// How many there were.
    pub count: u32,
}

async fn continue_series(
    writer: &Writer,
    events: &Endpoint,
    name: &str,
    more: u32,
    now: &Value,
) -> Result<IgnoredAny, WriteError> {
    // An empty patch reads the event without a further permission.
    let stored: Value = writer.write(events.merge_patch(name, &json!({}))?).await?;
    let count = stored["series"]["count"]
        .as_u64()
        .unwrap_or(1)
        .saturating_add(more.into());
    let patch = json!({"series": {"count": count, "lastObservedTime": now}});
    writer.write(events.merge_patch(name, &patch)?).await
}

/// As much of an object's name as an event's may start with.
fn stem(name: &str) -> &str {
    name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.'])
}

fn pod_reference(pod: &Pod) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "namespace": pod.template.namespace, "name": pod.name, "uid": pod.uid})
}

/// `owner` is the controller of one of its pods.
async fn workload_reference(writer: &Writer, workload: &Workload, owner: &Owner) -> Value {
    let Workload {
        namespace,
        kind,
        name,
    } = workload;
    let mut regarding = json!({"apiVersion": owner.api_version, "kind": kind, "namespace": namespace, "name": name, "uid": owner.uid});
    if let Some(api_version) = workload.api_version().filter(|_| owner.kind != *kind) {
        // `kubectl describe` finds events by UID, and pods know only their ReplicaSet's.
        let resource = format!("{}s", kind.to_lowercase());
        let owners = Endpoint::new(api_version, &resource, Some(namespace));
        let found = async { writer.read::<Value>(owners.get(name)?).await };
        regarding["apiVersion"] = api_version.into();
        regarding["uid"] = found.await.unwrap_or_default()["metadata"]["uid"].clone();
    }
    regarding
}
