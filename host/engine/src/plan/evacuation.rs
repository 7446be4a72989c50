//! What comes of a drain, over all of its turns, and its JSON form.

use serde::Serialize;

use super::{Entry, Manner, Plan};
use crate::{
    base::text::Text,
    decision::{Cause, Eviction, Refusal},
    object::{Key, Pod},
};

/// The answer of `reseat drain` and `reseat move`.
#[derive(Debug, Default, Serialize)]
pub struct Evacuation {
    /// The pods that go, in order.
    pub evictions: Vec<Departure>,
    /// Those that stay even when all others have had their turn.
    pub blockers: Vec<Blocker>,
}

/// The part of a plan's [`Entry`] that says which pod it is about.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "each is as in `Entry`")]
pub struct Subject {
    pub namespace: Text,
    pub name: Text,
    pub node: Text,
    pub profile: Text,
    pub strategy: Text,
    pub reason: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
}

/// A pod that goes.
#[derive(Clone, Debug, Serialize)]
pub struct Departure {
    /// Which.
    #[serde(flatten)]
    pub subject: Subject,
    /// Where its replacement is expected, or has landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Text>,
    /// How it goes.
    #[serde(flatten)]
    pub manner: Option<Manner>,
    /// Counted from 1. Each turn waits for the replacements of the one before.
    pub turn: u32,
    /// Whether only `--force` lets it go.
    #[serde(rename = "forced", skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
}

/// A pod that stays.
#[derive(Clone, Debug, Serialize)]
pub struct Blocker {
    /// Which.
    #[serde(flatten)]
    pub subject: Subject,
    /// The first check that keeps it.
    pub cause: Cause,
    /// The figures behind that.
    pub detail: Text,
    /// What would let it go.
    pub fix: &'static str,
}

impl From<&Entry<'_>> for Subject {
    fn from(entry: &Entry<'_>) -> Self {
        Self {
            namespace: entry.namespace.into(),
            name: entry.name.into(),
            node: entry.node.into(),
            profile: entry.profile.into(),
            strategy: entry.strategy.into(),
            reason: entry.reason.into(),
            workload: entry.workload.clone(),
        }
    }
}

impl Subject {
    /// The pod's.
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

impl Departure {
    /// Whether its replacement is Ready before it goes.
    pub fn is_surged(&self) -> bool {
        self.manner.as_ref().is_some_and(|manner| manner.surged)
    }
}

impl Blocker {
    /// For a pod that no check has refused.
    pub fn new(pod: &Pod, cause: Cause, detail: &str, fix: &'static str) -> Self {
        let entry = Entry {
            namespace: &pod.template.namespace,
            name: &pod.name,
            node: &pod.node,
            workload: pod.template.workload().map(|own| own.kind_and_name()),
            ..Entry::default()
        };
        Self {
            subject: (&entry).into(),
            cause,
            detail: detail.into(),
            fix,
        }
    }
}

fn fix(cause: Cause) -> &'static str {
    match cause {
        Cause::DisruptionBudget => "relax the budget, or make more of its pods Ready",
        Cause::NoOwner => "delete it, or pass --force; nothing will replace it",
        Cause::RunsToCompletion => "wait until it ends, or pass --force",
        Cause::OptedOut | Cause::NoEvictionAnnotation => "remove the annotation, or pass --force",
        Cause::MinAvailable | Cause::LastReady => "add a replica, or pass --force for an outage",
        Cause::WorkloadCap => "make its workload's other pods Ready, or pass --force",
        Cause::NoFit | Cause::NoBetterNode | Cause::ArrivalOrder | Cause::WouldBeUndone => {
            "add a node that takes it, or pass --force to leave its replacement Pending"
        }
        Cause::Unsettled | Cause::NotReplaced => "put that right and try again, or pass --force",
        Cause::ApiRefused => "put that right and try again",
        Cause::Terminating => "wait until it has gone",
        _ => "pass --force",
    }
}

impl Plan {
    /// One of its evictions, as part of this turn.
    pub fn departure(&self, eviction: &Eviction, turn: u32) -> Departure {
        let entry = self.eviction(eviction);
        Departure {
            subject: (&entry).into(),
            destination: entry.destination.map(Into::into),
            manner: entry.manner,
            turn,
            is_forced: self.policy.is_forced(),
        }
    }

    /// Its refusals, by name.
    pub fn blockers(&self) -> Vec<Blocker> {
        let mut refused = Vec::from_iter(&self.refused);
        refused.sort_by_key(|refusal| refusal.pod);
        refused.dedup_by_key(|refusal| refusal.pod);
        let blocker = |refusal: &Refusal| Blocker {
            subject: (&self.refusal(refusal)).into(),
            cause: refusal.cause,
            detail: refusal.detail.clone(),
            fix: fix(refusal.cause),
        };
        refused.into_iter().map(blocker).collect()
    }
}
