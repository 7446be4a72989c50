//! Drains the nodes that carry a label, each whole or not at all.

use reseat_sdk::{Cluster, Node, Nodes, Plan, Refusal, Result, Strategy, Trait};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct DrainNode {
    /// The key of the label that marks a node.
    label: String,
}

fn drain(plan: &mut Plan, node: Node, targets: &Nodes) -> std::result::Result<(), Refusal> {
    let mut group = plan.empty_node(node, None)?;
    for pod in node.holders().iter() {
        // A refusal drops the group, which takes back the moves before it.
        group.move_to(pod, targets, "its node is marked to be drained")?;
    }
    group.commit()
}

impl Strategy for DrainNode {
    const NAME: &str = "DrainNode";
    const SUMMARY: &str = "Drains marked nodes, each whole or not at all";
    const TRAITS: &[Trait] = &[Trait::ProposesGroups];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let (marked, others): (Vec<_>, Vec<_>) = cluster
            .nodes()
            .iter()
            .partition(|node| node.label(&self.label).is_some());
        let targets = Nodes::from_iter(others);
        for node in marked {
            if let Err(refusal) = drain(plan, node, &targets) {
                cluster.note(format!("{} stays as it is: {refusal}", node.name()));
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(DrainNode);
