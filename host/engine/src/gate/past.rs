//! What a plugin may learn of earlier cycles: its own store, and a workload's evictions.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    object::needs::Needs,
    record::{Entries, EvictionLog, History, PluginStores, Record},
    workload::Workload,
};

/// The same for every plan of one cycle. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// As the last cycle left them.
    pub stores: Arc<PluginStores>,
    evictions: Arc<HashMap<Workload, Vec<Record>>>,
}

impl Past {
    /// With the evictions that `reseat history` would tell of, if a plugin `needs` them.
    pub fn new(needs: &Needs, stores: PluginStores, history: &History, log: &EvictionLog) -> Self {
        let mut all = EvictionLog::default();
        if needs.past_evictions {
            all = log.clone();
            all.extend(history.evictions.iter().cloned());
        }
        let mut evictions = HashMap::<_, Vec<_>>::default();
        for record in all.evictions {
            let own = evictions.entry(record.workload.clone()).or_default();
            own.push(record);
        }
        Self {
            evictions: Arc::new(evictions),
            stores: Arc::new(stores),
        }
    }

    /// The oldest first.
    pub fn evictions_of(&self, workload: &Workload) -> &[Record] {
        self.evictions.get(workload).map_or(&[], Vec::as_slice)
    }

    /// `None` if it is empty.
    pub fn store(&self, name: &str) -> Option<&Entries> {
        self.stores.stores.get(name)
    }
}
