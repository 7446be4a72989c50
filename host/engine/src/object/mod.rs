//! Kubernetes objects, each reduced on arrival to what planning reads.

mod node;
mod pod;
mod pod_wire;
mod reduce;
mod rules;
mod small;

use std::{fmt, sync::Arc};

pub use node::{Node, Taint};
pub use pod::{
    Condition, Container, ContainerStatus, HostPort, Owner, Pod, Qos, Resources, Role, Template, Workload, annotation,
};
pub use reduce::{Reduced, Reducer};
pub use rules::{AffinityTerm, NodeRules, NodeTerm, PodRules, Spread, Toleration, tolerates};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use small::{Budget, Claim, Namespace};

use crate::text::Text;

/// A kind of Kubernetes object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version, self.kind)
    }
}

/// The kinds that the host itself reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Native {
    Pod,
    Node,
    Namespace,
    PriorityClass,
    Budget,
    Claim,
    Volume,
    Deployment,
    StatefulSet,
    NodeMetrics,
    PodMetrics,
}

impl Native {
    const ALL: [Self; 11] = [
        Self::Pod,
        Self::Node,
        Self::Namespace,
        Self::PriorityClass,
        Self::Budget,
        Self::Claim,
        Self::Volume,
        Self::Deployment,
        Self::StatefulSet,
        Self::NodeMetrics,
        Self::PodMetrics,
    ];

    /// API version, kind and resource.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Pod => ("v1", "Pod", "pods"),
            Self::Node => ("v1", "Node", "nodes"),
            Self::Namespace => ("v1", "Namespace", "namespaces"),
            Self::PriorityClass => ("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
            Self::Budget => ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::Claim => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Volume => ("v1", "PersistentVolume", "persistentvolumes"),
            Self::Deployment => ("apps/v1", "Deployment", "deployments"),
            Self::StatefulSet => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::NodeMetrics => ("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes"),
            Self::PodMetrics => ("metrics.k8s.io/v1beta1", "PodMetrics", "pods"),
        }
    }

    pub fn kind(self) -> Kind {
        let (api_version, kind, _) = self.names();
        Kind::new(api_version, kind)
    }

    /// Matches by group, as the fields read here are the same in every version.
    pub fn of(kind: &Kind) -> Option<Self> {
        let group = |api_version: &str| api_version.rfind('/').map_or(0, |at| at + 1);
        Self::ALL.into_iter().find(|native| {
            let (api_version, name, _) = native.names();
            name == kind.kind && api_version[..group(api_version)] == kind.api_version[..group(&kind.api_version)]
        })
    }
}

/// An object's namespace, if it has one, and name. Orders as the API server lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: Text,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// What is kept of one object of a [`Native`] kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Pod(Arc<Pod>),
    Node(Arc<Node>),
    Namespace(Arc<Namespace>),
    PriorityClass(i32),
    Budget(Arc<Budget>),
    Claim(Arc<Claim>),
    /// The nodes that a volume can be attached to.
    Volume(crate::text::Shared<NodeRules>),
    /// The replicas that a workload wants.
    Replicas(u32),
    Usage(Arc<Resources>),
}

/// Seconds since the epoch, read from RFC 3339.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "jiff::Timestamp")]
struct Time(i64);

impl From<jiff::Timestamp> for Time {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_second())
    }
}

/// The metadata that any kind may need.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta<'a> {
    name: std::borrow::Cow<'a, str>,
    namespace: Text,
    uid: Box<str>,
    generation: i64,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: crate::selector::Labels,
    #[serde(borrow)]
    annotations: std::collections::BTreeMap<String, &'a serde_json::value::RawValue>,
    owner_references: Box<[Owner]>,
}

impl Meta<'_> {
    fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: (*self.name).into() }
    }

    fn annotation(&self, key: &str) -> Option<Text> {
        // A typed `true` or `5` is kept as its text.
        let raw = self.annotations.get(key)?.get();
        Some(serde_json::from_str(raw).unwrap_or_else(|_| raw.into()))
    }
}
