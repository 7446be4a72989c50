//! Whether a pod's own preferences would draw its replacement back to the node that it left.

use super::Placement;
use crate::snapshot::{NodeId, PodId};

/// The scheduler's weights for preferred node affinity, preferred pod affinity and soft taints.
const WEIGHTS: [f64; 3] = [2.0, 2.0, 3.0];
/// Resources have a weight of 1, and a better node is seldom more than half a node emptier.
const DECISIVE: f64 = 0.5;

impl Placement {
    /// Those of `nodes` that the replacement would not pass over for the pod's own node.
    /// `None` if that is all of them.
    pub fn not_passed_over(&mut self, pod: PodId, nodes: &[NodeId]) -> Option<Vec<NodeId>> {
        let snapshot = self.snapshot.clone();
        let template = snapshot.template(pod);
        let rules = &template.node_rules;
        let own = snapshot.row(pod).node?;
        let has_preferences = rules.preference(snapshot.node(own)) > 0
            || template
                .pod_rules
                .terms
                .iter()
                .any(|term| term.weight.is_some());
        if !(has_preferences || self.has_soft_taints) || self.probe(pod).misfit(own).is_some() {
            return None;
        }
        let terms = self
            .neighbours
            .preferences(&snapshot, &mut self.sets, &self.occupancy, pod);
        let scores = |id: NodeId| {
            let near = terms.iter().map(|(counts, weight)| {
                let counts = if snapshot.group(pod).is_replaced_at_once() {
                    counts.with_it()
                } else {
                    *counts
                };
                f64::from(*weight) * f64::from(counts.at(id).unwrap_or(0))
            });
            let node = snapshot.node(id);
            [
                rules.preference(node).into(),
                near.sum(),
                -(rules.soft_taints(node) as f64),
            ]
        };
        let home = scores(own);
        let pull_from = |node: NodeId| -> f64 {
            let pairs = home.into_iter().zip(scores(node)).zip(WEIGHTS);
            pairs
                .map(|((home, away), weight)| {
                    weight * (home - away) / home.abs().max(away.abs()).max(1.0)
                })
                .sum()
        };
        let kept: Vec<_> = nodes
            .iter()
            .copied()
            .filter(|node| pull_from(*node) < DECISIVE)
            .collect();
        (kept.len() < nodes.len()).then_some(kept)
    }
}
