//! The owners of pods, and how many replicas they want.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::meta::{Meta, Wire, below};
use crate::base::text::Text;

/// A Deployment, StatefulSet, Job or other owner of pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Workload {
    /// That of its pods.
    pub namespace: Text,
    /// Such as `Deployment`.
    pub kind: Text,
    /// Unique among its kind in the namespace.
    pub name: Text,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireWorkload<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "replicas")
}

impl Wire for WireWorkload<'_> {
    type Reduced = u32;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> u32 {
        self.spec.replicas.unwrap_or(1)
    }
}
