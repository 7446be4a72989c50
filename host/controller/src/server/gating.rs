//! The mutating webhook: gates an expected replacement, and lets everything else pass untouched.

use base64::{Engine, engine::general_purpose::STANDARD};
use reseat_cluster::webhook::PROBE;
use reseat_engine::{
    object::{STEERING_GATE, annotation},
    record::Mark,
};
use serde_json::{Value, json};

use crate::PendingReplacements;

/// The response to an AdmissionRequest. It never refuses.
pub async fn respond(pending: &PendingReplacements, request: &Value) -> Value {
    let object = &request["object"];
    let patch = match (
        request["kind"]["kind"].as_str(),
        controller_of_unbound(object),
    ) {
        (Some("Pod"), Some(controller)) if request["dryRun"] != true => {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            pending
                .mark_for(controller, name)
                .await
                .map(|mark| gate(object, &mark))
        }
        (Some("ConfigMap"), _) => Some(annotate(object, PROBE, "answered")),
        _ => None,
    };
    let mut response = json!({"allowed": true});
    if let Some(patch) = patch {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = STANDARD.encode(Value::from(patch).to_string()).into();
    }
    response
}

/// Its UID. The API server refuses a gate on a pod that names its node.
fn controller_of_unbound(pod: &Value) -> Option<&str> {
    if pod["spec"]["nodeName"]
        .as_str()
        .is_some_and(|node| !node.is_empty())
    {
        return None;
    }
    let mut owners = pod["metadata"]["ownerReferences"].as_array()?.iter();
    owners.find(|owner| owner["controller"] == true)?["uid"].as_str()
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn annotate(object: &Value, key: &str, value: &str) -> Vec<Value> {
    let mut annotations = object["metadata"]["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations.insert(key.into(), value.into());
    vec![add("/metadata/annotations", annotations.into())]
}

fn gate(pod: &Value, mark: &Mark) -> Vec<Value> {
    let mut gates = pod["spec"]["schedulingGates"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    gates.retain(|gate| gate["name"] != STEERING_GATE);
    gates.push(json!({"name": STEERING_GATE}));
    let mut patch = annotate(pod, annotation::MOVE, &mark.to_string());
    patch.push(add("/spec/schedulingGates", gates.into()));
    patch
}
