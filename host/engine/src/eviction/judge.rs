//! The one judge of whether an eviction has helped. It sits through a plan, since only the strategy can tell.

use foldhash::HashMap;

use super::{
    backoff::{self, AFTER_A_DRAIN, back_off},
    follow::{PATIENCE, follow_all},
};
use crate::{
    base::text::Text,
    policy::BreakerTimes,
    record::{Backoff, History, Outcome, Phase, Record, Trigger},
    snapshot::{PodId, Snapshot},
    workload::Workload,
};

/// What the history says of one workload.
#[derive(Debug, Default)]
struct Past {
    /// The positions of its records whose replacements are Ready and not judged yet, by their nodes.
    landed: HashMap<Text, Vec<usize>>,
    /// A replacement that has a node and is not Ready.
    starting: Option<Box<str>>,
    /// Its live pods before an eviction that is still open.
    replicas: u32,
    in_force: Vec<Backoff>,
}

#[derive(Debug)]
pub(crate) struct Judge {
    times: BreakerTimes,
    now: i64,
    pub history: History,
    /// One for each record.
    pub replacements: Vec<Option<PodId>>,
    workloads: HashMap<Workload, Past>,
    new_backoffs: Vec<Backoff>,
}

impl Judge {
    /// Judges all that the snapshot alone can tell.
    pub fn new(history: &History, snapshot: &Snapshot, times: BreakerTimes, now: i64) -> Self {
        let before = &history.evictions;
        let mut history = history.clone();
        let found = follow_all(&mut history.evictions, snapshot, times.pending_after, now);
        history.backoffs.retain(|backoff| {
            let is_of_drains = backoff.strategy == Trigger::DRAINS;
            let times = if is_of_drains { AFTER_A_DRAIN } else { times };
            times.enabled && now.saturating_sub(backoff.until) < times.max_backoff
        });
        let mut this = Self {
            times,
            now,
            history,
            replacements: Vec::from_iter(found.iter().map(|pod| snapshot.find_same((*pod)?))),
            workloads: HashMap::default(),
            new_backoffs: Vec::new(),
        };
        let open = Vec::from_iter((0..before.len()).filter(|at| before[*at].phase != Phase::Done));
        for at in &open {
            let record = &this.history.evictions[*at];
            let past = this.workloads.entry(record.workload.clone()).or_default();
            if record.phase < Phase::Landed {
                past.replicas = past.replicas.max(record.replicas);
            }
            match record.phase {
                _ if record.basis.is_some() || record.is_move() => {}
                Phase::Landed => past
                    .landed
                    .entry(record.landed_on.clone())
                    .or_default()
                    .push(*at),
                Phase::Starting if found[*at].is_some_and(|pod| !pod.node.is_empty()) => {
                    past.starting = Some(record.replacement.clone());
                }
                _ => {}
            }
        }
        let backoffs = this.history.backoffs.iter_mut();
        for backoff in backoffs.filter(|backoff| backoff.until > now) {
            let past = this.workloads.entry(backoff.workload.clone()).or_default();
            if backoff.outcome != Outcome::NotReady {
                past.in_force.push(backoff.clone());
            } else if past.starting.is_none() {
                // It was only slow to start.
                backoff.until = now;
                backoff.failures = backoff.failures.saturating_sub(1);
            }
        }
        for at in open {
            let record = &this.history.evictions[at];
            // A replacement that found no node at first has until `pendingAfter`.
            let has_shown = found[at].is_some_and(|pod| {
                !pod.node.is_empty() || now.saturating_sub(pod.created) >= times.pending_after
            });
            if record.basis.is_none() && !record.is_move() && has_shown {
                this.learn(at);
            }
        }
        this
    }

    /// A failure begins a back-off, and an eviction that has helped starts the count again.
    fn learn(&mut self, at: usize) {
        let record = &self.history.evictions[at];
        let backoffs = &mut self.history.backoffs;
        match record.outcome {
            _ if record.request.is_some() => {}
            Outcome::Helped => {
                let ended = backoff::position(backoffs, record)
                    .filter(|at| backoffs[*at].until <= self.now);
                ended.map(|at| backoffs.remove(at));
            }
            Outcome::CameBack | Outcome::NoBetter | Outcome::Pending | Outcome::NotReady => {
                let begun = back_off(backoffs, record, record.outcome, self.times, self.now);
                let past = self.workloads.entry(record.workload.clone()).or_default();
                past.in_force.extend(
                    begun
                        .clone()
                        .filter(|begun| begun.outcome != Outcome::NotReady),
                );
                self.new_backoffs.extend(begun);
            }
            _ => {}
        }
    }

    fn conclude(&mut self, at: usize, outcome: Outcome) {
        let record = &mut self.history.evictions[at];
        if record.phase == Phase::Landed {
            (record.phase, record.outcome) = (Phase::Done, outcome);
            self.learn(at);
        }
    }

    /// Whether there is nothing to look up, which is nearly always.
    pub fn is_idle(&self) -> bool {
        self.workloads.is_empty()
    }

    /// Notes that `strategy` wants a pod of the workload off `node`.
    pub fn moving_again(&mut self, workload: &Workload, strategy: &Text, node: &Text) {
        let landed = self
            .workloads
            .get(workload)
            .and_then(|past| past.landed.get(node).cloned());
        for at in landed.into_iter().flatten() {
            if self.history.evictions[at].strategy == *strategy {
                self.conclude(at, Outcome::NoBetter);
            }
        }
    }

    /// Why `strategy` must leave a pod of the workload alone, if it must.
    pub fn objection(
        &self,
        workload: &Workload,
        strategy: &Text,
        is_ready: bool,
    ) -> Option<String> {
        let past = self
            .workloads
            .get(workload)
            .filter(|_| self.times.enabled)?;
        let mut in_force = past.in_force.iter();
        if let Some(backoff) = in_force.find(|backoff| backoff.strategy == *strategy) {
            return Some(backoff.to_string());
        }
        let replacement = past.starting.as_ref().filter(|_| is_ready)?;
        Some(format!(
            "the replacement {replacement} is not Ready, so the Ready pods of {workload} stay"
        ))
    }

    /// The workload's live pods before an eviction that is still open.
    pub fn replicas_before(&self, workload: &Workload) -> u32 {
        self.workloads.get(workload).map_or(0, |past| past.replicas)
    }

    /// The history to keep, and the back-offs that began in this plan. `verdict` gets each record
    /// whose replacement no strategy has proposed, and gives `None` if it is too early to tell.
    pub fn finish(
        mut self,
        verdict: impl Fn(&Record) -> Option<Outcome>,
    ) -> (History, Vec<Backoff>) {
        let by_node = self
            .workloads
            .values()
            .flat_map(|past| past.landed.values());
        let mut landed = Vec::from_iter(by_node.flatten().copied());
        landed.sort_unstable();
        for at in landed {
            let record = &self.history.evictions[at];
            let is_given_up = record.at.abs_diff(self.now) > PATIENCE;
            if let Some(outcome) = verdict(record).or(is_given_up.then_some(Outcome::Landed)) {
                self.conclude(at, outcome);
            }
        }
        (self.history, self.new_backoffs)
    }
}
