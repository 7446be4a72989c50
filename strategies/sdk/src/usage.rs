//! What pods and nodes have used, and are expected to use. CPU is in millicores, and memory in mebibytes.

use std::ops::{Add, Sub};

pub use host::usage::{Hours, Limits as MaxUsage};

use crate::{Cluster, Nodes, Pod, Pods, Result, host};

/// The level that has lasted, the rest of this hour of the clock, and each of the next 23.
const SLOTS: usize = 25;

/// Usage from now until this time tomorrow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Day {
    /// At this moment, a spike included.
    pub cpu_now: i64,
    /// The level that has lasted, the rest of this hour of the clock, and each of the next 23.
    pub cpu: [i64; SLOTS],
    /// At this moment.
    pub memory_now: i64,
    /// The most during the day.
    pub memory_peak: i64,
}

impl Day {
    /// The most at any time.
    pub fn cpu_peak(&self) -> i64 {
        self.cpu.into_iter().fold(self.cpu_now, i64::max)
    }

    fn combine(self, other: Self, by: impl Fn(i64, i64) -> i64) -> Self {
        Self {
            cpu_now: by(self.cpu_now, other.cpu_now),
            cpu: std::array::from_fn(|slot| by(self.cpu[slot], other.cpu[slot])),
            memory_now: by(self.memory_now, other.memory_now),
            memory_peak: by(self.memory_peak, other.memory_peak),
        }
    }

    fn read(day: host::usage::Day) -> Self {
        Self {
            cpu_now: day.cpu_now,
            cpu: std::array::from_fn(|slot| day.cpu[slot]),
            memory_now: day.memory_now,
            memory_peak: day.memory_peak,
        }
    }
}

impl Add for Day {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, Add::add)
    }
}

impl Sub for Day {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, Sub::sub)
    }
}

/// One node's usage, as the plan so far leaves it.
#[derive(Clone, Copy, Debug)]
pub struct NodeForecast {
    /// All of it. The gate keeps this within [`Forecast::max_usage`] on a destination.
    pub expected: Day,
    /// The part that is known to last.
    pub lasting: Day,
    /// Whether too little is known of it for a balancing move to go there.
    pub is_doubtful: bool,
}

/// One pod's usage, and so its replacement's.
#[derive(Clone, Copy, Debug)]
pub struct PodForecast {
    /// All of it.
    pub day: Day,
    /// Whether it is known over time, and so counts in [`NodeForecast::lasting`].
    pub is_lasting: bool,
    /// Whether too little is known of it for a balancing move.
    pub is_doubtful: bool,
}

/// Those of a list of pods, in little memory.
pub struct PodForecasts(host::usage::PodForecasts);

impl PodForecasts {
    /// That of the pod at this position in the list.
    pub fn get(&self, at: usize) -> PodForecast {
        let all = &self.0;
        let shape = &all.shapes[all.positions[at] as usize * SLOTS..][..SLOTS];
        let scale = i64::from(all.scales[at]);
        PodForecast {
            day: Day {
                cpu_now: all.cpu_now[at].into(),
                cpu: std::array::from_fn(|slot| i64::from(shape[slot]) * scale / 1000),
                memory_now: all.memory_now[at].into(),
                memory_peak: all.memory_peak[at].into(),
            },
            is_lasting: all.states[at] & 1 != 0,
            is_doubtful: all.states[at] & 2 != 0,
        }
    }
}

/// The host's expectations for the coming day.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The policy's, in percent of allocatable.
    pub max_usage: MaxUsage,
}

impl Forecast {
    /// One for each.
    pub fn of_nodes(&self, nodes: &Nodes) -> Vec<NodeForecast> {
        let all = nodes.0.chunks(512).flat_map(host::usage::of_nodes);
        Vec::from_iter(all.map(|node| NodeForecast {
            expected: Day::read(node.expected),
            lasting: Day::read(node.lasting),
            is_doubtful: node.doubtful,
        }))
    }

    /// One for each.
    pub fn of_pods(&self, pods: &Pods) -> PodForecasts {
        PodForecasts(host::usage::of_pods(&pods.0))
    }

    /// For each, the CPU and the memory that [`Self::max_usage`] allows it.
    pub fn ceilings(&self, nodes: &Nodes) -> Vec<(i64, i64)> {
        let share = |amount: i64, percent: f64| (amount as f64 * percent / 100.0) as i64;
        let both = nodes
            .allocatable("cpu")
            .into_iter()
            .zip(nodes.allocatable("memory"));
        Vec::from_iter(both.map(|(cpu, bytes)| {
            // The gate sets no limit on what a node does not list.
            let ceiling = |amount: Option<i64>, percent| {
                (amount.filter(|amount| *amount > 0)).map_or(i32::MAX.into(), |amount| {
                    share(amount.min(i32::MAX.into()), percent)
                })
            };
            (
                ceiling(cpu, self.max_usage.cpu),
                ceiling(bytes.map(|bytes| bytes >> 20), self.max_usage.memory),
            )
        }))
    }
}

impl Cluster {
    /// `None` if reseat has no usage, and an error if a source has failed. Ask for it in `configure`.
    pub fn forecast(&self) -> Result<Option<Forecast>> {
        Ok(host::usage::max_usage()?.map(|max_usage| Forecast { max_usage }))
    }
}

impl Pod {
    /// What the busiest pod of its workload used in each of the last 49 hours of the clock, if asked for in `configure`.
    pub fn usage_history(self) -> Option<Hours> {
        host::usage::history(self.0.id)
    }
}
