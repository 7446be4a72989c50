//! What an open move or a migration needs next. Every action can be repeated, so a kill between any two is safe.

use std::sync::Arc;

use super::{
    Action, Siblings,
    replacement::{Pods, is_new},
    undo::{deployment, undoing},
};
use crate::{
    object::{Key, Native, Node, Object, Pod, annotation},
    policy::Policy,
    record::{EndReason, Method, Outcome, Phase, Record},
    snapshot::Store,
};

/// A move whose first request has left no trace after this many seconds was not begun.
const BEGINS_WITHIN: i64 = 15;
/// A migration that has shown no sign of starting by then is taken to have failed.
const MIGRATES_WITHIN: i64 = 600;

/// What a step is taken in.
#[derive(Clone, Copy)]
pub struct StepContext<'a> {
    /// The cluster.
    pub store: &'a Store,
    /// `None` if every move is to be undone.
    pub policy: Option<&'a Policy>,
    /// reseat's own namespace.
    pub home: &'a str,
    /// In seconds since the epoch.
    pub now: i64,
}

/// One record's part in the answer of [`advance`].
#[derive(Debug, PartialEq)]
pub struct Step {
    /// Of the record, among those given.
    pub position: usize,
    /// As it stands now.
    pub record: Record,
    /// None depends on another.
    pub actions: Vec<Action>,
}

/// Readies a planned move for its first request, in the cluster as it is now.
pub fn begin(record: &mut Record, store: &Store, timeout: i64, now: i64) {
    Siblings::new([&*record], |namespace| store.pods_in(namespace)).note_newest(record, now);
    record.deadline = now.saturating_add(timeout);
    if let Method::Surge { uid, revision } = &mut record.method
        && let Some((replicas, rollout)) = deployment(store, &record.workload)
    {
        (*uid, *revision) = (rollout.uid.clone(), rollout.revision.clone());
        record.replicas = replicas;
    }
}

/// Takes one step of each open move and migration that `is_wanted`. It reads only its arguments.
pub fn advance(
    records: &[Record],
    is_wanted: impl Fn(&Record) -> bool,
    context: StepContext<'_>,
) -> Vec<Step> {
    let is_stepped = |record: &Record| record.takes_steps() && is_wanted(record);
    let store = context.store;
    let stepped = records.iter().filter(|record| is_stepped(record));
    let siblings = Siblings::new(stepped, |namespace| store.pods_in(namespace));
    let found = records
        .iter()
        .zip(siblings.replacements(records))
        .enumerate();
    let steps = found.filter(|(_, (record, _))| is_stepped(record));
    let steps = steps.map(|(position, (record, replacement))| {
        let pods = Pods {
            old: store.pod(&record.key(), &record.uid),
            siblings: siblings.of(record),
            replacement,
        };
        let mut next = record.clone();
        let action = match record.method {
            Method::Surge { .. } => surge(&mut next, &pods, context),
            Method::Migrate { .. } => migrate(&mut next, pods.old, context.now),
            Method::Evict => steer(&mut next, &pods, context),
        };
        let gated = pods.siblings.iter().filter(|pod| pod.awaits_steering);
        let releases = gated.map(|pod| Action::Release {
            pod: Arc::clone(pod),
            destination: (replacement == Some(pod)
                && next.phase != Phase::Undoing
                && takes(store, &record.destination, pod))
            .then(|| record.destination.clone()),
        });
        Step {
            position,
            actions: releases.chain(action).collect(),
            record: next,
        }
    });
    steps.collect()
}

/// Whether the pod can count on the node: it is there and Ready, and nobody is closing or removing it.
fn takes(store: &Store, node: &str, pod: &Pod) -> bool {
    let is_open = |node: &Node| {
        node.ready
            && !node.is_being_drained()
            && node.handover.is_none()
            && pod.template.node_rules.tolerate(node)
    };
    matches!(store.object(Native::Node, &Key::new("", node)), Some(Object::Node(node)) if is_open(node))
}

fn abandon_if_never_begun(record: &mut Record, now: i64) {
    if now.saturating_sub(record.at) >= BEGINS_WITHIN {
        record.abandon(EndReason::NotStarted, now);
    }
}

fn migrate(record: &mut Record, old: Option<&Arc<Pod>>, now: i64) -> Option<Action> {
    let has_begun = record.method == Method::Migrate { has_begun: true };
    match old {
        Some(pod) if pod.phase == "Failed" => record.finish(EndReason::FailedToStart, now),
        None => record.finish(EndReason::Moved, now),
        Some(pod) if pod.finished => record.finish(EndReason::Moved, now),
        Some(pod) if !pod.migrates() => record.abandon(EndReason::NotStarted, now),
        Some(pod) if pod.has(annotation::EVICTION_IN_PROGRESS) => {
            record.method = Method::Migrate { has_begun: true };
        }
        Some(_) if has_begun => record.abandon(EndReason::NotStarted, now),
        Some(_) if now.saturating_sub(record.at) >= MIGRATES_WITHIN => {
            record.abandon(EndReason::TimedOut, now);
        }
        Some(_) => {}
    }
    None
}

/// The eviction cannot be taken back, so a pause or a closed window does not stop the steering.
fn steer(record: &mut Record, pods: &Pods<'_>, context: StepContext<'_>) -> Option<Action> {
    let StepContext { policy, now, .. } = context;
    if record.phase == Phase::Intended && pods.old.is_some_and(|pod| !pod.terminating) {
        abandon_if_never_begun(record, now);
        return None;
    }
    if record.phase == Phase::Intended {
        record.confirm();
    }
    if let Some(pod) = pods.replacement {
        (record.replacement, record.landed_on) = ((*pod.name).into(), pod.node.clone());
        (record.phase, record.outcome) = (Phase::Starting, Outcome::Starting);
    }
    if !record.landed_on.is_empty() {
        record.finish(EndReason::Moved, now);
    } else if now >= record.deadline {
        record.finish(EndReason::TimedOut, now);
    } else if !policy.is_some_and(|policy| policy.moves.steer) {
        record.finish(EndReason::Stopped, now);
    }
    None
}

fn surge(record: &mut Record, pods: &Pods<'_>, context: StepContext<'_>) -> Option<Action> {
    let StepContext { store, now, .. } = context;
    if let Some(pod) = pods.replacement.filter(|_| record.phase != Phase::Undoing) {
        (record.replacement, record.landed_on) = ((*pod.name).into(), pod.node.clone());
    }
    let witness = witness_of_surplus(record, pods, context);
    let Some(old) = pods.old.filter(|old| old.is_detached() && !old.terminating) else {
        let stays = pods.old.is_some_and(|old| !old.terminating);
        let was_given_back = pods.old.is_none_or(|old| !old.is_detached());
        match record.phase {
            Phase::Undoing if was_given_back => record.abandon(EndReason::Stopped, now),
            Phase::Intended if stays => abandon_if_never_begun(record, now),
            _ if stays => record.abandon(EndReason::Reverted, now),
            Phase::Starting if witness.is_some() => record.finish(EndReason::Moved, now),
            _ => record.finish(EndReason::Overtaken, now),
        }
        return None;
    };
    if let Some(reason) = interruption(record, context).or_else(|| failure(record, pods, context)) {
        record.undo(reason);
    }
    if record.phase == Phase::Undoing {
        return undoing(record, old, pods, store);
    }
    record.phase = match pods.replacement.or(witness) {
        Some(_) => Phase::Starting,
        None => Phase::Expecting,
    };
    Some(Action::Finish {
        pod: old.clone(),
        witness: witness?.clone(),
    })
}

/// If the Deployment can spare the old pod, the available pod that makes it so.
///
/// An autoscaler counts the old pod too. Waiting for the pods that it then adds would never end.
fn witness_of_surplus<'a>(
    record: &Record,
    pods: &Pods<'a>,
    StepContext { store, now, .. }: StepContext<'_>,
) -> Option<&'a Arc<Pod>> {
    let (wanted, min_ready) = match deployment(store, &record.workload) {
        Some((wanted, rollout)) => (wanted.min(record.replicas), rollout.min_ready_seconds),
        None => (record.replicas, 0),
    };
    let available = pods.siblings.iter().copied().filter(|pod| {
        let ready = pod
            .conditions
            .iter()
            .find(|condition| condition.kind == "Ready");
        let since = ready.and_then(|ready| ready.since).unwrap_or(i64::MIN);
        pod.ready
            && (min_ready == 0 || now.saturating_sub(since) >= min_ready.into())
            && (!is_new(record, pod) || takes(store, &pod.node, pod))
            && pod.uid != record.uid
    });
    let available = Vec::from_iter(available);
    let replacement = pods.replacement.filter(|pod| available.contains(pod));
    replacement
        .or(available.last().copied())
        .filter(|_| available.len() >= wanted as usize)
}

/// What has changed around the move, so that it must not go on.
fn interruption(record: &Record, context: StepContext<'_>) -> Option<EndReason> {
    let StepContext {
        store, home, now, ..
    } = context;
    let Some(policy) = context.policy.filter(|policy| policy.moves.surge) else {
        return Some(EndReason::Stopped);
    };
    let is_paused = |namespace: &str| matches!(store.object(Native::Namespace, &Key::new("", namespace)), Some(Object::Namespace(found)) if found.paused);
    if policy.paused || is_paused(home) || is_paused(&record.workload.namespace) {
        return Some(EndReason::Paused);
    }
    let profile = policy
        .profiles
        .iter()
        .find(|profile| profile.name == record.profile);
    let schedules = profile.map_or(vec![&policy.schedule], |profile| policy.schedules(profile));
    let time = jiff::Timestamp::from_second(now).unwrap_or_default();
    if schedules
        .iter()
        .any(|schedule| schedule.closed(time).is_some())
    {
        return Some(EndReason::WindowClosed);
    }
    let (uid, revision) = match deployment(store, &record.workload) {
        Some((0, _)) => return Some(EndReason::ScaledToZero),
        Some((_, rollout)) => (rollout.uid.clone(), rollout.revision.clone()),
        None => Default::default(),
    };
    (record.method != Method::Surge { uid, revision }).then_some(EndReason::Rollout)
}

/// Why the replacement will not do.
fn failure(record: &Record, pods: &Pods<'_>, context: StepContext<'_>) -> Option<EndReason> {
    match pods.replacement.filter(|pod| !pod.node.is_empty()) {
        Some(pod) if pod.node == record.node && !record.is_renewal => Some(EndReason::CameBack),
        Some(pod) if !takes(context.store, &pod.node, pod) => Some(EndReason::NodeClosed),
        Some(pod) if pod.fails_to_start() => Some(EndReason::FailedToStart),
        _ => (context.now >= record.deadline).then_some(EndReason::TimedOut),
    }
}
