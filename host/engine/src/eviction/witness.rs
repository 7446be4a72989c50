//! Whether a workload can spare a pod that has been detached.

use std::sync::Arc;

use super::replacement::{Pods, is_new};
use crate::{
    object::{Native, Node, Object, Pod, RollingUpdate},
    record::{Phase, Record},
    snapshot::Store,
    workload::{Revisions, Workload},
};

/// After so many seconds every replica of reseat has seen a pod become Ready, and holds its eviction.
pub(super) const SEEN_BY_ALL: i64 = 3;

/// How many pods the record's workload wants, and how it replaces them.
pub fn scale_of(store: &Store, record: &Record) -> Option<(u32, RollingUpdate)> {
    scale(store, &record.workload, &record.controller)
}

/// The same for the pods of this ReplicaSet.
pub(super) fn scale(store: &Store, workload: &Workload, set: &str) -> Option<(u32, RollingUpdate)> {
    let namespace = &workload.namespace;
    if !workload.needs_a_placeholder() {
        let desired = store.desired(Native::Deployment, namespace, &workload.name)?;
        let update = desired
            .rolling_update()
            .filter(|_| workload.can_be_surged())?;
        return Some((desired.replicas, update.clone()));
    }
    let set = store.desired(Native::ReplicaSet, namespace, set)?;
    let mut revisions = Revisions::default();
    for other in store.in_namespace(Native::ReplicaSet, namespace) {
        if let Object::Desired(other) = other
            && other.owner() == set.owner()
        {
            revisions.add(other);
        }
    }
    Some((set.replicas, revisions.update_of(set)?))
}

/// Whether the pod can count on the node: it is there and Ready, and nobody is closing or removing it.
pub(super) fn takes(store: &Store, node: &str, pod: &Pod) -> bool {
    let is_open = |node: &Arc<Node>| {
        node.ready
            && !node.is_being_drained()
            && node.handover.is_none()
            && pod.template.node_rules.tolerate(node)
    };
    store.node(node).is_some_and(is_open)
}

pub(super) fn has_been_ready_for(pod: &Pod, seconds: i64, now: i64) -> bool {
    let since = pod.condition_since("Ready").unwrap_or(i64::MIN);
    pod.ready && (seconds == 0 || now.saturating_sub(since) >= seconds)
}

/// The live pods that the workload's ReplicaSets have, of whatever revision.
pub(super) fn attached<'a>(
    store: &'a Store,
    workload: &Workload,
) -> impl Iterator<Item = &'a Arc<Pod>> {
    store.pods_in(&workload.namespace).filter(move |pod| {
        (pod.template.controller()).is_some_and(|owner| owner.name.starts_with(&*workload.name))
            && pod.is_live()
            && !pod.is_detached()
            && pod.template.workload().as_ref() == Some(workload)
    })
}

/// The pods that stand in for the record's. A drain cannot wait for a rollout, so there any revision does.
pub(super) fn stand_ins<'a>(
    record: &Record,
    siblings: &[&'a Arc<Pod>],
    store: &'a Store,
) -> Vec<&'a Arc<Pod>> {
    let workload = &record.workload;
    let set = store.desired(Native::ReplicaSet, &workload.namespace, &record.controller);
    let wanted = scale_of(store, record).map(|(wanted, _)| wanted);
    if record.request.is_some() && set.map(|set| set.replicas) != wanted {
        attached(store, workload).collect()
    } else {
        siblings.to_vec()
    }
}

/// If the Deployment can spare the old pod, the available pod that makes it so.
///
/// An autoscaler counts the old pod too. Waiting for the pods that it then adds would never end.
pub(super) fn witness_of_surplus<'a>(
    record: &Record,
    pods: &Pods<'a>,
    store: &'a Store,
    now: i64,
) -> Option<&'a Arc<Pod>> {
    let (wanted, min_ready) = match scale_of(store, record) {
        Some((wanted, rollout)) => (wanted.min(record.replicas), rollout.min_ready_seconds),
        None => (record.replicas, 0),
    };
    // Its own eviction will be held in turn.
    let is_protected = |pod: &Pod| {
        record.held().is_some()
            && has_been_ready_for(pod, SEEN_BY_ALL, now)
            && store.node(&pod.node).is_some_and(|node| node.ready)
    };
    let mut available = stand_ins(record, pods.siblings, store);
    available.retain(|pod| {
        has_been_ready_for(pod, min_ready.into(), now)
            && (!is_new(record, pod) || takes(store, &pod.node, pod) || is_protected(pod))
            && pod.uid != record.uid
    });
    let if_available = |pod: Option<&'a Arc<Pod>>| {
        pod.filter(|pod| available.iter().any(|other| Arc::ptr_eq(pod, other)))
    };
    // Several old pods go in a fixed order, so that no two count on each other to stay.
    let rank = |replacement, uid| (if_available(replacement).is_none(), uid);
    let own_rank = rank(pods.replacement, &record.uid);
    let staying = pods.moves.iter().filter(|other| {
        other.record.phase != Phase::Undoing
            && (other.old).is_some_and(|old| old.is_detached() && old.is_live() && old.ready)
            && rank(other.replacement, &other.record.uid) > own_rank
    });
    if_available(pods.replacement)
        .or(available.last().copied())
        .filter(|_| available.len() + staying.count() >= wanted as usize)
}
