//! A workload that the loop breaker holds back.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Outcome, Trigger};
use crate::{base::text::Text, workload::Workload};

/// A workload that one strategy must leave alone for a while. It outlasts the records that led to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// What is held.
    pub workload: Workload,
    /// The plugin whose eviction did not help.
    pub strategy: Text,
    /// Of the last one.
    pub outcome: Outcome,
    /// Evictions in a row that did not help.
    #[serde(rename = "strikes")]
    pub failures: u32,
    /// When it ends. The failures count for longer.
    pub until: i64,
}

impl Backoff {
    /// Whether no drain waits for the workload while it lasts. One for a lack of room depends on the room.
    pub fn ends_holds(&self) -> bool {
        self.strategy == Trigger::DRAINS && self.outcome != Outcome::Pending
    }
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            workload, strategy, ..
        } = self;
        let failure = match self.outcome {
            Outcome::CameBack => "came back to the same node",
            Outcome::NoBetter => "landed on a node that is no better",
            Outcome::Pending => "stayed Pending",
            Outcome::NotReady => {
                return write!(
                    f,
                    "a replacement did not become Ready, so the Ready pods of {workload} stay until it does"
                );
            }
            _ => "did not take over from its pod",
        };
        let until = jiff::Timestamp::from_second(self.until).unwrap_or(jiff::Timestamp::MAX);
        if *strategy == Trigger::DRAINS {
            return write!(
                f,
                "a replacement {failure}, so no drain waits for {workload} until {until}"
            );
        }
        write!(
            f,
            "a replacement {failure}, so {strategy} leaves {workload} alone until {until}"
        )
    }
}
