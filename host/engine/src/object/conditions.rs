//! The conditions of a pod or a node.

use serde::Deserialize;

use super::meta::Time;
use crate::base::text::{Shared, Text};

/// One of an object's `status.conditions`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition<'a> {
    /// Its `type`, such as `Ready`.
    pub kind: &'a str,
    /// `True`, `False` or `Unknown`.
    pub status: &'a str,
    /// Often empty.
    pub reason: &'a str,
    /// Its last transition, in seconds since the epoch.
    pub since: Option<i64>,
}

impl Condition<'_> {
    /// Whether its status is `True`.
    pub fn is_true(self) -> bool {
        self.status == "True"
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Step {
    /// The type, status and reason.
    words: Shared<[Text; 3]>,
    /// In seconds after the earliest, or [`UNDATED`].
    delay: u64,
}

const UNDATED: u64 = u64::MAX;

/// All of an object's conditions. Their times count from the earliest, so pods that took equally long
/// to start share one list.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Vec<WireCondition>")]
pub struct Conditions {
    earliest: i64,
    steps: Shared<Box<[Step]>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: Text,
    status: Text,
    reason: Text,
    last_transition_time: Option<Time>,
}

impl From<Vec<WireCondition>> for Conditions {
    fn from(all: Vec<WireCondition>) -> Self {
        let times = all.iter().filter_map(|wire| wire.last_transition_time);
        let earliest = times.map(|time| time.0).min().unwrap_or(0);
        let steps = all.into_iter().map(|wire| Step {
            delay: wire
                .last_transition_time
                .map_or(UNDATED, |time| time.0.abs_diff(earliest)),
            words: Shared::new([wire.r#type, wire.status, wire.reason]),
        });
        Self {
            earliest,
            steps: Shared::new(steps.collect()),
        }
    }
}

impl Default for Conditions {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Conditions {
    /// Only the condition `Ready`.
    pub fn of_readiness(is_ready: bool, since: i64) -> Self {
        Self::from(vec![WireCondition {
            r#type: "Ready".into(),
            status: if is_ready { "True" } else { "False" }.into(),
            reason: Text::default(),
            last_transition_time: Some(Time(since)),
        }])
    }

    /// Whether `Ready` is true.
    pub fn say_ready(&self) -> bool {
        self.iter()
            .any(|condition| condition.kind == "Ready" && condition.is_true())
    }

    /// In the object's order.
    pub fn iter(&self) -> impl Iterator<Item = Condition<'_>> {
        self.steps.iter().map(|Step { words, delay }| Condition {
            kind: &words[0],
            status: &words[1],
            reason: &words[2],
            since: (*delay != UNDATED).then(|| self.earliest.saturating_add_unsigned(*delay)),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn started_in(minute: u32) -> Conditions {
        serde_json::from_value(json!([
            {"type": "Ready", "lastTransitionTime": format!("1970-01-01T00:{minute:02}:07Z")},
            {"type": "Undated"},
            {"type": "PodScheduled", "lastTransitionTime": format!("1970-01-01T00:{minute:02}:00Z")},
        ]))
        .unwrap()
    }

    #[test]
    fn pods_that_started_alike_share_a_list_and_keep_their_own_times() {
        let [first, second] = [1, 2].map(started_in);
        let times = |all: &Conditions| Vec::from_iter(all.iter().map(|one| one.since));
        assert_eq!(times(&first), [Some(67), None, Some(60)]);
        assert_eq!(times(&second), [Some(127), None, Some(120)]);
        assert_eq!(first.steps, second.steps);
        assert_ne!(first, second);
    }
}
