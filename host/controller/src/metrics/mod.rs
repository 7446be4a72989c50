//! Upstream's metrics, those of OpenShift's fork, and reseat's own. Names and labels never change.

mod drains;
mod moves;
mod node_loads;
mod savings;
mod series;

use std::{sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use reseat_engine::{
    decision::Cause,
    plan::{Entry, Plan, by_frequency},
    policy::Trait,
    record::Backoff,
};

use drains::DrainMetrics;
use moves::MoveMetrics;
use node_loads::NodeLoads;
use savings::SavingsMetrics;
use series::{Labels, Series, labels};

type Level = Gauge<f64, AtomicU64>;

const SECONDS: [f64; 15] = [
    0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0,
];
const COOLDOWNS: [f64; 6] = [900.0, 1800.0, 3600.0, 7200.0, 14400.0, 21600.0];

/// Upstream's `result` for a refusal by one of its limits.
pub fn limit_text(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::TotalLimit => {
            Some("maximum number of evicted pods per a descheduling cycle reached")
        }
        Cause::NodeLimit => Some("maximum number of evicted pods per node reached"),
        Cause::NamespaceLimit => Some("maximum number of evicted pods per namespace reached"),
        _ => None,
    }
}

/// The labels of one eviction but for its result, kept for those that end later.
#[derive(Clone)]
pub struct EvictionLabels(Labels);

impl From<&Entry<'_>> for EvictionLabels {
    fn from(entry: &Entry<'_>) -> Self {
        Self(labels([
            ("namespace", entry.namespace),
            ("node", entry.node),
            ("profile", entry.profile),
            ("strategy", entry.strategy),
        ]))
    }
}

pub struct Metrics {
    registry: Registry,
    evicted: Series<Counter>,
    evicted_old_name: Series<Gauge>,
    loop_duration: Histogram,
    strategy_duration: Series<Histogram>,
    node_loads: NodeLoads,
    threshold_mode: Gauge,
    kubevirt_blocks: Series<Counter>,
    kubevirt_cooldown: Histogram,
    refusals: Series<Counter>,
    observed: Series<Counter>,
    plugin_info: Family<Labels, Gauge>,
    plugin_duration: Series<Histogram>,
    plugin_memory: Series<Gauge>,
    plugin_failures: Series<Counter>,
    backoffs: Series<Counter>,
    held: Gauge,
    paused: Gauge,
    paused_namespaces: Gauge,
    cache_age: Level,
    cache_current: Gauge,
    last_good_cycle: Gauge,
    pub moves: MoveMetrics,
    pub drains: DrainMetrics,
    pub savings: SavingsMetrics,
    pub policy_valid: Gauge,
    pub history_stored: Gauge,
    pub memory_wanted: Gauge,
    pub leader: Gauge,
    pub dry_run: Gauge,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

fn durations() -> Family<Labels, Histogram> {
    Family::new_with_constructor(|| Histogram::new(SECONDS.into_iter().take(13)))
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        let r = &mut registry;
        let version = concat!("v", env!("CARGO_PKG_VERSION"));
        let short = concat!(
            env!("CARGO_PKG_VERSION_MAJOR"),
            ".",
            env!("CARGO_PKG_VERSION_MINOR")
        );
        let build = labels([
            ("AppVersion", short),
            ("DeschedulerVersion", version),
            ("GitBranch", ""),
            ("GitSha1", ""),
            ("GoVersion", ""),
        ]);
        new::<Family<Labels, Gauge>>(r, "descheduler_build_info", "The version of reseat")
            .get_or_create(&build)
            .set(1);
        let loop_duration = add(
            r,
            "descheduler_loop_duration_seconds",
            "The time of one cycle",
            Histogram::new(SECONDS),
        );
        let strategy_duration = add(
            r,
            "descheduler_strategy_duration_seconds",
            "The time that a strategy takes to plan",
            durations(),
        );
        Self {
            evicted: Series::new(new(r, "descheduler_pods_evicted", "Evictions by result")),
            // Declared a gauge, as a counter's name must end in _total.
            evicted_old_name: Series::new(new(
                r,
                "descheduler_pods_evicted",
                "The older name of descheduler_pods_evicted_total",
            )),
            loop_duration: add(
                r,
                "descheduler_descheduler_loop_duration_seconds",
                "The older name of the time of one cycle",
                loop_duration,
            ),
            strategy_duration: Series::new(add(
                r,
                "descheduler_descheduler_strategy_duration_seconds",
                "The older name of a strategy's time",
                strategy_duration,
            )),
            node_loads: NodeLoads::register(r),
            threshold_mode: new(
                r,
                "descheduler_lownodeutilization_threshold_mode",
                "0 static, 1 deviation",
            ),
            kubevirt_blocks: Series::new(new(
                r,
                "descheduler_kubevirt_eviction_blocks",
                "Evictions of virtual machines that a filter has held",
            )),
            kubevirt_cooldown: add(
                r,
                "descheduler_kubevirt_effective_cooldown_seconds",
                "The cooldown at each such hold",
                Histogram::new(COOLDOWNS),
            ),
            refusals: Series::new(new(
                r,
                "reseat_refusals",
                "Proposals that the gate has refused, by cause",
            )),
            observed: Series::new(new(
                r,
                "reseat_observed_proposals",
                "Evictions that observed strategies would have made",
            )),
            plugin_duration: Series::new(add(
                r,
                "reseat_plugin_duration_seconds",
                "The time of one call into a plugin",
                durations(),
            )),
            plugin_memory: Series::new(new(
                r,
                "reseat_plugin_memory_bytes",
                "The memory of a plugin's last call",
            )),
            plugin_failures: Series::new(new(
                r,
                "reseat_plugin_failures",
                "Calls into a plugin that have failed",
            )),
            backoffs: Series::new(new(
                r,
                "reseat_loop_backoffs",
                "Holds that the loop breaker has begun",
            )),
            held: new(
                r,
                "reseat_loop_held_workloads",
                "Holds in force at the last cycle",
            ),
            paused: new(
                r,
                "reseat_paused",
                "1 if the last cycle found all evictions paused",
            ),
            paused_namespaces: new(
                r,
                "reseat_paused_namespaces",
                "Namespaces that the last cycle found paused",
            ),
            cache_age: new(
                r,
                "reseat_cache_age_seconds",
                "Since every watch was last known to be current",
            ),
            cache_current: new(r, "reseat_cache_current", "1 while cycles may start"),
            last_good_cycle: new(
                r,
                "reseat_last_good_cycle_timestamp_seconds",
                "When a cycle last ended whole and without a fault",
            ),
            plugin_info: new(
                r,
                "reseat_plugin_info",
                "1 for each external plugin that is loaded",
            ),
            policy_valid: new(
                r,
                "reseat_policy_valid",
                "0 while the policy is refused, which stops evictions",
            ),
            history_stored: new(
                r,
                "reseat_history_stored",
                "0 while the history lives only in memory",
            ),
            memory_wanted: new(
                r,
                "reseat_memory_wanted_bytes",
                "The memory limit to set, once memory has run short",
            ),
            leader: new(r, "reseat_leader", "1 while this process may run cycles"),
            dry_run: new(r, "reseat_dry_run", "1 while evictions are only counted"),
            moves: MoveMetrics::register(r),
            drains: DrainMetrics::register(r),
            savings: SavingsMetrics::register(r),
            registry,
        }
    }
}

impl Metrics {
    pub fn encode(&self) -> String {
        let mut text = String::new();
        if prometheus_text::encode(&mut text, &self.registry).is_err() {
            tracing::warn!("the metrics could not be encoded");
        }
        text
    }

    pub fn cache(&self, age: Duration, is_current: bool) {
        self.cache_age.set(age.as_secs_f64());
        self.cache_current.set(is_current.into());
    }

    pub fn eviction(&self, EvictionLabels(labels): EvictionLabels, result: &str) {
        let labels = labels.and("result", result);
        self.evicted.get(&labels).inc();
        self.evicted_old_name.get(&labels).inc();
    }

    pub fn backoff(&self, backoff: &Backoff) {
        let outcome = format!("{:?}", backoff.outcome);
        self.backoffs
            .get(&labels([
                ("namespace", &backoff.workload.namespace),
                ("outcome", &outcome),
                ("strategy", &backoff.strategy),
            ]))
            .inc();
    }

    pub fn cycle(&self, time: Duration, ended_well_at: Option<jiff::Timestamp>) {
        self.loop_duration.observe(time.as_secs_f64());
        if let Some(time) = ended_well_at {
            self.last_good_cycle.set(time.as_second());
        }
    }

    /// Takes the digest of each external plugin, by name.
    pub fn plugins_loaded(&self, digests: &std::collections::BTreeMap<String, String>) {
        self.plugin_info.clear();
        for (plugin, digest) in digests {
            self.plugin_info
                .get_or_create(&labels([("digest", digest), ("plugin", plugin)]))
                .set(1);
        }
    }

    /// Nodes and namespaces come and go, so their series must go with them.
    fn forget_what_has_gone(&self, plan: &Plan) {
        let Plan {
            snapshot, policy, ..
        } = plan;
        let exists = |key: &str, value: &str| match key {
            "node" => value.is_empty() || snapshot.find_node(&value.into()).is_some(),
            "namespace" => snapshot.find_namespace(value).is_some(),
            "profile" => policy.profiles.iter().any(|profile| profile.name == value),
            _ => true,
        };
        for counters in [
            &self.evicted,
            &self.kubevirt_blocks,
            &self.refusals,
            &self.observed,
            &self.plugin_failures,
            &self.backoffs,
        ] {
            counters.retain(&exists);
        }
        self.evicted_old_name.retain(&exists);
        self.plugin_memory.retain(&exists);
        self.strategy_duration.retain(&exists);
        self.plugin_duration.retain(&exists);
    }

    /// `home` is reseat's own namespace.
    pub fn pauses(&self, plan: &Plan, home: &str) {
        self.paused
            .set(plan.policy.is_paused(&plan.snapshot, home).into());
        self.paused_namespaces
            .set(plan.snapshot.paused_namespaces().count() as i64);
    }

    /// What a cycle's first plan says of the plugins and the nodes.
    pub fn runs(&self, plan: &Plan) {
        self.forget_what_has_gone(plan);
        let mut utilizations = Vec::new();
        for run in &plan.runs {
            let slot = &plan.policy.slots[run.slot];
            let profile = &plan.policy.profile(slot).name;
            let plugin = labels([("plugin", &slot.plugin), ("profile", profile)]);
            self.plugin_duration
                .get(&plugin)
                .observe(run.time.as_secs_f64());
            self.plugin_memory.get(&plugin).set(run.memory as i64);
            self.plugin_failures
                .get(&plugin)
                .inc_by(run.failure.is_some().into());
            if !slot.point.is_filter() {
                self.strategy_duration
                    .get(&labels([("profile", profile), ("strategy", &slot.plugin)]))
                    .observe(run.time.as_secs_f64());
            }
            if let Some(found) = &run.utilization
                && slot.has(Trait::FillsIdleNodes)
            {
                self.threshold_mode.set(found.relative.into());
                utilizations.push(found);
            }
        }
        self.node_loads.replace(&plan.snapshot, &utilizations);
    }

    /// What a cycle's last plan refused, observed and holds.
    pub fn refusals(&self, plan: &Plan) {
        self.held.set(
            plan.history
                .backoffs
                .iter()
                .filter(|backoff| backoff.until > plan.now.as_second())
                .count() as i64,
        );
        for entry in plan.observed.iter().map(|eviction| plan.eviction(eviction)) {
            self.observed
                .get(&labels([
                    ("profile", entry.profile),
                    ("strategy", entry.strategy),
                ]))
                .inc();
        }
        for ((slot, cause), count) in by_frequency(
            plan.refused
                .iter()
                .map(|refusal| (refusal.slot, refusal.cause)),
        ) {
            let slot = &plan.policy.slots[slot];
            let profile = plan.policy.profile(slot).name.as_str();
            let strategy = slot.plugin.as_str();
            self.refusals
                .get(&labels([
                    ("cause", &cause.to_string()),
                    ("profile", profile),
                    ("strategy", strategy),
                ]))
                .inc_by(count as u64);
        }
        let holds_migrations = |plugin: &str| {
            let mut slots = plan.policy.slots.iter();
            slots.any(|slot| slot.plugin == plugin && slot.has(Trait::HoldsMigrations))
        };
        for refusal in &plan.refused {
            if let Some(result) = limit_text(refusal.cause) {
                self.eviction((&plan.refusal(refusal)).into(), result);
            }
            if let Some(objection) = refusal
                .objection
                .as_ref()
                .filter(|objection| holds_migrations(&objection.plugin))
            {
                let entry = plan.refusal(refusal);
                self.kubevirt_blocks
                    .get(&labels([
                        ("namespace", entry.namespace),
                        ("node", entry.node),
                        ("reason", &objection.code),
                    ]))
                    .inc();
                if let Some(seconds) = objection.hold_seconds {
                    self.kubevirt_cooldown.observe(seconds.into());
                }
            }
        }
    }
}
