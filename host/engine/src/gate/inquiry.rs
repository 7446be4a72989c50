//! Questions about a pod that stays. They change no decision.

use super::{Gate, proposals::Wanted};
use crate::{
    base::text::Text,
    decision::{Cause, Intent, Purpose, Surge},
    snapshot::{NodeId, PodId},
};

impl Gate {
    /// Every cause that keeps the pod now, where `propose` stops at the first.
    pub fn guards(&mut self, slot: usize, pod: PodId) -> Vec<(Cause, Text)> {
        self.weigh_doubt(pod, -1);
        let purpose = self
            .asked_in_focus
            .get(&(slot, pod))
            .map(|(purpose, _)| *purpose);
        let mut guards = self.first_guards(
            slot,
            pod,
            purpose,
            &self.surge_check(pod).surge(),
            usize::MAX,
        );
        guards.extend(self.place(slot, pod, Intent::Leave, Wanted::AnyPlace).err());
        self.weigh_doubt(pod, 1);
        guards
    }

    /// Under the policy of a drain, the first cause that keeps the pod, fit aside, and whether a surge gets past it.
    pub fn guard_against_drain(&self, pod: PodId) -> Option<(Cause, bool)> {
        let guards =
            |surge: &Surge, most| self.first_guards(0, pod, Some(Purpose::Leave), surge, most);
        let surge = self.surge_check(pod).surge();
        let is_budgeted = || {
            surge == Surge::On
                && !self.conditions.charged_budgets(pod).is_empty()
                && (guards(&Surge::Off, usize::MAX).iter())
                    .any(|(cause, _)| *cause == Cause::DisruptionBudget)
        };
        match guards(&surge, 1).pop() {
            Some((cause, _)) => Some((cause, false)),
            None => is_budgeted().then_some((Cause::DisruptionBudget, true)),
        }
    }

    /// The nodes that the strategy last named for a pod in focus.
    pub fn targets_of(&self, slot: usize, pod: PodId) -> &[NodeId] {
        (self.asked_in_focus.get(&(slot, pod))).map_or(&[], |(_, targets)| targets)
    }

    /// Why the pod's replacement could not go to the node, as the plan leaves that.
    pub fn obstacle(&mut self, slot: usize, pod: PodId, node: NodeId) -> Option<Text> {
        if self
            .conditions
            .profile(slot)
            .fit_nodes
            .binary_search(&node)
            .is_err()
        {
            return Some("is outside DefaultEvictor's nodeSelector".into());
        }
        let surges = self.surge_check(pod).surge() == Surge::On;
        let rule = self.usage_rule(slot, Intent::to(&[node]));
        let misfit = self
            .placement
            .probe_for(pod, surges)
            .unsuitable(node, rule)?;
        Some(misfit.phrase(self.placement.occupancy(), false).into())
    }
}
