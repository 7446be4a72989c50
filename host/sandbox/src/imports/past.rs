//! The `store` and `history` interfaces.

use reseat_engine::{
    object::needs::Need,
    record::{Entries, PluginStores},
};
use wasmtime::{Result, ensure};

use crate::{
    bindings::reseat::plugin::{history, store},
    state::State,
};

impl State {
    /// With this call's changes.
    fn entries_so_far(&self) -> Result<Option<&Entries>> {
        let gate = self.asked(|needs| needs.store, Need::Store)?;
        let stored = || gate.past().store(&gate.policy().store_name(gate.slot()));
        Ok(self.run.store.as_ref().or_else(stored))
    }
}

impl store::Host for State {
    fn need(&mut self) -> Result<()> {
        self.need(Need::Store, &[])
    }

    fn entries(&mut self) -> Result<Vec<(String, String)>> {
        let entries = self.entries_so_far()?.cloned();
        Ok(entries.into_iter().flatten().collect())
    }

    fn replace(&mut self, entries: Vec<(String, String)>) -> Result<()> {
        self.entries_so_far()?;
        let sizes = (entries.iter()).map(|(key, value)| PluginStores::bytes_of(key, value));
        let bytes = sizes.fold(0, usize::saturating_add);
        ensure!(
            bytes <= PluginStores::MOST_BYTES,
            "it stored {bytes} bytes, and a store holds {}",
            PluginStores::MOST_BYTES
        );
        self.run.store = Some(entries.into_iter().collect());
        Ok(())
    }
}

impl history::Host for State {
    fn need(&mut self) -> Result<()> {
        self.need(Need::PastEvictions, &[])
    }

    fn of_workload(&mut self, pod: u32) -> Result<Vec<history::Eviction>> {
        let gate = self.asked(|needs| needs.past_evictions, Need::PastEvictions)?;
        let workload = gate.snapshot().pod(self.pod_id(pod)?).workload_or_self();
        let records = gate.past().evictions_of(&workload).iter();
        Ok(Vec::from_iter(records.map(|record| history::Eviction {
            at: record.at,
            pod: record.name.to_string(),
            node: record.node.to_string(),
            strategy: record.strategy.to_string(),
            outcome: format!("{:?}", record.outcome),
            landed_on: (!record.landed_on.is_empty()).then(|| record.landed_on.to_string()),
        })))
    }
}
