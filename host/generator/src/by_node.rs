//! What some shapes have for each node.

use serde_json::{Value, json};

use super::{
    Shape,
    objects::{self, HOST, with},
};

const NAMESPACE: &str = "team-0";

pub(super) fn objects(shape: Shape, index: usize, node: &str, pods_per_node: usize) -> Vec<Value> {
    match shape {
        Shape::Tenants => tenant(&format!("tenant-{index}"), node, pods_per_node),
        Shape::LocalVolumes => replica_with_volume(&format!("store-{index}"), node),
        Shape::Fragmented if index.is_multiple_of(20) => vec![pending(
            &format!("large-{index}"),
            570 * pods_per_node as u32,
        )],
        _ => Vec::new(),
    }
}

fn tenant(name: &str, node: &str, pods: usize) -> Vec<Value> {
    let others = json!([{"key": "app", "operator": "Exists"}, {"key": "app", "operator": "NotIn", "values": [name]}]);
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchExpressions": others}});
    let spec = json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    let pod = |replica| {
        with(
            objects::pod(NAMESPACE, name, &format!("{name}-{replica}"), node),
            spec.clone(),
        )
    };
    (0..pods).map(pod).collect()
}

fn replica_with_volume(name: &str, node: &str) -> Vec<Value> {
    let term = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]});
    let volume = json!({"spec": {"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}});
    let mounts = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}});
    let mut pod = with(objects::pod(NAMESPACE, "store", name, node), mounts);
    pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    vec![
        with(objects::object("v1", "PersistentVolume", "", name), volume),
        with(
            objects::object("v1", "PersistentVolumeClaim", NAMESPACE, name),
            json!({"spec": {"volumeName": name}}),
        ),
        pod,
    ]
}

fn pending(name: &str, millicores: u32) -> Value {
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    with(
        objects::pod(NAMESPACE, name, name, ""),
        json!({"spec": {"containers": objects::containers(millicores, 1024)}, "status": {"phase": "Pending", "conditions": [unschedulable]}}),
    )
}
