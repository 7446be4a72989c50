//! Small Kubernetes objects that an API server will serve, to be adjusted by whoever needs them.

use serde_json::{Value, json};

/// The label with a node's name.
pub const HOST: &str = "kubernetes.io/hostname";
/// The label with a node's zone.
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// A JSON merge patch.
pub fn with(mut base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else {
        return patch;
    };
    for (key, value) in patch {
        base[&key] = with(base[&key].take(), value);
    }
    base
}

/// `namespace` is empty for a kind that has none.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "uid": format!("{kind}-{namespace}-{name}"), "creationTimestamp": "2020-01-01T00:00:00Z"});
    let metadata = if namespace.is_empty() {
        metadata
    } else {
        with(metadata, json!({"namespace": namespace}))
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// The name in a path of the object's kind, such as `pods`.
pub fn resource_of(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    if kind.ends_with('s') {
        format!("{kind}es")
    } else {
        format!("{kind}s")
    }
}

/// Active, with the label of its name.
pub fn namespace(name: &str) -> Value {
    with(
        object("v1", "Namespace", "", name),
        json!({"metadata": {"labels": {"kubernetes.io/metadata.name": name}}, "status": {"phase": "Active"}}),
    )
}

/// Ready, with 4 GiB of memory for each core.
pub fn node(name: &str, zone: &str, cores: u32) -> Value {
    let room =
        json!({"cpu": cores.to_string(), "memory": format!("{}Gi", 4 * cores), "pods": "110"});
    let status = json!({"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]});
    with(
        object("v1", "Node", "", name),
        json!({"metadata": {"labels": {HOST: name, ZONE: zone}}, "spec": {}, "status": status}),
    )
}

/// One container with these requests.
pub fn containers(millicores: u32, mebibytes: u32) -> Value {
    json!([{"name": "main", "image": "app:1", "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}}}])
}

/// Ready and years old, with the label `app` and a ReplicaSet of that name as its owner.
pub fn pod(namespace: &str, app: &str, name: &str, node: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": format!("ReplicaSet-{namespace}-{app}"), "controller": true});
    with(
        object("v1", "Pod", namespace, name),
        json!({
            "metadata": {"labels": {"app": app}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "priority": 0, "containers": containers(100, 64)},
            "status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z", "conditions": [{"type": "Ready", "status": "True"}]},
        }),
    )
}

/// Lets one of the app's pods go.
pub fn budget(namespace: &str, app: &str, replicas: usize) -> Value {
    let status = json!({"disruptionsAllowed": 1, "currentHealthy": replicas, "desiredHealthy": replicas - 1, "expectedPods": replicas});
    with(
        object("policy/v1", "PodDisruptionBudget", namespace, app),
        json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}, "status": status}),
    )
}

/// A hard constraint with a skew of 1.
pub fn spread(app: &str, key: &str) -> Value {
    json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": app}}})
}

/// Keeps a pod off the nodes of the app's pods.
pub fn anti_affinity(app: &str) -> Value {
    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}]}})
}

/// A required one with a single value.
pub fn node_affinity(key: &str, operator: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}})
}

/// Adds what a real pod has and planning does not read, for about 5 kB in all.
pub(super) fn with_ballast(mut pod: Value, nonce: u64) -> Value {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3});
    let env = Vec::from_iter((0..12).map(
        |index| json!({"name": format!("SETTING_{index}"), "value": format!("secret-{nonce:x}")}),
    ));
    let container = pod["spec"]["containers"][0].take();
    pod["spec"]["containers"][0] = with(
        container,
        json!({"env": env, "args": ["--password=secret-argument"], "livenessProbe": probe, "readinessProbe": probe}),
    );
    let fields = Value::from_iter((0..50).map(|index| {
        (
            format!("f:someFieldNumber{index}"),
            json!({".": {}, "f:name": {}, "f:value": {}}),
        )
    }));
    let kinds = [
        "PodReadyToStartContainers",
        "Initialized",
        "ContainersReady",
        "PodScheduled",
    ];
    let conditions = kinds.map(|kind| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": pod["metadata"]["creationTimestamp"]}));
    if let Some(known) = pod["status"]["conditions"].as_array_mut() {
        known.extend(conditions.clone());
    }
    let managed = json!([{"manager": "kubelet", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}]);
    with(
        pod,
        json!({"metadata": {"annotations": {"checksum/config": format!("secret-{nonce:064x}")}, "managedFields": managed}}),
    )
}
