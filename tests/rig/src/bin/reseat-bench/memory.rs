//! The peak memory of a large cluster's `run`, while real controllers replace the pods that it moves.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use reseat_rig::{
    control_plane::ControlPlane,
    free_port,
    generate::{Recipe, Shape, objects::with},
    kubelet::{Kubelet, PENDING_PODS},
    process::Process,
    wait_within,
};
use serde_json::{Value, json};

use crate::{
    cost::reseat,
    drains::{Nodes, policy_with},
    running::{CYCLE_DONE, start, wait},
    traffic::{list_again, proxied},
};

const PATIENCE: Duration = Duration::from_secs(1800);
/// For each phase.
const MOVES: usize = 200;
const DRAINED_PODS: usize = 100;

/// As its controller would leave it, which spares the server a write for each of 60,000 owners.
/// No pod lingers, since the stand-in kubelet sees only Pending ones.
fn at_rest(object: Value) -> Value {
    let count = object["spec"]["replicas"].as_u64().unwrap_or(0);
    let counts = json!({"observedGeneration": 1, "replicas": count, "readyReplicas": count, "availableReplicas": count});
    let key = |name: &str| format!("deployment.kubernetes.io/{name}");
    let quick = json!({"spec": {"terminationGracePeriodSeconds": 0}});
    let (annotations, status) = match object["kind"].as_str() {
        Some("Pod") => return with(object, quick),
        Some("ReplicaSet") => (
            json!({key("desired-replicas"): count.to_string(), key("max-replicas"): (count + count.div_ceil(4)).to_string()}),
            json!({"fullyLabeledReplicas": count}),
        ),
        Some("Deployment") => (
            json!({}),
            json!({"updatedReplicas": count, "conditions": [
                {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ]}),
        ),
        _ => return object,
    };
    let annotations = with(annotations, json!({key("revision"): "1"}));
    let rest = json!({"metadata": {"annotations": annotations}, "spec": {"template": quick}, "status": with(counts, status)});
    with(object, rest)
}

/// Until the controllers have gone through the whole cluster, and replace a pod within seconds.
fn wait_for_controllers(plane: &ControlPlane) -> Result<()> {
    let pod = &plane.admin.list("/api/v1/namespaces/team-0/pods?limit=1")?[0];
    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
    (plane.admin).delete(&format!("/api/v1/namespaces/team-0/pods/{name}"))?;
    wait_within(PATIENCE, "a replacement", || {
        std::thread::sleep(Duration::from_secs(5));
        let pods = plane.admin.list(PENDING_PODS).ok()?;
        pods.first()?["spec"]["nodeName"].as_str().map(drop)
    })?;
    wait_within(PATIENCE, "a calm API server", || {
        let cpu = || plane.api_server().ok()?.cpu().ok();
        let before = cpu()?;
        std::thread::sleep(Duration::from_secs(5));
        (cpu()? - before < Duration::from_secs(1)).then_some(())
    })
}

fn after_more_moves(phase: &str, process: &mut Process) -> Result<()> {
    let done = process.count("Move finished");
    wait(process, "Move finished", done + MOVES)?;
    println!(
        "  {phase}: {} cycles and {} moves so far; now {:.0} MiB, peak {:.0} MiB",
        process.count(CYCLE_DONE),
        process.count("Move finished"),
        process.memory("VmRSS")?,
        process.memory("VmHWM")?
    );
    Ok(())
}

pub fn measure(nodes: usize, policy: &Path) -> Result<()> {
    let recipe = Recipe {
        shape: Shape::Deployments,
        lean: true,
        ..Recipe::new(nodes)
    };
    let mut drained = Nodes::default();
    let objects = recipe.objects().inspect(|object| drained.add(object));
    let mut plane = ControlPlane::start(objects.map(at_rest))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    wait_for_controllers(&plane)?;
    let _kubelet = Kubelet::start_for_pending(&plane.admin, Duration::from_secs(2));

    let settings = json!({"moves": {"steer": true, "surge": true}, "drains": {"enabled": true}});
    let policy = policy_with(&plane, policy, &settings)?;
    let ((proxy, kubeconfig), port) = (proxied(&plane)?, free_port());
    let flags = format!(
        "--descheduling-interval=20s --secure-port={port} --webhook-url=https://127.0.0.1:{port}"
    );
    let mut process = start(&reseat()?, &plane, &kubeconfig, &policy, &flags)?;
    println!("{nodes} nodes");
    after_more_moves("rebalancing", &mut process)?;

    let mut held = drained.cordon_for(&plane.admin, DRAINED_PODS)?;
    held.retain(|pod| pod.is_held(&plane.admin));
    ensure!(!held.is_empty(), "the webhook has held no eviction");
    after_more_moves(&format!("draining {} pods", held.len()), &mut process)?;

    list_again(&proxy, &mut process)?;
    after_more_moves("listing the pods again after a 410", &mut process)
}
