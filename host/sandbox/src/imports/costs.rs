//! The `costs` interface.

use reseat_engine::{base::text::one_line, plan::Pin};
use wasmtime::{Result, ensure};

use crate::{bindings::reseat::plugin::costs, output::MAX_LINE_BYTES, state::State};

impl costs::Host for State {
    fn prices(&mut self, nodes: Vec<u32>) -> Result<Result<Option<Vec<Option<f64>>>, String>> {
        let (gate, nodes) = (self.gate()?, self.node_ids(nodes)?);
        let all = (gate.policy().prices.as_ref()).map(|prices| prices.of_nodes(gate.snapshot()));
        let asked = all.map(|all| all.map(|all| nodes.iter().map(|node| all[*node]).collect()));
        Ok(asked.transpose())
    }

    fn report_prices(&mut self, prices: Vec<Option<f64>>) -> Result<()> {
        let nodes = self.snapshot()?.nodes.len();
        ensure!(
            prices.len() == nodes,
            "it reported {} prices, and the snapshot has {nodes} nodes",
            prices.len()
        );
        let sound = |price: Option<f64>| price.filter(|price| (0.0..=1e9).contains(price));
        self.run.prices = Some(prices.into_iter().map(sound).collect());
        Ok(())
    }

    fn report_pin(&mut self, node: u32, pod: Option<u32>, why: String) -> Result<()> {
        let pin = Pin {
            pod: pod.map(|pod| self.pod_id(pod)).transpose()?,
            why: one_line(&why, MAX_LINE_BYTES).into(),
        };
        self.run.pins.insert(self.node_id(node)?, pin);
        Ok(())
    }
}
