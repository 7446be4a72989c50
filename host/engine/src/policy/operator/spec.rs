//! The `spec` of a KubeDescheduler as it is written.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{base::schema::GoDuration, policy::evictor::SYSTEM_CRITICAL_PRIORITY};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("uniqueItems" = true))]
    pub profiles: Vec<ProfileName>,
    #[schemars(range(min = 1))]
    pub descheduling_interval_seconds: Option<u32>,
    pub mode: Mode,
    pub eviction_limits: EvictionLimits,
    pub profile_customizations: Customizations,
    pub log_level: LogLevel,
    pub operator_log_level: LogLevel,
    pub management_state: ManagementState,
    pub observed_config: Map<String, Value>,
    pub unsupported_config_overrides: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum ProfileName {
    AffinityAndTaints,
    TopologyAndDuplicates,
    SoftTopologyAndDuplicates,
    LifecycleAndUtilization,
    LongLifecycle,
    CompactAndScale,
    KubeVirtRelieveAndMigrate,
    DevPreviewLongLifecycle,
    DevKubeVirtRelieveAndMigrate,
    #[serde(rename = "EvictPodsWithPVC")]
    EvictPodsWithPvc,
    EvictPodsWithLocalStorage,
}

impl ProfileName {
    /// The profile that an old alias stands for.
    pub fn current(self) -> Self {
        match self {
            Self::DevPreviewLongLifecycle => Self::LongLifecycle,
            Self::DevKubeVirtRelieveAndMigrate => Self::KubeVirtRelieveAndMigrate,
            other => other,
        }
    }

    /// Whether it evicts from busy nodes towards idle ones.
    pub fn spreads_load(self) -> bool {
        matches!(
            self.current(),
            Self::LifecycleAndUtilization | Self::LongLifecycle | Self::KubeVirtRelieveAndMigrate
        )
    }
}

/// Whether pods are evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Mode {
    /// They are.
    Automatic,
    /// They are only counted.
    #[default]
    Predictive,
}

/// Whether the resource is acted on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum ManagementState {
    /// It is.
    #[default]
    Managed,
    /// The same as Managed.
    Force,
    /// Nothing is evicted, and the soft taints stay.
    Unmanaged,
    /// Nothing is evicted, and the soft taints are removed.
    Removed,
}

/// The values are klog verbosities.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub enum LogLevel {
    #[serde(rename = "")]
    Unset = 0,
    #[default]
    Normal = 2,
    Debug = 4,
    Trace = 6,
    TraceAll = 8,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvictionLimits {
    pub total: Option<u32>,
    pub node: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Customizations {
    pub pod_lifetime: Option<GoDuration>,
    #[schemars(range(max = SYSTEM_CRITICAL_PRIORITY))]
    pub threshold_priority: Option<i32>,
    pub threshold_priority_class_name: String,
    pub namespaces: Namespaces,
    pub dev_low_node_utilization_thresholds: Option<LowThresholds>,
    pub dev_deviation_thresholds: Option<Deviation>,
    pub dev_high_node_utilization_thresholds: Option<HighThresholds>,
    pub dev_actual_utilization_profile: String,
    pub dev_migration_cooldown: Option<GoDuration>,
    pub dev_max_migration_cooldown: Option<GoDuration>,
    pub dev_migration_history_window: Option<GoDuration>,
    pub dev_enable_evictions_in_background: bool,
    /// Ignored, as by the operator.
    pub dev_enable_soft_tainter: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Namespaces {
    pub included: Vec<String>,
    pub excluded: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum LowThresholds {
    Low,
    Medium,
    High,
    #[serde(rename = "")]
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Deviation {
    Low,
    Medium,
    High,
    AsymmetricLow,
    AsymmetricMedium,
    AsymmetricHigh,
    #[serde(rename = "")]
    Empty,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum HighThresholds {
    Minimal,
    Modest,
    Moderate,
    #[serde(rename = "")]
    Empty,
}
