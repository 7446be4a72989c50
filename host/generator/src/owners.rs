//! The Deployment and the ReplicaSet behind generated pods, so that real controllers replace them.

use serde_json::{Value, json};

use super::objects::{object, with};

const HASH: &str = "7c9d5b4f6";

/// Gives the pods of one app, which all have `spec`, to a new Deployment, and adds that and its ReplicaSet.
pub(super) fn add_deployment(objects: &mut Vec<Value>, namespace: &str, app: &str, spec: &Value) {
    let reference = |owner: &Value| {
        let metadata = &owner["metadata"];
        json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
    };
    let workload = |kind: &str, name: &str, labels: &Value| {
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec = json!({"replicas": objects.len(), "selector": {"matchLabels": labels}, "template": template});
        with(
            object("apps/v1", kind, namespace, name),
            json!({"metadata": {"labels": labels, "generation": 1}, "spec": spec}),
        )
    };
    let labels = json!({"app": app, "pod-template-hash": HASH});
    let deployment = workload("Deployment", app, &json!({"app": app}));
    let mut replica_set = workload("ReplicaSet", &format!("{app}-{HASH}"), &labels);
    replica_set["metadata"]["ownerReferences"] = reference(&deployment);
    for pod in objects.iter_mut() {
        pod["metadata"]["labels"] = labels.clone();
        pod["metadata"]["ownerReferences"] = reference(&replica_set);
    }
    objects.extend([deployment, replica_set]);
}
