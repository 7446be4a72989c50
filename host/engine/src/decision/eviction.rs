//! An eviction as it is proposed, planned and sent.

use std::sync::Arc;

use crate::{
    base::text::Text,
    object::Pod,
    snapshot::{NodeId, PodId, Snapshot},
};

/// What a strategy asks for a pod's replacement.
#[derive(Clone, Copy, Debug)]
pub enum Intent<'a> {
    /// A new pod, wherever it lands.
    Renew,
    /// Any other node.
    Leave,
    /// A better node.
    Move {
        /// The nodes that would be better.
        targets: &'a [NodeId],
        /// Whether one must take the replacement even without `nodeFit`.
        must_fit: bool,
    },
}

/// What an accepted [`Intent`] was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Any new pod will do.
    Renew,
    /// Any other node will do.
    Leave,
    /// Only some nodes will do.
    Move,
}

impl Intent<'_> {
    pub(crate) fn purpose(self) -> Purpose {
        match self {
            Self::Renew => Purpose::Renew,
            Self::Leave => Purpose::Leave,
            Self::Move { .. } => Purpose::Move,
        }
    }
}

/// Whether a pod's replacement comes before it goes.
#[derive(Clone, Debug, PartialEq)]
pub enum Surge {
    /// The policy does not ask for that, or nothing replaces the pod.
    Off,
    /// It does.
    On,
    /// It cannot, for this cause.
    Impossible(Text),
}

/// A proposal that the gate has accepted.
#[derive(Clone, Debug)]
pub struct Eviction {
    /// The pod that goes.
    pub pod: PodId,
    /// The position in the policy's slots of the strategy that proposed it.
    pub slot: usize,
    /// The strategy's.
    pub reason: Text,
    /// Where the replacement is expected, if fit was checked.
    pub destination: Option<NodeId>,
    /// What would make it a success.
    pub purpose: Purpose,
    /// What the fit check could not weigh.
    pub unmodelled: Vec<String>,
    /// Whether the replacement is sent to the destination.
    pub is_steered: bool,
    /// Whether it comes first.
    pub surge: Surge,
    /// The position in the plan's groups of the one that it belongs to.
    pub group: Option<usize>,
}

impl Eviction {
    /// Whether its replacement is Ready before the pod goes.
    pub fn is_surged(&self) -> bool {
        self.surge == Surge::On
    }

    /// Whether it takes more than one request, and so has an entry in the journal.
    pub fn is_move(&self) -> bool {
        self.is_steered || self.is_surged()
    }
}

/// What is known of a pod whose eviction was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The API server has evicted it.
    Evicted,
    /// The same, and it still holds room that a move may need.
    Terminating,
    /// It goes once its replacement is Ready.
    Surging,
    /// It may go or stay, so it counts against every limit and keeps its room too.
    InDoubt,
    /// It had gone before the request came. It uses no limit, and is a missing replica all the same.
    AlreadyGone,
}

/// An eviction that has been sent. It has no ids, so it outlives its snapshot.
#[derive(Clone, Debug)]
pub struct Sent {
    /// As it was when planned.
    pub pod: Arc<Pod>,
    /// As [`Eviction::slot`].
    pub slot: usize,
    /// As [`Eviction::purpose`].
    pub purpose: Purpose,
    /// The node whose room was promised. Empty if none was.
    pub destination: Text,
    /// What the answer says of the pod.
    pub fate: Fate,
}

impl Sent {
    /// `snapshot` is the one that the eviction was planned on.
    pub fn new(snapshot: &Snapshot, eviction: &Eviction, fate: Fate) -> Self {
        Self {
            pod: snapshot.pods[eviction.pod].clone(),
            slot: eviction.slot,
            purpose: eviction.purpose,
            destination: eviction
                .destination
                .map(|node| snapshot.node(node).name.clone())
                .unwrap_or_default(),
            fate,
        }
    }
}
