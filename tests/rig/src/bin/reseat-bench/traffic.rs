//! The requests and the memory of a repeating run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reseat_rig::{control_plane::ControlPlane, process::Process, proxy::Proxy};
use serde_json::json;

use crate::{
    cost::reseat,
    running::{CYCLE_DONE, start, wait, wait_for_next},
};

const CHANGED_PODS: usize = 100;
const CYCLE_STARTED: &str = "Cycle started";

pub fn proxied(plane: &ControlPlane) -> Result<(Proxy, PathBuf)> {
    let proxy = Proxy::start(plane)?;
    let kubeconfig =
        plane.kubeconfig_as("proxied", &proxy.server.url, &json!({"token": "reseat"}))?;
    Ok((proxy, kubeconfig))
}

fn report(phase: &str, proxy: &Proxy, process: &Process) -> Result<()> {
    let (requests, bytes) = proxy.take_traffic();
    println!(
        "{phase}: {} requests; {} kB; peak {:.0} MiB",
        requests.len(),
        bytes / 1000,
        process.memory("VmHWM")?
    );
    Ok(())
}

/// Returns once a cycle has begun on the new list, which none does on a stale cache.
pub fn list_again(proxy: &Proxy, process: &mut Process) -> Result<()> {
    proxy.expire_pod_watch();
    wait(process, "the watch of Pod objects broke", 1)?;
    wait_for_next(process, CYCLE_STARTED)
}

pub fn of_dry_run(plane: &ControlPlane, policy: &Path) -> Result<()> {
    let (proxy, kubeconfig) = proxied(plane)?;
    let flags = "--dry-run --descheduling-interval=5s";
    let mut process = start(&reseat()?, plane, &kubeconfig, policy, flags)?;
    for phase in ["start", "an idle cycle"] {
        wait_for_next(&mut process, CYCLE_DONE)?;
        report(phase, &proxy, &process)?;
    }
    for pod in plane
        .admin
        .list(&format!("/api/v1/pods?limit={CHANGED_PODS}"))?
    {
        let [namespace, name] =
            ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
        plane.admin.patch(
            &format!("/api/v1/namespaces/{namespace}/pods/{name}"),
            &json!({"metadata": {"labels": {"touched": "yes"}}}),
        )?;
    }
    wait_for_next(&mut process, CYCLE_DONE)?;
    let phase = format!("a cycle with {CHANGED_PODS} changed pods");
    report(&phase, &proxy, &process)?;
    list_again(&proxy, &mut process)?;
    let started = process.count(CYCLE_STARTED);
    wait(&mut process, CYCLE_DONE, started)?;
    report("listing the pods again after a 410", &proxy, &process)
}
