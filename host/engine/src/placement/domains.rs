//! Which nodes share the value of a label.

use foldhash::HashMap;

use crate::{
    base::text::Text,
    snapshot::{ById, NodeId, Snapshot},
};

/// The domains of one topology key.
#[derive(Debug)]
pub struct Domains {
    of_node: ById<NodeId, Option<usize>>,
    /// Each one's nodes, and how many pods the snapshot has on them.
    all: Vec<(Vec<NodeId>, usize)>,
    /// How many nodes the largest has.
    pub widest: usize,
}

impl Domains {
    pub fn new(snapshot: &Snapshot, key: &Text) -> Self {
        let mut positions = HashMap::default();
        let mut all = Vec::<(Vec<NodeId>, usize)>::new();
        let of_node = ById::from_iter(snapshot.node_ids().map(|node| {
            let at = *positions
                .entry(snapshot.node(node).labels.get(key)?)
                .or_insert_with(|| {
                    all.push(Default::default());
                    all.len() - 1
                });
            all[at].0.push(node);
            all[at].1 += snapshot.pods_on(node).len();
            Some(at)
        }));
        Self {
            of_node,
            widest: all.iter().map(|(nodes, _)| nodes.len()).max().unwrap_or(0),
            all,
        }
    }

    /// `None` for a node without the label.
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.of_node[node]
    }

    /// The nodes of the node's domain, itself too. None if it has no domain.
    pub fn around(&self, node: NodeId) -> &[NodeId] {
        self.of(node).map_or(&[], |domain| &self.all[domain].0)
    }

    pub fn pod_count(&self, domain: usize) -> usize {
        self.all[domain].1
    }
}
