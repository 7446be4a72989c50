//! What is kept of a ResourceQuota.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    Resources, Template,
    meta::{Meta, Wire, below},
    resources::Quantities,
};
use crate::base::text::Text;

/// What a namespace's quota has left. A quota with scopes is kept as one without bounds, since it
/// may not apply to a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    left: Resources,
}

impl Quota {
    /// The first of its resources that further pods of these templates would exceed.
    pub fn exceeded_by(&self, pods: &[&Template]) -> Option<&Text> {
        let exceeded = self.left.0.iter().find(|(resource, left)| {
            let needed = pods
                .iter()
                .fold(0i64, |sum, pod| sum.saturating_add(usage(pod, resource)));
            needed > 0 && needed > *left
        });
        exceeded.map(|(resource, _)| resource)
    }
}

fn usage(pod: &Template, resource: &str) -> i64 {
    match resource {
        "pods" | "count/pods" => 1,
        "limits.cpu" => pod.traits.limits.cpu,
        "limits.memory" => pod.traits.limits.memory,
        _ => pod
            .traits
            .requests
            .get(&resource.trim_start_matches("requests.").into())
            .unwrap_or(0),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireQuota<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scopes: Vec<IgnoredAny>,
    scope_selector: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    hard: Quantities,
    used: Quantities,
}

pub(super) fn kept() -> Vec<String> {
    below(
        &[""],
        "spec/scopes spec/scopeSelector status/hard status/used",
    )
}

impl Wire for WireQuota<'_> {
    type Reduced = Quota;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Quota {
        if !self.spec.scopes.is_empty() || self.spec.scope_selector.is_some() {
            return Quota {
                left: Resources::default(),
            };
        }
        let left = self.status.hard.iter().map(|(resource, hard)| {
            let unit = resource
                .trim_start_matches("requests.")
                .trim_start_matches("limits.");
            let used = self
                .status
                .used
                .get(resource)
                .map_or(0, |used| used.amount(unit));
            (resource.clone(), hard.amount(unit).saturating_sub(used))
        });
        Quota {
            left: Resources(left.collect()),
        }
    }
}
