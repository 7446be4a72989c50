//! Takes the open records through their steps, and tells of what changes.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{Writer, cache::Cache, evict::Reply};
use reseat_engine::{
    eviction::{self, Action, StepContext, Stray},
    object::Pod,
    record::{EndReason, Outcome, Phase, Record},
    snapshot::Store,
};
use tokio::time::Instant;

use super::{Shared, Term};
use crate::undo;

/// A change to a pod is not made again sooner, since the cache may not show it yet.
pub(super) const REPEAT_AFTER: Duration = Duration::from_secs(1);
/// For so long after a standby has gated a pod, it looks for those that the leader has left.
const ON_CALL_FOR: Duration = Duration::from_secs(120);

impl Term {
    pub fn step_context<'a>(&'a self, store: &'a Store) -> StepContext<'a> {
        StepContext {
            store,
            policy: self.policy().ok().map(Arc::as_ref),
            home: self.own.home(),
            now: self.now(),
        }
    }

    /// Steps every open record, and returns what is to be done. `is_reviewed` says that the journal
    /// has just been read, without which another process's undo would be taken for a stranger's.
    pub fn step(&self, is_reviewed: bool) -> Vec<(Record, Action)> {
        let (mut actions, mut changes) = (Vec::new(), Vec::new());
        if !self.records().iter().any(Record::takes_steps) {
            return actions;
        }
        let is_current = self.is_current();
        self.cache.peek(|store| {
            let (mut progress, mut records) = (self.progress(), self.records());
            let is_driven = |record: &Record| self.drives(progress.own_moves.contains(&record.uid));
            for step in eviction::advance(&records, is_driven, self.step_context(store)) {
                // Whatever else a stale cache hides, a gated pod must not wait for it.
                let is_due =
                    |action: &Action| is_current || matches!(action, Action::Release { .. });
                let due = step.actions.into_iter().filter(is_due);
                actions.extend(due.map(|action| (step.record.clone(), action)));
                let known = &mut records[step.position];
                match step.record.end_reason {
                    _ if !is_current || *known == step.record => {}
                    Some(EndReason::Reverted) if !is_reviewed => progress.needs_review = true,
                    // Its request may be under way.
                    Some(EndReason::NotStarted) if progress.is_sending || progress.is_admitting => {
                    }
                    _ => changes.push((std::mem::replace(known, step.record.clone()), step.record)),
                }
            }
        });
        for (before, after) in changes {
            self.note_change(&before, &after);
        }
        actions
    }

    /// Changes an open move after an answer from the API server.
    pub fn update(&self, record: &Record, change: impl FnOnce(&mut Record)) {
        let mut history = self.history();
        if let Some(known) = history.find(record).filter(|known| known.is_open_move()) {
            let before = known.clone();
            change(known);
            let after = known.clone();
            drop(history);
            self.note_change(&before, &after);
        }
    }

    fn note_change(&self, before: &Record, after: &Record) {
        self.progress().is_unsaved = true;
        self.reporter.changed(before, after);
        let is_undone = after.outcome == Outcome::Undone;
        if is_undone || after.phase == Phase::Undoing {
            self.stop_group(after);
        }
        if !before.is_move() || after.is_move() {
            return;
        }
        let mut progress = self.progress();
        if !progress.own_moves.remove(&after.uid) {
            // The plan had to count on another process's move, and to leave the rest of its group.
            let node = after.tainted_node().cloned();
            let resumable = node.clone().filter(|_| !is_undone);
            progress.fell_short |=
                resumable.is_some() || after.end_reason == Some(EndReason::NotStarted);
            progress.resumable.extend(resumable);
            progress.tainted.extend(node.zip(Some(Instant::now())));
        }
        drop(progress);
        let Ok(policy) = self.policy() else { return };
        let begun = eviction::back_off_after_move(
            &mut self.history().backoffs,
            before,
            after,
            policy.breaker,
        );
        if let Some(backoff) = begun {
            self.cache.peek(|store| {
                let pods = store.pods_in(&after.workload.namespace);
                self.reporter.backed_off(&self.writer, &backoff, pods);
            });
        }
    }

    /// Tells of the answer to an eviction, and counts it for the cycle.
    pub fn report(&self, record: &Record, pod: &Arc<Pod>, reply: &Reply) {
        if record.request.is_none() {
            self.progress().summary.count(reply);
        }
        let tells_of_failures = self.policy().is_ok_and(|policy| policy.failure_events);
        self.reporter
            .reply(&self.writer, tells_of_failures, record, pod, reply);
    }

    fn strays(&self, store: &Store) -> Vec<Stray> {
        eviction::strays(store, self.pending.journal(), &self.records(), self.now())
    }

    pub async fn sweep(self, rest: Duration) -> Duration {
        let (has_strays, oldest) = self.cache.peek(|store| {
            let gated = store.marked_pods().filter(|pod| pod.awaits_steering);
            (
                !self.strays(store).is_empty(),
                gated.map(|pod| pod.created).min(),
            )
        });
        let placeholders = self.cache.peek(|store| {
            let mut own = eviction::placeholders(store, self.pending.journal());
            own.retain(|key| eviction::is_idle_placeholder(store, &self.records(), key));
            own
        });
        self.progress().placeholders.extend(placeholders);
        self.progress().needs_review |= has_strays;
        let age = oldest.map_or(0, |created| self.now().saturating_sub(created));
        self.health.metrics.moves.gated_for(age.max(0));
        if self.is_stopping {
            REPEAT_AFTER / 4
        } else {
            rest
        }
    }

    /// Reads the journal, since another process may have begun or ended a move, and frees the pods that are still nobody's.
    pub async fn review(self) -> Duration {
        let is_loaded = self.load().await.is_ok();
        self.health.pulse.until_steady().await;
        self.progress().needs_review = false;
        if !is_loaded || !self.is_current() {
            return REPEAT_AFTER;
        }
        self.pending.answer_from(Some(self.state.clone()));
        self.progress().has_reviewed = true;
        self.step(true);
        let mut releases = Vec::new();
        for stray in self.cache.peek(|store| self.strays(store)) {
            match stray {
                Stray::Marked(action) => releases.push(action),
                Stray::Detached(stray) => {
                    self.progress().own_moves.insert(stray.uid.clone());
                    let mut records = self.records();
                    // Its node will not be emptied now.
                    let is_moot = |record: &Record| {
                        record.phase == Phase::Planned && record.tainted_node() == Some(&stray.node)
                    };
                    records.retain(|record| record.id() != stray.id() && !is_moot(record));
                    records.push(*stray.clone());
                    drop(records);
                    self.note_change(&Record::default(), &stray);
                }
            }
        }
        self.release(&self.writer, &self.cache, &releases).await;
        REPEAT_AFTER
    }
}

impl Shared {
    async fn release(&self, writer: &Writer, cache: &Cache, actions: &[Action]) {
        for action in actions {
            if let Err(error) = undo::perform(&self.api, writer, cache, action, || true).await {
                self.warnings.lock().warn_once(error);
            }
        }
    }

    /// Whoever gates a pod answers for it. The leader may be dead, and its lease last for minutes yet.
    pub(super) async fn release_for_leader(self: Arc<Self>, cache: Arc<Cache>) -> Duration {
        if self.pending.has_gated_within(ON_CALL_FOR) {
            let (journal, now) = (self.pending.journal(), self.now());
            let waiting = cache.peek(|store| eviction::left_gated(store, journal, now));
            let writer = Writer::without_lease(&self.api);
            self.release(&writer, &cache, &waiting).await;
        }
        REPEAT_AFTER
    }
}
