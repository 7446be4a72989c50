//! OpenShift's KubeDescheduler resource: its checks, and the policy that it stands for.

mod expand;
mod facts;
pub mod soft_taints;
mod spec;

use std::time::Duration;

pub use facts::{Facts, ROUTE, SCHEDULER};
use serde_json::Value;
use spec::{Deviation, ProfileName, Spec};
pub use spec::{ManagementState, Mode};

use super::guards;
use crate::base::{
    problem::Problems,
    schema::{self, Ruling},
    text::nearest,
};

/// Of the resource.
pub const API_VERSION: &str = "operator.openshift.io/v1";
/// Of the resource.
pub const KIND: &str = "KubeDescheduler";
const CUSTOM: &str = "spec.profileCustomizations";
pub(super) const PRIORITY_CLASS_PATH: &str =
    "spec.profileCustomizations.thresholdPriorityClassName";
const PROTECTED: [&str; 3] = ["kube-system", "hypershift", "openshift"];
const PROTECTED_PREFIX: &str = "openshift-";
const KUBEVIRT_NODES: (&str, &str) = ("kubevirt.io/schedulable", "true");

const QUERIES: [(&str, &str); 7] = [
    ("PrometheusCPUUsage", "instance:node_cpu:rate:sum"),
    (
        "PrometheusCPUPSIPressure",
        "rate(node_pressure_cpu_waiting_seconds_total[1m])",
    ),
    (
        "PrometheusMemoryPSIPressure",
        "rate(node_pressure_memory_waiting_seconds_total[1m])",
    ),
    (
        "PrometheusIOPSIPressure",
        "rate(node_pressure_io_waiting_seconds_total[1m])",
    ),
    (
        "PrometheusCPUPSIPressureByUtilization",
        "avg by (instance) ( rate(node_pressure_cpu_waiting_seconds_total[1m])) and (1 - avg by (instance) \
         (rate(node_cpu_seconds_total{mode=\"idle\"}[1m]))) > 0.7 or avg by (instance) \
         ( rate(node_pressure_cpu_waiting_seconds_total[1m])) * 0",
    ),
    (
        "PrometheusCPUCombined",
        "descheduler:combined_utilization_and_pressure:avg1m",
    ),
    ("PrometheusCPUMemoryCombinedProfile", KUBEVIRT_QUERY),
];
const KUBEVIRT_QUERY: &str =
    "descheduler:node:linear_amplified_ideal_point_positive_distance:k3:avg1m";

/// Where the expanded policy's paths stand in the resource.
pub(super) fn origins() -> Vec<(String, String)> {
    let settings = "spec.unsupportedConfigOverrides.reseat";
    [
        ("reseat", settings.to_owned()),
        (
            "metricsProviders[0].prometheus",
            format!("{settings}.prometheus"),
        ),
    ]
    .map(|(from, to)| (from.to_owned(), to))
    .into()
}

/// What a server's TLS must be at least.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TlsProfile {
    /// Such as `VersionTLS13`.
    pub min_version: Option<String>,
    /// By their IANA names. Empty for all.
    pub cipher_suites: Vec<String>,
}

/// A resource that has passed every check that needs no cluster.
#[derive(Clone, Debug)]
pub struct Resource {
    spec: Spec,
    pod_lifetime: Duration,
    /// KubevirtMigrationAware's arguments.
    cooldowns: Vec<(&'static str, Duration)>,
    /// Set if a listed profile judges nodes by a query.
    query: Option<String>,
}

impl Resource {
    pub(super) fn read(mut document: Value, problems: &mut Problems) -> Result<Self, Problems> {
        let schema = schema::of::<Spec>();
        let known = ["apiVersion", "kind", "metadata", "spec", "status"];
        for key in document
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys())
            .filter(|key| !known.contains(&key.as_str()))
        {
            problems.error(
                key,
                "has no effect here",
                "move it under spec, or remove it",
            );
        }
        let mut written = document["spec"].take();
        let rule = |stray: &schema::Stray<'_>| match schema::home_of(&schema, stray.key) {
            _ if stray.key == "reseat" => {
                Ruling::Misplaced("under spec.unsupportedConfigOverrides".into())
            }
            Some(home) => Ruling::Misplaced(format!(
                "under {}",
                crate::base::problem::join("spec", &home)
            )),
            None => Ruling::Refuse,
        };
        guards::warn_of_empty_lists(&written["profileCustomizations"], CUSTOM, problems);
        let sound = schema::check(&mut written, &schema, "spec", &rule, problems);
        let spec = schema::decode(&written, "spec", problems).ok_or_else(|| problems.clone())?;
        let mut resource = Self {
            spec,
            pod_lifetime: Duration::from_secs(86_400),
            cooldowns: Vec::new(),
            query: None,
        };
        if sound && resource.spec.profiles.is_empty() {
            problems.error(
                "spec.profiles",
                "lists no profile",
                "add one, such as AffinityAndTaints",
            );
        }
        resource.check_pairs(problems);
        resource.check_customizations(problems);
        resource.read_durations(problems);
        resource.read_query(problems);
        problems.check().map(|()| resource)
    }

    fn lists(&self, profile: ProfileName) -> bool {
        self.spec
            .profiles
            .iter()
            .any(|listed| listed.current() == profile)
    }

    /// Whether it lists the profile for virtual machines.
    pub fn is_kubevirt(&self) -> bool {
        self.lists(ProfileName::KubeVirtRelieveAndMigrate)
    }

    /// Between cycles.
    pub fn interval(&self) -> Duration {
        Duration::from_secs(
            self.spec
                .descheduling_interval_seconds
                .unwrap_or(3600)
                .into(),
        )
    }

    /// Whether it evicts or only predicts.
    pub fn mode(&self) -> Mode {
        self.spec.mode
    }

    /// Whether reseat acts on it at all.
    pub fn management_state(&self) -> ManagementState {
        self.spec.management_state
    }

    /// One process does the work of both of the operator's, so the higher level wins.
    pub fn verbosity(&self) -> u8 {
        (self.spec.log_level as u8)
            .max(self.spec.operator_log_level as u8)
            .max(2)
    }

    /// Whether it turns on the EvictionsInBackground feature.
    pub fn evicts_in_background(&self) -> bool {
        self.is_kubevirt()
            || self
                .spec
                .profile_customizations
                .dev_enable_evictions_in_background
    }

    /// The cluster's TLS profile, as `--tls-min-version` and `--tls-cipher-suites` would give it.
    pub fn tls_profile(&self) -> TlsProfile {
        let serving = self
            .spec
            .observed_config
            .get("servingInfo")
            .unwrap_or(&Value::Null);
        let suites = serving["cipherSuites"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(String::from);
        let min_version = serving["minTLSVersion"]
            .as_str()
            .filter(|version| !version.is_empty())
            .map(String::from);
        TlsProfile {
            min_version,
            cipher_suites: suites.collect(),
        }
    }

    fn settings(&self) -> &Value {
        self.spec
            .unsupported_config_overrides
            .get("reseat")
            .unwrap_or(&Value::Null)
    }

    fn needs_prometheus(&self) -> bool {
        self.is_kubevirt()
            || !self
                .spec
                .profile_customizations
                .dev_actual_utilization_profile
                .is_empty()
    }

    fn check_pairs(&self, problems: &mut Problems) {
        use ProfileName::{
            CompactAndScale, LongLifecycle, SoftTopologyAndDuplicates, TopologyAndDuplicates,
        };
        let by_load = |profile: ProfileName| profile.spreads_load() || profile == CompactAndScale;
        let topology = |a, b| {
            a == TopologyAndDuplicates && matches!(b, SoftTopologyAndDuplicates | CompactAndScale)
        };
        for (index, &later) in self.spec.profiles.iter().enumerate() {
            for &earlier in self.spec.profiles[..index]
                .iter()
                .filter(|earlier| **earlier != later)
            {
                let both_long =
                    earlier.current() == LongLifecycle && later.current() == LongLifecycle;
                if (by_load(earlier) && by_load(later) && !both_long)
                    || topology(earlier, later)
                    || topology(later, earlier)
                {
                    problems.error(
                        "spec.profiles",
                        format!("{earlier:?} and {later:?} exclude each other"),
                        "remove one",
                    );
                }
            }
        }
        for key in self
            .spec
            .unsupported_config_overrides
            .keys()
            .filter(|key| *key != "reseat")
        {
            let path = format!("spec.unsupportedConfigOverrides.{key}");
            let is_setting = super::strays::POLICY_SCHEMA["properties"]["reseat"]["properties"]
                .get(key)
                .is_some();
            if is_setting || crate::base::text::near_miss(key, ["reseat"]).is_some() {
                problems.error(
                    &path,
                    "has no effect here",
                    "put reseat's settings under the key `reseat`",
                );
            }
        }
    }

    fn check_customizations(&self, problems: &mut Problems) {
        let custom = &self.spec.profile_customizations;
        let excluded = custom.namespaces.excluded.iter().map(String::as_str);
        guards::check_excluded(excluded, &format!("{CUSTOM}.namespaces.excluded"), problems);
        let mut refuse = |key: &str, cause: &str, fix: &str| {
            problems.error(&format!("{CUSTOM}.{key}"), cause, fix)
        };
        if custom.threshold_priority.is_some() && !custom.threshold_priority_class_name.is_empty() {
            refuse(
                "thresholdPriority",
                "is set beside thresholdPriorityClassName",
                "keep one",
            );
        }
        if !custom.namespaces.included.is_empty() && !custom.namespaces.excluded.is_empty() {
            refuse("namespaces", "has both included and excluded", "keep one");
        }
        for name in
            custom.namespaces.included.iter().filter(|name| {
                PROTECTED.contains(&name.as_str()) || name.starts_with(PROTECTED_PREFIX)
            })
        {
            refuse(
                "namespaces.included",
                &format!("{name} is a protected namespace"),
                "remove it",
            );
        }
        if !self.is_kubevirt() {
            return;
        }
        match custom.dev_deviation_thresholds {
            Some(Deviation::Empty) => refuse(
                "devDeviationThresholds",
                "is empty",
                "name a level such as AsymmetricLow, or remove the key",
            ),
            Some(_) if custom.dev_low_node_utilization_thresholds.is_some() => {
                refuse(
                    "devDeviationThresholds",
                    "is set beside devLowNodeUtilizationThresholds",
                    "keep one",
                );
            }
            _ => {}
        }
    }

    fn read_durations(&mut self, problems: &mut Problems) {
        let custom = &self.spec.profile_customizations;
        let path = format!("{CUSTOM}.podLifetime");
        if let Some(lifetime) = custom
            .pod_lifetime
            .as_ref()
            .and_then(|lifetime| lifetime.read(&path, problems))
        {
            if lifetime.as_secs() == 0 {
                problems.error(
                    &path,
                    "under one second, every pod would be too old",
                    "write a lifetime such as 24h",
                );
            }
            self.pod_lifetime = lifetime;
        }
        let cooldowns = [
            (
                "devMigrationCooldown",
                "migrationCooldown",
                &custom.dev_migration_cooldown,
            ),
            (
                "devMaxMigrationCooldown",
                "maxMigrationCooldown",
                &custom.dev_max_migration_cooldown,
            ),
            (
                "devMigrationHistoryWindow",
                "migrationHistoryWindow",
                &custom.dev_migration_history_window,
            ),
        ];
        let read = |(key, argument, value): (&str, _, &Option<schema::GoDuration>)| {
            Some((
                argument,
                value.as_ref()?.read(&format!("{CUSTOM}.{key}"), problems)?,
            ))
        };
        self.cooldowns = cooldowns.into_iter().filter_map(read).collect();
        if let [
            ("migrationCooldown", base),
            ("maxMigrationCooldown", most),
            ..,
        ] = self.cooldowns[..]
            && self.is_kubevirt()
            && !most.is_zero()
            && most < base
        {
            problems.error(
                &format!("{CUSTOM}.devMaxMigrationCooldown"),
                "is below devMigrationCooldown",
                "raise it",
            );
        }
    }

    fn read_query(&mut self, problems: &mut Problems) {
        if !self
            .spec
            .profiles
            .iter()
            .any(|profile| profile.spreads_load())
        {
            return;
        }
        let name = self
            .spec
            .profile_customizations
            .dev_actual_utilization_profile
            .as_str();
        let named = QUERIES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, query)| *query);
        let query = named.or(name
            .strip_prefix("query:")
            .filter(|query| !query.trim().is_empty()));
        self.query = query
            .or(self.is_kubevirt().then_some(KUBEVIRT_QUERY))
            .map(String::from);
        if query.is_none()
            && !name.is_empty()
            && let Some((meant, _)) = nearest(name, QUERIES.map(|(known, _)| known))
        {
            let fix = format!("use a name such as {meant}, or `query:` followed by PromQL");
            problems.error(
                &format!("{CUSTOM}.devActualUtilizationProfile"),
                format!("{name:?} is no known query"),
                fix,
            );
        }
    }
}
