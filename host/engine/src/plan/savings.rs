//! Keeps the log of savings up with a plan that is carried out.

use std::cell::LazyCell;

use super::Plan;
use crate::{
    decision::Aim,
    record::{Emptying, NodeState, SavingsLog},
};

impl Plan {
    /// Notes which emptied nodes its snapshot no longer has, and which nodes it empties itself.
    pub fn note_savings(&self, log: &mut SavingsLog) {
        let (snapshot, now) = (&self.snapshot, self.now.as_second());
        let cluster_size = snapshot.nodes.len() as u32;
        log.observe(now, cluster_size, |known| {
            let same = (snapshot.find_node(&known.node))
                .filter(|node| snapshot.node(*node).created == known.created);
            let Some(node) = same else {
                return NodeState::Gone;
            };
            match snapshot.node(node).handover {
                None if snapshot.is_held(node) => NodeState::InUse,
                _ => NodeState::Emptying,
            }
        });
        let prices = LazyCell::new(|| self.prices());
        for group in &self.groups {
            if let Aim::Empties(id, _) = group.aim {
                let node = Emptying {
                    node: snapshot.node(id).name.clone(),
                    created: snapshot.node(id).created,
                    at: now,
                    cluster_size,
                    per_hour: prices[id],
                };
                log.expect(node, &self.currency());
            }
        }
    }
}
