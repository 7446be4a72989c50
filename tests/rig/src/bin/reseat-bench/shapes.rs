//! Whole commands on unkind clusters, each at two sizes ten times apart.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};
use reseat_rig::generate::{Recipe, Shape};
use serde_json::{Value, json};

use crate::cost::{self, Cost};

/// How much more the larger size may take.
const MOST_CPU_GROWTH: f64 = 15.0;
const MOST_MEMORY_GROWTH: f64 = 10.0;
/// A command of the benchmark's own.
const OPEN_MOVES: &str = "open-moves";
/// The one command that takes no policy.
const ADVISE: &str = "advise";

struct Case {
    name: &'static str,
    shape: Shape,
    /// Of the smaller size.
    nodes: usize,
    command: &'static str,
    /// `None` for the benchmark's policy.
    policy: Option<Value>,
    has_usage: bool,
}

fn only(point: &str, plugin: &str, args: Value, settings: Value) -> Option<Value> {
    let profile = json!({"name": "only", "pluginConfig": [{"name": plugin, "args": args}], "plugins": {point: {"enabled": [plugin]}}});
    Some(
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], "reseat": settings}),
    )
}

fn cases() -> Vec<Case> {
    let fit = || json!({"nodeFit": true});
    let steer = || json!({"moves": {"steer": true}});
    let renew = || {
        only(
            "deschedule",
            "PodLifeTime",
            json!({"maxPodLifeTimeSeconds": 1}),
            json!({}),
        )
    };
    let relieve = |settings| {
        only(
            "balance",
            "LowNodeUtilization",
            json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 45}}),
            settings,
        )
    };
    let rule = json!({"expression": "pod.spec.containers.exists(c, c.image.endsWith(':latest'))"});
    let case = |name, shape, nodes, command, policy| Case {
        name,
        shape,
        nodes,
        command,
        policy,
        has_usage: false,
    };
    let by_usage = |name, nodes, command, policy| Case {
        has_usage: true,
        ..case(name, Shape::Deployments, nodes, command, policy)
    };
    let steered = |plugin| only("balance", plugin, json!({}), steer());
    vec![
        case("typical", Shape::Typical, 500, "plan", None),
        case("unique-pods", Shape::UniquePods, 500, "plan", None),
        case("one-deployment", Shape::OneDeployment, 500, "plan", None),
        case("many-budgets", Shape::ManyBudgets, 500, "plan", None),
        case("full", Shape::Full, 500, "plan", None),
        case("tenants", Shape::Tenants, 100, "plan", None),
        case("renew-all", Shape::Typical, 100, "simulate", renew()),
        case(
            "renew-apart",
            Shape::OneDeployment,
            100,
            "simulate",
            renew(),
        ),
        case(
            "local-volumes",
            Shape::LocalVolumes,
            100,
            "explain team-0/StatefulSet/store",
            None,
        ),
        case("move-half", Shape::Lopsided, 100, "plan", relieve(fit())),
        case(
            "packing",
            Shape::Typical,
            100,
            "plan",
            steered("ConsolidateNodes"),
        ),
        case(
            "making-room",
            Shape::Fragmented,
            500,
            "plan",
            steered("MakeRoomForPendingPods"),
        ),
        by_usage("hot-nodes", 500, "plan", steered("RelieveHotNodes")),
        by_usage("packing-by-usage", 500, "plan", steered("ConsolidateNodes")),
        by_usage(ADVISE, 500, ADVISE, None),
        case(
            "rule",
            Shape::Typical,
            500,
            "plan",
            only("deschedule", "RemovePodsMatching", rule, json!({})),
        ),
        case(
            OPEN_MOVES,
            Shape::Lopsided,
            100,
            OPEN_MOVES,
            relieve(steer()),
        ),
    ]
}

impl Case {
    fn measure(&self, nodes: usize, folder: &Path, default_policy: &Path) -> Result<Cost> {
        let snapshot = folder.join(format!("{}-{nodes}.json", self.name));
        Recipe {
            shape: self.shape,
            lean: true,
            usage: self.has_usage,
            // Usage follows the time of day, and the work of a plan with it.
            now: Recipe::NOW,
            ..Recipe::new(nodes)
        }
        .write(File::create(&snapshot)?)?;
        let policy = folder.join(format!("{}.yaml", self.name));
        match &self.policy {
            Some(own) => fs::write(&policy, own.to_string())?,
            None => fs::write(&policy, fs::read(default_policy)?)?,
        }
        let mut command = Command::new(if self.command == OPEN_MOVES {
            std::env::current_exe()?
        } else {
            cost::reseat()?
        });
        command
            .args(self.command.split(' '))
            .arg("--snapshot")
            .arg(snapshot);
        if self.command != ADVISE {
            command.arg("--policy").arg(policy);
        }
        cost::least_of(3, &command)
    }
}

#[derive(Default, clap::Args)]
pub struct Options {
    /// Default: all
    names: Vec<String>,
    /// Leave the clusters and policies in this folder
    #[arg(long)]
    keep: Option<std::path::PathBuf>,
}

/// Fails if a plugin passes its default limits, or a cost grows too fast.
pub fn measure(options: &Options, policy: &Path) -> Result<()> {
    let scratch = tempfile::TempDir::new()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    let mut too_steep = Vec::new();
    println!(
        "{:<16} {:>12} {:>26} {:>22}",
        "", "nodes", "CPU ms", "peak MiB"
    );
    for case in cases() {
        if !options.names.is_empty() && !options.names.iter().any(|name| name == case.name) {
            continue;
        }
        let small = case.measure(case.nodes, folder, policy)?;
        let large = case.measure(10 * case.nodes, folder, policy)?;
        let growth =
            |small: f64, large: f64| format!("{small:.0} {large:.0} (x{:.1})", large / small);
        let sizes = format!("{} {}", case.nodes, 10 * case.nodes);
        println!(
            "{:<16} {sizes:>12} {:>26} {:>22}",
            case.name,
            growth(1e3 * small.cpu, 1e3 * large.cpu),
            growth(small.peak, large.peak)
        );
        if large.cpu > MOST_CPU_GROWTH * small.cpu || large.peak > MOST_MEMORY_GROWTH * small.peak {
            too_steep.push(case.name);
        }
    }
    ensure!(too_steep.is_empty(), "these grow too fast: {too_steep:?}");
    Ok(())
}
