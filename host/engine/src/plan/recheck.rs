//! Whether a planned eviction still stands in the cluster as it is now.

use std::sync::Arc;

use super::{Plugins, plugins};
use crate::{
    base::text::Text,
    decision::{Cause, Intent, Purpose, Surge},
    gate::{Context, Gate, Proposal},
    object::{Node, Pod},
    policy::{Policy, Slot},
    record::Record,
    snapshot::{PodId, Snapshot},
};

/// Why an eviction must not be sent after all.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Outdated {
    /// The pod has been deleted, or evicted by another.
    #[error("it has gone")]
    Gone,
    /// The strategy's reason may have lapsed, and only the strategy can tell.
    #[error("it or its node has changed since the plan")]
    Changed,
    /// The gate now refuses it, with this detail.
    #[error("{1} ({0})")]
    Refused(Cause, Text),
    /// Its profile may evict nothing now, for this reason.
    #[error("{0}")]
    Stopped(String),
}

/// A gate on a later snapshot, with the filters run again, that a plan's evictions must pass once more.
pub struct Recheck {
    policy: Arc<Policy>,
    gate: Box<Gate>,
    /// For each profile, why it may evict nothing.
    stops: Vec<Option<String>>,
    /// The nodes of the last plan asked about, and whether one has stopped taking pods since.
    closure: Option<(Arc<[Arc<Node>]>, bool)>,
}

pub(super) fn nowhere_to_go(snapshot: &Snapshot, policy: &Policy) -> Option<&'static str> {
    let has_two = snapshot
        .nodes
        .iter()
        .filter(|node| node.ready)
        .nth(1)
        .is_some();
    (!has_two && policy.manual.is_none())
        .then_some("fewer than two nodes are Ready, so no pod has anywhere to go")
}

fn has_closed(before: &Node, now: &Snapshot) -> bool {
    let Some(now) = now.find_node(&before.name).map(|node| now.node(node)) else {
        return true;
    };
    (before.ready && !now.ready)
        || (now.unschedulable && !before.unschedulable)
        || now
            .taints
            .iter()
            .any(|taint| taint.bars() && !before.taints.contains(taint))
}

impl Recheck {
    /// `context` must have every record, and the snapshot the pods of this cycle's restored.
    pub fn new(
        snapshot: &Arc<Snapshot>,
        policy: &Arc<Policy>,
        context: &Context,
        plugins: &dyn Plugins,
    ) -> Self {
        let mut gate = Box::new(Gate::of_sent(snapshot.clone(), policy.clone(), context));
        gate.hold_last_ready();
        let mut stops =
            vec![nowhere_to_go(snapshot, policy).map(String::from); policy.profiles.len()];
        for (index, slot) in policy.slots.iter().enumerate() {
            if slot.point.is_filter() && stops[slot.profile].is_none() {
                let run;
                (gate, run) = plugins::call(plugins, policy, index, gate);
                stops[slot.profile] = run
                    .failure
                    .map(|failure| format!("{} failed: {failure}", slot.plugin));
            }
        }
        gate.count_surges();
        Self {
            policy: policy.clone(),
            gate,
            stops,
            closure: None,
        }
    }

    /// Whether a planned record could begin now. Nothing changes.
    pub fn try_out(&mut self, record: &Record) -> Result<(), Outdated> {
        let checkpoint = self.gate.checkpoint();
        self.pass(record)?;
        self.gate.roll_back(checkpoint);
        Ok(())
    }

    /// As [`Self::try_out`], taking the eviction as done for those that follow. So after any answer
    /// but success, this recheck must be dropped. Returns the node whose room it reserves, if any.
    pub fn admit(&mut self, record: &Record) -> Result<Text, Outdated> {
        let pod = self.pass(record)?;
        if self.policy.moves.are_on() {
            self.gate.keep_room_of(pod);
        }
        let node = self
            .gate
            .accepted()
            .last()
            .and_then(|admitted| admitted.destination);
        Ok(node.map_or_else(Text::default, |node| {
            self.gate.snapshot().node(node).name.clone()
        }))
    }

    fn pass(&mut self, record: &Record) -> Result<PodId, Outdated> {
        let snapshot = self.gate.snapshot().clone();
        let basis = record.basis.as_ref().ok_or(Outdated::Changed)?;
        let pod = (snapshot.pod_of(record))
            .filter(|pod| !snapshot.row(*pod).terminating && !self.gate.is_planned(*pod))
            .ok_or(Outdated::Gone)?;
        self.check_profile(basis.slot)?;
        let node_before = (basis
            .nodes
            .binary_search_by(|node| node.name.as_str().cmp(&record.node)))
        .map(|at| &*basis.nodes[at]);
        let node_now = snapshot.row(pod).node.map(|node| snapshot.node(node));
        // The plan's own taint is no change.
        let untainted = |node: &Node| Node {
            handover: None,
            ..node.clone()
        };
        if *basis.pod != *snapshot.pod(pod)
            || node_before.ok().map(untainted) != node_now.map(untainted)
        {
            return Err(Outdated::Changed);
        }
        let (intent, purpose) = match (record.is_renewal, basis.has_targets) {
            (true, _) => (Intent::Renew, Purpose::Renew),
            (_, true) => (Intent::Leave, Purpose::Move),
            _ => (Intent::Leave, Purpose::Leave),
        };
        let anywhere = Proposal {
            slot: basis.slot,
            pod,
            intent,
            purpose,
            reopens: basis.reopens,
            reason: &basis.reason,
        };
        let is_placed = !record.destination.is_empty();
        let targets = if is_placed {
            (record.destination != record.node)
                .then(|| Vec::from_iter(snapshot.find_node(&record.destination)))
        } else {
            // The plan named no node, but its strategy may have counted on one that has closed.
            (!record.is_renewal && self.has_any_closed(&basis.nodes))
                .then(|| snapshot.node_ids().collect())
        };
        let first = targets
            .as_ref()
            .map_or(anywhere, |targets| anywhere.to(targets));
        let surge = if record.is_surge() {
            Surge::On
        } else {
            Surge::Off
        };
        let mut judged = self.gate.admit_as(first, surge.clone());
        // An earlier replacement may have taken this room, and left its own for this one.
        if judged.is_err() && is_placed && !basis.has_targets && !self.policy.moves.are_on() {
            judged = self.gate.admit_as(anywhere, surge);
        }
        judged.map_err(|refusal| Outdated::Refused(refusal.cause, refusal.detail))?;
        Ok(pod)
    }

    fn has_any_closed(&mut self, before: &Arc<[Arc<Node>]>) -> bool {
        self.closure
            .take_if(|(known, _)| !Arc::ptr_eq(known, before));
        let snapshot = self.gate.snapshot();
        let find = || {
            (
                before.clone(),
                before.iter().any(|node| has_closed(node, snapshot)),
            )
        };
        self.closure.get_or_insert_with(find).1
    }

    fn check_profile(&self, slot: usize) -> Result<(), Outdated> {
        let stop = &self.stops[self.policy.slots[slot].profile];
        stop.clone()
            .map_or(Ok(()), |why| Err(Outdated::Stopped(why)))
    }

    /// Whether the old pod of a surge, which the cache has as `detached`, may go now.
    pub fn may_finish(&self, record: &Record, detached: &Pod) -> Result<(), Outdated> {
        let snapshot = self.gate.snapshot();
        let pod = snapshot.pod_of(record).ok_or(Outdated::Gone)?;
        if snapshot.pod(pod) != detached {
            return Err(Outdated::Changed);
        }
        let proposed_it = |slot: &Slot| {
            slot.plugin == record.strategy
                && self.policy.profile(slot).name == record.profile
                && slot.observed.is_none()
        };
        let slot = self.policy.slots.iter().position(proposed_it);
        let slot = slot.ok_or_else(|| {
            Outdated::Stopped(format!(
                "the policy no longer lets {} evict",
                record.strategy
            ))
        })?;
        self.check_profile(slot)?;
        match self.gate.guard_of_detached(slot, pod) {
            Some((cause, detail)) => Err(Outdated::Refused(cause, detail)),
            None => Ok(()),
        }
    }
}
