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
use reseat_engine::object::Key;
use reseat_rig::{control_plane::ControlPlane, generate::Recipe, process::Process};
use serde_json::{Value, json, value::RawValue};

use crate::{
    cost::{self, Cost, reseat},
    running::{CYCLE_DONE, start, wait, wait_for_next},
    traffic, warm,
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
    /// Leave out the pods that plans of the first policy would evict, and change 100 before each cycle, not 1%
    #[arg(long)]
    settled: bool,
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
}

/// Returns the CPU seconds of one cycle, with all that comes before it. The first is left out: upstream's
/// runs on a half-filled cache.
fn cycles(
    name: &str,
    mut process: Process,
    done: &str,
    count: usize,
    change: &mut impl FnMut() -> Result<()>,
) -> Result<f64> {
    wait(&mut process, done, 1)?;
    let (before, done_before) = (process.cpu()?, process.count(done));
    for _ in 0..count {
        change()?;
        wait_for_next(&mut process, done)?;
    }
    let ran = process.count(done) - done_before;
    let cpu = (process.cpu()? - before).as_secs_f64() / ran as f64;
    println!(
        "  {name}: {cpu:.3} s of CPU for a cycle ({ran} after {count} changes), peak {:.0} MiB",
        process.memory("VmHWM")?
    );
    Ok(cpu)
}

/// Each call changes `count` pods: half get a label of their own, and those that got one last time lose it.
fn relabelling(plane: &ControlPlane, pods: &[String], count: usize) -> impl FnMut() -> Result<()> {
    let (mut rng, mut labelled) = (fastrand::Rng::with_seed(1), Vec::new());
    move || {
        let chosen = rng.choose_multiple(pods, count / 2);
        let earlier = std::mem::replace(&mut labelled, chosen.clone());
        let losing = earlier.into_iter().map(|path| (path, Value::Null));
        for (path, value) in losing.chain(chosen.into_iter().map(|path| (path, "yes".into()))) {
            (plane.admin).patch(path, &json!({"metadata": {"labels": {"touched": value}}}))?;
        }
        Ok(())
    }
}

fn key_of(object: &Value) -> Key {
    let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

/// The server, and the path of each pod.
fn load(options: &Options, policy: &Path) -> Result<(ControlPlane, Vec<String>)> {
    let mut settled = None;
    if options.settled {
        let file = tempfile::NamedTempFile::new()?;
        Recipe::new(options.nodes).write_objects(objects(options)?, &file)?;
        let cluster = settled.insert(warm::Cluster::read(file.reopen()?, policy)?);
        cluster.settle();
    }
    let mut pods = Vec::new();
    let plane = ControlPlane::start(objects(options)?.filter(|object| {
        if object["kind"] != "Pod" {
            return true;
        }
        let key = key_of(object);
        let stays = (settled.iter()).all(|cluster| cluster.store.pod_named(&key).is_some());
        let path = format!("/api/v1/namespaces/{}/pods/{}", key.namespace, key.name);
        pods.extend(stays.then_some(path));
        stays
    }))?;
    Ok((plane, pods))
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
fn store_pods_as_protobuf(plane: &ControlPlane, paths: &[String]) -> Result<()> {
    let admin = &plane.admin;
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(8).max(1));
        let writers = Vec::from_iter(shares.map(|share| {
            scope.spawn(move || {
                share.iter().try_for_each(|path| {
                    admin.patch(&format!("{path}/status"), &json!({})).map(drop)
                })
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
fn starts(storage: &str, options: &Options, plane: &ControlPlane, path: &str) -> Result<()> {
    single_runs(
        &format!("stored as {storage}, the server's cache lagging"),
        options,
        plane,
    )?;
    let admin = &plane.admin;
    std::thread::scope(|scope| {
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let touched =
                    json!({"metadata": {"annotations": {"touched": jiff::Timestamp::now()}}});
                admin.patch(path, &touched)?;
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
    let (plane, pods) = load(options, &policies[0])?;
    let kubeconfig = plane.path("kubeconfig");
    let measures = |part| options.only.is_empty() || options.only.contains(&part);
    if measures(Part::Starts) {
        starts("JSON", options, &plane, &pods[0])?;
        store_pods_as_protobuf(&plane, &pods)?;
        starts("protobuf", options, &plane, &pods[0])?;
    }
    if measures(Part::Cycles) {
        let changed = if options.settled {
            100
        } else {
            pods.len() / 100
        };
        let change = &mut relabelling(&plane, &pods, changed);
        // Long enough for the changes.
        let seconds = 1 + changed / 100;
        for policy in policies {
            println!("{}", policy.display());
            let process = start(
                &reseat()?,
                &plane,
                &kubeconfig,
                policy,
                &format!("--dry-run --descheduling-interval={seconds}s"),
            )?;
            let own = cycles("reseat", process, CYCLE_DONE, 15, change)?;
            if let Some(upstream) = &options.upstream {
                let process = start(
                    upstream,
                    &plane,
                    &kubeconfig,
                    policy,
                    "--dry-run --descheduling-interval=15s",
                )?;
                let theirs = cycles(
                    "upstream",
                    process,
                    "Number of evictions/requests",
                    1,
                    change,
                )?;
                println!("  reseat takes 1/{:.0} of upstream's CPU", theirs / own);
            }
        }
    }
    if measures(Part::Traffic) {
        traffic::of_dry_run(&plane, &policies[0])?;
    }
    Ok(())
}
