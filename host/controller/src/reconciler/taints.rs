//! Taints a group's node before its first move, and lifts each taint as soon as it has no use.

use std::{sync::Arc, time::Duration};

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

use super::{
    Term,
    shared::{IdleTaint, IdleTaints},
};
use crate::interruption::Interruption;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A taint that the cache has not shown by then has been taken off by another.
const SHOWS_WITHIN: Duration = Duration::from_secs(5);
/// Nothing waits longer to see a node empty, as behind a migration that never ends.
const EMPTIES_WITHIN: Duration = Duration::from_secs(30 * 60);
/// For the scheduler to place the last replacements, before their pods' room is opened. In seconds.
const SCHEDULING: i64 = 2;

impl Term {
    pub async fn taint_for(&self, record: &Record) -> Result<(), Interruption> {
        let is_new = |node: &&Text| !self.progress().tainted.contains_key(*node);
        let Some(node) = record.tainted_node().filter(is_new) else {
            return Ok(());
        };
        if record.is_steered {
            self.confirm_steering(record).await?;
        }
        let empties = record.group.iter().all(|group| group.room_for.is_empty());
        let since = self.now();
        let handover = Handover { empties, since };
        let _no_lift_meanwhile = self.taints.lock().await;
        // Even a request that fails may have taken effect.
        self.progress().tainted.insert(node.clone(), Instant::now());
        match taints::hand_over(&self.writer, node, Some(handover)).await {
            Ok(()) => tracing::info!(node = &**node, value = handover.value(), "Tainted node"),
            Err(WriteError::Halted(halt)) => return Err(halt.into()),
            Err(error) if error.code() == Some(404) => self.stop_group(record),
            Err(error) => {
                let why = format!("node {node} cannot be tainted: {}", taints::explain(&error));
                return Err(Interruption::CannotMove(why));
            }
        }
        Ok(())
    }

    /// Lifts the taint of an emptied node that the record's replacement is to go to.
    pub async fn reopen_for(&self, record: &Record) -> Result<(), Interruption> {
        let node = &record.destination;
        let is_tainted =
            |store: &Store| store.node(node).is_some_and(|node| node.handover.is_some());
        if !record.basis.as_ref().is_some_and(|basis| basis.reopens) || !self.cache.peek(is_tainted)
        {
            return Ok(());
        }
        let _no_lift_meanwhile = self.taints.lock().await;
        match taints::hand_over(&self.writer, node, None).await {
            Ok(()) => tracing::info!(node = node.as_str(), "Lifted the taint"),
            Err(WriteError::Halted(halt)) => return Err(halt.into()),
            // The gate will find that it has gone.
            Err(error) if error.code() == Some(404) => {}
            Err(error) => {
                let why = format!("the taint of {node} stays: {}", taints::explain(&error));
                return Err(Interruption::CannotMove(why));
            }
        }
        self.progress().tainted.remove(node);
        Ok(())
    }

    /// The records of the groups that a taint is for.
    fn records_of(&self, node: &Text, since: i64) -> Vec<Record> {
        let state = self.state.lock();
        let all = state.history.evictions.iter().chain(&state.log.evictions);
        let own = all.filter(|record| record.tainted_node() == Some(node) && record.at >= since);
        own.cloned().collect()
    }

    fn is_needed(&self, node: &Text) -> bool {
        let (progress, records) = (self.progress(), self.records());
        let mut own = records
            .iter()
            .filter(|one| one.tainted_node() == Some(node));
        (progress.resumable.contains(node) && !self.is_stopping)
            || own.any(|record| match record.phase {
                Phase::Planned => true,
                Phase::Undoing => false,
                phase => record.is_open_move() || (phase == Phase::Intended && progress.is_sending),
            })
    }

    fn find_idle(&self, policy: &Policy, store: &Store) -> IdleTaints {
        let (now, mut found) = (self.now(), IdleTaints::default());
        found.minute = now / 60;
        for (node, handover) in store.handovers().filter(|(node, _)| !self.is_needed(node)) {
            let records = self.records_of(node, handover.since);
            let ages = records.iter().map(|record| now - record.at);
            let room_age = ages.min().filter(|_| !handover.empties);
            let is_in_force = |record: &Record| {
                policy
                    .slots
                    .iter()
                    .any(|slot| slot.plugin == record.strategy)
            };
            let is_overdue = !records.iter().all(is_in_force)
                || room_age.is_some_and(|age| self.is_stopping || age >= policy.moves.timeout);
            if is_overdue || room_age.is_none_or(|age| age >= SCHEDULING) {
                let all = self.records();
                let from_here = all.iter().filter(|record| record.node == *node);
                let idle = IdleTaint {
                    handover,
                    holders: 0,
                    terminating: 0,
                    phases: from_here.map(|record| record.phase).collect(),
                    detached: 0,
                    is_overdue,
                };
                found.nodes.insert(node.clone(), idle);
            }
        }
        let has_any = !found.nodes.is_empty();
        for pod in store.pods().take_while(|_| has_any) {
            if let Some(idle) = found.nodes.get_mut(&pod.node) {
                idle.holders += usize::from(pod.holds_its_node());
                idle.terminating += usize::from(pod.terminating);
                idle.detached += usize::from(pod.is_detached());
            } else if pod.is_unschedulable() {
                found.unschedulable.push(pod.key());
            }
        }
        found
    }

    pub async fn review_taints(self) -> Duration {
        self.health.pulse.until_steady().await;
        let mut seen = self.taints.lock().await;
        // Before the first plan it is open whether another process's groups are to be finished.
        let planned_with = self.progress().planned_with.clone();
        let Some(planned_with) = planned_with.filter(|_| self.is_current()) else {
            return BETWEEN_LOOKS;
        };
        let (policy, began) = (self.policy().unwrap_or(&planned_with), Instant::now());
        let found = self.cache.peek(|store| self.find_idle(policy, store));
        if found.nodes.is_empty() || found == *seen || self.lift_due(policy, &found).await {
            *seen = found;
        }
        let tainted = self.progress().tainted.clone();
        for (node, since) in &tainted {
            let shows = |store: &Store| store.handovers().any(|(other, _)| other == node);
            let is_lost = since.elapsed() > SHOWS_WITHIN && !self.cache.peek(shows);
            if (is_lost || since.elapsed() > EMPTIES_WITHIN) && !self.is_needed(node) {
                self.progress().tainted.remove(node);
            }
        }
        (4 * began.elapsed()).max(BETWEEN_LOOKS / if tainted.is_empty() { 1 } else { 5 })
    }

    /// False if it must be tried again.
    async fn lift_due(&self, policy: &Arc<Policy>, found: &IdleTaints) -> bool {
        let mut context = self.context(policy);
        context.history.end_cycle();
        let (cache, judged_by) = (self.cache.clone(), policy.clone());
        let judging = tokio::task::spawn_blocking(move || {
            let snapshot = Arc::new(cache.read(Snapshot::new).ok()?);
            Some(plan::due_to_lift(&snapshot, &judged_by, &context))
        });
        let Ok(Some(due)) = judging.await else {
            return false;
        };
        let mut is_done = true;
        for (node, idle) in found.nodes.iter().filter(|(node, _)| !self.is_needed(node)) {
            let is_emptied = idle.handover.empties && idle.holders == 0;
            if idle.is_overdue || due.contains(node) {
                is_done &= self.lift(policy, node, idle.handover).await;
                self.progress().tainted.remove(node);
            } else if is_emptied && self.progress().tainted.remove(node).is_some() {
                tracing::info!(node = node.as_str(), "Emptied node");
            }
        }
        is_done
    }

    async fn lift(&self, policy: &Policy, node: &Text, handover: Handover) -> bool {
        let mut records = self.records_of(node, handover.since);
        records.retain(|record| policy.moves.steer && record.outcome != Outcome::Undone);
        records.dedup_by_key(|record| record.group.clone());
        let groups = records.iter().flat_map(|record| &record.group);
        // The scheduler drops a nomination that it cannot use, so the taint must go right after.
        for (namespace, name) in Vec::from_iter(groups.flat_map(|group| &group.room_for)) {
            let find = |store: &Store| {
                store
                    .object(Native::Pod, &Key::new(namespace, name))
                    .cloned()
            };
            if let Some(Object::Pod(pod)) = self.cache.peek(find)
                && pod.node.is_empty()
            {
                moving::nominate(&self.writer, &pod, node).await;
            }
        }
        let Err(error) = taints::hand_over(&self.writer, node, None).await else {
            tracing::info!(node = node.as_str(), "Lifted the taint");
            return true;
        };
        if matches!(error, WriteError::Failed(_)) && error.code() != Some(404) {
            let why = format!("the taint of {node} stays: {}", taints::explain(&error));
            self.warnings.lock().warn_once(why);
        }
        // A missing right does not come back within a second.
        matches!(error.code(), Some(403 | 404))
    }
}
