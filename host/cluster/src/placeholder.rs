//! The Deployment that controls a detached pod for a ReplicaSet that has no Deployment.

use k8s_openapi::api::apps::v1::Deployment;
use kube::core::PartialObjectMeta;
use reseat_engine::{
    base::text::Text,
    object::{Key, annotation},
    record::Record,
};
use serde_json::json;

use crate::{WriteError, Writer, request::Endpoint, state::MANAGED_BY};

fn deployments(key: &Key) -> Endpoint {
    Endpoint::new("apps/v1", "deployments", Some(&key.namespace))
}

/// Makes the record's placeholder unless it exists, and gives its UID.
///
/// It is paused and wants no pods, so it never makes a ReplicaSet. It goes with the pod's own, and takes the pod along.
pub async fn create(writer: &Writer, record: &Record, journal: &Key) -> Result<Text, WriteError> {
    let key = record.holder();
    let labels = json!({annotation::PLACEHOLDER: key.name});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": record.controller, "uid": record.controller_uid});
    // It passes the restricted Pod Security Standard, so that no warning is raised.
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container =
        json!({"name": "none", "image": "none.invalid/none:0", "securityContext": security});
    let placeholder = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {
            "name": key.name, "labels": {MANAGED_BY.0: MANAGED_BY.1},
            "annotations": {annotation::PLACEHOLDER: journal.to_string()}, "ownerReferences": [owner],
        },
        "spec": {
            "replicas": 0, "paused": true, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    let stored: PartialObjectMeta<Deployment> =
        match writer.write(deployments(&key).create(&placeholder)?).await {
            Err(error) if error.code() == Some(409) => {
                writer.read(deployments(&key).get(&key.name)?).await?
            }
            created => created?,
        };
    Ok(stored.metadata.uid.unwrap_or_default().into())
}

/// Succeeds also if it has gone.
pub async fn delete(writer: &Writer, key: &Key) -> Result<(), WriteError> {
    writer.delete(&deployments(key), &key.name).await
}
