//! Keeps a balancing move off the nodes where its replacement would not stay.

use super::{Gate, Proposal, proposals::Wanted};
use crate::{
    base::text::Text,
    decision::{Cause, Intent, Purpose, Refusal, Stage},
    policy::Point,
    snapshot::{NodeId, PodId},
};

impl Gate {
    /// Whether it is a move under `nodeFit` for the sake of a better place, which is wasted if it is undone.
    pub fn is_balancing(&self, slot: usize, purpose: Purpose) -> bool {
        let point = self.conditions.policy.slots[slot].point;
        self.checks_fit(slot)
            && self.conditions.policy.manual.is_none()
            && (purpose == Purpose::Move || (purpose == Purpose::Leave && point == Point::Balance))
    }

    /// Those of a balancing move's targets where the replacement would stay, and why it would not on
    /// the others. `None` if it would on all.
    fn lasting_targets(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
    ) -> Option<(Vec<NodeId>, Text)> {
        let fit_nodes = self.conditions.profile(slot).fit_nodes.clone();
        let targets = match intent {
            Intent::Move { targets, .. } => targets,
            Intent::Leave | Intent::Renew => &fit_nodes,
        };
        let is_steered = self.conditions.policy.moves.steer;
        let preferred = if is_steered {
            None
        } else {
            self.placement.not_passed_over(pod, targets)
        };
        let family = |pod| self.snapshot().group(pod).family;
        match family(pod).and_then(|own| self.vetoes.get(&(slot, own))) {
            Some(veto) => {
                let of_slot = self
                    .accepted
                    .iter()
                    .rev()
                    .take_while(|eviction| eviction.slot == slot);
                let moved = of_slot
                    .filter(|eviction| family(eviction.pod) == family(pod))
                    .count();
                Some((
                    veto.spare(preferred.as_deref().unwrap_or(targets), moved),
                    veto.why.clone(),
                ))
            }
            None => Some((preferred?, "its own preferences would draw it back".into())),
        }
    }

    /// As [`Self::admit`], to a node where the replacement would stay.
    /// A steered move that is needed anyway goes elsewhere if there is none.
    pub(super) fn admit_if_lasting(&mut self, proposal: Proposal<'_>) -> Result<(), Refusal> {
        let Proposal {
            slot,
            pod,
            intent,
            purpose,
            ..
        } = proposal;
        let is_balancing = self.is_balancing(slot, purpose);
        let narrowed =
            if (is_balancing || self.conditions.policy.moves.steer) && self.is_replaced(pod) {
                self.lasting_targets(slot, pod, intent)
            } else {
                None
            };
        let Some((targets, why)) = narrowed else {
            return self.admit(proposal);
        };
        match self.admit_as(proposal.to(&targets), self.surge_check(pod).surge()) {
            Err(_) if !is_balancing => self.admit(proposal),
            Err(refusal) if refusal.cause.stage() == Stage::Fit => {
                let (cause, detail) = self
                    .place(slot, pod, intent, Wanted::AnyPlace)
                    .err()
                    .unwrap_or_else(|| {
                        (
                            Cause::WouldBeUndone,
                            format!("{}: {why}", self.detail(slot, pod, Cause::WouldBeUndone))
                                .into(),
                        )
                    });
                Err(Refusal {
                    cause,
                    detail,
                    ..refusal
                })
            }
            admitted => admitted,
        }
    }
}
