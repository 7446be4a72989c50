//! The `survey` interface.

use reseat_engine::base::selector::Selector;
use wasmtime::{Result, ensure};

use super::convert::write_selector;
use crate::{
    bindings::reseat::plugin::{survey, types},
    state::{State, write_ids},
};

const MAX_SELECTOR_BYTES: usize = 64 << 10;

impl survey::Host for State {
    fn workload_replicas(&mut self, pods: Vec<u32>) -> Result<Vec<Option<survey::Replicas>>> {
        let gate = self.gate()?;
        let replicas = self
            .pod_ids(pods)?
            .into_iter()
            .map(|pod| gate.replicas(pod));
        Ok(replicas
            .map(|replicas| replicas.map(|(wanted, ready)| survey::Replicas { wanted, ready }))
            .collect())
    }

    fn pending(&mut self) -> Result<Vec<u32>> {
        Ok(write_ids(self.gate()?.pending()))
    }

    fn holders(&mut self, node: u32) -> Result<Vec<u32>> {
        Ok(write_ids(self.gate()?.holders(self.node_id(node)?)))
    }

    fn open_nodes(&mut self, nodes: Vec<u32>) -> Result<Vec<u32>> {
        let occupancy = self.gate()?.occupancy();
        Ok(write_ids(
            self.node_ids(nodes)?
                .into_iter()
                .filter(|node| !occupancy.is_closed(*node)),
        ))
    }

    fn fit_but_for_room(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<u32>> {
        let pod = self.pod_id(pod)?;
        let mut nodes = self.node_ids(nodes)?;
        self.gate_mut()?.keep_fitting_but_for_room(pod, &mut nodes);
        Ok(write_ids(nodes))
    }

    fn parse_selector(&mut self, text: String) -> Result<Result<types::Selector, String>> {
        ensure!(
            text.len() <= MAX_SELECTOR_BYTES,
            "it passed a selector of more than {MAX_SELECTOR_BYTES} bytes"
        );
        Ok(text
            .parse::<Selector>()
            .map(|selector| write_selector(&selector)))
    }
}
