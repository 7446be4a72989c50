//! Keeps the log of savings up with a plan that is carried out.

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
            let mut pods = snapshot.pods_on(node).iter();
            let is_held = pods.any(|pod| snapshot.pod(*pod).holds_its_node());
            match snapshot.node(node).handover {
                None if is_held => NodeState::InUse,
                _ => NodeState::Emptying,
            }
        });
        let prices = (!self.groups.is_empty()).then(|| self.prices()).flatten();
        for group in &self.groups {
            if let Aim::Empties(id, price) = group.aim {
                let node = Emptying {
                    node: snapshot.node(id).name.clone(),
                    created: snapshot.node(id).created,
                    at: now,
                    cluster_size,
                    per_hour: prices.as_ref().and_then(|prices| prices[id]).or(price),
                };
                log.expect(node, &self.currency());
            }
        }
    }
}
