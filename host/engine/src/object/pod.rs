//! What is kept of a pod. Whatever its siblings have too lives in one shared [`Template`].

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Key, NodeRules, PodRules, Time};
use crate::{
    selector::Labels,
    text::{Shared, Text},
};

/// The pod annotations that the host reads.
pub mod annotation {
    pub const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
    pub const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
    pub const REQUEST_EVICT_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
    pub const EVICTION_IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
    pub const SOURCE: &str = "kubernetes.io/config.source";
    pub const ALL: [&str; 6] = [EVICT, PREFER_NO_EVICTION, REQUEST_EVICT_ONLY, EVICTION_IN_PROGRESS, MIRROR, SOURCE];
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Arc<str>,
    pub uid: Box<str>,
    /// Empty while unscheduled.
    pub node: Text,
    pub template: Shared<Template>,
    pub created: i64,
    pub started: Option<i64>,
    pub phase: Text,
    pub reason: Text,
    pub ready: bool,
    /// Succeeded or Failed.
    pub finished: bool,
    pub terminating: bool,
    pub conditions: Box<[Condition]>,
    pub statuses: Shared<Box<[ContainerStatus]>>,
    /// The host's own and those that plugins asked for.
    pub annotations: Labels,
    /// What plugins asked for: pointer and JSON.
    pub fields: Labels,
}

impl Pod {
    pub fn key(&self) -> Key {
        Key { namespace: self.template.namespace.clone(), name: self.name.clone() }
    }

    pub fn has(&self, annotation: &str) -> bool {
        self.annotations.find(annotation).is_some()
    }

    /// Neither finished nor on its way out.
    pub fn is_live(&self) -> bool {
        !self.finished && !self.terminating
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub namespace: Text,
    pub labels: Labels,
    pub owners: Box<[Owner]>,
    pub priority: Option<i32>,
    pub qos: Qos,
    pub requests: Shared<Resources>,
    pub containers: Box<[Container]>,
    pub node_rules: Shared<NodeRules>,
    pub pod_rules: Shared<PodRules>,
    pub host_ports: Box<[HostPort]>,
    pub claims: Box<[Text]>,
    pub local_storage: bool,
    pub resource_claims: bool,
    pub service_account: Text,
    pub scheduler: Text,
}

impl Template {
    /// The owner that will replace the pod.
    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller).or(self.owners.first())
    }

    /// The controller, or the Deployment behind it. A ReplicaSet is named after its Deployment
    /// and template hash, which saves watching every ReplicaSet.
    pub fn workload(&self) -> Option<Workload> {
        let owner = self.controller()?;
        let hash = self.labels.find("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
        let (kind, name) = match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(deployment) => ("Deployment".into(), deployment.into()),
            None => (owner.kind.clone(), owner.name.clone()),
        };
        Some(Workload { namespace: self.namespace.clone(), kind, name })
    }
}

/// A Deployment, StatefulSet, Job or other owner of pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Workload {
    pub namespace: Text,
    pub kind: Text,
    pub name: Text,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    pub controller: bool,
}

/// In the order of eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

/// Amounts by resource name: millicores for `cpu`, whole units otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(pub Box<[(Text, i64)]>);

impl Resources {
    pub fn get(&self, resource: &Text) -> Option<i64> {
        self.0.iter().find(|(name, _)| name == resource).map(|(_, amount)| *amount)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    App,
    Init,
    Ephemeral,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: Text,
    pub role: Role,
    pub image: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerStatus {
    pub name: Text,
    pub role: Role,
    pub restarts: u32,
    /// `waiting`, `running`, `terminated` or empty.
    pub state: &'static str,
    pub reason: Text,
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Text,
    /// Empty for every address.
    pub address: Text,
}

impl HostPort {
    pub fn clashes(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_empty() || other.address.is_empty() || self.address == other.address)
    }
}

/// Sixteen bytes, since every pod has five.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WireCondition")]
pub struct Condition {
    state: Shared<[Text; 3]>,
    since: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: Text,
    status: Text,
    reason: Text,
    last_transition_time: Option<Time>,
}

impl From<WireCondition> for Condition {
    fn from(wire: WireCondition) -> Self {
        let since = wire.last_transition_time.map_or(i64::MIN, |time| time.0);
        Self { state: Shared::new([wire.r#type, wire.status, wire.reason]), since }
    }
}

impl Condition {
    pub fn new(kind: &str, status: &str, since: i64) -> Self {
        Self { state: Shared::new([kind.into(), status.into(), Text::default()]), since }
    }

    pub fn kind(&self) -> &str {
        &self.state[0]
    }

    pub fn status(&self) -> &str {
        &self.state[1]
    }

    pub fn reason(&self) -> &str {
        &self.state[2]
    }

    pub fn holds(&self) -> bool {
        self.status() == "True"
    }

    pub fn since(&self) -> Option<i64> {
        (self.since != i64::MIN).then_some(self.since)
    }
}
