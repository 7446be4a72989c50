//! `reseat run` against a real API server.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use reqwest::Method;
use reseat_rig::{
    control_plane::ControlPlane,
    generate::{Recipe, objects},
    process::Process,
    proxy::Proxy,
};
use serde_json::{Value, json, value::RawValue};

const PATIENCE: Duration = Duration::from_secs(3600);
const CYCLE_DONE: &str = "Cycle finished";
const LISTED: [&str; 7] = [
    "/api/v1/pods",
    "/api/v1/nodes",
    "/api/v1/namespaces",
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/apis/policy/v1/poddisruptionbudgets",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
];

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1000)]
    nodes: usize,
    /// Load this JSON List instead of a generated cluster
    #[arg(long)]
    snapshot: Option<PathBuf>,
    /// The binary of kubernetes-sigs/descheduler, to run on the same cluster
    #[arg(long)]
    upstream: Option<PathBuf>,
}

fn start(
    program: &Path,
    plane: &ControlPlane,
    kubeconfig: &Path,
    policy: &Path,
    flags: &str,
) -> Result<Process> {
    let mut command = Command::new(program);
    command
        .arg("--policy-config-file")
        .arg(policy)
        .arg("--kubeconfig")
        .arg(kubeconfig);
    Process::start(
        command
            .args(["--bind-address=127.0.0.1", "--secure-port=0", "-v=1"])
            .args(flags.split(' ')),
        &plane.path("run.log"),
    )
}

fn reseat() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("reseat"))
}

fn wait(process: &mut Process, text: &str, times: usize) -> Result<()> {
    process.wait_until(PATIENCE, text, |process| process.count(text) >= times)
}

/// Lists everything that reseat does, one kind after another, and throws it away. Returns the
/// wall time, the API server's CPU time and the bytes.
fn bare_list(plane: &ControlPlane, format: &str) -> Result<(f64, f64, u64)> {
    let started = Instant::now();
    let cpu = plane.api_server()?.cpu()?;
    let mut bytes = 0;
    for path in LISTED {
        bytes += plane
            .admin
            .request(Method::GET, path)
            .header("accept", format)
            .send()?
            .error_for_status()?
            .copy_to(&mut std::io::sink())?;
    }
    Ok((
        started.elapsed().as_secs_f64(),
        (plane.api_server()?.cpu()? - cpu).as_secs_f64(),
        bytes,
    ))
}

/// Returns the CPU seconds of one cycle. The first is left out: upstream's runs on a half-filled cache.
fn cycles(name: &str, mut process: Process, done: &str, count: usize) -> Result<f64> {
    wait(&mut process, done, 1)?;
    let before = process.cpu()?;
    wait(&mut process, done, 1 + count)?;
    let cpu = (process.cpu()? - before).as_secs_f64() / count as f64;
    println!(
        "  {name}: {cpu:.3} s of CPU for a cycle, peak {:.0} MiB",
        process.memory("VmHWM")?
    );
    Ok(cpu)
}

pub fn compare(options: &Options, policies: &[PathBuf]) -> Result<()> {
    let plane = match &options.snapshot {
        None => ControlPlane::start(Recipe::new(options.nodes).objects())?,
        Some(path) => {
            let mut list: std::collections::BTreeMap<String, Box<RawValue>> =
                serde_json::from_reader(BufReader::new(File::open(path)?))?;
            let items: Vec<Box<RawValue>> = serde_json::from_str(
                list.remove("items")
                    .context("the snapshot is no List")?
                    .get(),
            )?;
            ControlPlane::start(
                items
                    .into_iter()
                    .filter_map(|item| serde_json::from_str::<Value>(item.get()).ok()),
            )?
        }
    };
    let kubeconfig = plane.path("kubeconfig");
    // The first list warms the server up.
    bare_list(&plane, "application/json")?;
    let (bare, ..) = ["application/json", "application/vnd.kubernetes.protobuf"]
        .into_iter()
        .rev()
        .try_fold((0.0, 0.0, 0), |_, format| {
            let (wall, cpu, bytes) = bare_list(&plane, format)?;
            println!(
                "bare list as {format}: {wall:.2} s, {cpu:.2} s of API server CPU, {} MB",
                bytes / 1_000_000
            );
            anyhow::Ok((wall, cpu, bytes))
        })?;
    for policy in policies {
        println!("{}", policy.display());
        let started = Instant::now();
        let server_cpu = plane.api_server()?.cpu()?;
        let mut process = start(
            &reseat()?,
            &plane,
            &kubeconfig,
            policy,
            "--dry-run --descheduling-interval=2s",
        )?;
        wait(&mut process, "Cycle started", 1)?;
        let wall = started.elapsed().as_secs_f64();
        let cpu = process.cpu()?;
        let server_cpu = plane.api_server()?.cpu()? - server_cpu;
        println!(
            "  reseat: first snapshot after {wall:.2} s, {:.2} times the bare list; CPU {cpu:.2?}, API server CPU {server_cpu:.2?}",
            wall / bare
        );
        let own = cycles("reseat", process, CYCLE_DONE, 15)?;
        if let Some(upstream) = &options.upstream {
            let process = start(
                upstream,
                &plane,
                &kubeconfig,
                policy,
                "--dry-run --descheduling-interval=15s",
            )?;
            println!(
                "  reseat takes 1/{:.0} of upstream's CPU",
                cycles("upstream", process, "Number of evictions/requests", 1)? / own
            );
        }
    }
    traffic(&plane, &policies[0])
}

fn traffic(plane: &ControlPlane, policy: &Path) -> Result<()> {
    const CHURN: usize = 100;
    let proxy = Proxy::start(plane)?;
    let kubeconfig =
        plane.kubeconfig_as("proxied", &proxy.server.url, &json!({"token": "reseat"}))?;
    let mut process = start(
        &reseat()?,
        plane,
        &kubeconfig,
        policy,
        "--dry-run --descheduling-interval=5s",
    )?;
    let mut phase = |name: &str| {
        let done = process.count(CYCLE_DONE);
        wait(&mut process, CYCLE_DONE, done + 1)?;
        let (requests, bytes) = proxy.take_traffic();
        let lists = requests
            .iter()
            .filter(|request| request.contains("limit="))
            .count();
        println!(
            "{name}: {} requests, {lists} of them lists; {} kB; peak {:.0} MiB",
            requests.len(),
            bytes / 1000,
            process.memory("VmHWM")?
        );
        anyhow::Ok(())
    };
    phase("start")?;
    phase("an idle cycle")?;
    for pod in plane.admin.list(&format!("/api/v1/pods?limit={CHURN}"))? {
        let [namespace, name] =
            ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
        plane.admin.patch(
            &format!("/api/v1/namespaces/{namespace}/pods/{name}"),
            &json!({"metadata": {"labels": {"touched": "yes"}}}),
        )?;
    }
    phase(&format!("a cycle with {CHURN} changed pods"))?;
    proxy.expire_pod_watch();
    std::thread::sleep(Duration::from_secs(2));
    phase("listing the pods again after a 410")
}

/// Before each cycle five new workloads come, which share nothing with earlier ones. Each has one pod,
/// which is evicted, replaced unless `unreplaced`, and deleted.
pub fn soak(cycles: usize, unreplaced: bool, policy: &Path) -> Result<()> {
    // In cycles. Over a second, so that the replacement's timestamp is later.
    const REPLACED_AFTER: usize = 8;
    const GONE_AFTER: usize = 11;
    let plane = ControlPlane::start(Recipe::new(100).objects())?;
    let flags = "--descheduling-interval=200ms";
    let mut process = start(&reseat()?, &plane, &plane.path("kubeconfig"), policy, flags)?;
    let pods = "/api/v1/namespaces/team-0/pods";
    for cycle in 1..=cycles {
        for index in 0..5 {
            let born = |ago: usize| (cycle > ago).then(|| format!("churn-{}-{index}", cycle - ago));
            if let Some(app) = born(0) {
                // On the tainted node, so that reseat evicts it.
                plane
                    .admin
                    .create(pods, &objects::pod("team-0", &app, &app, "node-0004"))?;
            }
            if let Some(app) = born(3) {
                plane.admin.delete(&format!("{pods}/{app}"))?;
            }
            if !unreplaced && let Some(app) = born(REPLACED_AFTER) {
                plane.admin.create(
                    pods,
                    &objects::pod("team-0", &app, &format!("{app}-next"), "node-0020"),
                )?;
            }
            if !unreplaced && let Some(app) = born(GONE_AFTER) {
                plane.admin.delete(&format!("{pods}/{app}-next"))?;
            }
        }
        let done = process.count(CYCLE_DONE);
        wait(&mut process, CYCLE_DONE, done + 1)?;
        if cycle % cycles.div_ceil(10) == 0 {
            println!(
                "after {} cycles and {} evictions: {:.1} MiB",
                done + 1,
                process.count("Evicted pod"),
                process.memory("VmRSS")?
            );
        }
    }
    Ok(())
}
