//! What lasts between cycles: the plugin's own store, and reseat's past evictions.

use std::collections::BTreeMap;

pub use host::history::Eviction as PastEviction;

use crate::{Cluster, Pod, Setup, host};

impl Setup {
    /// For [`Cluster::stored`] and [`Cluster::store`].
    pub fn need_store(&mut self) {
        host::store::need();
    }

    /// For [`Pod::past_evictions`].
    pub fn need_past_evictions(&mut self) {
        host::history::need();
    }
}

impl Cluster {
    /// What the plugin has stored in this profile.
    pub fn stored(&self) -> BTreeMap<String, String> {
        host::store::entries().into_iter().collect()
    }

    /// Sets what the next cycle finds: at most 32 KiB. Only a `run` that may evict keeps it, and it
    /// does so before any proposal is carried out.
    pub fn store(&self, entries: impl IntoIterator<Item = (String, String)>) {
        host::store::replace(&Vec::from_iter(entries));
    }
}

impl Pod {
    /// What reseat has evicted of its workload in earlier cycles, the oldest first.
    pub fn past_evictions(self) -> Vec<PastEviction> {
        host::history::of_workload(self.index() as u32)
    }
}
