//! The annotations that the host reads.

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
/// reseat's own, on a pod that somebody has asked it to move.
pub const MOVE_REQUEST: &str = "reseat.dev/move-request";
/// reseat's own. On a pod or its Deployment, `"false"` says that two must never run side by side.
pub const SURGE: &str = "reseat.dev/surge";
/// Karpenter's opt-out, for good or for a time.
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// cluster-autoscaler's.
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// reseat's own. On a namespace it pauses all pods, and on reseat's own every namespace.
pub const PAUSED: &str = "reseat.dev/paused";
/// Names the gang that Volcano starts a pod with.
pub const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
/// The same, in Volcano's own domain.
pub const VOLCANO_OWN_GROUP: &str = "scheduling.volcano.sh/group-name";
/// reseat's own, on a placeholder Deployment. It names a journal.
pub const PLACEHOLDER: &str = "reseat.dev/placeholder";
/// reseat's own, on a namespace. It holds what `reseat.windows` would.
pub const WINDOWS: &str = "reseat.dev/windows";
/// Those that a pod may have.
pub const ALL: [&str; 14] = [
    DO_NOT_DISRUPT,
    SAFE_TO_EVICT,
    PAUSED,
    VOLCANO_GROUP,
    VOLCANO_OWN_GROUP,
    MOVE,
    MOVE_REQUEST,
    SURGE,
    EVICT,
    PREFER_NO_EVICTION,
    REQUEST_EVICT_ONLY,
    EVICTION_IN_PROGRESS,
    MIRROR,
    SOURCE,
];

/// For the value of [`SURGE`]. In doubt, no second pod is started.
pub fn forbids_surge(value: Option<&crate::base::text::Text>) -> bool {
    value.is_some_and(|value| !value.trim().eq_ignore_ascii_case("true"))
}
