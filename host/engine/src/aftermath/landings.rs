//! Finds each evicted pod's replacement, and where and how it has landed.

use foldhash::{HashMap, HashSet};

use crate::{
    base::text::Text,
    breaker::TAKES_EFFECT_WITHIN,
    object::{Pod, annotation},
    record::{Chronicle, Episode, Outcome},
    snapshot::Snapshot,
};

/// For a migration to end, and for a replacement to be created.
const PATIENCE: i64 = 3600;

/// By namespace and controller: the live pods that no episode has as its replacement.
type Unclaimed<'a> = HashMap<(Text, Text), Vec<&'a Pod>>;

/// Brings the open episodes up to date. `pending_after` is how long a replacement may take to be Ready.
pub fn follow(chronicle: &mut Chronicle, snapshot: &Snapshot, pending_after: i64, now: i64) {
    chronicle
        .episodes
        .retain_mut(|episode| confirm(episode, snapshot, now));
    let mut unclaimed = unclaimed(chronicle, snapshot);
    // Replicas are interchangeable, so one that is where a replacement was expected is taken as that one.
    for only_where_expected in [true, false] {
        for episode in chronicle
            .episodes
            .iter_mut()
            .filter(|episode| awaits_replacement(episode))
        {
            claim(episode, &mut unclaimed, only_where_expected);
        }
    }
    for episode in chronicle
        .episodes
        .iter_mut()
        .filter(|episode| episode.outcome.is_open())
    {
        if let Some(pod) = replacement(episode, snapshot) {
            episode.landed_on = pod.node.clone();
            episode.outcome = outcome(
                episode,
                pod,
                now.saturating_sub(pod.created) >= pending_after,
            );
        } else if episode.outcome == Outcome::Evicted && now.saturating_sub(episode.at) > PATIENCE {
            episode.outcome = Outcome::NotReplaced;
        }
    }
}

/// False if the eviction never took effect.
fn confirm(episode: &mut Episode, snapshot: &Snapshot, now: i64) -> bool {
    if episode.outcome != Outcome::Unconfirmed {
        return true;
    }
    let mut named = snapshot
        .pods_named(&episode.workload.namespace, &episode.name)
        .map(|pod| snapshot.pod(pod));
    let Some(pod) = named.find(|pod| pod.uid == episode.uid && !pod.terminating) else {
        episode.outcome = if episode.controller.is_empty() {
            Outcome::NotReplaced
        } else {
            Outcome::Evicted
        };
        return true;
    };
    let migrates = pod.has(annotation::REQUEST_EVICT_ONLY);
    if migrates && pod.finished {
        episode.outcome = Outcome::Evicted;
        return true;
    }
    now.saturating_sub(episode.at)
        <= if migrates {
            PATIENCE
        } else {
            TAKES_EFFECT_WITHIN.cast_signed()
        }
}

fn awaits_replacement(episode: &Episode) -> bool {
    matches!(episode.outcome, Outcome::Evicted | Outcome::Landed) && episode.replacement.is_empty()
}

/// A StatefulSet's replacement has the old pod's name.
fn keeps_its_name(episode: &Episode) -> bool {
    episode.workload.kind == "StatefulSet" && !episode.name.is_empty()
}

fn controller_of(episode: &Episode) -> (Text, Text) {
    (
        episode.workload.namespace.clone(),
        episode.controller.clone(),
    )
}

fn unclaimed<'a>(chronicle: &Chronicle, snapshot: &'a Snapshot) -> Unclaimed<'a> {
    let waiting = chronicle
        .episodes
        .iter()
        .filter(|episode| awaits_replacement(episode));
    let mut unclaimed: Unclaimed<'a> = waiting
        .map(|episode| (controller_of(episode), Vec::new()))
        .collect();
    if unclaimed.is_empty() {
        return unclaimed;
    }
    let claimed: HashSet<_> = chronicle
        .episodes
        .iter()
        .filter(|episode| !keeps_its_name(episode))
        .map(|episode| (&episode.workload.namespace, &*episode.replacement))
        .collect();
    for (id, group) in snapshot.groups.iter_enumerated() {
        let namespace = &group.template.namespace;
        if let Some(owner) = group.template.controller()
            && let Some(pods) = unclaimed.get_mut(&(namespace.clone(), owner.name.clone()))
        {
            let all = snapshot.pods_of(id).iter().map(|pod| snapshot.pod(*pod));
            pods.extend(
                all.filter(|pod| pod.is_live() && !claimed.contains(&(namespace, &*pod.name))),
            );
        }
    }
    for pods in unclaimed.values_mut() {
        pods.sort_by_key(|pod| (pod.created, &pod.name));
    }
    unclaimed
}

fn claim(episode: &mut Episode, unclaimed: &mut Unclaimed<'_>, only_where_expected: bool) {
    let Some(pods) = unclaimed.get_mut(&controller_of(episode)) else {
        return;
    };
    let is_known = !episode.landed_on.is_empty();
    let expected = if is_known {
        &episode.landed_on
    } else {
        &episode.destination
    };
    let found = pods.iter().position(|pod| {
        pod.created > episode.newest
            && (pod.node == *expected || !(only_where_expected || is_known))
            && (!keeps_its_name(episode) || *pod.name == *episode.name)
    });
    if let Some(position) = found {
        episode.replacement = (*pods.remove(position).name).into();
    }
}

/// The episode's replacement, while it is live.
pub(super) fn replacement<'a>(episode: &Episode, snapshot: &'a Snapshot) -> Option<&'a Pod> {
    let pod = snapshot.pod(snapshot.find_pod(&episode.workload.namespace, &episode.replacement)?);
    // A later pod of the same name is on another node, or may as well be this one.
    let has_stayed = episode.landed_on.is_empty() || episode.landed_on == pod.node;
    (pod.is_live() && has_stayed).then_some(pod)
}

fn outcome(episode: &Episode, replacement: &Pod, is_overdue: bool) -> Outcome {
    if replacement.node.is_empty() {
        if is_overdue || replacement.is_unschedulable() {
            Outcome::Pending
        } else {
            Outcome::Starting
        }
    } else if replacement.node == episode.node && !episode.is_renewal {
        Outcome::CameBack
    } else if replacement.ready && episode.is_renewal {
        Outcome::Helped
    } else if replacement.ready {
        Outcome::Landed
    } else if is_overdue || replacement.fails_to_start() {
        Outcome::NotReady
    } else {
        Outcome::Starting
    }
}
