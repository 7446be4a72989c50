//! Plans, places the replacements, moves the clock on, and repeats.

mod conclusion;
mod moving;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use conclusion::Tracker;
pub use conclusion::{Conclusion, Loop};
use foldhash::HashSet;
use moving::Stage;
use serde::Serialize;

pub use crate::placement::Scheduler;
use crate::{
    base::text::Text,
    breaker::Baseline,
    decision::{Fate, Sent},
    gate::Context,
    moves,
    object::{Budget, Key, Native, Object, Owner, Pod},
    placement::{Occupancy, Placement},
    plan::{Manner, Plan, Plugins, plan},
    policy::Policy,
    snapshot::{NodeId, PodId, Snapshot, Store},
};

/// How a simulation is run.
#[derive(Clone, Copy, Debug)]
pub struct SimulationSettings {
    /// How many are played.
    pub cycles: u32,
    /// Between cycles.
    pub interval: Duration,
    /// How replacements are placed.
    pub scheduler: Scheduler,
}

/// A node's requests, in percent of what it can hold.
#[derive(Clone, Debug, Serialize)]
pub struct NodeLoad {
    /// Its name.
    pub node: Text,
    /// Of its allocatable CPU.
    pub cpu: f64,
    /// Of its allocatable memory.
    pub memory: f64,
    /// Of the pods that it may have.
    pub pods: f64,
}

impl NodeLoad {
    /// One for each node, in order.
    pub fn all(snapshot: &Snapshot, occupancy: &Occupancy) -> Vec<Self> {
        let resources = ["cpu", "memory", "pods"].map(Text::from);
        Vec::from_iter(snapshot.node_ids().map(|node| {
            let [cpu, memory, pods] = resources.each_ref().map(|resource| {
                let room = snapshot
                    .node(node)
                    .allocatable
                    .get(resource)
                    .filter(|room| *room > 0);
                room.map_or(0.0, |room| {
                    (occupancy.requested(node, resource) as f64 * 1000.0 / room as f64).round()
                        / 10.0
                })
            });
            Self {
                node: snapshot.node(node).name.clone(),
                cpu,
                memory,
                pods,
            }
        }))
    }

    /// Once the plan's pods have gone and their replacements are placed, by the model where the gate named no node.
    pub fn after(plan: &Plan) -> Vec<Self> {
        let mut placement = Placement::new(plan.snapshot.clone());
        for eviction in &plan.evictions {
            placement.relocate(eviction.pod, eviction.destination);
        }
        for eviction in plan.evictions.iter().filter(|eviction| {
            eviction.destination.is_none() && replacer(plan.snapshot.pod(eviction.pod)).is_some()
        }) {
            let node = Scheduler::Spreading.choose(&plan.snapshot, &mut placement, eviction.pod);
            placement.relocate(eviction.pod, node);
        }
        Self::all(&plan.snapshot, placement.occupancy())
    }
}

/// The cluster at the start or the end.
#[derive(Debug, Serialize)]
pub struct State {
    /// One for each node.
    pub utilization: Vec<NodeLoad>,
    /// The pods that each strategy proposes, whether or not the gate lets them go.
    pub violations: BTreeMap<Text, usize>,
}

impl State {
    fn of(plan: &Plan) -> Self {
        let strategies = plan
            .policy
            .slots
            .iter()
            .filter(|slot| !slot.point.is_filter());
        let mut violations: BTreeMap<_, _> =
            strategies.map(|slot| (slot.plugin.clone(), 0)).collect();
        let slots = plan
            .evictions
            .iter()
            .chain(&plan.observed)
            .map(|eviction| eviction.slot)
            .chain(plan.refused.iter().map(|refusal| refusal.slot));
        for slot in slots {
            *violations
                .entry(plan.policy.slots[slot].plugin.clone())
                .or_default() += 1;
        }
        Self {
            utilization: NodeLoad::all(&plan.snapshot, &Occupancy::new(&plan.snapshot)),
            violations,
        }
    }
}

/// One eviction in one simulated cycle.
#[derive(Clone, Debug, Serialize)]
pub struct SimulatedEviction {
    /// The pod's.
    pub namespace: Text,
    /// The pod's.
    pub name: Arc<str>,
    /// Where the pod was.
    pub node: Text,
    /// The strategy's.
    pub profile: Text,
    /// The plugin that proposed it.
    pub strategy: Text,
    /// The strategy's.
    pub reason: Text,
    /// As `Kind/name`, if the pod has an owner.
    pub workload: Option<String>,
    /// Where the model put the replacement.
    pub destination: Option<Text>,
    /// How the pod went, if the policy has moves on.
    #[serde(flatten)]
    pub manner: Option<Manner>,
}

/// One simulated cycle.
#[derive(Debug, Serialize)]
pub struct Cycle {
    /// Counted from 1.
    pub cycle: u32,
    /// The time that it was planned for.
    pub now: jiff::Timestamp,
    /// In the plan's order.
    pub evictions: Vec<SimulatedEviction>,
}

/// The answer of `reseat simulate`, and its JSON form.
#[derive(Debug, Serialize)]
pub struct Simulation {
    /// Of the JSON.
    pub version: u32,
    /// The model that placed the replacements.
    pub scheduler: Scheduler,
    /// Whether the policy settles.
    pub verdict: Conclusion,
    /// In order.
    pub cycles: Vec<Cycle>,
    /// The pods that no node took: replacements, and those that were Pending at the start.
    pub pending: Vec<String>,
    /// Each distinct failure of a plugin.
    pub failures: Vec<String>,
    /// At the first plan.
    pub before: State,
    /// At a further plan after the last cycle.
    pub after: State,
    /// The first cycle's plan.
    #[serde(skip)]
    pub first: Plan,
}

/// The owner that will make a new pod once this one is evicted.
fn replacer(pod: &Pod) -> Option<&Owner> {
    if pod.finished {
        None
    } else {
        pod.template.controller()
    }
}

/// Runs with the loop breaker off, so that the breaker cannot hide a bad policy.
pub fn simulate(
    mut store: Store,
    start: &Arc<Snapshot>,
    policy: &Policy,
    mut context: Context,
    settings: SimulationSettings,
    plugins: &dyn Plugins,
) -> Simulation {
    let mut policy = policy.clone();
    policy.breaker.enabled = false;
    let policy = Arc::new(policy);
    let first = plan(start, &policy, &context, plugins);
    let mut later = None;
    let mut cycles = Vec::new();
    let waits = |pod: &&Arc<Pod>| pod.node.is_empty() && pod.is_live() && !pod.is_gated();
    let mut pending = Vec::from_iter(start.pods.iter().filter(waits).cloned());
    let mut failures = Vec::new();
    let mut tracker = Tracker::default();
    for cycle in 1..=settings.cycles {
        let current: &Plan = later.as_ref().unwrap_or(&first);
        failures.extend(current.failures().iter().map(ToString::to_string));
        tracker.observe(current);
        let stage = Stage {
            store: &mut store,
            placement: &mut Placement::new(current.snapshot.clone()),
            plan: current,
            scheduler: settings.scheduler,
            home: context.own.home(),
        };
        let evictions = replace(stage, &mut pending, cycle);
        release_devices(&mut store, current);
        reduce_budgets(&mut store, start, &pending);
        cycles.push(Cycle {
            cycle,
            now: context.now,
            evictions,
        });
        context.history = current.history.clone();
        let baseline = Baseline::new(current.snapshot.clone());
        for eviction in &current.evictions {
            let sent = Sent::new(&current.snapshot, eviction, Fate::Evicted);
            baseline.record(
                &mut context.history,
                &policy,
                &sent,
                context.now.as_second(),
            );
        }
        context.now = context
            .now
            .saturating_add(settings.interval)
            .unwrap_or(context.now);
        later = Some(plan(
            &Arc::new(Snapshot::new(&store, start.header.clone())),
            &policy,
            &context,
            plugins,
        ));
    }
    let last = later.as_ref().unwrap_or(&first);
    tracker.observe(last);
    failures.sort();
    failures.dedup();
    Simulation {
        version: 1,
        scheduler: settings.scheduler,
        verdict: tracker.conclude(),
        cycles,
        pending: pending.iter().map(|pod| pod.key().to_string()).collect(),
        failures,
        before: State::of(&first),
        after: State::of(last),
        first,
    }
}

/// Applies a plan: its pods go, and their replacements and the waiting ones are scheduled.
fn replace(
    mut stage: Stage<'_>,
    pending: &mut Vec<Arc<Pod>>,
    cycle: u32,
) -> Vec<SimulatedEviction> {
    let plan = stage.plan;
    let snapshot = &*plan.snapshot;
    let now = plan.now.as_second();
    let mut waiting: Vec<_> = pending
        .drain(..)
        .filter_map(|pod| snapshot.find_same(&pod))
        .collect();
    waiting.sort_by_key(|pod| {
        (
            Reverse(snapshot.template(*pod).priority),
            snapshot.row(*pod).created,
            *pod,
        )
    });
    stage.hand_over();
    // Moves keep the plan's order. Plain evictions all come at once.
    let at_once = if plan.policy.moves.are_on() {
        &[]
    } else {
        &plan.evictions[..]
    };
    let evicted = Vec::from_iter(at_once.iter().map(|eviction| eviction.pod));
    let replaced = evicted
        .iter()
        .filter(|pod| replacer(snapshot.pod(**pod)).is_some());
    stage.scheduler.replace(
        snapshot,
        stage.placement,
        &evicted,
        &Vec::from_iter(replaced.copied()),
    );
    let successor = |id: PodId, name: &Arc<str>, created: i64, node: Option<NodeId>| Pod {
        name: name.clone(),
        uid: format!("{name}@{created}").into(),
        created,
        ..snapshot.successor(id, node, now)
    };
    let mut played = Vec::new();
    for (index, eviction) in plan.evictions.iter().enumerate() {
        let id = eviction.pod;
        let pod = snapshot.pod(id);
        let name = replacer(pod).map(|controller| {
            if controller.kind == "StatefulSet" {
                pod.name.clone()
            } else {
                format!("{}-sim{cycle}-{index}", controller.name).into()
            }
        });
        match (&name, moves::open(plan, eviction, stage.store, now)) {
            (Some(name), Some(open)) => {
                if !stage.play(eviction, open, |node| successor(id, name, now, node)) {
                    continue;
                }
            }
            (Some(name), None) => {
                stage.remove(pod);
                if at_once.is_empty() {
                    stage.schedule(id, None);
                }
                stage.put(successor(
                    id,
                    name,
                    now,
                    stage.placement.occupancy().location(id),
                ));
            }
            (None, _) => {
                stage.remove(pod);
                stage.placement.relocate(id, None);
            }
        }
        let destination = stage.placement.occupancy().location(id);
        if let (Some(name), None) = (&name, destination) {
            pending.push(Arc::new(successor(id, name, now, None)));
        }
        let entry = plan.eviction(eviction);
        played.push(SimulatedEviction {
            namespace: pod.template.namespace.clone(),
            name: pod.name.clone(),
            node: pod.node.clone(),
            profile: entry.profile.into(),
            strategy: entry.strategy.into(),
            reason: eviction.reason.clone(),
            workload: entry.workload,
            destination: destination.map(|node| snapshot.node(node).name.clone()),
            manner: entry.manner,
        });
    }
    for (id, node) in stage.schedule_waiting(waiting) {
        let pod = snapshot.pod(id);
        match node {
            Some(_) => stage.put(successor(id, &pod.name, pod.created, node)),
            None => pending.push(snapshot.pods[id].clone()),
        }
    }
    played
}

/// The resource claims that were made for a pod go with it.
fn release_devices(store: &mut Store, plan: &Plan) {
    let snapshot = &plan.snapshot;
    let is_evicted: HashSet<_> = plan.evictions.iter().map(|eviction| eviction.pod).collect();
    for (key, claim) in &snapshot.inventory.resource_claims {
        if snapshot
            .owner_of_claim(key, claim)
            .is_some_and(|pod| is_evicted.contains(&pod))
        {
            store.kind_mut(&Native::ResourceClaim.kind()).remove(key);
        }
    }
}

/// A budget recovers once its replacements run, and not before.
fn reduce_budgets(store: &mut Store, start: &Snapshot, pending: &[Arc<Pod>]) {
    for (key, budget) in &start.budgets {
        let selects = |pod: &&Arc<Pod>| {
            start.find_same(pod).is_none()
                && pod.template.namespace == key.namespace
                && budget
                    .selector
                    .as_ref()
                    .is_some_and(|all| all.matches(&pod.template.labels))
        };
        let allowed = budget
            .allowed
            .saturating_sub(pending.iter().filter(selects).count() as u32);
        store.put(
            Native::Budget,
            Key::clone(key),
            Object::Budget(Arc::new(Budget {
                allowed,
                ..Budget::clone(budget)
            })),
        );
    }
}
