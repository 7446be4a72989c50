//! The fields of a pod that are read from JSON, and how they become a [`Pod`].

mod affinity;
mod mounts;
mod spec;
mod status;

use serde::Deserialize;
use spec::Spec;
use status::Status;

use super::{
    Pod,
    meta::{Meta, below, kept_of_conditions},
};
use crate::base::{pointer, selector::Labels, text::Shared};

/// The Vertical Pod Autoscaler marks the pods that it sizes, and will size their replacements too.
const SIZED_BY_AUTOSCALER: &str = "vpaObservedContainers";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePod<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

pub(super) fn kept() -> Vec<String> {
    let containers = [
        "/spec/containers/*",
        "/spec/initContainers/*",
        "/spec/ephemeralContainers/*",
    ];
    let statuses = [
        "/status/containerStatuses/*",
        "/status/initContainerStatuses/*",
        "/status/ephemeralContainerStatuses/*",
    ];
    [
        below(
            &["/metadata"],
            "labels ownerReferences creationTimestamp deletionTimestamp generation",
        ),
        below(
            &["/spec"],
            "nodeName priority overhead resources nodeSelector affinity tolerations",
        ),
        below(
            &["/spec"],
            "topologySpreadConstraints resourceClaims serviceAccountName",
        ),
        below(&["/spec"], "schedulerName hostNetwork schedulingGates"),
        mounts::kept(),
        below(&containers, "name image resources ports restartPolicy"),
        below(
            &["/status"],
            "phase reason qosClass startTime nominatedNodeName resize",
        ),
        below(&statuses, "resources/requests allocatedResources"),
        vec![pointer::annotation(SIZED_BY_AUTOSCALER)],
        below(
            &statuses,
            "name restartCount state/waiting/reason state/running",
        ),
        below(
            &statuses,
            "state/terminated/reason state/terminated/exitCode",
        ),
        kept_of_conditions(),
    ]
    .concat()
}

impl WirePod<'_> {
    pub(super) fn reduce(self, annotations: &[String], fields: Labels) -> Pod {
        let Self {
            metadata,
            mut spec,
            status,
        } = self;
        let kept = annotations.iter().filter_map(|key| {
            metadata
                .annotation(key)
                .map(|value| (key.as_str().into(), value))
        });
        let annotations = Shared::new(kept.collect());
        let has_changed =
            metadata.generation > 1 && metadata.annotation(SIZED_BY_AUTOSCALER).is_none();
        let namespace = if metadata.namespace.is_empty() {
            "default".into()
        } else {
            metadata.namespace
        };
        let node = spec.node_name.clone();
        let awaits_steering = spec.awaits_steering();
        let traits = spec.traits(metadata.owner_references, &status, has_changed);
        let template = spec.template(namespace, metadata.labels, traits);
        Pod {
            name: (*metadata.name).into(),
            uid: metadata.uid,
            node,
            template: Shared::new(template),
            created: metadata.creation_timestamp.map_or(i64::MAX, |time| time.0),
            started: status.start_time.map(|time| time.0),
            finished: status.phase == "Succeeded" || status.phase == "Failed",
            ready: status.conditions.say_ready(),
            terminating: metadata.deletion_timestamp.is_some(),
            awaits_steering,
            statuses: Shared::new(status.containers()),
            phase: status.phase,
            reason: status.reason,
            nominated: status.nominated_node_name,
            conditions: status.conditions,
            annotations,
            fields: Shared::new(fields),
        }
    }
}
