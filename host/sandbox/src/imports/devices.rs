//! The `devices` interface.

use reseat_engine::{placement::Count, snapshot::NodeId};
use wasmtime::Result;

use crate::{bindings::reseat::plugin::devices, state::State};

impl State {
    fn counts(&self, nodes: Vec<u32>, of: impl Fn(NodeId) -> Count) -> Result<Vec<devices::Count>> {
        let counts = self.node_ids(nodes)?.into_iter().map(of);
        Ok(Vec::from_iter(
            counts.map(|Count { all, taken }| devices::Count { all, taken }),
        ))
    }
}

impl devices::Host for State {
    fn of_pod(&mut self, pod: u32) -> Result<Vec<(String, i64)>> {
        let wanted = self
            .gate()?
            .placement()
            .devices_of(self.pod_id(pod)?)
            .into_iter();
        Ok(Vec::from_iter(
            wanted.map(|(driver, count)| (driver.to_string(), count)),
        ))
    }

    fn on_nodes(&mut self, nodes: Vec<u32>, driver: String) -> Result<Vec<devices::Count>> {
        let placement = self.gate()?.placement();
        self.counts(nodes, |node| placement.devices_on(node, &driver))
    }

    fn gpus(&mut self, nodes: Vec<u32>) -> Result<Vec<devices::Count>> {
        let placement = self.gate()?.placement();
        self.counts(nodes, |node| placement.gpus_on(node))
    }
}
