//! Takes evictions out of a finished plan, and checks that the others still stand.

use foldhash::HashSet;

use super::{Gate, proposals::Checkpoint};
use crate::{
    decision::{Cause, Eviction, Intent, Purpose, Refusal},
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
        for Eviction {
            pod,
            slot,
            reason,
            destination,
            purpose,
            ..
        } in planned
        {
            if withdrawn.contains(&pod) {
                let detail = self.detail(slot, pod, cause);
                refusals.push(Refusal {
                    pod,
                    slot,
                    reason,
                    cause,
                    detail,
                    objection: None,
                });
                continue;
            }
            let intent = match &destination {
                Some(node) => Intent::Move {
                    targets: std::slice::from_ref(node),
                    must_fit: true,
                },
                None => Intent::Leave,
            };
            let mut admit = |intent| {
                self.admit(slot, pod, intent, &reason)
                    .map(|eviction| eviction.purpose = purpose)
            };
            let mut admitted = admit(intent);
            if admitted.is_err() && purpose != Purpose::Move {
                admitted = admit(Intent::Leave);
            }
            refusals.extend(admitted.err());
        }
        refusals
    }
}
