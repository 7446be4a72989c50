//! What must hold for emptying a node to gain anything: that an autoscaler would remove it, and that
//! the room which it uses up is not needed by others.

use super::Gate;
use crate::{
    object::annotation,
    placement::{Occupant, Search},
    snapshot::{NodeId, PodId, Snapshot},
};

const CONTROL_PLANE: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];
/// How many nodes that would take a pod are compared for the fullest.
const PLACES_COMPARED: usize = 32;

/// Why no autoscaler would remove the node, even if every pod that can leave it did.
pub(crate) fn why_kept(snapshot: &Snapshot, id: NodeId, now: i64) -> Option<String> {
    let node = snapshot.node(id);
    if let Some(annotation) = node.opt_out {
        return Some(format!("it has the annotation {annotation}"));
    }
    if CONTROL_PLANE
        .iter()
        .any(|label| node.labels.find(label).is_some())
    {
        return Some("it belongs to the control plane".into());
    }
    let mut pods = snapshot.pods_on(id).iter().map(|pod| snapshot.pod(*pod));
    let pod = pods
        .find(|pod| pod.is_live() && pod.goes_with_its_node() && pod.must_not_be_disrupted(now))?;
    Some(format!(
        "its pod {} has the annotation {}",
        pod.key(),
        annotation::DO_NOT_DISRUPT
    ))
}

/// The room that is held for Pending pods, and for the pods of nodes that somebody else is draining.
#[derive(Debug, Default)]
pub(super) struct OwedRoom {
    /// Set once it is held: the node being drained whose pods it is not held for, if there is one.
    but_for: Option<Option<NodeId>>,
    held: Vec<(Occupant, NodeId)>,
}

impl OwedRoom {
    /// Holds it before pods are moved to empty the node. If that is one being drained, its pods use their own.
    pub fn hold(&mut self, gate: &mut Gate, emptied: NodeId) {
        let snapshot = gate.snapshot().clone();
        let is_drained = |node: &NodeId| snapshot.node(*node).is_being_drained();
        let but_for = Some(emptied).filter(is_drained);
        if self.but_for == Some(but_for) {
            return;
        }
        self.release(gate);
        self.but_for = Some(but_for);
        let (drained, open): (Vec<_>, Vec<_>) = snapshot.node_ids().partition(is_drained);
        let leaving = (drained.into_iter())
            .filter(|node| Some(*node) != but_for)
            .flat_map(|node| gate.holders(node))
            .filter(|pod| gate.is_replaced(*pod));
        // The history holds the room of reseat's own replacements.
        let is_stranger = |pod: &PodId| !gate.judge.replacements.contains(&Some(*pod));
        let waiting = gate.placement.waiting().into_iter().filter(is_stranger);
        let search = Search {
            sample: PLACES_COMPARED,
            ..Search::any_of(&open)
        };
        for pod in Vec::from_iter(waiting.chain(leaving)) {
            let nodes = gate.placement.find_several(pod, search).unwrap_or_default();
            if let Some(fullest) = nodes
                .iter()
                .rfind(|node| **node != emptied)
                .or(nodes.last())
            {
                let occupant = Occupant::replacement(snapshot.row(pod).group);
                gate.placement.reserve(occupant, *fullest, 1);
                self.held.push((occupant, *fullest));
            }
        }
    }

    pub fn release(&mut self, gate: &mut Gate) {
        for (occupant, node) in self.held.drain(..) {
            gate.placement.reserve(occupant, node, -1);
        }
        self.but_for = None;
    }
}
