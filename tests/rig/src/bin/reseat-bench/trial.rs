//! What a rebalance does to a cluster's workloads, beside the real scheduler and controllers.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use reseat_rig::{
    control_plane::ControlPlane,
    free_port,
    generate::{Recipe, Shape, objects::with},
    kubelet::is_serving,
    process::output,
    scripted::text,
};
use serde_json::{Value, json};

use crate::{
    availability::{Availability, app, settled, tally},
    cost::reseat,
};

const MOST_CYCLES: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 60)]
    nodes: usize,
    /// One cluster for each
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
    /// The binary of kubernetes-sigs/descheduler, to run on the same clusters
    #[arg(long)]
    upstream: Option<PathBuf>,
    /// Empty nodes instead, by ConsolidateNodes with moves
    #[arg(long, conflicts_with = "upstream")]
    pack: bool,
}

#[derive(Clone, Copy)]
enum Runner<'a> {
    Upstream(&'a Path),
    Evicting,
    Moving,
}

fn packing() -> Value {
    let config = json!([{"name": "ConsolidateNodes", "args": {"maxNodes": "25%"}}]);
    json!({"name": "pack", "pluginConfig": config, "plugins": {"balance": {"enabled": ["ConsolidateNodes"]}}})
}

fn rebalancing() -> Value {
    let deschedule = [
        "RemovePodsViolatingNodeTaints",
        "RemovePodsViolatingNodeAffinity",
        "RemovePodsViolatingInterPodAntiAffinity",
    ];
    let balance = [
        "RemoveDuplicates",
        "RemovePodsViolatingTopologySpreadConstraint",
        "LowNodeUtilization",
    ];
    let args = json!({
        "DefaultEvictor": {"nodeFit": true},
        "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]},
        "LowNodeUtilization": {"thresholds": {"cpu": 35}, "targetThresholds": {"cpu": 50}},
    });
    let names = [&["DefaultEvictor"][..], &deschedule, &balance].concat();
    let config = Vec::from_iter(
        names
            .iter()
            .map(|name| json!({"name": name, "args": args.get(name).unwrap_or(&json!({}))})),
    );
    let plugins = json!({"deschedule": {"enabled": deschedule}, "balance": {"enabled": balance}});
    json!({"name": "rebalance", "pluginConfig": config, "plugins": plugins})
}

fn policy(runner: Runner<'_>, packs: bool) -> Value {
    let profile = if packs { packing() } else { rebalancing() };
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    match runner {
        Runner::Moving => with(
            policy,
            json!({"reseat": {"moves": {"steer": true, "surge": true}}}),
        ),
        _ => policy,
    }
}

/// A workload and a node, with how many pods.
type Places = BTreeMap<(String, String), usize>;

/// The standard deviation of the untainted nodes' requested CPU, in percent.
fn imbalance(nodes: &[Value], pods: &[Value]) -> f64 {
    let number = |quantity: &Value| text(quantity).trim_end_matches('m').parse().unwrap_or(0.0);
    let open = nodes.iter().filter(|node| node["spec"]["taints"].is_null());
    let shares = Vec::from_iter(open.map(|node| {
        let residents = pods
            .iter()
            .filter(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"]);
        let millicores: f64 = residents
            .map(|pod| number(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]))
            .sum();
        millicores / 10.0 / number(&node["status"]["allocatable"]["cpu"])
    }));
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let usual = mean(&shares);
    mean(&Vec::from_iter(
        shares.iter().map(|share| (share - usual).powi(2)),
    ))
    .sqrt()
}

/// One single run. Returns where its plan sent the replacements.
fn cycle(plane: &ControlPlane, runner: Runner<'_>, packs: bool) -> Result<Places> {
    let policy = plane.write("policy.json", &policy(runner, packs).to_string())?;
    let command = |program: &Path, words: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(words)
            .arg(&policy)
            .arg("--kubeconfig")
            .arg(plane.path("admin.kubeconfig"));
        command
    };
    let (program, plan) = match runner {
        Runner::Upstream(program) => (program.to_owned(), Value::Null),
        _ => (
            reseat()?,
            serde_json::from_str(&output(&mut command(
                &reseat()?,
                &["plan", "-o", "json", "--policy"],
            ))?)?,
        ),
    };
    let mut run = command(
        &program,
        &["--bind-address=127.0.0.1", "--policy-config-file"],
    );
    let port = free_port();
    run.arg(format!("--secure-port={port}"));
    if matches!(runner, Runner::Moving) {
        run.arg(format!("--webhook-url=https://127.0.0.1:{port}"));
    }
    output(&mut run)?;
    let planned = plan["evictions"].as_array().into_iter().flatten();
    let place = |entry: &Value| {
        (
            text(&entry["workload"])
                .trim_start_matches("Deployment/")
                .into(),
            text(&entry["destination"]).into(),
        )
    };
    Ok(tally(planned.map(place)))
}

fn try_one(recipe: Recipe, runner: Runner<'_>, packs: bool) -> Result<String> {
    let mut plane = ControlPlane::start(recipe.objects())?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    let nodes = plane.admin.list("/api/v1/nodes")?;
    let (availability, first) = Availability::follow(&plane)?;
    let uids = |pods: &[Value]| {
        BTreeSet::from_iter(pods.iter().map(|pod| pod["metadata"]["uid"].to_string()))
    };
    let (mut pods, mut went, mut as_planned, mut has_settled) = (first.clone(), 0, 0, false);
    for _ in 0..MOST_CYCLES {
        let planned = cycle(&plane, runner, packs)?;
        let before = uids(&pods);
        pods = settled(&plane)?;
        let new = pods
            .iter()
            .filter(|pod| !before.contains(&pod["metadata"]["uid"].to_string()));
        let landed = tally(new.map(|pod| (app(pod), text(&pod["spec"]["nodeName"]).to_owned())));
        as_planned += landed
            .iter()
            .map(|(place, count)| planned.get(place).unwrap_or(&0).min(count))
            .sum::<usize>();
        let gone = before.difference(&uids(&pods)).count();
        went += gone;
        has_settled = gone == 0;
        if has_settled {
            break;
        }
    }
    let down = availability.down();
    let several_down = down.iter().find(|(_, wanted)| *wanted > 1);
    let in_use = |pods: &[Value]| {
        tally(
            pods.iter()
                .filter_map(|pod| pod["spec"]["nodeName"].as_str()),
        )
        .len()
    };
    anyhow::ensure!(
        several_down.is_none() || matches!(runner, Runner::Upstream(_)),
        "a workload of several replicas had no Ready pod: {several_down:?}"
    );
    let (name, as_planned) = match runner {
        Runner::Upstream(_) => ("Upstream", "No plan".into()),
        Runner::Evicting => ("Moves off", as_planned.to_string()),
        Runner::Moving => ("Moves on", as_planned.to_string()),
    };
    Ok(format!(
        "| {} | {name} | {went} | {as_planned} | {} | {} | {} | {:.1} to {:.1} | {} to {} | {} |",
        recipe.seed,
        down.len(),
        availability.short().len(),
        pods.iter().filter(|pod| !is_serving(pod)).count(),
        imbalance(&nodes, &first),
        imbalance(&nodes, &pods),
        in_use(&first),
        in_use(&pods),
        if has_settled { "Yes" } else { "No" },
    ))
}

pub fn compare(options: &Options) -> Result<()> {
    println!(
        "| Seed | Run | Pods that went | On the planned node | Workloads down | Workloads short | Left Pending | Imbalance | Nodes in use | Settled |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|---|---|---|");
    for seed in &options.seeds {
        let recipe = Recipe {
            shape: Shape::Deployments,
            seed: *seed,
            lean: true,
            ..Recipe::new(options.nodes)
        };
        let upstream = options.upstream.as_deref().map(Runner::Upstream);
        for runner in upstream
            .into_iter()
            .chain((!options.pack).then_some(Runner::Evicting))
            .chain([Runner::Moving])
        {
            println!(
                "{}",
                try_one(recipe, runner, options.pack).with_context(|| format!("seed {seed}"))?
            );
        }
    }
    Ok(())
}
