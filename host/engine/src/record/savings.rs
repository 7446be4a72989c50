//! The nodes that reseat has emptied and that have really gone, and what that has saved.

use serde::{Deserialize, Serialize};

use super::{UnreadableHistory, versioned::parse_versioned};
use crate::base::text::Text;

/// An empty node that is still there after so many seconds is not going to be removed for reseat's sake.
const REMOVED_WITHIN: i64 = 24 * 3600;
/// Past so many entries, neighbours are joined, which keeps their sum.
const MOST_ENTRIES: usize = 500;
const MOST_EMPTYING: usize = 1000;

/// A node whose moves have been planned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Emptying {
    /// Its name.
    pub node: Text,
    /// Tells it from a later node of that name.
    pub created: i64,
    /// When they were planned.
    pub at: i64,
    /// How many nodes the cluster had then.
    pub cluster_size: u32,
    /// Its price, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_hour: Option<f64>,
}

/// What has become of an [`Emptying`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeState {
    /// It has reseat's taint, or no pod that holds it.
    Emptying,
    /// It has pods, and takes more.
    InUse,
    /// The cluster no longer has it.
    Gone,
}

/// A span of time in which the cluster did without some nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saving {
    /// How many, which is one unless entries were joined.
    pub nodes: u32,
    /// Zero for a node without a price.
    pub per_hour: f64,
    /// When it was first seen gone.
    pub from: i64,
    /// When it was last seen to hold.
    pub until: i64,
    /// While it lasts: the size of the cluster at which it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_at_size: Option<u32>,
}

impl Saving {
    fn amount_since(&self, since: i64) -> f64 {
        let seconds = self.until.saturating_sub(self.from.max(since)).max(0);
        self.per_hour * seconds as f64 / 3600.0
    }
}

/// The sums over a span of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    /// The nodes that went within it.
    pub nodes: u32,
    /// The nodes, whenever they went, that the cluster still does without.
    pub nodes_now: u32,
    /// What those would cost.
    pub per_hour: f64,
    /// What was not spent within it.
    pub amount: f64,
    /// May be empty.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub currency: Text,
}

/// A saving begins when an emptied node has gone, and ends when the cluster has grown back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavingsLog {
    /// Of the format.
    pub version: u32,
    /// Of the latest prices.
    #[serde(default)]
    pub currency: Text,
    /// Those that may yet go.
    #[serde(default)]
    pub emptying: Vec<Emptying>,
    /// The oldest first.
    #[serde(default)]
    pub savings: Vec<Saving>,
}

impl Default for SavingsLog {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            currency: Text::default(),
            emptying: Vec::new(),
            savings: Vec::new(),
        }
    }
}

impl SavingsLog {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        parse_versioned(json, Self::VERSION)
    }

    /// Whether nothing has ever been noted.
    pub fn is_empty(&self) -> bool {
        self.emptying.is_empty() && self.savings.is_empty()
    }

    /// Notes a node that is about to be emptied.
    pub fn expect(&mut self, node: Emptying, currency: &Text) {
        self.emptying.retain(|known| known.node != node.node);
        if self.emptying.len() < MOST_EMPTYING {
            self.emptying.push(node);
        }
        if !currency.is_empty() {
            self.currency = currency.clone();
        }
    }

    /// Takes in the cluster as it is now, with `size` nodes.
    pub fn observe(&mut self, now: i64, size: u32, state_of: impl Fn(&Emptying) -> NodeState) {
        for saving in &mut self.savings {
            saving.ends_at_size.take_if(|ends_at| size >= *ends_at);
            // A write for each second would be one too many.
            if saving.ends_at_size.is_some() && now.saturating_sub(saving.until) >= 60 {
                saving.until = now;
            }
        }
        for node in std::mem::take(&mut self.emptying) {
            match state_of(&node) {
                NodeState::Emptying if now.saturating_sub(node.at) < REMOVED_WITHIN => {
                    self.emptying.push(node);
                }
                NodeState::Emptying | NodeState::InUse => {}
                NodeState::Gone => self.begin(&node, now, size),
            }
        }
        while self.savings.len() > MOST_ENTRIES && self.join_nearest() {}
    }

    /// A node that another has replaced saves nothing.
    fn begin(&mut self, node: &Emptying, now: i64, size: u32) {
        let since = (self.savings.iter())
            .filter(|saving| saving.from > node.at && saving.ends_at_size.is_some());
        let ends_at = (node.cluster_size).saturating_sub(since.count() as u32);
        if size < ends_at {
            self.savings.push(Saving {
                nodes: 1,
                per_hour: node.per_hour.unwrap_or(0.0),
                from: now,
                until: now,
                ends_at_size: Some(ends_at),
            });
        }
    }

    /// Joins the two ended savings that span the least time together. False if there are not two.
    fn join_nearest(&mut self) -> bool {
        let all = &self.savings;
        let ended = Vec::from_iter((0..all.len()).filter(|at| all[*at].ends_at_size.is_none()));
        let span = |pair: &[usize]| {
            (all[pair[0]].until.max(all[pair[1]].until)).saturating_sub(all[pair[0]].from)
        };
        let Some(pair) = ended.windows(2).min_by_key(|pair| span(pair)) else {
            return false;
        };
        let (first, second, seconds) = (&all[pair[0]], &all[pair[1]], span(pair).max(1));
        let amount = first.amount_since(i64::MIN) + second.amount_since(i64::MIN);
        self.savings[pair[0]] = Saving {
            nodes: first.nodes.saturating_add(second.nodes),
            per_hour: amount * 3600.0 / seconds as f64,
            until: first.from.saturating_add(seconds),
            ..*first
        };
        self.savings.remove(pair[1]);
        true
    }

    /// From this time on, or else in all.
    pub fn saved(&self, since: Option<i64>) -> Saved {
        let since = since.unwrap_or(i64::MIN);
        let mut sum = Saved {
            currency: self.currency.clone(),
            ..Saved::default()
        };
        for saving in &self.savings {
            sum.amount += saving.amount_since(since);
            if saving.from >= since {
                sum.nodes = sum.nodes.saturating_add(saving.nodes);
            }
            if saving.ends_at_size.is_some() {
                sum.nodes_now = sum.nodes_now.saturating_add(saving.nodes);
                sum.per_hour += saving.per_hour;
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600;

    fn expecting(names: &[&str], at: i64, log: &mut SavingsLog) {
        for name in names {
            let node = Emptying {
                node: (*name).into(),
                created: 0,
                at,
                cluster_size: 10,
                per_hour: Some(0.5),
            };
            log.expect(node, &"EUR".into());
        }
    }

    fn gone(names: &'static [&str]) -> impl Fn(&Emptying) -> NodeState {
        |node| match names.contains(&node.node.as_str()) {
            true => NodeState::Gone,
            false => NodeState::Emptying,
        }
    }

    #[test]
    fn a_node_counts_from_when_it_has_gone_until_the_cluster_grows_back() {
        let mut log = SavingsLog::default();
        expecting(&["a", "b", "c"], 0, &mut log);
        log.observe(HOUR, 10, gone(&[]));
        assert_eq!(log.saved(None).nodes, 0);
        log.observe(2 * HOUR, 8, gone(&["a", "c"]));
        log.observe(4 * HOUR, 8, gone(&[]));
        log.observe(5 * HOUR, 9, gone(&[]));
        let saved = log.saved(None);
        assert_eq!((saved.nodes, saved.nodes_now), (2, 1));
        assert_eq!((saved.amount, saved.per_hour), (2.5, 0.5));
        let lately = log.saved(Some(3 * HOUR));
        assert_eq!((lately.nodes, lately.amount), (0, 1.5));
    }

    #[test]
    fn a_node_that_is_replaced_back_in_use_or_never_removed_saves_nothing() {
        for (now, size, state) in [
            (HOUR, 10, NodeState::Gone),
            (HOUR, 10, NodeState::InUse),
            (REMOVED_WITHIN, 10, NodeState::Emptying),
        ] {
            let mut log = SavingsLog::default();
            expecting(&["a"], 0, &mut log);
            log.observe(now, size, |_| state);
            log.observe(now + HOUR, 9, gone(&["a"]));
            assert!(log.is_empty(), "{state:?}");
        }
    }

    #[test]
    fn a_long_log_stays_bounded_and_keeps_its_sum() {
        let mut log = SavingsLog::default();
        for night in 0..700 {
            let at = night * 24 * HOUR;
            expecting(&["a"], at, &mut log);
            for (hours, size) in [(1, 9), (9, 9), (10, 10)] {
                log.observe(at + hours * HOUR, size, gone(&["a"]));
            }
        }
        let saved = log.saved(None);
        assert_eq!((log.savings.len(), saved.nodes), (MOST_ENTRIES, 700));
        assert!((saved.amount - 700.0 * 4.0).abs() < 1e-6);
    }
}
