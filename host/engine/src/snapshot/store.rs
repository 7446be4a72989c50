//! The reduced objects of a cluster, filled from a file or kept current by watches.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    history::History,
    needs::Needs,
    object::{Key, Kind, Native, Object, Reduced},
};

/// One value of an instant query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub labels: BTreeMap<String, String>,
    /// As Prometheus sends it, since JSON has no NaN.
    pub value: String,
}

/// A query's samples, or why there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Samples(Vec<Sample>),
    Error(String),
}

/// What `reseat snapshot` stores under the `reseat` key, beside the objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    pub taken_at: Option<jiff::Timestamp>,
    /// What was kept beyond the basics. `None` for whole objects from kubectl.
    pub captured: Option<Needs>,
    /// Why a kind could not be read, by `apiVersion kind`.
    pub unreadable: BTreeMap<String, String>,
    pub queries: BTreeMap<String, Answer>,
    pub own_namespace: Option<String>,
    pub history: Option<History>,
}

impl Header {
    pub const VERSION: u32 = 1;
}

/// Objects by kind, in name order.
#[derive(Clone, Debug, Default)]
pub struct Store {
    kinds: BTreeMap<Kind, BTreeMap<Key, Reduced>>,
}

impl Store {
    /// The objects of one kind. Asking marks the kind as present, even if it stays empty.
    pub fn kind_mut(&mut self, kind: &Kind) -> &mut BTreeMap<Key, Reduced> {
        self.kinds.entry(kind.clone()).or_default()
    }

    pub fn get(&self, kind: &Kind, key: &Key) -> Option<&Reduced> {
        self.kinds.get(kind)?.get(key)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (Option<Native>, &BTreeMap<Key, Reduced>)> {
        self.kinds.iter().map(|(kind, objects)| (Native::of(kind), objects))
    }

    pub(super) fn extracts(&self) -> BTreeMap<Kind, Vec<Arc<str>>> {
        let of =
            |objects: &BTreeMap<Key, Reduced>| objects.values().map_while(|reduced| reduced.extract.clone()).collect();
        self.kinds.iter().map(|(kind, objects)| (kind.clone(), of(objects))).collect()
    }

    /// Replaces every kind that `other` has.
    pub fn absorb(&mut self, other: Self) {
        self.kinds.extend(other.kinds);
    }

    /// Stores a native object.
    pub fn put(&mut self, native: Native, key: Key, object: Object) {
        self.kind_mut(&native.kind()).insert(key, Reduced { object: Some(object), extract: None });
    }
}
