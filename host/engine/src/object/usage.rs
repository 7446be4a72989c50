//! What metrics.k8s.io has measured of a node or a pod.

use std::{hash::BuildHasher, num::NonZeroU32};

use foldhash::{HashMap, quality::FixedState};
use serde::Deserialize;

use super::{
    Pod,
    meta::{Meta, Time, Wire, below},
    resources::{Quantities, add},
};
use crate::base::text::Text;

/// In seconds. metrics-server samples at least once a minute.
const FRESH_FOR: i64 = 10 * 60;

/// One sample, of all containers together. It is small, since every pod has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// Each is negative if it was not measured.
    millicores: i32,
    bytes: i64,
    at: Option<NonZeroU32>,
}

impl Usage {
    /// The seconds that a pod takes to reach its usual usage.
    pub const WARMS_UP_IN: i64 = 5 * 60;

    /// `at` is when it was taken, if it says so.
    pub fn new(millicores: Option<i64>, bytes: Option<i64>, at: Option<i64>) -> Self {
        Self {
            millicores: millicores.map_or(-1, |cpu| cpu.clamp(0, i32::MAX.into()) as i32),
            bytes: bytes.map_or(-1, |memory| memory.max(0)),
            at: at.and_then(|at| NonZeroU32::new(at.clamp(1, u32::MAX.into()) as u32)),
        }
    }

    /// In millicores.
    pub fn cpu(self) -> Option<i64> {
        (self.millicores >= 0).then_some(self.millicores.into())
    }

    /// In bytes.
    pub fn memory(self) -> Option<i64> {
        (self.bytes >= 0).then_some(self.bytes)
    }

    /// metrics.k8s.io measures no other resources than these two.
    pub fn get(self, resource: &str) -> Option<i64> {
        match resource {
            "cpu" => self.cpu(),
            "memory" => self.memory(),
            _ => None,
        }
    }

    /// When it was taken, if it says so.
    pub fn at(self) -> Option<i64> {
        self.at.map(|at| at.get().into())
    }

    /// Whether it still tells of the load at `now`.
    pub fn is_fresh(self, now: i64) -> bool {
        (self.at()).is_none_or(|at| now.saturating_sub(at) <= FRESH_FOR)
    }

    /// Whether it is from the pod's first minutes, in which that uses other amounts than later.
    pub fn is_of_a_start(self, pod: &Pod, now: i64) -> bool {
        let age = (self.at().unwrap_or(now)).saturating_sub(pod.started.unwrap_or(0));
        (1..Self::WARMS_UP_IN).contains(&age)
    }

    /// A node's once a pod has come, or with `by` of -1 gone.
    pub fn plus(self, pod: Self, by: i64) -> Self {
        let sum =
            |own: Option<i64>, more: Option<i64>| Some(own?.saturating_add(by * more.unwrap_or(0)));
        Self::new(
            sum(self.cpu(), pod.cpu()),
            sum(self.memory(), pod.memory()),
            self.at(),
        )
    }
}

/// Each pod's sample, under a hash of its name: the names would take ten times the memory.
#[derive(Clone, Debug, Default)]
pub struct PodUsage(HashMap<u64, Usage>);

fn hash(namespace: &str, name: &str) -> u64 {
    FixedState::default().hash_one((namespace, name))
}

impl PodUsage {
    /// Returns the sample that it replaces.
    pub fn insert(&mut self, namespace: &str, name: &str, usage: Usage) -> Option<Usage> {
        self.0.insert(hash(namespace, name), usage)
    }

    /// Fresh or not.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Usage> {
        if self.is_empty() {
            return None;
        }
        self.0.get(&hash(namespace, name)).copied()
    }

    /// Whether no pod has a sample.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
        let amount = |resource: &str| Some(usage.get(&Text::from(resource))?.amount(resource));
        Usage::new(
            amount("cpu"),
            amount("memory"),
            self.timestamp.map(|time| time.0),
        )
    }
}
