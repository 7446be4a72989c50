//! Moves that stand or fall together.

use crate::snapshot::{NodeId, PodId};

/// What a group of moves is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// Only that all of them are made.
    Together,
    /// That nothing holds this node any more. With its price, if the strategy knows one.
    Empties(NodeId, Option<f64>),
    /// That this Pending pod fits this node.
    RoomFor(PodId, NodeId),
}

impl Aim {
    /// The node that takes no replacement, and is tainted while the moves are made.
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Together => None,
            Self::Empties(node, _) | Self::RoomFor(_, node) => Some(node),
        }
    }
}

/// A group that the gate has admitted. Its evictions follow one another in the plan.
#[derive(Clone, Copy, Debug)]
pub struct MoveGroup {
    /// The position in the policy's slots of the strategy that proposed it.
    pub slot: usize,
    /// What it is for.
    pub aim: Aim,
    /// How many evictions come before its own.
    pub start: usize,
    /// Whether a move may wait for the replacements of its earlier ones.
    pub takes_turns: bool,
}
