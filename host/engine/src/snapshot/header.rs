//! How a snapshot was taken, and what it has beside the objects.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    object::needs::Needs,
    record::{EvictionLog, History, PluginStores, SavingsLog},
};

/// One value of an instant query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Of its series.
    pub labels: BTreeMap<String, String>,
    /// As Prometheus sends it, since JSON has no NaN.
    pub value: String,
}

/// A query's samples, or why there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum QueryAnswer {
    /// In the order of their labels.
    Samples(Vec<Sample>),
    /// Why the query failed.
    Error(String),
}

/// What `reseat snapshot` stores under the `reseat` key, beside the objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    /// Of the format. Zero for a file from kubectl.
    pub version: u32,
    /// The time to plan for, unless another is given.
    pub taken_at: Option<jiff::Timestamp>,
    /// What was kept beyond the basics. `None` for whole objects from kubectl.
    pub captured: Option<Needs>,
    /// The kinds that were listed, by `apiVersion kind`. Of any other, no object means "unknown".
    pub kinds: BTreeSet<String>,
    /// Why a kind could not be read, by `apiVersion kind`.
    pub unreadable: BTreeMap<String, String>,
    /// The answer to each query.
    pub queries: BTreeMap<String, QueryAnswer>,
    /// Where reseat runs, for the pause.
    pub own_namespace: Option<String>,
    /// As it was stored at that time.
    pub history: Option<History>,
    /// The same.
    #[serde(rename = "chronicle", skip_serializing_if = "Option::is_none")]
    pub log: Option<EvictionLog>,
    /// The same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub savings: Option<SavingsLog>,
    /// The same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin_stores: Option<PluginStores>,
    /// Why a kind that only plugins read is not current, by `apiVersion kind`. Those plugins fail.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stale: BTreeMap<String, String>,
    /// Whether usage was read only for observed strategies. It then bears on no other.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_usage_for_observing: bool,
    /// Whether some objects are from the API server's cache, which was not proven current. Nothing may act on them.
    #[serde(skip)]
    pub is_unproven: bool,
    /// The resource version that the cache had of each kind, by `apiVersion kind`.
    #[serde(skip)]
    pub resource_versions: BTreeMap<String, String>,
}

impl Header {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;
    /// The key in `stale` for the plugins' stores and the past evictions.
    pub const PAST: &str = "history";

    /// Takes in which further kinds were read, and why any was not.
    pub fn add_sources(&mut self, other: &Self) {
        self.kinds.extend(other.kinds.iter().cloned());
        self.unreadable.extend(other.unreadable.clone());
        self.stale.extend(other.stale.clone());
    }

    /// The history and the log, in the present format.
    pub fn records(&self) -> (History, EvictionLog) {
        let mut history = self.history.clone().unwrap_or_default();
        let log = history.join_log(self.log.clone());
        (history, log)
    }
}
