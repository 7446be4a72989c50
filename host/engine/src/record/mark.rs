//! The annotation that a move leaves on its pods.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Record;
use crate::{
    base::text::Text,
    object::{Key, Pod, annotation},
};

/// The value of [`annotation::MOVE`]. It is enough to undo a move whose journal is lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// As `namespace/name`. It tells one installation's moves from another's.
    pub journal: String,
    /// The old pod's node.
    pub source: Text,
    /// Where the replacement is meant to land.
    pub destination: Text,
    /// After this, any installation may undo the move.
    pub deadline: Timestamp,
    /// `None` on a pod that was detached without keeping its ReplicaSet among its owners.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
}

impl Mark {
    /// For the pods of a move that is in this journal.
    pub fn new(record: &Record, journal: &Key) -> Self {
        let time = |second| Timestamp::from_second(second).unwrap_or_default();
        Self {
            journal: journal.to_string(),
            source: record.node.clone(),
            destination: record.destination.clone(),
            deadline: time(record.deadline),
            started: Some(time(record.at)),
        }
    }

    /// `None` if the pod has none that can be read.
    pub fn of(pod: &Pod) -> Option<Self> {
        serde_json::from_str(pod.annotations.find(annotation::MOVE)?).ok()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
