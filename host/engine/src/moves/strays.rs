//! Pods that a move has marked, and that no open move accounts for.

use super::Action;
use crate::{
    object::{Key, Pod, annotation},
    record::{Mark, OpenMove},
    snapshot::Store,
};

/// Another installation has this many seconds past a deadline to undo its own move.
const OWNERS_TURN: i64 = 60;

/// What frees them. `open` is all of the journal with this namespace and name.
pub fn strays(store: &Store, journal: &Key, open: &[OpenMove], now: i64) -> Vec<Action> {
    let journal = journal.to_string();
    let is_anothers = |pod: &Pod| {
        Mark::of(pod).is_some_and(|mark| {
            mark.journal != journal && now < mark.deadline.as_second() + OWNERS_TURN
        })
    };
    let is_accounted_for = |pod: &Pod| {
        open.iter().any(|open| {
            open.uid == pod.uid
                || (pod.awaits_steering && pod.template.controller() == Some(&open.controller))
        })
    };
    let marked = store
        .pods()
        .filter(|pod| (pod.awaits_steering || pod.has(annotation::MOVE)) && !pod.terminating);
    marked
        .filter(|pod| !is_anothers(pod) && !is_accounted_for(pod))
        .map(|pod| {
            if pod.is_detached() {
                Action::undoing(store, pod)
            } else {
                Action::Release(pod.clone(), None)
            }
        })
        .collect()
}
