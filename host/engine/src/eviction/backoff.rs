//! When a strategy must leave a workload alone, and for how long.

use crate::{
    policy::BreakerTimes,
    record::{Backoff, EndReason, Outcome, Record},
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

/// Begins a back-off if the record is of a surge that was undone through its own fault.
pub fn back_off_after_undo(
    backoffs: &mut Vec<Backoff>,
    record: &Record,
    times: BreakerTimes,
) -> Option<Backoff> {
    use EndReason::*;
    let outcome = match (record.outcome, record.end_reason?) {
        (Outcome::Undone, CameBack) => Outcome::CameBack,
        (Outcome::Undone, TimedOut | FailedToStart | Reverted | Refused) => Outcome::Undone,
        _ => return None,
    };
    back_off(backoffs, record, outcome, times, record.at)
}
