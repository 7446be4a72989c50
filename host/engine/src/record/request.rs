//! The annotation with which a webhook or a person asks the leader to move a pod.
//!
//! It is on the pod so that any replica can write it, every replica sees it, and it goes with the pod.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    base::text::{Text, one_line},
    object::{Key, Pod, annotation},
};

/// Who has asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    /// Somebody who drains the pod's node has tried to evict it.
    Drain,
    /// Somebody has tried to evict it from another node.
    Eviction,
    /// `reseat drain`.
    DrainCommand,
    /// `reseat move`.
    MoveCommand,
}

impl Trigger {
    /// Stands for a strategy in the records and back-offs of evictions that were held.
    pub const DRAINS: &str = "drains";

    /// Whether an eviction is being held for it. The pod then goes with or without reseat.
    pub fn holds_an_eviction(self) -> bool {
        matches!(self, Self::Drain | Self::Eviction)
    }

    /// Whether it lapses when the node is opened again.
    pub fn is_of_a_drain(self) -> bool {
        matches!(self, Self::Drain | Self::DrainCommand)
    }

    /// What its records have in place of a strategy.
    pub fn strategy(self) -> &'static str {
        match self {
            Self::Drain | Self::Eviction => Self::DRAINS,
            Self::DrainCommand => "reseat drain",
            Self::MoveCommand => "reseat move",
        }
    }
}

/// The value of [`annotation::MOVE_REQUEST`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Of the format.
    pub version: u32,
    /// The pod's, so that a copy in a template or in another pod asks for nothing.
    pub uid: Box<str>,
    /// Of the installation that is to act, as `namespace/name`.
    pub journal: String,
    /// Who has asked.
    pub trigger: Trigger,
    /// The name of that user.
    #[serde(default)]
    pub by: Text,
    /// When.
    pub since: Timestamp,
    /// When an eviction is let through, or a command stops waiting.
    pub until: Timestamp,
    /// `None` for the pod's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace_period_seconds: Option<i64>,
    /// The only node that will do. Mostly empty.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub destination: Text,
    /// Whether the pod is evicted without a surge. The command has found that its workload can bear that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub evicts_first: bool,
    /// Whether it is evicted even if its replacement fits nowhere.
    #[serde(default, rename = "forced", skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
    /// Why the leader does not move the pod. Empty while it may.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub declined: Text,
}

/// For so many seconds past its end a request keeps the same drain from being held a second time.
const REMEMBERED_FOR: i64 = 600;
/// A request that is dated further ahead is a mistake.
const CLOCK_SKEW: i64 = 60;

impl Request {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// From `now`, for `timeout` seconds.
    pub fn new(
        pod: &Pod,
        journal: &Key,
        trigger: Trigger,
        by: &str,
        now: i64,
        timeout: i64,
    ) -> Self {
        let time = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        Self {
            version: Self::VERSION,
            uid: pod.uid.clone(),
            journal: journal.to_string(),
            trigger,
            by: one_line(by, 100).into(),
            since: time(now),
            until: time(now.saturating_add(timeout)),
            grace_period_seconds: None,
            destination: Text::default(),
            evicts_first: false,
            is_forced: false,
            declined: Text::default(),
        }
    }

    /// `None` if the pod has none of its own that can be read.
    pub fn of(pod: &Pod) -> Option<Self> {
        let json = pod.annotations.find(annotation::MOVE_REQUEST)?;
        let request: Self = serde_json::from_str(json).ok()?;
        (request.version <= Self::VERSION && request.uid == pod.uid).then(|| Self {
            by: one_line(&request.by, 100).into(),
            destination: one_line(&request.destination, 253).into(),
            journal: one_line(&request.journal, 320),
            ..request
        })
    }

    /// The pod's, unless it has been declined.
    pub fn standing(pod: &Pod) -> Option<Self> {
        Self::of(pod).filter(|request| request.declined.is_empty())
    }

    /// The same, with the reason for which the pod is not moved.
    pub fn declined(self, why: &str) -> Self {
        Self {
            declined: one_line(why, 300).into(),
            ..self
        }
    }

    /// In seconds.
    pub fn timeout(&self) -> i64 {
        self.until.as_second() - self.since.as_second()
    }

    /// Whether it is as good as none.
    pub fn has_lapsed(&self, now: i64) -> bool {
        !(self.since.as_second() - CLOCK_SKEW..self.until.as_second() + REMEMBERED_FOR)
            .contains(&now)
    }

    /// Why the pod moves, in the place of a strategy's reason.
    pub fn reason(&self) -> String {
        let by = if self.by.is_empty() {
            "somebody"
        } else {
            &self.by
        };
        match self.trigger {
            Trigger::Drain | Trigger::DrainCommand => format!("{by} is draining its node"),
            Trigger::Eviction => format!("{by} has asked to evict it"),
            Trigger::MoveCommand => format!("{by} has asked to move it"),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
