//! One pod's rules, put to one node at a time.

use std::cell::OnceCell;

use super::{
    Misfit, NodeClass, NodeUsage, Occupancy, UsageRule, devices, neighbours, occupancy::Demand,
    platform::Platform, volumes,
};
use crate::snapshot::{NodeId, PodId, Snapshot};

/// One pod's rules, ready to judge nodes.
pub struct Probe<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) occupancy: &'a Occupancy,
    pub(super) pod: PodId,
    pub(super) class: NodeClass,
    pub(super) platform: Platform<'a>,
    pub(super) demand: Demand,
    /// What the replacement needs on top of the room that the pod leaves.
    pub(super) growth: Demand,
    pub(super) volumes: Option<volumes::View<'a>>,
    pub(super) devices: Option<devices::View<'a>>,
    pub(super) neighbours: neighbours::View<'a>,
    /// As a replacement finds them that is created while the pod terminates, if that differs.
    pub(super) early_neighbours: Option<neighbours::View<'a>>,
    /// As a surged replacement finds them.
    pub(super) surge_neighbours: Option<neighbours::View<'a>>,
    pub(super) usage: Option<&'a NodeUsage>,
    pub(super) lands_early: OnceCell<bool>,
}

impl Probe<'_> {
    /// The first filter that the node fails, or `None` if the pod fits.
    pub fn misfit(&self, node: NodeId) -> Option<Misfit> {
        let is_own = self.occupancy.location(self.pod) == Some(node);
        let demand = if is_own { &self.growth } else { &self.demand };
        self.misfit_among(node, demand, &self.neighbours)
            .or_else(|| {
                if let Some(beside) = &self.surge_neighbours {
                    return beside.misfit(node).map(|_| Misfit::BesidePredecessor);
                }
                let early = self.early_neighbours.as_ref()?;
                (early.misfit(node).is_some() && self.lands_early(early))
                    .then_some(Misfit::Predecessor)
            })
    }

    /// As [`Self::misfit`], for a node that reseat would choose. Nobody chooses one for a pod that waits.
    pub fn unsuitable(&self, node: NodeId, rule: UsageRule) -> Option<Misfit> {
        self.misfit(node).or_else(|| {
            let own = self.snapshot.row(self.pod).node?;
            (self.usage.filter(|_| own != node)?).misfit(self.snapshot, self.pod, node, rule)
        })
    }

    /// Whether the node would take the pod if it had the room. The devices that pods hold count as room.
    pub fn fits_but_for_room(&self, node: NodeId) -> bool {
        match self.misfit_among(node, &Demand::new(), &self.neighbours) {
            Some(Misfit::Devices) => (self.devices.iter()).all(|devices| devices.fits_alone(node)),
            misfit => misfit.is_none(),
        }
    }

    /// Whether some node takes the replacement at once. If none does, it waits until the pod has gone.
    fn lands_early(&self, early: &neighbours::View<'_>) -> bool {
        let own = self.occupancy.location(self.pod);
        let has_ports = !self
            .snapshot
            .newcomer(self.pod)
            .traits
            .host_ports
            .is_empty();
        *self.lands_early.get_or_init(|| {
            let mut nodes = self
                .snapshot
                .node_ids()
                .filter(|node| !(has_ports && Some(*node) == own));
            nodes.any(|node| self.misfit_among(node, &self.demand, early).is_none())
        })
    }

    fn misfit_among(
        &self,
        id: NodeId,
        demand: &Demand,
        neighbours: &neighbours::View<'_>,
    ) -> Option<Misfit> {
        let node = self.snapshot.node(id);
        if !node.ready {
            Some(Misfit::NotReady)
        } else if node.unschedulable && !self.class.tolerates_cordon {
            Some(Misfit::Cordoned)
        } else if self.occupancy.is_closed(id) && !self.snapshot.pod(self.pod).node.is_empty() {
            // For a pod that waits, reseat would lift its taint.
            Some(Misfit::Closed)
        } else if self.occupancy.is_starting(id) && !self.snapshot.pod(self.pod).node.is_empty() {
            Some(Misfit::Starting)
        } else if !self.class.tolerated.contains(id) {
            Some(Misfit::Taint)
        } else if !self.class.allowed.contains(id) {
            Some(Misfit::NodeRules)
        } else if let Some(misfit) = self.platform.misfit(node) {
            Some(misfit)
        } else if self.has_port_in_use(id) {
            Some(Misfit::HostPort)
        } else if let Some(column) = self.occupancy.lacks(id, demand) {
            Some(Misfit::Lacks(column))
        } else if let Some(misfit) = self.volumes.as_ref().and_then(|volumes| volumes.misfit(id)) {
            Some(misfit)
        } else if let Some(misfit) = neighbours.misfit(id) {
            Some(misfit)
        } else {
            self.devices
                .as_ref()
                .is_some_and(|devices| !devices.fits(id))
                .then_some(Misfit::Devices)
        }
    }

    fn has_port_in_use(&self, node: NodeId) -> bool {
        let Self {
            snapshot,
            occupancy,
            pod,
            ..
        } = *self;
        snapshot.newcomer(pod).traits.host_ports.iter().any(|port| {
            let others = occupancy.equipped_beside(snapshot, node, pod);
            others
                .flat_map(|group| &snapshot.groups[group].template.traits.host_ports)
                .any(|used| port.clashes(used))
        })
    }

    /// How full the node would be with the pod, in millionths.
    pub fn load(&self, node: NodeId) -> i64 {
        self.occupancy.load(node, &self.demand)
    }
}
