//! A workload that the loop breaker holds back.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{base::text::Text, object::Workload};

/// How a move failed to help. The names appear in the history and in metrics.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Miss {
    /// A replacement landed on a node that the move had left.
    CameBack,
    /// The same strategy wants a replacement gone from where it landed.
    NoBetter,
    /// A replacement got no node.
    Pending,
    /// A replacement got a node, and did not become Ready there.
    NotReady,
    /// A surged move had to be undone.
    Undone,
}

/// A workload that one strategy must leave alone for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// What is held.
    pub workload: Workload,
    /// The plugin whose move missed.
    pub strategy: Text,
    /// How the last move missed.
    #[serde(rename = "outcome")]
    pub miss: Miss,
    /// Moves in a row that did not help.
    pub strikes: u32,
    /// When the hold ends. The strikes outlast it.
    pub until: i64,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            workload, strategy, ..
        } = self;
        let miss = match self.miss {
            Miss::CameBack => "came back to the same node",
            Miss::NoBetter => "landed on a node that is no better",
            Miss::Pending => "stayed Pending",
            Miss::Undone => "did not take over from its pod",
            Miss::NotReady => {
                return write!(
                    f,
                    "a replacement did not become Ready, so the Ready pods of {workload} stay until it does"
                );
            }
        };
        let until = jiff::Timestamp::from_second(self.until).unwrap_or(jiff::Timestamp::MAX);
        write!(
            f,
            "a replacement {miss}, so {strategy} leaves {workload} alone until {until}"
        )
    }
}
