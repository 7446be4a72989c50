//! One eviction, and what came of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Ending;
use crate::{base::text::Text, object::Workload};

/// What has come of an eviction. The names appear in the chronicle and in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`Display` says what each one means")]
pub enum Outcome {
    Unconfirmed,
    Evicted,
    Pending,
    Starting,
    NotReady,
    Landed,
    Helped,
    NoBetter,
    CameBack,
    NotReplaced,
    Undone,
}

impl Outcome {
    /// Whether a later look at the cluster may change it.
    pub fn is_open(self) -> bool {
        match self {
            Self::Unconfirmed
            | Self::Evicted
            | Self::Pending
            | Self::Starting
            | Self::NotReady
            | Self::Landed => true,
            Self::Helped | Self::NoBetter | Self::CameBack | Self::NotReplaced | Self::Undone => {
                false
            }
        }
    }

    /// Whether the eviction has done harm, or no good.
    pub fn is_miss(self) -> bool {
        matches!(
            self,
            Self::Pending | Self::NotReady | Self::NoBetter | Self::CameBack | Self::Undone
        )
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unconfirmed => "the eviction is not confirmed",
            Self::Evicted => "no replacement has been seen yet",
            Self::Pending => "its replacement found no node",
            Self::Starting => "its replacement is starting",
            Self::NotReady => "its replacement did not become Ready",
            Self::Landed => "its replacement is Ready, and no cycle has judged it yet",
            Self::Helped => "it helped",
            Self::NoBetter => "it did not help: the strategy wants the replacement gone too",
            Self::CameBack => "it did not help: the replacement came back to the same node",
            Self::NotReplaced => "nothing replaced it",
            Self::Undone => "the move was undone, and the pod stayed",
        })
    }
}

/// One evicted pod, or one surged move that was undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Episode {
    /// When the eviction was sent, or the move ended.
    pub at: i64,
    /// Empty if only a history without a chronicle tells of the eviction.
    pub name: Box<str>,
    /// The pod's.
    pub uid: Box<str>,
    /// With the pod's namespace. A pod without an owner is its own, of the kind `Pod`.
    pub workload: Workload,
    /// The name of the owner that replaces the pod. Empty if none does.
    pub controller: Text,
    /// When that owner's newest pod was created. Later ones are replacements.
    pub newest: i64,
    /// Where the pod was.
    pub node: Text,
    /// The strategy's.
    pub profile: Text,
    /// The plugin that proposed it.
    pub strategy: Text,
    /// The strategy's, cut to [`Self::LONGEST_REASON`].
    pub reason: Text,
    /// Whether any new pod will do, even one on the same node.
    pub is_renewal: bool,
    /// Where the replacement was meant to go. Empty if the plan named no node.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub destination: Text,
    /// The new pod's name, once one has been seen.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub replacement: Box<str>,
    /// Its node, once it has one.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub landed_on: Text,
    /// As of the last look.
    pub outcome: Outcome,
    /// Why a move was undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

impl Episode {
    /// In bytes. It lets the least number of episodes fit, whatever a plugin writes.
    pub const LONGEST_REASON: usize = 200;

    pub(super) fn is_of_same_pod(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.name == other.name
            && self.workload.namespace == other.workload.namespace
    }
}
