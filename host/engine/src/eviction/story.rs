//! Records as `reseat history` and `explain` tell them.

use serde::Serialize;

use crate::{
    object::is_kind,
    record::{EndReason, EvictionLog, Outcome, Record},
};

/// One record, and its JSON form.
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

impl<'a> From<&'a Record> for Story<'a> {
    fn from(record: &'a Record) -> Self {
        let Record {
            workload, outcome, ..
        } = record;
        Self {
            time: jiff::Timestamp::from_second(record.at).unwrap_or_default(),
            namespace: &workload.namespace,
            name: &record.name,
            workload: workload.kind_and_name(),
            node: &record.node,
            profile: &record.profile,
            strategy: &record.strategy,
            reason: &record.reason,
            destination: &record.destination,
            landed_on: &record.landed_on,
            replacement: &record.replacement,
            outcome: *outcome,
            detail: match record.end_reason {
                Some(reason) if *outcome == Outcome::Undone => format!("{outcome}: {reason}"),
                _ if record
                    .request
                    .as_ref()
                    .is_some_and(|request| request.evicts_first) =>
                {
                    outcome.to_string()
                }
                Some(EndReason::Moved) if record.request.is_some() => {
                    "it went once its replacement was Ready".into()
                }
                Some(reason) if record.request.is_some() => {
                    format!("it went before its replacement was Ready: {reason}")
                }
                _ => outcome.to_string(),
            },
        }
    }
}

/// Which records are asked about. An empty part matches any.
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
    pub fn stories<'c>(self, log: &'c EvictionLog) -> Vec<Story<'c>> {
        let records = log.evictions.iter();
        records
            .filter(|record| self.is_about(record))
            .map(Story::from)
            .collect()
    }

    fn is_about(self, record: &Record) -> bool {
        let names = |kind: &str, name: &str| name == self.name && is_kind(self.kind, kind);
        let is_named = self.name.is_empty()
            || names("Pod", &record.name)
            || names("Pod", &record.replacement)
            || names(&record.workload.kind, &record.workload.name)
            || (record.workload.has_replica_sets() && names("ReplicaSet", &record.controller))
            || (!self.kind.is_empty()
                && (names("Node", &record.node) || names("Node", &record.landed_on)));
        is_named
            && (self.namespace.is_empty() || record.workload.namespace == self.namespace)
            && self.since.is_none_or(|since| record.at >= since)
    }
}
