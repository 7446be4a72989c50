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
        let mut placed = Ok(());
        for item in leavers {
            placed = self
                .place(&mut group, *item, reason)
                .map_err(|refusal| (Some(self.items[*item].pod), refusal));
            if placed.is_err() {
                break;
            }
        }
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

    /// The model knows nothing of volumes, ports or other pods. If one of those bars the planned node,
    /// any other will do that has room which no further pod is counting on.
    fn place(
        &mut self,
        group: &mut MoveGroup<'_>,
        item: usize,
        reason: &str,
    ) -> Result<(), Refusal> {
        let pod = self.items[item].pod;
        let planned = Nodes::from_iter(self.homes[item].map(|bin| self.model.nodes[bin]));
        match group.move_to(pod, &planned, reason) {
            Err(refusal) if refusal.cause == "NoBetterNode" => {}
            answered => return answered.map(drop),
        }
        let has_room = |bin: &&usize| self.room[**bin].covers(&self.items[item].size());
        let others = Nodes::from_iter(
            self.bins
                .iter()
                .filter(has_room)
                .map(|bin| self.model.nodes[*bin]),
        );
        let landed = group.move_to(pod, &others, reason)?;
        self.send(item, landed.map(|node| node.index()));
        Ok(())
    }
}
