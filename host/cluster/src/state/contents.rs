//! What the ConfigMaps hold, and how they are labelled.

use reseat_engine::record::{EvictionLog, History, LastCycle, PluginStores, SavingsLog};

/// The label of every object that reseat creates, and its value.
pub(crate) const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "reseat");

/// Everything that an instance remembers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// What later plans depend on.
    pub history: History,
    /// What people look back on.
    pub log: EvictionLog,
    /// What emptying nodes has saved.
    pub savings: SavingsLog,
    /// What plugins keep.
    pub plugin_stores: PluginStores,
    /// `None` until a cycle has ended.
    pub last_cycle: Option<LastCycle>,
}
