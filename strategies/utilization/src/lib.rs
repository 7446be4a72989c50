//! What LowNodeUtilization and HighNodeUtilization share: measuring nodes, and draining some into others.

mod drain;
mod room;
mod survey;

use std::collections::BTreeMap;

pub use drain::Drain;
use reseat_sdk::Setup;
use schemars::JsonSchema;
use serde::Deserialize;
pub use survey::{METRIC, Source, Survey};

/// Percentages of a node's allocatable amount, by resource.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "additionalProperties" = {"type": "number", "minimum": 0, "maximum": 100}))]
pub struct Thresholds(pub BTreeMap<String, f64>);

/// Pods of every namespace count towards usage; this only says which may go.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvictableNamespaces {
    /// Not supported.
    include: Vec<String>,
    pub exclude: Vec<String>,
}

impl EvictableNamespaces {
    pub fn check(&self, setup: &mut Setup) {
        if !self.include.is_empty() {
            setup.refuse(
                "evictableNamespaces.include",
                "only exclusion is supported",
                "use exclude, or reseat.namespaces.include",
            );
        }
    }
}
