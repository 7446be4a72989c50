//! Of a PodGroup, it is kept whether its pods can only be disrupted together.

use serde::Deserialize;
use serde_json::Value;

use super::meta::{Meta, Wire, below};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePodGroup<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    disruption_mode: Value,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "disruptionMode")
}

impl Wire for WirePodGroup<'_> {
    type Reduced = bool;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    /// A mode that is not known to spare the other pods does not. v1alpha2 has a word in place of the union.
    fn reduce(self) -> bool {
        let mode = self.spec.disruption_mode;
        !(mode.is_null() || mode == "Pod" || mode.get("single").is_some())
    }
}
