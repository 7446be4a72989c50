//! The metrics of drains.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::series::{Labels, labels};

#[derive(Default)]
pub struct DrainMetrics {
    answers: Family<Labels, Counter>,
    webhook_called: Family<Labels, Gauge>,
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
            "reseat_drain_webhook_called",
            "On the leader, 1 while the API server calls the webhook on evictions",
            this.webhook_called.clone(),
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

    /// `None` where that is not this process's to know.
    pub fn webhook(&self, is_called: Option<bool>) {
        match is_called {
            Some(is_called) => {
                (self.webhook_called.get_or_create(&labels([]))).set(is_called.into());
            }
            None => self.webhook_called.clear(),
        }
    }
}
