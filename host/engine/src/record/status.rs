//! Where an eviction stands. The names appear in stored files, in JSON and in metrics.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// What a record waits for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display,
)]
pub enum Phase {
    /// Its turn. Nothing has been sent.
    Planned,
    /// Proof that its first request has taken effect.
    Intended,
    /// A replacement. The pod has been detached or evicted.
    Expecting,
    /// The replacement to be Ready, and with surge the pod to go.
    Starting,
    /// A detached pod to be its ReplicaSet's again.
    Undoing,
    /// Its strategy's opinion of the replacement.
    Landed,
    /// Nothing.
    #[default]
    Done,
}

/// What has come of an eviction so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Display)]
#[expect(missing_docs, reason = "`Display` says what each one means")]
pub enum Outcome {
    #[default]
    #[strum(to_string = "the eviction is not confirmed")]
    Unconfirmed,
    #[strum(to_string = "no replacement has been seen yet")]
    Evicted,
    #[strum(to_string = "its replacement found no node")]
    Pending,
    #[strum(to_string = "its replacement is starting")]
    Starting,
    #[strum(to_string = "its replacement did not become Ready")]
    NotReady,
    #[strum(to_string = "its replacement became Ready, and no cycle has judged it")]
    Landed,
    #[strum(to_string = "it helped")]
    Helped,
    #[strum(to_string = "it was not enough: the node that it left is still overloaded, or in use")]
    NotEnough,
    #[strum(to_string = "it did not help: the replacement's node is no better")]
    NoBetter,
    #[strum(to_string = "it did not help: the replacement came back to the same node")]
    CameBack,
    #[strum(to_string = "nothing replaced it")]
    NotReplaced,
    #[strum(to_string = "the move was undone, and the pod stayed")]
    Undone,
}

impl Outcome {
    /// Whether the eviction has done harm, or too little good.
    pub fn is_miss(self) -> bool {
        use Outcome::*;
        matches!(
            self,
            Pending | NotReady | NotEnough | NoBetter | CameBack | Undone
        )
    }
}

/// Why a move or a migration has ended, or is being undone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[expect(missing_docs, reason = "`Display` says what each one means")]
pub enum EndReason {
    Moved,
    NotStarted,
    AlreadyGone,
    Overtaken,
    Reverted,
    RecordLost,
    TimedOut,
    FailedToStart,
    CameBack,
    NodeClosed,
    Rollout,
    ScaledToZero,
    Paused,
    WindowClosed,
    Refused,
    Stopped,
    Withdrawn,
    BudgetHolds,
    LandedElsewhere,
}

impl std::fmt::Display for EndReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Moved => "the replacement has taken over",
            Self::NotStarted => "its first step was never made",
            Self::AlreadyGone => "the pod had gone already",
            Self::Overtaken => "something else has removed the pod",
            Self::Reverted => "something else has given the pod back to its ReplicaSet",
            Self::RecordLost => "the journal has no record of it",
            Self::TimedOut => "its time ran out",
            Self::FailedToStart => "the replacement failed to start",
            Self::CameBack => "the replacement landed on the same node",
            Self::LandedElsewhere => "the replacement landed on another node than was asked for",
            Self::NodeClosed => "the replacement's node is cordoned, tainted, not Ready or gone",
            Self::Rollout => "its Deployment has changed",
            Self::ScaledToZero => "its Deployment wants no pods",
            Self::Paused => "evictions are paused",
            Self::WindowClosed => "the window has closed",
            Self::Refused => "the pod may no longer be evicted",
            Self::Stopped => "reseat is stopping, or its policy no longer allows the move",
            Self::Withdrawn => "its node was uncordoned, or the request for it was taken back",
            Self::BudgetHolds => {
                "the replacement was not Ready in time, and the disruption budget keeps the pod"
            }
        })
    }
}
