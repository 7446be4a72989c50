//! The v1alpha2 policy that a KubeDescheduler stands for.

use serde_json::{Map, Value, json};

use super::{
    Facts, KUBEVIRT_NODES, PROTECTED, PROTECTED_PREFIX, Resource,
    spec::{Deviation, HighThresholds, LowThresholds, ProfileName},
};
use crate::{
    base::{document::drop_nulls, duration::go_spelling},
    policy::{evictor, v1alpha2},
};

const MIGRATION_FILTER: &str = "KubevirtMigrationAware";

impl Resource {
    /// `facts` only make the document fuller: the gate protects namespaces by prefix either way.
    pub fn expand(&self, facts: &Facts) -> Value {
        let limits = self.spec.eviction_limits;
        let kubevirt = self.is_kubevirt();
        let prometheus = &self.settings()["prometheus"];
        let provider = json!([{"source": "Prometheus", "prometheus": {
            "url": prometheus["url"].as_str().or(facts.route_url.as_deref()),
            "authToken": prometheus.get("secretReference").map(|secret| json!({"secretReference": secret})),
        }}]);
        let mut policy = json!({
            "apiVersion": v1alpha2::API_VERSION,
            "kind": "DeschedulerPolicy",
            "nodeSelector": kubevirt.then(|| format!("{}={}", KUBEVIRT_NODES.0, KUBEVIRT_NODES.1)),
            "maxNoOfPodsToEvictTotal": limits.total.or(kubevirt.then_some(5)),
            "maxNoOfPodsToEvictPerNode": limits.node.or(kubevirt.then_some(2)),
            "metricsProviders": self.needs_prometheus().then_some(provider),
            "profiles": Vec::from_iter(self.spec.profiles.iter().filter_map(|name| self.profile(name.current(), facts))),
        });
        drop_nulls(&mut policy);
        policy["reseat"] = self.gate_settings();
        policy
    }

    /// The user's settings, plus the namespaces that the gate holds every strategy to.
    fn gate_settings(&self) -> Value {
        let mut settings = if self.settings().is_null() {
            json!({})
        } else {
            self.settings().clone()
        };
        let Some(Value::Object(gate)) = settings
            .as_object_mut()
            .map(|top| top.entry("namespaces").or_insert(json!({})))
        else {
            return settings;
        };
        let chosen = &self.spec.profile_customizations.namespaces;
        let protected = PROTECTED
            .into_iter()
            .chain(chosen.excluded.iter().map(String::as_str))
            .collect();
        for (key, names) in [
            ("exclude", protected),
            ("excludePrefixes", vec![PROTECTED_PREFIX]),
        ] {
            if let Value::Array(list) = gate.entry(key).or_insert(json!([])) {
                list.extend(names.into_iter().map(Value::from));
            }
        }
        if !chosen.included.is_empty() {
            gate.insert("include".into(), json!(chosen.included));
        }
        gate.insert("excludeOwn".into(), true.into());
        settings
    }

    fn profile(&self, name: ProfileName, facts: &Facts) -> Option<Value> {
        let custom = &self.spec.profile_customizations;
        let existing = facts
            .namespaces
            .iter()
            .map(String::as_str)
            .filter(|name| name.starts_with(PROTECTED_PREFIX));
        let excluded = json!({"exclude": Vec::from_iter(PROTECTED.into_iter().chain(existing).chain(custom.namespaces.excluded.iter().map(String::as_str)))});
        let includes = !custom.namespaces.included.is_empty();
        // By reference: rustc before 1.97 frees twice when a closure is handed two equal values to keep.
        let scoped = |args: &Value| {
            let mut args = args.clone();
            args["namespaces"] = if includes {
                json!({"include": custom.namespaces.included})
            } else {
                excluded.clone()
            };
            args
        };
        let topology = |constraints: &[&str]| {
            vec![
                (
                    "RemovePodsViolatingTopologySpreadConstraint",
                    scoped(&json!({"constraints": constraints})),
                ),
                ("RemoveDuplicates", scoped(&json!({}))),
            ]
        };
        let restarts = (
            "RemovePodsHavingTooManyRestarts",
            scoped(&json!({"podRestartThreshold": 100, "includingInitContainers": true})),
        );
        let low = || vec![("LowNodeUtilization", self.low_utilization(&excluded))];
        let (deschedule, balance) = match name {
            ProfileName::AffinityAndTaints => {
                let required =
                    json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]});
                let plugins = vec![
                    (
                        "RemovePodsViolatingInterPodAntiAffinity",
                        scoped(&json!({})),
                    ),
                    ("RemovePodsViolatingNodeTaints", scoped(&json!({}))),
                    ("RemovePodsViolatingNodeAffinity", scoped(&required)),
                ];
                (plugins, vec![])
            }
            ProfileName::TopologyAndDuplicates => (vec![], topology(&["DoNotSchedule"])),
            ProfileName::SoftTopologyAndDuplicates => {
                (vec![], topology(&["DoNotSchedule", "ScheduleAnyway"]))
            }
            ProfileName::LifecycleAndUtilization => (
                vec![
                    (
                        "PodLifeTime",
                        scoped(&json!({"maxPodLifeTimeSeconds": self.pod_lifetime.as_secs()})),
                    ),
                    restarts,
                ],
                low(),
            ),
            ProfileName::LongLifecycle | ProfileName::DevPreviewLongLifecycle => {
                (vec![restarts], low())
            }
            ProfileName::KubeVirtRelieveAndMigrate | ProfileName::DevKubeVirtRelieveAndMigrate => {
                (vec![], low())
            }
            ProfileName::CompactAndScale => {
                let percent = match custom.dev_high_node_utilization_thresholds {
                    Some(HighThresholds::Minimal) => 10,
                    Some(HighThresholds::Moderate) => 30,
                    Some(HighThresholds::Modest | HighThresholds::Empty) | None => 20,
                };
                let args = json!({"thresholds": requested(percent), "evictableNamespaces": (!includes).then_some(&excluded)});
                (vec![], vec![("HighNodeUtilization", args)])
            }
            ProfileName::EvictPodsWithPvc | ProfileName::EvictPodsWithLocalStorage => return None,
        };
        let kubevirt = name == ProfileName::KubeVirtRelieveAndMigrate;
        let cooldowns = Map::from_iter(
            self.cooldowns
                .iter()
                .map(|(key, time)| ((*key).to_owned(), go_spelling(*time).into())),
        );
        let mut filters = vec![(evictor::NAME, self.evictor(kubevirt))];
        filters.extend(kubevirt.then_some((MIGRATION_FILTER, cooldowns.into())));
        let enabled = |plugins: &[(&str, Value)]| {
            (!plugins.is_empty())
                .then(|| json!({"enabled": Vec::from_iter(plugins.iter().map(|(name, _)| name))}))
        };
        Some(json!({
            "name": format!("{name:?}"),
            "pluginConfig": Vec::from_iter(deschedule.iter().chain(&balance).chain(&filters).map(|(name, args)| json!({"name": name, "args": args}))),
            "plugins": {
                "deschedule": enabled(&deschedule),
                "balance": enabled(&balance),
                "filter": enabled(&filters),
                "preevictionfilter": enabled(&filters[1..]),
            },
        }))
    }

    fn evictor(&self, kubevirt: bool) -> Value {
        let custom = &self.spec.profile_customizations;
        let class = Some(&custom.threshold_priority_class_name).filter(|name| !name.is_empty());
        json!({
            "ignorePvcPods": (!kubevirt && !self.lists(ProfileName::EvictPodsWithPvc)).then_some(true),
            "evictLocalStoragePods": (kubevirt || self.lists(ProfileName::EvictPodsWithLocalStorage)).then_some(true),
            "noEvictionPolicy": kubevirt.then_some("Mandatory"),
            "priorityThreshold": custom.threshold_priority.map(|value| json!({"value": value})).or(class.map(|name| json!({"name": name}))),
        })
    }

    /// The low and high marks in percent, and whether they are distances from the mean.
    pub(super) fn marks(&self) -> (u8, u8, bool) {
        let custom = &self.spec.profile_customizations;
        let kubevirt = self.is_kubevirt();
        match (
            custom.dev_low_node_utilization_thresholds,
            custom.dev_deviation_thresholds,
        ) {
            (Some(LowThresholds::Low), _) => (10, 30, false),
            (Some(LowThresholds::Medium), _) => (20, 50, false),
            (Some(LowThresholds::High), _) => (40, 70, false),
            (Some(LowThresholds::Empty), _) => (20, 50, kubevirt),
            _ if !kubevirt => (20, 50, false),
            (None, Some(Deviation::Low)) => (10, 10, true),
            (None, Some(Deviation::Medium)) => (20, 20, true),
            (None, Some(Deviation::High)) => (30, 30, true),
            (None, Some(Deviation::AsymmetricMedium)) => (0, 20, true),
            (None, Some(Deviation::AsymmetricHigh)) => (0, 30, true),
            (None, Some(Deviation::AsymmetricLow | Deviation::Empty) | None) => (0, 10, true),
        }
    }

    fn low_utilization(&self, excluded: &Value) -> Value {
        let (low, high, relative) = self.marks();
        let thresholds = |percent| {
            if self.query.is_some() {
                json!({"MetricResource": percent})
            } else {
                requested(percent)
            }
        };
        json!({
            "evictableNamespaces": excluded,
            "thresholds": thresholds(low),
            "targetThresholds": thresholds(high),
            "useDeviationThresholds": relative.then_some(true),
            "evictionLimits": self.spec.eviction_limits.node.or(self.is_kubevirt().then_some(2)).map(|node| json!({"node": node})),
            "metricsUtilization": self.query.as_ref().map(|query| json!({"source": "Prometheus", "prometheus": {"query": query}})),
        })
    }
}

fn requested(percent: u8) -> Value {
    json!({"cpu": percent, "memory": percent, "pods": percent})
}
