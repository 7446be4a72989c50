//! The settings `reseat.maxUsage` and `reseat.usage`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::problem::Problems;

/// Per pod, from the kubelets' cAdvisor. A container that is scraped twice counts once.
const CPU_OF_PODS: &str = r#"sum by (namespace, pod) (max by (namespace, pod, container) (rate(container_cpu_usage_seconds_total{container!="", container!="POD"}[5m])))"#;
const MEMORY_OF_PODS: &str = r#"sum by (namespace, pod) (max by (namespace, pod, container) (max_over_time(container_memory_working_set_bytes{container!="", container!="POD"}[5m])))"#;

/// The percentage of allocatable that a destination's usage may be expected to reach.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MaxUsageSettings {
    /// Default: 80, or 70 for a policy that empties nodes and relieves none.
    #[schemars(range(min = 1, max = 100))]
    pub cpu: Option<f64>,
    /// Default: 90.
    #[schemars(range(min = 1, max = 100))]
    pub memory: Option<f64>,
}

/// Where usage over time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum UsageSource {
    /// Range queries to the Prometheus under `metricsProviders`.
    Prometheus,
    /// What a repeating `run` samples of metrics.k8s.io.
    KubernetesMetrics,
    /// Nowhere: no usage is expected, and `maxUsage` guards nothing.
    None,
}

/// How usage is read.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageSettings {
    /// Default: Prometheus if `metricsProviders` has it, else KubernetesMetrics.
    pub source: Option<UsageSource>,
    /// Gives cores, with the labels `namespace` and `pod`. Default: cAdvisor's.
    #[schemars(length(min = 1))]
    pub cpu_query: Option<String>,
    /// The same, in bytes.
    #[schemars(length(min = 1))]
    pub memory_query: Option<String>,
}

/// In percent of a node's allocatable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MaxUsage {
    /// Of CPU.
    pub cpu: f64,
    /// Of memory.
    pub memory: f64,
}

impl MaxUsage {
    /// Whether `used` is more than this percentage of `room`. A node that lists none of a resource
    /// takes only pods that ask for none.
    pub fn is_passed(percent: f64, used: i64, room: i64) -> bool {
        room > 0 && 100.0 * used as f64 > percent * room as f64
    }
}

/// How usage is read, and how far it may go.
#[derive(Clone, Debug)]
pub struct UsagePolicy {
    /// On a destination.
    pub most: MaxUsage,
    /// Whether the policy itself sets that.
    pub is_limited: bool,
    /// Of usage over time.
    pub source: UsageSource,
    /// For each pod's cores, and for its bytes.
    pub queries: [String; 2],
    /// Of the policy, and of its strategies that may evict.
    pub reliance: Reliance,
    /// Whether `most.cpu` is the policy's own.
    has_own_cpu: bool,
}

/// How far moves depend on usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliance {
    /// They do not ask for it.
    None,
    /// Usage is measured anyway, so a destination stays within the limits.
    WhereKnown,
    /// Without it, no pod moves for a better place.
    Required,
}

impl UsagePolicy {
    /// Sets what depends on the strategies that may evict. They `pack_unrelieved` if they fill nodes,
    /// and none of them would cool one that turns hot.
    pub(super) fn suit(&mut self, pack_unrelieved: bool, reliance: Reliance) {
        if !self.has_own_cpu {
            self.most.cpu = if pack_unrelieved { 70.0 } else { 80.0 };
        }
        self.reliance = match self.source {
            UsageSource::None => Reliance::None,
            _ if self.is_limited => Reliance::Required,
            _ => reliance,
        };
    }
}

impl UsageSettings {
    /// The result has yet to [suit](UsagePolicy::suit) the strategies.
    pub(super) fn read(
        &self,
        most: &MaxUsageSettings,
        has_prometheus: bool,
        problems: &mut Problems,
    ) -> UsagePolicy {
        let source = self.source.unwrap_or(match has_prometheus {
            true => UsageSource::Prometheus,
            false => UsageSource::KubernetesMetrics,
        });
        let is_limited = most.cpu.is_some() || most.memory.is_some();
        let has_queries = self.cpu_query.is_some() || self.memory_query.is_some();
        match source {
            UsageSource::Prometheus if !has_prometheus => problems.error(
                "reseat.usage.source",
                "no Prometheus is named",
                "add a Prometheus source under metricsProviders",
            ),
            UsageSource::None if is_limited => problems.error(
                "reseat.maxUsage",
                "would guard nothing, since reseat.usage.source is None",
                "remove one of them",
            ),
            UsageSource::KubernetesMetrics | UsageSource::None if has_queries => problems.error(
                "reseat.usage",
                "has a query, and its source is not Prometheus",
                "add a Prometheus source under metricsProviders, or remove the query",
            ),
            _ => {}
        }
        let query = |own: &Option<String>, usual: &str| own.clone().unwrap_or(usual.into());
        UsagePolicy {
            most: MaxUsage {
                cpu: most.cpu.unwrap_or_default(),
                memory: most.memory.unwrap_or(90.0),
            },
            is_limited,
            reliance: Reliance::None,
            has_own_cpu: most.cpu.is_some(),
            source,
            queries: [
                query(&self.cpu_query, CPU_OF_PODS),
                query(&self.memory_query, MEMORY_OF_PODS),
            ],
        }
    }
}
