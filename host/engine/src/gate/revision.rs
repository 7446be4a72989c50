//! Takes evictions out of a finished plan, and checks that the others still stand.

use foldhash::HashSet;

use super::{Checkpoint, Gate, Proposal};
use crate::{
    decision::{Cause, Eviction, MoveGroup, Purpose, Refusal},
    placement::Leaver,
    snapshot::PodId,
};

/// After so many rehearsals that each strand some pod, the plan is halved each time as well.
const PATIENT_REHEARSALS: usize = 24;

impl Gate {
    /// Refuses these pods after all, and their groups, and any other whose place relied on their going.
    pub fn withdraw(&mut self, pods: &HashSet<PodId>, cause: Cause) -> Vec<Refusal> {
        let groups = self.groups.iter().map(|group| (*group, true)).collect();
        let planned = self.roll_back(Checkpoint::START);
        self.admit_again(planned, groups, pods, cause)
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
                is_promised: eviction.destination.is_some()
                    && (eviction.group.is_some() || self.checks_fit(eviction.slot)),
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
            let groups = self.groups.clone();
            let planned = self.roll_back(Checkpoint::START);
            for group in &groups {
                self.pursue(group.aim);
            }
            let mut stranded = HashSet::from_iter(self.placement.rehearse(&leavers));
            for group in &groups {
                self.give_up(group.aim);
            }
            if rehearsal >= PATIENT_REHEARSALS && !stranded.is_empty() {
                stranded.extend(&promised[promised.len() / 2..]);
            }
            let groups = groups.into_iter().map(|group| (group, true)).collect();
            let refused = self.admit_again(planned, groups, &stranded, Cause::ArrivalOrder);
            if refused.is_empty() {
                break;
            }
            refusals.extend(refused);
        }
        refusals
    }

    /// Each group comes with whether it may stay.
    pub(super) fn admit_again(
        &mut self,
        planned: Vec<Eviction>,
        groups: Vec<(MoveGroup, bool)>,
        withdrawn: &HashSet<PodId>,
        cause: Cause,
    ) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        let mut planned = planned.into_iter().enumerate().peekable();
        for (number, (group, stays)) in groups.into_iter().enumerate() {
            while let Some((_, eviction)) = planned.next_if(|(at, _)| *at < group.start) {
                refusals.extend(self.readmit(&eviction, withdrawn, cause).err());
            }
            let members = std::iter::from_fn(|| {
                planned.next_if(|(_, eviction)| eviction.group == Some(number))
            });
            let members = members.map(|(_, eviction)| eviction).collect();
            refusals.extend(self.readmit_group(group, stays, members, withdrawn, cause));
        }
        for (_, eviction) in planned {
            refusals.extend(self.readmit(&eviction, withdrawn, cause).err());
        }
        refusals
    }

    fn readmit(
        &mut self,
        eviction: &Eviction,
        withdrawn: &HashSet<PodId>,
        cause: Cause,
    ) -> Result<(), Refusal> {
        if withdrawn.contains(&eviction.pod) {
            return Err(Refusal::of(
                eviction.clone(),
                cause,
                self.detail(eviction.slot, eviction.pod, cause),
            ));
        }
        let anywhere = Proposal::repeating(eviction);
        let as_planned = match &eviction.destination {
            Some(node) => anywhere.to(std::slice::from_ref(node)),
            None => anywhere,
        };
        match self.admit_as(as_planned, eviction.surge.clone()) {
            Err(_) if eviction.purpose != Purpose::Move => {
                self.admit_as(anywhere, eviction.surge.clone())
            }
            admitted => admitted,
        }
    }

    fn readmit_group(
        &mut self,
        group: MoveGroup,
        stays: bool,
        members: Vec<Eviction>,
        withdrawn: &HashSet<PodId>,
        cause: Cause,
    ) -> Vec<Refusal> {
        let mut first = None;
        if stays && self.begin_group(group.slot, group.aim).is_ok() {
            if group.takes_turns {
                self.take_turns();
            }
            first = members
                .iter()
                .find_map(|eviction| self.readmit(eviction, withdrawn, cause).err());
            if first.is_none() {
                return self
                    .commit_group()
                    .err()
                    .map(|(_, refusals)| refusals)
                    .unwrap_or_default();
            }
            self.abandon_group();
        }
        let others = members
            .into_iter()
            .filter(|eviction| first.as_ref().is_none_or(|first| first.pod != eviction.pod));
        let mut refusals = Vec::from_iter(others.map(|eviction| {
            let detail = self.detail(group.slot, eviction.pod, Cause::GroupRefused);
            Refusal::of(eviction, Cause::GroupRefused, detail)
        }));
        refusals.extend(first);
        refusals
    }
}
