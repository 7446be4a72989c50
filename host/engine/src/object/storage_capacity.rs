//! What is kept of a CSIStorageCapacity, and of the CSIDriver that says whether the scheduler reads those.

use serde::Deserialize;

use super::{
    Node,
    meta::{Meta, Wire, below},
};
use crate::base::{quantity::Quantity, selector::Selector, text::Text};

/// How much more of a storage class some nodes can be given.
#[derive(Clone, Debug, PartialEq)]
pub struct StorageCapacity {
    /// The class's name.
    pub class: Text,
    /// `None` for no node.
    topology: Option<Selector>,
    /// In bytes.
    pub capacity: Option<i64>,
    /// In bytes.
    pub largest_volume: i64,
}

impl StorageCapacity {
    /// Whether the node has access to the storage.
    pub fn reaches(&self, node: &Node) -> bool {
        (self.topology.as_ref()).is_some_and(|topology| topology.matches(&node.labels))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireStorageCapacity<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    storage_class_name: Text,
    node_topology: Option<Selector>,
    capacity: Option<Quantity>,
    maximum_volume_size: Option<Quantity>,
}

pub(super) fn kept() -> Vec<String> {
    below(
        &[""],
        "storageClassName nodeTopology capacity maximumVolumeSize",
    )
}

impl Wire for WireStorageCapacity<'_> {
    type Reduced = StorageCapacity;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> StorageCapacity {
        let bytes = |quantity: Option<Quantity>| quantity.map(|size| size.amount("storage"));
        StorageCapacity {
            class: self.storage_class_name,
            topology: self.node_topology,
            capacity: bytes(self.capacity),
            largest_volume: bytes(self.maximum_volume_size.or(self.capacity)).unwrap_or(0),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireCsiDriver<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: DriverSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DriverSpec {
    storage_capacity: bool,
}

pub(super) fn kept_of_driver() -> Vec<String> {
    below(&["/spec"], "storageCapacity")
}

impl Wire for WireCsiDriver<'_> {
    type Reduced = bool;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> bool {
        self.spec.storage_capacity
    }
}
