//! The one task that acts on records, whichever cycle or process made them.
//!
//! Its loop only looks, and never waits for a request. Whatever a look finds to do is a job of its
//! own, so that nothing stands behind a slow one.

mod admitting;
mod finishing;
mod jobs;
mod placeholders;
mod queue;
mod rechecking;
mod requests;
mod shared;
mod starting;
mod stepping;
mod taints;
mod term;

use std::{sync::Arc, time::Duration};

use jobs::{Job, Jobs};
use reseat_cluster::{Halt, Writer, cache::Cache};
use reseat_engine::{
    object::Key,
    record::{Phase, Record},
};
use reseat_plugins::LoadedPolicy;
pub use shared::{Activity, Shared};
use term::Term;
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
/// Between two writes that no request waits for.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);
/// For undoing the open moves when the process stops.
const WINDING_UP: Duration = Duration::from_secs(5);

/// What the control loop last found. The fields are a [`Term`]'s, and `writer` is `None` while another process leads.
#[derive(Clone)]
pub struct Duty {
    pub cache: Arc<Cache>,
    pub writer: Option<Writer>,
    pub armed: Option<Arc<(LoadedPolicy, PolicyVersion)>>,
}

/// What becomes of the open moves when the process stops.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Undo,
    /// They stay in the journal, for the next leader.
    HandOver,
}

/// A handle on the task, which ends when this is dropped.
pub struct Reconciler {
    pub shared: Arc<Shared>,
    /// With how to wind up, once that is due.
    duty: watch::Sender<(Option<Duty>, Option<Ending>)>,
    task: JoinSet<()>,
}

impl Reconciler {
    pub fn start(shared: Arc<Shared>) -> Self {
        let (duty, duties) = watch::channel((None, None));
        let looking = Loop {
            shared: shared.clone(),
            jobs: Jobs::default(),
            writer: None,
        };
        let task = JoinSet::from_iter([looking.run(duties)]);
        Self { shared, duty, task }
    }

    pub fn assign(&self, duty: Duty) {
        self.duty.send_modify(|orders| orders.0 = Some(duty));
    }

    /// Whether the task has ended by itself, which only a bug can make it do.
    pub fn has_died(&mut self) -> bool {
        self.task.try_join_next().is_some()
    }

    /// Waits for an eviction that is under way, deals with this process's moves, and stores the records.
    pub async fn wind_up(&mut self, ending: Ending) {
        self.shared.interrupt(Halt::Stopping.into());
        self.duty.send_modify(|orders| orders.1 = Some(ending));
        self.task.join_next().await;
    }
}

struct Loop {
    shared: Arc<Shared>,
    jobs: Jobs,
    /// Of the term in which the records were read.
    writer: Option<Writer>,
}

impl Loop {
    async fn run(mut self, duties: watch::Receiver<(Option<Duty>, Option<Ending>)>) {
        let mut stop_by = None;
        loop {
            self.shared.health.pulse.beat();
            let (duty, ending) = duties.borrow().clone();
            let (is_stopping, hands_over) = (ending.is_some(), ending == Some(Ending::HandOver));
            let mut watched =
                (duty.as_ref()).map(|duty| (duty.cache.subscribe(), duty.cache.clone()));
            let began = Instant::now();
            let term = duty.and_then(|duty| self.follow_lease(duty, is_stopping));
            let is_quiet = term.as_ref().is_none_or(|term| match hands_over {
                true => !self.jobs.is_acting(),
                false => self.look(term),
            });
            self.shared.set_quiet(is_quiet);
            let is_beginning = [Job::Start, Job::Requests].map(|job| self.jobs.is_running(&job));
            if is_stopping && !is_beginning.contains(&true) {
                // The watch may have yet to show a pod that was gated.
                let is_done =
                    is_quiet && (hands_over || !self.shared.pending.has_gated_within(SWEEP_IF_ON));
                if is_done || began >= *stop_by.get_or_insert(began + WINDING_UP) {
                    self.jobs = Jobs::default();
                    if let Some(term) = term {
                        term.leave(hands_over).await;
                    }
                    return;
                }
            }
            sleep((4 * began.elapsed()).clamp(SHORTEST_REST, LONGEST_REST)).await;
            let has_open = self.shared.records().iter().any(Record::is_open_move);
            let takes_requests = term.as_ref().is_some_and(Term::takes_requests);
            let changed = async {
                let (changes, cache) = watched.as_mut()?;
                loop {
                    changes.changed().await.ok()?;
                    if has_open || cache.glance(|store| store.marked_pods().next().is_some()) {
                        return Some(());
                    }
                }
            };
            tokio::select! {
                () = self.jobs.next_end() => {}
                () = self.shared.work.notified() => {}
                Some(()) = changed, if has_open || takes_requests => {}
                // Deadlines pass without a change.
                () = sleep(LONGEST_REST) => {}
            }
        }
    }

    /// Takes the records over when a term begins, and lets go of them when it ends.
    fn follow_lease(&mut self, duty: Duty, is_stopping: bool) -> Option<Term> {
        let shared = self.shared.clone();
        let has_ended =
            |earlier: &mut Writer| !duty.writer.iter().any(|now| now.has_term_of(earlier));
        // A plan may have come in after the term's end.
        let has_late_plan = duty.writer.is_none() && shared.progress().is_sending;
        if self.writer.take_if(has_ended).is_some() || has_late_plan {
            self.jobs.start(Job::StepDown, shared.clone().step_down());
        }
        let Some(writer) = duty.writer else {
            let releasing = shared.release_for_leader(duty.cache);
            self.jobs.start(Job::Standby, releasing);
            return None;
        };
        if self.jobs.is_running(&Job::StepDown) {
            return None;
        }
        shared.progress().needs_review |= self.writer.replace(writer.clone()).is_none();
        let (writer, armed) = match is_stopping {
            true => (writer.winding_up(), None),
            false => (writer, duty.armed),
        };
        Some(Term {
            shared,
            cache: duty.cache,
            writer,
            armed,
            is_stopping,
        })
    }

    /// Starts every job that is due. Returns whether nothing is left to wait for.
    fn look(&mut self, term: &Term) -> bool {
        let jobs = &mut self.jobs;
        for (record, action) in term.step(false) {
            let job = Job::Pod(action.pod().uid.clone());
            jobs.start(job, term.clone().act(record, action));
        }
        let requests = if term.takes_requests() {
            term.requests()
        } else {
            Vec::new()
        };
        term.held.spare(&term.history().backoffs);
        let waiting = (requests.iter()).filter(|asked| asked.request.declined.is_empty());
        let gauge = &term.health.metrics.drains.waiting;
        gauge.set(waiting.count() as i64);
        if !requests.is_empty() {
            let mut progress = term.progress();
            progress.needs_review |= !progress.has_reviewed;
            if progress.has_reviewed {
                jobs.start(Job::Requests, term.clone().serve_requests());
            }
        }
        let has_moves_on =
            (term.policy()).is_ok_and(|policy| policy.moves.are_on() || policy.drains.is_some());
        let rest = if has_moves_on {
            SWEEP_IF_ON
        } else {
            SWEEP_IF_OFF
        };
        jobs.start(Job::Sweep(term.is_stopping), term.clone().sweep(rest));
        // A command knows nothing of the groups that an instance has tainted nodes for.
        if !term.config.is_a_command {
            jobs.start(Job::Taints, term.clone().review_taints());
        }
        term.drop_expired_recheck();
        let progress = &mut *term.progress();
        let records = term.records();
        term.health.metrics.moves.open(&records);
        let has_planned = records.iter().any(|record| record.phase == Phase::Planned);
        if (has_planned || progress.is_sending) && !progress.is_planning {
            progress.is_sending |= jobs.start(Job::Start, term.clone().start_planned());
        }
        progress.needs_review |= !progress.has_reviewed && !progress.placeholders.is_empty();
        if progress.has_reviewed && !progress.placeholders.is_empty() {
            jobs.start(Job::Placeholders, term.clone().delete_placeholders());
        }
        if progress.needs_review {
            jobs.start(Job::Review, term.clone().review());
        }
        if progress.is_unsaved && !term.is_stopping {
            let term = term.clone();
            jobs.start(Job::Save, async move {
                term.save(&term.writer).await;
                BETWEEN_SAVES
            });
        }
        let awaits_plan = |node| progress.resumable.contains(node) && !term.is_stopping;
        let is_in_use = |key: &Key| {
            !progress.has_reviewed
                || records
                    .iter()
                    .any(|one| one.is_surge() && one.holder() == *key)
        };
        let mut under_way = records.iter().filter(|record| term.is_under_way(record));
        !(has_planned || jobs.is_acting() || progress.needs_review)
            && progress.placeholders.iter().all(is_in_use)
            && progress.tainted.keys().all(awaits_plan)
            && !under_way.any(|record| term.drives(progress.own_moves.contains(&record.uid)))
    }
}
