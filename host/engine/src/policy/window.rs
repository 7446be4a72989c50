//! When evictions may happen, by the wall clock of a time zone.

use std::sync::LazyLock;

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::{document, problem::Problems, schema, text::one_line},
    object::{Namespace, annotation},
};

/// Of a namespace's annotation, which is read for each plan.
const MAX_BYTES: usize = 4096;

static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Windows>);

/// When evictions may happen.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Windows {
    /// An IANA name such as Europe/Berlin. Default: the policy's, else UTC.
    time_zone: Option<String>,
    /// If not empty, evictions happen only in these.
    allow: Vec<Window>,
    /// No evictions happen in these, even where `allow` has them.
    forbid: Vec<Window>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Window {
    /// The days on which the window opens. Default: all.
    days: Vec<Day>,
    /// As "22:00". Default: "00:00".
    from: Option<String>,
    /// Not included. Earlier than `from` means the next day. Default: "24:00".
    to: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

const DAY: i32 = 24 * 60;
const WEEK: i32 = 7 * DAY;

/// Windows as minutes of the week: a start, and a length.
#[derive(Clone, Debug)]
pub struct Schedule {
    zone: TimeZone,
    allow: Vec<(i32, i32)>,
    forbid: Vec<(i32, i32)>,
}

impl Windows {
    pub(super) fn read(
        &self,
        at: &str,
        outer: Option<&Schedule>,
        problems: &mut Problems,
    ) -> Schedule {
        let zone = self.time_zone.as_ref().and_then(|name| {
            let zone = TimeZone::get(name).map_err(|_| {
                format!("{name:?} is not a time zone; write an IANA name such as Europe/Berlin")
            });
            problems.take(&format!("{at}.timeZone"), zone)
        });
        let mut spans = |key: &str, windows: &[Window]| {
            Vec::from_iter(windows.iter().enumerate().flat_map(|(index, window)| {
                window.spans(&format!("{at}.{key}[{index}]"), problems)
            }))
        };
        Schedule {
            zone: zone
                .or(outer.map(|outer| outer.zone.clone()))
                .unwrap_or(TimeZone::UTC),
            allow: spans("allow", &self.allow),
            forbid: spans("forbid", &self.forbid),
        }
    }
}

impl Window {
    fn spans(&self, at: &str, problems: &mut Problems) -> Vec<(i32, i32)> {
        let mut minute = |key: &str, text: &Option<String>| match text.as_deref()? {
            "24:00" if key == "to" => Some(DAY),
            text => {
                let time = Time::strptime("%H:%M", text).map_err(|_| {
                    format!("{text:?} is not a time of day; write one such as \"22:00\"")
                });
                problems
                    .take(&format!("{at}.{key}"), time)
                    .map(minute_of_day)
            }
        };
        let from = minute("from", &self.from).unwrap_or(0);
        let to = minute("to", &self.to).unwrap_or(DAY);
        if from == to {
            problems.error(
                at,
                "starts when it ends, which could mean never or all day",
                "leave out `from` and `to` for a whole day",
            );
        }
        let length = if to > from {
            to - from
        } else {
            to + DAY - from
        };
        let days = (0..7).filter(|day| {
            self.days.is_empty() || self.days.iter().any(|listed| *listed as i32 == *day)
        });
        days.map(|day| (day * DAY + from, length)).collect()
    }
}

fn minute_of_day(time: Time) -> i32 {
    i32::from(time.hour()) * 60 + i32::from(time.minute())
}

impl Schedule {
    /// The windows that a namespace adds to these, if it has any, or why they cannot be read.
    pub fn of_namespace(&self, namespace: &Namespace) -> Result<Option<Self>, String> {
        let unreadable = |cause: &str| {
            format!(
                "its annotation {} cannot be read: {}",
                annotation::WINDOWS,
                one_line(cause, 300)
            )
        };
        let first_error = |problems: &Problems| {
            let first = problems.errors.first()?;
            let parts = [first.path.trim_start_matches('.'), &first.cause, &first.fix];
            let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
            Some(unreadable(&parts.join(": ")))
        };
        match namespace.windows.len() {
            0 => return Ok(None),
            1..=MAX_BYTES => {}
            _ => return Err(unreadable(&format!("it is longer than {MAX_BYTES} bytes"))),
        }
        let mut documents = document::read("", namespace.windows.as_bytes())
            .map_err(|problems| first_error(&problems).unwrap_or_default())?;
        let mut written = match (documents.pop(), documents.is_empty()) {
            (None, _) => return Ok(None),
            (Some(only), true) => only,
            _ => return Err(unreadable("it has several documents")),
        };
        let mut problems = Problems::new("");
        schema::check_strictly(&mut written, &SCHEMA, "", &mut problems);
        let windows = schema::decode::<Windows>(&written, "", &mut problems);
        let schedule = windows.map(|windows| windows.read("", Some(self), &mut problems));
        first_error(&problems).map_or(Ok(schedule), Err)
    }

    /// Why the namespace's own windows allow no eviction now. In doubt they allow none.
    pub fn closed_in(&self, name: &str, namespace: &Namespace, now: Timestamp) -> Option<String> {
        let why = match self.of_namespace(namespace) {
            Ok(own) => own?.closed(now)?,
            Err(why) => why,
        };
        Some(format!("for namespace {name}, {why}"))
    }

    /// The first minute from `now` on in which all of the schedules are open. `None` if they never are.
    pub fn next_opening(schedules: &[&Self], now: Timestamp) -> Option<Timestamp> {
        // Two weeks, since a change of the clocks can skip a window.
        let minutes = 1..i64::from(2 * WEEK);
        let later = minutes.filter_map(|minute| {
            Timestamp::from_second((now.as_second().div_euclid(60) + minute) * 60).ok()
        });
        let mut times = [now].into_iter().chain(later);
        times.find(|time| {
            schedules
                .iter()
                .all(|schedule| schedule.closed(*time).is_none())
        })
    }

    /// Why evictions may not happen now, if they may not.
    pub fn closed(&self, now: Timestamp) -> Option<String> {
        let local = now.to_zoned(self.zone.clone());
        let minute =
            i32::from(local.weekday().to_monday_zero_offset()) * DAY + minute_of_day(local.time());
        let within = |spans: &[(i32, i32)]| {
            spans
                .iter()
                .any(|(start, length)| (minute - start).rem_euclid(WEEK) < *length)
        };
        let clock = local.strftime("%a %H:%M %Z");
        if within(&self.forbid) {
            Some(format!("{clock} is in a forbidden window"))
        } else {
            (!self.allow.is_empty() && !within(&self.allow))
                .then(|| format!("{clock} is in no allowed window"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_open(windows: &str, time: &str) -> bool {
        let mut problems = Problems::new("");
        let schedule =
            serde_saphyr::from_str::<Windows>(windows)
                .unwrap()
                .read("", None, &mut problems);
        assert_eq!(problems.errors, []);
        schedule.closed(time.parse().unwrap()).is_none()
    }

    #[test]
    fn a_window_over_midnight_belongs_to_the_day_it_opens() {
        let sunday_night = "allow: [{days: [Sun], from: '22:00', to: '02:00'}]";
        for (time, open) in [
            ("04T01:00", false),
            ("04T21:59", false),
            ("04T22:00", true),
            ("05T01:59", true),
            ("05T02:00", false),
            ("05T23:00", false),
        ] {
            assert_eq!(
                is_open(sunday_night, &format!("2026-01-{time}Z")),
                open,
                "{time}"
            );
        }
    }

    #[test]
    fn windows_follow_the_wall_clock_across_daylight_saving() {
        let night = "{timeZone: Europe/Berlin, allow: [{from: '01:00', to: '03:00'}]}";
        for (time, open) in [
            ("03-28T01:30", true),
            // 02:00 jumps to 03:00, so the window lasts one hour.
            ("03-29T00:59", true),
            ("03-29T01:00", false),
            // 03:00 falls back to 02:00, so it lasts three.
            ("10-24T23:00", true),
            ("10-25T01:59", true),
            ("10-25T02:00", false),
        ] {
            assert_eq!(is_open(night, &format!("2026-{time}Z")), open, "{time}");
        }
    }

    #[test]
    fn a_forbidden_window_beats_an_allowed_one() {
        let weekdays_but_noon = "{allow: [{days: [Mon]}], forbid: [{from: '12:00', to: '13:00'}]}";
        assert!(is_open(weekdays_but_noon, "2026-01-05T11:59Z"));
        assert!(!is_open(weekdays_but_noon, "2026-01-05T12:30Z"));
    }
}
