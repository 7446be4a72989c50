//! Plans, places the replacements, moves the clock on, and repeats.

mod conclusion;
mod drain;
mod moving;
mod patience;
mod replacing;
mod result;
mod violations;
mod what_if;

use std::{sync::Arc, time::Duration};

use conclusion::Tracker;
pub use conclusion::{Conclusion, Loop};
pub use drain::{cordon, drain};
use moving::Stage;
use patience::Patience;
pub use result::{Cycle, SimulatedEviction, Simulation, State};
use violations::ByStrategy;
pub use violations::Violations;
pub use what_if::WhatIf;

pub use crate::placement::Scheduler;
use crate::{
    consequences::{Consequences, NodeLoad, Tolls},
    gate::{Context, Past},
    object::Pod,
    placement::Placement,
    plan::{Plan, Plugins, plan},
    policy::Policy,
    record::{EvictionLog, PluginStores, Record},
    snapshot::{Header, Snapshot, Store},
};

/// How a simulation is run.
#[derive(Clone, Debug)]
pub struct SimulationSettings {
    /// How many are played.
    pub cycles: u32,
    /// Between cycles, unless the policy waits for a later time.
    pub interval: Duration,
    /// How replacements are placed.
    pub scheduler: Scheduler,
    /// Whether observed strategies evict too.
    pub is_armed: bool,
    /// What is changed before the first cycle.
    pub what_if: WhatIf,
    /// As for [`Consequences::of`].
    pub group_by: Option<String>,
}

impl SimulationSettings {
    /// For the cluster as it is, with five minutes between cycles.
    pub fn usual(scheduler: Scheduler, cycles: u32) -> Self {
        Self {
            cycles,
            interval: Duration::from_secs(300),
            scheduler,
            is_armed: false,
            what_if: WhatIf::default(),
            group_by: None,
        }
    }
}

/// What is noted of every plan.
struct Observer {
    tracker: Tracker,
    patience: Patience,
    failures: Vec<String>,
}

impl Observer {
    fn observe(&mut self, plan: &Plan) {
        self.tracker.observe(plan);
        self.patience.observe(plan);
        self.failures
            .extend(plan.failures().iter().map(ToString::to_string));
        self.failures.sort();
        self.failures.dedup();
    }
}

/// Runs with the loop breaker off, so that the breaker cannot hide a bad policy. It fails if the
/// settings name a node that `found` lacks.
pub fn simulate(
    mut store: Store,
    found: &Arc<Snapshot>,
    policy: &Policy,
    mut context: Context,
    settings: &SimulationSettings,
    plugins: &dyn Plugins,
) -> Result<Simulation, String> {
    let mut policy = policy.clone();
    policy.breaker.enabled = false;
    policy.arm(|_| settings.is_armed);
    let policy = Arc::new(policy);
    let start = settings.what_if.apply(
        &mut store,
        found,
        settings.scheduler,
        context.now.as_second(),
    )?;
    // The model's clock moves on, and its usage stays that of the start.
    let header = Header {
        taken_at: start.header.taken_at.or(Some(context.now)),
        ..start.header.clone()
    };
    let first = plan(&start, &policy, &context, plugins);
    let findings_before = count_violations(&first, &context, plugins);

    let waits = |pod: &&Arc<Pod>| pod.node.is_empty() && pod.is_live() && !pod.is_gated();
    let mut pending = Vec::from_iter(start.pods.iter().filter(waits).cloned());
    let mut observer = Observer {
        tracker: Tracker::default(),
        patience: Patience::new(context.own.home()),
        failures: Vec::new(),
    };
    let mut losses = Tolls::default();
    let mut cycles = Vec::new();
    let mut later = None;
    let mut log = start.header.records().1;
    for cycle in 1..=settings.cycles {
        let current: &Plan = later.as_ref().unwrap_or(&first);
        observer.observe(current);
        let stage = Stage {
            store: &mut store,
            placement: &mut Placement::new(current.snapshot.clone()),
            plan: current,
            scheduler: settings.scheduler,
            home: context.own.home(),
        };
        let records = current.records();
        let played = replacing::replace(stage, &records, &mut pending, cycle);
        let (made, evictions): (Vec<_>, Vec<_>) = played.into_iter().unzip();
        losses.add(current, &made);
        replacing::release_devices(&mut store, current);
        replacing::reduce_budgets(&mut store, found, &pending);
        cycles.push(Cycle {
            cycle,
            now: context.now,
            evictions,
        });
        remember(&mut context, &mut log, current, records);
        let usual = context
            .now
            .saturating_add(settings.interval)
            .unwrap_or(context.now);
        context.now = observer.patience.next_time(current, usual);
        let snapshot = Arc::new(Snapshot::new(&store, header.clone()));
        later = Some(plan(&snapshot, &policy, &context, plugins));
    }
    let last = later.as_ref().unwrap_or(&first);
    observer.observe(last);

    let consequences = Consequences::between(&first, last, losses, settings.group_by.as_deref());
    let nodes = consequences.nodes.iter();
    let loads_before = nodes.clone().map(|node| NodeLoad {
        node: node.name.clone(),
        shares: node.requested,
    });
    let loads_after = nodes.map(|node| NodeLoad {
        node: node.name.clone(),
        shares: node.requested_after,
    });
    let latest = cycles.last().into_iter().flat_map(|cycle| &cycle.evictions);
    let still_moving = latest
        .filter(|step| !step.is_renewal)
        .map(|step| step.owner.clone())
        .collect();
    Ok(Simulation {
        version: 1,
        scheduler: settings.scheduler,
        renewed_each_cycle: observer.tracker.renewed_each_cycle(),
        verdict: observer.tracker.conclude(&observer.patience),
        still_moving,
        cycles,
        stranded: pending
            .iter()
            .filter(|pod| found.find_same(pod).is_none())
            .map(|pod| pod.key())
            .collect(),
        pending: pending.iter().map(|pod| pod.key()).collect(),
        failures: observer.failures,
        drain: None,
        before: State::new(loads_before.collect(), findings_before),
        after: State::new(
            loads_after.collect(),
            count_violations(last, &context, plugins),
        ),
        consequences,
        first,
    })
}

/// Leaves the history as a run would that had sent all of the plan's evictions.
fn remember(context: &mut Context, log: &mut EvictionLog, plan: &Plan, records: Vec<Record>) {
    context.history = plan.history.clone();
    let history = &mut context.history;
    let now = plan.now.as_second();
    history.retire(log, now);
    history.count_evictions(now, records.len() as i32);
    history
        .evictions
        .extend(records.into_iter().map(|mut record| {
            record.confirm();
            Record {
                is_steered: false,
                basis: None,
                ..record
            }
        }));
    let mut stores = PluginStores::clone(&context.past.stores);
    plan.update_stores(&mut stores);
    context.past = Past::new(&plan.policy.needs, stores, &context.history, log);
}

/// A strategy stops looking at a limit, so a plan that has met one is made again without them.
fn count_violations(made: &Plan, context: &Context, plugins: &dyn Plugins) -> ByStrategy {
    if made.refused.iter().any(|refusal| refusal.cause.is_limit()) {
        let policy = Arc::new(made.policy.without_limits());
        violations::count(&plan(&made.snapshot, &policy, context, plugins))
    } else {
        violations::count(made)
    }
}
