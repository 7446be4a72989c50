//! The cluster's devices: who holds each, and which of them a claim or an extended resource would take.

use std::{cmp::Reverse, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::device_selectors::Selection;
use crate::{
    base::text::Text,
    object::{Device, DeviceRequest, Key, Native, Template},
    snapshot::{NodeId, PodId, Snapshot},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Nobody,
    /// A claim that goes with this pod.
    Pod(PodId),
    /// A claim that outlives its pods.
    Claim,
}

#[derive(Debug)]
pub struct Offered {
    pub driver: Text,
    pub device: Device,
    /// `None` if it is not one node's own.
    pub node: Option<NodeId>,
    pub holder: Holder,
}

/// One request, with whether each offered device would do.
#[derive(Debug)]
pub struct Want {
    pub count: Option<u32>,
    pub accepts: Arc<[bool]>,
    /// The driver of the first device that would do, and how many it would take on that one's node.
    pub usual: Option<(Text, u32)>,
}

/// What a claim made from one template needs.
#[derive(Debug)]
pub enum Need {
    Devices(Vec<Want>),
    /// The template or a class does not exist.
    Impossible,
    Unknown,
}

#[derive(Debug, Default)]
pub struct Stock {
    pub offered: Vec<Offered>,
    /// Positions in `offered`.
    pub by_node: HashMap<NodeId, Vec<usize>>,
    /// The pods whose own claims have their devices.
    pub served: HashSet<PodId>,
    /// By template.
    needs: HashMap<Key, Need>,
}

type Selections = HashMap<Vec<Text>, Option<Arc<[bool]>>>;

impl Stock {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut stock = Self::default();
        stock.add_devices(snapshot);
        let mut selections = Selections::default();
        for template in snapshot.groups.iter().map(|group| &group.template) {
            for key in claim_templates(template) {
                if !stock.needs.contains_key(&key) {
                    let need = stock.need(snapshot, &key, &mut selections);
                    stock.needs.insert(key, need);
                }
            }
        }
        stock
    }

    fn add_devices(&mut self, snapshot: &Snapshot) {
        let inventory = &snapshot.inventory;
        let mut holders = HashMap::default();
        for (key, claim) in &inventory.resource_claims {
            let holder = snapshot
                .owner_of_claim(key, claim)
                .map_or(Holder::Claim, Holder::Pod);
            for taken in claim
                .allocation
                .iter()
                .flat_map(|allocation| &allocation.devices)
            {
                holders.insert([&taken.driver, &taken.pool, &taken.device], holder);
            }
        }
        let mut newest = HashMap::<_, i64>::default();
        for slice in &inventory.slices {
            let generation = newest.entry([&slice.driver, &slice.pool]).or_default();
            *generation = slice.generation.max(*generation);
        }
        let current = inventory
            .slices
            .iter()
            .filter(|slice| newest.get(&[&slice.driver, &slice.pool]) == Some(&slice.generation));
        for slice in current {
            let node = snapshot.find_node(&slice.node);
            if node.is_none() && !slice.node.is_empty() {
                continue;
            }
            for device in &slice.devices {
                let holder = match holders.get(&[&slice.driver, &slice.pool, &device.name]) {
                    // The claim was that of an earlier pod of the same name.
                    Some(Holder::Pod(pod))
                        if snapshot
                            .row(*pod)
                            .node
                            .is_some_and(|own| node.is_some_and(|node| node != own)) =>
                    {
                        Holder::Nobody
                    }
                    holder => holder.copied().unwrap_or(Holder::Nobody),
                };
                if let Holder::Pod(pod) = holder {
                    self.served.insert(pod);
                }
                if let Some(node) = node {
                    self.by_node
                        .entry(node)
                        .or_default()
                        .push(self.offered.len());
                }
                self.offered.push(Offered {
                    driver: slice.driver.clone(),
                    device: Device {
                        is_tainted: device.is_tainted
                            || (inventory.device_taint_rules.iter())
                                .any(|rule| rule.bars(slice, &device.name)),
                        ..device.clone()
                    },
                    node,
                    holder,
                });
            }
        }
    }

    fn need(&self, snapshot: &Snapshot, template: &Key, selections: &mut Selections) -> Need {
        let missing = |native| {
            if snapshot.knows(native) {
                Need::Impossible
            } else {
                Need::Unknown
            }
        };
        let Some(requests) = snapshot.inventory.claim_templates.get(template) else {
            return missing(Native::ResourceClaimTemplate);
        };
        let is_stock_known = snapshot.knows(Native::ResourceSlice)
            && snapshot.readable(&Native::ResourceClaim.kind()).is_ok();
        let (Some(requests), true) = (&requests.0, is_stock_known) else {
            return Need::Unknown;
        };
        let mut wants = Vec::new();
        for DeviceRequest {
            class,
            selectors,
            count,
        } in requests
        {
            let Some(class) = snapshot.inventory.device_classes.get(class.as_str()) else {
                return missing(Native::DeviceClass);
            };
            let expressions = [&*class.selectors.0, &*selectors.0].concat();
            match selections
                .entry(expressions)
                .or_insert_with_key(|expressions| self.select(expressions))
            {
                Some(accepts) => wants.push(Want {
                    count: *count,
                    usual: self.usual(accepts, *count),
                    accepts: accepts.clone(),
                }),
                None => return Need::Unknown,
            }
        }
        Need::Devices(wants)
    }

    fn usual(&self, accepts: &[bool], count: Option<u32>) -> Option<(Text, u32)> {
        let first = &self.offered[accepts.iter().position(|is_accepted| *is_accepted)?];
        let beside = self.by_node.get(&first.node?)?.iter();
        let all = beside.filter(|at| accepts[**at]).count() as u32;
        Some((first.driver.clone(), count.unwrap_or(all)))
    }

    /// What the claims of such a pod ask for, as far as that can be judged.
    pub fn wants_of<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = &'a Want> {
        self.needs_of(template).flat_map(|need| match need {
            Need::Devices(wants) => &wants[..],
            Need::Impossible | Need::Unknown => &[],
        })
    }

    /// `None` if an expression cannot be judged, or a device that it matches cannot be counted.
    fn select(&self, expressions: &[Text]) -> Option<Arc<[bool]>> {
        let selection = Selection::new(expressions.iter())?;
        let mut answers = HashMap::default();
        let accepts = self.offered.iter().map(
            |Offered {
                 driver,
                 device,
                 node,
                 ..
             }| {
                let matches = (*answers
                    .entry((driver, &device.traits))
                    .or_insert_with(|| selection.matches(driver, &device.traits)))?;
                let is_countable = device.is_exclusive && node.is_some();
                (!matches || is_countable).then_some(matches)
            },
        );
        accepts.collect()
    }

    pub fn needs_of<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = &'a Need> {
        claim_templates(template).filter_map(|key| self.needs.get(&key))
    }
}

fn claim_templates(template: &Template) -> impl Iterator<Item = Key> {
    let made = template
        .traits
        .device_claims
        .iter()
        .filter(|claim| !claim.template.is_empty());
    made.map(|claim| template.key_of(&claim.template))
}

/// By node, how much of an extended resource its devices serve. Those that other claims hold are left out.
pub fn serving(snapshot: &Snapshot, resource: &Text) -> HashMap<NodeId, i64> {
    let implied = resource.strip_prefix("deviceclass.resource.kubernetes.io/");
    let classes = snapshot.inventory.device_classes.iter();
    let class = classes
        .filter(|(name, class)| class.resource == *resource || implied == Some(name))
        .max_by_key(|(name, class)| (class.created, Reverse(*name)));
    let mut counts = HashMap::default();
    let Some((_, class)) = class else {
        return counts;
    };
    let mut stock = Stock::default();
    stock.add_devices(snapshot);
    let accepts = stock.select(&class.selectors.0).unwrap_or_default();
    for (offered, is_accepted) in stock.offered.iter().zip(accepts.iter()) {
        let is_available = match offered.holder {
            Holder::Nobody => true,
            Holder::Pod(pod) => snapshot.template(pod).traits.held.get(resource).is_some(),
            Holder::Claim => false,
        };
        if let Some(node) = offered.node
            && *is_accepted
            && is_available
            && !offered.device.is_tainted
        {
            *counts.entry(node).or_default() += 1;
        }
    }
    counts
}
