//! What `reseat snapshot` writes of each kind. It lists what to keep, so nothing new can leak.

use super::{
    Kind, Native, annotation, budget, claim, csi_node, deployment, desired, device_class,
    device_taint_rule, limit_range,
    meta::below,
    namespace,
    needs::{Need, Needs},
    node, pod_group, pod_wire, priority_class, quota, resource_claim, resource_slice,
    storage_capacity, storage_class, usage, volume,
};
use crate::base::pointer::{self, Projection};

fn identity() -> Vec<String> {
    below(&["/metadata"], "name namespace uid")
}

/// Keeps the fields of `kind` that the host or a plugin reads.
pub fn projection(kind: &Kind, needs: &Needs) -> Projection {
    let mut kept = identity();
    kept.extend(needs.pointers(kind).unwrap_or_default());
    if let Some(native) = Native::of(kind) {
        kept.extend(kept_of(native, needs));
    }
    Projection::new(kept)
}

/// Whether a snapshot that was taken for `captured` can answer `need`, if only by what the host itself keeps.
pub fn answers(captured: &Needs, need: Need<'_>) -> bool {
    let (native, pointers) = match need {
        Need::PodView(view) => (Native::Pod, &view.0),
        Need::NodeView(view) => (Native::Node, &view.0),
        Need::Objects(objects) if objects.kind == Native::Namespace.kind() => {
            (Native::Namespace, &objects.pointers)
        }
        _ => return captured.covers(need),
    };
    let asked = captured.pointers(&native.kind()).unwrap_or_default();
    let kept = [identity(), asked, kept_of(native, captured)].concat();
    (pointers.iter()).all(|wanted| kept.iter().any(|kept| pointer::covers(kept, wanted)))
}

fn kept_of(native: Native, needs: &Needs) -> Vec<String> {
    match native {
        Native::Pod => {
            let annotations = annotation::ALL
                .into_iter()
                .chain(needs.pod_annotations.iter().map(String::as_str));
            let asked = annotations
                .map(pointer::annotation)
                .chain(needs.pod_pointers().cloned());
            pod_wire::kept().into_iter().chain(asked).collect()
        }
        Native::Node => node::kept()
            .into_iter()
            .chain(needs.node_pointers().cloned())
            .collect(),
        Native::Namespace => namespace::kept(),
        Native::PriorityClass => priority_class::kept(),
        Native::Budget => budget::kept(),
        Native::Claim => claim::kept(),
        Native::Volume => volume::kept(),
        Native::Deployment => deployment::kept(),
        Native::Quota => quota::kept(),
        Native::StatefulSet | Native::ReplicaSet => desired::kept(),
        Native::LimitRange => limit_range::kept(),
        Native::PodGroup | Native::VolcanoPodGroup | Native::CoschedulingPodGroup => {
            pod_group::kept()
        }
        Native::CsiDriver => storage_capacity::kept_of_driver(),
        Native::StorageCapacity => storage_capacity::kept(),
        Native::DeviceTaintRule => device_taint_rule::kept(),
        Native::CsiNode => csi_node::kept(),
        Native::StorageClass => storage_class::kept(),
        Native::DeviceClass => device_class::kept(),
        Native::ResourceSlice => resource_slice::kept(),
        Native::ResourceClaim | Native::ResourceClaimTemplate => resource_claim::kept(),
        Native::NodeMetrics | Native::PodMetrics => usage::kept(),
        // It is written from Prometheus' answers, and never copied.
        Native::UsageSeries => Vec::new(),
    }
}
