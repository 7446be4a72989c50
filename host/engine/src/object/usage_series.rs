//! What a workload's busiest pod has used over two days: the last hour step by step, and the others summed up.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::meta::{Meta, Time, Wire};
use crate::base::text::Text;

const STEPS_IN_AN_HOUR: usize = 12;
/// Two days, and the hour that has begun.
const HOURS: usize = 49;

/// An amount in two bytes: exact up to 4,095, and beyond that rounded up to 12 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Amount(u16);

impl Amount {
    const GAP: Self = Self(u16::MAX);
    const LARGEST: u32 = 0xffe << 15;

    fn new(value: Option<u32>) -> Self {
        let Some(value) = value.map(|value| value.min(Self::LARGEST)) else {
            return Self::GAP;
        };
        let shift = (0..15).find(|shift| value.div_ceil(1 << shift) <= 0xfff);
        let shift = shift.unwrap_or(15);
        Self((shift << 12 | value.div_ceil(1 << shift)) as u16)
    }

    fn get(self) -> Option<u32> {
        (self != Self::GAP).then(|| u32::from(self.0 & 0xfff) << (self.0 >> 12))
    }
}

/// One resource's values. Steps and hours count from the epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    /// The percentile of its steps that stands for an hour.
    percentile: u8,
    /// The last step with a value, or 0.
    last: u32,
    steps: [Amount; STEPS_IN_AN_HOUR],
    /// Those before the last step's.
    hours: [Amount; HOURS - 1],
}

fn percentile(values: impl Iterator<Item = u32>, percent: u8) -> Option<u32> {
    let (mut all, mut count) = ([0; STEPS_IN_AN_HOUR], 0_usize);
    for (place, value) in all.iter_mut().zip(values) {
        (*place, count) = (value, count + 1);
    }
    let rank = (count.checked_sub(1)? * usize::from(percent) + 50) / 100;
    Some(*all[..count].select_nth_unstable(rank).1)
}

impl Track {
    fn new(percentile: u8) -> Self {
        Self {
            percentile,
            last: 0,
            steps: [Amount::GAP; STEPS_IN_AN_HOUR],
            hours: [Amount::GAP; HOURS - 1],
        }
    }

    /// Takes the value of a step. Of two for one step the higher stands, and one for an earlier step is dropped.
    pub fn record(&mut self, step: u32, value: u32) {
        if step < self.last {
            return;
        }
        let (hour, last_hour) = (Self::hour_of(step), Self::hour_of(self.last));
        if hour > last_hour {
            let ended = Amount::new(self.hour(last_hour));
            for passed in (last_hour..hour).rev().take(HOURS - 1) {
                self.hours[passed as usize % (HOURS - 1)] = if passed == last_hour {
                    ended
                } else {
                    Amount::GAP
                };
            }
        }
        for passed in (self.last..step).rev().take(STEPS_IN_AN_HOUR) {
            self.steps[(passed as usize + 1) % STEPS_IN_AN_HOUR] = Amount::GAP;
        }
        let place = &mut self.steps[step as usize % STEPS_IN_AN_HOUR];
        *place = Amount::new(place.get().max(Some(value)));
        self.last = step;
    }

    /// The hour that a step is in.
    pub fn hour_of(step: u32) -> u32 {
        step / STEPS_IN_AN_HOUR as u32
    }

    /// The last step that has a value.
    pub fn last_step(&self) -> Option<u32> {
        (self.last > 0).then_some(self.last)
    }

    /// The values of so many of the last steps, an hour's at most, the latest first.
    pub fn recent(&self, steps: usize) -> impl Iterator<Item = u32> + Clone {
        let steps = (0..=self.last as usize)
            .rev()
            .take(steps.min(STEPS_IN_AN_HOUR));
        steps.filter_map(|step| self.steps[step % STEPS_IN_AN_HOUR].get())
    }

    /// What stands for the last 60 minutes, as [`Self::hour`] does for an hour of the clock.
    pub fn last_hour(&self) -> Option<u32> {
        percentile(self.recent(STEPS_IN_AN_HOUR), self.percentile)
    }

    /// What stands for an hour, if it has any value and is still kept.
    pub fn hour(&self, hour: u32) -> Option<u32> {
        match Self::hour_of(self.last).checked_sub(hour)? as usize {
            0 => {
                let steps = self.last as usize % STEPS_IN_AN_HOUR + 1;
                percentile(self.recent(steps), self.percentile)
            }
            1..HOURS => self.hours[hour as usize % (HOURS - 1)].get(),
            _ => None,
        }
    }
}

/// One workload's usage over time.
#[derive(Clone, Debug, PartialEq)]
pub struct UsageSeries {
    /// Of the workload, such as `Deployment`.
    pub kind: Text,
    /// The workload's.
    pub name: Text,
    /// In millicores. A short burst does not stand for its hour.
    pub cpu: Track,
    /// In mebibytes. An hour's peak stands for it, since memory cannot be throttled.
    pub memory: Track,
}

impl UsageSeries {
    /// In seconds.
    pub const STEP: i64 = 300;
    /// How many steps are kept.
    pub const STEPS: u32 = 48 * STEPS_IN_AN_HOUR as u32;

    /// Without any value.
    pub fn new(kind: Text, name: Text) -> Self {
        Self {
            kind,
            name,
            cpu: Track::new(75),
            memory: Track::new(100),
        }
    }

    /// The step that a time is in.
    pub fn step_of(time: i64) -> u32 {
        (time / Self::STEP).clamp(0, u32::MAX.into()) as u32
    }

    /// A measured value as a series has it. `None` for one that is no amount.
    pub fn amount(value: f64) -> Option<u32> {
        (value >= 0.0 && value.is_finite()).then(|| (value.round() as u32).min(Amount::LARGEST))
    }
}

/// Names the workload of a series.
#[derive(Deserialize)]
struct WorkloadName {
    kind: Text,
    name: Text,
}

/// A value that is neither negative nor absurd.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Value(u32);

impl TryFrom<f64> for Value {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=f64::from(Amount::LARGEST)).contains(&value) {
            Ok(Self(value.round() as u32))
        } else {
            Err(format!("{value} is not from 0 to {}", Amount::LARGEST))
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WireUsageSeries<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    workload: WorkloadName,
    end: Time,
    step_seconds: NonZeroU32,
    #[serde(default)]
    cpu_millicores: Vec<Option<Value>>,
    #[serde(default)]
    memory_mebibytes: Vec<Option<Value>>,
}

impl Wire for WireUsageSeries<'_> {
    type Reduced = UsageSeries;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    /// A value stands for the time since the one before it.
    fn reduce(self) -> UsageSeries {
        let mut series = UsageSeries::new(self.workload.kind, self.workload.name);
        let length = i64::from(self.step_seconds.get());
        let oldest = UsageSeries::step_of(self.end.0).saturating_sub(UsageSeries::STEPS - 1);
        for (track, values) in [
            (&mut series.cpu, &self.cpu_millicores),
            (&mut series.memory, &self.memory_mebibytes),
        ] {
            for (back, value) in values.iter().rev().enumerate().rev() {
                let Some(Value(value)) = value else { continue };
                let at = (self.end.0).saturating_sub((back as i64).saturating_mul(length));
                let last = UsageSeries::step_of(at);
                let first = UsageSeries::step_of(at.saturating_sub(length)).saturating_add(1);
                for step in first.min(last).max(oldest)..=last {
                    track.record(step, *value);
                }
            }
        }
        series
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_amount_is_never_too_low_and_at_most_a_thousandth_too_high() {
        for value in [0, 4095, 4096, 8191, 65_537, 4 << 20, Amount::LARGEST] {
            let kept = Amount::new(Some(value)).get().unwrap();
            assert!((value..=value + value / 1000).contains(&kept), "{value}");
        }
        assert_eq!(Amount::new(Some(u32::MAX)).get(), Some(Amount::LARGEST));
    }

    #[test]
    fn a_burst_stands_for_its_hour_in_memory_alone_and_a_gap_is_no_zero() {
        let mut series = UsageSeries::new("Deployment".into(), "web".into());
        for step in (1200..1212).chain(1236..1239) {
            let value = if step == 1205 { 900 } else { 100 };
            series.cpu.record(step, value);
            series.memory.record(step, value);
        }
        let hours = |track: &Track| [99, 100, 101, 103, 104].map(|hour| track.hour(hour));
        assert_eq!(hours(&series.cpu), [None, Some(100), None, Some(100), None]);
        assert_eq!(series.memory.hour(100), Some(900));
        assert_eq!(series.cpu.recent(12).count(), 3);
        series.cpu.record(12 * 149, 7);
        assert_eq!(hours(&series.cpu), [None, None, None, Some(100), None]);
    }

    #[test]
    fn a_file_may_have_longer_or_shorter_steps() {
        let read = |seconds: u32, values: Vec<u32>| {
            let json = json!({
                "metadata": {}, "workload": {"kind": "Job", "name": "a"}, "end": "2026-01-01T00:55:00Z",
                "stepSeconds": seconds, "cpuMillicores": values,
            });
            let json = json.to_string();
            let wire: WireUsageSeries<'_> = serde_json::from_str(&json).unwrap();
            wire.reduce().cpu
        };
        let usual = read(300, [[5; 12], [9; 12]].concat());
        assert_eq!(read(3600, vec![5, 9]), usual);
        assert_eq!(read(60, [&[5; 60][..], &[9; 56]].concat()), usual);
        assert_eq!(read(u32::MAX, vec![1, 9]).recent(12).count(), 12);
    }
}
