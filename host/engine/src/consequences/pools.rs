//! Utilization over sets of like nodes. Over a whole cluster, the odd nodes would set both ends.

use std::collections::BTreeMap;

use serde::Serialize;

use super::nodes::NodeChange;
use crate::base::text::Text;

/// Some nodes' requests of one resource, in percent.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Distribution {
    /// On the emptiest.
    pub least: f64,
    /// Each node counts the same.
    pub mean: f64,
    /// On the fullest.
    pub most: f64,
    /// The standard deviation.
    pub imbalance: f64,
}

impl Distribution {
    /// All zero if there are no values.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let count = values.clone().count().max(1) as f64;
        let mean = values.clone().fold(0.0, |sum, value| sum + value) / count;
        let variance = values
            .clone()
            .fold(0.0, |sum, value| sum + (value - mean).powi(2))
            / count;
        let rounded = |value: f64| (value * 10.0).round() / 10.0;
        Self {
            least: values.clone().reduce(f64::min).unwrap_or(0.0),
            mean: rounded(mean),
            most: values.fold(0.0, f64::max),
            imbalance: rounded(variance.sqrt()),
        }
    }
}

/// One pool, before and after.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it")]
pub struct PoolChange {
    pub name: Text,
    pub nodes: usize,
    pub cpu: Distribution,
    pub cpu_after: Distribution,
    pub memory: Distribution,
    pub memory_after: Distribution,
}

pub(super) fn of(nodes: &[NodeChange]) -> Vec<PoolChange> {
    let mut pools = BTreeMap::<&Text, Vec<&NodeChange>>::new();
    for node in nodes {
        pools.entry(&node.pool).or_default().push(node);
    }
    Vec::from_iter(pools.into_iter().map(|(name, nodes)| {
        let over =
            |share: fn(&NodeChange) -> f64| Distribution::of(nodes.iter().map(|node| share(node)));
        PoolChange {
            name: name.clone(),
            nodes: nodes.len(),
            cpu: over(|node| node.requested.cpu),
            cpu_after: over(|node| node.requested_after.cpu),
            memory: over(|node| node.requested.memory),
            memory_after: over(|node| node.requested_after.memory),
        }
    }))
}
