//! When a strategy must leave a workload alone, and for how long.

use crate::{
    policy::BreakerTimes,
    record::{Backoff, EndReason, Outcome, Record, Trigger},
};

pub(super) fn position(backoffs: &[Backoff], record: &Record) -> Option<usize> {
    backoffs.iter().position(|backoff| {
        backoff.workload == record.workload && backoff.strategy == record.strategy
    })
}

/// Counts one more failure. `None` if the breaker is off, or a back-off has been in force since the eviction.
pub(super) fn back_off(
    backoffs: &mut Vec<Backoff>,
    record: &Record,
    outcome: Outcome,
    times: BreakerTimes,
    now: i64,
) -> Option<Backoff> {
    let at = position(backoffs, record);
    let earlier = at.map(|at| &backoffs[at]);
    let has_counted = earlier.is_some_and(|earlier| {
        // One for a slow start holds nothing back once that is over.
        let is_over = earlier.outcome == Outcome::NotReady && outcome != Outcome::NotReady;
        earlier.until > if is_over { now } else { record.at.min(now) }
    });
    if !times.enabled || has_counted {
        return None;
    }
    let failures = earlier.map_or(0, |earlier| earlier.failures);
    let length = times.backoff.saturating_mul(1 << failures.min(40));
    let backoff = Backoff {
        workload: record.workload.clone(),
        strategy: record.strategy.clone(),
        outcome,
        failures: failures.saturating_add(1),
        until: now + length.min(times.max_backoff),
    };
    at.map(|at| backoffs.remove(at));
    backoffs.push(backoff.clone());
    Some(backoff)
}

/// A workload that has kept one drain waiting in vain keeps no other waiting, whatever the loop breaker's settings.
pub(super) const AFTER_A_DRAIN: BreakerTimes = BreakerTimes {
    enabled: true,
    backoff: 3600,
    max_backoff: 24 * 3600,
    pending_after: 0,
};

/// Begins a back-off if a surge has just ended through its own fault. `open` is its record before that.
pub fn back_off_after_move(
    backoffs: &mut Vec<Backoff>,
    open: &Record,
    ended: &Record,
    times: BreakerTimes,
) -> Option<Backoff> {
    use EndReason::*;
    let reason = ended.end_reason?;
    if let Some(held) = ended.held() {
        // One that had to wait for its siblings has not had its chance.
        let has_missed = reason == Reverted
            || (matches!(reason, TimedOut | BudgetHolds)
                && 2 * (ended.at - open.at) >= held.timeout());
        let outcome = match open.landed_on.is_empty() && reason != Reverted {
            true => Outcome::Pending,
            false => Outcome::Undone,
        };
        let of_drains = Record {
            strategy: Trigger::DRAINS.into(),
            ..ended.clone()
        };
        return has_missed
            .then(|| back_off(backoffs, &of_drains, outcome, AFTER_A_DRAIN, ended.at))?;
    }
    let outcome = match (ended.outcome, reason) {
        _ if ended.request.is_some() => return None,
        (Outcome::Undone, CameBack) => Outcome::CameBack,
        (Outcome::Undone, TimedOut | FailedToStart | Reverted | Refused) => Outcome::Undone,
        _ => return None,
    };
    back_off(backoffs, ended, outcome, times, ended.at)
}
