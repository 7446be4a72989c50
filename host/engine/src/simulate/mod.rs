//! Plans, places the replacements, moves the clock on, and repeats.

mod scheduler;
mod verdict;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use scheduler::Scheduler;
use serde::Serialize;
use verdict::Tracker;
pub use verdict::{Loop, Verdict};

use crate::{
    object::{Budget, Condition, ContainerStatus, Key, Native, Object, Pod},
    placement::{Occupancy, Placement},
    plan::{Context, Plan, Plugins, plan},
    policy::Policy,
    snapshot::{NodeId, PodId, Snapshot, Store},
    text::{Shared, Text},
};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub cycles: u32,
    pub interval: Duration,
    pub scheduler: Scheduler,
}

/// A node's requests, in percent of what it can hold.
#[derive(Clone, Debug, Serialize)]
pub struct NodeLoad {
    pub node: Text,
    pub cpu: f64,
    pub memory: f64,
    pub pods: f64,
}

impl NodeLoad {
    pub fn all(snapshot: &Snapshot, occupancy: &Occupancy) -> Vec<Self> {
        let resources = ["cpu", "memory", "pods"].map(Text::from);
        Vec::from_iter(snapshot.node_ids().map(|node| {
            let [cpu, memory, pods] = resources.each_ref().map(|resource| {
                let room = snapshot.node(node).allocatable.get(resource).filter(|room| *room > 0);
                room.map_or(0.0, |room| {
                    (occupancy.requested(node, resource) as f64 * 1000.0 / room as f64).round() / 10.0
                })
            });
            Self { node: snapshot.node(node).name.clone(), cpu, memory, pods }
        }))
    }

    /// Once the plan's pods have gone and their replacements are placed, by the model where the gate named no node.
    pub fn after(plan: &Plan) -> Vec<Self> {
        let mut placement = Placement::new(plan.snapshot.clone());
        plan.evictions.iter().for_each(|eviction| placement.relocate(eviction.pod, eviction.destination));
        for eviction in plan
            .evictions
            .iter()
            .filter(|eviction| eviction.destination.is_none() && is_replaced(plan.snapshot.pod(eviction.pod)))
        {
            let node = Scheduler::Spreading.choose(&plan.snapshot, &mut placement, eviction.pod);
            placement.relocate(eviction.pod, node);
        }
        Self::all(&plan.snapshot, &placement.occupancy)
    }
}

/// The cluster at the start or the end.
#[derive(Debug, Serialize)]
pub struct State {
    pub utilization: Vec<NodeLoad>,
    /// The pods that each strategy proposes, whether or not the gate lets them go.
    pub violations: BTreeMap<Text, usize>,
}

impl State {
    fn of(plan: &Plan) -> Self {
        let strategies = plan.policy.slots.iter().filter(|slot| !slot.point.is_filter());
        let mut violations: BTreeMap<_, _> = strategies.map(|slot| (slot.plugin.clone(), 0)).collect();
        let slots = plan
            .evictions
            .iter()
            .chain(&plan.observed)
            .map(|eviction| eviction.slot)
            .chain(plan.refused.iter().map(|refusal| refusal.slot));
        slots.for_each(|slot| *violations.entry(plan.policy.slots[slot].plugin.clone()).or_default() += 1);
        Self { utilization: NodeLoad::all(&plan.snapshot, &Occupancy::new(&plan.snapshot)), violations }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub namespace: Text,
    pub name: Arc<str>,
    pub node: Text,
    pub profile: Text,
    pub strategy: Text,
    pub reason: Text,
    pub workload: Option<String>,
    /// Where the model put the replacement.
    pub destination: Option<Text>,
}

#[derive(Debug, Serialize)]
pub struct Cycle {
    pub cycle: u32,
    pub now: jiff::Timestamp,
    pub evictions: Vec<Step>,
}

#[derive(Debug, Serialize)]
pub struct Simulation {
    pub version: u32,
    pub scheduler: Scheduler,
    pub verdict: Verdict,
    pub cycles: Vec<Cycle>,
    /// Replacements that no node took.
    pub pending: Vec<String>,
    pub failures: Vec<String>,
    pub before: State,
    pub after: State,
    /// The first cycle's plan.
    #[serde(skip)]
    pub first: Plan,
}

fn is_replaced(pod: &Pod) -> bool {
    !pod.finished && pod.template.controller().is_some()
}

/// Runs with the loop breaker off, so that the breaker cannot hide a bad policy.
pub fn simulate(
    mut store: Store,
    start: &Arc<Snapshot>,
    policy: &Policy,
    mut context: Context,
    settings: Settings,
    plugins: &dyn Plugins,
) -> Simulation {
    let mut policy = policy.clone();
    policy.breaker.enabled = false;
    let policy = Arc::new(policy);
    let first = plan(start, &policy, context.clone(), plugins);
    let (mut later, mut cycles, mut pending, mut failures) = (None, Vec::new(), Vec::new(), Vec::new());
    let mut tracker = Tracker::default();
    for cycle in 1..=settings.cycles {
        let current: &Plan = later.as_ref().unwrap_or(&first);
        failures.extend(current.failures().iter().map(ToString::to_string));
        tracker.observe(current);
        let evictions = replace(&mut store, current, &mut pending, settings.scheduler, cycle);
        reduce_budgets(&mut store, start, &pending);
        cycles.push(Cycle { cycle, now: context.now, evictions });
        context.history = current.history.clone();
        context.history.record(&current.snapshot, &policy, &current.evictions, context.now.as_second());
        context.now = context.now.saturating_add(settings.interval).unwrap_or(context.now);
        later = Some(plan(&Arc::new(Snapshot::new(&store, start.header.clone())), &policy, context.clone(), plugins));
    }
    let last = later.as_ref().unwrap_or(&first);
    tracker.observe(last);
    failures.sort();
    failures.dedup();
    Simulation {
        version: 1,
        scheduler: settings.scheduler,
        verdict: tracker.verdict(),
        cycles,
        pending: pending.iter().map(|pod| pod.key().to_string()).collect(),
        failures,
        before: State::of(&first),
        after: State::of(last),
        first,
    }
}

/// Applies a plan to the store: its pods go, and their replacements and the waiting ones are scheduled.
fn replace(store: &mut Store, plan: &Plan, pending: &mut Vec<Arc<Pod>>, scheduler: Scheduler, cycle: u32) -> Vec<Step> {
    let (snapshot, now) = (&*plan.snapshot, plan.now.as_second());
    let mut placement = Placement::new(plan.snapshot.clone());
    for eviction in &plan.evictions {
        placement.relocate(eviction.pod, None);
        store.kind_mut(&Native::Pod.kind()).remove(&snapshot.pod(eviction.pod).key());
    }
    let waiting: Vec<_> =
        pending.drain(..).filter_map(|pod| snapshot.find_pod(&pod.template.namespace, &pod.name)).collect();
    let mut schedule = |id: PodId, name: Arc<str>, created: i64| -> Option<NodeId> {
        let node = scheduler.choose(snapshot, &mut placement, id);
        placement.relocate(id, node);
        let pod =
            Arc::new(fresh(snapshot.pod(id), name, created, node.map(|node| snapshot.node(node).name.clone()), now));
        pending.extend(node.is_none().then(|| pod.clone()));
        store.put(Native::Pod, pod.key(), Object::Pod(pod));
        node
    };
    for id in waiting {
        schedule(id, snapshot.pod(id).name.clone(), snapshot.pod(id).created);
    }
    Vec::from_iter(plan.evictions.iter().enumerate().map(|(index, eviction)| {
        let (pod, entry) = (snapshot.pod(eviction.pod), plan.eviction(eviction));
        let destination = pod.template.controller().filter(|_| is_replaced(pod)).and_then(|controller| {
            let name = if controller.kind == "StatefulSet" {
                pod.name.clone()
            } else {
                format!("{}-sim{cycle}-{index}", controller.name).into()
            };
            schedule(eviction.pod, name, now)
        });
        Step {
            namespace: pod.template.namespace.clone(),
            name: pod.name.clone(),
            node: pod.node.clone(),
            profile: entry.profile.into(),
            strategy: entry.strategy.into(),
            reason: eviction.reason.clone(),
            workload: entry.workload,
            destination: destination.map(|node| snapshot.node(node).name.clone()),
        }
    }))
}

/// A new pod of the same template: Ready at once on a node, or Pending without one.
fn fresh(old: &Pod, name: Arc<str>, created: i64, node: Option<Text>, now: i64) -> Pod {
    let running = |status: &ContainerStatus| ContainerStatus {
        restarts: 0,
        state: "running",
        reason: Text::default(),
        exit_code: None,
        ..status.clone()
    };
    let ready = node.is_some();
    Pod {
        uid: format!("{name}@{created}").into(),
        name,
        node: node.unwrap_or_default(),
        created,
        started: ready.then_some(now),
        phase: if ready { "Running" } else { "Pending" }.into(),
        reason: Text::default(),
        ready,
        finished: false,
        terminating: false,
        conditions: [Condition::new("Ready", if ready { "True" } else { "False" }, now)].into(),
        statuses: Shared::new(old.statuses.iter().map(running).collect()),
        ..old.clone()
    }
}

/// A budget recovers once its replacements run, and not before.
fn reduce_budgets(store: &mut Store, start: &Snapshot, pending: &[Arc<Pod>]) {
    for (key, budget) in &start.budgets {
        let selects = |pod: &&Arc<Pod>| {
            pod.template.namespace == key.namespace
                && budget.selector.as_ref().is_some_and(|all| all.matches(&pod.template.labels))
        };
        let allowed = budget.allowed.saturating_sub(pending.iter().filter(selects).count() as u32);
        store.put(
            Native::Budget,
            Key::clone(key),
            Object::Budget(Arc::new(Budget { allowed, ..Budget::clone(budget) })),
        );
    }
}
