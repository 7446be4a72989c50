//! Drives the open moves from the cache's changes, whichever process began them.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use futures::future::join_all;
use reseat_cluster::{
    Writer,
    cache::Cache,
    evict::Reply,
    move_journal::{JournalError, MoveJournal},
};
use reseat_engine::{
    moves::{self, Action, Circumstances, Next, Step},
    policy::Policy,
    record::{Ending, OpenMove, Phase},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Desk,
    finishing::{Finisher, Finishing},
};
use crate::{Expectations, undo, warnings::Said};

/// While moves are open, the least and the most time between two looks.
const SHORTEST_REST: Duration = Duration::from_millis(5);
const LONGEST_REST: Duration = Duration::from_millis(250);
/// Between two searches of all pods for strays, with moves on and off.
const SWEEP_IF_ON: Duration = Duration::from_secs(1);
const SWEEP_IF_OFF: Duration = Duration::from_secs(60);
/// A change to a pod is not made again sooner, since the cache may not show it yet.
const REPEAT_AFTER: Duration = Duration::from_secs(1);
/// For undoing the open moves when the process stops.
const WINDING_UP: Duration = Duration::from_secs(5);

/// What the control loop hands over while this process leads.
#[derive(Clone)]
pub struct Duty {
    /// It has been current.
    pub cache: Arc<Cache>,
    pub writer: Writer,
    /// `None` while nothing may be evicted, which undoes every move.
    pub policy: Option<Arc<Policy>>,
}

impl Duty {
    fn has_moves_on(&self) -> bool {
        self.policy
            .as_ref()
            .is_some_and(|policy| policy.moves.are_on())
    }
}

pub(super) struct Mover {
    journal: MoveJournal,
    /// The term in which the journal was read.
    loaded_for: Option<Writer>,
    duties: watch::Receiver<Option<Duty>>,
    changes: Option<watch::Receiver<()>>,
    expectations: Arc<Expectations>,
    home: String,
    /// From the last cycle. Until there has been one, no old pod is evicted.
    pub finisher: Option<Finisher>,
    /// By the UID of the pod that was changed.
    last_changed: HashMap<Box<str>, Instant>,
    next_look: Instant,
    next_sweep: Instant,
    /// Since the cycle began, by the old pod's UID.
    pub endings: HashMap<Box<str>, Ending>,
    /// To the evictions of old pods since the cycle last asked.
    pub replies: Vec<Reply>,
    warnings: Said,
}

impl Mover {
    pub fn new(
        journal: MoveJournal,
        duties: watch::Receiver<Option<Duty>>,
        expectations: Arc<Expectations>,
    ) -> Self {
        Self {
            home: journal.key.namespace.to_string(),
            journal,
            loaded_for: None,
            duties,
            changes: None,
            expectations,
            finisher: None,
            last_changed: HashMap::default(),
            next_look: Instant::now(),
            next_sweep: Instant::now(),
            endings: HashMap::default(),
            replies: Vec::new(),
            warnings: Said::default(),
        }
    }

    pub fn open(&self) -> &[OpenMove] {
        &self.journal.moves
    }

    pub fn journal_key(&self) -> &reseat_engine::object::Key {
        &self.journal.key
    }

    /// Returns when another [`Self::tick`] may have something to do.
    pub async fn wait(&mut self) {
        sleep_until(self.next_look).await;
        match &mut self.changes {
            Some(changes) if !self.journal.moves.is_empty() => {
                // A time-out is a reason to look too: deadlines pass without a change.
                let _ = tokio::time::timeout(LONGEST_REST, changes.changed()).await;
            }
            _ => sleep(LONGEST_REST).await,
        }
    }

    /// Reads the journal, unless that has been done in this term.
    pub async fn take_over(&mut self, writer: &Writer) -> Result<(), JournalError> {
        if !self
            .loaded_for
            .as_ref()
            .is_some_and(|earlier| earlier.has_term_of(writer))
        {
            self.journal.load().await?;
            self.loaded_for = Some(writer.clone());
            self.expectations.set(Some(&self.journal.moves));
        }
        Ok(())
    }

    /// Stores the intent. Only after that may the move's first request be sent.
    pub async fn begin(&mut self, writer: &Writer, open: OpenMove) -> Result<(), JournalError> {
        let uid = open.uid.clone();
        self.journal.moves.retain(|other| other.uid != uid);
        self.endings.remove(&uid);
        self.journal.moves.push(open);
        let stored = self.journal.store(writer).await;
        if stored.is_err() {
            self.cancel(&uid);
        }
        self.expectations.set(Some(&self.journal.moves));
        stored
    }

    /// Drops a move whose first request was not sent, or was refused.
    pub fn cancel(&mut self, uid: &str) {
        self.journal.moves.retain(|open| *open.uid != *uid);
        self.expectations.set(Some(&self.journal.moves));
    }

    /// Takes one step of every open move.
    pub async fn tick(&mut self, desk: &mut Desk) {
        let duty = self.duties.borrow().clone();
        match duty {
            Some(duty) => self.attend(&duty, desk).await,
            None => {
                self.loaded_for = None;
                self.changes = None;
                self.journal.forget();
                self.expectations.set(None);
                desk.reporter.metrics().moves.open(&[]);
                desk.reporter.metrics().moves.gated_for(0);
            }
        }
    }

    /// Undoes every move, and frees every pod that this process may have gated.
    pub async fn wind_up(&mut self, desk: &mut Desk) {
        let Some(duty) = self.duties.borrow().clone() else {
            return;
        };
        let duty = Duty {
            writer: duty.writer.winding_up(),
            policy: None,
            ..duty
        };
        let until = Instant::now() + WINDING_UP;
        while Instant::now() < until {
            self.next_sweep = Instant::now();
            self.attend(&duty, desk).await;
            // The watch may have yet to show a pod that was gated.
            let may_have_gated = self
                .expectations
                .last_gated()
                .is_some_and(|at| at.elapsed() < REPEAT_AFTER);
            if self.journal.moves.is_empty() && !may_have_gated {
                break;
            }
            sleep(10 * SHORTEST_REST).await;
        }
    }

    async fn attend(&mut self, duty: &Duty, desk: &mut Desk) {
        if duty.has_moves_on()
            && let Err(error) = self.take_over(&duty.writer).await
        {
            self.complain(&error);
        }
        self.changes = Some(duty.cache.subscribe());
        self.last_changed
            .retain(|_, at| at.elapsed() < REPEAT_AFTER);
        let began = Instant::now();
        let now = desk.now();
        let is_current = duty.cache.check().is_ok();
        let steps: Vec<_> = duty.cache.peek(|store| {
            let circumstances = Circumstances {
                store,
                policy: duty.policy.as_deref(),
                home: &self.home,
                now,
            };
            self.journal
                .moves
                .iter()
                .map(|open| moves::advance(open, circumstances))
                .collect()
        });
        self.next_look = Instant::now() + SHORTEST_REST.max(4 * began.elapsed());
        let actions = steps.iter().flat_map(|step| step.actions.iter().cloned());
        // Whatever else a stale cache hides, a gated pod must not wait for it.
        let urgent = actions.filter(|action| is_current || matches!(action, Action::Release(..)));
        self.perform(&duty.writer, urgent.collect()).await;
        if is_current {
            self.follow(steps, duty, desk).await;
        }
        if self.loaded_for.is_some() {
            self.expectations.set(Some(&self.journal.moves));
            if let Err(error) = self.journal.store(&duty.writer).await {
                self.complain(&error);
            }
        }
        desk.reporter.metrics().moves.open(&self.journal.moves);
        if Instant::now() >= self.next_sweep && is_current {
            self.sweep(duty, desk).await;
        }
    }

    fn complain(&mut self, error: &JournalError) {
        if !matches!(error, JournalError::Conflict) {
            self.warnings.warn_once(format!(
                "the journal of moves, ConfigMap {}: {error}",
                self.journal.key
            ));
            self.next_look = Instant::now() + REPEAT_AFTER;
        }
    }

    fn is_due(&mut self, action: &Action) -> bool {
        let uid = &action.pod().uid;
        !self.last_changed.contains_key(uid)
            && self
                .last_changed
                .insert(uid.clone(), Instant::now())
                .is_none()
    }

    /// All but the evictions of old pods, side by side.
    async fn perform(&mut self, writer: &Writer, mut actions: Vec<Action>) {
        actions.retain(|action| !matches!(action, Action::Evict(_)) && self.is_due(action));
        for error in join_all(actions.iter().map(|action| undo::free(writer, action))).await {
            if let Err(error) = error {
                self.warnings.warn_once(error);
            }
        }
    }

    /// Evicts the old pods that may go, and takes each move to where its step has left it.
    async fn follow(&mut self, steps: Vec<Step>, duty: &Duty, desk: &mut Desk) {
        let mut finishing = Finishing::default();
        let mut has_learnt = false;
        for (mut open, step) in std::mem::take(&mut self.journal.moves)
            .into_iter()
            .zip(steps)
        {
            let mut next = step.next;
            if let Some(action) = step
                .actions
                .iter()
                .find(|action| matches!(action, Action::Evict(_)))
                && self.is_due(action)
                && let Some(finisher) = &self.finisher
            {
                let (after, reply) = finishing
                    .evict(finisher, &duty.writer, &open, action.pod(), desk)
                    .await;
                self.replies.extend(reply);
                next = after.unwrap_or(next);
            }
            match next {
                Next::Open(phase) => {
                    if phase != open.phase
                        && let Phase::Undoing(why) = phase
                    {
                        tracing::info!(pod = %open.key(), "undoing the move: {why}");
                    }
                    open.phase = phase;
                    self.journal.moves.push(open);
                }
                Next::Ended(ending) => {
                    desk.note_ending(
                        &open,
                        ending,
                        step.landed_on.as_deref(),
                        duty.policy.as_deref(),
                    );
                    has_learnt = true;
                    self.endings.insert(open.uid, ending);
                }
            }
        }
        if has_learnt && let Err(error) = desk.journal.store(&duty.writer, desk.now(), |_| {}).await
        {
            self.warnings
                .warn_once(format!("the history was not written: {error}"));
        }
    }

    async fn sweep(&mut self, duty: &Duty, desk: &Desk) {
        self.next_sweep = Instant::now()
            + if self.loaded_for.is_some() {
                SWEEP_IF_ON
            } else {
                SWEEP_IF_OFF
            };
        let now = desk.now();
        let find = |journal: &MoveJournal| {
            duty.cache
                .peek(|store| moves::strays(store, &journal.key, &journal.moves, now))
        };
        let mut strays = find(&self.journal);
        // Another process may have begun a move since the journal was read.
        if !strays.is_empty() && self.loaded_for.is_some() && self.journal.load().await.is_ok() {
            strays = find(&self.journal);
        }
        self.perform(&duty.writer, strays).await;
        let oldest = duty.cache.peek(|store| {
            store
                .pods()
                .filter(|pod| pod.awaits_steering)
                .map(|pod| pod.created)
                .min()
        });
        desk.reporter
            .metrics()
            .moves
            .gated_for(oldest.map_or(0, |created| now.saturating_sub(created).max(0)));
    }
}
