//! One thing that is worth knowing about a cluster, with its fix.

use serde::Serialize;

/// The names appear in JSON, and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum FindingKind {
    /// A workload is down whenever its one pod is.
    OneReplica,
    /// It has several, on one node.
    AllOnOneNode,
    /// Or in one of several zones.
    AllInOneZone,
    /// A drain of its node would stop at one of its pods.
    BlocksDrain,
    /// A node's usage is too high, or will be within a day.
    HotNode,
    /// A pod is where its own rules or its node's taints would not put it.
    Misplaced,
    /// A pod is Pending only because the free room is scattered.
    Fragmented,
    /// One pod, or the node's own opt-out, keeps a node in use.
    PinsNode,
}

/// About some workloads or nodes that have the same fault.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Which.
    pub kind: FindingKind,
    /// Each is `NAMESPACE/KIND/NAME` or `node/NAME`.
    pub subjects: Vec<String>,
    /// What is the matter with them.
    pub message: String,
    /// What to do about it.
    pub fix: String,
}

impl Finding {
    /// `None` without a subject. Each is named once, in order.
    pub(super) fn of(
        kind: FindingKind,
        subjects: impl IntoIterator<Item = String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Option<Self> {
        let mut subjects = Vec::from_iter(subjects);
        subjects.sort();
        subjects.dedup();
        (!subjects.is_empty()).then(|| Self {
            kind,
            subjects,
            message: message.into(),
            fix: fix.into(),
        })
    }

    /// That of a subject. `None` for a node.
    pub fn namespace_of(subject: &str) -> Option<&str> {
        let (namespace, rest) = subject.split_once('/')?;
        rest.contains('/').then_some(namespace)
    }

    /// Forgets the workloads of every other namespace. False if it was about some, and none is left.
    pub(super) fn keep_namespace(&mut self, namespace: &str) -> bool {
        let is_a_workload = |subject: &String| Self::namespace_of(subject).is_some();
        let had_any = self.subjects.iter().any(is_a_workload);
        (self.subjects)
            .retain(|subject| Self::namespace_of(subject).is_none_or(|own| own == namespace));
        !had_any || self.subjects.iter().any(is_a_workload)
    }
}
