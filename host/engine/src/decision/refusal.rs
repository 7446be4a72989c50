//! Why a pod stays.

use super::{Cause, Eviction};
use crate::{base::text::Text, snapshot::PodId};

/// A proposal that the gate has turned down.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The pod that stays.
    pub pod: PodId,
    /// The position in the policy's slots of the strategy that proposed it.
    pub slot: usize,
    /// The strategy's.
    pub reason: Text,
    /// The first check that failed.
    pub cause: Cause,
    /// The figures behind the cause, as a sentence.
    pub detail: Text,
    /// If the cause is a filter's.
    pub objection: Option<Box<Objection>>,
}

/// A filter's reason to keep a pod.
#[derive(Clone, Debug)]
pub struct Objection {
    /// The pod to keep.
    pub pod: PodId,
    /// The filter's name.
    pub plugin: Text,
    /// A sentence.
    pub reason: Text,
    /// A short fixed word for the kind of objection. May be empty.
    pub code: Text,
    /// The whole length of the objection, if it ends by itself.
    pub hold_seconds: Option<u32>,
}

impl Refusal {
    /// For a proposal that had been accepted.
    pub(crate) fn of(eviction: Eviction, cause: Cause, detail: Text) -> Self {
        let Eviction {
            pod, slot, reason, ..
        } = eviction;
        Self {
            pod,
            slot,
            reason,
            cause,
            detail,
            objection: None,
        }
    }
}
