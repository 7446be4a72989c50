//! Questions about a pod that stays. They change no decision.

use super::proposals::{Gate, Wanted};
use crate::{
    base::text::Text,
    decision::{Cause, Intent, Surge},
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
        let misfit = self.placement.probe_for(pod, surges).misfit(node)?;
        Some(misfit.phrase(self.placement.occupancy(), false).into())
    }
}
