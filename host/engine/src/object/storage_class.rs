//! What is kept of a StorageClass.

use serde::Deserialize;

use super::{
    Node,
    meta::{Meta, Wire, below},
    volume::driver_of,
};
use crate::base::{pointer, text::Text};

const DEFAULT_MARKS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// A StorageClass.
#[derive(Clone, Debug, PartialEq)]
pub struct StorageClass {
    /// `None` if it makes no volumes.
    pub driver: Option<Text>,
    /// When it was created, if it is marked as the default. The newest such class is the default.
    pub default_since: Option<i64>,
    /// Whether a claim is bound only once its pod has a node.
    pub waits_for_consumer: bool,
    topologies: Vec<TopologyTerm>,
}

impl StorageClass {
    /// Whether it may make a volume for this node.
    pub fn reaches(&self, node: &Node) -> bool {
        let has = |label: &TopologyLabel| {
            node.labels
                .get(&label.key)
                .is_some_and(|value| label.values.contains(value))
        };
        self.topologies.is_empty()
            || self
                .topologies
                .iter()
                .any(|term| term.match_label_expressions.iter().all(has))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireStorageClass<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    provisioner: Text,
    volume_binding_mode: Text,
    allowed_topologies: Vec<TopologyTerm>,
}

#[derive(Clone, Debug, PartialEq, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TopologyTerm {
    match_label_expressions: Vec<TopologyLabel>,
}

#[derive(Clone, Debug, PartialEq, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TopologyLabel {
    key: Text,
    values: Vec<Text>,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(
            &[""],
            "provisioner volumeBindingMode allowedTopologies metadata/creationTimestamp",
        ),
        DEFAULT_MARKS.map(pointer::annotation).into(),
    ]
    .concat()
}

impl Wire for WireStorageClass<'_> {
    type Reduced = StorageClass;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> StorageClass {
        let is_default = DEFAULT_MARKS.iter().any(|mark| {
            self.metadata
                .annotation(mark)
                .is_some_and(|value| value == "true")
        });
        let created = self.metadata.creation_timestamp.map_or(0, |time| time.0);
        StorageClass {
            default_since: is_default.then_some(created),
            driver: (self.provisioner != "kubernetes.io/no-provisioner")
                .then(|| driver_of(self.provisioner)),
            waits_for_consumer: self.volume_binding_mode == "WaitForFirstConsumer",
            topologies: self.allowed_topologies,
        }
    }
}
