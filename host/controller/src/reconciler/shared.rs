//! What the reconciler's jobs and the control loop have in common.
//!
//! The locks are taken in the order cache, progress, state, and none is held across a request.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use reseat_cluster::{
    Api, Clock, Failure, Halt, Writer,
    cache::Cache,
    state::{MoveStore, State, StateStore},
};
use reseat_engine::{
    base::text::Text,
    decision::Cause,
    eviction,
    gate::{Context, Identity, Past, Spent},
    object::{Handover, Key},
    plan::{Plan, Recheck},
    policy::Policy,
    record::{self, History, Phase, Record},
    snapshot::Header,
};
use tokio::{
    sync::{Mutex as AsyncMutex, Notify},
    time::Instant,
};

use crate::{
    Config, Dependencies, Health, HeldEvictions, PendingReplacements,
    interruption::Interruption,
    planner::Planner,
    reporter::Reporter,
    summary::Summary,
    warnings::WarnOnce,
    webhooks::{Served, Steering},
};

/// So long after its deadline, nothing waits any more for a move that cannot be undone yet.
const UNDONE_WITHIN: i64 = 30;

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
    /// While a plan is made, no planned record begins.
    pub is_planning: bool,
    /// Whether planned records are beginning, or about to.
    pub(super) is_sending: bool,
    /// The same for those that somebody has asked for.
    pub(super) is_admitting: bool,
    /// By the pod's UID, since when such a move has failed to begin.
    pub(super) failing_requests: HashMap<Box<str>, Instant>,
    /// With the last measurements.
    pub(super) planner: Option<Arc<Planner>>,
    /// That of this term's last plan.
    pub(super) planned_with: Option<Arc<Policy>>,
    /// As the cycle found it, so that each of its plans and rechecks sees the same.
    pub(super) past: Past,
    pub(super) is_unsaved: bool,
    pub(super) needs_review: bool,
    /// Whether the moves that earlier leaders have left are known.
    pub(super) has_reviewed: bool,
    /// The nodes that have yet to be seen empty or to lose their taint, and since when.
    pub(super) tainted: HashMap<Text, Instant>,
    /// The nodes of groups that another process began, which the next plan may finish.
    pub(super) resumable: HashSet<Text>,
    /// The UIDs of the pods whose open moves this process has begun.
    pub(super) own_moves: HashSet<Box<str>>,
    /// Those of this installation that may exist.
    pub(super) placeholders: HashSet<Key>,
    /// As [`Context::spent`].
    spent: Arc<[Spent]>,
    is_quiet: bool,
}

/// A tainted node that no record needs any more.
#[derive(PartialEq)]
pub(super) struct IdleTaint {
    pub handover: Handover,
    pub holders: usize,
    pub terminating: usize,
    /// The gate keeps the taint while a pod is leaving, which a record may tell, or only the pod.
    pub phases: Vec<Phase>,
    pub detached: usize,
    /// Whether it is to be lifted whatever the gate says.
    pub is_overdue: bool,
}

/// All that can make a taint due. The gate takes a pass over the cluster, so it is asked only when this changes.
#[derive(Default, PartialEq)]
pub(super) struct IdleTaints {
    pub nodes: BTreeMap<Text, IdleTaint>,
    pub unschedulable: Vec<Key>,
    pub minute: i64,
}

pub struct Shared {
    pub state: Arc<Mutex<State>>,
    pub reporter: Reporter,
    pub steering: Steering,
    /// Tells the control loop that [`Self::activity`] has changed.
    pub changed: Notify,
    pub(super) work: Notify,
    /// With the instant up to which it may be used.
    pub(super) recheck: AsyncMutex<Option<(Recheck, Instant)>>,
    pub(super) taints: AsyncMutex<IdleTaints>,
    pub(super) finishing: AsyncMutex<()>,
    pub(super) warnings: Mutex<WarnOnce>,
    pub(super) config: Config,
    pub(super) api: Api,
    pub(super) health: Arc<Health>,
    pub(super) pending: Arc<PendingReplacements>,
    pub(super) held: Arc<HeldEvictions>,
    pub(super) own: Identity,
    clock: Clock,
    store: AsyncMutex<StateStore>,
    progress: Mutex<Progress>,
}

impl Shared {
    pub fn new(config: &Config, dependencies: &Dependencies, served: Arc<Served>) -> Self {
        let Dependencies { api, own, .. } = dependencies.clone();
        let mut store = StateStore::new(&api, own.home(), &config.history_name);
        store.moves = MoveStore::new(&api, dependencies.webhooks.pending.journal().clone());
        Self {
            state: store.state.clone(),
            reporter: Reporter::start(dependencies),
            steering: Steering::new(served, store.state.clone()),
            changed: Notify::new(),
            work: Notify::new(),
            recheck: Default::default(),
            taints: Default::default(),
            finishing: Default::default(),
            warnings: Mutex::default(),
            config: config.clone(),
            api,
            health: dependencies.health.clone(),
            pending: dependencies.webhooks.pending.clone(),
            held: dependencies.webhooks.held.clone(),
            own,
            clock: dependencies.clock,
            store: store.into(),
            progress: Mutex::default(),
        }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock()
    }

    pub fn history(&self) -> MappedMutexGuard<'_, History> {
        MutexGuard::map(self.state.lock(), |state| &mut state.history)
    }

    pub(super) fn records(&self) -> MappedMutexGuard<'_, Vec<Record>> {
        MappedMutexGuard::map(self.history(), |history| &mut history.evictions)
    }

    pub(super) fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    /// What a plan or a recheck depends on, as of now.
    pub fn context(&self, policy: &Policy) -> Context {
        let progress = self.progress();
        Context {
            spent: progress.spent.clone(),
            past: progress.past.clone(),
            now: self.clock.whole_second(),
            own: self.own.clone(),
            in_background: self.config.evicts_in_background(policy),
            api_refusals: progress.api_refusals.clone(),
            history: self.history().clone(),
            ..Context::default()
        }
    }

    /// Fixes what plugins see of the past until the next cycle. Returns what a snapshot must say of that.
    pub async fn recall(&self, policy: &Policy) -> Header {
        let mut header = Header::default();
        self.store.lock().await.note_doubt(&mut header);
        let (mut progress, state) = (self.progress(), self.state.lock());
        progress.past = Past::new(
            &policy.needs,
            state.plugin_stores.clone(),
            &state.history,
            &state.log,
        );
        header
    }

    /// Takes the last cycle's evictions off the limits, unless this one comes early.
    pub fn begin_cycle(&self, is_early: bool) {
        let (mut progress, mut history) = (self.progress(), self.history());
        let spent = (progress.spent.iter().cloned()).chain(Spent::in_this_cycle(&history));
        progress.spent = spent.filter(|_| is_early).collect();
        progress.summary.interruption = None;
        history.begin_cycle();
    }

    /// Keeps planned records from beginning while a plan is made. False if some are beginning now.
    pub fn hold_planned(&self) -> bool {
        let mut progress = self.progress();
        progress.is_planning = !progress.is_sending;
        progress.is_planning
    }

    pub fn release_planned(&self) {
        self.progress().is_planning = false;
        self.work.notify_one();
    }

    /// Keeps the plan's judgement of the history that it was `made_on`, and adds its records.
    pub async fn submit(&self, plan: &Plan, made_on: &History, planner: Arc<Planner>) {
        let records = plan.records();
        self.drop_recheck().await;
        let (mut progress, mut history) = (self.progress(), self.history());
        *history = record::merge(made_on, &history, &plan.history);
        history.add_planned(records);
        (progress.planner, progress.planned_with) = (Some(planner), Some(plan.policy.clone()));
        (progress.is_sending, progress.is_quiet) = (true, false);
        // What earlier cycles' moves have kept out of this plan need not wait for the next cycle.
        progress.fell_short = made_on
            .evictions
            .iter()
            .any(|record| self.is_under_way(record))
            && (plan.refused.iter()).any(|refusal| refusal.cause == Cause::Unsettled);
        progress.resumable.clear();
        self.work.notify_one();
    }

    /// Whether neither the plan nor what earlier runs have left gives the reconciler anything to do.
    pub fn is_idle(&self, cache: &Cache, plan: &Plan, context: &Context) -> bool {
        let has_leftovers = cache.peek(|store| {
            store.marked_pods().next().is_some()
                || store.handovers().next().is_some()
                || !eviction::placeholders(store, self.pending.journal()).is_empty()
        });
        let state = self.state.lock();
        let (mut stores, mut savings) = (state.plugin_stores.clone(), state.savings.clone());
        plan.update_stores(&mut stores);
        plan.note_savings(&mut savings);
        !has_leftovers
            && plan.evictions.is_empty()
            && plan.observed.is_empty()
            && plan.failures().is_empty()
            && plan.history.evictions.is_empty()
            && plan.history == context.history
            && (&stores, &savings) == (&state.plugin_stores, &state.savings)
    }

    /// Drops every planned record, and ends the cycle for this cause unless it has one.
    pub fn interrupt(&self, why: Interruption) {
        let mut progress = self.progress();
        if matches!(why, Interruption::PolicyChanged) {
            // It would keep the old policy's plugins and cache alive.
            progress.planner = None;
        }
        progress.summary.interruption.get_or_insert(why);
        self.records().retain(|one| one.phase != Phase::Planned);
        self.work.notify_one();
    }

    /// Whether a record waits for its turn that the next cycle would drop.
    pub fn has_queued(&self) -> bool {
        let records = self.records();
        (records.iter()).any(|record| record.phase == Phase::Planned && record.group.is_none())
    }

    pub fn activity(&self) -> Activity {
        let progress = self.progress();
        match (progress.is_sending, progress.is_quiet) {
            (true, _) => Activity::Sending,
            (_, false) => Activity::Waiting,
            (_, true) => Activity::Idle,
        }
    }

    pub(super) fn set_quiet(&self, is_quiet: bool) {
        let mut progress = self.progress();
        let is_quiet = is_quiet && !progress.is_sending;
        if std::mem::replace(&mut progress.is_quiet, is_quiet) != is_quiet {
            self.changed.notify_one();
        }
    }

    /// Whether the record is of a move that is worth waiting for.
    pub(super) fn is_under_way(&self, record: &Record) -> bool {
        record.is_open_move() && self.now().saturating_sub(record.deadline) < UNDONE_WITHIN
    }

    /// `None` if the record is not planned any more.
    pub(super) fn edit_planned<T>(
        &self,
        record: &Record,
        edit: impl FnOnce(&mut Record) -> T,
    ) -> Option<T> {
        let mut history = self.history();
        let known = history.find(record)?;
        (known.phase == Phase::Planned).then(|| edit(known))
    }

    /// Drops a record that has changed nothing. If its pod `stays`, so does the rest of its group.
    pub(super) fn withdraw(&self, record: &Record, stays: bool) {
        // A request may have taken its place.
        self.records()
            .retain(|known| known.id() != record.id() || known.request.is_some());
        if stays {
            self.stop_group(record);
        }
        let mut progress = self.progress();
        (progress.fell_short, progress.is_unsaved) = (true, true);
    }

    pub(super) fn stop_group(&self, failed: &Record) {
        let is_member = |record: &Record| {
            (record.group.as_ref().zip(failed.group.as_ref())).is_some_and(|(a, b)| a.id == b.id)
        };
        self.records()
            .retain(|record| record.phase != Phase::Planned || !is_member(record));
    }

    pub(super) async fn drop_recheck(&self) {
        *self.recheck.lock().await = None;
    }

    pub(super) async fn step_down(self: Arc<Self>) -> Duration {
        self.pending.answer_from(None);
        self.interrupt(Halt::LeaseLost.into());
        self.store.lock().await.forget_moves();
        let mut progress = self.progress();
        progress.summary = std::mem::take(&mut *progress).summary;
        self.health.metrics.moves.open(&[]);
        self.health.metrics.moves.gated_for(0);
        self.health.metrics.drains.waiting.set(0);
        self.health.metrics.savings.set(&Default::default());
        Duration::ZERO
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

    pub(super) async fn save_history(&self, writer: &Writer) -> Result<(), Interruption> {
        let mut store = self.store.lock().await;
        let stored = store.store_history(writer, self.now()).await;
        let is_stored = stored.is_ok() && store.unusable().is_none();
        self.health.metrics.history_stored.set(is_stored.into());
        stored.map_err(Interruption::of_history)
    }

    pub(super) async fn save_moves(&self, writer: &Writer) -> Result<(), Interruption> {
        let stored = self.store.lock().await.store_moves(writer).await;
        stored.map_err(|error| Interruption::of_journal(error, self.pending.journal()))
    }

    /// Writes both. A failure is logged and tried again, and one of the history is returned.
    pub async fn save(&self, writer: &Writer) -> Option<Interruption> {
        self.progress().is_unsaved = false;
        let history = self.save_history(writer).await.err();
        for error in history.iter().chain(&self.save_moves(writer).await.err()) {
            self.progress().is_unsaved = true;
            if !matches!(error, Interruption::Halted(_)) {
                self.warnings.lock().warn_once(error);
            }
        }
        history
    }
}
