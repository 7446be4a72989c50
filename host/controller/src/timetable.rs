//! When the next cycle is due.

use reseat_cluster::cache::Cache;
use reseat_engine::{
    object::{Key, Reduced},
    policy::operator::SCHEDULER,
};
use tokio::time::Instant;

use crate::node_events::NodeEvents;

pub struct Timetable {
    /// By the interval. A change of the nodes may bring an early one before that.
    pub next_cycle: Instant,
    nodes: NodeEvents,
    /// OpenShift's Scheduler object at the last look. A change is acted on at once.
    scheduler: Option<Reduced>,
}

impl Timetable {
    /// With the first cycle due now.
    pub fn new() -> Self {
        Self {
            next_cycle: Instant::now(),
            nodes: NodeEvents::default(),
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
        // One that is listing again would show every node as new.
        if let Some(cache) = cache.filter(|cache| cache.check().is_ok()) {
            cache.peek(|store| self.nodes.look(store));
        }
        Instant::now() >= self.next_cycle || self.nodes.is_due()
    }

    pub fn is_early(&self) -> bool {
        Instant::now() < self.next_cycle
    }

    /// Notes that the cycle that is due begins, and says whether it is an early one.
    pub fn begin_cycle(&mut self, cache: Option<&Cache>) -> bool {
        let is_early = self.is_early();
        if let Some(cache) = cache {
            cache.peek(|store| self.nodes.begin_cycle(store, is_early));
        }
        is_early
    }
}
