//! The fields of a pod that are read from JSON, and how they become a [`Pod`].

mod affinity;
mod mounts;
mod spec;
mod status;

use serde::Deserialize;
use spec::Spec;
use status::Status;

use super::{
    Pod, PodTemplate,
    meta::{Meta, below, kept_of_conditions},
};
use crate::base::{
    selector::Labels,
    text::{Shared, Text},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePod<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

/// A pod template on the wire.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePodTemplate {
    metadata: TemplateMeta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    labels: Labels,
}

impl WirePodTemplate {
    pub(super) fn reduce(self, namespace: &Text) -> PodTemplate {
        self.spec
            .pod_template(&or_default(namespace.clone()), &self.metadata.labels)
    }
}

fn or_default(namespace: Text) -> Text {
    if namespace.is_empty() {
        "default".into()
    } else {
        namespace
    }
}

/// What is kept of the pod template at `root`, and of a pod too.
pub(super) fn kept_of_template(root: &str) -> Vec<String> {
    let spec = format!("{root}/spec");
    let containers = ["containers", "initContainers"].map(|list| format!("{spec}/{list}/*"));
    [
        below(&[root], "metadata/labels"),
        below(
            &[&spec],
            "nodeName resources nodeSelector affinity tolerations topologySpreadConstraints",
        ),
        below(&[&spec], "restartPolicy hostNetwork"),
        below(
            &containers.each_ref().map(String::as_str),
            "name resources ports restartPolicy",
        ),
    ]
    .concat()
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
        kept_of_template(""),
        below(
            &["/metadata"],
            "ownerReferences creationTimestamp deletionTimestamp generation",
        ),
        below(
            &["/spec"],
            "priority priorityClassName overhead resourceClaims serviceAccountName",
        ),
        below(
            &["/spec"],
            "schedulerName schedulingGates schedulingGroup activeDeadlineSeconds os hostUsers",
        ),
        mounts::kept(),
        below(&containers, "name image resources ports restartPolicy"),
        below(
            &containers,
            "restartPolicyRules/*/action volumeMounts/*/name volumeMounts/*/readOnly",
        ),
        below(
            &["/status"],
            "phase reason qosClass startTime nominatedNodeName resize",
        ),
        below(&statuses, "resources/requests allocatedResources"),
        below(&["/status"], "resources/requests allocatedResources"),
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
        let namespace = or_default(metadata.namespace);
        let node = spec.node_name.clone();
        let awaits_steering = spec.awaits_steering();
        let traits = spec.traits(metadata.owner_references, &status);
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
