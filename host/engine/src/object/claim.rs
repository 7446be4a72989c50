//! What is kept of a PersistentVolumeClaim.

use serde::Deserialize;

use super::{
    Access,
    meta::{Meta, Wire, below},
    sizing::Requirements,
};
use crate::base::text::Text;

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// Empty if it names none.
    pub storage_class: Text,
    /// Empty until bound.
    pub volume: Text,
    /// What it asks for.
    pub bytes: i64,
    /// Who may mount it at once.
    pub access: Option<Access>,
    /// Whether it lives on only for the pods that use it.
    pub is_being_deleted: bool,
    /// Whether its volume object has gone.
    pub is_lost: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireClaim<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    storage_class_name: Text,
    volume_name: Text,
    access_modes: Vec<Text>,
    resources: Requirements,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(
            &["/spec"],
            "storageClassName volumeName accessModes resources",
        ),
        below(&[""], "metadata/deletionTimestamp status/phase"),
    ]
    .concat()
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
            bytes: self.spec.resources.storage(),
            access: Access::of(&self.spec.access_modes),
            is_being_deleted: self.metadata.deletion_timestamp.is_some(),
            is_lost: self.status.phase == "Lost",
        }
    }
}
