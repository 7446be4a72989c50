//! Puts the packer's places before the gate.

use reseat_sdk::{MoveGroup, Nodes, Pod, Refusal};

use crate::Packer;

impl Packer<'_> {
    /// Adds the moves of these pods to the group, and commits it. A refusal comes with the pod that it
    /// is about, and frees the room of all.
    pub fn propose(
        &mut self,
        mut group: MoveGroup<'_>,
        leavers: &[usize],
        reason: &str,
    ) -> Result<(), (Option<Pod>, Refusal)> {
        let placed = self.place_all(&mut group, leavers.to_vec(), reason);
        let committed = placed.and_then(|()| group.commit().map_err(|refusal| (None, refusal)));
        if committed.is_err() {
            self.give_up(leavers);
        }
        committed
    }

    /// Frees the room of pods that stay after all.
    pub fn give_up(&mut self, leavers: &[usize]) {
        for item in leavers {
            self.send(*item, None);
        }
    }

    /// A pod that must be near another finds its place only once that has moved, so it is tried again.
    fn place_all(
        &mut self,
        group: &mut MoveGroup<'_>,
        mut left: Vec<usize>,
        reason: &str,
    ) -> Result<(), (Option<Pod>, Refusal)> {
        loop {
            let mut put_off = Vec::new();
            for item in left.iter().copied() {
                let pod = self.items[item].pod;
                match self.place(group, item, reason) {
                    Ok(()) => {}
                    Err(refusal) if refusal.cause == "NoBetterNode" && follows_others(pod) => {
                        put_off.push((item, refusal));
                    }
                    Err(refusal) => return Err((Some(pod), refusal)),
                }
            }
            if put_off.is_empty() {
                return Ok(());
            }
            if put_off.len() == left.len() {
                let (item, refusal) = put_off.swap_remove(0);
                return Err((Some(self.items[item].pod), refusal));
            }
            left = put_off.into_iter().map(|(item, _)| item).collect();
        }
    }

    /// The model knows nothing of volumes, ports or other pods. If one of those bars the planned node,
    /// or all replicas would be together there, any other will do that has room which no further pod
    /// is counting on.
    fn place(
        &mut self,
        group: &mut MoveGroup<'_>,
        item: usize,
        reason: &str,
    ) -> Result<(), Refusal> {
        let pod = self.items[item].pod;
        let planned = self.homes[item].map(|bin| self.model.nodes[bin]);
        let gathers = planned.is_some_and(|node| pod.gathers_on(node));
        if !gathers {
            match group.move_to(pod, &Nodes::from_iter(planned), reason) {
                Err(refusal) if refusal.cause == "NoBetterNode" => {}
                answered => return answered.map(drop),
            }
        }
        let has_room = |bin: &&usize| self.homes[item] == Some(**bin) || self.has_room(**bin, item);
        // Its preference narrows its choice, which is no reason to put all replicas on one spot node.
        let is_choosy = self.items[item].prefers_its_node();
        let others = Nodes::from_iter(
            (self.bins.iter().filter(has_room))
                .map(|bin| self.model.nodes[*bin])
                .filter(|node| !(is_choosy && pod.gathers_on(*node))),
        );
        let landed = group.move_to(pod, &others, reason)?;
        self.send(item, landed.map(|node| node.index()));
        Ok(())
    }
}

fn follows_others(pod: Pod) -> bool {
    (pod.affinity_terms().iter()).any(|term| !term.repels && term.weight.is_none())
}
