//! What one workload's past says of its coming day.

use super::forecast::Hours;
use crate::object::{Track, UsageSeries};

/// A level has lasted once it shows in most of so many steps.
const LASTING: usize = 3;
/// Of today's distance from the usual, this share is expected to stay, and the rest to fade by this much an hour.
const STAYS: f64 = 0.5;
const FADES: f64 = 0.6;
/// The weight of the last day, against that of the one before.
const YESTERDAY: f64 = 0.8;

/// For the workload's busiest pod.
#[derive(Debug)]
pub(super) struct Outlook {
    pub cpu: Hours,
    /// Of the last step.
    pub cpu_now: u32,
    pub memory_now: u32,
    /// What has lasted.
    pub memory_level: u32,
    pub memory_peak: u32,
    /// Whether it reaches the present, with steps enough to tell a spike.
    pub is_current: bool,
    /// How many of the last 24 hours it has.
    pub hours_known: u32,
}

fn level(track: &Track) -> Option<u32> {
    let mut recent = Vec::from_iter(track.recent(LASTING));
    recent.sort_unstable();
    recent.get(recent.len() / 2).copied()
}

/// This hour on the last two days.
fn usual(cpu: &Track, hour: u32) -> Option<f64> {
    let days = [24, 48].map(|back| cpu.hour(hour.checked_sub(back)?).map(f64::from));
    match days {
        [Some(last), Some(earlier)] => Some(earlier + YESTERDAY * (last - earlier)),
        [last, earlier] => last.or(earlier),
    }
}

impl Outlook {
    /// Tomorrow is expected to be like the last two days, shifted to today's level. `None` without any CPU of those days.
    pub fn of(series: &UsageSeries, now: i64) -> Option<Self> {
        let UsageSeries { cpu, memory, .. } = series;
        let last = cpu.last_step()?;
        let step = UsageSeries::step_of(now).max(last);
        if step - last >= UsageSeries::STEPS {
            return None;
        }
        let today = f64::from(cpu.last_hour()?);
        let (hour, last_hour) = (Track::hour_of(step), Track::hour_of(last));
        let elapsed = f64::from(last % 12 + 1) / 12.0;
        let shift = match [last_hour, last_hour.saturating_sub(1)].map(|hour| usual(cpu, hour)) {
            [Some(this), Some(before)] => today - (this * elapsed + before * (1.0 - elapsed)),
            [this, before] => this.or(before).map_or(0.0, |usual| today - usual),
        };
        let mut hours = [level(cpu)?; 25];
        let mut fading = 1.0 - STAYS;
        for (ahead, expected) in (0..).zip(&mut hours[1..]) {
            let usual = usual(cpu, hour.saturating_add(ahead));
            *expected = usual.map_or(today, |usual| usual + shift * (STAYS + fading)) as u32;
            fading *= FADES;
        }
        let last_day = last_hour.saturating_sub(24)..=last_hour;
        let memory_peak = last_day.clone().filter_map(|hour| memory.hour(hour)).max();
        let has_both = |hour: &u32| cpu.hour(*hour).and(memory.hour(*hour)).is_some();
        Some(Self {
            cpu: hours,
            cpu_now: cpu.recent(1).next()?,
            memory_now: memory.recent(1).next().unwrap_or(0),
            memory_level: level(memory).unwrap_or(0),
            memory_peak: memory_peak.unwrap_or(0),
            is_current: step - last <= LASTING as u32 && cpu.recent(LASTING).count() == LASTING,
            hours_known: last_day.filter(has_both).count() as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five to midnight.
    const LAST: u32 = 288 * 20_000 - 1;

    fn outlook(steps: u32, late_by: u32, cpu: impl Fn(u32) -> u32) -> Outlook {
        let mut series = UsageSeries::new("Deployment".into(), "web".into());
        for step in LAST + 1 - steps..=LAST {
            series.cpu.record(step, cpu(step));
            series.memory.record(step, cpu(step));
        }
        Outlook::of(&series, i64::from(LAST + late_by) * UsageSeries::STEP).unwrap()
    }

    fn busy_at_noon(step: u32) -> u32 {
        if step / 12 % 24 == 12 { 900 } else { 100 }
    }

    #[test]
    fn a_daily_peak_is_expected_again_at_its_hour() {
        let found = outlook(576, 0, busy_at_noon);
        let busy = found.cpu.iter().enumerate().filter(|(_, cpu)| **cpu != 100);
        assert_eq!(Vec::from_iter(busy), [(14, &900)]);
        assert_eq!((found.memory_now, found.memory_peak), (100, 900));
    }

    #[test]
    fn a_spike_changes_only_the_moment_and_a_rise_that_lasts_the_whole_day() {
        let raised = |steps: u32| {
            outlook(576, 0, |step| {
                busy_at_noon(step) + if step > LAST - steps { 1000 } else { 0 }
            })
        };
        assert_eq!((raised(1).cpu_now, raised(1).cpu), (1100, raised(0).cpu));
        assert_eq!(raised(12).cpu[..2], [1100, 1100]);
        assert!(raised(12).cpu[24] >= 600);
    }

    #[test]
    fn a_short_series_stands_for_the_whole_day_and_one_that_has_ended_is_not_current() {
        let short = outlook(3, 0, |_| 300);
        assert_eq!((short.cpu, short.hours_known), ([300; 25], 1));
        assert!(short.is_current);
        assert!(!outlook(2, 0, |_| 300).is_current);
        assert!(!outlook(576, 4, |_| 300).is_current);
    }
}
