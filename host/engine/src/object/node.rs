//! What is kept of a node.

use serde::Deserialize;

use super::{
    Conditions, Key, Resources, annotation,
    meta::{Meta, below, kept_of_conditions},
    resources::Quantities,
};
use crate::base::{pointer, selector::Labels, text::Text};

const OPT_OUTS: [&str; 2] = [
    annotation::DO_NOT_DISRUPT,
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];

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

/// The taint with which reseat keeps new pods off a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handover {
    /// True if the node is being emptied for an autoscaler, false if room on it is held for a pod.
    pub empties: bool,
    /// In seconds since the epoch.
    pub since: i64,
}

impl Handover {
    /// cluster-autoscaler does not copy a taint with this prefix into its templates for new nodes.
    pub const KEY: &str = "status-taint.cluster-autoscaler.kubernetes.io/reseat";

    /// The taint, without its value.
    pub fn taint() -> Taint {
        Taint {
            key: Self::KEY.into(),
            value: Text::default(),
            effect: "NoSchedule".into(),
        }
    }

    /// The taint's value, such as `empty-1767225600`.
    pub fn value(self) -> String {
        format!(
            "{}-{}",
            if self.empties { "empty" } else { "room" },
            self.since
        )
    }

    /// A value that cannot be read counts as long overdue.
    fn of(taint: &Taint) -> Self {
        let (aim, since) = taint.value.split_once('-').unwrap_or_default();
        Self {
            empties: aim != "room",
            since: since.parse().unwrap_or(0),
        }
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
    /// All but reseat's own, in their order.
    pub taints: Box<[Taint]>,
    /// reseat's own. It is kept apart, so that no strategy takes it for a reason to evict.
    pub handover: Option<Handover>,
    /// Whether it is cordoned.
    pub unschedulable: bool,
    /// The annotation that keeps an autoscaler from removing it, if it has one.
    pub opt_out: Option<&'static str>,
    /// `status.declaredFeatures`.
    pub features: Box<[Text]>,
    /// True also without a Ready condition, as upstream has it.
    pub ready: bool,
    /// Or the capacity, if nothing is allocatable.
    pub allocatable: Resources,
    /// All of them.
    pub conditions: Conditions,
    /// What plugins asked for: pointer and JSON.
    pub fields: Labels,
}

impl Node {
    /// The label that holds a node's name.
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    /// The label that holds its zone.
    pub const ZONE: &str = "topology.kubernetes.io/zone";

    /// Whether somebody is moving its pods off it, as a cordon or an autoscaler's taint says.
    pub fn is_being_drained(&self) -> bool {
        const TAINTS: [&str; 3] = [
            "ToBeDeletedByClusterAutoscaler",
            "karpenter.sh/disrupted",
            "karpenter.sh/disruption",
        ];
        self.unschedulable
            || self
                .taints
                .iter()
                .any(|taint| TAINTS.contains(&&*taint.key))
    }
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
#[serde(default, rename_all = "camelCase")]
struct Status {
    declared_features: Box<[Text]>,
    capacity: Quantities,
    allocatable: Quantities,
    conditions: Conditions,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(&["/metadata"], "labels creationTimestamp"),
        below(&["/spec"], "taints unschedulable"),
        below(&["/status"], "capacity allocatable declaredFeatures"),
        OPT_OUTS.map(pointer::annotation).into(),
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
        let (own, taints): (Vec<_>, Vec<_>) = spec
            .taints
            .into_iter()
            .partition(|taint| taint.key == Handover::KEY);
        let ready = status
            .conditions
            .iter()
            .all(|condition| condition.kind != "Ready" || condition.is_true());
        let node = Node {
            name: (*metadata.name).into(),
            created: metadata.creation_timestamp.map_or(0, |time| time.0),
            opt_out: (OPT_OUTS.into_iter()).find(|key| {
                metadata
                    .annotation(key)
                    .is_some_and(|value| value != "false")
            }),
            features: status.declared_features,
            labels: metadata.labels,
            taints: taints.into(),
            handover: own.first().map(Handover::of),
            unschedulable: spec.unschedulable,
            ready,
            allocatable: allocatable.into(),
            conditions: status.conditions,
            fields,
        };
        (key, node)
    }
}
