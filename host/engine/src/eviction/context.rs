//! What the steps of all kinds of move have in common.

use crate::{
    policy::Policy,
    record::{EndReason, Record},
    snapshot::Store,
};

/// A move whose first request has left no trace after this many seconds was not begun.
const BEGINS_WITHIN: i64 = 15;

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

pub(super) fn abandon_if_never_begun(record: &mut Record, now: i64) {
    if now.saturating_sub(record.at) >= BEGINS_WITHIN {
        record.abandon(EndReason::NotStarted, now);
    }
}
