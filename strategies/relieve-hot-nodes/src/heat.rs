//! How hot a node is, against what `maxUsage` allows it.

use reseat_sdk::{Day, NodeForecast, PodForecast};

/// Usage wavers, so a node is hot a little below its ceiling: at this share of it now, or the next in the coming hours.
const HOT_NOW: f64 = 0.97;
const HOT_SOON: f64 = 0.99;
/// The rest of this hour of the clock, and the three after it.
const SOON: std::ops::RangeInclusive<usize> = 1..=4;
/// Load above this share of the ceiling is better elsewhere, so that one move lasts.
const COMFORTABLE: f64 = 0.88;
/// The present is certain, and counts as so many hours to come.
const WEIGHT_OF_NOW: f64 = 16.0;

/// One node.
#[derive(Clone, Copy)]
pub struct Heat {
    pub usage: NodeForecast,
    /// Its ceilings.
    pub cpu: f64,
    pub memory: f64,
}

impl Heat {
    pub fn with(mut self, pod: &PodForecast) -> Self {
        self.usage.expected = self.usage.expected + pod.day;
        self.usage.lasting = self.usage.lasting + pod.day;
        self
    }

    pub fn without(mut self, pod: &PodForecast) -> Self {
        self.usage.expected = self.usage.expected - pod.day;
        self.usage.lasting = self.usage.lasting - pod.day;
        self
    }

    fn cpu_share(&self, slot: usize) -> f64 {
        self.usage.lasting.cpu[slot] as f64 / self.cpu
    }

    fn memory_share(&self) -> f64 {
        self.usage.lasting.memory_now as f64 / self.memory
    }

    /// By load that lasts, or is about to come.
    pub fn is_hot(&self) -> bool {
        self.cpu_share(0) > HOT_NOW
            || self.memory_share() > 1.0
            || SOON.into_iter().any(|slot| self.cpu_share(slot) > HOT_SOON)
    }

    /// Whether it is hot, or will be at any time of the day.
    pub fn turns_hot(&self) -> bool {
        self.is_hot() || (self.usage.lasting.cpu.iter()).any(|cpu| *cpu as f64 > self.cpu)
    }

    /// Whether it passes a ceiling at this moment, lastingly or not.
    pub fn spikes(&self) -> bool {
        let Day {
            cpu_now,
            memory_now,
            ..
        } = self.usage.expected;
        cpu_now as f64 > self.cpu || memory_now as f64 > self.memory
    }

    /// The greatest share of a ceiling that all of its usage may reach during the day.
    pub fn peak(&self) -> f64 {
        let day = &self.usage.expected;
        (day.cpu_peak() as f64 / self.cpu).max(day.memory_peak as f64 / self.memory)
    }

    /// Grows with the square of the load beyond the comfortable, so that the worst hours count most.
    pub fn excess(&self) -> f64 {
        let beyond = |share: f64| (share - COMFORTABLE).max(0.0).powi(2);
        let hours = (1..self.usage.lasting.cpu.len()).map(|slot| beyond(self.cpu_share(slot)));
        WEIGHT_OF_NOW * (beyond(self.cpu_share(0)) + beyond(self.memory_share()))
            + hours.sum::<f64>()
    }

    /// Such as "uses 91% of its CPU". `max_usage` has the percentages that the ceilings stand for.
    pub fn describe(&self, max_usage: reseat_sdk::MaxUsage) -> String {
        let slots = 1..self.usage.lasting.cpu.len();
        let worst = |slot: &usize| (self.usage.lasting.cpu[*slot], std::cmp::Reverse(*slot));
        let soon = SOON
            .max_by_key(worst)
            .filter(|slot| self.cpu_share(*slot) > HOT_SOON);
        let cpu = |slot| self.cpu_share(slot) * max_usage.cpu;
        let (usage, most) = match soon.or(slots.max_by_key(worst)).unwrap_or(0) {
            _ if self.cpu_share(0) > HOT_NOW => {
                (format!("uses {:.0}% of its CPU", cpu(0)), max_usage.cpu)
            }
            _ if self.memory_share() > 1.0 => {
                let share = self.memory_share() * max_usage.memory;
                (format!("uses {share:.0}% of its memory"), max_usage.memory)
            }
            slot => (
                format!(
                    "is expected to use {:.0}% of its CPU within {slot}h",
                    cpu(slot)
                ),
                max_usage.cpu,
            ),
        };
        format!("{usage}, and maxUsage is {most}%")
    }
}
