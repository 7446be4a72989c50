//! Events on pods, in upstream's words, and on workloads that the loop breaker holds.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use reseat_engine::{
    base::text::one_line, object::Pod, plan::Entry, record::Hold, snapshot::Snapshot,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    Clock, Failure, Writer,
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
    /// An event is not worth holding a cycle up for longer.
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

    /// On the workload of a hold that has begun.
    pub async fn held(&self, writer: &Writer, hold: &Hold, snapshot: &Snapshot) {
        let workload = &hold.workload;
        let groups = snapshot
            .find_namespace(&workload.namespace)
            .into_iter()
            .flat_map(|namespace| snapshot.groups_in(namespace));
        let mut templates = groups.map(|group| &snapshot.groups[group].template);
        let Some(owner) = templates
            .find(|template| template.workload().as_ref() == Some(workload))
            .and_then(|template| template.controller())
        else {
            return;
        };
        let mut regarding = json!({"apiVersion": owner.api_version, "kind": workload.kind, "namespace": workload.namespace, "name": workload.name, "uid": owner.uid});
        if owner.kind != workload.kind {
            // `kubectl describe` finds events by UID, and pods know only their ReplicaSet's.
            let deployments = Endpoint::new("apps/v1", "deployments", Some(&workload.namespace));
            let deployment = async { writer.read::<Value>(deployments.get(&workload.name)?).await };
            regarding["uid"] = deployment.await.unwrap_or_default()["metadata"]["uid"].clone();
        }
        self.write(
            writer,
            regarding,
            "Warning",
            "EvictionLoop",
            "BackedOff",
            &hold.to_string(),
        )
        .await;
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
        let text = |key: &str| regarding[key].as_str().unwrap_or_default();
        let events = Endpoint::new("events.k8s.io/v1", "events", Some(text("namespace")));
        let now = self.clock.now();
        let stem: String = text("name").chars().take(200).collect();
        let event = json!({
            "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['-', '.']), now.as_nanosecond())},
            "eventTime": format!("{now:.6}"),
            "reportingController": "sigs.k8s.io.descheduler",
            "reportingInstance": format!("reseat-{}", self.instance),
            "type": severity,
            "reason": reason,
            "action": action,
            "note": one_line(note, 1000),
            "regarding": regarding,
        });
        let written = async { writer.write::<IgnoredAny>(events.create(&event)?).await };
        match timeout(Self::TIME_LIMIT, written)
            .await
            .unwrap_or(Err(Failure::TimedOut(Self::TIME_LIMIT).into()))
        {
            Err(error)
                if error.code() == Some(403) && !self.warned.swap(true, Ordering::Relaxed) =>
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

fn pod_reference(pod: &Pod) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "namespace": pod.template.namespace, "name": pod.name, "uid": pod.uid})
}
