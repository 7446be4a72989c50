//! What is kept of a PersistentVolumeClaim.

use serde::Deserialize;

use super::meta::{Meta, Wire, below};
use crate::base::text::Text;

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// Empty if it names none.
    pub storage_class: Text,
    /// Empty until bound.
    pub volume: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireClaim<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    storage_class_name: Text,
    volume_name: Text,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "storageClassName volumeName")
}

impl Wire for WireClaim<'_> {
    type Reduced = Claim;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Claim {
        Claim {
            storage_class: self.spec.storage_class_name,
            volume: self.spec.volume_name,
        }
    }
}
