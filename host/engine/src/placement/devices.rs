//! The rule for resource claims: whether a node has free devices for a new pod's own claims.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::{
    Occupancy,
    device_stock::{Holder, Need, Offered, Stock},
};
use crate::{
    object::{DeviceClaim, NodeRules, Template},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

fn named_claims(template: &Template) -> impl Iterator<Item = &DeviceClaim> {
    template
        .traits
        .device_claims
        .iter()
        .filter(|claim| claim.template.is_empty())
}

/// The cluster's devices, indexed when a pod first claims one.
#[derive(Debug, Default)]
pub struct Devices(OnceLock<Stock>);

impl Offered {
    /// Whether no claim holds it, as the plan so far leaves things.
    pub fn is_free(&self, occupancy: &Occupancy) -> bool {
        match self.holder {
            Holder::Nobody => true,
            Holder::Pod(holder) => occupancy.has_left(holder),
            Holder::Claim => false,
        }
    }
}

impl Stock {
    /// The group of each occupant of the node that has yet to get its devices, apart from `pod`.
    pub fn unserved(
        &self,
        snapshot: &Snapshot,
        occupancy: &Occupancy,
        node: NodeId,
        pod: Option<PodId>,
    ) -> Vec<GroupId> {
        let mut groups: Vec<_> = occupancy.equipped_beside(snapshot, node, pod).collect();
        let is_served = |other: &&PodId| {
            Some(**other) != pod && self.served.contains(other) && occupancy.is_at_home(**other)
        };
        for served in snapshot.pods_on(node).iter().filter(is_served) {
            if let Some(at) = groups
                .iter()
                .position(|group| *group == snapshot.row(*served).group)
            {
                groups.remove(at);
            }
        }
        groups
    }
}

impl Devices {
    pub fn stock(&self, snapshot: &Snapshot) -> &Stock {
        self.0.get_or_init(|| Stock::new(snapshot))
    }

    /// Ready to judge nodes for the pod's replacement. `None` if it claims no device.
    pub fn view<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        occupancy: &'a Occupancy,
        pod: PodId,
    ) -> Option<View<'a>> {
        let template = snapshot.template(pod);
        if template.traits.device_claims.is_empty() {
            return None;
        }
        let stock = self.stock(snapshot);
        let mut view = View {
            snapshot,
            occupancy,
            stock,
            pod,
            is_impossible: false,
            is_unknown: false,
            reaches: Vec::new(),
        };
        for need in stock.needs_of(template) {
            view.is_impossible |= matches!(need, Need::Impossible);
            view.is_unknown |= matches!(need, Need::Unknown);
        }
        // A named claim keeps its devices while the pod terminates, so the replacement follows them.
        for named in named_claims(template) {
            let claim = snapshot
                .inventory
                .resource_claims
                .get(&template.key_of(&named.claim));
            // A pod that waits has yet to show that its claim exists.
            view.is_impossible |= claim.map_or(snapshot.pod(pod).node.is_empty(), |claim| {
                claim.is_being_deleted
            });
            match claim.and_then(|claim| claim.allocation.as_ref()) {
                Some(allocation) => view.reaches.push(&allocation.reach),
                None => view.is_unknown = true,
            }
        }
        Some(view)
    }
}

pub struct View<'a> {
    snapshot: &'a Snapshot,
    occupancy: &'a Occupancy,
    stock: &'a Stock,
    pod: PodId,
    is_impossible: bool,
    /// Whether one of the claims cannot be judged.
    pub is_unknown: bool,
    reaches: Vec<&'a NodeRules>,
}

impl View<'_> {
    pub fn fits(&self, node: NodeId) -> bool {
        let own = self.snapshot.row(self.pod).group;
        if !self.reaches(node) {
            return false;
        }
        let is_free = |offered: &Offered| {
            offered.holder == Holder::Pod(self.pod) || offered.is_free(self.occupancy)
        };
        let mut assignment = Assignment::default();
        for group in (self.stock).unserved(self.snapshot, self.occupancy, node, Some(self.pod)) {
            self.assign(group, node, &is_free, &mut assignment);
        }
        self.assign(own, node, &is_free, &mut assignment)
    }

    /// Whether the node would do if no other pod had claims on it.
    pub fn fits_alone(&self, node: NodeId) -> bool {
        let own = self.snapshot.row(self.pod).group;
        let is_free = |offered: &Offered| offered.holder != Holder::Claim;
        self.reaches(node) && self.assign(own, node, &is_free, &mut Assignment::default())
    }

    fn reaches(&self, node: NodeId) -> bool {
        let mut reaches = self.reaches.iter();
        !self.is_impossible && reaches.all(|reach| reach.allow(self.snapshot.node(node)))
    }

    /// Gives one pod of the group its devices, and says whether there were enough. What earlier
    /// pods got is final, as the scheduler never takes a device back.
    fn assign(
        &self,
        group: GroupId,
        node: NodeId,
        is_free: &dyn Fn(&Offered) -> bool,
        assignment: &mut Assignment,
    ) -> bool {
        let on_node = self.stock.by_node.get(&node).map_or(&[][..], Vec::as_slice);
        assignment.settle();
        let mut wants = self.stock.wants_of(&self.snapshot.groups[group].template);
        let is_usable = |at: &usize| {
            let offered = &self.stock.offered[*at];
            !offered.device.is_tainted && is_free(offered)
        };
        wants.all(|want| {
            let matching = on_node.iter().copied().filter(|at| want.accepts[*at]);
            let count = want
                .count
                .map_or(matching.clone().count().max(1), |count| count as usize);
            let free: Arc<[usize]> = matching.filter(is_usable).collect();
            (0..count).all(|_| assignment.add(free.clone()))
        })
    }
}

/// A matching of wanted devices to offered ones.
#[derive(Default)]
struct Assignment {
    /// For each wanted device of the pod in hand, those that would do.
    options: Vec<Arc<[usize]>>,
    /// For each device given to that pod, the position in `options` that it serves.
    serves: HashMap<usize, usize>,
    /// Those that earlier pods got.
    taken: HashSet<usize>,
}

impl Assignment {
    fn settle(&mut self) {
        self.taken
            .extend(self.serves.drain().map(|(device, _)| device));
        self.options.clear();
    }

    fn add(&mut self, options: Arc<[usize]>) -> bool {
        self.options.push(options);
        self.serve(self.options.len() - 1, &mut self.taken.clone())
    }

    /// Finds a device for one want, moving the pod's other wants aside if that helps.
    fn serve(&mut self, want: usize, tried: &mut HashSet<usize>) -> bool {
        let options = self.options[want].clone();
        let unused = options
            .iter()
            .find(|device| !tried.contains(device) && !self.serves.contains_key(device));
        let found = unused.or_else(|| {
            options.iter().find(|device| {
                tried.insert(**device)
                    && self
                        .serves
                        .get(device)
                        .copied()
                        .is_some_and(|other| self.serve(other, tried))
            })
        });
        self.serves.extend(found.map(|device| (*device, want)));
        found.is_some()
    }
}
