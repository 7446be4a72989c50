//! The `reseat:` section of a policy as it is written.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    drains::DrainSettings,
    moves::MoveSettings,
    prices::PriceSettings,
    usage::{MaxUsageSettings, UsageSettings},
    window::Windows,
};
use crate::{
    base::{
        problem::Problems,
        quantity::Quantity,
        schema::{GoDuration, leading_zero_fix},
    },
    object::needs::Grants,
};

/// Settings that only reseat has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// External plugins, and settings for any plugin.
    pub plugins: Vec<PluginSettings>,
    /// An external strategy evicts only with a `maxEvictions` of its own; `maxNoOfPodsToEvictTotal` does not arm it. Default: true.
    pub require_plugin_caps: Option<bool>,
    /// Pods with `restartPolicy` `Never` or `OnFailure` may be moved too, though they lose their work.
    pub evict_running_jobs: bool,
    /// Registries that are reached without TLS, as `host:port`.
    pub insecure_registries: Vec<String>,
    /// Turns on `nodeFit` in every profile.
    pub node_fit: bool,
    /// Namespaces that the gate admits, whatever a strategy's arguments say.
    pub namespaces: GateNamespaces,
    /// The most replicas of one workload that may be unavailable: a number, or a percentage such as "25%".
    pub max_unavailable: Option<NumberOrText>,
    /// The fewest Ready pods that an eviction may leave a workload with: a number, or a percentage. Default: 1 with `moves.surge`.
    pub min_available: Option<NumberOrText>,
    /// Move pods, and do not only evict them.
    pub moves: MoveSettings,
    /// Turn other people's evictions into moves.
    pub drains: DrainSettings,
    /// How much of a destination its usage may be expected to take, in percent.
    pub max_usage: MaxUsageSettings,
    /// Where usage over time comes from.
    pub usage: UsageSettings,
    /// What nodes cost.
    pub prices: Option<PriceSettings>,
    /// The most evictions in any 60 seconds.
    pub max_evictions_per_minute: Option<u32>,
    /// Evict nothing.
    pub paused: bool,
    /// When evictions may happen.
    pub windows: Windows,
    /// Settings for one profile, by its name.
    pub profiles: BTreeMap<String, ProfileSettings>,
    /// Holds back a workload whose moves do not help.
    pub loop_breaker: BreakerSettings,
    /// How Prometheus is reached.
    pub prometheus: PrometheusSettings,
}

/// Settings for one profile.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileSettings {
    /// Applies as well as the policy's windows.
    pub windows: Windows,
}

/// Where any strategy may evict.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GateNamespaces {
    /// If not empty, only these.
    pub include: Vec<String>,
    /// Never these.
    pub exclude: Vec<String>,
    /// Never those whose names start with one of these.
    pub exclude_prefixes: Vec<String>,
    /// Exclude the namespace that reseat runs in.
    pub exclude_own: bool,
}

impl GateNamespaces {
    /// Whether no pod may be evicted from the namespace. `home` is reseat's own.
    pub fn protects(&self, namespace: &str, home: &str) -> bool {
        let lists = |names: &[String]| names.iter().any(|name| name == namespace);
        lists(&self.exclude)
            || (!self.include.is_empty() && !lists(&self.include))
            || self
                .exclude_prefixes
                .iter()
                .any(|prefix| namespace.starts_with(prefix))
            || (self.exclude_own && namespace == home)
    }
}

/// How the loop breaker judges and holds.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BreakerSettings {
    /// Default: true.
    pub enabled: Option<bool>,
    /// The first hold; each further one is twice as long. Default: 30m.
    pub backoff: Option<GoDuration>,
    /// The longest hold. Default: 24h.
    pub max_backoff: Option<GoDuration>,
    /// How long a replacement may take to get a node and become Ready. Default: 2m.
    pub pending_after: Option<GoDuration>,
}

/// How Prometheus is reached.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PrometheusSettings {
    /// For a KubeDescheduler, which has no `metricsProviders`. Default: OpenShift's Route.
    pub url: Option<String>,
    /// For a KubeDescheduler: a Secret with the key `prometheusAuthToken`.
    pub secret_reference: Option<SecretReference>,
    /// Further certificates to trust, in PEM.
    pub ca_file: Option<String>,
    /// Default: 30s.
    pub timeout: Option<GoDuration>,
    /// Default: 16Mi.
    pub max_reply_size: Option<NumberOrText>,
}

/// Where a plugin comes from, and what it may do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginSettings {
    /// As the plugin calls itself, and as profiles name it.
    pub name: String,
    /// A file, relative to the policy, or an `oci://` reference. Absent for a built-in.
    pub source: Option<String>,
    /// `sha256:...` of the component, or of its OCI manifest.
    pub digest: Option<String>,
    /// A `kubernetes.io/dockerconfigjson` Secret for the registry.
    pub pull_secret: Option<SecretReference>,
    /// The most pods that this strategy may evict in one cycle.
    pub max_evictions: Option<u64>,
    /// Report the strategy's proposals and evict none.
    #[serde(default)]
    pub observe: bool,
    /// What one call into it may use.
    #[serde(default)]
    pub limits: LimitSettings,
    /// What it may read beyond the basics.
    #[serde(default)]
    pub grants: Grants,
}

/// What one call into a plugin may use.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LimitSettings {
    /// Default: 64Mi.
    pub memory: Option<NumberOrText>,
    /// For one call, host calls included. Default: 10s.
    pub time: Option<GoDuration>,
    /// Of the component. Default: 32Mi.
    pub size: Option<NumberOrText>,
    /// Log text in one call. Default: 64Ki.
    pub log: Option<NumberOrText>,
    /// In one call. Default: 500000.
    pub proposals: Option<u32>,
}

/// What one call into a plugin may use. Past the log limit lines are dropped; past any other the call fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// In bytes, for all of its memories and tables.
    pub memory: usize,
    /// By the wall clock, host calls included.
    pub time: Duration,
    /// Of the component, in bytes.
    pub size: usize,
    /// In bytes.
    pub log: usize,
    /// Accepted or not.
    pub proposals: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 64 << 20,
            time: Duration::from_secs(10),
            size: 32 << 20,
            log: 64 << 10,
            proposals: 500_000,
        }
    }
}

/// The least memory that a component can have.
const WASM_PAGE: usize = 64 << 10;

impl LimitSettings {
    /// With defaults for what is unset, and for what is recorded as wrong under `at`.
    pub fn read(&self, at: &str, problems: &mut Problems) -> Limits {
        let default = Limits::default();
        let mut bytes = |key, size: &Option<NumberOrText>| {
            size.as_ref()?.bytes(&format!("{at}.{key}"), problems)
        };
        let memory = bytes("memory", &self.memory);
        let size = bytes("size", &self.size);
        let log = bytes("log", &self.log);
        let mut usable = |key, bytes: Option<usize>, least: usize, default: usize| match bytes {
            Some(bytes) if bytes < least => {
                let cause =
                    format!("no plugin runs within {bytes} bytes, and 0 does not mean unlimited");
                problems.error(
                    &format!("{at}.{key}"),
                    cause,
                    format!(
                        "write a size such as {}Mi, or remove the key",
                        default >> 20
                    ),
                );
                default
            }
            bytes => bytes.unwrap_or(default),
        };
        Limits {
            memory: usable("memory", memory, WASM_PAGE, default.memory),
            size: usable("size", size, 1, default.size),
            log: log.unwrap_or(default.log),
            time: positive(&self.time, &format!("{at}.time"), problems).unwrap_or(default.time),
            proposals: self.proposals.unwrap_or(default.proposals),
        }
    }
}

/// The duration, if one is set and valid.
pub(super) fn positive(
    duration: &Option<GoDuration>,
    path: &str,
    problems: &mut Problems,
) -> Option<Duration> {
    let duration = duration.as_ref()?.read(path, problems)?;
    if duration.is_zero() {
        problems.error(
            path,
            "must not be zero",
            "write a duration such as 30s, or remove the key",
        );
        return None;
    }
    Some(duration)
}

/// A value that may be written with or without a unit.
#[derive(Clone, Debug, Deserialize, serde::Serialize)]
#[serde(untagged)]
pub enum NumberOrText {
    /// Without one.
    Number(u64),
    /// Such as `64Mi` or `25%`.
    Text(String),
}

impl JsonSchema for NumberOrText {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "NumberOrText".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["integer", "string"], "minimum": 0})
    }
}

impl NumberOrText {
    pub(super) fn bytes(&self, path: &str, problems: &mut Problems) -> Option<usize> {
        match self {
            Self::Number(bytes) => usize::try_from(*bytes).ok(),
            Self::Text(text) => usize::try_from(
                problems
                    .take(path, text.parse::<Quantity>())?
                    .amount("bytes"),
            )
            .ok(),
        }
    }

    pub(super) fn share(&self, path: &str, problems: &mut Problems) -> Option<Share> {
        let share = match self {
            Self::Text(text) if let Some(fix) = leading_zero_fix(text) => {
                problems.error(path, format!("found {text}"), fix);
                return None;
            }
            Self::Number(count) => u32::try_from(*count).ok().map(Share::Count),
            Self::Text(text) => match text.strip_suffix('%') {
                Some(percent) => percent
                    .trim()
                    .parse()
                    .ok()
                    .filter(|percent| *percent <= 100)
                    .map(Share::Percent),
                None => text.parse().ok().map(Share::Count),
            },
        };
        problems.take(
            path,
            share.ok_or_else(|| {
                "not a number or a percentage; write one such as 1 or \"25%\"".into()
            }),
        )
    }
}

/// A part of a workload's replicas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    /// This many.
    Count(u32),
    /// This many in a hundred.
    Percent(u32),
}

impl Share {
    /// A percentage rounds up, as a disruption budget's does.
    pub fn of(self, replicas: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => replicas.saturating_mul(percent).div_ceil(100),
        }
    }
}

/// Names a Secret.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct SecretReference {
    /// The Secret's.
    #[schemars(length(min = 1))]
    pub namespace: String,
    /// The Secret's.
    #[schemars(length(min = 1))]
    pub name: String,
}
