//! Of a DeviceClass, its selectors are kept.

use serde::Deserialize;

use super::meta::{Meta, Wire, below};
use crate::base::text::Text;

/// CEL expressions, all of which a device must meet.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<WireSelector>")]
pub struct DeviceSelectors(pub Box<[Text]>);

impl From<Vec<WireSelector>> for DeviceSelectors {
    fn from(wire: Vec<WireSelector>) -> Self {
        Self(
            wire.into_iter()
                .map(|selector| selector.cel.expression)
                .collect(),
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireDeviceClass<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selectors: DeviceSelectors,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSelector {
    cel: Cel,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cel {
    expression: Text,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "selectors")
}

impl Wire for WireDeviceClass<'_> {
    type Reduced = DeviceSelectors;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> DeviceSelectors {
        self.spec.selectors
    }
}
