//! An eviction whose effects the cluster does not show in full yet.

use serde::{Deserialize, Serialize};

use crate::{base::text::Text, object::Resources};

/// One evicted pod, until it has gone and its replacement has a node. Until then later plans count
/// the pod as leaving, and keep its replacement's room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Departure {
    /// The pod's.
    pub namespace: Text,
    /// The pod's.
    pub name: Box<str>,
    /// The pod's.
    pub uid: Box<str>,
    /// When the request was sent, or at the latest will be.
    pub at: i64,
    /// False before the request is sent, and after an answer that leaves its effect in doubt.
    pub confirmed: bool,
    /// The name of the owner that replaces the pod. Empty if none does.
    pub controller: Text,
    /// When that owner's newest pod was created. Later ones are replacements.
    pub newest: i64,
    /// The node whose room was promised. Empty if fit was not checked.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub destination: Text,
    /// How much room, for when no pod of the owner is left to tell.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub requests: Resources,
}
