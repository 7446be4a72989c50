//! Takes the open records through their steps, and tells of what changes.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use reseat_cluster::{Writer, cache::Cache, evict::Reply};
use reseat_engine::{
    eviction::{self, Action, Step, StepContext, Stray},
    object::Pod,
    policy::Policy,
    record::{EndReason, Mark, Outcome, Phase, Record},
    snapshot::Store,
};

use super::{Shared, Term};
use crate::undo;

/// A change to a pod is not made again sooner, since the cache may not show it yet.
pub(super) const REPEAT_AFTER: Duration = Duration::from_secs(1);
/// A replica that has gated a pod leaves it to the leader for this many seconds.
const LEADERS_TURN: i64 = 2;
/// For so long after it gated one, it looks for such pods.
const ON_CALL_FOR: Duration = Duration::from_secs(120);

impl Shared {
    pub(super) fn advance(
        &self,
        term: &Term,
        store: &Store,
        records: &[Record],
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Vec<Step> {
        let context = StepContext {
            store,
            policy: term.policy().map(Arc::as_ref),
            home: self.home(),
            now: self.now(),
        };
        eviction::advance(records, is_wanted, context)
    }

    /// Whether the cache can be trusted to show what has happened.
    pub(super) fn is_current(&self, term: &Term) -> bool {
        self.health.pulse.is_steady() && term.cache.check().is_ok()
    }

    /// Steps every open record, and returns what is to be done. `is_reviewed` says that the journal
    /// has just been read, without which another process's undo would be taken for a stranger's.
    pub(super) fn step(&self, term: &Term, is_reviewed: bool) -> Vec<(Record, Action)> {
        let has_open = |records: &[Record]| {
            records
                .iter()
                .any(|record| record.is_open_move() || record.is_migration())
        };
        if !has_open(&self.state.lock().history.evictions) {
            return Vec::new();
        }
        let is_current = self.is_current(term);
        let (mut actions, mut changes) = (Vec::new(), Vec::new());
        term.cache.peek(|store| {
            let mut progress = self.progress.lock();
            let records = &mut self.state.lock().history.evictions;
            for step in self.advance(term, store, records, |record| {
                self.drives(term, &progress, record)
            }) {
                // Whatever else a stale cache hides, a gated pod must not wait for it.
                let due = step
                    .actions
                    .into_iter()
                    .filter(|action| is_current || matches!(action, Action::Release { .. }));
                actions.extend(due.map(|action| (step.record.clone(), action)));
                let known = &mut records[step.position];
                match step.record.end_reason {
                    _ if !is_current || *known == step.record => {}
                    Some(EndReason::Reverted) if !is_reviewed => progress.needs_review = true,
                    // Its request may be under way.
                    Some(EndReason::NotStarted) if progress.is_sending => {}
                    _ => changes.push((std::mem::replace(known, step.record.clone()), step.record)),
                }
            }
        });
        for (before, after) in changes {
            self.note_change(term, &before, &after);
        }
        actions
    }

    /// Changes an open move after an answer from the API server.
    pub(super) fn update(&self, term: &Term, record: &Record, change: impl FnOnce(&mut Record)) {
        let changed = self
            .state
            .lock()
            .history
            .find(record)
            .filter(|known| known.is_open_move())
            .map(|known| {
                let before = known.clone();
                change(known);
                (before, known.clone())
            });
        if let Some((before, after)) = changed {
            self.note_change(term, &before, &after);
        }
    }

    fn note_change(&self, term: &Term, before: &Record, after: &Record) {
        self.progress.lock().is_unsaved = true;
        if before.is_migration() && !after.is_migration() {
            self.reporter.migration_ended(after);
        }
        if after.phase != before.phase
            && (after.phase == Phase::Undoing || after.outcome == Outcome::Undone)
        {
            self.reporter.undoing(after);
            self.stop_group(after);
        }
        if !before.is_move() || after.is_move() {
            return;
        }
        self.reporter.move_ended(after);
        let mut progress = self.progress.lock();
        let is_inherited = !progress.own_moves.remove(&after.uid);
        // The plan had to count on it.
        progress.fell_short |= is_inherited && after.end_reason == Some(EndReason::NotStarted);
        if let Some(node) = after.tainted_node() {
            progress.doubt_taints();
            if is_inherited && after.outcome != Outcome::Undone {
                progress.resumable.insert(node.clone());
                progress.fell_short = true;
            }
        }
        drop(progress);
        let backoff = term.policy().and_then(|policy| {
            eviction::back_off_after_undo(
                &mut self.state.lock().history.backoffs,
                after,
                policy.breaker,
            )
        });
        if let Some(backoff) = backoff {
            let namespace = &after.workload.namespace;
            term.cache.peek(|store| {
                self.reporter
                    .backed_off(&term.writer, &backoff, store.pods_in(namespace))
            });
        }
    }

    /// Tells of the answer to an eviction, and counts it for the cycle.
    pub(super) fn report(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
        pod: &Arc<Pod>,
        reply: &Reply,
    ) {
        self.progress.lock().summary.count(reply);
        self.reporter
            .reply(&term.writer, policy, record, pod, reply);
    }

    fn strays(&self, term: &Term) -> Vec<Stray> {
        term.cache.peek(|store| {
            let records = &self.state.lock().history.evictions;
            eviction::strays(store, self.pending.journal(), records, self.now())
        })
    }

    pub(super) fn sweep(&self, term: &Term) {
        if !self.strays(term).is_empty() {
            self.progress.lock().needs_review = true;
        }
        let gated = |store: &Store| {
            store
                .pods()
                .filter(|pod| pod.awaits_steering)
                .map(|pod| pod.created)
                .min()
        };
        let age = term
            .cache
            .peek(gated)
            .map_or(0, |created| self.now().saturating_sub(created));
        self.health.metrics.moves.gated_for(age.max(0));
    }

    /// Reads the journal, since another process may have begun or ended a move, and frees the pods that are still nobody's.
    pub(super) async fn review(self: Arc<Self>, term: Term) -> Duration {
        self.health.pulse.until_steady().await;
        let has_failed = self.load().await.is_err();
        let is_done = !has_failed && self.is_current(&term);
        {
            let mut progress = self.progress.lock();
            (progress.needs_review, progress.has_review_failed) = (!is_done, has_failed);
        }
        if !is_done {
            return REPEAT_AFTER;
        }
        self.pending.answer_from(Some(self.state.clone()));
        self.step(&term, true);
        let mut releases = Vec::new();
        for stray in self.strays(&term) {
            match stray {
                Stray::Marked(action) => releases.push(action),
                Stray::Detached(record) => self.adopt(*record),
            }
        }
        self.release(&term.writer, &term.cache, &releases).await;
        self.work.notify_one();
        REPEAT_AFTER
    }

    fn adopt(&self, stray: Record) {
        self.reporter.undoing(&stray);
        let mut progress = self.progress.lock();
        progress.own_moves.insert(stray.uid.clone());
        progress.is_unsaved = true;
        progress.doubt_taints();
        let records = &mut self.state.lock().history.evictions;
        // Its node will not be emptied now.
        records.retain(|record| {
            record.id() != stray.id()
                && (record.phase != Phase::Planned || record.tainted_node() != Some(&stray.node))
        });
        records.push(stray);
    }

    async fn release(&self, writer: &Writer, cache: &Cache, actions: &[Action]) {
        let releases = actions
            .iter()
            .map(|action| undo::perform(&self.api, writer, cache, action, || true));
        for error in join_all(releases).await.into_iter().filter_map(Result::err) {
            self.warnings.lock().warn_once(error);
        }
    }

    /// Whoever gates a pod answers for it. The leader may be dead, and its lease last for minutes yet.
    pub(super) async fn release_for_leader(self: Arc<Self>, cache: Arc<Cache>) -> Duration {
        if self.pending.has_gated_within(ON_CALL_FOR) {
            let journal = self.pending.journal().to_string();
            let waiting = cache.peek(|store| {
                let gated = store
                    .pods()
                    .filter(|pod| pod.awaits_steering && !pod.terminating);
                let left = gated
                    .filter(|pod| self.now().abs_diff(pod.created) > LEADERS_TURN.unsigned_abs());
                Vec::from_iter(left.filter_map(|pod| {
                    let mark = Mark::of(pod).filter(|mark| mark.journal == journal)?;
                    Some(Action::Release {
                        pod: pod.clone(),
                        destination: Some(mark.destination),
                    })
                }))
            });
            self.release(&Writer::without_lease(&self.api), &cache, &waiting)
                .await;
        }
        REPEAT_AFTER
    }
}
