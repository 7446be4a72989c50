//! Devices as amounts, for those who weigh nodes and pods. Only [`super::Probe`] says whether a claim can be met.

use std::collections::BTreeMap;

use super::{Placement, device_stock::Offered};
use crate::{
    base::text::Text,
    object::Template,
    snapshot::{NodeId, PodId},
};

const GPU_RESOURCES: [&str; 4] = [
    "amd.com/gpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "nvidia.com/gpu",
];

/// Some of a node's devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count {
    /// How many it has.
    pub all: i64,
    /// How many of those are in use or promised, as the plan so far leaves it.
    pub taken: i64,
}

fn is_gpu_driver(driver: &str) -> bool {
    driver.split(['.', '-']).any(|part| part == "gpu")
}

/// A driver may offer the parts of a GPU beside the whole, and says so in the attribute `type`.
fn is_whole(offered: &Offered) -> bool {
    let mut attributes = offered.device.traits.attributes.iter();
    let kind = attributes.find(|(name, _)| *name == "type");
    (kind.and_then(|(_, kind)| kind.string.as_ref())).is_none_or(|kind| kind.ends_with("gpu"))
}

impl Placement {
    fn wanted_by(&self, template: &Template) -> BTreeMap<Text, i64> {
        let mut wanted = BTreeMap::<Text, i64>::new();
        if !template.traits.device_claims.is_empty() {
            let wants = self.devices.stock(&self.snapshot).wants_of(template);
            for (driver, count) in wants.filter_map(|want| want.usual.as_ref()) {
                *wanted.entry(driver.clone()).or_default() += i64::from(*count);
            }
        }
        wanted
    }

    /// By driver, how many devices the pod's own claims take.
    pub fn devices_of(&self, pod: PodId) -> BTreeMap<Text, i64> {
        self.wanted_by(self.snapshot.template(pod))
    }

    fn count(
        &self,
        node: NodeId,
        is_of: impl Fn(&str) -> bool,
        counts: fn(&Offered) -> bool,
    ) -> Count {
        let Self {
            snapshot,
            occupancy,
            ..
        } = self;
        let mut count = Count::default();
        if snapshot.inventory.slices.is_empty() {
            return count;
        }
        let stock = self.devices.stock(snapshot);
        for at in stock.by_node.get(&node).into_iter().flatten() {
            let offered = &stock.offered[*at];
            if is_of(&offered.driver) && counts(offered) {
                count.all += 1;
                count.taken += i64::from(!offered.is_free(occupancy));
            }
        }
        for group in stock.unserved(snapshot, occupancy, node, None) {
            let wanted = self.wanted_by(&snapshot.groups[group].template).into_iter();
            count.taken += (wanted.filter(|(driver, _)| is_of(driver)))
                .map(|(_, wanted)| wanted)
                .sum::<i64>();
        }
        count
    }

    /// Those of one driver that a claim may get.
    pub fn devices_on(&self, node: NodeId, driver: &str) -> Count {
        self.count(
            node,
            |own| own == driver,
            |offered| !offered.device.is_tainted,
        )
    }

    /// As extended resources, or else in ResourceSlices.
    pub fn gpus_on(&self, node: NodeId) -> Count {
        let mut extended = Count::default();
        for (resource, amount) in &self.snapshot.node(node).allocatable.0 {
            if GPU_RESOURCES.contains(&resource.as_str()) {
                extended.all = extended.all.saturating_add(*amount);
                extended.taken += self.occupancy.requested(node, resource);
            }
        }
        extended.max(self.count(node, is_gpu_driver, is_whole))
    }
}
