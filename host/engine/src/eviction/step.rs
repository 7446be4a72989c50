//! What an open move or a migration needs next. Every action can be repeated, so a kill between any two is safe.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Action, Siblings,
    replacement::{OpenMove, Pods, owner},
    undo::{is_budget_spent, undoing},
    witness::{scale_of, stand_ins, takes, witness_of_surplus},
};
use crate::{
    object::{Pod, annotation},
    policy::Policy,
    record::{EndReason, Method, Outcome, Phase, Record, Request},
    snapshot::Store,
};

/// A move whose first request has left no trace after this many seconds was not begun.
const BEGINS_WITHIN: i64 = 15;
/// A migration that has shown no sign of starting by then is taken to have failed.
const MIGRATES_WITHIN: i64 = 600;
/// Once an eviction is let through, its sender has this long to try again before the move is undone.
const RETRIED_WITHIN: i64 = 60;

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

/// Readies a planned move for its first request, in the cluster as it is now. `others` are the records so far.
pub fn begin(record: &mut Record, others: &[Record], store: &Store, timeout: i64, now: i64) {
    let siblings = Siblings::new([&*record], |namespace| store.pods_in(namespace));
    siblings.note_newest(record, now);
    record.deadline = now.saturating_add(timeout);
    record.deadline = deadline(record);
    if let Some((replicas, rollout)) = scale_of(store, record)
        && let Method::Surge { uid, revision } = &mut record.method
    {
        (*uid, *revision) = (rollout.uid, rollout.revision);
        record.replicas = replicas;
    }
    if record.request.is_some() {
        // A plan waits until the workload is whole. A request has to take it as it is.
        let open = others.iter().filter(|other| {
            other.is_surge() && other.is_open_move() && owner(other) == owner(record)
        });
        let ready = || {
            let pods = stand_ins(record, siblings.of(record), store);
            pods.iter().filter(|pod| pod.ready).count() as u32
        };
        let before = open.map(|other| other.replicas).min().unwrap_or_else(ready);
        record.replicas = record.replicas.min(before.max(1));
    }
}

/// No move is given up while an eviction is held for it.
fn deadline(record: &Record) -> i64 {
    let held = record
        .held()
        .map(|held| held.until.as_second() + RETRIED_WITHIN);
    record.deadline.max(held.unwrap_or(i64::MIN))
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
    let found = records.iter().zip(siblings.replacements(records));
    let mut moves = HashMap::<_, Vec<_>>::default();
    for (record, replacement) in found.clone() {
        if record.is_open_move() {
            moves.entry(owner(record)).or_default().push(OpenMove {
                record,
                old: store.pod(&record.key(), &record.uid),
                replacement,
            });
        }
    }
    let found = found.enumerate();
    let steps = found.filter(|(_, (record, _))| is_stepped(record));
    let steps = steps.map(|(position, (record, replacement))| {
        let pods = Pods {
            old: store.pod(&record.key(), &record.uid),
            siblings: siblings.of(record),
            replacement,
            moves: moves.get(&owner(record)).map_or(&[], Vec::as_slice),
        };
        let mut next = record.clone();
        let action = match record.method {
            Method::Surge { .. } => surge(&mut next, &pods, context),
            Method::Migrate { .. } => migrate(&mut next, pods.old, context.now),
            Method::Evict => steer(&mut next, &pods, context),
        };
        let gated = pods
            .siblings
            .iter()
            .filter(|pod| pod.awaits_steering && !pods.is_anothers(pod));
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

fn surge<'a>(record: &mut Record, pods: &Pods<'a>, context: StepContext<'a>) -> Option<Action> {
    let StepContext { store, now, .. } = context;
    let request = pods.old.and_then(|old| Request::standing(old));
    if record.phase != Phase::Undoing {
        if let Some(pod) = pods.replacement {
            (record.replacement, record.landed_on) = ((*pod.name).into(), pod.node.clone());
        }
        // A drain may reach a pod whose move a strategy has begun.
        record.request = request.clone().map(Box::new).or(record.request.take());
    }
    let witness = witness_of_surplus(record, pods, store, now);
    let Some(old) = pods.old.filter(|old| old.is_detached() && !old.terminating) else {
        let stays = pods.old.is_some_and(|old| !old.terminating);
        let was_given_back = pods.old.is_none_or(|old| !old.is_detached());
        // A singleton's replacement is Ready within moments of the pod's end, and has missed its time all the same.
        let was_let_go = record.held().is_some_and(|held| {
            let until = held.until.as_second();
            let was_in_time = witness.is_some_and(|pod| pod.condition_since("Ready") < Some(until));
            now >= until && !record.was_spare && !was_in_time
        });
        match record.phase {
            Phase::Undoing if was_given_back => record.abandon(EndReason::Stopped, now),
            Phase::Intended if stays => abandon_if_never_begun(record, now),
            _ if stays => record.abandon(EndReason::Reverted, now),
            _ if was_let_go => record.finish(EndReason::TimedOut, now),
            Phase::Starting if witness.is_some() => record.finish(EndReason::Moved, now),
            _ => record.finish(EndReason::Overtaken, now),
        }
        return None;
    };
    let interruption = match record.request {
        Some(_) => interruption_of_requested(record, request.is_some(), context),
        None => interruption(record, context),
    };
    if let Some(reason) = interruption.or_else(|| failure(record, old, pods, context)) {
        record.undo(reason);
    }
    if record.phase == Phase::Undoing {
        // First, or the request would begin the same move again.
        return match request.zip(record.request.as_ref().and(record.end_reason)) {
            Some((request, why)) if !matches!(why, EndReason::Stopped | EndReason::Withdrawn) => {
                Some(Action::Decline {
                    pod: old.clone(),
                    request: request.declined(&why.to_string()),
                })
            }
            _ => undoing(record, old, pods, store),
        };
    }
    record.was_spare = record.request.is_some() && witness.is_some();
    record.phase = match pods.replacement.or(witness) {
        Some(_) => Phase::Starting,
        None => Phase::Expecting,
    };
    Some(Action::Finish {
        pod: old.clone(),
        witness: witness?.clone(),
    })
}

/// What has changed around the move, so that it must not go on.
fn interruption(record: &Record, context: StepContext<'_>) -> Option<EndReason> {
    let StepContext {
        store, home, now, ..
    } = context;
    let Some(policy) = context.policy.filter(|policy| policy.moves.surge) else {
        return Some(EndReason::Stopped);
    };
    let is_paused = |name: &str| store.namespace(name).is_some_and(|found| found.paused);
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
        || (store.namespace(&record.workload.namespace))
            .is_some_and(|own| policy.schedule.closed_in("", own, time).is_some())
    {
        return Some(EndReason::WindowClosed);
    }
    let (uid, revision) = match scale_of(store, record) {
        Some((0, _)) => return Some(EndReason::ScaledToZero),
        Some((_, rollout)) => (rollout.uid, rollout.revision),
        None => Default::default(),
    };
    (record.method != Method::Surge { uid, revision }).then_some(EndReason::Rollout)
}

/// The same for a pod that somebody else wants gone. To undo its move for a pause or a rollout would be an outage.
fn interruption_of_requested(
    record: &Record,
    is_still_asked: bool,
    StepContext { store, policy, .. }: StepContext<'_>,
) -> Option<EndReason> {
    match scale_of(store, record) {
        _ if !policy.is_some_and(Policy::takes_requests) => Some(EndReason::Stopped),
        _ if !is_still_asked => Some(EndReason::Withdrawn),
        Some((0, _)) => Some(EndReason::ScaledToZero),
        Some(_) => None,
        None => Some(EndReason::Rollout),
    }
}

/// Why the replacement will not do.
fn failure(
    record: &Record,
    old: &Pod,
    pods: &Pods<'_>,
    StepContext { store, now, .. }: StepContext<'_>,
) -> Option<EndReason> {
    let is_overdue = now >= deadline(record);
    let only = (record.request.as_ref()).filter(|request| !request.destination.is_empty());
    let is_elsewhere = |pod: &Pod| only.is_some_and(|only| only.destination != pod.node);
    let reason = match (
        pods.replacement.filter(|pod| !pod.node.is_empty()),
        record.held(),
    ) {
        (None, _) => None,
        // It is kept whatever its state: it may only wait for the old pod to let go of a lock.
        (Some(pod), Some(held)) => {
            let placed = pod.condition_since("PodScheduled").unwrap_or(pod.created);
            let has_had_its_time = now.saturating_sub(placed) > held.timeout();
            (!pod.ready && has_had_its_time && is_budget_spent(store, old))
                .then_some(EndReason::BudgetHolds)
        }
        (Some(pod), _) if pod.node == record.node && !record.is_renewal => {
            Some(EndReason::CameBack)
        }
        (Some(pod), _) if is_elsewhere(pod) => Some(EndReason::LandedElsewhere),
        (Some(pod), _) if !takes(store, &pod.node, pod) => Some(EndReason::NodeClosed),
        (Some(pod), _) => pod.fails_to_start().then_some(EndReason::FailedToStart),
    };
    reason.or(is_overdue.then_some(EndReason::TimedOut))
}
