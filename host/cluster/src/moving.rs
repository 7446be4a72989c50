//! The changes that a move makes to pods. Each names the pod's UID, and can be made twice.

use kube::core::params::ListParams;
use reseat_engine::{
    object::{Pod, STEERING_GATE, annotation},
    record::{Mark, Request},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Failure, Permit, WriteError, Writer,
    api::REQUEST_TIMEOUT,
    request::{Endpoint, dry_run, rule},
};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn pods(pod: &Pod) -> Endpoint {
    Endpoint::new("v1", "pods", Some(&pod.template.namespace))
}

/// The failure with what to grant, if a patch was refused for lack of a right. An admission policy answers 403 too.
pub fn missing_right(failure: &Failure) -> Option<String> {
    let rights = [
        ("cannot patch resource", "", "pods, pods/status", "patch"),
        ("cannot set an ownerRef", "", "pods", "delete"),
        (
            "resource \"deployments\"",
            "apps",
            "deployments",
            "get, create, delete",
        ),
    ];
    let said = failure.to_string();
    let (_, group, resources, verbs) = rights
        .iter()
        .find(|(sign, ..)| failure.code() == Some(403) && said.contains(sign))?;
    Some(format!("{said}; {}", rule(group, resources, verbs)))
}

/// Tries the kinds of patch that steering needs as dry runs, since a pod that is gated cannot wait for a right.
pub async fn try_patches(writer: &Writer, pod: &Pod) -> Result<(), WriteError> {
    let nothing = json!({});
    for request in [
        pods(pod).strategic_patch(&pod.name, &nothing),
        pods(pod).merge_status(&pod.name, &nothing),
    ] {
        writer.write::<IgnoredAny>(dry_run(request?)?).await?;
    }
    Ok(())
}

/// Fails if admission would refuse a pod like this one for having a scheduling gate. It creates two
/// as dry runs, with and without. If both get the same answer, as without the right, nothing is known.
pub async fn try_gate(writer: &Writer, pod: &Pod) -> Result<(), WriteError> {
    let named = ListParams::default().fields(&format!("metadata.name={}", pod.name));
    let mut listed: Value = writer.read(pods(pod).list(&named)?).await?;
    let Some(mut found) = listed["items"].get_mut(0).map(Value::take) else {
        return Ok(());
    };
    let metadata = &found["metadata"];
    let mut copy = json!({"metadata": {"name": "reseat-probe", "labels": metadata["labels"], "annotations": metadata["annotations"]}});
    copy["spec"] = found["spec"].take();
    copy["spec"]["nodeName"].take();
    copy["spec"]["ephemeralContainers"].take();
    let plain = dry_run(pods(pod).create(&copy)?)?;
    copy["spec"]["schedulingGates"] = json!([{"name": STEERING_GATE}]);
    let refusal = match writer
        .write::<IgnoredAny>(dry_run(pods(pod).create(&copy)?)?)
        .await
    {
        Err(WriteError::Failed(failure)) if !failure.is_passing() => failure,
        gated => return gated.map(drop),
    };
    match (writer.write::<IgnoredAny>(plain).await, refusal) {
        (Err(WriteError::Failed(other)), refusal) if other == refusal => Ok(()),
        (
            _,
            Failure::Status {
                message, causes, ..
            },
        ) => Err(WriteError::Failed(Failure::Status {
            code: 403,
            message: format!(
                "its replacement could not be steered, as a pod with a scheduling gate is refused: {message}"
            ),
            causes,
            wait: None,
        })),
        (_, refusal) => Err(refusal.into()),
    }
}

async fn patch(permit: Permit<'_>, pod: &Pod, mut patch: Value) -> Result<(), WriteError> {
    patch["metadata"]["uid"] = json!(pod.uid);
    let request = pods(pod).strategic_patch(&pod.name, &patch)?;
    permit.send(request, REQUEST_TIMEOUT).await.map(drop)
}

/// Puts the request on the pod, or with `None` takes any off.
pub async fn set_request(
    permit: Permit<'_>,
    pod: &Pod,
    request: Option<&Request>,
) -> Result<(), WriteError> {
    let annotations = json!({annotation::MOVE_REQUEST: request.map(Request::to_string)});
    patch(
        permit,
        pod,
        json!({"metadata": {"annotations": annotations}}),
    )
    .await
}

/// Makes the Deployment the pod's controller, so that its ReplicaSet makes another while it keeps serving.
///
/// The ReplicaSet stays among the owners, so that the pod is never left without one. That reference
/// is named by its UID alone, here and in [`give_back`], so no patch can write back one that has gone.
pub async fn detach(
    permit: Permit<'_>,
    pod: &Pod,
    (name, uid): (&str, &str),
    mark: &Mark,
) -> Result<(), WriteError> {
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid, "controller": true});
    let kept =
        json!({"uid": pod.template.controller().map(|owner| &owner.uid), "controller": false});
    let metadata = json!({"annotations": {annotation::MOVE: mark.to_string()}, "ownerReferences": [deployment, kept]});
    patch(permit, pod, json!({"metadata": metadata})).await
}

/// Makes the kept ReplicaSet the pod's controller again, and removes the mark.
pub async fn give_back(permit: Permit<'_>, pod: &Pod) -> Result<(), WriteError> {
    let owners = json!([
        {"uid": pod.kept_owner().map(|owner| &owner.uid), "controller": true},
        {"$patch": "delete", "uid": pod.template.controller().map(|owner| &owner.uid)},
    ]);
    let metadata = json!({"annotations": {annotation::MOVE: null}, "ownerReferences": owners});
    patch(permit, pod, json!({"metadata": metadata})).await
}

/// Adds a ReplicaSet to a detached pod's owners.
pub async fn keep_owner(
    permit: Permit<'_>,
    pod: &Pod,
    name: &str,
    uid: &str,
) -> Result<(), WriteError> {
    let controller = json!({"uid": pod.template.controller().map(|owner| &owner.uid)});
    let kept = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": false});
    patch(
        permit,
        pod,
        json!({"metadata": {"ownerReferences": [controller, kept]}}),
    )
    .await
}

/// Makes the pod its ReplicaSet's first choice to delete, among those that are as Ready as it is.
pub async fn lower_deletion_cost(permit: Permit<'_>, pod: &Pod) -> Result<(), WriteError> {
    let lowest = (-i32::MAX).to_string();
    patch(
        permit,
        pod,
        json!({"metadata": {"annotations": {DELETION_COST: lowest}}}),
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

/// Lifts the gate, and removes the mark.
pub async fn release(permit: Permit<'_>, pod: &Pod) -> Result<(), WriteError> {
    let mut unmarked = json!({"metadata": {"annotations": {annotation::MOVE: null}}});
    if pod.awaits_steering {
        unmarked["spec"] =
            json!({"schedulingGates": [{"$patch": "delete", "name": STEERING_GATE}]});
    }
    patch(permit, pod, unmarked).await
}
