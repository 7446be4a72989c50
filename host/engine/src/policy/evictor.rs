//! The arguments of DefaultEvictor, which the gate itself implements.

use schemars::JsonSchema;
use serde::Deserialize;

use super::guards;
use crate::base::{
    problem::Problems,
    schema::GoDuration,
    selector::{LabelSelector, Selector},
};
use crate::snapshot::Snapshot;

/// As policies name it.
pub const NAME: &str = "DefaultEvictor";
/// The lowest priority of Kubernetes' own critical classes.
pub const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// Which pods are protected, and whether fit is checked.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EvictorArgs {
    /// The nodes that `nodeFit` may count on.
    node_selector: String,
    /// Only matching pods are evicted.
    label_selector: LabelSelector,
    /// Only pods in matching namespaces are evicted.
    namespace_label_selector: LabelSelector,
    /// Pods at or above this priority stay.
    priority_threshold: PriorityThreshold,
    /// Evict a pod only if its replacement fits another node.
    node_fit: bool,
    /// Pods of an owner with fewer replicas stay.
    min_replicas: u32,
    /// Pods that started more recently stay.
    min_pod_age: Option<GoDuration>,
    /// Whether the prefer-no-eviction annotation binds.
    no_eviction_policy: NoEvictionPolicy,
    pod_protections: PodProtections,
    evict_local_storage_pods: bool,
    evict_daemon_set_pods: bool,
    evict_system_critical_pods: bool,
    evict_failed_bare_pods: bool,
    ignore_pvc_pods: bool,
    #[serde(rename = "ignorePodsWithoutPDB")]
    ignore_pods_without_pdb: bool,
}

/// The priority from which pods stay. Give a value or a name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PriorityThreshold {
    /// The priority itself.
    #[schemars(range(max = SYSTEM_CRITICAL_PRIORITY))]
    pub value: Option<i32>,
    /// Of a PriorityClass.
    pub name: String,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
enum NoEvictionPolicy {
    #[default]
    Preferred,
    Mandatory,
    #[serde(rename = "")]
    Unset,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PodProtections {
    #[schemars(extend("uniqueItems" = true))]
    extra_enabled: Vec<Extra>,
    #[schemars(extend("uniqueItems" = true))]
    default_disabled: Vec<Standard>,
    config: ProtectionConfig,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
enum Extra {
    #[serde(rename = "PodsWithPVC")]
    Claims,
    #[serde(rename = "PodsWithoutPDB")]
    NoBudget,
    #[serde(rename = "PodsWithResourceClaims")]
    ResourceClaims,
    #[serde(rename = "PodsWithWritableHostPath")]
    HostPath,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
enum Standard {
    PodsWithLocalStorage,
    DaemonSetPods,
    SystemCriticalPods,
    FailedBarePods,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ProtectionConfig {
    #[serde(rename = "PodsWithPVC")]
    claims: ClaimConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ClaimConfig {
    /// If not empty, only claims of these classes protect a pod.
    protected_storage_classes: Vec<StorageClass>,
}

#[derive(Deserialize, JsonSchema)]
struct StorageClass {
    #[schemars(length(min = 1))]
    name: String,
}

/// What one profile protects. The older flags and `podProtections` both end up here.
#[derive(Clone, Debug)]
pub struct Evictor {
    /// The nodes that `nodeFit` may count on.
    pub fit_nodes: Selector,
    /// Only these pods may go.
    pub pods: Selector,
    /// Only pods in these namespaces may go.
    pub namespaces: Selector,
    /// As written; see [`Self::threshold`].
    pub priority: PriorityThreshold,
    /// Whether a replacement must fit another node.
    pub node_fit: bool,
    /// Pods of an owner with fewer stay.
    pub min_replicas: u32,
    /// Pods that started more recently stay.
    pub min_age_seconds: Option<i64>,
    /// Whether prefer-no-eviction keeps a pod, or only puts it last.
    pub annotation_binds: bool,
    /// Pods with an emptyDir or hostPath volume.
    pub protects_local_storage: bool,
    /// Pods that can write to a hostPath volume, even if the former may go.
    pub protects_host_path: bool,
    /// Pods of DaemonSets.
    pub protects_daemon_sets: bool,
    /// Pods at or above the priority threshold.
    pub protects_critical: bool,
    /// Failed pods without an owner. Other pods without one always stay.
    pub protects_failed_bare: bool,
    /// Pods with a PersistentVolumeClaim.
    pub protects_claims: bool,
    /// Pods that no disruption budget selects.
    pub protects_without_budget: bool,
    /// Pods with resource claims.
    pub protects_resource_claims: bool,
    /// If not empty, only claims of these classes protect a pod.
    pub storage_classes: Vec<String>,
}

/// How a profile stands on one of DefaultEvictor's boolean arguments.
pub(super) struct Switch {
    pub is_on: bool,
    /// The entry that stands for it, if the profile has `podProtections`, which exclude the older flags.
    pub in_protections: Option<String>,
}

impl EvictorArgs {
    /// `None` if `key` is no such argument, or `args` are faulty.
    pub(super) fn switch(args: &serde_json::Value, key: &str) -> Option<Switch> {
        let written = Option::<Self>::deserialize(args).ok()?.unwrap_or_default();
        let protections = &written.pod_protections;
        let has_protections =
            !protections.extra_enabled.is_empty() || !protections.default_disabled.is_empty();
        let evictor = written.read("", &mut Problems::default());
        let (is_on, entry, list) = match key {
            "nodeFit" => {
                return Some(Switch {
                    is_on: evictor.node_fit,
                    in_protections: None,
                });
            }
            "evictLocalStoragePods" => (
                !evictor.protects_local_storage,
                "PodsWithLocalStorage",
                "defaultDisabled",
            ),
            "evictDaemonSetPods" => (
                !evictor.protects_daemon_sets,
                "DaemonSetPods",
                "defaultDisabled",
            ),
            "evictSystemCriticalPods" => (
                !evictor.protects_critical,
                "SystemCriticalPods",
                "defaultDisabled",
            ),
            "evictFailedBarePods" => (
                !evictor.protects_failed_bare,
                "FailedBarePods",
                "defaultDisabled",
            ),
            "ignorePvcPods" => (evictor.protects_claims, "PodsWithPVC", "extraEnabled"),
            "ignorePodsWithoutPDB" => (
                evictor.protects_without_budget,
                "PodsWithoutPDB",
                "extraEnabled",
            ),
            _ => return None,
        };
        Some(Switch {
            is_on,
            in_protections: has_protections.then(|| format!("{entry} under podProtections.{list}")),
        })
    }

    pub(super) fn read(self, at: &str, problems: &mut Problems) -> Evictor {
        let PodProtections {
            extra_enabled: extra,
            default_disabled: disabled,
            config,
        } = self.pod_protections;
        let older = [
            self.evict_local_storage_pods,
            self.evict_daemon_set_pods,
            self.evict_system_critical_pods,
            self.evict_failed_bare_pods,
            self.ignore_pvc_pods,
            self.ignore_pods_without_pdb,
        ];
        if older.contains(&true) && !(extra.is_empty() && disabled.is_empty()) {
            let cause =
                "is set beside an older flag such as evictLocalStoragePods or ignorePvcPods";
            problems.error(
                &format!("{at}.podProtections"),
                cause,
                "express the older flags as podProtections too",
            );
        }
        if self.priority_threshold.value.is_some() && !self.priority_threshold.name.is_empty() {
            problems.error(
                &format!("{at}.priorityThreshold"),
                "has both a value and a name",
                "keep one",
            );
        }
        let protects_critical =
            !self.evict_system_critical_pods && !disabled.contains(&Standard::SystemCriticalPods);
        if !protects_critical
            && (self.priority_threshold.value.is_some() || !self.priority_threshold.name.is_empty())
        {
            let cause = "has no effect while system-critical pods may be evicted";
            problems.warn(
                &format!("{at}.priorityThreshold"),
                cause,
                "protect SystemCriticalPods again, or remove it",
            );
        }
        let mut selector = |key: &str, written: LabelSelector| {
            let selector = Selector::from(written);
            problems.take(&format!("{at}.{key}"), selector.validate());
            selector
        };
        let pods = selector("labelSelector", self.label_selector);
        let namespaces = selector("namespaceLabelSelector", self.namespace_label_selector);
        guards::check_selector(
            &namespaces,
            &format!("{at}.namespaceLabelSelector"),
            problems,
        );
        Evictor {
            pods,
            namespaces,
            fit_nodes: problems
                .take(&format!("{at}.nodeSelector"), self.node_selector.parse())
                .unwrap_or_default(),
            priority: self.priority_threshold,
            node_fit: self.node_fit,
            min_replicas: self.min_replicas,
            min_age_seconds: self
                .min_pod_age
                .and_then(|age| age.read(&format!("{at}.minPodAge"), problems))
                .map(|age| age.as_secs() as i64),
            annotation_binds: self.no_eviction_policy == NoEvictionPolicy::Mandatory,
            protects_local_storage: !self.evict_local_storage_pods
                && !disabled.contains(&Standard::PodsWithLocalStorage),
            protects_host_path: extra.contains(&Extra::HostPath),
            protects_daemon_sets: !self.evict_daemon_set_pods
                && !disabled.contains(&Standard::DaemonSetPods),
            protects_critical,
            protects_failed_bare: !self.evict_failed_bare_pods
                && !disabled.contains(&Standard::FailedBarePods),
            protects_claims: self.ignore_pvc_pods || extra.contains(&Extra::Claims),
            protects_without_budget: self.ignore_pods_without_pdb
                || extra.contains(&Extra::NoBudget),
            protects_resource_claims: extra.contains(&Extra::ResourceClaims),
            storage_classes: config
                .claims
                .protected_storage_classes
                .into_iter()
                .map(|class| class.name)
                .collect(),
        }
    }
}

impl Evictor {
    /// The priority from which pods are protected.
    pub fn threshold(&self, snapshot: &Snapshot) -> Result<i32, String> {
        let name = self.priority.name.as_str();
        match (
            self.priority.value,
            snapshot.inventory.priority_classes.get(name),
        ) {
            (Some(value), _) => Ok(value),
            _ if name.is_empty() => Ok(SYSTEM_CRITICAL_PRIORITY),
            (_, Some(value)) if *value <= SYSTEM_CRITICAL_PRIORITY => Ok(*value),
            (_, Some(value)) => Err(format!(
                "PriorityClass {name} has the value {value}; name one of at most {SYSTEM_CRITICAL_PRIORITY}"
            )),
            (_, None) => Err(format!(
                "the cluster has no PriorityClass {name:?}; create it, or give a value"
            )),
        }
    }
}
