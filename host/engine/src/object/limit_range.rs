//! What is kept of a LimitRange: the sizes that it gives to new pods, and those that it refuses.

use serde::Deserialize;

use super::{
    Resources, Sizing,
    meta::{Meta, Wire, below},
    resources::Quantities,
};
use crate::base::text::Text;

/// A LimitRange's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    limits: Vec<Item>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    r#type: Text,
    min: Quantities,
    max: Quantities,
    default: Quantities,
    default_request: Quantities,
    max_limit_request_ratio: Quantities,
}

impl LimitRange {
    /// Gives each container the amounts that it does not state.
    pub fn fill_in(&self, sizing: &mut Sizing) {
        for item in self.limits.iter().filter(|item| item.r#type == "Container") {
            for container in &mut sizing.containers {
                container.edit(|stated| {
                    for (own, defaults) in [
                        (&mut stated.limits, &item.default),
                        (&mut stated.requests, &item.default_request),
                    ] {
                        for (resource, amount) in defaults {
                            own.entry(resource.clone()).or_insert(*amount);
                        }
                    }
                });
            }
        }
    }

    /// The first resource for which it refuses a pod of this size.
    pub fn broken_by(&self, sizing: &Sizing) -> Option<&Text> {
        self.limits
            .iter()
            .find_map(|item| match item.r#type.as_str() {
                "Pod" => item.broken_by(&sizing.requests(), &sizing.limits()),
                "Container" => sizing.containers.iter().find_map(|container| {
                    let stated = container.resources();
                    item.broken_by(&(&stated.requests).into(), &(&stated.limits).into())
                }),
                _ => None,
            })
    }
}

impl Item {
    fn broken_by(&self, requests: &Resources, limits: &Resources) -> Option<&Text> {
        let too_small = self.min.iter().find(|(name, least)| {
            (requests.get(name)).is_none_or(|request| request < least.amount(name))
        });
        let too_large = self
            .max
            .iter()
            .find(|(name, most)| (limits.get(name)).is_none_or(|limit| limit > most.amount(name)));
        let too_far_apart = self.max_limit_request_ratio.iter().find(|(name, ratio)| {
            let thousandths = i128::from(ratio.amount("cpu"));
            (requests.get(name).zip(limits.get(name))).is_none_or(|(request, limit)| {
                1000 * i128::from(limit) > thousandths * i128::from(request)
            })
        });
        // The API server refuses a request above the limit that the default has given it.
        let above_default = self.default.iter().find(|(name, _)| {
            (requests.get(name).zip(limits.get(name)))
                .is_some_and(|(request, limit)| request > limit)
        });
        let broken = too_small.or(too_large).or(too_far_apart).or(above_default);
        broken.map(|(name, _)| name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireLimitRange<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: LimitRange,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "limits")
}

impl Wire for WireLimitRange<'_> {
    type Reduced = LimitRange;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> LimitRange {
        self.spec
    }
}
