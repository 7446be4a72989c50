//! What the emptied nodes are worth, and what keeps the others in use.

use serde::Serialize;

use super::nodes::NodeChange;
use crate::{base::text::Text, plan::Plan};

/// The hours of a mean month, as clouds count them.
const MONTH: f64 = 730.0;

/// An amount for each hour.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rate {
    /// To four places.
    pub per_hour: f64,
    /// To two.
    pub per_month: f64,
    /// May be empty.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub currency: Text,
}

/// Such as "12.50 USD".
pub fn money(amount: f64, currency: &str) -> String {
    format!("{amount:.2} {currency}").trim_end().into()
}

impl Rate {
    /// Rounds what a sum of prices has left over.
    pub fn new(per_hour: f64, currency: &Text) -> Self {
        Self {
            per_hour: (per_hour * 1e4).round() / 1e4 + 0.0,
            per_month: (per_hour * MONTH * 1e2).round() / 1e2 + 0.0,
            currency: currency.clone(),
        }
    }

    /// Such as "280.32 USD a month".
    pub fn monthly(&self) -> String {
        format!("{} a month", money(self.per_month, &self.currency))
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} an hour, or {}",
            money(self.per_hour, &self.currency),
            self.monthly()
        )
    }
}

/// What is saved once an autoscaler has removed the emptied nodes.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Savings {
    /// Those emptied, less the empty ones that are taken into use.
    pub nodes: i64,
    /// The same in money, if any node has a price.
    #[serde(flatten)]
    pub rate: Option<Rate>,
    /// How many of those nodes have none.
    #[serde(skip_serializing_if = "is_zero")]
    pub unpriced: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Savings {
    /// Makes it nothing, in the same units.
    pub fn clear(&mut self) {
        *self = Self {
            rate: (self.rate.as_ref()).map(|rate| Rate::new(0.0, &rate.currency)),
            ..Self::default()
        };
    }

    pub(super) fn of(nodes: &[NodeChange], currency: &Text) -> Self {
        let changed = nodes
            .iter()
            .filter(|node| node.is_removable)
            .filter_map(|node| {
                let by = i64::from(node.pods > 0) - i64::from(node.pods_expected > 0);
                (by != 0).then_some((by, node.price))
            });
        let worth = |(by, price): (i64, Option<f64>)| by as f64 * price.unwrap_or(0.0);
        let has_prices = nodes.iter().any(|node| node.price.is_some());
        let unpriced = changed
            .clone()
            .filter(|(_, price)| has_prices && price.is_none());
        Self {
            nodes: changed.clone().map(|(by, _)| by).sum(),
            unpriced: unpriced.count(),
            rate: has_prices.then(|| Rate::new(changed.map(worth).sum(), currency)),
        }
    }
}

/// A node that a strategy could not empty.
#[derive(Clone, Debug, Serialize)]
pub struct PinnedNode {
    /// Its name.
    pub node: Text,
    /// As `namespace/name`, if one pod is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The strategy's.
    pub why: Text,
    /// What the node costs.
    #[serde(flatten)]
    pub rate: Option<Rate>,
}

/// Of those that still hold a pod after the plan, the dearest first.
pub(super) fn pinned(plan: &Plan, nodes: &[NodeChange]) -> Vec<PinnedNode> {
    let pins = plan.pins().filter_map(|(id, pin)| {
        let node = &nodes[usize::from(id)];
        (node.pods_expected > 0).then(|| PinnedNode {
            node: node.name.clone(),
            pod: pin.pod.map(|pod| plan.snapshot.pod(pod).key().to_string()),
            why: pin.why.clone(),
            rate: node.price.map(|price| Rate::new(price, &plan.currency())),
        })
    });
    let mut pins = Vec::from_iter(pins);
    let price = |pin: &PinnedNode| pin.rate.as_ref().map_or(0.0, |rate| rate.per_hour);
    pins.sort_by(|a, b| price(b).total_cmp(&price(a)));
    pins
}
