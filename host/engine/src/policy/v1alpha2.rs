//! A `descheduler/v1alpha2` policy as it is written. The doc comments become the editor schema.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::settings::{SecretReference, Settings};

/// The version that every policy is brought to.
pub const API_VERSION: &str = "descheduler/v1alpha2";

/// Which pods a descheduler may evict, and why.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DeschedulerPolicy {
    pub api_version: String,
    pub kind: String,
    /// Sets of plugins. All deschedule plugins run first, then all balance plugins.
    pub profiles: Vec<Profile>,
    /// Only pods on matching nodes are evicted, as in `pool=blue,zone in (a,b)`.
    pub node_selector: String,
    /// Evictions from one node in one cycle, over all profiles.
    pub max_no_of_pods_to_evict_per_node: Option<u64>,
    /// Evictions from one namespace in one cycle, over all profiles.
    pub max_no_of_pods_to_evict_per_namespace: Option<u64>,
    /// Evictions in one cycle, over all profiles.
    pub max_no_of_pods_to_evict_total: Option<u64>,
    /// Write an event when an eviction fails.
    pub eviction_failure_event_notification: bool,
    /// The older way to turn on metrics.k8s.io.
    pub metrics_collector: MetricsCollector,
    /// Where measured usage comes from.
    pub metrics_providers: Vec<MetricsProvider>,
    /// Overrides each pod's own grace period, unless it is negative.
    pub grace_period_seconds: Option<i64>,
    /// Settings that only reseat has.
    pub reseat: Settings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    pub name: String,
    /// Each plugin's arguments.
    pub plugin_config: Vec<PluginConfig>,
    /// Which plugins run, at which point.
    pub plugins: ExtensionPoints,
}

#[derive(Deserialize, JsonSchema)]
pub struct PluginConfig {
    pub name: String,
    #[serde(default)]
    #[expect(
        dead_code,
        reason = "it is here for the schema; arguments are read with their empty values intact"
    )]
    pub args: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtensionPoints {
    pub deschedule: PluginSet,
    pub balance: PluginSet,
    pub filter: PluginSet,
    pub pre_eviction_filter: PluginSet,
    /// Another spelling of `preEvictionFilter`.
    pub preevictionfilter: PluginSet,
    /// No plugin runs here.
    pub presort: PluginSet,
    /// No plugin runs here.
    pub sort: PluginSet,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PluginSet {
    pub enabled: Vec<String>,
    pub disabled: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MetricsCollector {
    pub enabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum MetricsSource {
    KubernetesMetrics,
    Prometheus,
}

#[derive(Deserialize, JsonSchema)]
pub struct MetricsProvider {
    pub source: MetricsSource,
    pub prometheus: Option<Prometheus>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Prometheus {
    pub url: String,
    /// Without it, the service account's token is sent.
    pub auth_token: Option<AuthToken>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuthToken {
    /// A Secret with the key `prometheusAuthToken`.
    pub secret_reference: SecretReference,
}
