//! The order in which planned records begin. Each may rely on those before it, so they go one after
//! another. A move waits for its workload's last one, and for the room that earlier ones free.

use std::time::Duration;

use foldhash::HashSet;
use reseat_engine::{
    base::text::Text,
    plan::Outdated,
    policy::Moves,
    record::{Phase, Record},
};
use tokio::time::Instant;

use super::Term;
use crate::interruption::Interruption;

/// The least time between two looks at the records that wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

impl Term {
    /// Begins every planned record that can begin now.
    pub async fn start_planned(self) -> Duration {
        self.pending.answer_from(Some(self.state.clone()));
        let waited = self.take_turns().await.map_err(|why| self.interrupt(why));
        // A single run must not end before it has lifted what is due.
        self.clone().review_taints().await;
        self.progress().is_sending = false;
        self.changed.notify_one();
        SHORTEST_PAUSE.max(4 * waited.unwrap_or_default())
    }

    /// Returns the time spent on finding that records have to wait.
    async fn take_turns(&self) -> Result<Duration, Interruption> {
        let records = self.records().clone();
        let planned = Vec::from_iter(records.iter().filter(|one| one.phase == Phase::Planned));
        if planned.is_empty() {
            return Ok(Duration::ZERO);
        }
        let moves = self.policy()?.moves;
        for record in &planned {
            self.taint_for(record).await?;
        }
        let open = Vec::from_iter(records.iter().filter(|record| record.is_open_move()));
        let mut busy: HashSet<_> = open.iter().map(|record| &record.workload).collect();
        let mut slots = moves.max_in_flight.saturating_sub(open.len());
        let mut may_change = self.may_change(&records, moves);
        // A later move must not take the room that an earlier one is waiting to use.
        // Where no pod leaves, all that come fit in any order.
        let of_this_cycle = records.iter().filter(|record| record.basis.is_some());
        let origins: HashSet<_> = of_this_cycle.map(|record| &record.node).collect();
        let mut spoken_for = HashSet::<&Text>::default();
        let mut waited = Duration::ZERO;
        for record in planned {
            let is_queued = busy.contains(&record.workload)
                || (record.is_move() && slots == 0)
                || spoken_for.contains(&record.destination);
            let began = Instant::now();
            let may_wait = may_change && self.now() - record.at < moves.timeout;
            if is_queued && may_change {
                self.edit_planned(record, |record| record.at = self.now());
            } else if is_queued {
                self.give_up(record, &Outdated::Stopped("an undo is in its way".into()));
                continue;
            } else {
                match self.start(record).await? {
                    Ok(is_open) => {
                        slots -= usize::from(is_open);
                        busy.extend(is_open.then_some(&record.workload));
                        may_change |= moves.are_on();
                        continue;
                    }
                    Err(Outdated::Refused(cause, _)) if cause.may_pass() && may_wait => {}
                    Err(why) => {
                        self.give_up(record, &why);
                        continue;
                    }
                }
            }
            waited += began.elapsed();
            busy.insert(&record.workload);
            spoken_for.extend(origins.get(&record.destination));
        }
        Ok(waited)
    }

    /// Whether a move may yet end, or an evicted pod free its room.
    fn may_change(&self, records: &[Record], moves: Moves) -> bool {
        let frees_room = |record: &Record| {
            let is_there = || {
                self.cache
                    .peek(|store| store.pod(&record.key(), &record.uid).is_some())
            };
            record.is_worth_telling() && self.now() - record.at < moves.timeout && is_there()
        };
        let mut all = records.iter();
        all.any(|record| self.is_under_way(record) || (moves.are_on() && frees_room(record)))
    }

    /// Leaves a planned record to the next plan.
    fn give_up(&self, record: &Record, why: &Outdated) {
        if self.edit_planned(record, |_| ()).is_some() {
            self.reporter.outdated(record, why);
            self.withdraw(record, *why != Outdated::Gone);
        }
    }
}
