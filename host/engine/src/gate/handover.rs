//! Which of reseat's own taints are due to be lifted.

use foldhash::HashSet;

use super::Gate;
use crate::{object::Handover, snapshot::NodeId};

/// An autoscaler has this many seconds to remove an empty node.
const HANDED_OVER_FOR: u64 = 30 * 60;

impl Gate {
    /// Whether reseat has emptied the node, and still has it tainted.
    pub fn is_emptied(&self, node: NodeId) -> bool {
        let snapshot = self.snapshot();
        (snapshot.node(node).handover).is_some_and(|handover| handover.empties)
            && !snapshot.is_held(node)
    }

    /// The tainted nodes that neither this plan nor a move under way has a use for. It changes the
    /// placement, so it comes last.
    pub fn due_to_lift(&mut self) -> Vec<NodeId> {
        let snapshot = self.snapshot().clone();
        let origins = self
            .departures
            .iter()
            .filter_map(|(pod, _)| snapshot.row(*pod).node);
        let in_use: HashSet<_> = origins
            .chain(self.groups.iter().filter_map(|group| group.aim.node()))
            .collect();
        let mut lifted = Vec::new();
        let mut empty = Vec::new();
        for (id, node) in snapshot
            .nodes
            .iter_enumerated()
            .filter(|(id, _)| !in_use.contains(id))
        {
            let Some(Handover { empties, since }) = node.handover else {
                continue;
            };
            let is_overdue = since.abs_diff(self.conditions.now) >= HANDED_OVER_FOR;
            let frees_room = || {
                snapshot
                    .pods_on(id)
                    .iter()
                    .any(|pod| snapshot.row(*pod).terminating)
            };
            if is_overdue
                || (empties && self.placement.occupancy().expects_any(id))
                || (empties && self.holders(id).next().is_some())
                || (!empties && !frees_room())
            {
                lifted.push(id);
            } else if empties {
                empty.push(id);
            }
        }
        self.lift_for_pending_pods(&mut lifted, empty);
        lifted
    }

    /// Opens only as many nodes as those pods need.
    fn lift_for_pending_pods(&mut self, lifted: &mut Vec<NodeId>, mut empty: Vec<NodeId>) {
        let snapshot = self.snapshot().clone();
        for pod in self.placement.waiting() {
            if empty.is_empty() {
                return;
            }
            let probe = self.placement.probe(pod);
            let fits = |node: &NodeId| probe.misfit(*node).is_none();
            let mut open = snapshot
                .node_ids()
                .filter(|node| snapshot.node(*node).handover.is_none());
            // A replacement's room is reserved, and so looks taken.
            let has_room =
                self.judge.replacements.contains(&Some(pod)) || open.any(|node| fits(&node));
            if !snapshot.pod(pod).is_unschedulable() && has_room {
                continue;
            }
            let node = lifted.iter().copied().find(fits).or_else(|| {
                let node = empty.remove(empty.iter().position(fits)?);
                lifted.push(node);
                Some(node)
            });
            self.placement.relocate(pod, node);
        }
    }
}
