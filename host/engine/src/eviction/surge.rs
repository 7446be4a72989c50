//! The next step of a surge: wait, finish, or turn back.

use super::{
    Action, StepContext,
    context::abandon_if_never_begun,
    replacement::Pods,
    undo::{is_budget_spent, undoing},
    witness::{scale_of, takes, witness_of_surplus},
};
use crate::{
    object::Pod,
    policy::Policy,
    record::{EndReason, Method, Phase, Record, Request},
};

/// Once an eviction is let through, its sender has this long to try again before the move is undone.
const RETRIED_WITHIN: i64 = 60;

/// No move is given up while an eviction is held for it.
pub(super) fn deadline(record: &Record) -> i64 {
    let held = record
        .held()
        .map(|held| held.until.as_second() + RETRIED_WITHIN);
    record.deadline.max(held.unwrap_or(i64::MIN))
}

pub(super) fn surge<'a>(
    record: &mut Record,
    pods: &Pods<'a>,
    context: StepContext<'a>,
) -> Option<Action> {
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
