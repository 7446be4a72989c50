//! Taints a group's node before its first move, and lifts each taint as soon as it has no use.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reseat_cluster::{WriteError, moving, taints};
use reseat_engine::{
    base::text::Text,
    object::{Handover, Key, Native, Object},
    plan,
    policy::Policy,
    record::{Outcome, Phase, Record},
    snapshot::{Snapshot, Store},
};
use tokio::time::Instant;

use super::{Shared, Term};
use crate::interruption::Interruption;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// While a group is under way.
const BETWEEN_CLOSE_LOOKS: Duration = Duration::from_millis(200);
/// A taint that the cache has not shown by then has been taken off by another.
const SHOWS_WITHIN: Duration = Duration::from_secs(5);
/// Nothing waits longer to see a node empty, as behind a migration that never ends.
const EMPTIES_WITHIN: Duration = Duration::from_secs(30 * 60);
/// For the scheduler to place the last replacements, before their pods' room is opened. In seconds.
const SCHEDULING: i64 = 2;

/// A tainted node that no record needs any more.
#[derive(PartialEq)]
struct Unused {
    handover: Handover,
    holders: usize,
    terminating: usize,
    /// Whether it is to be lifted whatever the gate says.
    is_overdue: bool,
}

/// All that can make a taint due. The gate takes a pass over the cluster, so it is asked only when this changes.
#[derive(Default, PartialEq)]
pub(super) struct Taints {
    unused: BTreeMap<Text, Unused>,
    unschedulable: Vec<Key>,
    /// A taint also runs out with time.
    minute: i64,
}

impl Shared {
    pub(super) async fn taint_groups(
        &self,
        term: &Term,
        planned: &[&Record],
    ) -> Result<(), Interruption> {
        for record in planned {
            let is_new = |node: &&Text| !self.progress.lock().tainted.contains_key(*node);
            let Some((node, policy)) = record.tainted_node().filter(is_new).zip(term.policy())
            else {
                continue;
            };
            if record.is_steered {
                self.confirm_steering(term, policy, record).await?;
            }
            let handover = Handover {
                empties: record.group.iter().all(|group| group.room_for.is_empty()),
                since: self.now(),
            };
            let _no_lift_meanwhile = self.taints.lock().await;
            // Even a request that fails may have taken effect.
            self.progress
                .lock()
                .tainted
                .insert(node.clone(), Instant::now());
            match taints::hand_over(&term.writer, node, Some(handover)).await {
                Ok(()) => tracing::info!(
                    node = node.as_str(),
                    value = handover.value(),
                    "Tainted node"
                ),
                Err(WriteError::Halted(halt)) => return Err(halt.into()),
                Err(error) if error.code() == Some(404) => self.stop_group(record),
                Err(error) => {
                    return Err(Interruption::CannotMove(format!(
                        "node {node} cannot be tainted: {}",
                        explain(&error)
                    )));
                }
            }
        }
        Ok(())
    }

    /// The records of the groups that a taint is for.
    fn records_of(&self, node: &Text, since: i64) -> Vec<Record> {
        let state = self.state.lock();
        let all = state.history.evictions.iter().chain(&state.log.evictions);
        let own = all.filter(|record| {
            record.tainted_node() == Some(node)
                && (record.at >= since || record.phase != Phase::Done)
        });
        own.cloned().collect()
    }

    fn is_needed(&self, term: &Term, node: &Text) -> bool {
        let progress = self.progress.lock();
        let needs = |record: &Record| match record.phase {
            Phase::Planned => true,
            Phase::Undoing => false,
            phase => record.is_open_move() || (phase == Phase::Intended && progress.is_sending),
        };
        let records = &self.state.lock().history.evictions;
        (progress.resumable.contains(node) && !term.is_stopping)
            || records
                .iter()
                .any(|record| record.tainted_node() == Some(node) && needs(record))
    }

    fn find_unused(&self, term: &Term, policy: &Policy, store: &Store) -> Taints {
        let now = self.now();
        let mut found = Taints {
            minute: now / 60,
            ..Taints::default()
        };
        let nodes = store
            .all(&Native::Node.kind())
            .filter_map(|node| match &node.object {
                Some(Object::Node(node)) => Some((&node.name, node.handover?)),
                _ => None,
            });
        for (node, handover) in nodes.filter(|(node, _)| !self.is_needed(term, node)) {
            let records = self.records_of(node, handover.since);
            let rested = records
                .iter()
                .map(|record| now - record.at)
                .min()
                .filter(|_| !handover.empties);
            if rested.is_some_and(|seconds| seconds < SCHEDULING) && !term.is_stopping {
                continue;
            }
            let is_dropped = |record: &Record| {
                policy
                    .slots
                    .iter()
                    .all(|slot| slot.plugin != record.strategy)
            };
            let is_overdue = records.iter().any(is_dropped)
                || rested
                    .is_some_and(|seconds| term.is_stopping || seconds >= policy.moves.timeout);
            let unused = Unused {
                handover,
                holders: 0,
                terminating: 0,
                is_overdue,
            };
            found.unused.insert(node.clone(), unused);
        }
        if found.unused.is_empty() {
            return found;
        }
        for pod in store.pods() {
            if let Some(unused) = found.unused.get_mut(&pod.node) {
                unused.holders += usize::from(pod.holds_its_node());
                unused.terminating += usize::from(pod.terminating);
            } else if pod.is_unschedulable() {
                found.unschedulable.push(pod.key());
            }
        }
        found
    }

    pub(super) async fn review_taints(self: Arc<Self>, term: Term) -> Duration {
        let mut seen = self.taints.lock().await;
        let (planned_with, doubts) = {
            let mut progress = self.progress.lock();
            // Before the first plan it is open whether another process's groups are to be finished.
            progress.doubts = progress.doubts.filter(|_| progress.planned_with.is_some());
            (progress.planned_with.clone(), progress.doubts)
        };
        let Some(planned_with) = planned_with.filter(|_| self.is_current(&term)) else {
            return BETWEEN_CLOSE_LOOKS;
        };
        let policy = term.policy().unwrap_or(&planned_with);
        let began = Instant::now();
        let found = term
            .cache
            .peek(|store| self.find_unused(&term, policy, store));
        let is_news = !found.unused.is_empty() && (doubts.is_some() || found != *seen);
        let is_done = !is_news || self.lift_due(&term, policy, &found).await;
        *seen = if is_done { found } else { Taints::default() };
        let tainted = self.progress.lock().tainted.clone();
        for (node, since) in tainted {
            let shows = |store: &Store| matches!(store.object(Native::Node, &Key::new("", &node)), Some(Object::Node(node)) if node.handover.is_some());
            let patience = if term.cache.peek(shows) {
                EMPTIES_WITHIN
            } else {
                SHOWS_WITHIN
            };
            if since.elapsed() > patience && !self.is_needed(&term, &node) {
                self.progress.lock().tainted.remove(&node);
            }
        }
        let mut progress = self.progress.lock();
        progress.doubts.take_if(|known| Some(*known) == doubts);
        let is_close = is_done && (progress.doubts.is_some() || !progress.tainted.is_empty());
        (4 * began.elapsed()).max(if is_close {
            BETWEEN_CLOSE_LOOKS
        } else {
            BETWEEN_LOOKS
        })
    }

    /// False if it must be tried again.
    async fn lift_due(&self, term: &Term, policy: &Arc<Policy>, found: &Taints) -> bool {
        let mut context = self.context(policy);
        // Here only the cluster counts, and not what a cycle has used of its limits.
        for record in context
            .history
            .evictions
            .iter_mut()
            .filter(|record| record.phase != Phase::Planned)
        {
            record.basis = None;
        }
        let (cache, judged_by) = (term.cache.clone(), policy.clone());
        let judging = tokio::task::spawn_blocking(move || {
            let snapshot = Arc::new(cache.read(Snapshot::new).ok()?);
            let due = plan::due_to_lift(&snapshot, &judged_by, &context).into_iter();
            Some(Vec::from_iter(
                due.map(|node| snapshot.node(node).name.clone()),
            ))
        });
        let Ok(Some(due)) = judging.await else {
            return false;
        };
        let mut is_done = true;
        for (node, unused) in found
            .unused
            .iter()
            .filter(|(node, _)| !self.is_needed(term, node))
        {
            let is_emptied = unused.handover.empties && unused.holders == 0;
            if unused.is_overdue || due.contains(node) {
                is_done &= self.lift(term, policy, node, unused.handover).await;
                self.progress.lock().tainted.remove(node);
            } else if is_emptied && self.progress.lock().tainted.remove(node).is_some() {
                tracing::info!(node = node.as_str(), "Emptied node");
            }
        }
        is_done
    }

    async fn lift(&self, term: &Term, policy: &Policy, node: &Text, handover: Handover) -> bool {
        let records = self.records_of(node, handover.since);
        let made_room = records
            .iter()
            .filter(|record| policy.moves.steer && record.outcome != Outcome::Undone);
        let mut pending = Vec::from_iter(
            made_room.flat_map(|record| record.group.iter().flat_map(|group| &group.room_for)),
        );
        pending.dedup();
        // The scheduler drops a nomination that it cannot use, so the taint must go right after.
        for (namespace, name) in pending {
            let pod = term.cache.peek(|store| {
                store
                    .object(Native::Pod, &Key::new(namespace, name))
                    .cloned()
            });
            if let Some(Object::Pod(pod)) = pod
                && pod.node.is_empty()
            {
                moving::nominate(&term.writer, &pod, node).await;
            }
        }
        match taints::hand_over(&term.writer, node, None).await {
            Ok(()) => tracing::info!(node = node.as_str(), "Lifted the taint"),
            Err(error) if error.code() == Some(404) => {}
            Err(WriteError::Halted(_)) => return false,
            Err(error) => {
                self.warnings.lock().warn_once(format!(
                    "the taint of node {node} was not lifted: {}",
                    explain(&error)
                ));
                // A missing right does not come back within a second.
                return error.code() == Some(403);
            }
        }
        true
    }
}

fn explain(error: &WriteError) -> String {
    match error.code() {
        Some(403) => format!("{error}; {}", taints::rights_needed()),
        _ => error.to_string(),
    }
}
