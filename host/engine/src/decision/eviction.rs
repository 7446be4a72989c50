//! An eviction as it is proposed and planned.

use crate::{
    base::text::Text,
    snapshot::{NodeId, PodId},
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

impl<'a> Intent<'a> {
    /// One of these nodes, which must take the replacement.
    pub fn to(targets: &'a [NodeId]) -> Self {
        Self::Move {
            targets,
            must_fit: true,
        }
    }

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
    /// Whether it waits until the earlier pods of its group have been replaced, as for a budget that they share.
    pub is_in_turn: bool,
    /// Whether its destination may be a node that has been emptied, which then loses its taint.
    pub reopens: bool,
    /// Whether its replacement comes first.
    pub surge: Surge,
    /// The position in the plan's groups of the one that it belongs to.
    pub group: Option<usize>,
}

impl Eviction {
    /// Whether its replacement is Ready before the pod goes.
    pub fn is_surged(&self) -> bool {
        self.surge == Surge::On
    }
}
