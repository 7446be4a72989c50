//! Small clusters and their objects, for a file or a control plane.

use super::{ControlPlane, Result, Value, json, objects, with};

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// The nodes n1 and n2, and in namespace `shop` this many old pods on n1: web-00, web-01...
pub fn shop(pods: usize) -> Vec<Value> {
    let pods = (0..pods).map(|index| objects::pod("shop", "web", &format!("web-{index:02}"), "n1"));
    [
        objects::namespace("shop"),
        objects::node("n1", "a", 4),
        objects::node("n2", "a", 4),
    ]
    .into_iter()
    .chain(pods)
    .collect()
}

/// A pod of its own ReplicaSet in `shop`, which asks for this much CPU.
pub fn sized_pod(app: &str, name: &str, node: &str, millicores: u32) -> Value {
    with(
        objects::pod("shop", app, name, node),
        json!({"spec": {"containers": objects::containers(millicores, 4 * millicores)}}),
    )
}

/// A Deployment that passes the `restricted` level, in namespace `shop`.
pub fn deployment(app: &str, replicas: u32, millicores: u32, spec: Value) -> Value {
    let mut containers = objects::containers(millicores, 4 * millicores);
    containers[0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let spec = with(
        json!({"containers": containers, "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}}),
        spec,
    );
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": spec});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app, "namespace": "shop"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}})
}

/// Waits until `shop` has exactly this many pods, all Ready, and returns them.
pub fn settled(plane: &ControlPlane, count: usize) -> Result<Vec<Value>> {
    reseat_rig::wait_within(
        std::time::Duration::from_secs(120),
        "the pods to be Ready",
        || {
            let pods = plane.admin.list("/api/v1/namespaces/shop/pods").ok()?;
            (pods.len() == count && pods.iter().all(reseat_rig::kubelet::is_serving))
                .then_some(pods)
        },
    )
}

/// Defines a kind with any contents, as a stand-in for the product that owns it.
pub fn define_kind(plane: &ControlPlane, group: &str, kind: &str, scope: &str) -> Result<()> {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]});
    plane.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec}).to_string())
}

/// How many seeded clusters a test tries: the number in this variable, or else `sample`.
pub fn seeds(variable: &str, sample: u64) -> Result<std::ops::Range<u64>> {
    Ok(0..std::env::var(variable).map_or(Ok(sample), |count| count.parse())?)
}
