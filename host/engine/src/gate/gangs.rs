//! Room is made for a gang whole, or not at all.

use foldhash::{HashMap, HashSet};

use super::{Checkpoint, Gate};
use crate::{
    decision::{Aim, Cause, Refusal},
    snapshot::PodId,
    workload::Gang,
};

/// What a gang lacks before it can start.
#[derive(Debug)]
pub struct Shortage {
    /// Names it.
    pub gang: Gang,
    /// Its pods that wait for a node, and have no claim on one.
    pub waiting: Vec<PodId>,
    /// How many more must have room. If some are gated or have not been made, that is more than wait.
    pub needed: usize,
}

impl Gate {
    /// `None` for a pod of no gang.
    pub fn shortage(&self, pod: PodId) -> Option<Shortage> {
        let snapshot = self.snapshot();
        let gang = snapshot.pod(pod).gang()?;
        let members = self.conditions.census.members(&gang);
        let unplaced = (members.iter().copied())
            .filter(|pod| snapshot.row(*pod).is_live() && snapshot.pod(*pod).node.is_empty());
        let gated = unplaced.clone().filter(|pod| snapshot.pod(*pod).is_gated());
        let in_queue = HashSet::from_iter(self.placement.waiting());
        let waiting = Vec::from_iter(unplaced.filter(|pod| in_queue.contains(pod)));
        let lacking = waiting.len() + gated.count();
        let least = snapshot.inventory.owners.min_count(snapshot.pod(pod));
        // A scheduler leaves the pods of a PodGroup that does not exist.
        let is_awaited = |kind| {
            let known = &snapshot.inventory.owners.pod_groups;
            snapshot.knows(kind) && !known.contains_key(&(kind, gang.key.clone()))
        };
        let all = lacking + usize::from(gang.kind.is_some_and(is_awaited));
        let needed = least.map_or(all, |least| {
            (least as usize).saturating_sub(members.len() - lacking)
        });
        Some(Shortage {
            gang,
            waiting,
            needed,
        })
    }

    /// Takes out the groups of each gang that the plan leaves short, or that needs no move.
    pub fn keep_gangs_whole(&mut self) -> Vec<Refusal> {
        let mut gangs = HashMap::<Gang, (PodId, Vec<usize>)>::default();
        for (number, group) in self.groups.iter().enumerate() {
            if let Aim::RoomFor(pod, _) = group.aim
                && let Some(gang) = self.snapshot().pod(pod).gang()
            {
                gangs
                    .entry(gang)
                    .or_insert((pod, Vec::new()))
                    .1
                    .push(number);
            }
        }
        let with_moves = HashSet::from_iter(self.accepted.iter().filter_map(|one| one.group));
        let shares_room = |number: &usize| {
            let node = self.groups[*number].aim.node();
            (with_moves.iter()).any(|other| self.groups[*other].aim.node() == node)
        };
        let in_vain = gangs.into_values().filter(|(pod, groups)| {
            self.shortage(*pod).is_some_and(|left| left.needed > 0)
                || !groups.iter().any(shares_room)
        });
        let dropped = HashSet::from_iter(in_vain.flat_map(|(_, groups)| groups));
        if dropped.is_empty() {
            return Vec::new();
        }
        let groups = (self.groups.iter().enumerate())
            .map(|(number, group)| (*group, !dropped.contains(&number)))
            .collect();
        let planned = self.roll_back(Checkpoint::START);
        self.admit_again(planned, groups, &HashSet::default(), Cause::GroupRefused)
    }
}
