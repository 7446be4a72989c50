//! Events on pods, in upstream's words, and on workloads that the loop breaker holds.

use std::sync::atomic::{AtomicBool, Ordering};

use http::Method;
use reseat_engine::{history::Hold, object::Pod, plan::Entry, snapshot::Snapshot, text::one_line};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Api,
    api::{rule, segment},
    evict::REQUESTER,
};

pub struct Events {
    api: Api,
    instance: String,
    warned: AtomicBool,
}

impl Events {
    pub fn new(api: &Api, instance: &str) -> Self {
        Self { api: api.clone(), instance: instance.chars().take(100).collect(), warned: AtomicBool::new(false) }
    }

    pub async fn evicted(&self, pod: &Pod, entry: &Entry<'_>) {
        let note = format!("pod eviction from {} node by {REQUESTER}: {}", entry.node, entry.reason);
        self.write(pod_reference(pod), "Normal", entry.strategy, "Descheduled", &note).await;
    }

    pub async fn failed(&self, pod: &Pod, cause: &str) {
        let note = format!("pod eviction from {} node by {REQUESTER} failed: {cause}", pod.node);
        self.write(pod_reference(pod), "Warning", "EvictionFailed", "Descheduled", &note).await;
    }

    pub async fn held(&self, hold: &Hold, snapshot: &Snapshot) {
        let workload = &hold.workload;
        let groups = snapshot
            .find_namespace(&workload.namespace)
            .into_iter()
            .flat_map(|namespace| snapshot.groups_in(namespace));
        let mut templates = groups.map(|group| &snapshot.groups[group as usize].template);
        let Some(owner) = templates
            .find(|template| template.workload().as_ref() == Some(workload))
            .and_then(|template| template.controller())
        else {
            return;
        };
        let mut regarding = json!({"apiVersion": owner.api_version, "kind": workload.kind, "namespace": workload.namespace, "name": workload.name, "uid": owner.uid});
        if owner.kind != workload.kind {
            // `kubectl describe` finds events by UID, and pods know only their ReplicaSet's.
            let path = format!(
                "/apis/apps/v1/namespaces/{}/deployments/{}",
                segment(&workload.namespace),
                segment(&workload.name)
            );
            regarding["uid"] = self.api.get::<Value>(&path).await.unwrap_or_default()["metadata"]["uid"].clone();
        }
        self.write(regarding, "Warning", "EvictionLoop", "BackedOff", &hold.to_string()).await;
    }

    async fn write(&self, regarding: Value, severity: &str, reason: &str, action: &str, note: &str) {
        let text = |key: &str| regarding[key].as_str().unwrap_or_default();
        let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", segment(text("namespace")));
        let now = jiff::Timestamp::now();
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
        match self.api.write::<IgnoredAny>(Method::POST, &path, &event).await {
            Err(failure) if failure.code() == Some(403) && !self.warned.swap(true, Ordering::Relaxed) => {
                tracing::warn!(
                    "may not write events, so evictions show only in the log; {}",
                    rule("events.k8s.io", "events", "create")
                );
            }
            Err(failure) => tracing::debug!("an event was not written: {failure}"),
            Ok(_) => {}
        }
    }
}

fn pod_reference(pod: &Pod) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "namespace": pod.template.namespace, "name": pod.name, "uid": pod.uid})
}
