//! The changes that a move makes to pods. Each names the pod's UID, and can be made twice.

use reseat_engine::{
    object::{Key, Pod, STEERING_GATE, annotation},
    record::{OpenMove, Surged},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Halt, Permit, WriteError, Writer,
    api::REQUEST_TIMEOUT,
    evict::Reply,
    request::{Endpoint, dry_run, rule},
};

fn pods(pod: &Pod) -> Endpoint {
    Endpoint::new("v1", "pods", Some(&pod.template.namespace))
}

/// What to grant if [`check_rights`] is refused.
pub fn rights_needed() -> String {
    rule("", "pods, pods/status", "patch")
}

/// Tries the kinds of patch that a move needs as dry runs, since a pod that is gated cannot wait for a right.
pub async fn check_rights(writer: &Writer, pod: &Pod, steers: bool) -> Result<(), WriteError> {
    writer
        .write::<IgnoredAny>(dry_run(pods(pod).strategic_patch(&pod.name, &json!({}))?)?)
        .await?;
    if steers {
        writer
            .write::<IgnoredAny>(dry_run(pods(pod).merge_status(&pod.name, &json!({}))?)?)
            .await?;
    }
    Ok(())
}

/// Makes the Deployment the pod's controller, so that its ReplicaSet makes another while it keeps
/// serving. `None` on success. Otherwise the answer means what it would for an eviction.
pub async fn detach(
    permit: Permit<'_>,
    pod: &Pod,
    open: &OpenMove,
    surge: &Surged,
    journal: &Key,
) -> Result<Option<Reply>, Halt> {
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": open.workload.name, "uid": surge.uid, "controller": true});
    let patch = json!({"metadata": {
        "uid": pod.uid,
        "annotations": {annotation::MOVE: open.mark(journal).to_string()},
        "ownerReferences": [{"$patch": "delete", "uid": open.controller.uid}, deployment],
    }});
    let sent = async {
        permit
            .send(
                pods(pod).strategic_patch(&pod.name, &patch)?,
                REQUEST_TIMEOUT,
            )
            .await
    };
    match sent.await {
        Ok(_) => Ok(None),
        Err(WriteError::Halted(halt)) => Err(halt),
        Err(WriteError::Failed(failure)) => Ok(Some(Reply::of(failure, false))),
    }
}

/// Leaves the pod without a controller, and its ReplicaSet adopts it. A saved reference could be out of date.
pub async fn give_back(writer: &Writer, pod: &Pod) -> Result<(), WriteError> {
    let deployments = pod
        .template
        .traits
        .owners
        .iter()
        .filter(|owner| owner.kind == "Deployment");
    let removals: Vec<_> = deployments
        .map(|owner| json!({"$patch": "delete", "uid": owner.uid}))
        .collect();
    unmark(
        writer,
        pod,
        json!({"metadata": {"ownerReferences": removals}}),
    )
    .await
}

/// The scheduler tries a nominated node first, and keeps its room from pods of no higher priority.
/// A pod does without if this fails.
pub async fn nominate(writer: &Writer, pod: &Pod, node: &str) {
    let patch = json!({"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node}});
    let written = async {
        writer
            .write::<IgnoredAny>(pods(pod).merge_status(&pod.name, &patch)?)
            .await
    };
    if let Err(error) = written.await {
        tracing::warn!(pod = %pod.key(), "the pod was not nominated: {error}");
    }
}

/// Nominates the destination, if there is one, and lifts the gate.
pub async fn release(
    writer: &Writer,
    pod: &Pod,
    destination: Option<&str>,
) -> Result<(), WriteError> {
    if let Some(node) = destination {
        nominate(writer, pod, node).await;
    }
    unmark(
        writer,
        pod,
        json!({"spec": {"schedulingGates": [{"$patch": "delete", "name": STEERING_GATE}]}}),
    )
    .await
}

/// Sends the patch, and with it removes the annotation. A pod that has gone needs neither.
async fn unmark(writer: &Writer, pod: &Pod, mut patch: Value) -> Result<(), WriteError> {
    patch["metadata"]["uid"] = json!(pod.uid);
    patch["metadata"]["annotations"] = json!({annotation::MOVE: null});
    match writer
        .write::<IgnoredAny>(pods(pod).strategic_patch(&pod.name, &patch)?)
        .await
    {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}
