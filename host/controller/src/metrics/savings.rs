//! The metrics of what emptied nodes have saved.

use std::sync::atomic::AtomicU64;

use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use reseat_engine::record::Saved;

#[derive(Default)]
pub struct SavingsMetrics {
    nodes: Gauge,
    per_hour: Gauge<f64, AtomicU64>,
    accrued: Gauge<f64, AtomicU64>,
}

impl SavingsMetrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let this = Self::default();
        registry.register(
            "reseat_saved_nodes",
            "Nodes that reseat has emptied, that have gone, and that the cluster still does without",
            this.nodes.clone(),
        );
        registry.register(
            "reseat_savings_rate",
            "What those nodes would cost for an hour, in the currency of reseat.prices",
            this.per_hour.clone(),
        );
        registry.register(
            "reseat_savings_accrued",
            "What all such nodes have saved so far, in that currency",
            this.accrued.clone(),
        );
        this
    }

    pub fn set(&self, saved: &Saved) {
        self.nodes.set(saved.nodes_now.into());
        self.per_hour.set(saved.per_hour);
        self.accrued.set(saved.amount);
    }
}
