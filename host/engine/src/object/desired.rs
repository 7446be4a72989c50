//! What the owners of pods ask for: how many replicas, and from which template.

use serde::Deserialize;

use super::{
    Key, Native, Owner, PodTemplate,
    meta::{Meta, below},
    pod_wire::{self, WirePodTemplate},
};
use crate::base::{
    pointer,
    text::{Shared, Text},
};

const ROLLOUT_REVISION: &str = "rollout.argoproj.io/revision";

/// What a Deployment, StatefulSet or ReplicaSet asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Desired {
    /// How many pods.
    pub replicas: u32,
    /// `None` for a Deployment, whose pods come from its ReplicaSets, and where no pod is wanted.
    pub template: Option<Shared<PodTemplate>>,
    /// How it replaces its pods.
    pub strategy: UpdateStrategy,
}

/// By the kind of owner.
#[derive(Clone, Debug, PartialEq)]
pub enum UpdateStrategy {
    /// A Deployment's.
    Deployment(Box<RollingUpdate>),
    /// A StatefulSet's.
    StatefulSet(Box<Ordinals>),
    /// A ReplicaSet has none. Its own controller, if it has one, makes a new ReplicaSet.
    ReplicaSet {
        /// That controller.
        owner: Option<Shared<Owner>>,
        /// Its number among those of an Argo Rollout. Zero for any other.
        revision: u32,
        /// How long a pod must be Ready to count as available.
        min_ready_seconds: u32,
    },
}

/// How a Deployment replaces its pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollingUpdate {
    /// The Deployment's.
    pub uid: Text,
    /// Changes with its pod template. Empty until its controller has seen it.
    pub revision: Text,
    /// How many pods its strategy allows beyond those that it wants.
    pub max_surge: u32,
    /// Whether its annotation forbids that outside a rollout.
    pub opts_out: bool,
    /// For a placeholder, the journal of the installation that has made it. Otherwise empty.
    pub placeholder_of: Text,
    /// Whether it is being deleted, or its controller has yet to see its spec.
    pub is_changing: bool,
    /// How long a pod must be Ready to count as available.
    pub min_ready_seconds: u32,
}

/// How a StatefulSet replaces its pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Ordinals {
    /// The lowest.
    pub start: u32,
    /// Whether a pod is created only once all below it are Ready.
    pub are_ordered: bool,
    /// So many of the lowest come back as they were, and not from the template.
    pub partition: u32,
    /// The template's. Empty until its controller has seen it.
    pub revision: Text,
}

impl Desired {
    /// `None` unless it is a Deployment's.
    pub fn rolling_update(&self) -> Option<&RollingUpdate> {
        match &self.strategy {
            UpdateStrategy::Deployment(update) => Some(update),
            _ => None,
        }
    }

    /// The controller of a ReplicaSet, if it has one.
    pub fn owner(&self) -> Option<&Owner> {
        match &self.strategy {
            UpdateStrategy::ReplicaSet { owner, .. } => owner.as_deref(),
            _ => None,
        }
    }

    /// `None` unless it is a StatefulSet's.
    pub fn ordinals(&self) -> Option<&Ordinals> {
        match &self.strategy {
            UpdateStrategy::StatefulSet(ordinals) => Some(ordinals),
            _ => None,
        }
    }
}

/// A StatefulSet or a ReplicaSet.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireSet<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    min_ready_seconds: u32,
    template: WirePodTemplate,
    pod_management_policy: Text,
    update_strategy: WireStrategy,
    ordinals: WireOrdinals,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStrategy {
    rolling_update: Partition,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Partition {
    partition: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireOrdinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    update_revision: Text,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(
            &["/spec"],
            "replicas minReadySeconds podManagementPolicy updateStrategy ordinals",
        ),
        below(&[""], "metadata/ownerReferences status/updateRevision"),
        vec![pointer::annotation(ROLLOUT_REVISION)],
        pod_wire::kept_of_template("/spec/template"),
    ]
    .concat()
}

impl WireSet<'_> {
    pub(super) fn reduce(self, native: Native) -> (Key, Desired) {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let key = metadata.key();
        let replicas = spec.replicas.unwrap_or(1);
        let strategy = if native == Native::StatefulSet {
            UpdateStrategy::StatefulSet(Box::new(Ordinals {
                start: spec.ordinals.start,
                are_ordered: spec.pod_management_policy != "Parallel",
                partition: spec.update_strategy.rolling_update.partition,
                revision: status.update_revision,
            }))
        } else {
            let revision = metadata.annotation(ROLLOUT_REVISION);
            let mut owners = metadata.owner_references.into_iter();
            UpdateStrategy::ReplicaSet {
                owner: owners.find(|owner| owner.controller).map(Shared::new),
                revision: revision.and_then(|text| text.parse().ok()).unwrap_or(0),
                min_ready_seconds: spec.min_ready_seconds,
            }
        };
        let desired = Desired {
            replicas,
            template: (replicas > 0)
                .then(|| Shared::new(spec.template.reduce(&metadata.namespace))),
            strategy,
        };
        (key, desired)
    }
}
