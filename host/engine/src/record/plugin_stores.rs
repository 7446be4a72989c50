//! What plugins keep between cycles.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{UnreadableHistory, versioned::parse_versioned};

/// One plugin's keys and values, in one profile.
pub type Entries = BTreeMap<String, String>;

/// The stores of all plugins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginStores {
    /// Of the format.
    pub version: u32,
    /// By [`Self::name`]. None is empty.
    pub stores: BTreeMap<String, Entries>,
}

impl Default for PluginStores {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            stores: BTreeMap::new(),
        }
    }
}

impl PluginStores {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;
    /// Of one store, as JSON.
    pub const MOST_BYTES: usize = 32 << 10;
    /// They share the history's ConfigMap.
    pub const MOST_STORES: usize = 4;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        parse_versioned(json, Self::VERSION)
    }

    /// What a plugin's store in a profile is kept under.
    pub fn name(profile: &str, plugin: &str) -> String {
        format!("{profile}/{plugin}")
    }

    /// What one entry counts against [`Self::MOST_BYTES`].
    pub fn bytes_of(key: &str, value: &str) -> usize {
        serde_json::to_string(&[key, value]).map_or(usize::MAX, |json| json.len() - 1)
    }

    /// Replaces one store. Those that are not `in_use` stay until their room is needed.
    pub fn put(&mut self, name: String, entries: Entries, in_use: &[String]) {
        if entries.is_empty() {
            self.stores.remove(&name);
        } else {
            self.stores.insert(name, entries);
        }
        let spare = self.stores.len().saturating_sub(Self::MOST_STORES);
        let unused = self.stores.extract_if(.., |name, _| !in_use.contains(name));
        unused.take(spare).for_each(drop);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_of_a_removed_plugin_stays_until_its_room_is_needed() {
        let mut all = PluginStores::default();
        let entries = Entries::from([("key".into(), "value".into())]);
        all.put("removed".into(), entries.clone(), &[]);
        let in_use = ["s", "t", "u", "v"].map(String::from);
        for name in &in_use {
            assert!(all.stores.contains_key("removed"));
            all.put(name.clone(), entries.clone(), &in_use);
        }
        assert!(all.stores.keys().eq(&in_use));
    }
}
