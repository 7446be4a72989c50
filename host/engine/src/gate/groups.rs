//! Admits a group of moves whole or not at all.

use super::{Checkpoint, Gate, Proposal, ledger::Leaving};
use crate::{
    base::text::Text,
    decision::{Aim, Cause, MoveGroup, Refusal, Surge},
    snapshot::{NodeId, PodId},
};

impl Gate {
    /// The pods that keep the node in use, and are not in the plan.
    pub fn holders(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        let pods = self.snapshot().pods_on(node).iter().copied();
        pods.filter(|pod| !self.is_planned(*pod) && self.snapshot().pod(*pod).holds_its_node())
    }

    /// Every pod that is admitted from now on belongs to the group, until it is committed or abandoned.
    pub fn begin_group(&mut self, slot: usize, aim: Aim) -> Result<(), Text> {
        if let Some(node) = aim.node() {
            let occupancy = self.placement.occupancy();
            let shares_room = |group: &MoveGroup| {
                matches!((group.aim, aim), (Aim::RoomFor(..), Aim::RoomFor(..)))
            };
            let on_node = |group: &&MoveGroup| group.aim.node() == Some(node);
            let name = &self.snapshot().node(node).name;
            if occupancy.expects_any(node) {
                return Err(format!("a replacement is on its way to {name}").into());
            }
            if occupancy.is_closed(node) && !self.groups.iter().filter(on_node).all(shares_room) {
                let makes_room = (self.groups.iter().filter(on_node))
                    .any(|group| matches!(group.aim, Aim::RoomFor(..)));
                return Err(match makes_room {
                    true => format!("room is being made on {name} for a Pending pod").into(),
                    false => format!("other moves are taking pods off {name}").into(),
                });
            }
        }
        if !self.pursue(aim) {
            return Err("the pod does not wait for a node, or has room already".into());
        }
        self.open_group = Some(self.checkpoint());
        self.groups.push(MoveGroup {
            slot,
            aim,
            start: self.accepted.len(),
            takes_turns: false,
        });
        Ok(())
    }

    /// Closes the aim's node, and holds its room. False, with nothing done, if there is no pod to hold it for.
    pub(super) fn pursue(&mut self, aim: Aim) -> bool {
        if let Aim::RoomFor(pod, node) = aim
            && !self.placement.nominate(pod, node)
        {
            return false;
        }
        if let Some(node) = aim.node() {
            self.placement.close(node, 1);
        }
        true
    }

    pub(super) fn give_up(&mut self, aim: Aim) {
        if let Aim::RoomFor(pod, _) = aim {
            self.placement.restore(pod);
        }
        if let Some(node) = aim.node() {
            self.placement.close(node, -1);
        }
    }

    /// Lets the open group's further moves wait for its earlier ones.
    pub fn take_turns(&mut self) {
        if let Some(open) = self.open_group.and(self.groups.last_mut()) {
            open.takes_turns = true;
        }
    }

    /// What keeps the pod even if it waits until the earlier pods of its group have been replaced.
    pub(super) fn guard_in_turn(
        &mut self,
        Proposal {
            slot, pod, purpose, ..
        }: Proposal<'_>,
        surge: &Surge,
    ) -> Option<(Cause, Text)> {
        let guards = |gate: &Self| gate.first_guards(slot, pod, Some(purpose), surge, usize::MAX);
        let takes_turns = self.groups.last().is_some_and(|group| group.takes_turns);
        let Some(start) = self.open_group.filter(|_| takes_turns) else {
            return guards(self).into_iter().next();
        };
        let earlier = self.accepted[start.evictions..].iter();
        let earlier = earlier.filter(|eviction| self.is_replaced(eviction.pod));
        let earlier = Vec::from_iter(earlier.map(|eviction| (eviction.pod, Leaving::of(eviction))));
        let charge = |gate: &mut Self, by| {
            for (pod, leaving) in &earlier {
                gate.ledger.charge(&gate.conditions, *pod, *leaving, by);
            }
        };
        charge(self, -1);
        let lasting = guards(self);
        charge(self, 1);
        guards(self).into_iter().find(|(cause, _)| {
            !cause.is_lifted_by_turns() || lasting.iter().any(|(other, _)| other == cause)
        })
    }

    /// Takes back the open group's last move. False if it has none.
    pub fn take_back_last(&mut self) -> bool {
        let has_one = self
            .open_group
            .is_some_and(|start| self.accepted.len() > start.evictions);
        if has_one {
            self.roll_back(Checkpoint {
                evictions: self.accepted.len() - 1,
                ..self.checkpoint()
            });
        }
        has_one
    }

    /// Leaves nothing of the open group, if there is one.
    pub fn abandon_group(&mut self) {
        if let Some(start) = self.open_group.take() {
            self.roll_back(start);
        }
    }

    /// Takes back the slot's last group, and all that has been accepted since. False if it has none.
    pub fn revoke_group(&mut self, slot: usize) -> bool {
        let Some(group) = self.groups.last().filter(|group| group.slot == slot) else {
            return false;
        };
        self.roll_back(Checkpoint {
            evictions: group.start,
            groups: self.groups.len() - 1,
        });
        true
    }

    /// Keeps the open group if its moves reach its aim. Otherwise says why not, with a refusal for each move.
    pub fn commit_group(&mut self) -> Result<(), (Text, Vec<Refusal>)> {
        let Some((start, group)) = self.open_group.take().zip(self.groups.last().copied()) else {
            return Ok(());
        };
        let Some(why) = self.shortfall(group) else {
            return Ok(());
        };
        let detail = |gate: &Self, pod| {
            format!(
                "{}: {why}",
                gate.detail(group.slot, pod, Cause::GroupRefused)
            )
        };
        let refusals = self.roll_back(start).into_iter().map(|eviction| {
            let detail = detail(self, eviction.pod).into();
            Refusal::of(eviction, Cause::GroupRefused, detail)
        });
        let refusals = refusals.collect();
        Err((why.into(), refusals))
    }

    fn shortfall(&mut self, group: MoveGroup) -> Option<String> {
        let snapshot = self.snapshot().clone();
        let earlier = &self.groups[..self.groups.len() - 1];
        let uses_leftover = || {
            group.aim.node().is_some()
                && earlier
                    .iter()
                    .any(|other| other.aim.node() == group.aim.node())
        };
        // Room that is there already must be held too, if others of its gang need moves.
        let is_of_a_gang =
            matches!(group.aim, Aim::RoomFor(pod, _) if snapshot.pod(pod).gang().is_some());
        if self.accepted.len() == group.start && !uses_leftover() && !is_of_a_gang {
            return Some("it has no move".into());
        }
        match group.aim {
            Aim::Together => None,
            Aim::Empties(node, _) => {
                let holder = snapshot.pod(self.holders(node).next()?);
                Some(format!("{} still holds {}", holder.key(), holder.node))
            }
            Aim::RoomFor(pod, node) => {
                // Its own claim must not stand in its way.
                self.placement.restore(pod);
                let misfit = self.placement.probe(pod).misfit(node);
                self.placement.nominate(pod, node);
                let phrase = misfit?.phrase(self.placement.occupancy(), false);
                Some(format!(
                    "for {}, {} still {phrase}",
                    snapshot.pod(pod).key(),
                    snapshot.node(node).name
                ))
            }
        }
    }
}
