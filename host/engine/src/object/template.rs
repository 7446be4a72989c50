//! What a pod shares with others, which is stored once.

use serde::Deserialize;

use super::{DeviceClaim, Key, Mounts, NodeRules, Owner, PodRules, Resources, Sizing, Workload};
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

/// What pods of one owner usually have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    /// `default` if the pod names none.
    pub namespace: Text,
    /// All of them.
    pub labels: Labels,
    /// The placement rules that depend only on the node.
    pub node_rules: Shared<NodeRules>,
    /// Those that depend on other pods.
    pub pod_rules: Shared<PodRules>,
    /// The volumes that bear on where it can run.
    pub mounts: Shared<Mounts>,
    /// All the rest.
    pub traits: Shared<Traits>,
}

/// What siblings share even if each has labels, rules or volumes of its own, as a StatefulSet's and a
/// DaemonSet's pods do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    /// Empty for a bare pod.
    pub owners: Box<[Owner]>,
    /// `None` in a typed snapshot that leaves it out.
    pub priority: Option<i32>,
    /// As the status says, or else as the resources imply.
    pub qos: Qos,
    /// As its spec has them.
    pub requests: Shared<Resources>,
    /// What the scheduler counts on its node, which differs during a resize.
    pub held: Shared<Resources>,
    /// The limits of the containers that keep running, as a quota counts them.
    pub limits: Limits,
    /// The requests by container.
    pub sizing: Shared<Sizing>,
    /// Whether its requests may have been changed in place, in a way that no replacement inherits.
    pub is_resized: bool,
    /// In every role.
    pub containers: Box<[Container]>,
    /// Of the containers that keep running.
    pub host_ports: Box<[HostPort]>,
    /// Whether it has an emptyDir or hostPath volume.
    pub local_storage: bool,
    /// Its `resourceClaims`.
    pub device_claims: Box<[DeviceClaim]>,
    /// Its account's name.
    pub service_account: Text,
    /// `schedulerName`, which may be empty.
    pub scheduler: Text,
}

impl Template {
    /// The same with other traits.
    pub fn with_traits(&self, traits: Traits) -> Shared<Self> {
        Shared::new(Self {
            traits: Shared::new(traits),
            ..self.clone()
        })
    }

    /// The key of an object in the same namespace.
    pub fn key_of(&self, name: &str) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: name.into(),
        }
    }

    /// The owner that will replace the pod.
    pub fn controller(&self) -> Option<&Owner> {
        let owners = &self.traits.owners;
        owners
            .iter()
            .find(|owner| owner.controller)
            .or(owners.first())
    }

    /// Whether a replacement is created while the pod still terminates. One of the same name, or
    /// for the same node, has to wait.
    pub fn is_replaced_at_once(&self) -> bool {
        self.controller()
            .is_some_and(|owner| owner.kind != "StatefulSet" && owner.kind != "DaemonSet")
    }

    /// The controller, or the Deployment behind it. A ReplicaSet is named after its Deployment
    /// and template hash, so no ReplicaSet need be read.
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

/// A pod's limits, added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// In millicores.
    pub cpu: i64,
    /// In bytes.
    pub memory: i64,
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
