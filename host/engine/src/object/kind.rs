//! How kinds and objects are named.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::base::text::Text;

/// A kind of Kubernetes object.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    /// Such as `v1` or `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
}

impl Kind {
    /// From an object's `apiVersion` and `kind`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
        }
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version, self.kind)
    }
}

/// The kinds that the host itself reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
#[expect(missing_docs, reason = "`names` says which kind each one is")]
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
    ReplicaSet,
    Quota,
    LimitRange,
    PodGroup,
    VolcanoPodGroup,
    CoschedulingPodGroup,
    CsiNode,
    CsiDriver,
    StorageCapacity,
    DeviceTaintRule,
    StorageClass,
    DeviceClass,
    ResourceSlice,
    ResourceClaim,
    ResourceClaimTemplate,
    NodeMetrics,
    PodMetrics,
    UsageSeries,
}

/// Where the API serves a native kind.
#[derive(Clone, Copy, Debug)]
pub struct NativeNames {
    /// The version that reseat asks for.
    pub api_version: &'static str,
    /// As in an object's `kind`.
    pub kind: &'static str,
    /// As in a path or an RBAC rule.
    pub resource: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

const STORAGE: &str = "storage.k8s.io/v1";
const DEVICES: &str = "resource.k8s.io/v1";

impl Native {
    /// Whether a supported Kubernetes may not serve it: it is recent, or an add-on's.
    pub fn may_be_missing(self) -> bool {
        let names = self.names();
        names.api_version == DEVICES || names.kind == "PodGroup"
    }

    /// Whether its objects are samples of usage, which no watch follows.
    pub fn is_measured(self) -> bool {
        matches!(
            self,
            Self::NodeMetrics | Self::PodMetrics | Self::UsageSeries
        )
    }

    /// The versions to try in turn on a server that is too old for that of [`Self::names`].
    pub fn older_versions(self) -> &'static [&'static str] {
        match self {
            Self::PodGroup => &["scheduling.k8s.io/v1alpha3", "scheduling.k8s.io/v1alpha2"],
            Self::DeviceTaintRule => &["resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"],
            _ => &[],
        }
    }

    /// Where the API serves it.
    pub fn names(self) -> NativeNames {
        let (api_version, kind, resource, namespaced) = match self {
            Self::Pod => ("v1", "Pod", "pods", true),
            Self::Node => ("v1", "Node", "nodes", false),
            Self::Namespace => ("v1", "Namespace", "namespaces", false),
            Self::PriorityClass => (
                "scheduling.k8s.io/v1",
                "PriorityClass",
                "priorityclasses",
                false,
            ),
            Self::Budget => (
                "policy/v1",
                "PodDisruptionBudget",
                "poddisruptionbudgets",
                true,
            ),
            Self::Claim => (
                "v1",
                "PersistentVolumeClaim",
                "persistentvolumeclaims",
                true,
            ),
            Self::Volume => ("v1", "PersistentVolume", "persistentvolumes", false),
            Self::Deployment => ("apps/v1", "Deployment", "deployments", true),
            Self::StatefulSet => ("apps/v1", "StatefulSet", "statefulsets", true),
            Self::ReplicaSet => ("apps/v1", "ReplicaSet", "replicasets", true),
            Self::Quota => ("v1", "ResourceQuota", "resourcequotas", true),
            Self::LimitRange => ("v1", "LimitRange", "limitranges", true),
            Self::PodGroup => ("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups", true),
            Self::VolcanoPodGroup => (
                "scheduling.volcano.sh/v1beta1",
                "PodGroup",
                "podgroups",
                true,
            ),
            Self::CoschedulingPodGroup => (
                "scheduling.x-k8s.io/v1alpha1",
                "PodGroup",
                "podgroups",
                true,
            ),
            Self::CsiDriver => (STORAGE, "CSIDriver", "csidrivers", false),
            Self::StorageCapacity => (STORAGE, "CSIStorageCapacity", "csistoragecapacities", true),
            Self::DeviceTaintRule => (DEVICES, "DeviceTaintRule", "devicetaintrules", false),
            Self::CsiNode => (STORAGE, "CSINode", "csinodes", false),
            Self::StorageClass => (STORAGE, "StorageClass", "storageclasses", false),
            Self::DeviceClass => (DEVICES, "DeviceClass", "deviceclasses", false),
            Self::ResourceSlice => (DEVICES, "ResourceSlice", "resourceslices", false),
            Self::ResourceClaim => (DEVICES, "ResourceClaim", "resourceclaims", true),
            Self::ResourceClaimTemplate => (
                DEVICES,
                "ResourceClaimTemplate",
                "resourceclaimtemplates",
                true,
            ),
            Self::NodeMetrics => ("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes", false),
            Self::PodMetrics => ("metrics.k8s.io/v1beta1", "PodMetrics", "pods", true),
            // Only snapshots have it.
            Self::UsageSeries => ("reseat.dev/v1", "UsageSeries", "usageseries", true),
        };
        NativeNames {
            api_version,
            kind,
            resource,
            namespaced,
        }
    }

    /// In the version that reseat asks for.
    pub fn kind(self) -> Kind {
        let names = self.names();
        Kind::new(names.api_version, names.kind)
    }

    /// Matches by group, as the fields read here are the same in every version.
    pub fn of(kind: &Kind) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|native| {
            let names = native.names();
            names.kind == kind.kind && group_of(names.api_version) == kind.group()
        })
    }

    /// The native kind that `kind` is a slip for, as `pod` or `core/v1` `Pod` is.
    pub fn misspelt_as(kind: &Kind) -> Option<Self> {
        if Self::of(kind).is_some() {
            return None;
        }
        // A custom resource may have any name, but its group has a dot.
        let is_custom = kind.group().contains('.') || kind.group() == "extensions";
        Self::VARIANTS.iter().copied().find(|native| {
            let names = native.names();
            let is_named = [names.kind, names.resource]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(kind.kind.trim()));
            is_named && (!is_custom || group_of(names.api_version) == kind.group())
        })
    }
}

/// An object's namespace, if it has one, and name. Orders as the API server lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// Empty for a kind without namespaces.
    pub namespace: Text,
    /// Unique among its kind in the namespace.
    pub name: Arc<str>,
}

impl Key {
    /// `namespace` is empty for a kind without namespaces.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

/// Takes kubectl's spellings. The empty word is any kind.
pub fn is_kind(word: &str, kind: &str) -> bool {
    let short = [
        ("deploy", "Deployment"),
        ("sts", "StatefulSet"),
        ("ds", "DaemonSet"),
        ("rs", "ReplicaSet"),
        ("ro", "Rollout"),
        ("po", "Pod"),
        ("no", "Node"),
    ];
    word.is_empty()
        || word
            .strip_suffix('s')
            .unwrap_or(word)
            .eq_ignore_ascii_case(kind)
        || short.contains(&(word, kind))
}
