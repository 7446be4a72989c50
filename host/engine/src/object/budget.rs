//! What is kept of a PodDisruptionBudget.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::meta::{CountOrPercent, Meta, Wire, below};
use crate::base::{selector::Selector, text::Text};

/// The API server refuses evictions while a budget lists more disrupted pods than this.
const MAX_DISRUPTED: usize = 2000;

/// A PodDisruptionBudget, as the Eviction API reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// Zero while the status lags behind the spec.
    pub allowed: u32,
    /// Whether a pod that is not Ready may go without using up a disruption.
    pub frees_unhealthy: bool,
    /// Whether it has the healthy pods that it wants, so that one more would let one go.
    pub is_met: bool,
    /// Whether it allows no disruption however many pods there are.
    pub forbids_all: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireBudget<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    unhealthy_pod_eviction_policy: Text,
    min_available: Option<CountOrPercent>,
    max_unavailable: Option<CountOrPercent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i64,
    current_healthy: i64,
    desired_healthy: i64,
    disrupted_pods: BTreeMap<String, IgnoredAny>,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(&[""], "metadata/generation spec"),
        below(
            &["/status"],
            "observedGeneration disruptionsAllowed disruptedPods",
        ),
        below(&["/status"], "currentHealthy desiredHealthy expectedPods"),
    ]
    .concat()
}

impl Wire for WireBudget<'_> {
    type Reduced = Budget;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Budget {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let is_usable = status.observed_generation >= metadata.generation
            && status.disrupted_pods.len() <= MAX_DISRUPTED;
        let is_healthy =
            status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
        Budget {
            is_met: is_usable && status.current_healthy >= status.desired_healthy,
            forbids_all: spec.min_available.is_some_and(|least| least.is_all())
                || spec.max_unavailable.is_some_and(|most| most.is_zero()),
            selector: spec.selector,
            allowed: if is_usable {
                u32::try_from(status.disruptions_allowed).unwrap_or(0)
            } else {
                0
            },
            frees_unhealthy: is_healthy || spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        }
    }
}
