//! Keeps a move from bringing all replicas of a workload onto one node, or into one zone.

use super::Gate;
use crate::{
    base::text::Text,
    object::Node,
    placement::Search,
    snapshot::{NodeId, PodId, Snapshot},
};

/// Where all other replicas of a pod's workload are, and the pod is not.
#[derive(Clone, Copy, Default)]
struct Crowd<'a> {
    node: Option<NodeId>,
    zone: Option<&'a Text>,
}

fn zone(snapshot: &Snapshot, node: NodeId) -> Option<&Text> {
    snapshot.node(node).labels.find(Node::ZONE)
}

impl Crowd<'_> {
    /// Two on its node, one elsewhere in its zone, and otherwise none.
    fn closeness(self, snapshot: &Snapshot, node: NodeId) -> u8 {
        if self.node == Some(node) {
            2
        } else {
            u8::from(self.zone.is_some() && self.zone == zone(snapshot, node))
        }
    }
}

impl Gate {
    fn crowd<'a>(&self, snapshot: &'a Snapshot, pod: PodId) -> Option<Crowd<'a>> {
        let own = snapshot
            .row(pod)
            .node
            .filter(|_| snapshot.pod(pod).is_a_replica())?;
        let (_, replicas) = self.conditions.census.workload(pod)?;
        let others = (replicas.groups.iter())
            .flat_map(|group| snapshot.pods_of(*group))
            .filter(|other| **other != pod && snapshot.row(**other).is_live())
            .filter_map(|other| self.placement.occupancy().location(*other));
        let first = others.clone().next()?;
        let crowd = Crowd {
            node: Some(first)
                .filter(|first| *first != own && others.clone().all(|node| node == *first)),
            zone: zone(snapshot, first).filter(|first| {
                Some(*first) != zone(snapshot, own)
                    && others
                        .clone()
                        .all(|node| zone(snapshot, node) == Some(first))
            }),
        };
        (crowd.node.is_some() || crowd.zone.is_some()).then_some(crowd)
    }

    /// Whether steering the pod to the node would bring all replicas of its workload together.
    pub fn gathers(&self, pod: PodId, node: NodeId) -> bool {
        let snapshot = self.snapshot();
        self.conditions.policy.moves.steer
            && (self.crowd(snapshot, pod)).is_some_and(|crowd| crowd.closeness(snapshot, node) > 0)
    }

    /// Of the nodes that `search` has `found`, or else of others that it allows, those that keep the
    /// replicas farthest apart. Where a policy empties nodes, none is taken into use for that.
    pub(super) fn apart(
        &mut self,
        pod: PodId,
        search: Search<'_>,
        found: Vec<NodeId>,
    ) -> Vec<NodeId> {
        let snapshot = self.snapshot().clone();
        let Some(crowd) = self.crowd(&snapshot, pod) else {
            return found;
        };
        let packs = self.conditions.policy.packs();
        for most in 0..2 {
            let serves = |node: &NodeId| {
                let is_in_use = || {
                    self.placement.occupancy().expects_any(*node)
                        || self.holders(*node).next().is_some()
                };
                crowd.closeness(&snapshot, *node) <= most && (!packs || is_in_use())
            };
            let among_found = Vec::from_iter(found.iter().copied().filter(serves));
            if !among_found.is_empty() {
                return among_found;
            }
            let nodes = &Vec::from_iter(search.nodes.iter().copied().filter(serves));
            let list_id = None;
            if let Ok(others) = self.placement.find_several(
                pod,
                Search {
                    nodes,
                    list_id,
                    ..search
                },
            ) {
                return others;
            }
        }
        found
    }
}
