//! Evictions whose replacements the loop breaker has yet to judge.

use serde::{Deserialize, Serialize};

use crate::{base::text::Text, object::Workload};

/// Of one move; a replacement that returns to a further node is not noticed.
const MAX_ORIGINS: usize = 50;
/// Evictions that are this many seconds apart are not taken as one move.
const SPAN: i64 = 60;

/// One strategy's evictions from one controller at one time, until their replacements are judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// What a miss holds back.
    pub workload: Workload,
    /// The name of the pods' owner, such as a Deployment's ReplicaSet.
    pub controller: Text,
    /// The plugin that proposed the evictions.
    pub strategy: Text,
    /// When the first was sent.
    pub at: i64,
    /// How many there were.
    pub pods: u32,
    /// The nodes left. Empty for a renewal, which may land anywhere.
    pub origins: Vec<Text>,
    /// When the controller's newest pod was created. Later ones are replacements, so no two clocks are compared.
    pub newest: i64,
    /// The workload's live pods before the move.
    pub replicas: u32,
}

impl Move {
    pub(super) fn is_continued_by(&self, later: &Self) -> bool {
        self.controller == later.controller
            && self.workload == later.workload
            && self.strategy == later.strategy
            && self.newest == later.newest
            && later.at.saturating_sub(self.at) < SPAN
    }

    pub(super) fn absorb(&mut self, later: Self) {
        self.pods = self.pods.saturating_add(later.pods);
        for origin in later.origins {
            if self.origins.len() < MAX_ORIGINS && !self.origins.contains(&origin) {
                self.origins.push(origin);
            }
        }
    }
}
