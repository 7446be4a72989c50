//! What the reconciler's jobs and the control loop have in common.
//!
//! The locks are taken in the order cache, progress, state, and none is held across a request.

use std::{sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use reseat_cluster::{
    Api, Clock, Failure, Halt, WriteError, Writer,
    state::{JournalError, State, StateStore},
};
use reseat_engine::{
    base::text::Text,
    gate::{Context, Identity},
    object::Key,
    plan::{Plan, Recheck},
    policy::Policy,
    record::{self, History, Phase, Record},
};
use tokio::{sync::Notify, time::Instant};

use super::{Term, taints::Taints};
use crate::{
    Config, Dependencies, Health, PendingReplacements, interruption::Interruption,
    planner::Planner, reporter::Reporter, steering::Steering, summary::Summary, warnings::WarnOnce,
};

/// So long after its deadline, nothing waits any more for a move that cannot be undone yet.
const UNDONE_WITHIN: i64 = 30;
/// Between two writes that no request waits for.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);

/// How far the current cycle's records have come.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// Some can begin now.
    Sending,
    /// What is left waits for the cluster.
    Waiting,
    Idle,
}

#[derive(Default)]
pub struct Progress {
    /// Since the last cycle ended.
    pub summary: Summary,
    /// Pods that the API server has refused to evict, with its message.
    pub api_refusals: HashMap<Key, Text>,
    /// Whether an eviction has given its slot and its room back, so that the cycle is worth planning again.
    pub fell_short: bool,
    /// While it is set, no planned record begins.
    pub(super) is_planning: bool,
    /// With the last measurements.
    pub(super) planner: Option<Arc<Planner>>,
    /// That of this term's last plan.
    pub(super) planned_with: Option<Arc<Policy>>,
    /// Whether planned records are beginning, or about to.
    pub(super) is_sending: bool,
    /// Whether the jobs should not wait out their rest.
    pub(super) has_news: bool,
    pub(super) is_unsaved: bool,
    pub(super) needs_review: bool,
    /// Nothing waits for one that the server will not answer.
    pub(super) has_review_failed: bool,
    /// How often a taint may have lost its use since they were last looked at.
    pub(super) doubts: Option<u64>,
    /// The nodes whose groups have yet to end.
    pub(super) tainted: HashMap<Text, Instant>,
    /// The nodes of groups that another process began, which the next plan may finish.
    pub(super) resumable: HashSet<Text>,
    /// The UIDs of the pods whose open moves this process has begun.
    pub(super) own_moves: HashSet<Box<str>>,
    is_quiet: bool,
}

impl Progress {
    pub(super) fn doubt_taints(&mut self) {
        *self.doubts.get_or_insert(0) += 1;
        self.has_news = true;
    }
}

pub struct Shared {
    pub state: Arc<Mutex<State>>,
    pub progress: Mutex<Progress>,
    pub reporter: Reporter,
    pub steering: Steering,
    /// Tells the control loop that [`Self::activity`] has changed.
    pub changed: Notify,
    pub(super) work: Notify,
    pub(super) store: tokio::sync::Mutex<StateStore>,
    /// With the instant up to which it may be used.
    pub(super) recheck: tokio::sync::Mutex<Option<(Recheck, Instant)>>,
    pub(super) taints: tokio::sync::Mutex<Taints>,
    pub(super) finishing: tokio::sync::Mutex<()>,
    pub(super) warnings: Mutex<WarnOnce>,
    pub(super) config: Config,
    pub(super) api: Api,
    pub(super) health: Arc<Health>,
    pub(super) pending: Arc<PendingReplacements>,
    own: Identity,
    clock: Clock,
}

impl Shared {
    pub fn new(config: &Config, dependencies: &Dependencies) -> Self {
        let store = StateStore::new(
            &dependencies.api,
            dependencies.own.home(),
            &config.history_name,
        );
        Self {
            progress: Mutex::default(),
            reporter: Reporter::start(dependencies),
            steering: Steering::new(config, dependencies, store.state.clone()),
            changed: Notify::new(),
            work: Notify::new(),
            state: store.state.clone(),
            store: store.into(),
            recheck: Default::default(),
            taints: Default::default(),
            finishing: Default::default(),
            warnings: Mutex::default(),
            config: config.clone(),
            api: dependencies.api.clone(),
            health: dependencies.health.clone(),
            pending: dependencies.pending.clone(),
            own: dependencies.own.clone(),
            clock: dependencies.clock,
        }
    }

    pub(super) fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    pub(super) fn home(&self) -> &str {
        self.own.home()
    }

    /// What a plan or a recheck depends on, as of now.
    pub fn context(&self, policy: &Policy) -> Context {
        let progress = self.progress.lock();
        Context {
            now: self.clock.whole_second(),
            own: self.own.clone(),
            history: self.state.lock().history.clone(),
            in_background: self.config.evicts_in_background(policy),
            api_refusals: progress.api_refusals.clone(),
            ..Context::default()
        }
    }

    /// Takes in what others have stored.
    pub async fn load(&self) -> Result<(), Failure> {
        let mut store = self.store.lock().await;
        store.load().await?;
        self.health
            .metrics
            .history_stored
            .set(store.unusable().is_none().into());
        Ok(())
    }

    /// Keeps planned records from beginning until [`Self::release_planned`]. False if some are beginning now.
    pub fn hold_planned(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.is_planning = !progress.is_sending;
        progress.is_planning
    }

    pub fn release_planned(&self) {
        self.progress.lock().is_planning = false;
        self.work.notify_one();
    }

    /// Leaves of the last cycle what has begun, and its groups: a node must not stay half drained.
    pub fn begin_cycle(&self) {
        self.progress.lock().summary.interruption = None;
        self.state.lock().history.evictions.retain_mut(|record| {
            if record.phase != Phase::Planned {
                record.basis = None;
            }
            record.phase != Phase::Planned || record.group.is_some()
        });
    }

    /// Keeps the plan's judgement of the history that it was `made_on`, and adds its records.
    pub async fn submit(&self, plan: &Plan, made_on: &History, planner: Arc<Planner>) {
        let records = plan.records();
        *self.recheck.lock().await = None;
        let mut progress = self.progress.lock();
        let history = &mut self.state.lock().history;
        *history = record::merge(made_on, history, &plan.history);
        // A pod in doubt may be tried again. One whose move is open is that move's.
        let open: HashSet<_> = (history.evictions.iter())
            .filter(|record| record.is_move() || record.phase == Phase::Planned)
            .map(|record| record.key())
            .collect();
        let records = Vec::from_iter(
            records
                .into_iter()
                .filter(|record| !open.contains(&record.key())),
        );
        let planned: HashSet<_> = records.iter().map(Record::id).collect();
        history
            .evictions
            .retain(|earlier| !planned.contains(&earlier.id()));
        history.evictions.extend(records);
        progress.planned_with = Some(plan.policy.clone());
        progress.planner = Some(planner);
        progress.resumable.clear();
        (progress.fell_short, progress.is_quiet) = (false, false);
        progress.is_sending = true;
        progress.doubt_taints();
        self.work.notify_one();
    }

    /// Drops every planned record, and ends the cycle for this cause unless it has one.
    pub fn interrupt(&self, why: Interruption) {
        let mut progress = self.progress.lock();
        // It would keep the old policy's plugins and cache alive.
        progress
            .planner
            .take_if(|_| matches!(why, Interruption::PolicyChanged));
        progress.summary.interruption.get_or_insert(why);
        self.state
            .lock()
            .history
            .evictions
            .retain(|record| record.phase != Phase::Planned);
        self.work.notify_one();
    }

    pub fn activity(&self) -> Activity {
        match &*self.progress.lock() {
            Progress {
                is_sending: true, ..
            } => Activity::Sending,
            Progress {
                is_quiet: false, ..
            } => Activity::Waiting,
            _ => Activity::Idle,
        }
    }

    /// Whether the record is of a move that is worth waiting for.
    pub(super) fn is_under_way(&self, record: &Record) -> bool {
        record.is_open_move() && self.now().saturating_sub(record.deadline) < UNDONE_WITHIN
    }

    /// Works out whether anything is left to wait for, and says so.
    pub(super) fn publish(&self, term: Option<&Term>, is_acting: bool) -> bool {
        let mut progress = self.progress.lock();
        let records = &self.state.lock().history.evictions;
        self.health.metrics.moves.open(records);
        let is_awaited = |term: &Term, record: &Record| {
            record.phase == Phase::Planned
                || (self.is_under_way(record) && self.drives(term, &progress, record))
        };
        let is_busy = term.is_some_and(|term| {
            is_acting
                || progress.is_sending
                || (progress.needs_review && !progress.has_review_failed)
                || progress.doubts.is_some()
                || !progress.tainted.is_empty()
                || records.iter().any(|record| is_awaited(term, record))
        });
        if std::mem::replace(&mut progress.is_quiet, !is_busy) == is_busy {
            self.changed.notify_one();
        }
        !is_busy
    }

    /// Without a lease, a move that another process began may still be that one's. It is not undone for this one's stop.
    pub(super) fn drives(&self, term: &Term, progress: &Progress, record: &Record) -> bool {
        !term.is_stopping
            || self.config.election.is_some()
            || progress.own_moves.contains(&record.uid)
    }

    pub(super) async fn step_down(self: Arc<Self>) -> Duration {
        self.pending.answer_from(None);
        self.interrupt(Halt::LeaseLost.into());
        self.store.lock().await.forget_moves();
        let mut progress = self.progress.lock();
        *progress = Progress {
            summary: std::mem::take(&mut progress.summary),
            ..Progress::default()
        };
        self.health.metrics.moves.gated_for(0);
        Duration::ZERO
    }

    pub async fn save_history(&self, writer: &Writer) -> Result<(), Interruption> {
        let mut store = self.store.lock().await;
        let stored = store.store_history(writer, self.now()).await;
        let is_stored = stored.is_ok() && store.unusable().is_none();
        self.health.metrics.history_stored.set(is_stored.into());
        stored.map_err(|error| match error {
            WriteError::Halted(halt) => halt.into(),
            WriteError::Failed(failure) => Interruption::HistoryUnwritten(failure),
        })
    }

    pub(super) async fn save_moves(&self, writer: &Writer) -> Result<(), Interruption> {
        let mut store = self.store.lock().await;
        store
            .store_moves(writer)
            .await
            .map_err(|error| match error {
                JournalError::Request(WriteError::Halted(halt)) => halt.into(),
                error => Interruption::CannotMove(format!(
                    "the journal, ConfigMap {}: {error}",
                    store.moves.key
                )),
            })
    }

    /// Writes both. A failure is logged and tried again, and one of the history is returned.
    pub async fn save(&self, writer: &Writer) -> Option<Interruption> {
        self.progress.lock().is_unsaved = false;
        let history = self.save_history(writer).await.err();
        let moves = self.save_moves(writer).await.err();
        for error in history.iter().chain(&moves) {
            self.progress.lock().is_unsaved = true;
            if !matches!(error, Interruption::Halted(_)) {
                self.warnings.lock().warn_once(error);
            }
        }
        history
    }

    pub(super) async fn save_aside(self: Arc<Self>, writer: Writer) -> Duration {
        self.save(&writer).await;
        BETWEEN_SAVES
    }
}
