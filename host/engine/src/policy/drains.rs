//! The settings under `reseat.drains`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{problem::Problems, schema::GoDuration};

/// Below the two minutes after which cluster-autoscaler gives a drain up.
const USUAL_TIMEOUT: u64 = 90;
const LONGEST_TIMEOUT: u64 = 3600;

/// Turns the evictions of a drain into moves.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainSettings {
    /// Hold each eviction from a node that is being drained until the pod's replacement is Ready. Needs the webhook.
    pub enabled: bool,
    /// How long an eviction is held at most. Default: 90s.
    pub timeout: Option<GoDuration>,
    /// Hold the evictions from other nodes too.
    pub all_evictions: bool,
}

/// Which evictions are held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drains {
    /// In seconds.
    pub timeout: i64,
    /// False if only those from a node that is being drained are.
    pub holds_all: bool,
}

impl DrainSettings {
    /// `None` unless they are enabled.
    pub(super) fn read(&self, problems: &mut Problems) -> Option<Drains> {
        let timeout = (self.timeout.as_ref())
            .and_then(|timeout| timeout.read("reseat.drains.timeout", problems))
            .map_or(USUAL_TIMEOUT, |timeout| timeout.as_secs());
        if !(1..=LONGEST_TIMEOUT).contains(&timeout) {
            problems.error(
                "reseat.drains.timeout",
                "must be from 1s to 1h",
                "write a duration such as 90s, or remove the key",
            );
        }
        if !self.enabled && (self.timeout.is_some() || self.all_evictions) {
            problems.warn(
                "reseat.drains",
                "it is not enabled, so no eviction is held",
                "set enabled to true",
            );
        }
        self.enabled.then_some(Drains {
            timeout: timeout.min(LONGEST_TIMEOUT) as i64,
            holds_all: self.all_evictions,
        })
    }
}
