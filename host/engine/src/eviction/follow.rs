//! What the cluster shows of an eviction that has been sent.

use std::sync::Arc;

use super::Siblings;
use crate::{
    object::Pod,
    record::{EndReason, Outcome, Phase, Record},
    snapshot::Snapshot,
};

/// A pod that is still live this many seconds after its eviction was not evicted after all. The API
/// server gives up on a request sooner.
pub(crate) const TAKES_EFFECT_WITHIN: u64 = 60;
/// For a migration to end, and for a replacement to be created, get a node and be judged.
pub(super) const PATIENCE: u64 = 3600;

/// Whether an eviction that was meant to be sent has gone unconfirmed for longer than it can take.
pub fn has_had_no_effect(record: &Record, now: i64) -> bool {
    record.phase == Phase::Intended
        && !record.takes_steps()
        && record.at.abs_diff(now) > TAKES_EFFECT_WITHIN
}

/// Brings the records up to date. `pending_after` is how long a replacement may take to be Ready.
/// Returns each one's replacement.
///
/// Open moves are the reconciler's. A cycle's own records stay as they are too, so that `run`
/// evicts what `plan` printed.
pub fn follow_all<'a>(
    records: &mut [Record],
    snapshot: &'a Snapshot,
    pending_after: i64,
    now: i64,
) -> Vec<Option<&'a Arc<Pod>>> {
    let siblings = Siblings::new(&*records, |namespace| snapshot.pods_in(namespace));
    let replacements = siblings.replacements(records);
    for (record, replacement) in records.iter_mut().zip(&replacements) {
        if record.basis.is_some() || record.is_move() {
            continue;
        }
        let old = snapshot.pod_of(record).map(|pod| snapshot.pod(pod));
        let (stays, limit) = if record.is_migration() {
            (old.is_some_and(Pod::is_live), PATIENCE)
        } else {
            (old.is_some_and(|pod| !pod.terminating), TAKES_EFFECT_WITHIN)
        };
        if record.phase != Phase::Intended || !stays {
            follow(record, replacement.map(Arc::as_ref), pending_after, now);
        } else if record.at.abs_diff(now) > limit {
            record.abandon(EndReason::NotStarted, now);
        }
    }
    replacements
}

/// For a record whose pod is going, or has gone.
fn follow(record: &mut Record, replacement: Option<&Pod>, pending_after: i64, now: i64) {
    if record.phase == Phase::Intended {
        record.confirm();
    }
    let is_given_up = record.at.abs_diff(now) > PATIENCE.saturating_add_signed(pending_after);
    let pod = match (record.phase, replacement) {
        (Phase::Done, _) => return,
        (Phase::Landed, None) => return record.phase = Phase::Done,
        (_, Some(pod)) => pod,
        (_, None) => {
            if is_given_up {
                record.phase = Phase::Done;
                if record.replacement.is_empty() {
                    record.outcome = Outcome::NotReplaced;
                }
            }
            return;
        }
    };
    record.replacement = (*pod.name).into();
    record.landed_on = pod.node.clone();
    let is_overdue = now.saturating_sub(pod.created) >= pending_after;
    let came_back = pod.node == record.node && !record.is_renewal;
    (record.phase, record.outcome) = match (pod.node.is_empty(), pod.ready) {
        (true, _) if is_given_up => (Phase::Done, Outcome::Pending),
        (true, _) if is_overdue || pod.is_unschedulable() => (Phase::Starting, Outcome::Pending),
        (true, _) => (Phase::Starting, Outcome::Starting),
        (_, true) if came_back => (Phase::Done, Outcome::CameBack),
        (_, true) if record.is_renewal => (Phase::Done, Outcome::Helped),
        (_, true) => (Phase::Landed, Outcome::Landed),
        // Open for as long as it takes: the next replacement would fare no better.
        _ if is_overdue || pod.fails_to_start() => (Phase::Starting, Outcome::NotReady),
        _ if came_back => (Phase::Starting, Outcome::CameBack),
        _ => (Phase::Starting, Outcome::Starting),
    };
}
