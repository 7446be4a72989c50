//! Of a PersistentVolume, the nodes that can reach it are kept.

use serde::Deserialize;

use super::{
    NodeRules,
    meta::{Meta, Wire, below},
    rules::NodeSelector,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireVolume<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    required: Option<NodeSelector>,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "nodeAffinity")
}

impl Wire for WireVolume<'_> {
    type Reduced = NodeRules;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> NodeRules {
        let required = self
            .spec
            .node_affinity
            .required
            .map(|selector| selector.node_selector_terms);
        NodeRules {
            required,
            ..NodeRules::default()
        }
    }
}
