//! What is kept of a DeviceTaintRule.

use serde::Deserialize;

use super::{
    ResourceSlice, Taint,
    meta::{Meta, Wire, below},
};
use crate::base::text::Text;

/// A taint on devices that their slices do not show.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceTaintRule {
    /// `None` for no device.
    device_selector: Option<DeviceSelector>,
    taint: Taint,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct DeviceSelector {
    driver: Option<Text>,
    pool: Option<Text>,
    device: Option<Text>,
}

impl DeviceTaintRule {
    /// Whether it keeps new claims away from this device of the slice.
    pub fn bars(&self, slice: &ResourceSlice, device: &Text) -> bool {
        let selects = |selector: &DeviceSelector| {
            [
                (&selector.driver, &slice.driver),
                (&selector.pool, &slice.pool),
                (&selector.device, device),
            ]
            .into_iter()
            .all(|(wanted, own)| wanted.as_ref().is_none_or(|wanted| wanted == own))
        };
        self.taint.bars() && self.device_selector.as_ref().is_some_and(selects)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireDeviceTaintRule<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: DeviceTaintRule,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "deviceSelector taint")
}

impl Wire for WireDeviceTaintRule<'_> {
    type Reduced = DeviceTaintRule;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> DeviceTaintRule {
        self.spec
    }
}
