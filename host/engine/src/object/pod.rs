//! What is kept of a pod. Whatever its siblings have too lives in one shared [`Template`].

use std::sync::Arc;

use super::{Conditions, Key, Role, Template};
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

/// The pod annotations that the host reads.
pub mod annotation {
    /// Lifts DefaultEvictor's protections.
    pub const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
    /// Asks that the pod stay.
    pub const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
    /// Says that an eviction request only starts a migration.
    pub const REQUEST_EVICT_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
    /// Says that such a migration is under way.
    pub const EVICTION_IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";
    /// Marks a static pod's copy in the API.
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
    /// Where the kubelet got the pod from.
    pub const SOURCE: &str = "kubernetes.io/config.source";
    /// reseat's own, on a pod that a move has detached or gated.
    pub const MOVE: &str = "reseat.dev/move";
    /// Karpenter's opt-out, for good or for a time.
    pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    /// cluster-autoscaler's.
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    /// reseat's own. On a namespace it pauses all pods, and on reseat's own every namespace.
    pub const PAUSED: &str = "reseat.dev/paused";
    /// Names the gang that Volcano starts a pod with.
    pub const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
    /// Every one of the above.
    pub const ALL: [&str; 11] = [
        DO_NOT_DISRUPT,
        SAFE_TO_EVICT,
        PAUSED,
        VOLCANO_GROUP,
        MOVE,
        EVICT,
        PREFER_NO_EVICTION,
        REQUEST_EVICT_ONLY,
        EVICTION_IN_PROGRESS,
        MIRROR,
        SOURCE,
    ];
}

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
