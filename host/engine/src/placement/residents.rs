//! Judges anti-affinity by looking at the pods near a node, for the terms that are too broad to count for.

use super::{Occupancy, repellers::Repellers};
use crate::{
    object::AffinityTerm,
    snapshot::{ById, GroupId, NodeId, Snapshot},
};

/// How many occupants of each group are on each node, kept current as pods move.
#[derive(Debug)]
pub struct Residents {
    on: ById<NodeId, Vec<(GroupId, i32)>>,
    /// How much of the occupancy's log is counted.
    seen: usize,
}

impl Residents {
    pub fn new(snapshot: &Snapshot, occupancy: &Occupancy) -> Self {
        let mut this = Self {
            on: vec![Vec::new(); snapshot.nodes.len()].into(),
            seen: occupancy.log.len(),
        };
        for group in snapshot.groups.keys() {
            for (node, _) in occupancy.occupants(snapshot, group, None) {
                this.change(node, group, 1);
            }
        }
        this
    }

    pub fn catch_up(&mut self, occupancy: &Occupancy) {
        for change in &occupancy.log[self.seen..] {
            self.change(change.node, change.occupant.group, change.by);
        }
        self.seen = occupancy.log.len();
    }

    fn change(&mut self, node: NodeId, group: GroupId, by: i32) {
        match self.on[node].iter_mut().find(|(known, _)| *known == group) {
            Some((_, count)) => *count += by,
            None => self.on[node].push((group, by)),
        }
    }
}

/// Ready to judge nodes for one pod.
#[derive(Clone)]
pub struct Scan<'a> {
    snapshot: &'a Snapshot,
    repellers: &'a Repellers,
    residents: &'a Residents,
    group: GroupId,
    /// The group's scanned terms, each with its key.
    terms: Vec<(&'a AffinityTerm, usize)>,
    /// Where one occupant of the group does not count, as it is the pod that goes.
    left: Option<NodeId>,
}

impl<'a> Scan<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        repellers: &'a Repellers,
        residents: &'a Residents,
        group: GroupId,
        left: Option<NodeId>,
    ) -> Self {
        Self {
            snapshot,
            repellers,
            residents,
            group,
            terms: repellers.scanned(snapshot, group).collect(),
            left,
        }
    }

    fn near(&self, node: NodeId, key: usize) -> impl Iterator<Item = GroupId> {
        self.repellers.scanned_domains[key]
            .around(node)
            .iter()
            .flat_map(move |node| {
                let is_there = move |(group, count): &&(GroupId, i32)| {
                    *count > i32::from(*group == self.group && self.left == Some(*node))
                };
                self.residents.on[*node]
                    .iter()
                    .filter(is_there)
                    .map(|(group, _)| *group)
            })
    }

    /// Whether one of the pod's terms matches a pod near the node.
    pub fn repels_a_resident(&self, node: NodeId) -> bool {
        self.terms.iter().any(|(term, key)| {
            self.near(node, *key)
                .any(|other| self.snapshot.term_matches(term, other))
        })
    }

    /// Whether a term of a pod near the node matches this one.
    pub fn is_repelled(&self, node: NodeId) -> bool {
        (0..self.repellers.scanned_domains.len()).any(|key| {
            let mut terms = self
                .near(node, key)
                .flat_map(|other| self.repellers.scanned(self.snapshot, other));
            terms.any(|(term, its_key)| {
                its_key == key && self.snapshot.term_matches(term, self.group)
            })
        })
    }

    /// Whether the pod that goes would repel its own replacement.
    pub fn leaves_one_out(&self) -> bool {
        self.left.is_some()
            && self
                .terms
                .iter()
                .any(|(term, _)| self.snapshot.term_matches(term, self.group))
    }

    /// As it is while that pod still terminates.
    pub fn with_it(&self) -> Self {
        Self {
            left: None,
            ..self.clone()
        }
    }
}
