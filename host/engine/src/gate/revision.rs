//! Takes evictions out of a finished plan, and checks that the others still stand.

use foldhash::HashSet;

use super::{Gate, Proposal, proposals::Checkpoint};
use crate::{
    decision::{Cause, Eviction, Purpose, Refusal},
    placement::Leaver,
    snapshot::PodId,
};

/// After so many rehearsals that each strand some pod, the plan is halved each time as well.
const PATIENT_REHEARSALS: usize = 24;

impl Gate {
    /// Refuses these pods after all, and any other whose place relied on their going.
    pub fn withdraw(&mut self, pods: &HashSet<PodId>, cause: Cause) -> Vec<Refusal> {
        let planned = self.roll_back(Checkpoint::START);
        self.admit_again(planned, pods, cause)
    }

    /// Withdraws evictions until no rehearsed order of arrival leaves a replacement Pending.
    pub fn pace(&mut self) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        // Steered replacements come in the plan's order, and take the plan's nodes.
        if self.conditions.policy.moves.steer {
            return refusals;
        }
        for rehearsal in 0.. {
            let leaver = |eviction: &Eviction| Leaver {
                pod: eviction.pod,
                is_replaced: self.is_replaced(eviction.pod),
                is_promised: eviction.destination.is_some() && self.checks_fit(eviction.slot),
            };
            let leavers: Vec<_> = self.accepted.iter().map(leaver).collect();
            let promised: Vec<_> = leavers
                .iter()
                .filter(|leaver| leaver.is_promised)
                .map(|leaver| leaver.pod)
                .collect();
            if promised.is_empty() {
                break;
            }
            let planned = self.roll_back(Checkpoint::START);
            let mut stranded = HashSet::from_iter(self.placement.rehearse(&leavers));
            if rehearsal >= PATIENT_REHEARSALS && !stranded.is_empty() {
                stranded.extend(&promised[promised.len() / 2..]);
            }
            let refused = self.admit_again(planned, &stranded, Cause::ArrivalOrder);
            if refused.is_empty() {
                break;
            }
            refusals.extend(refused);
        }
        refusals
    }

    fn admit_again(
        &mut self,
        planned: Vec<Eviction>,
        withdrawn: &HashSet<PodId>,
        cause: Cause,
    ) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for eviction in planned {
            let Eviction { pod, slot, .. } = eviction;
            if withdrawn.contains(&pod) {
                let detail = self.detail(slot, pod, cause);
                refusals.push(Refusal {
                    pod,
                    slot,
                    reason: eviction.reason,
                    cause,
                    detail,
                    objection: None,
                });
                continue;
            }
            let anywhere = Proposal::repeating(&eviction);
            let as_planned = match &eviction.destination {
                Some(node) => anywhere.to(std::slice::from_ref(node)),
                None => anywhere,
            };
            let mut admitted = self.admit_as(as_planned, eviction.surge.clone());
            if admitted.is_err() && eviction.purpose != Purpose::Move {
                admitted = self.admit_as(anywhere, eviction.surge.clone());
            }
            refusals.extend(admitted.err());
        }
        refusals
    }
}
