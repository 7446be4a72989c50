//! What every part of the executor works with.

use std::sync::Arc;

use reseat_cluster::{Clock, journal::Journal};

use crate::{Health, reporter::Reporter};

pub struct Desk {
    /// The history.
    pub journal: Journal,
    pub reporter: Arc<Reporter>,
    pub health: Arc<Health>,
    pub clock: Clock,
}

impl Desk {
    pub fn now(&self) -> i64 {
        self.clock.now().as_second()
    }
}
