//! The order in which planned records begin. Each may rely on those before it, so they go one after
//! another. A move waits while its workload has all that it may, and for the room that earlier ones free.
//! A workload's last Ready pod waits for a replacement, and so does a pod that takes its turn in a group.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use reseat_engine::{
    base::text::Text,
    eviction,
    plan::Outdated,
    policy::Moves,
    record::{Phase, Record},
    workload::Workload,
};
use tokio::time::Instant;

use super::Term;
use crate::interruption::Interruption;

/// The least time between two looks at the records that wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// In seconds. A controller that takes longer to make a pod is not waited for.
const CREATED_WITHIN: i64 = 3;

/// For each workload with a move that is open or waits, its surges. `None` if no other may join them.
#[derive(Default)]
struct Busy<'a>(HashMap<&'a Workload, Option<u32>>);

impl<'a> Busy<'a> {
    fn add(&mut self, open: &'a Record) {
        let surges = self.0.entry(&open.workload).or_insert(Some(0));
        let may_be_joined = open.is_surge() && open.phase != Phase::Undoing;
        *surges = surges.filter(|_| may_be_joined).map(|surges| surges + 1);
    }

    fn close(&mut self, waiting: &'a Record) {
        self.0.insert(&waiting.workload, None);
    }

    fn has_room_for(&self, record: &Record, max_surge: impl FnOnce() -> u32) -> bool {
        self.0.get(&record.workload).is_none_or(|surges| {
            record.is_surge() && surges.is_some_and(|surges| surges < max_surge())
        })
    }
}

fn is_in_turn(record: &Record) -> bool {
    record.basis.as_ref().is_some_and(|basis| basis.is_in_turn)
}

impl Term {
    fn max_surge(&self, record: &Record) -> u32 {
        let scale = self.cache.glance(|store| eviction::scale_of(store, record));
        scale.map_or(1, |(_, update)| update.max_surge)
    }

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
            self.reopen_for(record).await?;
        }
        let open = Vec::from_iter(records.iter().filter(|record| record.is_open_move()));
        let mut busy = Busy::default();
        for record in &open {
            busy.add(record);
        }
        let mut slots = moves.max_in_flight.saturating_sub(open.len());
        let mut may_change = self.may_change(&records, moves);
        // A later move must not take the room that an earlier one is waiting to use.
        // Where no pod leaves, all that come fit in any order.
        let of_this_cycle = records.iter().filter(|record| record.basis.is_some());
        let origins: HashSet<_> = of_this_cycle.map(|record| &record.node).collect();
        let mut spoken_for = HashSet::<&Text>::default();
        let mut waited = Duration::ZERO;
        // The workloads that have lost a pod lately, and those of which one waits for that one's replacement.
        let sent = records
            .iter()
            .filter(|record| record.phase != Phase::Planned);
        let mut short: HashSet<_> = sent.map(|record| &record.workload).collect();
        let mut held = HashSet::default();
        for record in planned {
            let began = Instant::now();
            if held.contains(&record.workload)
                || ((short.contains(&record.workload) || is_in_turn(record))
                    && self.must_wait_for_sibling(record).await?)
            {
                waited += began.elapsed();
                held.insert(&record.workload);
                spoken_for.extend(origins.get(&record.destination));
                continue;
            }
            let is_queued = !busy.has_room_for(record, || self.max_surge(record))
                || (record.is_move() && slots == 0)
                || spoken_for.contains(&record.destination);
            let may_wait = may_change && self.now() - record.at < moves.timeout;
            if is_queued && may_change {
                self.edit_planned(record, |record| record.at = self.now());
            } else if is_queued {
                self.give_up(record, &Outdated::Stopped("an undo is in its way".into()));
                continue;
            } else {
                match self.start(record).await? {
                    Ok(is_open) => {
                        short.insert(&record.workload);
                        slots -= usize::from(is_open);
                        if is_open {
                            busy.add(record);
                        }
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
            busy.close(record);
            spoken_for.extend(origins.get(&record.destination));
        }
        Ok(waited)
    }

    /// Whether the gate keeps the pod until the replacement of a sibling is Ready, and that is on its way.
    async fn must_wait_for_sibling(&self, record: &Record) -> Result<bool, Interruption> {
        let answer = self.ask(|recheck| recheck.try_out(record)).await?;
        let (now, policy) = (self.now(), self.policy()?);
        let patience = match answer {
            Err(Outdated::Refused(cause, _)) if is_in_turn(record) && cause.may_pass() => {
                policy.moves.timeout
            }
            Err(Outdated::Refused(cause, _)) if cause.awaits_a_sibling() => {
                policy.breaker.pending_after
            }
            // The budget's watch may have yet to show what the last eviction has used.
            Ok(()) if is_in_turn(record) => CREATED_WITHIN,
            _ => return Ok(false),
        };
        let is_recent = |sent: &&Record| {
            (sent.workload == record.workload || (is_in_turn(record) && sent.group == record.group))
                && sent.phase != Phase::Planned
                && now - sent.at < patience
        };
        let recent = Vec::from_iter(self.records().iter().filter(is_recent).cloned());
        let is_coming = self.cache.peek(|store| {
            (recent.iter()).any(|sent| {
                now - sent.at < CREATED_WITHIN || eviction::is_replacement_coming(sent, store)
            })
        });
        if is_coming {
            self.edit_planned(record, |record| record.at = now);
        }
        // Between a pod's end and its successor's creation, neither shows.
        Ok(is_coming || (!recent.is_empty() && now - record.at < CREATED_WITHIN))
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
