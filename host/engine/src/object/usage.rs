//! What metrics.k8s.io has measured of a node or a pod.

use serde::Deserialize;

use super::{
    Resources,
    meta::{Meta, Wire, below},
    resources::{Quantities, add},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireUsage<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    usage: Quantities,
    containers: Vec<ContainerUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerUsage {
    usage: Quantities,
}

pub(super) fn kept() -> Vec<String> {
    below(&[""], "usage containers")
}

impl Wire for WireUsage<'_> {
    type Reduced = Resources;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Resources {
        let mut usage = self.usage;
        for container in &self.containers {
            add(&mut usage, &container.usage);
        }
        (&usage).into()
    }
}
