//! Of a CSINode, its drivers are kept, each with how many volumes it can attach.

use serde::Deserialize;

use super::{
    Resources,
    meta::{Meta, Wire, below},
};
use crate::base::text::Text;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireCsiNode<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    drivers: Vec<Driver>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Driver {
    name: Text,
    allocatable: Allocatable,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocatable {
    count: Option<i64>,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec/drivers/*"], "name allocatable")
}

impl Wire for WireCsiNode<'_> {
    type Reduced = Resources;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Resources {
        let limits = self
            .spec
            .drivers
            .into_iter()
            .map(|driver| (driver.name, driver.allocatable.count.unwrap_or(i64::MAX)));
        Resources(limits.collect())
    }
}
