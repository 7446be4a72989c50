//! What every part of the executor works with.

use std::sync::Arc;

use reseat_cluster::{Clock, Writer, journal::Journal};
use reseat_engine::{
    aftermath, moves,
    policy::Policy,
    record::{Ending, LastCycle, OpenMove},
};

use crate::{Health, reporter::Reporter};

pub struct Desk {
    /// The history.
    pub journal: Journal,
    pub reporter: Arc<Reporter>,
    pub health: Arc<Health>,
    pub clock: Clock,
}

impl Desk {
    /// Reports a move that has ended, and puts it on record. Without a policy the loop breaker learns nothing.
    pub fn note_ending(
        &mut self,
        open: &OpenMove,
        ending: Ending,
        landed_on: Option<&str>,
        policy: Option<&Policy>,
    ) {
        let now = self.now();
        let records = &mut self.journal.records;
        self.reporter.move_ended(open, ending, landed_on);
        if let Some(episode) = aftermath::of_surge(open, ending, landed_on, now) {
            records.chronicle.add(episode);
        }
        if let Some(policy) = policy
            && let Some(hold) =
                moves::conclude(&mut records.history, open, ending, policy.breaker, now)
        {
            self.reporter.hold_begun(&hold);
        }
    }

    /// Stores how a cycle ended, unless that is no news. Nothing depends on it, so a failure is only logged.
    pub async fn note_cycle(&mut self, writer: &Writer, cycle: LastCycle) {
        let known = &mut self.journal.records.last_cycle;
        if known.as_ref().is_some_and(|earlier| cycle.repeats(earlier)) {
            return;
        }
        *known = Some(cycle);
        if let Err(error) = self.journal.store(writer, self.now(), |_| {}).await {
            tracing::debug!("the status was not written: {error}");
        }
    }

    pub fn now(&self) -> i64 {
        self.clock.now().as_second()
    }
}
