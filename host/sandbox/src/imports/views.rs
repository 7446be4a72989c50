//! The `views` interface.

use std::collections::HashMap;

use reseat_engine::{
    base::{quantity::Quantity, selector::Labels},
    object::needs::{Need, View},
};
use wasmtime::Result;

use crate::{bindings::reseat::plugin::views, state::State};

const MAX_QUANTITY_BYTES: usize = 256;

impl State {
    fn documents<'a>(
        &self,
        view: &View,
        fields: impl Iterator<Item = &'a Labels>,
    ) -> Result<views::Documents> {
        let key = view.key().into();
        let mut distinct = Vec::new();
        let mut known = HashMap::new();
        let positions = Vec::from_iter(fields.map(|fields| {
            let json = fields.get(&key);
            *known.entry(json).or_insert_with(|| {
                distinct.push(json.map_or("{}", |json| json.as_str()));
                distinct.len() as u32 - 1
            })
        }));
        let distinct = self.reply(distinct.into_iter().map(Some))?;
        Ok(views::Documents {
            distinct: distinct.into_iter().flatten().collect(),
            positions,
        })
    }
}

impl views::Host for State {
    fn need_pods(&mut self, pointers: Vec<String>) -> Result<()> {
        self.need(
            Need::PodView(&View(pointers.iter().cloned().collect())),
            &pointers,
        )
    }

    fn need_nodes(&mut self, pointers: Vec<String>) -> Result<()> {
        self.need(
            Need::NodeView(&View(pointers.iter().cloned().collect())),
            &pointers,
        )
    }

    fn of_pods(&mut self, pods: Vec<u32>, pointers: Vec<String>) -> Result<views::Documents> {
        let view = View(pointers.into_iter().collect());
        let snapshot = self
            .asked(
                |needs| needs.pod_views.contains(&view),
                Need::PodView(&view),
            )?
            .snapshot();
        self.documents(
            &view,
            self.pod_ids(pods)?
                .into_iter()
                .map(|pod| &*snapshot.pod(pod).fields),
        )
    }

    fn of_nodes(&mut self, nodes: Vec<u32>, pointers: Vec<String>) -> Result<views::Documents> {
        let view = View(pointers.into_iter().collect());
        let snapshot = self
            .asked(
                |needs| needs.node_views.contains(&view),
                Need::NodeView(&view),
            )?
            .snapshot();
        self.documents(
            &view,
            self.node_ids(nodes)?
                .into_iter()
                .map(|node| &snapshot.node(node).fields),
        )
    }

    fn parse_quantity(&mut self, text: String) -> Result<Result<f64, String>> {
        if text.len() > MAX_QUANTITY_BYTES {
            return Ok(Err(format!(
                "a quantity has at most {MAX_QUANTITY_BYTES} bytes"
            )));
        }
        Ok(text
            .parse::<Quantity>()
            .map(|thousandths| thousandths.0 as f64 / 1000.0))
    }
}
