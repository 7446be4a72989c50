//! What each container of a pod requests and is limited to, and what that adds up to.

use serde::Deserialize;

use super::{
    Resources,
    resources::{Quantities, add, raise},
};
use crate::base::{quantity::Quantity, text::Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(super) struct Requirements {
    pub requests: Quantities,
    pub limits: Quantities,
}

impl Requirements {
    /// As the API server does for a pod, and not for a template: a limit stands in for a missing request.
    pub fn fill_in_requests(&mut self) {
        for (resource, limit) in &self.limits {
            self.requests.entry(resource.clone()).or_insert(*limit);
        }
    }

    /// The bytes that a claim asks for.
    pub fn storage(&self) -> i64 {
        (self.requests.get(&"storage".into())).map_or(0, |size| size.amount("storage"))
    }

    fn raise(&mut self, other: &Self) {
        raise(&mut self.requests, &other.requests);
        raise(&mut self.limits, &other.limits);
    }
}

/// For how long a container needs its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lifetime {
    /// An init container.
    Start,
    /// A sidecar or an app container.
    Whole,
}

/// A list, as a map's least allocation is five times larger.
type Amounts = Box<[(Text, Quantity)]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SizedContainer {
    pub name: Text,
    pub lifetime: Lifetime,
    requests: Amounts,
    limits: Amounts,
}

impl SizedContainer {
    pub fn new(name: Text, lifetime: Lifetime, resources: &Requirements) -> Self {
        let list = |all: &Quantities| {
            all.iter()
                .map(|(name, amount)| (name.clone(), *amount))
                .collect()
        };
        Self {
            name,
            lifetime,
            requests: list(&resources.requests),
            limits: list(&resources.limits),
        }
    }

    pub fn resources(&self) -> Requirements {
        Requirements {
            requests: self.requests.iter().cloned().collect(),
            limits: self.limits.iter().cloned().collect(),
        }
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Requirements)) {
        let mut resources = self.resources();
        edit(&mut resources);
        *self = Self::new(self.name.clone(), self.lifetime, &resources);
    }
}

/// A pod's requests and limits, before they are added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizing {
    /// In the order that they start.
    pub(super) containers: Box<[SizedContainer]>,
    pub(super) pod_level: Requirements,
    pub(super) overhead: Quantities,
}

impl Sizing {
    /// What the scheduler and a quota count as the pod's requests.
    pub fn requests(&self) -> Resources {
        let mut peak = self.peak(|container| &container.requests, &self.pod_level.requests);
        add(&mut peak, &self.overhead);
        (&peak).into()
    }

    /// What a quota counts as its limits.
    pub(super) fn limits(&self) -> Resources {
        let mut peak = self.peak(|container| &container.limits, &self.pod_level.limits);
        let mut overhead = self.overhead.clone();
        overhead.retain(|resource, _| peak.contains_key(resource));
        add(&mut peak, &overhead);
        (&peak).into()
    }

    /// The most at once: an init container beside the sidecars started before it, or all containers
    /// and sidecars. Pod-level amounts override.
    fn peak(&self, of: fn(&SizedContainer) -> &Amounts, pod_level: &Quantities) -> Quantities {
        let mut running = Quantities::new();
        let mut peak = Quantities::new();
        for container in &self.containers {
            let mut during = running.clone();
            add(&mut during, &of(container).iter().cloned().collect());
            raise(&mut peak, &during);
            if container.lifetime == Lifetime::Whole {
                running = during;
            }
        }
        for (name, quantity) in pod_level {
            if *name == "cpu" || *name == "memory" || name.starts_with("hugepages-") {
                peak.insert(name.clone(), *quantity);
            }
        }
        peak
    }

    /// The sizing of this pod's replacement, made from its owner's `template`.
    ///
    /// What admission added to this pod, such as a sidecar or a higher request, it will add again.
    /// Nothing tells that from a resize in place, so the larger of the two counts.
    pub fn renewed(&self, template: &Self) -> Self {
        let mut renewed = self.clone();
        let mut containers = self.containers.to_vec();
        for written in &template.containers {
            match containers.iter_mut().find(|own| own.name == written.name) {
                Some(own) => own.edit(|own| own.raise(&written.resources())),
                None => containers.push(written.clone()),
            }
        }
        renewed.containers = containers.into();
        renewed.pod_level.raise(&template.pod_level);
        renewed
    }
}
