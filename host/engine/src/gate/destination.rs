//! Chooses the node for a replacement.

use super::{Gate, proposals::Wanted};
use crate::{
    base::text::Text,
    decision::{Cause, Intent},
    placement::{Scheduler, Search, UsageRule},
    policy::Reliance,
    snapshot::{NodeId, PodId},
};

/// How many fitting nodes are compared for a place that is only hoped for.
const PLACES_COMPARED: usize = 8;
/// How many for one that a pod is steered to. The scheduler compares at least as many.
pub(super) const PLACES_SCORED: usize = 100;

/// With more pods in focus, such as a whole large workload, a failed search may be summed up roughly.
const MOST_PODS_EXAMINED: usize = 64;

impl Gate {
    /// Those of `nodes` that are not earmarked and stay under the ceilings, or all if there is none.
    fn sparing_earmarked(&self, slot: usize, pod: PodId, nodes: Vec<NodeId>) -> Vec<NodeId> {
        let Some(earmarks) = self
            .earmarks
            .as_ref()
            .filter(|earmarks| slot < earmarks.slot)
        else {
            return nodes;
        };
        let snapshot = self.snapshot();
        let has_room = |node: NodeId| {
            earmarks.ceilings.iter().all(|(resource, percent)| {
                let added = snapshot
                    .group(pod)
                    .successor
                    .traits
                    .requests
                    .get(resource)
                    .unwrap_or((*resource == "pods").into());
                let used = self
                    .placement
                    .occupancy()
                    .requested(node, resource)
                    .saturating_add(added);
                100.0 * used as f64
                    <= percent * snapshot.node(node).allocatable.get(resource).unwrap_or(0) as f64
            })
        };
        let others = Vec::from_iter(
            nodes
                .iter()
                .copied()
                .filter(|node| !earmarks.nodes.contains(node) && has_room(*node)),
        );
        if others.is_empty() { nodes } else { others }
    }

    /// A move that is only for a better place needs all that the policy wants to know of usage.
    pub(super) fn usage_rule(&self, slot: usize, intent: Intent<'_>) -> UsageRule {
        let is_optional = self.open_group.is_some() || self.is_balancing(slot, intent.purpose());
        let policy = &self.conditions.policy;
        self.usage_rule_for(policy.reliance_on_usage(&policy.slots[slot]), is_optional)
    }

    pub(super) fn usage_rule_for(&self, reliance: Reliance, is_optional: bool) -> UsageRule {
        match reliance {
            Reliance::None if self.snapshot().header.is_usage_for_observing => UsageRule::Ignored,
            Reliance::Required if is_optional => UsageRule::Required,
            _ => UsageRule::WhereKnown,
        }
    }

    /// Where the replacement is expected, if fit is checked.
    pub(super) fn place(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        wanted: Wanted,
    ) -> Result<Option<NodeId>, (Cause, Text)> {
        // A finished pod has been replaced already, if it ever will be.
        if self.snapshot().row(pod).finished {
            return Ok(None);
        }
        // No autoscaler helps a replacement whose template names its node.
        let is_pinned = self.snapshot().is_pinned(pod);
        let node_fit = self.checks_fit(slot) || (is_pinned && !matches!(intent, Intent::Renew));
        let fit_nodes = self.conditions.profile(slot).fit_nodes.clone();
        let narrowed: Vec<_>;
        let (cause, nodes, list_id) = match intent {
            Intent::Move { targets, .. }
                if node_fit && fit_nodes.len() < self.snapshot().nodes.len() =>
            {
                narrowed = targets
                    .iter()
                    .copied()
                    .filter(|node| fit_nodes.binary_search(node).is_ok())
                    .collect();
                (Cause::NoBetterNode, &narrowed[..], None)
            }
            Intent::Move { targets, must_fit } if node_fit || must_fit => {
                (Cause::NoBetterNode, targets, None)
            }
            _ if node_fit => (
                Cause::NoFit,
                &fit_nodes[..],
                Some(self.conditions.policy.slots[slot].profile),
            ),
            _ => return Ok(None),
        };
        let is_scored = self.conditions.policy.moves.steer && wanted != Wanted::AnyPlace;
        let sample = match wanted {
            Wanted::AnyPlace => 1,
            _ if is_scored => PLACES_SCORED,
            _ => PLACES_COMPARED,
        };
        let surges = wanted == Wanted::PlaceBeside;
        let search = Search {
            nodes,
            list_id,
            sample,
            thorough: self.focus.len() <= MOST_PODS_EXAMINED && self.focus.contains(&pod),
            surges,
            usage: self.usage_rule(slot, intent),
        };
        let failure =
            (search.usage == UsageRule::Required).then(|| self.snapshot().usage_failure());
        let found = match failure.flatten() {
            Some(why) => Err(format!("usage could not be read: {why}").into()),
            None if self.conditions.policy.manual.is_some() => self.find_cool_or_any(pod, search),
            None => self.placement.find_several(pod, search),
        };
        match found {
            Ok(found) if is_scored && search.nodes.len() > 1 => {
                let nodes = self.apart(pod, search, found);
                let nodes = self.sparing_earmarked(slot, pod, nodes);
                let scheduler = Scheduler::suiting(&self.conditions.policy);
                Ok(scheduler.best_of(&self.conditions.snapshot, &mut self.placement, pod, &nodes))
            }
            Ok(nodes) => Ok(nodes.first().copied()),
            Err(why) => {
                if matches!(intent, Intent::Renew)
                    && !surges
                    && let Some(own) = self.renews_in_place(slot, pod)
                {
                    return Ok(Some(own));
                }
                let manual = self.conditions.policy.manual.as_ref();
                if manual.is_some_and(|manual| manual.is_forced && manual.destination.is_none()) {
                    return Ok(None);
                }
                Err((
                    cause,
                    format!("{}: {why}", self.detail(slot, pod, cause)).into(),
                ))
            }
        }
    }

    /// For a pod that goes in any case, a hot node is better than none.
    pub(super) fn find_cool_or_any(
        &mut self,
        pod: PodId,
        search: Search<'_>,
    ) -> Result<Vec<NodeId>, Text> {
        match self.placement.find_several(pod, search) {
            Err(_) if self.placement.usage().is_some() => {
                let usage = UsageRule::Ignored;
                self.placement.find_several(pod, Search { usage, ..search })
            }
            found => found,
        }
    }

    /// A pod that moves nowhere else can be renewed on its own node, unless its profile has `nodeFit`.
    fn renews_in_place(&mut self, slot: usize, pod: PodId) -> Option<NodeId> {
        let policy = &self.conditions.policy;
        let own = self.snapshot().row(pod).node?;
        let may_stay = !policy.profile(&policy.slots[slot]).evictor.node_fit;
        (may_stay && self.placement.probe(pod).misfit(own).is_none()).then_some(own)
    }
}
