//! The kinds of which only a few fields matter.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    Key, Meta, Native, NodeRules, Object,
    pod_wire::{NodeSelector, Quantities, add},
};
use crate::{
    selector::{Labels, Selector},
    text::{Shared, Text},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub labels: Labels,
    pub paused: bool,
}

impl Namespace {
    /// Pauses evictions in the namespace; on reseat's own, everywhere.
    pub const PAUSE: &str = "reseat.dev/paused";
}

/// A PodDisruptionBudget, as the Eviction API reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// Zero while the status lags behind the spec.
    pub allowed: u32,
    /// Whether a pod that is not Ready may go without using up a disruption.
    pub frees_unhealthy: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub storage_class: Text,
    /// Empty until bound.
    pub volume: Text,
}

/// The fields of all small kinds. No two of them use one name differently.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireSmall<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: BudgetStatus,
    value: i32,
    usage: Quantities,
    containers: Vec<ContainerUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    unhealthy_pod_eviction_policy: Text,
    storage_class_name: Text,
    volume_name: Text,
    node_affinity: VolumeAffinity,
    replicas: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: i64,
    current_healthy: i64,
    desired_healthy: i64,
    disrupted_pods: std::collections::BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerUsage {
    usage: Quantities,
}

/// The API server refuses evictions while a budget lists more disrupted pods than this.
const MAX_DISRUPTED: usize = 2000;

impl WireSmall<'_> {
    pub(super) fn reduce(self, native: Native) -> (Key, Option<Object>) {
        let Self { metadata, spec, status, value, mut usage, containers } = self;
        let mut key = metadata.key();
        let namespaced = matches!(
            native,
            Native::Budget | Native::Claim | Native::Deployment | Native::StatefulSet | Native::PodMetrics
        );
        if namespaced && key.namespace.is_empty() {
            key.namespace = "default".into();
        }
        let object = match native {
            Native::Namespace => {
                // When in doubt, evict nothing: any value but "false" pauses.
                let paused =
                    metadata.annotation(Namespace::PAUSE).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
                Object::Namespace(Arc::new(Namespace { labels: metadata.labels, paused }))
            }
            Native::PriorityClass => Object::PriorityClass(value),
            Native::Budget => {
                let usable =
                    status.observed_generation >= metadata.generation && status.disrupted_pods.len() <= MAX_DISRUPTED;
                let healthy = status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
                Object::Budget(Arc::new(Budget {
                    selector: spec.selector,
                    allowed: u32::try_from(status.disruptions_allowed).ok().filter(|_| usable).unwrap_or(0),
                    frees_unhealthy: healthy || spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
                }))
            }
            Native::Claim => {
                Object::Claim(Arc::new(Claim { storage_class: spec.storage_class_name, volume: spec.volume_name }))
            }
            Native::Volume => {
                let required = spec.node_affinity.required.map(|selector| selector.node_selector_terms);
                Object::Volume(Shared::new(NodeRules { required, ..NodeRules::default() }))
            }
            Native::Deployment | Native::StatefulSet => Object::Replicas(spec.replicas.unwrap_or(1)),
            Native::NodeMetrics | Native::PodMetrics => {
                containers.iter().for_each(|container| add(&mut usage, &container.usage));
                Object::Usage(Arc::new((&usage).into()))
            }
            Native::Pod | Native::Node => return (key, None),
        };
        (key, Some(object))
    }
}
