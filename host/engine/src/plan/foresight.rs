//! Looks one cycle ahead, so that no strategy makes a move which it or another would undo.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    pass::{Inputs, Pass},
    plugins,
};
use crate::{
    base::text::Text,
    decision::{Aim, Cause, Eviction, Purpose},
    gate::{Context, Gate, Vetoes},
    placement::{Placement, Scheduler},
    policy::{Point, Policy, Trait},
    snapshot::{NodeId, PodId, Snapshot},
};

/// Up to this many nodes the scheduler scores them all, so its choice can be foreseen.
const NODES_ALL_SCORED: usize = 100;
/// How often strategies may choose again. After that, what would not last is only taken out.
const PASSES: usize = 3;
/// After this many rounds of that, no balancing move is left in.
const WITHDRAWALS: usize = 4;

/// A pod that a strategy would want elsewhere in the next cycle.
struct Wish {
    slot: usize,
    origin: Option<NodeId>,
    landing: Option<NodeId>,
}

/// What the strategies would make of the cluster once the plan is carried out.
#[derive(Default)]
struct NextCycle {
    /// By the pods' family.
    wishes: HashMap<u32, Vec<Wish>>,
    /// Each node that is above a strategy's marks, with that one's slot.
    overloaded: HashMap<NodeId, usize>,
}

/// A balancing or steered move of the plan.
struct Judged {
    eviction: Eviction,
    /// Whether the pod must go even if no place would last.
    is_needed: bool,
    family: u32,
    /// Where its replacement is foreseen.
    landing: Option<NodeId>,
    /// Why it would not last, if it would not.
    fault: Option<Text>,
}

/// Plans until every balancing move lasts and every replacement has a node in any order of arrival.
pub(super) fn lasting_pass(inputs: Inputs<'_>) -> Pass {
    // Foreseen landings depend on what the rehearsal leaves in. Without them it can wait until the end.
    let paces_each_round = inputs.snapshot.nodes.len() <= NODES_ALL_SCORED;
    let mut vetoes = Vetoes::default();
    let mut pass = Pass::run(inputs);
    for round in 1.. {
        if paces_each_round {
            pass.revise(Gate::pace);
        }
        let mut moves = judge(inputs, &pass);
        moves.retain(|judged| round < PASSES || !judged.is_needed);
        let faulty = moves.iter().filter(|judged| judged.fault.is_some());
        match faulty.map(|judged| judged.eviction.slot).min() {
            None => {
                if paces_each_round || !pass.revise(Gate::pace) {
                    break;
                }
            }
            Some(first) if round < PASSES => {
                add_vetoes(&mut vetoes, &moves, round == 1);
                pass = pass.again(inputs, &vetoes, first);
            }
            Some(_) => {
                let is_out =
                    |judged: &&Judged| judged.fault.is_some() || round >= PASSES + WITHDRAWALS;
                let withdrawn = moves
                    .iter()
                    .filter(is_out)
                    .map(|judged| judged.eviction.pod)
                    .collect();
                pass.revise(|gate| gate.withdraw(&withdrawn, Cause::WouldBeUndone));
            }
        }
    }
    while pass.revise(Gate::keep_gangs_whole) {}
    pass
}

/// Lets each family make only as many moves as would last. With `may_steer`, a move that fails
/// where it was planned to land gets another chance elsewhere.
fn add_vetoes(vetoes: &mut Vetoes, moves: &[Judged], may_steer: bool) {
    let key = |judged: &Judged| (judged.eviction.slot, judged.family);
    let mut lasting = HashMap::<_, usize>::default();
    for judged in moves.iter().filter(|judged| judged.fault.is_none()) {
        *lasting.entry(key(judged)).or_default() += 1;
    }
    for judged in moves {
        let Some(fault) = &judged.fault else { continue };
        let veto = vetoes.entry(key(judged)).or_default();
        veto.why = fault.clone();
        let may_steer = may_steer && judged.eviction.group.is_none();
        if judged.is_needed || (may_steer && judged.landing == judged.eviction.destination) {
            veto.nodes.extend(judged.landing);
        } else {
            veto.quota = Some(lasting.get(&key(judged)).copied().unwrap_or(0));
        }
    }
}

/// Where the replacement of each pod that the gate lets go will be.
fn landings(policy: &Policy, gate: &Gate) -> HashMap<PodId, Option<NodeId>> {
    let snapshot = gate.snapshot();
    let mut landings: HashMap<_, _> = gate.planned_moves().collect();
    // A lone strategy has none to undo it. If its pods come back, that is for the loop breaker.
    let is_alone = policy
        .slots
        .iter()
        .filter(|slot| !slot.point.is_filter())
        .count()
        < 2;
    if is_alone
        || policy.moves.steer
        || !gate.groups.is_empty()
        || snapshot.nodes.len() > NODES_ALL_SCORED
        || gate.accepted().is_empty()
    {
        return landings;
    }
    let scheduler = Scheduler::suiting(policy);
    let mut placement = Placement::new(snapshot.clone());
    for (pod, node) in gate.planned_moves() {
        placement.relocate(pod, node);
    }
    let evicted = Vec::from_iter(gate.accepted().iter().map(|eviction| eviction.pod));
    let replaced = Vec::from_iter(evicted.iter().copied().filter(|pod| gate.is_replaced(*pod)));
    scheduler.replace(snapshot, &mut placement, &evicted, &replaced);
    for pod in replaced {
        if let Some(node) = placement.occupancy().location(pod) {
            landings.insert(pod, Some(node));
        }
    }
    landings
}

fn judge(inputs: Inputs<'_>, pass: &Pass) -> Vec<Judged> {
    let Inputs {
        snapshot, policy, ..
    } = inputs;
    let is_balancing = |eviction: &Eviction| {
        eviction.group.is_some() || pass.gate.is_balancing(eviction.slot, eviction.purpose)
    };
    let is_judged = |eviction: &&Eviction| {
        eviction.destination.is_some() && (is_balancing(eviction) || eviction.is_steered)
    };
    let moves: Vec<_> = pass.gate.accepted().iter().filter(is_judged).collect();
    if moves.is_empty() {
        return Vec::new();
    }
    let landings = landings(policy, &pass.gate);
    let gives_way = |slot: usize, eviction: &Eviction| {
        let (own, other) = (&policy.slots[slot], &policy.slots[eviction.slot]);
        // Balance does so to the strategies that run before it, and so will not undo them.
        let runs_later = own.point == Point::Balance
            && other.point == Point::Deschedule
            && pass.gate.is_balancing(slot, Purpose::Move);
        // A relieved node is cool, wherever a later packing takes the pod within `maxUsage`.
        runs_later || (other.has(Trait::RelievesHotNodes) && own.has(Trait::Packs))
    };
    // A group's aim is not its pods' places, so its own strategy has no say in them.
    let has_a_say = |slot| {
        moves.iter().any(|eviction| match eviction.group {
            Some(_) => eviction.slot != slot,
            None => !gives_way(slot, eviction),
        })
    };
    let NextCycle { wishes, overloaded } = next_cycle(
        inputs,
        pass,
        &landings,
        has_a_say,
        concerned_pods(snapshot, &moves),
    );
    let refilled = refilled_nodes(pass, &wishes);
    let routes: HashSet<_> = landings
        .iter()
        .filter_map(|(pod, landing)| {
            Some((
                snapshot.group(*pod).family?,
                snapshot.row(*pod).node,
                *landing,
            ))
        })
        .collect();
    let judged = moves.into_iter().filter_map(|eviction| {
        let family = snapshot.group(eviction.pod).family?;
        let origin = snapshot.row(eviction.pod).node;
        let landing = landings.get(&eviction.pod).copied().flatten();
        let undoes = |wish: &&Wish| {
            if wish.slot == eviction.slot && eviction.group.is_some() {
                false
            } else if wish.slot == eviction.slot {
                // A strategy may need several steps, so only a miss or a way back counts against it.
                let has_missed = wish.origin == landing && landing != eviction.destination;
                has_missed || (wish.origin != origin && wish.landing == origin)
            } else {
                wish.origin == landing && !gives_way(wish.slot, eviction)
            }
        };
        let fault = if landing == origin && is_balancing(eviction) {
            Some("the scheduler would put it back".into())
        } else if let Some(slot) = eviction
            .group
            .and_then(|group| refilled.get(&pass.gate.groups[group].aim.node()?))
        {
            Some(format!("{} would fill its node again", policy.slots[*slot].plugin).into())
        } else if eviction.group.is_none()
            && routes.contains(&(family, landing, origin))
            && is_balancing(eviction)
        {
            Some("it would only change places with a sibling".into())
        } else if let Some(slot) = landing
            .filter(|_| landing != eviction.destination)
            .and_then(|node| overloaded.get(&node))
            .filter(|slot| !gives_way(**slot, eviction))
        {
            // Which pod would leave that node in turn cannot be foreseen, so any may be this one.
            let plugin = &policy.slots[*slot].plugin;
            Some(
                format!("the scheduler would put it on a node that {plugin} finds overloaded")
                    .into(),
            )
        } else {
            let wish = wishes.get(&family).into_iter().flatten().find(undoes);
            wish.map(|wish| {
                format!("{} would move it again", policy.slots[wish.slot].plugin).into()
            })
        };
        Some(Judged {
            eviction: eviction.clone(),
            is_needed: !is_balancing(eviction),
            family,
            landing,
            fault,
        })
    });
    judged.collect()
}

/// The nodes that the plan empties and another strategy would send a pod to, each with that one's slot.
fn refilled_nodes(pass: &Pass, wishes: &HashMap<u32, Vec<Wish>>) -> HashMap<NodeId, usize> {
    let emptied: HashMap<_, _> = pass
        .gate
        .groups
        .iter()
        .filter_map(|group| match group.aim {
            Aim::Empties(node, _) => Some((node, group.slot)),
            Aim::Together | Aim::RoomFor(..) => None,
        })
        .collect();
    let mut refilled = HashMap::<_, usize>::default();
    for wish in wishes.values().flatten() {
        if let Some(node) = wish.landing
            && emptied.get(&node).is_some_and(|slot| *slot != wish.slot)
        {
            let first = refilled.entry(node).or_insert(wish.slot);
            *first = wish.slot.min(*first);
        }
    }
    refilled
}

/// The pods of the moves' families, if no wish for another pod can bear on the moves. In a small
/// cluster any can, through the room that it takes.
fn concerned_pods(snapshot: &Snapshot, moves: &[&Eviction]) -> Option<Arc<[PodId]>> {
    if snapshot.nodes.len() <= NODES_ALL_SCORED
        || moves.iter().any(|eviction| eviction.group.is_some())
    {
        return None;
    }
    let families = HashSet::from_iter(
        moves
            .iter()
            .filter_map(|eviction| snapshot.group(eviction.pod).family),
    );
    let groups = families
        .into_iter()
        .flat_map(|family| snapshot.groups_of(family));
    let mut pods = Vec::from_iter(groups.flat_map(|group| snapshot.pods_of(*group)).copied());
    pods.sort_unstable();
    Some(pods.into())
}

/// Runs each strategy alone.
fn next_cycle(
    inputs: Inputs<'_>,
    pass: &Pass,
    landings: &HashMap<PodId, Option<NodeId>>,
    has_a_say: impl Fn(usize) -> bool,
    concerned: Option<Arc<[PodId]>>,
) -> NextCycle {
    let Inputs {
        snapshot,
        policy,
        context,
        plugins,
    } = inputs;
    if !pass
        .runs
        .iter()
        .any(|run| !policy.slots[run.slot].point.is_filter() && has_a_say(run.slot))
    {
        return NextCycle::default();
    }
    let next = snapshot.after(
        landings.iter().map(|(pod, node)| (*pod, *node)),
        context.now.as_second(),
    );
    let next = Arc::new(next);
    let policy = Arc::new(without_delays(policy));
    let context = Context {
        now: context.now,
        own: context.own.clone(),
        past: context.past.clone(),
        in_background: context.in_background,
        ..Context::default()
    };
    let mut gate = Box::new(Gate::new(next.clone(), policy.clone(), &context));
    gate.refill_budgets();
    let mut wishes = HashMap::<_, Vec<_>>::default();
    let mut overloaded = HashMap::default();
    let mut wish = |pod: PodId, slot, landing| {
        if let Some(family) = snapshot.group(pod).family {
            wishes.entry(family).or_default().push(Wish {
                slot,
                origin: next.row(pod).node,
                landing,
            });
        }
    };
    for run in &pass.runs {
        let slot = &policy.slots[run.slot];
        if run.failure.is_some() || slot.observed.is_some() || !has_a_say(run.slot) {
            continue;
        }
        let checkpoint = gate.checkpoint();
        gate.sole_pods = concerned
            .clone()
            .filter(|_| slot.has(Trait::JudgesEachWorkloadAlone));
        let found;
        (gate, found) = plugins::call(plugins, &policy, run.slot, gate);
        overloaded.extend(found.overloaded(&policy).map(|node| (node, run.slot)));
        let landings = self::landings(&policy, &gate);
        for eviction in gate.roll_back(checkpoint) {
            if eviction.purpose != Purpose::Renew {
                wish(
                    eviction.pod,
                    run.slot,
                    landings.get(&eviction.pod).copied().flatten(),
                );
            }
        }
    }
    NextCycle { wishes, overloaded }
}

/// The policy without what only puts an eviction off to a later cycle.
fn without_delays(policy: &Policy) -> Policy {
    let mut policy = Policy {
        max_unavailable: None,
        min_available: None,
        ..policy.without_limits()
    };
    policy.breaker.enabled = false;

    for profile in &mut policy.profiles {
        profile.evictor.min_age_seconds = None;
        profile.schedule = None;
        profile.evictor.node_fit |= policy.moves.are_on();
    }
    policy.moves.surge = false;
    policy
}
