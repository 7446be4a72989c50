//! A few lines for nodes and pods, written out as the objects that an API server would hold.

use std::collections::BTreeMap;

use reseat_engine::base::{problem::Problems, schema::GoDuration};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    quantity::{Quantity, quantity},
    usage::{Sample, Series},
};

const MAX_REPLICAS: u32 = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct Node {
    name: String,
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
    zone: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// As for `kubectl taint`: `key=value:NoSchedule`.
    #[serde(default)]
    taints: Vec<String>,
    #[serde(default)]
    cordoned: bool,
    ready: Option<bool>,
    usage: Option<Sample>,
    /// Merged into the node's status.
    #[serde(default)]
    status: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Pod {
    name: String,
    namespace: Option<String>,
    /// Without one the pod is Pending.
    node: Option<String>,
    /// Makes `name-0`, `name-1`, and so on.
    #[schemars(range(max = MAX_REPLICAS))]
    replicas: Option<u32>,
    /// `Kind/name`, or `none`. Default: a ReplicaSet named as the pod.
    owner: Option<String>,
    age: Option<GoDuration>,
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
    priority: Option<i32>,
    phase: Option<String>,
    ready: Option<bool>,
    #[serde(default)]
    terminating: bool,
    #[serde(default)]
    restarts: u32,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    /// Of each replica.
    usage: Option<Sample>,
    /// Of its owner's busiest pod.
    series: Option<Series>,
    /// Merged into the pod's spec.
    #[serde(default)]
    spec: Map<String, Value>,
    /// Merged into the pod's status.
    #[serde(default)]
    status: Map<String, Value>,
}

fn merge(mut base: Value, patch: &Map<String, Value>) -> Value {
    for (key, value) in patch {
        base[key] = match (base[key].take(), value) {
            (known @ Value::Object(_), Value::Object(patch)) => merge(known, patch),
            _ => value.clone(),
        };
    }
    base
}

fn ready_condition(ready: bool) -> Value {
    json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}])
}

impl Node {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn objects(&self, at: &str, problems: &mut Problems) -> Vec<Value> {
        let mut labels = self.labels.clone();
        labels
            .entry("kubernetes.io/hostname".into())
            .or_insert(self.name.clone());
        labels.extend(
            self.zone
                .clone()
                .map(|zone| ("topology.kubernetes.io/zone".into(), zone)),
        );
        let taints = Vec::from_iter(self.taints.iter().filter_map(|taint| {
            let parts = taint.rsplit_once(':').filter(|(_, effect)| {
                ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(effect)
            });
            let (pair, effect) = problems.take(
                &format!("{at}.taints"),
                parts.ok_or_else(|| format!("{taint:?} is no taint; write key=value:NoSchedule")),
            )?;
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            Some(json!({"key": key, "value": value, "effect": effect}))
        }));
        let allocatable = json!({"cpu": self.cpu.as_ref().map_or("4".into(), quantity), "memory": self.memory.as_ref().map_or("16Gi".into(), quantity), "pods": "110"});
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"taints": taints, "unschedulable": self.cordoned},
            "status": merge(json!({"allocatable": allocatable, "conditions": ready_condition(self.ready.unwrap_or(true))}), &self.status),
        });
        let sample = self.usage.as_ref().map(|usage| usage.object(&node));
        sample.into_iter().chain([node]).collect()
    }
}

impl Pod {
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    pub fn objects(&self, now: jiff::Timestamp, at: &str, problems: &mut Problems) -> Vec<Value> {
        let age = self
            .age
            .as_ref()
            .and_then(|age| age.read(&format!("{at}.age"), problems))
            .unwrap_or(std::time::Duration::from_secs(3600));
        let created = now.saturating_sub(age).unwrap_or(now);
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let owner = match self.owner.as_deref() {
            None => Some(("ReplicaSet", self.name.as_str())),
            Some("none") => None,
            Some(owner) => problems.take(
                &format!("{at}.owner"),
                owner
                    .split_once('/')
                    .ok_or_else(|| format!("{owner:?} is no owner; write Kind/name, or none")),
            ),
        };
        let owners = Vec::from_iter(owner.map(|(kind, name)| json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": format!("{namespace}/{kind}/{name}"), "controller": true})));
        let phase = self.phase.as_deref().unwrap_or(if self.node.is_some() {
            "Running"
        } else {
            "Pending"
        });
        let container = json!({"name": "main", "image": "app", "resources": {"requests": {"cpu": self.cpu.as_ref().map(quantity), "memory": self.memory.as_ref().map(quantity)}}});
        let status = json!({
            "phase": phase,
            "startTime": self.node.as_ref().map(|_| created),
            "conditions": ready_condition(self.ready.unwrap_or(phase == "Running")),
            "containerStatuses": [{"name": "main", "restartCount": self.restarts}],
        });
        let names = self.replicas.map_or(vec![self.name.clone()], |replicas| {
            (0..replicas)
                .map(|index| format!("{}-{index}", self.name))
                .collect()
        });
        let mut workloads =
            Vec::from_iter((names.iter()).map(|name| owner.map_or(["Pod", name], Into::into)));
        workloads.dedup();
        let series = (workloads.iter())
            .filter_map(|workload| Some(self.series.as_ref()?.object(namespace, *workload, now)));
        let pods = names.iter().flat_map(|name| {
            let pod = json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    "uid": format!("{namespace}/{name}"), "name": name, "namespace": namespace, "labels": self.labels, "annotations": self.annotations,
                    "ownerReferences": owners, "creationTimestamp": created, "deletionTimestamp": self.terminating.then_some(now),
                },
                "spec": merge(json!({"nodeName": self.node, "priority": self.priority, "containers": [container]}), &self.spec),
                "status": merge(status.clone(), &self.status),
            });
            let sample = self.usage.as_ref().map(|usage| usage.object(&pod));
            sample.into_iter().chain([pod])
        });
        pods.chain(series).collect()
    }
}
