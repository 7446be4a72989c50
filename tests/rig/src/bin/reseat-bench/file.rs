//! Each stage of planning from a file, measured in this process.

use std::{
    cell::RefCell,
    fs::File,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use nix::time::ClockId;
use reseat_engine::{
    gate::{Context, GateView},
    plan::{self, Plugins, Run},
    policy::Draft,
    snapshot::{self, Snapshot},
};
use reseat_rig::process::memory;
use reseat_sandbox::Sandbox;

use crate::cost;

/// The quickest of this many cycles is reported, being the least disturbed.
const CYCLES: usize = 9;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu: Duration,
    wall: Duration,
    /// The process's peak so far, in MiB.
    peak: f64,
}

pub fn costed<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    let cpu = || {
        ClockId::CLOCK_PROCESS_CPUTIME_ID
            .now()
            .map(Duration::from)
            .unwrap_or_default()
    };
    let cpu_before = cpu();
    let started = Instant::now();
    let value = work();
    (
        value,
        Cost {
            cpu: cpu() - cpu_before,
            wall: started.elapsed(),
            peak: memory("self", "VmHWM").unwrap_or(f64::NAN),
        },
    )
}

struct Metered<'a>(&'a Sandbox, RefCell<Vec<Cost>>);

impl Plugins for Metered<'_> {
    fn run(&self, view: GateView) -> (GateView, Run) {
        let (result, cost) = costed(|| self.0.run(view));
        self.1.borrow_mut().push(cost);
        result
    }
}

fn whole_plan(path: &Path, policy: &Path) -> Result<()> {
    let hashing = cost::least_of(5, Command::new("md5sum").arg(path))?;
    let plan = cost::least_of(
        5,
        Command::new(cost::reseat()?)
            .arg("plan")
            .arg("--snapshot")
            .arg(path)
            .arg("--policy")
            .arg(policy),
    )?;
    println!(
        "plan of {} MB: {:.2} s of CPU, {:.1} times md5sum's; {:.2} s wall; peak {:.0} MiB",
        path.metadata()?.len() / 1_000_000,
        plan.cpu,
        plan.cpu / hashing.cpu,
        plan.wall,
        plan.peak
    );
    Ok(())
}

pub fn measure(path: &Path, policy: &Path) -> Result<()> {
    whole_plan(path, policy)?;
    let (started, start_cost) = costed(|| {
        let sandbox = Sandbox::new(None)?;
        anyhow::Ok((
            Arc::new(Draft::read("the policy", File::open(policy)?)?.compile(&sandbox)?),
            sandbox,
        ))
    });
    let (policy, sandbox) = started?;
    let (read, load_cost) = costed(|| {
        anyhow::Ok(snapshot::read(
            "the snapshot",
            File::open(path)?,
            &policy.needs,
        )?)
    });
    let (mut store, header) = read?;
    let context = Context {
        now: header.taken_at.unwrap_or_else(jiff::Timestamp::now),
        ..Context::default()
    };
    let cycles = (0..CYCLES).map(|_| {
        let metered = Metered(&sandbox, RefCell::default());
        // A copy keeps nothing of earlier snapshots.
        store = store.clone();
        let (plan, cost) = costed(|| {
            plan::plan(
                &Arc::new(Snapshot::new(&store, header.clone())),
                &policy,
                &context,
                &metered,
            )
        });
        let title = format!(
            "{} nodes, {} pods, {} evictions, {} refused",
            plan.snapshot.nodes.len(),
            plan.snapshot.pods.len(),
            plan.evictions.len(),
            plan.refused.len()
        );
        (cost, title, plan.runs, metered.1.take())
    });
    let (cycle, title, runs, costs) = cycles
        .min_by_key(|(cost, ..)| cost.cpu)
        .context("no cycle ran")?;
    let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
    let peak = memory("self", "VmHWM")?;
    ensure!(
        runs.iter().all(|run| run.failure.is_none()),
        "a plugin failed: {:?}",
        runs.iter().find_map(|run| run.failure.as_ref())
    );
    let row = |name: &str, cost: Cost| {
        println!(
            "  {name:<46} {:>9.1} {:>9.1} {:>9.1}",
            milliseconds(cost.cpu),
            milliseconds(cost.wall),
            cost.peak
        )
    };
    println!("{title:<48}    CPU ms   wall ms  peak MiB");
    row("start: built-ins and policy", start_cost);
    row("loading", load_cost);
    row("cycle", Cost { peak, ..cycle });
    let in_plugins = costs.iter().fold(Cost::default(), |sum, cost| Cost {
        cpu: sum.cpu + cost.cpu,
        wall: sum.wall + cost.wall,
        peak,
    });
    row(
        "  indexes and looking ahead",
        Cost {
            cpu: cycle.cpu.saturating_sub(in_plugins.cpu),
            wall: cycle.wall.saturating_sub(in_plugins.wall),
            peak,
        },
    );
    // The gate runs inside the strategies' calls, without waiting, so its wall time stands for its CPU time.
    let gate = runs.iter().map(|run| run.gate_time).sum();
    row(
        "  the gate",
        Cost {
            cpu: gate,
            wall: gate,
            peak,
        },
    );
    println!("    each strategy, with its own memory:");
    for (run, cost) in runs.iter().zip(costs) {
        let own = Cost {
            cpu: cost.cpu.saturating_sub(run.gate_time),
            wall: cost.wall.saturating_sub(run.gate_time),
            peak: run.memory as f64 / f64::from(1 << 20),
        };
        row(&format!("  {}", policy.slots[run.slot].plugin), own);
    }
    Ok(())
}
