//! The settings under `reseat.moves`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{problem::Problems, schema::GoDuration};

/// How pods are moved.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MoveSettings {
    /// Send each replacement to its planned node. Needs the webhook.
    pub steer: bool,
    /// Have a Deployment's replacement Ready before the old pod goes.
    pub surge: bool,
    /// Surge the pods of Argo Rollouts and other ReplicaSets too. Needs the right to create Deployments.
    pub surge_replica_sets: bool,
    /// After this long a move is undone. Default: 10m.
    pub timeout: Option<GoDuration>,
    /// The most moves under way at once. Default: 50.
    pub max_in_flight: Option<u32>,
}

/// How pods are moved.
#[derive(Clone, Copy, Debug)]
pub struct Moves {
    /// Whether replacements are gated and nominated.
    pub steer: bool,
    /// Whether replacements come first, where they can.
    pub surge: bool,
    /// Whether they can for a ReplicaSet without a Deployment.
    pub surge_replica_sets: bool,
    /// For one move, in seconds.
    pub timeout: i64,
    /// Never zero.
    pub max_in_flight: usize,
}

impl Default for Moves {
    fn default() -> Self {
        MoveSettings::default().read(false, &mut Problems::default())
    }
}

impl Moves {
    /// So many open moves fit the journal's ConfigMap.
    pub const MOST_IN_FLIGHT: u32 = 500;

    /// What groups of moves lose without `steer`.
    pub const LOST_UNSTEERED: &str = "without steering only taints guide the scheduler, so a replacement may take any other node, an empty one too, fewer moves are safe, and freed room may go to another pod";

    /// False if pods are only evicted.
    pub fn are_on(self) -> bool {
        self.steer || self.surge
    }
}

impl MoveSettings {
    /// With defaults for what is unset, and for what is recorded as wrong.
    pub(super) fn read(&self, has_drains: bool, problems: &mut Problems) -> Moves {
        let timeout = self
            .timeout
            .as_ref()
            .and_then(|timeout| timeout.read("reseat.moves.timeout", problems));
        let timeout = timeout.map_or(600, |timeout| timeout.as_secs());
        if !(1..=86_400).contains(&timeout) {
            problems.error(
                "reseat.moves.timeout",
                "must be from 1s to 24h",
                "write a duration such as 10m, or remove the key",
            );
        }
        let max_in_flight = self.max_in_flight.unwrap_or(50);
        if !(1..=Moves::MOST_IN_FLIGHT).contains(&max_in_flight) {
            problems.error(
                "reseat.moves.maxInFlight",
                format!("must be from 1 to {}", Moves::MOST_IN_FLIGHT),
                "write a number such as 50, or remove the key",
            );
        }
        if self.surge_replica_sets && !self.surge && !has_drains {
            problems.warn(
                "reseat.moves.surgeReplicaSets",
                "neither surge nor drains is on, so no pod is surged",
                "set reseat.moves.surge or reseat.drains.enabled",
            );
        }
        if !self.steer
            && !self.surge
            && !has_drains
            && (self.timeout.is_some() || self.max_in_flight.is_some())
        {
            problems.warn(
                "reseat.moves",
                "neither steer nor surge is on, so pods are only evicted",
                "set one or both to true",
            );
        }
        Moves {
            steer: self.steer,
            surge: self.surge,
            surge_replica_sets: self.surge_replica_sets,
            timeout: timeout.min(86_400) as i64,
            max_in_flight: max_in_flight as usize,
        }
    }
}
