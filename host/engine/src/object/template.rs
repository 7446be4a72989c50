//! What a pod shares with others, which is stored once.

use serde::Deserialize;

use super::{DeviceClaim, Key, Mounts, NodeRules, Owner, PodRules, Resources, Rule, Sizing};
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
    /// `priorityClassName`, which may be empty.
    pub priority_class: Text,
    /// Whether its `restartPolicy` is `Always`. `None` if the snapshot does not say.
    pub restarts_always: Option<bool>,
    /// Whether it has `activeDeadlineSeconds`.
    pub has_deadline: bool,
    /// The PodGroup that it names. Mostly empty.
    pub pod_group: Text,
    /// `os.name`, which may be empty.
    pub os: Text,
    /// Those of the features that nodes declare which its spec needs.
    pub node_features: Box<[Text]>,
    /// As the status says, or else as the resources imply.
    pub qos: Qos,
    /// As its spec has them.
    pub requests: Shared<Resources>,
    /// What the scheduler counts on its node, which differs during a resize.
    pub held: Shared<Resources>,
    /// The requests and limits by container, as the scheduler counts them.
    pub sizing: Shared<Sizing>,
    /// In every role.
    pub containers: Box<[Container]>,
    /// Of the containers that keep running.
    pub host_ports: Box<[HostPort]>,
    /// Whether it has an emptyDir or hostPath volume.
    pub local_storage: bool,
    /// Whether a container can write to a hostPath volume.
    pub writes_host_path: bool,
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

    /// Its scheduler's name, unless that is the default one.
    pub fn other_scheduler(&self) -> Option<&Text> {
        Some(&self.traits.scheduler)
            .filter(|name| !name.is_empty() && **name != "default-scheduler")
    }

    /// The kind of each of its placement rules. One may come twice.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        let (nodes, pods) = (&self.node_rules, &self.pod_rules);
        let single = [
            (!nodes.selector.is_empty()).then_some(Rule::NodeSelector),
            (nodes.required.is_some()).then_some(Rule::RequiredNodeAffinity),
            (!nodes.preferred.is_empty()).then_some(Rule::PreferredNodeAffinity),
            (!pods.spread.is_empty()).then_some(Rule::TopologySpread),
        ];
        let terms = (pods.terms.iter()).map(|term| match (term.repels, term.weight) {
            (false, None) => Rule::RequiredPodAffinity,
            (false, Some(_)) => Rule::PreferredPodAffinity,
            (true, None) => Rule::RequiredPodAntiAffinity,
            (true, Some(_)) => Rule::PreferredPodAntiAffinity,
        });
        single.into_iter().flatten().chain(terms)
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
}

/// What an owner's pod template says of where its pods can run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTemplate {
    /// Without what admission adds.
    pub sizing: Shared<Sizing>,
    /// With its `nodeName`.
    pub node_rules: Shared<NodeRules>,
    /// Narrowed by the template's own labels.
    pub pod_rules: Shared<PodRules>,
    /// Of the containers that keep running.
    pub host_ports: Box<[HostPort]>,
    /// False if it has been cut down, so that a rule which it lacks may exist all the same.
    pub is_whole: bool,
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
