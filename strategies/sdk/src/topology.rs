//! The domains of a topology key.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use crate::{Cluster, Node};

/// The nodes that share one value of a topology key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Domain(u32);

impl Domain {
    /// Below [`Topology::domains`], for keeping data in a `Vec`.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which domain each node is in.
#[derive(Debug)]
pub struct Topology {
    of_node: Vec<Option<Domain>>,
    names: Vec<String>,
}

thread_local! {
    static KNOWN: RefCell<BTreeMap<String, Rc<Topology>>> = const { RefCell::new(BTreeMap::new()) };
}

impl Cluster {
    /// The domains of a node label. Asking again is free.
    pub fn topology(&self, key: &str) -> Rc<Topology> {
        KNOWN.with_borrow_mut(|known| {
            let topology = known.entry(key.to_owned()).or_insert_with(|| {
                let values = self.all_nodes().label(key);
                let mut names: Vec<_> = values.iter().flatten().cloned().collect();
                names.sort_unstable();
                names.dedup();
                let of_node = values
                    .iter()
                    .map(|value| Some(Domain(names.binary_search(value.as_ref()?).ok()? as u32)))
                    .collect();
                Rc::new(Topology { of_node, names })
            });
            topology.clone()
        })
    }
}

impl Topology {
    /// `None` if the node lacks the label.
    pub fn domain(&self, node: Node) -> Option<Domain> {
        self.of_node[node.index()]
    }

    /// How many there are.
    pub fn domains(&self) -> usize {
        self.names.len()
    }

    /// The label's value.
    pub fn name(&self, domain: Domain) -> &str {
        &self.names[domain.0 as usize]
    }
}
