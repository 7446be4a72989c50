//! Which nodes get the PreferNoSchedule taints that steer the scheduler away from load.

use foldhash::HashMap;

use super::Resource;
use crate::{
    object::Node,
    snapshot::{NodeId, Snapshot},
};

/// A node has none of them, the first, or both.
pub const KEYS: [&str; 2] = [
    "nodeutilization.descheduler.openshift.io/appropriate",
    "nodeutilization.descheduler.openshift.io/overutilized",
];
/// Of every soft taint.
pub const EFFECT: &str = "PreferNoSchedule";

/// The nodes whose soft taints must change, each with how many of [`KEYS`] it should have.
/// Without a KubeVirt resource, that is every node that has any.
pub fn changes(
    resource: Option<&Resource>,
    snapshot: &Snapshot,
) -> Result<Vec<(NodeId, usize)>, String> {
    let mut wanted = vec![Some(0); snapshot.nodes.len()];
    if let Some((resource, query)) = resource
        .filter(|resource| resource.is_kubevirt())
        .and_then(|resource| Some((resource, resource.query.as_ref()?)))
    {
        let mut by_name = HashMap::default();
        for sample in snapshot.samples(query)? {
            let share = sample
                .value
                .parse::<f64>()
                .ok()
                .filter(|share| (0.0..=1.0).contains(share));
            let (name, share) = sample
                .labels
                .get("instance")
                .zip(share)
                .ok_or("a sample has no instance label, or is not between 0 and 1")?;
            by_name.insert(name.as_str(), (share * 100.0).trunc());
        }
        let mut measured = Vec::new();
        for (wanted, node) in wanted
            .iter_mut()
            .zip(snapshot.nodes.iter())
            .filter(|(_, node)| Resource::runs_kubevirt(node))
        {
            // A node without a sample keeps what it has.
            *wanted = None;
            measured.extend(
                by_name
                    .get(node.name.as_str())
                    .map(|usage| (wanted, node, *usage)),
            );
        }
        let mean =
            measured.iter().map(|(.., usage)| usage).sum::<f64>() / measured.len().max(1) as f64;
        let (low, high) = match resource.marks() {
            (low, high, true) => (
                (mean - f64::from(low)).max(0.0),
                (mean + f64::from(high)).min(100.0),
            ),
            (low, high, false) => (low.into(), high.into()),
        };
        let is_under = |node: &Node, usage: f64| usage <= low && !node.unschedulable;
        let any_under = measured
            .iter()
            .any(|(_, node, usage)| is_under(node, *usage));
        for (wanted, node, usage) in measured {
            *wanted = Some(if is_under(node, usage) {
                0
            } else if usage > high {
                2
            } else {
                usize::from(any_under)
            });
        }
    }
    let differs = |node: NodeId, wanted: usize| {
        let has = |key: &str| {
            snapshot
                .node(node)
                .taints
                .iter()
                .any(|taint| taint.key == key && taint.effect == EFFECT)
        };
        KEYS.iter()
            .enumerate()
            .any(|(index, key)| has(key) != (index < wanted))
    };
    Ok(snapshot
        .node_ids()
        .zip(wanted)
        .filter_map(|(node, wanted)| Some((node, wanted?)))
        .filter(|(node, wanted)| differs(*node, *wanted))
        .collect())
}
