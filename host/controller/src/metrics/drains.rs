//! The metrics of drains.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::series::{Labels, labels};

#[derive(Default)]
pub struct DrainMetrics {
    answers: Family<Labels, Counter>,
    pub unprotected: Gauge,
    pub waiting: Gauge,
}

impl DrainMetrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let this = Self::default();
        registry.register(
            "reseat_drain_answers",
            "Evictions that the webhook has held, or let through and why",
            this.answers.clone(),
        );
        registry.register(
            "reseat_drains_unprotected",
            "On the leader, 1 while the policy has drains and the API server does not call the webhook",
            this.unprotected.clone(),
        );
        registry.register(
            "reseat_drain_pods_waiting",
            "Pods that reseat has been asked to move, and has neither moved nor declined",
            this.waiting.clone(),
        );
        // So that the first one shows as an increase.
        for answer in ["Held", "TimedOut", "Declined", "NotRecorded"] {
            drop(this.answers.get_or_create(&labels([("answer", answer)])));
        }
        this
    }

    pub fn answered(&self, answer: &str) {
        (self.answers.get_or_create(&labels([("answer", answer)]))).inc();
    }
}
