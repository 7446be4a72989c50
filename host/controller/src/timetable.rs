//! When the next cycle is due.

use reseat_cluster::cache::Cache;
use reseat_engine::{
    object::{Key, Reduced},
    policy::operator::SCHEDULER,
};
use tokio::time::Instant;

pub struct Timetable {
    pub next_cycle: Instant,
    /// OpenShift's Scheduler object at the last look. A change is acted on at once.
    scheduler: Option<Reduced>,
}

impl Timetable {
    /// With the first cycle due now.
    pub fn new() -> Self {
        Self {
            next_cycle: Instant::now(),
            scheduler: None,
        }
    }

    pub fn is_due(&mut self, cache: Option<&Cache>) -> bool {
        let key = Key::new("", SCHEDULER.name);
        let scheduler =
            cache.and_then(|cache| cache.peek(|store| store.get(&SCHEDULER.kind(), &key).cloned()));
        if self.scheduler != scheduler {
            self.scheduler = scheduler;
            self.next_cycle = Instant::now();
        }
        Instant::now() >= self.next_cycle
    }
}
