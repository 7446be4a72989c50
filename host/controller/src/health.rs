//! Whether the controller is alive and may start cycles.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use reseat_cluster::cache::{Cache, Staleness};
use tokio::time::Instant;

use crate::{metrics::Metrics, pulse::Pulse};

/// Beyond what a step has said that it may take.
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// What the probes and the metrics are served from.
pub struct Health {
    pub(crate) metrics: Metrics,
    pub(crate) pulse: Pulse,
    has_failed: AtomicBool,
    caches: Mutex<Vec<Arc<Cache>>>,
    /// When the current step began, and how long it may take.
    step: Mutex<(Instant, Duration)>,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            metrics: Metrics::default(),
            pulse: Pulse::default(),
            has_failed: AtomicBool::new(false),
            caches: Mutex::default(),
            step: Mutex::new((Instant::now(), Duration::ZERO)),
        }
    }
}

impl Health {
    /// Shows that the controller is at work, and may now take this long before it shows so again.
    pub(crate) fn beat(&self, allowance: Duration) {
        *self.step.lock() = (Instant::now(), allowance);
    }

    /// Notes that the reconciler has died.
    pub(crate) fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    /// Whether the control loop or the reconciler has stopped making progress. The process then fails
    /// its probe and gives up the lease.
    pub fn is_stuck(&self) -> bool {
        let (began, allowance) = *self.step.lock();
        began.elapsed() > allowance.saturating_add(STUCK_AFTER)
            || self.pulse.silence() > STUCK_AFTER
            || self.has_failed.load(Ordering::Relaxed)
    }

    pub(crate) fn watch(&self, caches: Vec<Arc<Cache>>) {
        *self.caches.lock() = caches;
    }

    pub(crate) fn expected_pods(&self) -> usize {
        let caches = self.caches.lock().clone();
        caches.iter().map(|cache| cache.expected_pods()).sum()
    }

    /// Fails while no cycle may start.
    pub fn check_caches(&self) -> Result<(), Staleness> {
        let caches = self.caches.lock().clone();
        let result = if caches.is_empty() {
            Err(Staleness::Listing("Pod".into()))
        } else {
            caches.iter().try_for_each(|cache| cache.check())
        };
        self.metrics.cache(
            caches
                .iter()
                .map(|cache| cache.age())
                .max()
                .unwrap_or_default(),
            result.is_ok(),
        );
        result
    }

    /// Every metric, in Prometheus' text format.
    pub fn metrics_text(&self) -> String {
        self.metrics.encode()
    }
}
