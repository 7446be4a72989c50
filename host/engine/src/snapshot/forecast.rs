//! What each pod and node is expected to use over the coming day.

use std::ops::{AddAssign, SubAssign};

use super::ids::{ById, NodeId, PodId};

/// The level that has lasted, the rest of this hour of the clock, and each of the next 23.
pub type Hours = [u32; 25];

/// Usage from now until this time tomorrow, in millicores and mebibytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Day {
    /// At this moment, a spike included.
    pub cpu_now: i64,
    /// As [`Hours`].
    pub cpu: [i64; 25],
    /// At this moment.
    pub memory_now: i64,
    /// The most during the day.
    pub memory_peak: i64,
}

impl Day {
    /// The same at every time.
    pub fn flat(cpu: i64, memory: i64) -> Self {
        Self {
            cpu_now: cpu,
            cpu: [cpu; 25],
            memory_now: memory,
            memory_peak: memory,
        }
    }

    /// The most at any time.
    pub fn cpu_peak(&self) -> i64 {
        self.cpu.into_iter().fold(self.cpu_now, i64::max)
    }

    /// Adds so many times the other.
    pub fn add(&mut self, other: &Self, times: i64) {
        self.cpu_now += times * other.cpu_now;
        for (own, other) in self.cpu.iter_mut().zip(other.cpu) {
            *own += times * other;
        }
        self.memory_now += times * other.memory_now;
        self.memory_peak += times * other.memory_peak;
    }
}

impl AddAssign<&Self> for Day {
    fn add_assign(&mut self, other: &Self) {
        self.add(other, 1);
    }
}

impl SubAssign<&Self> for Day {
    fn sub_assign(&mut self, other: &Self) {
        self.add(other, -1);
    }
}

/// What a pod's forecast rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Evidence {
    /// Its workload's usage over time, up to the present. Only this tells load that lasts from a spike.
    Series,
    /// A sample of its own or of a sibling, or a series that is too short or has ended.
    Sample,
    /// Its requests.
    #[default]
    Requests,
}

/// One pod's [`Day`], in little memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct PodForecast {
    /// A position in [`Forecast::shapes`].
    pub shape: u32,
    /// How many thousandths of that it uses.
    pub scale: u32,
    /// As in [`Day`].
    pub cpu_now: u32,
    /// As in [`Day`].
    pub memory_now: u32,
    /// As in [`Day`].
    pub memory_peak: u32,
    /// By how much `memory_now` is above the level that has lasted.
    pub memory_spike: u32,
    /// What it rests on.
    pub evidence: Evidence,
    /// Whether a source that should know it does not, so that it may well use more.
    pub is_doubtful: bool,
}

/// One node's usage.
#[derive(Clone, Debug, Default)]
pub struct NodeForecast {
    /// Of all its pods, and of what runs beside them.
    pub expected: Day,
    /// The part of that which is known to last.
    pub lasting: Day,
    /// Whether most of it is measured.
    pub is_measured: bool,
    /// Whether it is not, or any of its pods is doubtful.
    pub is_doubtful: bool,
}

/// For one snapshot.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The CPU of each workload that has a series. The first is one core all day, for the other pods.
    pub shapes: Vec<Hours>,
    /// One for each.
    pub pods: ById<PodId, PodForecast>,
    /// One for each.
    pub nodes: ById<NodeId, NodeForecast>,
}

impl PodForecast {
    /// `shapes` are those of its forecast.
    pub fn day(&self, shapes: &[Hours]) -> Day {
        let scaled = |cpu: u32| i64::from(cpu) * i64::from(self.scale) / 1000;
        Day {
            cpu_now: self.cpu_now.into(),
            cpu: shapes[self.shape as usize].map(scaled),
            memory_now: self.memory_now.into(),
            memory_peak: self.memory_peak.into(),
        }
    }
}

impl Forecast {
    /// Whether it knows any workload's usage over time.
    pub fn has_series(&self) -> bool {
        (self.pods.iter()).any(|pod| pod.evidence == Evidence::Series)
    }

    /// What the pod is expected to use, and so its replacement.
    pub fn of_pod(&self, pod: PodId) -> Day {
        self.pods[pod].day(&self.shapes)
    }
}
