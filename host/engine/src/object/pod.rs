//! What is kept of a pod. Whatever its siblings have too lives in one shared [`Template`].

use std::sync::Arc;

use super::{Conditions, Key, Role, Template, annotation};
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

/// The scheduling gate that holds a replacement until it is nominated.
pub const STEERING_GATE: &str = "reseat.dev/steer";

/// One pod. Times are seconds since the epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// Unique in its namespace.
    pub name: Arc<str>,
    /// Tells it from a successor of the same name. May be empty in a typed snapshot.
    pub uid: Box<str>,
    /// Empty while unscheduled.
    pub node: Text,
    /// The node that the scheduler is clearing for it. Mostly empty.
    pub nominated: Text,
    /// What it shares with its siblings.
    pub template: Shared<Template>,
    /// `i64::MAX` if unknown, so that it counts as young.
    pub created: i64,
    /// When the kubelet took it.
    pub started: Option<i64>,
    /// Such as `Running`.
    pub phase: Text,
    /// `status.reason`, which is mostly empty.
    pub reason: Text,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// Succeeded or Failed.
    pub finished: bool,
    /// Whether its deletion has begun.
    pub terminating: bool,
    /// Whether it has the [`STEERING_GATE`].
    pub awaits_steering: bool,
    /// All of them.
    pub conditions: Conditions,
    /// Of its containers, in every role.
    pub statuses: Shared<Box<[ContainerStatus]>>,
    /// The host's own and those that plugins asked for.
    pub annotations: Shared<Labels>,
    /// What plugins asked for: pointer and JSON.
    pub fields: Shared<Labels>,
}

impl Pod {
    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key {
            namespace: self.template.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Whether it has the annotation, with any value. Only kept annotations are seen.
    pub fn has(&self, annotation: &str) -> bool {
        self.annotations.find(annotation).is_some()
    }

    /// Whether `other` is this very pod at another time, and not a successor of the same name.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.name == other.name
            && self.template.namespace == other.template.namespace
    }

    /// Whether the scheduler has tried it and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.node.is_empty()
            && self.conditions.iter().any(|condition| {
                condition.kind == "PodScheduled" && condition.reason == "Unschedulable"
            })
    }

    /// Whether a container waits for a cause that shows that it has failed to start, however young it is.
    pub fn fails_to_start(&self) -> bool {
        const CAUSES: [&str; 7] = [
            "CrashLoopBackOff",
            "CreateContainerConfigError",
            "CreateContainerError",
            "ErrImageNeverPull",
            "ErrImagePull",
            "ImagePullBackOff",
            "InvalidImageName",
        ];
        self.statuses
            .iter()
            .any(|status| CAUSES.contains(&&*status.reason))
    }

    /// Whether a scheduling gate, anyone's, keeps it from the scheduler.
    pub fn is_gated(&self) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.reason == "SchedulingGated")
    }

    /// When the condition of this type last changed.
    pub fn condition_since(&self, kind: &str) -> Option<i64> {
        let mut conditions = self.conditions.iter();
        conditions.find(|condition| condition.kind == kind)?.since
    }

    /// Whether the kubelet runs it from a file or a URL.
    pub fn is_static(&self) -> bool {
        self.has(annotation::MIRROR)
            || self
                .annotations
                .find(annotation::SOURCE)
                .is_some_and(|source| *source != "api")
    }

    /// Neither finished nor on its way out.
    pub fn is_live(&self) -> bool {
        !self.finished && !self.terminating
    }
}

/// One container's state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerStatus {
    /// The container's.
    pub name: Text,
    /// Which list it is in.
    pub role: Role,
    /// Since the pod started.
    pub restarts: u32,
    /// `waiting`, `running`, `terminated` or empty.
    pub state: &'static str,
    /// Of the current state. Often empty.
    pub reason: Text,
    /// Set once it has terminated.
    pub exit_code: Option<i32>,
}
