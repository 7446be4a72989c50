//! Which nodes a pod's node rules admit.
//!
//! A rule reads a few labels, and nodes that agree on those get the same answer. So rules are
//! judged once for each cell of alike nodes, and equal answers share one set. A cluster in which
//! every pod has rules of its own then costs no more than one with a few pools.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::{HashMap, HashSet};

use super::domains::Domains;
use crate::{
    base::text::{Shared, Text},
    object::{Node, NodeRules, NodeTerm},
    snapshot::{ById, NodeId, Numbering, Snapshot},
};

const MOST_RULES_KEPT: usize = 14_000;

/// Nodes grouped by whatever a rule can tell apart.
#[derive(Debug)]
pub struct Cells {
    of_node: ById<NodeId, u32>,
    /// One node of each cell.
    samples: Vec<NodeId>,
}

impl Cells {
    fn by<'a, K: Hash + Eq>(snapshot: &'a Snapshot, trait_of: impl Fn(&'a Node) -> K) -> Self {
        let mut numbering = Numbering::default();
        let mut samples = Vec::new();
        let of_node = ById::from_iter(snapshot.node_ids().map(|node| {
            let cell = numbering.of(trait_of(snapshot.node(node)));
            if cell as usize == samples.len() {
                samples.push(node);
            }
            cell
        }));
        Self { of_node, samples }
    }

    pub fn count(&self) -> usize {
        self.samples.len()
    }

    pub fn of(&self, node: NodeId) -> u32 {
        self.of_node[node]
    }

    fn judge<T>(&self, snapshot: &Snapshot, rule: impl Fn(&Node) -> T) -> Vec<T> {
        self.samples
            .iter()
            .map(|node| rule(snapshot.node(*node)))
            .collect()
    }
}

/// A set of nodes. Sets with equal ids are equal.
#[derive(Clone, Debug)]
pub struct NodeSet {
    pub id: u32,
    cells: Arc<Cells>,
    members: Arc<[bool]>,
}

impl NodeSet {
    pub fn contains(&self, node: NodeId) -> bool {
        self.members[self.cells.of(node) as usize]
    }
}

/// How one set of node rules sees the cluster.
#[derive(Clone, Debug)]
pub struct NodeClass {
    /// Equal when all of the below and the preferences are.
    pub id: u32,
    /// The nodes that meet the node selector and required affinity.
    pub allowed: NodeSet,
    /// The nodes whose taints are tolerated.
    pub tolerated: NodeSet,
    /// Whether a cordon is.
    pub tolerates_cordon: bool,
}

/// The label keys that some terms read, and whether they read the node's name.
type Reading = (Vec<Text>, bool);

/// The cells that have been asked for. They outlast a plan, which the ids of sets and classes must not:
/// those follow the order of asking.
#[derive(Debug)]
struct AllCells {
    keys_in_use: HashSet<Text>,
    by_taints: Arc<Cells>,
    by_labels: Mutex<HashMap<Reading, Arc<Cells>>>,
}

impl AllCells {
    fn new(snapshot: &Snapshot) -> Self {
        let labels = snapshot.nodes.iter().flat_map(|node| node.labels.iter());
        let keys = HashSet::from_iter(labels.map(|(key, _)| key));
        Self {
            keys_in_use: keys.into_iter().cloned().collect(),
            by_taints: Arc::new(Cells::by(snapshot, |node| &node.taints)),
            by_labels: Mutex::default(),
        }
    }
}

#[derive(Debug)]
pub struct NodeSets {
    cells: Arc<AllCells>,
    by_key: HashMap<Text, Arc<Domains>>,
    sets: HashMap<(Option<Reading>, Vec<bool>), NodeSet>,
    class_ids: Numbering<(u32, u32, bool, Reading, Vec<i32>)>,
    /// By their ids.
    classes: Vec<NodeClass>,
    class_of: HashMap<Shared<NodeRules>, u32>,
}

impl NodeSets {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            cells: snapshot.of_nodes.get(|| AllCells::new(snapshot)),
            by_key: HashMap::default(),
            sets: HashMap::default(),
            class_ids: Numbering::default(),
            classes: Vec::new(),
            class_of: HashMap::default(),
        }
    }

    pub fn class(&mut self, snapshot: &Snapshot, rules: &Shared<NodeRules>) -> NodeClass {
        if let Some(id) = self.class_of.get(rules) {
            return self.classes[*id as usize].clone();
        }
        let mut required = self.reading(
            rules.selector.iter().map(|(key, _)| key),
            rules.required.iter().flatten(),
        );
        required.1 |= !rules.node_name.is_empty();
        let cells = self.cells(snapshot, &required);
        let allowed = self.set(
            Some(required),
            cells.judge(snapshot, |node| rules.allow(node)),
            &cells,
        );
        let cells = self.cells.by_taints.clone();
        let tolerated = self.set(
            None,
            cells.judge(snapshot, |node| rules.tolerate(node)),
            &cells,
        );
        let preferred = self.reading([].into_iter(), rules.preferred.iter().map(|(_, term)| term));
        let scores = self
            .cells(snapshot, &preferred)
            .judge(snapshot, |node| rules.preference(node));
        let tolerates_cordon = rules.tolerate_cordon();
        let id = self.class_ids.of((
            allowed.id,
            tolerated.id,
            tolerates_cordon,
            preferred,
            scores,
        ));
        let class = NodeClass {
            id,
            allowed,
            tolerated,
            tolerates_cordon,
        };
        if id as usize == self.classes.len() {
            self.classes.push(class.clone());
        }
        // Each pod may have rules of its own.
        if self.class_of.len() == MOST_RULES_KEPT {
            self.class_of.clear();
        }
        self.class_of.insert(rules.clone(), id);
        class
    }

    pub fn domains(&mut self, snapshot: &Snapshot, key: &Text) -> Arc<Domains> {
        let domains = self.by_key.entry(key.clone());
        domains
            .or_insert_with(|| Arc::new(Domains::new(snapshot, key)))
            .clone()
    }

    /// By the value of one label. Nodes without it share a cell.
    pub fn cells_of_key(&mut self, snapshot: &Snapshot, key: &Text) -> Arc<Cells> {
        self.cells(snapshot, &(vec![key.clone()], false))
    }

    /// The nodes that have the label.
    pub fn having(&mut self, snapshot: &Snapshot, key: &Text) -> NodeSet {
        let reading = (vec![key.clone()], false);
        let cells = self.cells(snapshot, &reading);
        let members = cells.judge(snapshot, |node| node.labels.get(key).is_some());
        self.set(Some(reading), members, &cells)
    }

    fn reading<'a>(
        &self,
        keys: impl Iterator<Item = &'a Text>,
        terms: impl Iterator<Item = &'a NodeTerm> + Clone,
    ) -> Reading {
        let keys = keys.chain(
            terms
                .clone()
                .flat_map(|term| &term.match_expressions)
                .map(|rule| &rule.key),
        );
        let mut keys: Vec<_> = keys
            .filter(|key| self.cells.keys_in_use.contains(key))
            .cloned()
            .collect();
        keys.sort_unstable();
        keys.dedup();
        (
            keys,
            terms.clone().any(|term| !term.match_fields.is_empty()),
        )
    }

    fn cells(&self, snapshot: &Snapshot, reading: &Reading) -> Arc<Cells> {
        let known = self.cells.by_labels.lock();
        let mut known = known.unwrap_or_else(PoisonError::into_inner);
        if let Some(cells) = known.get(reading) {
            return cells.clone();
        }
        let (keys, by_name) = reading;
        let cells = Cells::by(snapshot, |node| {
            (
                Vec::from_iter(keys.iter().map(|key| node.labels.get(key))),
                by_name.then_some(&node.name),
            )
        });
        known
            .entry(reading.clone())
            .or_insert(Arc::new(cells))
            .clone()
    }

    fn set(&mut self, reading: Option<Reading>, members: Vec<bool>, cells: &Arc<Cells>) -> NodeSet {
        let id = self.sets.len() as u32;
        let entry = self.sets.entry((reading, members));
        entry
            .or_insert_with_key(|(_, members)| NodeSet {
                id,
                cells: cells.clone(),
                members: members.as_slice().into(),
            })
            .clone()
    }
}
