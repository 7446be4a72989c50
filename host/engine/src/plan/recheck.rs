//! Whether a planned eviction still stands in the cluster as it is now.

use std::sync::Arc;

use super::{Plugins, plugins};
use crate::{
    base::text::Text,
    decision::{Cause, Eviction, Fate, Purpose, Sent},
    gate::{Context, Gate, Proposal},
    object::Node,
    policy::{Policy, Slot},
    record::OpenMove,
    snapshot::{NodeId, Snapshot},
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
    planned_on: Arc<Snapshot>,
    policy: Arc<Policy>,
    gate: Box<Gate>,
    /// For each profile, why it may evict nothing.
    stops: Vec<Option<String>>,
    /// Every node, if one has stopped taking pods since the plan.
    nodes_after_a_closure: Option<Vec<NodeId>>,
}

pub(super) fn nowhere_to_go(snapshot: &Snapshot) -> Option<&'static str> {
    let has_two = snapshot
        .nodes
        .iter()
        .filter(|node| node.ready)
        .nth(1)
        .is_some();
    (!has_two).then_some("fewer than two nodes are Ready, so no pod has anywhere to go")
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
    /// `planned_on` is the plan's snapshot. `context` must have all that has been sent since.
    pub fn new(
        planned_on: &Arc<Snapshot>,
        snapshot: &Arc<Snapshot>,
        policy: &Arc<Policy>,
        context: &Context,
        plugins: &dyn Plugins,
    ) -> Self {
        let mut gate = Box::new(Gate::new(snapshot.clone(), policy.clone(), context));
        let mut stops = vec![nowhere_to_go(snapshot).map(String::from); policy.profiles.len()];
        for (index, slot) in policy.slots.iter().enumerate() {
            if slot.point.is_filter() && stops[slot.profile].is_none() {
                let run;
                (gate, run) = plugins::call(plugins, policy, index, gate);
                stops[slot.profile] = run
                    .failure
                    .map(|failure| format!("{} failed: {failure}", slot.plugin));
            }
        }
        let any_closed = planned_on
            .nodes
            .iter()
            .any(|node| has_closed(node, snapshot));
        let nodes_after_a_closure = any_closed.then(|| snapshot.node_ids().collect());
        Self {
            planned_on: planned_on.clone(),
            policy: policy.clone(),
            gate,
            stops,
            nodes_after_a_closure,
        }
    }

    /// Passes the eviction through every check, and takes it as done for those that follow. So after
    /// any answer but success, this recheck must be dropped. The result's fate is in doubt.
    pub fn admit(&mut self, eviction: &Eviction) -> Result<Sent, Outdated> {
        let snapshot = self.gate.snapshot().clone();
        let before = self.planned_on.pod(eviction.pod);
        let found = snapshot.find_same(before);
        let pod = found
            .filter(|pod| !snapshot.row(*pod).terminating && !self.gate.is_planned(*pod))
            .ok_or(Outdated::Gone)?;
        if let Some(why) = &self.stops[self.policy.slots[eviction.slot].profile] {
            return Err(Outdated::Stopped(why.clone()));
        }
        let node_before = self
            .planned_on
            .row(eviction.pod)
            .node
            .map(|node| self.planned_on.node(node));
        let node_now = snapshot.row(pod).node.map(|node| snapshot.node(node));
        // The plan's own taint is no change.
        let untainted = |node: &Node| Node {
            handover: None,
            ..node.clone()
        };
        if before != snapshot.pod(pod) || node_before.map(untainted) != node_now.map(untainted) {
            return Err(Outdated::Changed);
        }
        let planned = eviction
            .destination
            .map(|node| &self.planned_on.node(node).name);
        let promised = Vec::from_iter(planned.and_then(|name| snapshot.find_node(name)));
        let anywhere = Proposal {
            pod,
            ..Proposal::repeating(eviction)
        };
        let stays = eviction.destination == self.planned_on.row(eviction.pod).node;
        let first = match (planned, &self.nodes_after_a_closure) {
            (Some(_), _) if !stays => anywhere.to(&promised),
            // The plan named no node, but its strategy may have counted on the one that has closed.
            (None, Some(all)) if eviction.purpose != Purpose::Renew => anywhere.to(all),
            _ => anywhere,
        };
        let mut judged = self.gate.admit_as(first, eviction.surge.clone());
        // An earlier replacement may have taken this room, and left its own for this one.
        if judged.is_err()
            && planned.is_some()
            && eviction.purpose != Purpose::Move
            && !self.policy.moves.are_on()
        {
            judged = self.gate.admit_as(anywhere, eviction.surge.clone());
        }
        judged.map_err(|refusal| Outdated::Refused(refusal.cause, refusal.detail))?;
        if self.policy.moves.are_on() {
            self.gate.keep_room_of(pod);
        }
        let admitted = self.gate.accepted().last().ok_or(Outdated::Gone)?;
        Ok(Sent::new(&snapshot, admitted, Fate::InDoubt))
    }

    /// Whether the old pod of a surged move may go now. The context must have `judges_detached`.
    pub fn may_finish(&self, open: &OpenMove) -> Result<(), Outdated> {
        let snapshot = self.gate.snapshot();
        let mut named = snapshot.pods_named(&open.workload.namespace, &open.name);
        let pod = named
            .find(|pod| snapshot.pod(*pod).uid == open.uid)
            .ok_or(Outdated::Gone)?;
        let proposed_it = |slot: &Slot| {
            slot.plugin == open.strategy
                && self.policy.profile(slot).name == open.profile
                && slot.observed.is_none()
        };
        let slot = self.policy.slots.iter().position(proposed_it);
        let slot = slot.ok_or_else(|| {
            Outdated::Stopped(format!("the policy no longer lets {} evict", open.strategy))
        })?;
        if let Some(why) = &self.stops[self.policy.slots[slot].profile] {
            return Err(Outdated::Stopped(why.clone()));
        }
        match self.gate.guard_of_detached(slot, pod) {
            Some((cause, detail)) => Err(Outdated::Refused(cause, detail)),
            None => Ok(()),
        }
    }
}
