//! Chooses, for one Pending pod after another, the node on which the fewest pods are in its way.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use reseat_packing::{Amounts, Item, Model, Packer};
use reseat_sdk::{Group, Node, Nodes, Pod};

use crate::waiters::Waiter;

/// How many nodes' pods it tries to place for one Pending pod.
const NODES_TRIED: usize = 24;

/// The moves that open a place for one pod.
pub struct Opening {
    pub pending: Pod,
    pub node: usize,
    /// Positions in the items.
    pub leavers: Vec<usize>,
}

/// What the gate has refused in earlier rounds.
#[derive(Default)]
pub struct Bans {
    pub pods: BTreeSet<Pod>,
    pub places: BTreeSet<(Pod, usize)>,
}

#[derive(Clone)]
pub struct Search<'a> {
    pub packer: Packer<'a>,
    model: &'a Model,
    items: &'a [Item],
    /// For each node, the positions of its pods that may move.
    residents: &'a [Range<usize>],
    /// Whether each item could be asked to leave.
    may_leave: Vec<bool>,
    /// For each node, the room that a Pending pod would find after the openings so far.
    room: Vec<Amounts>,
    bans: &'a Bans,
    most_moves: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        model: &'a Model,
        items: &'a [Item],
        residents: &'a [Range<usize>],
        bans: &'a Bans,
        most_moves: usize,
    ) -> Self {
        let mut bins =
            Vec::from_iter((0..model.nodes.len()).filter(|node| model.takes_pods[*node]));
        // The tightest first, so that large gaps stay whole.
        bins.sort_by(|a, b| {
            model
                .weight(model.free[*a])
                .total_cmp(&model.weight(model.free[*b]))
        });
        let mut fits_somewhere = BTreeMap::<Group, bool>::new();
        let may_leave = items.iter().map(|item| {
            let fits = || bins.iter().rev().any(|bin| model.could_take(*bin, item));
            !bans.pods.contains(&item.pod)
                && !model.lacks_usage_of(item.pod)
                && *fits_somewhere.entry(item.pod.group()).or_insert_with(fits)
        });
        let may_leave = may_leave.collect();
        let room = Vec::from_iter((0..model.nodes.len()).map(|node| model.room(node, 0.0)));
        let lasting = bins.len();
        Self {
            packer: Packer::new(model, items, room, bins, lasting),
            may_leave,
            room: model.free.clone(),
            model,
            items,
            residents,
            bans,
            most_moves,
        }
    }

    /// Opens a place for as many of the pods as it can. If that is too few, it changes nothing and says how many.
    pub fn open_for(&mut self, waiter: &Waiter) -> Result<Vec<Opening>, usize> {
        let before = (waiter.needed > 1).then(|| self.clone());
        let (mut openings, mut stuck) = (Vec::new(), BTreeSet::new());
        for (item, nodes) in &waiter.pods {
            // A sibling would fare no better.
            if !stuck.contains(&item.pod.group()) {
                match self.open(item, nodes) {
                    Some(opening) => openings.push(opening),
                    None => stuck.extend([item.pod.group()]),
                }
            }
        }
        if openings.len() >= waiter.needed {
            return Ok(openings);
        }
        if let Some(before) = before {
            *self = before;
        }
        Err(openings.len())
    }

    /// `nodes` would take the pod if they had the room. `None` if no set of moves helps.
    fn open(&mut self, pending: &Item, nodes: &Nodes) -> Option<Opening> {
        let is_allowed = |node: &usize| {
            self.model.takes_pods[*node] && !self.bans.places.contains(&(pending.pod, *node))
        };
        let mut options = Vec::from_iter(
            nodes
                .iter()
                .map(Node::index)
                .filter(is_allowed)
                .filter_map(|node| {
                    let leavers = self.in_the_way(node, pending.size())?;
                    let weight = self
                        .model
                        .weight(leavers.iter().map(|item| self.items[*item].size()).sum());
                    Some((leavers, weight, node))
                }),
        );
        options.sort_by(|a, b| a.0.len().cmp(&b.0.len()).then(a.1.total_cmp(&b.1)));
        let mut tries = 0..NODES_TRIED;
        for (leavers, _, node) in options {
            if !self.packer.may_vacate(node, &leavers) {
                continue;
            }
            tries.next()?;
            if self.packer.vacate(node, &leavers) {
                self.room[node] -= pending.size();
                for item in &leavers {
                    self.room[node] += self.items[*item].size();
                    self.may_leave[*item] = false;
                }
                return Some(Opening {
                    pending: pending.pod,
                    node,
                    leavers,
                });
            }
        }
        None
    }

    /// Few pods whose going leaves this much room on the node. Each is the one that covers most of what
    /// is still lacking, and among equals the smallest.
    fn in_the_way(&self, node: usize, needed: Amounts) -> Option<Vec<usize>> {
        let size = |item: &usize| self.items[*item].size();
        // An overcommitted resource matters only to a pod that asks for it.
        let lack = Amounts(std::array::from_fn(|at| {
            if needed.0[at] > 0 {
                needed.0[at] - self.room[node].0[at]
            } else {
                0
            }
        }))
        .positive();
        let mut lacking = lack;
        let mut leavers = Vec::new();
        while lacking != Amounts::default() {
            let cover = |item: &usize| -> f64 {
                let covered = lacking - (lacking - size(item)).positive();
                covered
                    .0
                    .iter()
                    .zip(lack.0)
                    .map(|(covered, lack)| *covered as f64 / lack.max(1) as f64)
                    .sum()
            };
            let choices = self.residents[node]
                .clone()
                .filter(|item| self.may_leave[*item] && !leavers.contains(item));
            let scored = choices.map(|item| (cover(&item), -self.model.weight(size(&item)), item));
            let (covered, _, item) = scored.max_by(|a, b| {
                a.0.total_cmp(&b.0)
                    .then(a.1.total_cmp(&b.1))
                    .then(b.2.cmp(&a.2))
            })?;
            if covered == 0.0 || leavers.len() == self.most_moves {
                return None;
            }
            leavers.push(item);
            lacking = (lacking - size(&item)).positive();
        }
        // A later choice may have made an earlier one needless.
        for at in (0..leavers.len()).rev() {
            if (leavers.iter().map(size).sum::<Amounts>() - size(&leavers[at])).covers(&lack) {
                leavers.remove(at);
            }
        }
        Some(leavers)
    }
}
