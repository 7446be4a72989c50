//! The journal of moves under way, and the mark that a move leaves on a pod.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::UnreadableHistory;
use crate::{
    base::text::Text,
    object::{Key, Owner, Pod, Workload, annotation},
};

/// Every move that has begun and not ended. Unlike the history, it never drops an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenMoves {
    /// Of the format.
    pub version: u32,
    /// The oldest first.
    pub moves: Vec<OpenMove>,
}

impl OpenMoves {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        super::history::parse_versioned(json, Self::VERSION)
    }
}

/// One move, with all that another process needs to finish or undo it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenMove {
    /// The old pod's.
    pub name: Box<str>,
    /// The old pod's. It identifies the move.
    pub uid: Box<str>,
    /// The old pod's, with its namespace.
    pub workload: Workload,
    /// What makes the replacement.
    pub controller: Owner,
    /// The strategy's.
    pub profile: Text,
    /// The plugin that proposed the move.
    pub strategy: Text,
    /// The strategy's.
    pub reason: Text,
    /// The old pod's node.
    pub source: Text,
    /// Where the replacement is meant to land.
    pub destination: Text,
    /// Whether any new pod will do, even one on the source.
    pub is_renewal: bool,
    /// Whether the replacement is gated and nominated.
    pub is_steered: bool,
    /// `None` if the old pod goes first.
    pub surge: Option<Surged>,
    /// When the controller's newest pod was created.
    pub newest: i64,
    /// The pods of that second. Any other of that second or a later one is new.
    pub newest_uids: Vec<Box<str>>,
    /// When the intent was stored.
    pub started: i64,
    /// When it is given up.
    pub deadline: i64,
    /// How far it has come.
    pub phase: Phase,
}

/// The Deployment of a surged move, as it was at the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surged {
    /// Empty in a simulation of a snapshot that lacks the Deployment.
    pub uid: Text,
    /// Another one means a rollout.
    pub revision: Text,
    /// How many pods it wanted.
    pub replicas: u32,
}

/// The names appear in the journal and in metrics.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Phase {
    /// The intent is stored. The old pod may or may not have been detached or evicted.
    Intended,
    /// It has been, and no replacement shows yet.
    Expecting,
    /// The replacement waits for a node, or with surge to be Ready.
    Starting,
    /// The old pod is being given back to its ReplicaSet, for this cause.
    Undoing(Ending),
}

/// How a move ended. The names appear in the journal and in metrics.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[expect(missing_docs, reason = "`Display` says what each one means")]
pub enum Ending {
    Moved,
    NotStarted,
    Overtaken,
    Reverted,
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
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Moved => "the replacement has taken over",
            Self::NotStarted => "its first step was never made",
            Self::Overtaken => "something else has removed the pod",
            Self::Reverted => "it was undone by hand",
            Self::TimedOut => "its time ran out",
            Self::FailedToStart => "the replacement failed to start",
            Self::CameBack => "the replacement landed on the same node",
            Self::NodeClosed => "the replacement's node is cordoned, not Ready or gone",
            Self::Rollout => "its Deployment has changed",
            Self::ScaledToZero => "its Deployment wants no pods",
            Self::Paused => "evictions are paused",
            Self::WindowClosed => "the window has closed",
            Self::Refused => "the pod may no longer be evicted",
            Self::Stopped => "reseat is stopping, or has no policy with moves",
        })
    }
}

impl OpenMove {
    /// The old pod's.
    pub fn key(&self) -> Key {
        Key::new(&self.workload.namespace, &self.name)
    }

    /// Whether the webhook should gate a new pod with this controller and name.
    pub fn expects(&self, controller_uid: &str, name: &str) -> bool {
        self.is_steered
            && matches!(self.phase, Phase::Intended | Phase::Expecting)
            && self.controller.uid == controller_uid
            && self.may_be_replaced_by(name)
    }

    /// A StatefulSet's replacement has the old pod's name.
    pub fn may_be_replaced_by(&self, name: &str) -> bool {
        self.controller.kind != "StatefulSet" || *self.name == *name
    }

    /// For the pods of this move, which is in the journal of this namespace and name.
    pub fn mark(&self, journal: &Key) -> Mark {
        Mark {
            journal: journal.to_string(),
            source: self.source.clone(),
            destination: self.destination.clone(),
            deadline: jiff::Timestamp::from_second(self.deadline).unwrap_or_default(),
        }
    }
}

/// The value of the annotation [`annotation::MOVE`]. It is enough to undo a move whose journal is lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// As `namespace/name`. It tells one installation's moves from another's.
    pub journal: String,
    /// The old pod's node.
    pub source: Text,
    /// Where the replacement is meant to land.
    pub destination: Text,
    /// After this, any installation may undo the move.
    pub deadline: jiff::Timestamp,
}

impl Mark {
    /// `None` if the pod has none that can be read.
    pub fn of(pod: &Pod) -> Option<Self> {
        serde_json::from_str(pod.annotations.find(annotation::MOVE)?).ok()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
