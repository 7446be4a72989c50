//! Applies one plan to the model of the cluster.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use foldhash::HashSet;

use super::{moving::Stage, result::SimulatedEviction};
use crate::{
    decision::{Eviction, Purpose},
    object::{Budget, Key, Native, Object, Pod},
    plan::Plan,
    record::Record,
    snapshot::{NodeId, PodId, Snapshot, Store},
};

/// Applies a plan: its pods go, and their replacements and the waiting ones are scheduled.
/// It returns the evictions that were not undone.
pub(super) fn replace<'a>(
    mut stage: Stage<'a>,
    records: &[Record],
    pending: &mut Vec<Arc<Pod>>,
    cycle: u32,
) -> Vec<(&'a Eviction, SimulatedEviction)> {
    let plan = stage.plan;
    let snapshot = &*plan.snapshot;
    let now = plan.now.as_second();
    let mut waiting: Vec<_> = pending
        .drain(..)
        .filter_map(|pod| snapshot.find_same(&pod))
        .collect();
    waiting.sort_by_key(|pod| {
        (
            Reverse(snapshot.template(*pod).traits.priority),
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
        .filter(|pod| snapshot.pod(**pod).replacer().is_some());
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
        let name = pod.replacer().map(|controller| {
            if records[index].workload.keeps_names() {
                pod.name.clone()
            } else {
                format!("{}-sim{cycle}-{index}", controller.name).into()
            }
        });
        match &name {
            Some(name) if records[index].is_move() => {
                if !stage.play(eviction, &records[index], |node| {
                    successor(id, name, now, node)
                }) {
                    continue;
                }
            }
            Some(name) => {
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
            None => {
                stage.remove(pod);
                stage.placement.relocate(id, None);
            }
        }
        let destination = stage.placement.occupancy().location(id);
        if let Some(usage) = snapshot.usage_carried_by(id, now) {
            let heir = successor(id, name.as_ref().unwrap_or(&pod.name), now, destination);
            stage.store.carry_usage(usage, pod, &heir);
        }
        if let (Some(name), None) = (&name, destination) {
            pending.push(Arc::new(successor(id, name, now, None)));
        }
        let entry = plan.eviction(eviction);
        played.push((
            eviction,
            SimulatedEviction {
                namespace: pod.template.namespace.clone(),
                name: pod.name.clone(),
                node: pod.node.clone(),
                profile: entry.profile.into(),
                strategy: entry.strategy.into(),
                reason: eviction.reason.clone(),
                workload: entry.workload,
                destination: destination.map(|node| snapshot.node(node).name.clone()),
                manner: entry.manner,
                owner: pod.workload_or_self(),
                is_renewal: eviction.purpose == Purpose::Renew,
            },
        ));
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
pub(super) fn release_devices(store: &mut Store, plan: &Plan) {
    let snapshot = &plan.snapshot;
    let is_evicted: HashSet<_> = plan.evictions.iter().map(|eviction| eviction.pod).collect();
    for (key, claim) in &snapshot.inventory.resource_claims {
        if snapshot
            .owner_of_claim(key, claim)
            .is_some_and(|pod| is_evicted.contains(&pod))
        {
            store.remove(&Native::ResourceClaim.kind(), key);
        }
    }
}

/// A budget recovers once its replacements run, and not before.
pub(super) fn reduce_budgets(store: &mut Store, start: &Snapshot, pending: &[Arc<Pod>]) {
    let mut stranded = BTreeMap::<_, Vec<_>>::new();
    for pod in pending.iter().filter(|pod| start.find_same(pod).is_none()) {
        stranded
            .entry(&pod.template.namespace)
            .or_default()
            .push(&pod.template.labels);
    }
    for (key, budget) in start.budgets.iter() {
        let in_namespace = stranded.get(&key.namespace).into_iter().flatten();
        let selected = in_namespace.filter(|labels| {
            budget
                .selector
                .as_ref()
                .is_some_and(|all| all.matches(labels))
        });
        let allowed = budget.allowed.saturating_sub(selected.count() as u32);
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
