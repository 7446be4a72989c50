//! What earlier evictions still claim: pods that have yet to go, and room for their replacements.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::siblings::Siblings;
use crate::{
    base::text::Text,
    object::Resources,
    record::Departure,
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

/// A pod that is still live this many seconds after its eviction was not evicted after all. The API
/// server gives up on a request sooner.
pub(crate) const TAKES_EFFECT_WITHIN: u64 = 60;
/// How long room is kept for a replacement that has not been created.
const CREATED_WITHIN: u64 = 5 * 60;
/// How long it is kept while the old pod terminates, or the replacement waits for a node.
const PLACED_WITHIN: u64 = 60 * 60;

/// One earlier eviction, in the ids of this snapshot.
#[derive(Debug)]
pub(crate) struct Promise {
    /// The evicted pod, while the snapshot shows it as live.
    pub live_pod: Option<PodId>,
    pub confirmed: bool,
    /// Where room is kept, until the replacement has a node of its own.
    pub destination: Option<NodeId>,
    /// Pods like the replacement, if any is left.
    pub group: Option<GroupId>,
    pub requests: Resources,
}

/// The departures that still matter, and what each promises. The `restored` pods only seem live.
pub(super) fn settle<'a>(
    departures: &'a [Departure],
    siblings: &Siblings<'a>,
    restored: &HashSet<PodId>,
    now: i64,
) -> (Vec<Departure>, Vec<Promise>) {
    let mut by_controller = BTreeMap::<(&Text, &Text), Vec<&Departure>>::new();
    for departure in departures {
        by_controller
            .entry((&departure.namespace, &departure.controller))
            .or_default()
            .push(departure);
    }
    let mut kept = Vec::new();
    let mut promises = Vec::new();
    for ((namespace, controller), departures) in by_controller {
        let earliest = departures
            .iter()
            .map(|departure| departure.newest)
            .min()
            .unwrap_or(i64::MAX);
        let mut unclaimed = siblings.created_after(namespace, controller, earliest);
        let sibling = siblings.groups(namespace, controller).first().copied();
        let open: Vec<_> = departures
            .iter()
            .filter_map(|departure| {
                Some((
                    *departure,
                    promise(
                        departure,
                        siblings.snapshot,
                        &mut unclaimed,
                        sibling,
                        restored,
                        now,
                    )?,
                ))
            })
            .collect();
        // They go together, or the next plan would match one replacement to a second departure.
        if open
            .iter()
            .any(|(_, promise)| promise.live_pod.is_some() || promise.destination.is_some())
        {
            for (departure, promise) in open {
                kept.push(departure.clone());
                promises.push(promise);
            }
        }
    }
    kept.sort_by_key(|departure| departure.at);
    (kept, promises)
}

/// `None` once it has run out. Takes the departure's replacement out of `unclaimed`.
fn promise(
    departure: &Departure,
    snapshot: &Snapshot,
    unclaimed: &mut Vec<PodId>,
    sibling: Option<GroupId>,
    restored: &HashSet<PodId>,
    now: i64,
) -> Option<Promise> {
    let mut named = snapshot.pods_named(&departure.namespace, &departure.name);
    let old_pod = named.find(|pod| snapshot.pod(*pod).uid == departure.uid);
    let live_pod = old_pod.filter(|pod| !snapshot.row(*pod).terminating);
    let destination = snapshot.find_node(&departure.destination);
    // Replicas are interchangeable, so one that landed on this destination is taken as this one's.
    let first = |suits: &dyn Fn(Option<NodeId>) -> bool| {
        unclaimed
            .iter()
            .map(|pod| snapshot.row(*pod))
            .position(|row| row.created > departure.newest && suits(row.node))
    };
    let closest = destination
        .and_then(|_| first(&|node| node == destination))
        .or_else(|| first(&|node| node.is_some()))
        .or_else(|| first(&|_| true));
    let replacement = closest.map(|at| unclaimed.remove(at));
    let lifetime = if live_pod.is_some_and(|pod| !restored.contains(&pod)) {
        TAKES_EFFECT_WITHIN
    } else if old_pod.is_some() || replacement.is_some() {
        PLACED_WITHIN
    } else {
        CREATED_WITHIN
    };
    if departure.at.abs_diff(now) > lifetime {
        return None;
    }
    let has_landed = replacement.is_some_and(|pod| snapshot.row(pod).node.is_some());
    Some(Promise {
        live_pod,
        confirmed: departure.confirmed,
        destination: if has_landed { None } else { destination },
        group: replacement
            .or(old_pod)
            .map(|pod| snapshot.row(pod).group)
            .or(sibling),
        requests: departure.requests.clone(),
    })
}
