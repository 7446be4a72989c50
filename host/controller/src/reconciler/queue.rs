//! The order in which planned records begin. Each may rely on those before it, so they go one after
//! another. A move waits for its workload's last one, and for the room that earlier ones free.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use reseat_engine::{
    base::text::{Text, printable},
    plan::Outdated,
    policy::Moves,
    record::{Phase, Record},
};
use tokio::time::Instant;

use super::{Shared, Term};
use crate::interruption::Interruption;

/// The least time between two looks at the records that wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

impl Shared {
    /// Begins every planned record that can begin now.
    pub(super) async fn start_planned(self: Arc<Self>, term: Term) -> Duration {
        let waited = self.take_turns(&term).await.unwrap_or_else(|why| {
            self.interrupt(why);
            Duration::ZERO
        });
        self.progress.lock().is_sending = false;
        self.changed.notify_one();
        SHORTEST_PAUSE.max(4 * waited)
    }

    /// Returns the time spent on finding that records have to wait.
    async fn take_turns(&self, term: &Term) -> Result<Duration, Interruption> {
        let records = self.state.lock().history.evictions.clone();
        let planned = Vec::from_iter(
            records
                .iter()
                .filter(|record| record.phase == Phase::Planned),
        );
        if planned.is_empty() {
            return Ok(Duration::ZERO);
        }
        let moves = term.policy().ok_or(Interruption::PolicyChanged)?.moves;
        self.taint_groups(term, &planned).await?;
        let open = Vec::from_iter(records.iter().filter(|record| record.is_open_move()));
        let mut busy: HashSet<_> = open.iter().map(|record| &record.workload).collect();
        let mut slots = moves.max_in_flight.saturating_sub(open.len());
        let mut may_change = self.may_change(term, &records, moves);
        // A later move must not take the room that an earlier one is waiting to use.
        // Where no pod leaves, all that come fit in any order.
        let origins: HashSet<_> = records
            .iter()
            .filter(|record| record.basis.is_some())
            .map(|record| &record.node)
            .collect();
        let mut spoken_for = HashSet::<&Text>::default();
        let mut waited = Duration::ZERO;
        for record in planned {
            let is_queued = busy.contains(&record.workload)
                || (record.is_move() && slots == 0)
                || spoken_for.contains(&record.destination);
            if is_queued && may_change {
                self.edit_planned(record, |record| record.at = self.now());
            } else {
                let began = Instant::now();
                let started = if is_queued {
                    Err(Outdated::Stopped(
                        "an earlier move has yet to be undone".into(),
                    ))
                } else {
                    self.start(term, record).await?
                };
                match started {
                    Ok(is_open) => {
                        slots -= usize::from(is_open);
                        busy.extend(is_open.then_some(&record.workload));
                        may_change |= moves.are_on();
                        continue;
                    }
                    Err(Outdated::Refused(cause, _))
                        if cause.may_pass()
                            && may_change
                            && self.now() - record.at < moves.timeout =>
                    {
                        waited += began.elapsed();
                    }
                    Err(why) => {
                        self.give_up(record, &why);
                        continue;
                    }
                }
            }
            busy.insert(&record.workload);
            spoken_for.extend(origins.get(&record.destination));
        }
        Ok(waited)
    }

    /// Whether a move may yet end, or an evicted pod free its room.
    fn may_change(&self, term: &Term, records: &[Record], moves: Moves) -> bool {
        let is_recent = |record: &&Record| {
            record.phase != Phase::Planned && self.now() - record.at < moves.timeout
        };
        let mut evicted = records
            .iter()
            .filter(is_recent)
            .filter(|record| moves.are_on() && record.is_worth_telling());
        records.iter().any(|record| self.is_under_way(record))
            || term
                .cache
                .peek(|store| evicted.any(|record| store.pod(&record.key(), &record.uid).is_some()))
    }

    /// `None` if the record is not planned any more.
    pub(super) fn edit_planned<T>(
        &self,
        record: &Record,
        edit: impl FnOnce(&mut Record) -> T,
    ) -> Option<T> {
        let mut state = self.state.lock();
        state
            .history
            .find(record)
            .filter(|known| known.phase == Phase::Planned)
            .map(edit)
    }

    /// Leaves a planned record to the next plan.
    fn give_up(&self, record: &Record, why: &Outdated) {
        if self.edit_planned(record, |_| ()).is_some() {
            tracing::info!(pod = %record.key(), "not evicting after all: {}", printable(&why.to_string()));
            self.withdraw(record, *why != Outdated::Gone);
        }
    }

    /// Drops a record that has changed nothing. If its pod `stays`, so does the rest of its group.
    pub(super) fn withdraw(&self, record: &Record, stays: bool) {
        self.state
            .lock()
            .history
            .evictions
            .retain(|known| known.id() != record.id());
        if stays {
            self.stop_group(record);
        }
        let mut progress = self.progress.lock();
        (progress.fell_short, progress.is_unsaved) = (true, true);
    }

    pub(super) fn stop_group(&self, failed: &Record) {
        let id = |record: &Record| Some(record.group.as_ref()?.id.clone());
        self.state.lock().history.evictions.retain(|record| {
            record.phase != Phase::Planned || record.group.is_none() || id(record) != id(failed)
        });
    }
}
