//! What a plan does to nodes and to Pending pods.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    base::text::{Text, count},
    decision::{Aim, Eviction, Group},
    snapshot::{ById, NodeId, Snapshot},
};

/// The pods that hold one node. A replacement counts only where the plan names its destination.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeOutcome<'a> {
    name: &'a str,
    pods: usize,
    pods_after: usize,
}

/// One group, by name.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupEntry<'a> {
    aim: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<f64>,
}

/// The parts of a plan that decide its outcome.
pub(super) struct Outcome<'a> {
    pub snapshot: &'a Snapshot,
    pub evictions: &'a [Eviction],
    pub groups: &'a [Group],
}

impl<'a> Outcome<'a> {
    pub fn nodes(&self) -> ById<NodeId, NodeOutcome<'a>> {
        let snapshot = self.snapshot;
        let mut nodes = ById::from_iter(snapshot.nodes.iter_enumerated().map(|(id, node)| {
            let pods = snapshot
                .pods_on(id)
                .iter()
                .filter(|pod| snapshot.pod(**pod).holds_its_node())
                .count();
            NodeOutcome {
                name: &node.name,
                pods,
                pods_after: pods,
            }
        }));
        for eviction in self
            .evictions
            .iter()
            .filter(|eviction| snapshot.pod(eviction.pod).holds_its_node())
        {
            if let Some(origin) = snapshot.row(eviction.pod).node {
                nodes[origin].pods_after -= 1;
            }
            if let Some(destination) = eviction.destination {
                nodes[destination].pods_after += 1;
            }
        }
        for group in self.groups {
            if let Aim::RoomFor(pod, node) = group.aim
                && snapshot.pod(pod).holds_its_node()
            {
                nodes[node].pods_after += 1;
            }
        }
        nodes
    }

    pub fn groups(&self) -> Vec<GroupEntry<'a>> {
        let entry = |group: &Group| {
            let node = group
                .aim
                .node()
                .map(|node| self.snapshot.node(node).name.as_str());
            let entry = GroupEntry {
                node,
                ..GroupEntry::default()
            };
            match group.aim {
                Aim::Together => GroupEntry {
                    aim: "together",
                    ..entry
                },
                Aim::Empties(_, price) => GroupEntry {
                    aim: "emptyNode",
                    price,
                    ..entry
                },
                Aim::RoomFor(pod, _) => GroupEntry {
                    aim: "roomFor",
                    pod: Some(self.snapshot.pod(pod).key().to_string()),
                    ..entry
                },
            }
        };
        self.groups.iter().map(entry).collect()
    }

    /// Such as "frees 2 nodes (16 cores, 64 GiB)" and "places 1 Pending pod".
    pub fn gains(&self) -> Vec<String> {
        let mut freed = Vec::new();
        let mut price = None;
        let mut placed = 0;
        for group in self.groups {
            match group.aim {
                Aim::Together => {}
                Aim::Empties(node, own) => {
                    freed.push(node);
                    price = own.map(|own| own + price.unwrap_or(0.0)).or(price);
                }
                Aim::RoomFor(..) => placed += 1,
            }
        }
        let mut gains = Vec::new();
        if !freed.is_empty() {
            let price = price
                .map(|price| format!(", priced at {price:.2}"))
                .unwrap_or_default();
            gains.push(format!(
                "frees {} ({}{price})",
                count(freed.len(), "node"),
                self.size(&freed)
            ));
            let nodes = self.nodes();
            let taken = Vec::from_iter(
                nodes
                    .keys()
                    .filter(|node| nodes[*node].pods == 0 && nodes[*node].pods_after > 0),
            );
            if !taken.is_empty() {
                gains.push(format!(
                    "takes {} into use ({})",
                    count(taken.len(), "empty node"),
                    self.size(&taken)
                ));
            }
        }
        if placed > 0 {
            gains.push(format!("places {}", count(placed, "Pending pod")));
        }
        gains
    }

    fn size(&self, nodes: &[NodeId]) -> String {
        let mut sums = BTreeMap::<&Text, i64>::new();
        for (resource, amount) in nodes
            .iter()
            .flat_map(|node| &self.snapshot.node(*node).allocatable.0)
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
}
