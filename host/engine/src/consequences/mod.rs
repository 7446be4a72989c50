//! What a plan, or a run of plans, does to workloads and nodes.

mod gains;
mod json;
mod nodes;
mod pools;
mod savings;
mod workloads;

pub use gains::gains;
pub use json::PlanJson;
pub use nodes::{NodeChange, NodeFate, NodeLoad, Shares, Used};
pub use pools::{Distribution, PoolChange};
pub use savings::{PinnedNode, Rate, Savings, money};
use serde::Serialize;
pub(crate) use workloads::Tolls;
pub use workloads::WorkloadLoss;

use crate::{decision::Aim, plan::Plan};

/// The workloads, nodes and pools of a cluster, before and after.
#[derive(Debug, Serialize)]
pub struct Consequences {
    /// Those that lose a pod, by name.
    pub workloads: Vec<WorkloadLoss>,
    /// All of them, by name.
    pub nodes: Vec<NodeChange>,
    /// By name.
    pub pools: Vec<PoolChange>,
    /// `None` unless the policy empties nodes, or names prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub savings: Option<Savings>,
    /// The nodes that its strategies could not empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<PinnedNode>,
}

impl Consequences {
    /// Nodes are pooled by their value of the label `group_by`, or else by what keeps pods off them.
    pub fn of(plan: &Plan, group_by: Option<&str>) -> Self {
        let mut losses = Tolls::default();
        losses.add(plan, &Vec::from_iter(&plan.evictions));
        Self::new(plan, losses, nodes::through(plan, group_by))
    }

    /// For a run of plans from `first` to `last`, which have the same nodes.
    pub(crate) fn between(
        first: &Plan,
        last: &Plan,
        losses: Tolls,
        group_by: Option<&str>,
    ) -> Self {
        Self::new(last, losses, nodes::between(first, last, group_by))
    }

    fn new(last: &Plan, losses: Tolls, mut nodes: Vec<NodeChange>) -> Self {
        for (id, node) in last.snapshot.node_ids().zip(&mut nodes) {
            node.leaving = losses.leaving.get(&id).copied().unwrap_or(0);
            node.arriving = (node.pods_expected + node.leaving).saturating_sub(node.pods);
        }
        let mut aims = last.groups.iter().map(|group| group.aim);
        let is_about_cost = last.policy.packs()
            || last.policy.prices.is_some()
            || aims.any(|aim| matches!(aim, Aim::Empties(..)));
        Self {
            savings: is_about_cost.then(|| Savings::of(&nodes, &last.currency())),
            pinned: savings::pinned(last, &nodes),
            workloads: losses.into_entries(),
            pools: pools::of(&nodes),
            nodes,
        }
    }

    /// The workloads that drop to no Ready pod, or lose work.
    pub fn outages(&self) -> impl Iterator<Item = &WorkloadLoss> {
        self.workloads.iter().filter(|loss| loss.is_outage())
    }

    /// Forgets the workloads of every other namespace.
    pub fn keep_namespace(&mut self, namespace: &str) {
        self.workloads
            .retain(|loss| loss.workload.namespace == namespace);
    }
}
