//! What metrics.k8s.io has measured of a node or a pod.

use serde::Deserialize;

use super::{
    Resources,
    meta::{Meta, Time, Wire, below},
    resources::{Quantities, add},
};

/// In seconds. metrics-server samples at least once a minute.
const FRESH_FOR: i64 = 10 * 60;

/// One sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    /// Of all containers together.
    pub amounts: Resources,
    /// When it was taken, if it says so.
    pub at: Option<i64>,
}

impl Usage {
    /// Whether it still tells of the load at `now`.
    pub fn is_fresh(&self, now: i64) -> bool {
        self.at.is_none_or(|at| now.saturating_sub(at) <= FRESH_FOR)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireUsage<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    timestamp: Option<Time>,
    usage: Quantities,
    containers: Vec<ContainerUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerUsage {
    usage: Quantities,
}

pub(super) fn kept() -> Vec<String> {
    below(&[""], "timestamp usage containers")
}

impl Wire for WireUsage<'_> {
    type Reduced = Usage;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Usage {
        let mut usage = self.usage;
        for container in &self.containers {
            add(&mut usage, &container.usage);
        }
        Usage {
            amounts: (&usage).into(),
            at: self.timestamp.map(|time| time.0),
        }
    }
}
