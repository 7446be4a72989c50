//! What is kept of a DeviceClass.

use serde::Deserialize;

use super::meta::{Meta, Wire, below};
use crate::base::text::Text;

/// A DeviceClass.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClass {
    /// Which devices are of it.
    pub selectors: DeviceSelectors,
    /// The extended resource that they serve. Mostly empty.
    pub resource: Text,
    /// Of two that serve one resource, the newer does.
    pub created: i64,
}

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
    extended_resource_name: Text,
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
    below(
        &[""],
        "spec/selectors spec/extendedResourceName metadata/creationTimestamp",
    )
}

impl Wire for WireDeviceClass<'_> {
    type Reduced = DeviceClass;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> DeviceClass {
        DeviceClass {
            selectors: self.spec.selectors,
            resource: self.spec.extended_resource_name,
            created: self.metadata.creation_timestamp.map_or(0, |time| time.0),
        }
    }
}
