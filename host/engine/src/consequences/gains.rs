//! What a plan's groups are for, in one sentence.

use std::collections::BTreeMap;

use super::nodes::NodeChange;
use crate::{
    base::text::{Text, count},
    decision::Aim,
    plan::Plan,
    snapshot::{NodeId, Snapshot},
};

/// Such as "It frees 2 nodes (16 cores, 64 GiB), and places 1 Pending pod." `None` if they gain nothing.
pub fn gains(plan: &Plan, nodes: &[NodeChange]) -> Option<String> {
    let mut freed = Vec::new();
    let mut placed = 0;
    for group in &plan.groups {
        match group.aim {
            Aim::Together => {}
            Aim::Empties(node, _) => freed.push(node),
            Aim::RoomFor(..) => placed += 1,
        }
    }
    let mut gains = Vec::new();
    if !freed.is_empty() {
        gains.push(format!(
            "frees {} ({})",
            count(freed.len(), "node"),
            size(&plan.snapshot, &freed)
        ));
        let changes = plan.snapshot.node_ids().zip(nodes);
        let taken = Vec::from_iter(
            changes
                .filter(|(_, node)| node.pods == 0 && node.pods_after > 0)
                .map(|(id, _)| id),
        );
        if !taken.is_empty() {
            gains.push(format!(
                "takes {} into use ({})",
                count(taken.len(), "empty node"),
                size(&plan.snapshot, &taken)
            ));
        }
    }
    if placed > 0 {
        gains.push(format!("places {}", count(placed, "Pending pod")));
    }
    (!gains.is_empty()).then(|| format!("It {}.", gains.join(", and ")))
}

fn size(snapshot: &Snapshot, nodes: &[NodeId]) -> String {
    let mut sums = BTreeMap::<&Text, i64>::new();
    for (resource, amount) in nodes
        .iter()
        .flat_map(|node| &snapshot.node(*node).allocatable.0)
    {
        let sum = sums.entry(resource).or_default();
        *sum = sum.saturating_add(*amount);
    }
    let part = |(resource, sum): (&Text, i64)| match resource.as_str() {
        "cpu" => Some(count(usize::try_from(sum / 1000).ok()?, "core")),
        "memory" => Some(format!("{} GiB", sum >> 30)),
        _ => (resource.ends_with("gpu") && sum > 0).then(|| format!("{sum} {resource}")),
    };
    Vec::from_iter(sums.into_iter().filter_map(part)).join(", ")
}
