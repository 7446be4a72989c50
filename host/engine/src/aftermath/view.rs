//! Episodes as `reseat history` and `explain` tell them.

use serde::Serialize;

use crate::{
    object::is_kind,
    record::{Chronicle, Episode, Outcome},
};

/// One episode, and its JSON form.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Story<'a> {
    /// When the pod was evicted, or its move undone.
    pub time: jiff::Timestamp,
    /// The pod's.
    pub namespace: &'a str,
    /// The pod's. Empty if it was not recorded.
    pub name: &'a str,
    /// As `Kind/name`.
    pub workload: String,
    /// Where the pod was.
    pub node: &'a str,
    /// The strategy's.
    pub profile: &'a str,
    /// The plugin that proposed it.
    pub strategy: &'a str,
    /// The strategy's.
    pub reason: &'a str,
    /// Where the replacement was meant to go.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub destination: &'a str,
    /// Where it went.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub landed_on: &'a str,
    /// Its name.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub replacement: &'a str,
    /// What came of it.
    pub outcome: Outcome,
    /// The outcome in words.
    pub detail: String,
}

impl<'a> From<&'a Episode> for Story<'a> {
    fn from(episode: &'a Episode) -> Self {
        let Episode {
            workload, outcome, ..
        } = episode;
        Self {
            time: jiff::Timestamp::from_second(episode.at).unwrap_or_default(),
            namespace: &workload.namespace,
            name: &episode.name,
            workload: workload.kind_and_name(),
            node: &episode.node,
            profile: &episode.profile,
            strategy: &episode.strategy,
            reason: &episode.reason,
            destination: &episode.destination,
            landed_on: &episode.landed_on,
            replacement: &episode.replacement,
            outcome: *outcome,
            detail: match episode.ending {
                Some(ending) => format!("{outcome}: {ending}"),
                None => outcome.to_string(),
            },
        }
    }
}

/// Which episodes are asked about. An empty part matches any.
#[derive(Clone, Copy, Debug, Default)]
pub struct Question<'a> {
    /// The pods'.
    pub namespace: &'a str,
    /// `Pod`, `Node`, or a workload's, as kubectl takes it.
    pub kind: &'a str,
    /// Of a pod, a workload or a node.
    pub name: &'a str,
    /// The earliest time, in seconds since the epoch.
    pub since: Option<i64>,
}

impl Question<'_> {
    /// The oldest first.
    pub fn stories<'c>(self, chronicle: &'c Chronicle) -> Vec<Story<'c>> {
        let episodes = chronicle.episodes.iter();
        episodes
            .filter(|episode| self.is_about(episode))
            .map(Story::from)
            .collect()
    }

    fn is_about(self, episode: &Episode) -> bool {
        let names = |kind: &str, name: &str| name == self.name && is_kind(self.kind, kind);
        let is_named = self.name.is_empty()
            || names("Pod", &episode.name)
            || names("Pod", &episode.replacement)
            || names(&episode.workload.kind, &episode.workload.name)
            || (episode.workload.kind == "Deployment" && names("ReplicaSet", &episode.controller))
            || (!self.kind.is_empty()
                && (names("Node", &episode.node) || names("Node", &episode.landed_on)));
        is_named
            && (self.namespace.is_empty() || episode.workload.namespace == self.namespace)
            && self.since.is_none_or(|since| episode.at >= since)
    }
}
