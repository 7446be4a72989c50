//! What is kept of a PodGroup: Kubernetes' own, Volcano's, or that of the coscheduling plugin.

use serde::Deserialize;
use serde_json::Value;

use super::meta::{Meta, Wire, below};

/// What binds the pods of a PodGroup together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodGroup {
    /// Whether they can only be disrupted together.
    pub is_disrupted_whole: bool,
    /// How many must have room before any is scheduled, if it says so.
    pub min_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePodGroup<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    disruption_mode: Value,
    scheduling_policy: Value,
    min_member: Option<u32>,
}

pub(super) fn kept() -> Vec<String> {
    below(&["/spec"], "disruptionMode schedulingPolicy minMember")
}

impl Wire for WirePodGroup<'_> {
    type Reduced = PodGroup;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    /// A mode that is not known to spare the other pods does not. v1alpha2 has a word in place of the union.
    fn reduce(self) -> PodGroup {
        let Spec {
            disruption_mode: mode,
            scheduling_policy: policy,
            min_member,
        } = self.spec;
        let of_gang = (policy["gang"]["minCount"].as_u64()).and_then(|count| count.try_into().ok());
        PodGroup {
            is_disrupted_whole: !(mode.is_null() || mode == "Pod" || mode.get("single").is_some()),
            min_count: (min_member.or(of_gang)).or(policy.get("basic").map(|_| 1)),
        }
    }
}
