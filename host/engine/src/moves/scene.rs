//! The few objects that one move depends on, read from the store without building a snapshot.

use std::sync::Arc;

use crate::{
    base::text::Text,
    object::{Key, Native, Object, Owner, Pod, Rollout, Workload},
    record::OpenMove,
    snapshot::Store,
};

pub(super) fn pods_of<'a>(
    store: &'a Store,
    namespace: &'a Text,
    controller: &'a Owner,
) -> impl Iterator<Item = &'a Arc<Pod>> {
    store.pods_in(namespace).filter(move |pod| {
        pod.template
            .controller()
            .is_some_and(|owner| owner.name == controller.name && owner.kind == controller.kind)
    })
}

/// How many pods it wants, and how it replaces them.
pub(super) fn deployment<'a>(store: &'a Store, workload: &Workload) -> Option<(u32, &'a Rollout)> {
    match store.object(
        Native::Deployment,
        &Key::new(&workload.namespace, &workload.name),
    )? {
        Object::Desired(desired) => Some((desired.replicas, desired.rollout.as_deref()?)),
        _ => None,
    }
}

/// Whether the node is there, Ready and not cordoned.
pub(super) fn is_open(store: &Store, node: &str) -> bool {
    matches!(store.object(Native::Node, &Key::new("", node)), Some(Object::Node(node)) if node.ready && !node.unschedulable)
}

pub(super) fn is_paused(store: &Store, namespace: &str) -> bool {
    matches!(store.object(Native::Namespace, &Key::new("", namespace)), Some(Object::Namespace(found)) if found.paused)
}

/// The pods of one move.
pub(super) struct Scene<'a> {
    /// `None` once it terminates or has gone.
    pub old: Option<&'a Arc<Pod>>,
    /// The controller's other live pods.
    pub siblings: Vec<&'a Arc<Pod>>,
    /// One of those that have come since the start. An autoscaler may have added others.
    pub replacement: Option<&'a Arc<Pod>>,
}

impl<'a> Scene<'a> {
    pub fn of(open: &'a OpenMove, store: &'a Store) -> Self {
        let old = store
            .pod(&open.key(), &open.uid)
            .filter(|pod| !pod.terminating);
        let siblings: Vec<_> = pods_of(store, &open.workload.namespace, &open.controller)
            .filter(|pod| pod.is_live() && old.is_none_or(|old| !old.is_same_as(pod)))
            .collect();
        let is_new = |pod: &&Arc<Pod>| {
            (open.newest..i64::MAX).contains(&pod.created)
                && !open.newest_uids.contains(&pod.uid)
                && open.may_be_replaced_by(&pod.name)
        };
        let replacement = siblings.iter().copied().filter(is_new).min_by_key(|pod| {
            let is_on_course = pod.node == open.destination
                || (pod.node.is_empty() && pod.nominated == open.destination);
            (
                !is_on_course,
                !pod.awaits_steering,
                pod.node == open.source,
                pod.created,
            )
        });
        Self {
            old,
            siblings,
            replacement,
        }
    }

    /// The siblings that have been Ready for at least this long.
    pub fn available(&self, seconds: u32, now: i64) -> usize {
        let is_available = |pod: &&&Arc<Pod>| {
            let ready = pod
                .conditions
                .iter()
                .find(|condition| condition.kind == "Ready");
            let since = ready.and_then(|ready| ready.since).unwrap_or(i64::MIN);
            pod.ready && (seconds == 0 || now.saturating_sub(since) >= seconds.into())
        };
        self.siblings.iter().filter(is_available).count()
    }
}
