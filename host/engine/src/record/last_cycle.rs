//! What a running instance says of itself, for `reseat status`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{UnreadableHistory, versioned::parse_versioned};

/// The last cycle that was not a dry run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastCycle {
    /// Of the format.
    pub version: u32,
    /// When it ended.
    pub time: jiff::Timestamp,
    /// The pod or host that ran it.
    pub instance: String,
    /// The Lease that it held, as `namespace/name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<String>,
    /// Evictions that succeeded, or started a migration.
    pub evicted: usize,
    /// Proposals that the gate turned down.
    pub refused: usize,
    /// Evictions that got any other answer.
    pub errors: usize,
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The digest of each external plugin, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plugins: BTreeMap<String, String>,
    /// The policy as it was written. Null if it is too large to keep here.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub policy: Value,
}

impl LastCycle {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        parse_versioned(json, Self::VERSION)
    }

    /// Whether it says no more than an `earlier` one of the same minute, and so is not worth a write.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let at_the_same_time = Self {
            time: earlier.time,
            ..self.clone()
        };
        at_the_same_time == *earlier && self.time.duration_since(earlier.time).abs().as_secs() < 60
    }
}
