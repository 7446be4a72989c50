//! The fixed set of reasons for which the gate refuses a proposal.

use std::fmt;

use serde::{Deserialize, Serialize};

/// In the order that the gate checks. The names appear in JSON and metrics, and never change.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::VariantArray,
)]
#[expect(
    missing_docs,
    reason = "docs/reference/checks.md defines each, for users"
)]
pub enum Cause {
    OutOfScope,
    OwnPod,
    ProtectedNamespace,
    Terminating,
    ClaimBeingDeleted,
    NoEvictionAnnotation,
    StaticPod,
    SystemCritical,
    PriorityThreshold,
    NoOwner,
    DaemonSet,
    LocalStorage,
    HostPath,
    VolumeClaim,
    NoBudget,
    ResourceClaims,
    LabelSelector,
    MinReplicas,
    MinPodAge,
    Filter,
    NamespaceSelector,
    PreEvictionFilter,
    OptedOut,
    RunsToCompletion,
    PodGroup,
    NotReplaced,
    Requested,
    ApiRefused,
    Paused,
    Window,
    LoopBreaker,
    DisruptionBudget,
    WorkloadCap,
    MinAvailable,
    LastReady,
    Unsettled,
    TotalLimit,
    PluginLimit,
    RateLimit,
    NodeLimit,
    NamespaceLimit,
    NoFit,
    NoBetterNode,
    WouldBeUndone,
    ArrivalOrder,
    GroupRefused,
}

/// What a strategy should do after a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The pod is in the plan.
    Accepted,
    /// Not this pod. Another may do.
    SkipPod,
    /// No more from this pod's node.
    SkipNode,
    /// No more in this cycle.
    Stop,
}

/// The part of the gate that checks a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Scope,
    /// Upstream's `filter` stage, and what else a strategy must know to choose among pods.
    Filter,
    /// Its `preEvictionFilter` stage, apart from fit.
    PreEviction,
    /// What depends on the clock, the history and the plan so far.
    Admission,
    /// What depends on where the replacement could go.
    Fit,
}

impl Cause {
    pub(crate) fn stage(self) -> Stage {
        match self {
            Self::OutOfScope => Stage::Scope,
            Self::OwnPod
            | Self::ProtectedNamespace
            | Self::Terminating
            | Self::ClaimBeingDeleted
            | Self::NoEvictionAnnotation
            | Self::StaticPod
            | Self::SystemCritical
            | Self::PriorityThreshold
            | Self::NoOwner
            | Self::DaemonSet
            | Self::LocalStorage
            | Self::HostPath
            | Self::VolumeClaim
            | Self::NoBudget
            | Self::ResourceClaims
            | Self::LabelSelector
            | Self::MinReplicas
            | Self::MinPodAge
            | Self::Filter
            | Self::OptedOut
            | Self::RunsToCompletion
            | Self::PodGroup
            | Self::NotReplaced => Stage::Filter,
            Self::NamespaceSelector | Self::PreEvictionFilter => Stage::PreEviction,
            Self::Requested
            | Self::ApiRefused
            | Self::Paused
            | Self::Window
            | Self::LoopBreaker
            | Self::DisruptionBudget
            | Self::WorkloadCap
            | Self::MinAvailable
            | Self::LastReady
            | Self::Unsettled
            | Self::TotalLimit
            | Self::PluginLimit
            | Self::RateLimit
            | Self::NodeLimit
            | Self::NamespaceLimit => Stage::Admission,
            Self::NoFit
            | Self::NoBetterNode
            | Self::WouldBeUndone
            | Self::ArrivalOrder
            | Self::GroupRefused => Stage::Fit,
        }
    }

    /// Whether the `evict` annotation lifts it.
    pub(crate) fn yields_to_annotation(self) -> bool {
        (Self::NoEvictionAnnotation..=Self::MinPodAge).contains(&self)
            || self == Self::RunsToCompletion
    }

    /// Whether it does not apply to what a person has asked for, with or without `--force`.
    pub(crate) fn yields_to_a_person(self, is_forced: bool) -> bool {
        match self {
            Self::OwnPod | Self::Requested | Self::Paused | Self::Window => true,
            Self::OutOfScope
            | Self::Terminating
            | Self::StaticPod
            | Self::DaemonSet
            | Self::ApiRefused
            | Self::DisruptionBudget => false,
            _ => is_forced,
        }
    }

    /// Whether it is a limit on how many pods go in a cycle or a minute.
    pub(crate) fn is_limit(self) -> bool {
        (Self::TotalLimit..=Self::NamespaceLimit).contains(&self)
    }

    /// Whether it may lift by itself as other moves end.
    pub fn may_pass(self) -> bool {
        self.stage() == Stage::Fit || (Self::LoopBreaker..=Self::Unsettled).contains(&self)
    }

    /// Whether pods that it keeps from going together may go one after another.
    pub(crate) fn is_lifted_by_turns(self) -> bool {
        (Self::DisruptionBudget..=Self::LastReady).contains(&self)
    }

    /// Whether it may lift once the replacement of another pod of the workload is Ready.
    pub fn awaits_a_sibling(self) -> bool {
        matches!(self, Self::LastReady | Self::NotReplaced)
    }

    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::TotalLimit | Self::PluginLimit | Self::RateLimit => Verdict::Stop,
            Self::NodeLimit => Verdict::SkipNode,
            _ => Verdict::SkipPod,
        }
    }

    /// The setting that would change the refusal, if there is one.
    pub fn setting(self) -> Option<&'static str> {
        Some(match self {
            Self::OwnPod
            | Self::Terminating
            | Self::ClaimBeingDeleted
            | Self::StaticPod
            | Self::PodGroup
            | Self::NotReplaced
            | Self::LastReady
            | Self::GroupRefused
            | Self::Requested
            | Self::ApiRefused => return None,
            Self::OptedOut => "the pod's annotation",
            Self::RunsToCompletion => "reseat.evictRunningJobs, or the evict annotation",
            Self::HostPath => "DefaultEvictor's PodsWithWritableHostPath protection",
            Self::OutOfScope => {
                "the policy's nodeSelector, or the plugin's namespaces and labelSelector"
            }
            Self::ProtectedNamespace => {
                "reseat.namespaces, or a KubeDescheduler's profileCustomizations.namespaces"
            }
            Self::NoEvictionAnnotation => "DefaultEvictor noEvictionPolicy",
            Self::SystemCritical => {
                "DefaultEvictor podProtections.defaultDisabled: [SystemCriticalPods]"
            }
            Self::PriorityThreshold => "DefaultEvictor priorityThreshold",
            Self::NoOwner => {
                "the evict annotation; for a Failed pod, podProtections.defaultDisabled: [FailedBarePods]"
            }
            Self::DaemonSet => "DefaultEvictor podProtections.defaultDisabled: [DaemonSetPods]",
            Self::LocalStorage => {
                "DefaultEvictor podProtections.defaultDisabled: [PodsWithLocalStorage], or the profile EvictPodsWithLocalStorage"
            }
            Self::VolumeClaim => {
                "DefaultEvictor's PodsWithPVC protection or ignorePvcPods, or the profile EvictPodsWithPVC"
            }
            Self::NoBudget => "DefaultEvictor's PodsWithoutPDB protection",
            Self::ResourceClaims => "DefaultEvictor's PodsWithResourceClaims protection",
            Self::LabelSelector => "DefaultEvictor labelSelector",
            Self::MinReplicas => "DefaultEvictor minReplicas",
            Self::MinPodAge => "DefaultEvictor minPodAge",
            Self::Filter => "the profile's plugins.filter",
            Self::NamespaceSelector => "DefaultEvictor namespaceLabelSelector",
            Self::PreEvictionFilter => "the profile's plugins.preEvictionFilter",
            Self::Paused => "reseat.paused, or the namespace annotation reseat.dev/paused",
            Self::Window => {
                "reseat.windows, the profile's under reseat.profiles, or the namespace annotation reseat.dev/windows"
            }
            Self::LoopBreaker => "reseat.loopBreaker",
            Self::DisruptionBudget => "the PodDisruptionBudget",
            Self::WorkloadCap => "reseat.maxUnavailable",
            Self::MinAvailable => "reseat.minAvailable",
            Self::Unsettled => "reseat.moves.surge",
            Self::TotalLimit => "maxNoOfPodsToEvictTotal",
            Self::PluginLimit => "maxEvictions under reseat.plugins",
            Self::RateLimit => "reseat.maxEvictionsPerMinute",
            Self::NodeLimit => "maxNoOfPodsToEvictPerNode",
            Self::NamespaceLimit => "maxNoOfPodsToEvictPerNamespace",
            Self::NoFit | Self::WouldBeUndone | Self::ArrivalOrder => "DefaultEvictor nodeFit",
            Self::NoBetterNode => "DefaultEvictor nodeFit; for spread, topologyBalanceNodeFit",
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
