//! The parts that objects of many kinds have.

use std::{
    borrow::{Borrow, Cow},
    collections::BTreeMap,
};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Key;
use crate::base::{selector::Labels, text::Text};

/// Seconds since the epoch, read from RFC 3339 or from protobuf's number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time(pub i64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Ok(Self(
                jiff::Timestamp::deserialize(deserializer)?.as_second(),
            ))
        } else {
            i64::deserialize(deserializer).map(Self)
        }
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

    /// A percentage rounds up. What cannot be read counts as one.
    pub fn of(&self, whole: u32) -> u32 {
        match self {
            Self::Count(count) => u32::try_from(*count).unwrap_or(1),
            Self::Percent(text) => (text.trim_end_matches('%').parse::<u32>())
                .map_or(1, |percent| whole.saturating_mul(percent).div_ceil(100)),
        }
    }

    pub fn is_all(&self) -> bool {
        matches!(self, Self::Percent(text) if text == "100%")
    }
}

/// Text that is copied only if it has escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl Borrow<str> for Borrowed<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Annotation<'a> {
    #[serde(borrow)]
    Text(Borrowed<'a>),
    /// Such as `true` or `5` without quotes, which is kept as its text.
    Typed(Value),
}

/// The metadata that any kind may need.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Meta<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub namespace: Text,
    pub uid: Box<str>,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Labels,
    #[serde(borrow)]
    annotations: BTreeMap<Borrowed<'a>, Annotation<'a>>,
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
        Some(match self.annotations.get(key)? {
            Annotation::Text(text) => (*text.0).into(),
            Annotation::Typed(Value::Null) => Text::default(),
            Annotation::Typed(value) => value.to_string().into(),
        })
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
