//! What `reseat snapshot` writes of each kind. It lists what to keep, so nothing new can leak.

use crate::{
    needs::Needs,
    object::{Kind, Namespace, Native, annotation},
    pointer::{self, Projection},
};

fn below(parents: &[&str], fields: &str) -> Vec<String> {
    parents.iter().flat_map(|parent| fields.split_whitespace().map(move |field| format!("{parent}/{field}"))).collect()
}

/// Keeps the fields of `kind` that the host or a plugin reads.
pub fn projection(kind: &Kind, needs: &Needs) -> Projection {
    let mut kept = below(&["/metadata"], "name namespace uid");
    let conditions = below(&["/status/conditions/*"], "type status reason lastTransitionTime");
    kept.extend(match Native::of(kind) {
        Some(Native::Pod) => {
            let annotations = annotation::ALL.into_iter().chain(needs.pod_annotations.iter().map(String::as_str));
            [
                below(&["/metadata"], "labels ownerReferences creationTimestamp deletionTimestamp"),
                below(
                    &["/spec"],
                    "nodeName priority overhead resources nodeSelector affinity tolerations topologySpreadConstraints \
                     resourceClaims/*/name serviceAccountName schedulerName hostNetwork",
                ),
                below(&["/spec/volumes/*"], "name hostPath/type emptyDir persistentVolumeClaim"),
                below(
                    &["/spec/containers/*", "/spec/initContainers/*", "/spec/ephemeralContainers/*"],
                    "name image resources ports restartPolicy",
                ),
                below(&["/status"], "phase reason qosClass startTime"),
                below(
                    &["/status/containerStatuses/*", "/status/initContainerStatuses/*", "/status/ephemeralContainerStatuses/*"],
                    "name restartCount state/waiting/reason state/running state/terminated/reason state/terminated/exitCode",
                ),
                conditions,
                annotations.map(pointer::annotation).collect(),
                needs.pod_fields.iter().cloned().collect(),
            ]
            .concat()
        }
        Some(Native::Node) => [
            below(&[""], "metadata/labels metadata/creationTimestamp spec/taints spec/unschedulable status/capacity status/allocatable"),
            conditions,
            needs.node_fields.iter().cloned().collect(),
        ]
        .concat(),
        Some(Native::Namespace) => vec!["/metadata/labels".into(), pointer::annotation(Namespace::PAUSE)],
        Some(Native::PriorityClass) => below(&[""], "value"),
        Some(Native::Budget) => [
            below(&[""], "metadata/generation spec"),
            below(&["/status"], "observedGeneration disruptionsAllowed currentHealthy desiredHealthy expectedPods disruptedPods"),
        ]
        .concat(),
        Some(Native::Claim) => below(&["/spec"], "storageClassName volumeName"),
        Some(Native::Volume) => below(&["/spec"], "nodeAffinity"),
        Some(Native::Deployment | Native::StatefulSet) => below(&["/spec"], "replicas"),
        Some(Native::NodeMetrics | Native::PodMetrics) => below(&[""], "usage containers"),
        None => Vec::new(),
    });
    Projection::new(kept.into_iter().chain(needs.pointers(kind).unwrap_or_default()))
}
