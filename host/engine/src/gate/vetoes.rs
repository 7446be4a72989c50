//! What a look ahead has ruled out: moves that would be undone, and nodes that are needed later.

use foldhash::{HashMap, HashSet};

use crate::{base::text::Text, snapshot::NodeId};

/// How far one strategy may move one owner's pods.
#[derive(Clone, Debug, Default)]
pub(crate) struct Veto {
    /// What would become of a move beyond that.
    pub why: Text,
    /// Where none may go.
    pub nodes: Vec<NodeId>,
    /// How many may go, if not all.
    pub quota: Option<usize>,
}

impl Veto {
    /// Those of `targets` that are left for a pod, when `moved` of its siblings go already.
    pub(super) fn spare(&self, targets: &[NodeId], moved: usize) -> Vec<NodeId> {
        if self.quota.is_some_and(|quota| moved >= quota) {
            return Vec::new();
        }
        targets
            .iter()
            .copied()
            .filter(|node| !self.nodes.contains(node))
            .collect()
    }
}

/// By slot and family.
pub(crate) type Vetoes = HashMap<(usize, u32), Veto>;

/// The nodes that a later strategy will fill, and how full it lets any node get.
///
/// An earlier move that took such a node could lift it just over the low mark, and the strategy
/// would then leave the rest of its room unused.
#[derive(Clone, Debug)]
pub(crate) struct Earmarks {
    pub slot: usize,
    pub nodes: HashSet<NodeId>,
    /// By resource, in percent.
    pub ceilings: Vec<(Text, f64)>,
}
