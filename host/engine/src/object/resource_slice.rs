//! What is kept of a ResourceSlice: the devices that a driver offers.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    Taint,
    meta::{Meta, Wire, below},
};
use crate::base::{
    quantity::Quantity,
    text::{Shared, Text},
};

/// Some of the devices of one pool.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceSlice {
    /// The DRA driver that offers them.
    pub driver: Text,
    /// Empty if they can be reached from several nodes.
    pub node: Text,
    /// Unique among the driver's pools.
    pub pool: Text,
    /// Only a pool's highest counts.
    pub generation: i64,
    /// In the driver's order.
    pub devices: Box<[Device]>,
}

/// One device.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// Unique in its pool.
    pub name: Text,
    /// What selectors read.
    pub traits: Shared<DeviceTraits>,
    /// Whether it goes whole to one claim, and takes nothing from other devices.
    pub is_exclusive: bool,
    /// Whether a taint keeps new claims away.
    pub is_tainted: bool,
}

/// By name, which lacks its domain if that is the driver's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceTraits {
    /// Such as its model.
    pub attributes: Box<[(Text, Attribute)]>,
    /// Such as its memory.
    pub capacity: Box<[(Text, Quantity)]>,
}

/// One of the fields is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is the value, if it is of that type")]
pub struct Attribute {
    pub int: Option<i64>,
    pub bool: Option<bool>,
    pub string: Option<Text>,
    pub version: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireResourceSlice<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    driver: Text,
    node_name: Text,
    pool: Pool,
    devices: Vec<WireDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pool {
    name: Text,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireDevice {
    name: Text,
    attributes: BTreeMap<Text, Attribute>,
    capacity: BTreeMap<Text, Capacity>,
    taints: Vec<Taint>,
    consumes_counters: Vec<IgnoredAny>,
    allow_multiple_allocations: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Capacity {
    value: Quantity,
}

impl WireDevice {
    fn reduce(self) -> Device {
        Device {
            name: self.name,
            traits: Shared::new(DeviceTraits {
                attributes: self.attributes.into_iter().collect(),
                capacity: self
                    .capacity
                    .into_iter()
                    .map(|(name, capacity)| (name, capacity.value))
                    .collect(),
            }),
            is_exclusive: self.consumes_counters.is_empty() && !self.allow_multiple_allocations,
            is_tainted: self.taints.iter().any(Taint::bars),
        }
    }
}

pub(super) fn kept() -> Vec<String> {
    [
        below(&["/spec"], "driver nodeName pool"),
        below(
            &["/spec/devices/*"],
            "name attributes capacity taints consumesCounters allowMultipleAllocations",
        ),
    ]
    .concat()
}

impl Wire for WireResourceSlice<'_> {
    type Reduced = ResourceSlice;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> ResourceSlice {
        let Spec {
            driver,
            node_name,
            pool,
            devices,
        } = self.spec;
        ResourceSlice {
            driver,
            node: node_name,
            pool: pool.name,
            generation: pool.generation,
            devices: devices.into_iter().map(WireDevice::reduce).collect(),
        }
    }
}
