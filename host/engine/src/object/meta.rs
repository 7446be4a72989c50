//! The parts that objects of many kinds have.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Key;
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

/// Seconds since the epoch, read from RFC 3339.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "jiff::Timestamp")]
pub(super) struct Time(pub i64);

impl From<jiff::Timestamp> for Time {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_second())
    }
}

/// Such as `1` or `"25%"`.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum CountOrPercent {
    Count(i64),
    Percent(String),
}

impl CountOrPercent {
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Count(count) => *count == 0,
            Self::Percent(text) => text.trim_end_matches('%').parse() == Ok(0),
        }
    }

    pub fn is_all(&self) -> bool {
        matches!(self, Self::Percent(text) if text == "100%")
    }
}

/// The metadata that any kind may need.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Meta<'a> {
    pub name: Cow<'a, str>,
    pub namespace: Text,
    pub uid: Box<str>,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Labels,
    #[serde(borrow)]
    annotations: BTreeMap<String, &'a RawValue>,
    pub owner_references: Box<[Owner]>,
}

impl Meta<'_> {
    pub fn key(&self) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: (*self.name).into(),
        }
    }

    pub fn annotation(&self, key: &str) -> Option<Text> {
        // A typed `true` or `5` is kept as its text.
        let raw = self.annotations.get(key)?.get();
        Some(serde_json::from_str(raw).unwrap_or_else(|_| raw.into()))
    }
}

/// A kind's form on the wire, of which only the metadata and the reduction are wanted.
pub(super) trait Wire {
    type Reduced;

    fn metadata(&self) -> &Meta<'_>;
    fn reduce(self) -> Self::Reduced;
}

/// A pointer for each of the space-separated `fields` under each of `parents`.
pub(super) fn below(parents: &[&str], fields: &str) -> Vec<String> {
    parents
        .iter()
        .flat_map(|parent| {
            fields
                .split_whitespace()
                .map(move |field| format!("{parent}/{field}"))
        })
        .collect()
}

pub(super) fn kept_of_conditions() -> Vec<String> {
    below(
        &["/status/conditions/*"],
        "type status reason lastTransitionTime",
    )
}

/// One of an object's `ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    /// The owner's.
    pub api_version: Text,
    /// The owner's.
    pub kind: Text,
    /// The owner's.
    pub name: Text,
    /// Often empty in a typed snapshot.
    pub uid: Text,
    /// Whether it is the one that manages the object.
    pub controller: bool,
}

/// Sixteen bytes, since every pod has five.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WireCondition")]
pub struct Condition {
    state: Shared<[Text; 3]>,
    since: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: Text,
    status: Text,
    reason: Text,
    last_transition_time: Option<Time>,
}

impl From<WireCondition> for Condition {
    fn from(wire: WireCondition) -> Self {
        let since = wire.last_transition_time.map_or(i64::MIN, |time| time.0);
        Self {
            state: Shared::new([wire.r#type, wire.status, wire.reason]),
            since,
        }
    }
}

impl Condition {
    /// Without a reason. `since` is in seconds since the epoch.
    pub fn new(kind: &str, status: &str, since: i64) -> Self {
        Self {
            state: Shared::new([kind.into(), status.into(), Text::default()]),
            since,
        }
    }

    /// Its `type`, such as `Ready`.
    pub fn kind(&self) -> &str {
        &self.state[0]
    }

    /// `True`, `False` or `Unknown`.
    pub fn status(&self) -> &str {
        &self.state[1]
    }

    /// Often empty.
    pub fn reason(&self) -> &str {
        &self.state[2]
    }

    /// Whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status() == "True"
    }

    /// Its last transition, in seconds since the epoch.
    pub fn since(&self) -> Option<i64> {
        (self.since != i64::MIN).then_some(self.since)
    }
}
