//! The one task that acts on records, whichever cycle or process made them.
//!
//! Its loop only looks, and never waits for a request. Whatever a look finds to do is a job of its
//! own, so that nothing stands behind a slow one.

mod finishing;
mod jobs;
mod queue;
mod rechecking;
mod shared;
mod starting;
mod stepping;
mod taints;

use std::{sync::Arc, time::Duration};

use jobs::{Job, Jobs};
use reseat_cluster::{Halt, Writer, cache::Cache};
use reseat_engine::{policy::Policy, record::Phase};
use reseat_plugins::LoadedPolicy;
pub use shared::{Activity, Shared};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::follower::PolicyVersion;

/// The least and the most time between two looks.
const SHORTEST_REST: Duration = Duration::from_millis(5);
const LONGEST_REST: Duration = Duration::from_millis(250);
/// Between two searches of all pods for strays, with moves on and off.
const SWEEP_IF_ON: Duration = Duration::from_secs(1);
const SWEEP_IF_OFF: Duration = Duration::from_secs(60);
/// For undoing the open moves when the process stops.
const WINDING_UP: Duration = Duration::from_secs(5);

/// What the reconciler works with, as the control loop last found it.
#[derive(Clone)]
pub struct Duty {
    /// While this process leads, it has been current.
    pub cache: Arc<Cache>,
    /// `None` while another process leads.
    pub writer: Option<Writer>,
    /// `None` while nothing may be evicted, which undoes every move.
    pub policy: Option<(LoadedPolicy, PolicyVersion)>,
}

/// A duty of the leader's.
#[derive(Clone)]
struct Term {
    cache: Arc<Cache>,
    writer: Writer,
    policy: Option<(LoadedPolicy, PolicyVersion)>,
    is_stopping: bool,
}

/// A handle on the task, which ends when this is dropped.
pub struct Reconciler {
    pub shared: Arc<Shared>,
    /// With whether to wind up.
    duty: watch::Sender<(Option<Duty>, bool)>,
    task: JoinSet<()>,
}

impl Reconciler {
    pub fn start(shared: Arc<Shared>) -> Self {
        let (duty, duties) = watch::channel((None, false));
        let mut task = JoinSet::new();
        let looking = Loop {
            shared: shared.clone(),
            jobs: Jobs::default(),
            writer: None,
            next_sweep: Instant::now(),
        };
        task.spawn(looking.run(duties));
        Self { shared, duty, task }
    }

    pub fn assign(&self, duty: Duty) {
        self.duty.send_modify(|(known, _)| *known = Some(duty));
    }

    /// Whether the task has ended by itself, which only a bug can make it do.
    pub fn has_died(&mut self) -> bool {
        self.task.try_join_next().is_some() || self.task.is_empty()
    }

    /// Waits for an eviction that is under way, undoes this process's moves, and stores the records.
    pub async fn wind_up(&mut self) {
        self.shared.interrupt(Halt::Stopping.into());
        self.duty
            .send_modify(|(_, is_stopping)| *is_stopping = true);
        self.task.join_next().await;
    }
}

struct Loop {
    shared: Arc<Shared>,
    jobs: Jobs,
    /// Of the term in which the records were read.
    writer: Option<Writer>,
    next_sweep: Instant,
}

impl Loop {
    async fn run(mut self, mut duties: watch::Receiver<(Option<Duty>, bool)>) {
        let mut stop_by = None;
        loop {
            self.shared.health.pulse.beat();
            let (duty, is_stopping) = duties.borrow_and_update().clone();
            let mut changes = duty.as_ref().map(|duty| duty.cache.subscribe());
            let began = Instant::now();
            let term = duty.and_then(|duty| self.follow_lease(duty, is_stopping));
            let has_open = term.as_ref().is_some_and(|term| self.look(term));
            let is_quiet = self.shared.publish(term.as_ref(), self.jobs.is_acting());
            if is_stopping && !self.jobs.is_running(&Job::Start) {
                let is_late = Instant::now() >= *stop_by.get_or_insert(Instant::now() + WINDING_UP);
                // The watch may have yet to show a pod that was gated.
                if is_late || (is_quiet && !self.shared.pending.has_gated_within(SWEEP_IF_ON)) {
                    self.jobs = Jobs::default();
                    if let Some(term) = term {
                        self.shared.save(&term.writer).await;
                    }
                    return;
                }
            }
            sleep((4 * began.elapsed()).clamp(SHORTEST_REST, LONGEST_REST)).await;
            let changed = async { changes.as_mut()?.changed().await.ok() };
            tokio::select! {
                () = self.jobs.next_end() => {}
                () = self.shared.work.notified() => {}
                Some(()) = changed, if has_open => {}
                // Deadlines pass without a change.
                () = sleep(LONGEST_REST) => {}
            }
        }
    }

    /// Takes the records over when a term begins, and lets go of them when it ends.
    fn follow_lease(&mut self, duty: Duty, is_stopping: bool) -> Option<Term> {
        let shared = self.shared.clone();
        let has_ended = |earlier: &mut Writer| {
            !duty
                .writer
                .as_ref()
                .is_some_and(|now| now.has_term_of(earlier))
        };
        // A plan may have come in after the term's end.
        let has_late_plan = duty.writer.is_none() && shared.progress.lock().has_news;
        if self.writer.take_if(has_ended).is_some() || has_late_plan {
            self.jobs.start(Job::StepDown, shared.clone().step_down());
        }
        let Some(writer) = duty.writer else {
            self.jobs
                .start(Job::Standby, shared.release_for_leader(duty.cache));
            return None;
        };
        if self.jobs.is_running(&Job::StepDown) {
            return None;
        }
        if self.writer.replace(writer.clone()).is_none() {
            shared.progress.lock().needs_review = true;
        }
        Some(Term {
            cache: duty.cache,
            writer: if is_stopping {
                writer.winding_up()
            } else {
                writer
            },
            policy: duty.policy.filter(|_| !is_stopping),
            is_stopping,
        })
    }

    /// Starts every job that is due. Returns whether any record waits for a change in the cache.
    fn look(&mut self, term: &Term) -> bool {
        let shared = || self.shared.clone();
        for (record, action) in self.shared.step(term, false) {
            let job = Job::Pod(action.pod().uid.clone());
            self.jobs
                .start(job, shared().act(term.clone(), record, action));
        }
        if term.is_stopping || Instant::now() >= self.next_sweep {
            let has_moves_on = term.policy().is_some_and(|policy| policy.moves.are_on());
            self.next_sweep = Instant::now()
                + if has_moves_on {
                    SWEEP_IF_ON
                } else {
                    SWEEP_IF_OFF
                };
            self.shared.sweep(term);
        }
        self.shared.drop_expired_recheck();
        let (has_planned, has_open) = {
            let records = &self.shared.state.lock().history.evictions;
            (
                records.iter().any(|record| record.phase == Phase::Planned),
                records.iter().any(|record| record.is_open_move()),
            )
        };
        let mut progress = self.shared.progress.lock();
        if std::mem::take(&mut progress.has_news) {
            self.jobs.hurry(&Job::Start);
            self.jobs.hurry(&Job::Taints);
        }
        if (has_planned || progress.is_sending) && !progress.is_planning {
            progress.is_sending |= self
                .jobs
                .start(Job::Start, shared().start_planned(term.clone()));
        }
        if progress.needs_review {
            self.jobs.start(Job::Review, shared().review(term.clone()));
        }
        if progress.is_unsaved && !term.is_stopping {
            self.jobs
                .start(Job::Save, shared().save_aside(term.writer.clone()));
        }
        self.jobs
            .start(Job::Taints, shared().review_taints(term.clone()));
        has_open
    }
}

impl Term {
    fn policy(&self) -> Option<&Arc<Policy>> {
        Some(&self.policy.as_ref()?.0.policy)
    }
}
