//! Notices that the process has been frozen. Its watches then look current, with changes still unread.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// Several times the reconciler's longest rest.
const STALL: Duration = Duration::from_secs(2);
/// For the watches to deliver what has queued up.
const CATCHING_UP: Duration = Duration::from_secs(1);

/// The reconciler's signs of life.
#[derive(Default)]
pub struct Pulse(Mutex<Beats>);

#[derive(Default)]
struct Beats {
    last: Option<Instant>,
    /// The first after a stall.
    thawed: Option<Instant>,
}

impl Pulse {
    pub fn beat(&self) {
        let beats = &mut *self.0.lock();
        if beats
            .last
            .replace(Instant::now())
            .is_some_and(|last| last.elapsed() > STALL)
        {
            beats.thawed = beats.last;
        }
    }

    /// Since the last beat, if there has been one.
    pub fn silence(&self) -> Duration {
        self.0
            .lock()
            .last
            .map(|last| last.elapsed())
            .unwrap_or_default()
    }

    pub fn has_stalled_since(&self, time: Instant) -> bool {
        self.silence() > STALL || self.0.lock().thawed.is_some_and(|thawed| thawed > time)
    }

    pub fn is_steady(&self) -> bool {
        self.silence() <= STALL
            && self
                .0
                .lock()
                .thawed
                .is_none_or(|thawed| thawed.elapsed() >= CATCHING_UP)
    }

    pub async fn until_steady(&self) {
        while !self.is_steady() {
            sleep(CATCHING_UP / 10).await;
        }
    }
}
