//! What is kept of a pod. Whatever its siblings have too lives in one shared [`Template`].

use std::sync::Arc;

use serde::Deserialize;

use super::{Condition, Key, NodeRules, Owner, PodRules, Resources, Workload};
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

/// The pod annotations that the host reads.
pub mod annotation {
    /// Lifts DefaultEvictor's protections.
    pub const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
    /// Asks that the pod stay.
    pub const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
    /// Says that an eviction request only starts a migration.
    pub const REQUEST_EVICT_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
    /// Says that such a migration is under way.
    pub const EVICTION_IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";
    /// Marks a static pod's copy in the API.
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
    /// Where the kubelet got the pod from.
    pub const SOURCE: &str = "kubernetes.io/config.source";
    /// Every one of the above.
    pub const ALL: [&str; 6] = [
        EVICT,
        PREFER_NO_EVICTION,
        REQUEST_EVICT_ONLY,
        EVICTION_IN_PROGRESS,
        MIRROR,
        SOURCE,
    ];
}

/// One pod. Times are seconds since the epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// Unique in its namespace.
    pub name: Arc<str>,
    /// Tells it from a successor of the same name. May be empty in a typed snapshot.
    pub uid: Box<str>,
    /// Empty while unscheduled.
    pub node: Text,
    /// What it shares with its siblings.
    pub template: Shared<Template>,
    /// `i64::MAX` if unknown, so that it counts as young.
    pub created: i64,
    /// When the kubelet took it.
    pub started: Option<i64>,
    /// Such as `Running`.
    pub phase: Text,
    /// `status.reason`, which is mostly empty.
    pub reason: Text,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// Succeeded or Failed.
    pub finished: bool,
    /// Whether its deletion has begun.
    pub terminating: bool,
    /// All of them.
    pub conditions: Box<[Condition]>,
    /// Of its containers, in every role.
    pub statuses: Shared<Box<[ContainerStatus]>>,
    /// The host's own and those that plugins asked for.
    pub annotations: Labels,
    /// What plugins asked for: pointer and JSON.
    pub fields: Labels,
}

impl Pod {
    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key {
            namespace: self.template.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Whether it has the annotation, with any value. Only kept annotations are seen.
    pub fn has(&self, annotation: &str) -> bool {
        self.annotations.find(annotation).is_some()
    }

    /// Whether `other` is this very pod at another time, and not a successor of the same name.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.name == other.name
            && self.template.namespace == other.template.namespace
    }

    /// Neither finished nor on its way out.
    pub fn is_live(&self) -> bool {
        !self.finished && !self.terminating
    }
}

/// What pods of one owner usually have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    /// `default` if the pod names none.
    pub namespace: Text,
    /// All of them.
    pub labels: Labels,
    /// Empty for a bare pod.
    pub owners: Box<[Owner]>,
    /// `None` in a typed snapshot that leaves it out.
    pub priority: Option<i32>,
    /// As the status says, or else as the resources imply.
    pub qos: Qos,
    /// What the scheduler counts for it.
    pub requests: Shared<Resources>,
    /// In every role.
    pub containers: Box<[Container]>,
    /// The placement rules that depend only on the node.
    pub node_rules: Shared<NodeRules>,
    /// Those that depend on other pods.
    pub pod_rules: Shared<PodRules>,
    /// Of the containers that keep running.
    pub host_ports: Box<[HostPort]>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Box<[Text]>,
    /// Whether it has an emptyDir or hostPath volume.
    pub local_storage: bool,
    /// Whether it has resource claims.
    pub resource_claims: bool,
    /// Its account's name.
    pub service_account: Text,
    /// `schedulerName`, which may be empty.
    pub scheduler: Text,
}

impl Template {
    /// The owner that will replace the pod.
    pub fn controller(&self) -> Option<&Owner> {
        self.owners
            .iter()
            .find(|owner| owner.controller)
            .or(self.owners.first())
    }

    /// The controller, or the Deployment behind it. A ReplicaSet is named after its Deployment
    /// and template hash, which saves watching every ReplicaSet.
    pub fn workload(&self) -> Option<Workload> {
        let owner = self.controller()?;
        let hash = if owner.kind == "ReplicaSet" {
            self.labels.find("pod-template-hash")
        } else {
            None
        };
        let (kind, name) =
            match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
                Some(deployment) => ("Deployment".into(), deployment.into()),
                None => (owner.kind.clone(), owner.name.clone()),
            };
        Some(Workload {
            namespace: self.namespace.clone(),
            kind,
            name,
        })
    }
}

/// In the order of eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum Qos {
    /// No requests and no limits.
    BestEffort,
    /// Anything between the other two.
    Burstable,
    /// CPU and memory are requested at their limits.
    Guaranteed,
}

/// Which list of a pod a container is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `containers`.
    App,
    /// `initContainers`, sidecars too.
    Init,
    /// `ephemeralContainers`.
    Ephemeral,
}

/// One container of a pod's spec.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    /// Unique in its pod.
    pub name: Text,
    /// Which list it is in.
    pub role: Role,
    /// As in the spec.
    pub image: Text,
}

/// One container's state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerStatus {
    /// The container's.
    pub name: Text,
    /// Which list it is in.
    pub role: Role,
    /// Since the pod started.
    pub restarts: u32,
    /// `waiting`, `running`, `terminated` or empty.
    pub state: &'static str,
    /// Of the current state. Often empty.
    pub reason: Text,
    /// Set once it has terminated.
    pub exit_code: Option<i32>,
}

/// A port that a pod opens on its node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// Never zero.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: Text,
    /// Empty for every address.
    pub address: Text,
}

impl HostPort {
    /// Whether two pods on one node cannot have both.
    pub fn clashes(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_empty()
                || other.address.is_empty()
                || self.address == other.address)
    }
}
