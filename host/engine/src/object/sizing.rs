//! What each container of a pod requests, and what that adds up to.

use serde::Deserialize;

use super::{
    Resources,
    resources::{Quantities, add, raise},
};
use crate::base::{quantity::Quantity, text::Text};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requirements {
    pub requests: Quantities,
    pub limits: Quantities,
}

impl Requirements {
    /// The requests of a pod made from a template with these: a limit stands in for a missing one.
    pub fn defaulted(self) -> Quantities {
        let mut requests = self.limits;
        requests.extend(self.requests);
        requests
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SizedContainer {
    pub name: Text,
    pub lifetime: Lifetime,
    /// A list, as a map's least allocation is five times larger.
    pub requests: Box<[(Text, Quantity)]>,
}

impl SizedContainer {
    pub fn quantities(&self) -> Quantities {
        self.requests.iter().cloned().collect()
    }
}

/// A pod's requests, before they are added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizing {
    /// In the order that they start.
    pub(super) containers: Box<[SizedContainer]>,
    pub(super) pod_level: Quantities,
    pub(super) overhead: Quantities,
}

impl Sizing {
    /// The most that the pod needs at once: an init container beside the sidecars started
    /// before it, or all containers and sidecars. Pod-level requests override; overhead adds.
    pub fn total(&self) -> Resources {
        let mut running = Quantities::new();
        let mut peak = Quantities::new();
        for container in &self.containers {
            let mut during = running.clone();
            add(&mut during, &container.quantities());
            raise(&mut peak, &during);
            if container.lifetime == Lifetime::Whole {
                running = during;
            }
        }
        for (name, quantity) in &self.pod_level {
            if *name == "cpu" || *name == "memory" || name.starts_with("hugepages-") {
                peak.insert(name.clone(), *quantity);
            }
        }
        add(&mut peak, &self.overhead);
        (&peak).into()
    }

    /// The sizing of this pod's replacement, made from its owner's `template`.
    ///
    /// What admission added to this pod, such as a sidecar or a default, it will add again. It may also
    /// have raised a request, so only a pod that was resized in place can have a smaller replacement.
    pub fn renewed(&self, template: &Self, is_resized: bool) -> Self {
        let renew = |own: &mut Quantities, written: &Quantities| {
            if is_resized {
                own.extend(written.clone());
            } else {
                raise(own, written);
            }
        };
        let mut containers = self.containers.to_vec();
        for written in &template.containers {
            match containers.iter_mut().find(|own| own.name == written.name) {
                Some(own) => {
                    let mut requests = own.quantities();
                    renew(&mut requests, &written.quantities());
                    own.requests = requests.into_iter().collect();
                }
                None => containers.push(written.clone()),
            }
        }
        let mut pod_level = self.pod_level.clone();
        renew(&mut pod_level, &template.pod_level);
        Self {
            containers: containers.into(),
            pod_level,
            overhead: self.overhead.clone(),
        }
    }
}
