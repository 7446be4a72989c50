//! The `nodes` interface.

use reseat_engine::{
    base::text::Text,
    object::{Node, needs::Need},
};
use wasmtime::Result;

use super::convert::{pairs, read_selector, write_conditions};
use crate::{
    bindings::reseat::plugin::{nodes, types},
    state::{State, write_ids},
};

impl State {
    fn node(&self, node: u32) -> Result<&Node> {
        Ok(self.snapshot()?.node(self.node_id(node)?))
    }

    fn each_node(&self, nodes: Vec<u32>) -> Result<impl Iterator<Item = &Node> + Clone> {
        let snapshot = self.snapshot()?;
        Ok(self
            .node_ids(nodes)?
            .into_iter()
            .map(|node| snapshot.node(node)))
    }
}

impl nodes::Host for State {
    fn all(&mut self) -> Result<Vec<nodes::Node>> {
        let gate = self.gate()?;
        Ok(Vec::from_iter(gate.snapshot().nodes.iter_enumerated().map(
            |(id, node)| nodes::Node {
                id: id.0,
                created: node.created,
                ready: node.ready,
                unschedulable: node.unschedulable,
                in_scope: gate.node_in_scope(id),
            },
        )))
    }

    fn matching(&mut self, nodes: Vec<u32>, selector: types::Selector) -> Result<Vec<u32>> {
        let snapshot = self.snapshot()?;
        let selector = read_selector(selector)?;
        Ok(write_ids(self.node_ids(nodes)?.into_iter().filter(
            |node| selector.matches(&snapshot.node(*node).labels),
        )))
    }

    fn label(&mut self, nodes: Vec<u32>, key: String) -> Result<Vec<Option<String>>> {
        let key = Text::from(key);
        self.reply(
            self.each_node(nodes)?
                .map(|node| node.labels.get(&key).map(Text::as_str)),
        )
    }

    fn allocatable(&mut self, nodes: Vec<u32>, resource: String) -> Result<Vec<Option<i64>>> {
        let resource = Text::from(resource);
        let gate = self.gate()?;
        let of = |node| {
            let listed = || gate.snapshot().node(node).allocatable.get(&resource);
            gate.occupancy()
                .allocatable(node, &resource)
                .or_else(listed)
        };
        Ok(self.node_ids(nodes)?.into_iter().map(of).collect())
    }

    fn requested(&mut self, nodes: Vec<u32>, resource: String) -> Result<Vec<i64>> {
        let occupancy = self.gate()?.occupancy();
        let resource = Text::from(resource);
        Ok(self
            .node_ids(nodes)?
            .iter()
            .map(|node| occupancy.requested(*node, &resource))
            .collect())
    }

    fn field(&mut self, nodes: Vec<u32>, pointer: String) -> Result<Vec<Option<String>>> {
        self.asked(
            |needs| needs.node_fields.contains(&pointer),
            Need::NodeField(&pointer),
        )?;
        self.reply(
            self.each_node(nodes)?
                .map(|node| node.fields.find(&pointer).map(Text::as_str)),
        )
    }

    fn name(&mut self, node: u32) -> Result<String> {
        Ok(self.node(node)?.name.to_string())
    }

    fn labels(&mut self, node: u32) -> Result<Vec<(String, String)>> {
        Ok(pairs(&self.node(node)?.labels))
    }

    fn taints(&mut self, node: u32) -> Result<Vec<types::Taint>> {
        let taints = self.node(node)?.taints.iter();
        Ok(taints
            .map(|taint| types::Taint {
                key: taint.key.to_string(),
                value: taint.value.to_string(),
                effect: taint.effect.to_string(),
            })
            .collect())
    }

    fn conditions(&mut self, node: u32) -> Result<Vec<types::Condition>> {
        Ok(write_conditions(&self.node(node)?.conditions))
    }
}
