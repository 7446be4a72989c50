//! `reseat run` against a real API server.

use std::{
    collections::BTreeMap,
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::RecvTimeoutError,
    time::Duration,
};

use anyhow::{Context, Result};
use reseat_rig::{control_plane::ControlPlane, generate::Recipe, process::Process};
use serde_json::{Value, json, value::RawValue};

use crate::{
    cost::{self, Cost, reseat},
    running::{CYCLE_DONE, start, wait},
    traffic,
};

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
    /// Default: all of them
    #[arg(long, value_enum)]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Single runs that evict nothing
    Starts,
    /// A cycle of each policy
    Cycles,
    /// The requests and the memory of a repeating dry run
    Traffic,
    /// The same of a run that evicts
    Evicting,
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

fn objects(options: &Options) -> Result<Box<dyn Iterator<Item = Value>>> {
    let Some(path) = &options.snapshot else {
        return Ok(Box::new(Recipe::new(options.nodes).objects()));
    };
    let mut list: BTreeMap<String, Box<RawValue>> =
        serde_json::from_reader(BufReader::new(File::open(path)?))?;
    let items: Vec<Box<RawValue>> = serde_json::from_str(
        list.remove("items")
            .context("the snapshot is no List")?
            .get(),
    )?;
    Ok(Box::new(
        items
            .into_iter()
            .filter_map(|item| serde_json::from_str(item.get()).ok()),
    ))
}

/// Has the API server write each pod again, which it does as protobuf.
fn store_pods_as_protobuf(plane: &ControlPlane) -> Result<()> {
    let names = plane.kubectl("get pods --all-namespaces --no-headers --chunk-size=0")?;
    let paths = Vec::from_iter(names.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        Some(format!(
            "/api/v1/namespaces/{}/pods/{}/status",
            words.next()?,
            words.next()?
        ))
    }));
    let admin = &plane.admin;
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(8).max(1));
        let writers = Vec::from_iter(shares.map(|share| {
            scope.spawn(move || {
                share
                    .iter()
                    .try_for_each(|path| admin.patch(path, &json!({})).map(drop))
            })
        }));
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().ok().context("a writer failed")?)
    })
}

/// The median of three single runs of a policy that evicts nothing.
fn single_run(name: &str, program: &Path, plane: &ControlPlane, policy: &Path) -> Result<Cost> {
    let mut command = Command::new(program);
    command
        .arg("--policy-config-file")
        .arg(policy)
        .arg("--kubeconfig")
        .arg(plane.path("kubeconfig"));
    command.args(["--bind-address=127.0.0.1", "--secure-port=0"]);
    let mut runs = Vec::new();
    for _ in 0..3 {
        let before = plane.api_server()?.cpu()?;
        runs.push((cost::of(&command)?, plane.api_server()?.cpu()? - before));
    }
    runs.sort_by(|a, b| a.0.wall.total_cmp(&b.0.wall));
    let (cost, server) = runs[1];
    println!(
        "  {name}: {:.2} s wall, {:.2} s of CPU, peak {:.0} MiB; the API server {server:.2?} of CPU",
        cost.wall, cost.cpu, cost.peak
    );
    Ok(cost)
}

fn single_runs(title: &str, options: &Options, plane: &ControlPlane) -> Result<()> {
    let profile = json!({"name": "idle", "plugins": {"deschedule": {"enabled": ["PodLifeTime"]}}, "pluginConfig": [
        {"name": "DefaultEvictor", "args": {"nodeFit": true}}, {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 2_000_000_000}},
    ]});
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    let policy = plane.write("idle.json", &policy.to_string())?;
    println!("a single run, {title}");
    let own = single_run("reseat", &reseat()?, plane, &policy)?;
    if let Some(upstream) = &options.upstream {
        let theirs = single_run("upstream", upstream, plane, &policy)?;
        println!(
            "  reseat takes 1/{:.1} of upstream's time, and 1/{:.1} of its CPU",
            theirs.wall / own.wall,
            theirs.cpu / own.cpu
        );
    }
    Ok(())
}

/// Beside a cache that lags, and one that does not: a pod changes ten times a second, as in a busy cluster.
fn starts(storage: &str, options: &Options, plane: &ControlPlane) -> Result<()> {
    single_runs(
        &format!("stored as {storage}, the server's cache lagging"),
        options,
        plane,
    )?;
    let pod = &plane.admin.list("/api/v1/pods?limit=1")?[0]["metadata"];
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}",
        pod["namespace"].as_str().unwrap_or_default(),
        pod["name"].as_str().unwrap_or_default()
    );
    let admin = &plane.admin;
    std::thread::scope(|scope| {
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let touched =
                    json!({"metadata": {"annotations": {"touched": jiff::Timestamp::now()}}});
                admin.patch(&path, &touched)?;
            }
            anyhow::Ok(())
        });
        single_runs(
            &format!("stored as {storage}, the server's cache current"),
            options,
            plane,
        )
    })
}

pub fn compare(options: &Options, policies: &[PathBuf]) -> Result<()> {
    let plane = ControlPlane::start(objects(options)?)?;
    let kubeconfig = plane.path("kubeconfig");
    let measures = |part| options.only.is_empty() || options.only.contains(&part);
    if measures(Part::Starts) {
        starts("JSON", options, &plane)?;
        store_pods_as_protobuf(&plane)?;
        starts("protobuf", options, &plane)?;
    }
    if measures(Part::Cycles) {
        for policy in policies {
            println!("{}", policy.display());
            let process = start(
                &reseat()?,
                &plane,
                &kubeconfig,
                policy,
                "--dry-run --descheduling-interval=1s",
            )?;
            let own = cycles("reseat", process, CYCLE_DONE, 15)?;
            if let Some(upstream) = &options.upstream {
                let process = start(
                    upstream,
                    &plane,
                    &kubeconfig,
                    policy,
                    "--dry-run --descheduling-interval=15s",
                )?;
                let theirs = cycles("upstream", process, "Number of evictions/requests", 1)?;
                println!("  reseat takes 1/{:.0} of upstream's CPU", theirs / own);
            }
        }
    }
    if measures(Part::Traffic) {
        traffic::of_dry_run(&plane, &policies[0])?;
    }
    if measures(Part::Evicting) {
        traffic::of_evicting_run(&plane, &policies[0])?;
    }
    Ok(())
}
