//! What is kept of a node.

use serde::Deserialize;

use super::{
    Condition, Key, Resources,
    meta::{Meta, below, kept_of_conditions},
    resources::Quantities,
};
use crate::base::{selector::Labels, text::Text};

/// A node's taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Taint {
    /// Such as `node.kubernetes.io/not-ready`.
    pub key: Text,
    /// May be empty.
    pub value: Text,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: Text,
}

impl Taint {
    /// Whether the scheduler keeps intolerant pods away.
    pub fn bars(&self) -> bool {
        self.effect == "NoSchedule" || self.effect == "NoExecute"
    }
}

/// A node, without what changes with each heartbeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Unique in the cluster.
    pub name: Text,
    /// In seconds since the epoch.
    pub created: i64,
    /// All of them.
    pub labels: Labels,
    /// All of them, in their order.
    pub taints: Box<[Taint]>,
    /// Whether it is cordoned.
    pub unschedulable: bool,
    /// True also without a Ready condition, as upstream has it.
    pub ready: bool,
    /// Or the capacity, if nothing is allocatable.
    pub allocatable: Resources,
    /// All of them.
    pub conditions: Box<[Condition]>,
    /// What plugins asked for: pointer and JSON.
    pub fields: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireNode<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Box<[Taint]>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    capacity: Quantities,
    allocatable: Quantities,
    conditions: Box<[Condition]>,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(&["/metadata"], "labels creationTimestamp"),
        below(&["/spec"], "taints unschedulable"),
        below(&["/status"], "capacity allocatable"),
        kept_of_conditions(),
    ]
    .concat()
}

impl WireNode<'_> {
    pub(super) fn reduce(self, fields: Labels) -> (Key, Node) {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let allocatable = if status.allocatable.is_empty() {
            &status.capacity
        } else {
            &status.allocatable
        };
        let key = Key::new("", &metadata.name);
        let node = Node {
            name: (*metadata.name).into(),
            created: metadata.creation_timestamp.map_or(0, |time| time.0),
            labels: metadata.labels,
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            ready: status
                .conditions
                .iter()
                .all(|condition| condition.kind() != "Ready" || condition.is_true()),
            allocatable: allocatable.into(),
            conditions: status.conditions,
            fields,
        };
        (key, node)
    }
}
