//! What is kept of a node.

use serde::Deserialize;

use super::{Condition, Key, Meta, Resources, pod_wire::Quantities};
use crate::{selector::Labels, text::Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

impl Taint {
    /// Whether the scheduler keeps intolerant pods away.
    pub fn bars(&self) -> bool {
        self.effect == "NoSchedule" || self.effect == "NoExecute"
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Text,
    pub created: i64,
    pub labels: Labels,
    pub taints: Box<[Taint]>,
    pub unschedulable: bool,
    /// True also without a Ready condition, as upstream has it.
    pub ready: bool,
    /// Or the capacity, if nothing is allocatable.
    pub allocatable: Resources,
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

impl WireNode<'_> {
    pub(super) fn reduce(self, fields: Labels) -> (Key, Node) {
        let Self { metadata, spec, status } = self;
        let allocatable = if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable };
        let key = Key::new("", &metadata.name);
        let node = Node {
            name: (*metadata.name).into(),
            created: metadata.creation_timestamp.map_or(0, |time| time.0),
            labels: metadata.labels,
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            ready: status.conditions.iter().all(|condition| condition.kind() != "Ready" || condition.holds()),
            allocatable: allocatable.into(),
            conditions: status.conditions,
            fields,
        };
        (key, node)
    }
}
