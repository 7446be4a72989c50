//! What each plugin has cost. Unlike the rest of a plan, it differs from run to run.

use serde::Serialize;

use super::{Plan, Run};
use crate::{base::text::Text, policy::settings::Limits};

/// One call into a plugin.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// The plugin's.
    pub name: Text,
    /// The one that it was called for.
    pub profile: Text,
    /// By the wall clock, host calls included.
    pub seconds: f64,
    /// At its peak.
    pub memory_bytes: usize,
    /// What it may take.
    #[serde(skip)]
    pub limits: Limits,
}

impl Plan {
    /// Of one of its runs.
    pub fn timing(&self, run: &Run) -> Timing {
        let slot = &self.policy.slots[run.slot];
        Timing {
            name: slot.plugin.clone(),
            profile: self.policy.profile(slot).name.clone(),
            seconds: run.time.as_secs_f64(),
            memory_bytes: run.memory,
            limits: slot.limits,
        }
    }

    /// In the order of the calls.
    pub fn timings(&self) -> impl Iterator<Item = Timing> {
        self.runs.iter().map(|run| self.timing(run))
    }
}
