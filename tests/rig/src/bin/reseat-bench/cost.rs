//! What one run of a program takes.

use std::{
    ffi::OsString,
    path::PathBuf,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use reseat_rig::process::output;

/// In seconds and MiB.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    pub peak: f64,
}

/// The binary that was built beside the benchmark.
pub fn reseat() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("reseat"))
}

/// Runs it from a small process of its own, since the kernel reports a peak only over all children.
pub fn of(command: &Command) -> Result<Cost> {
    let mut wrapper = Command::new(std::env::current_exe()?);
    wrapper
        .args(["cost", "--"])
        .arg(command.get_program())
        .args(command.get_args());
    let [cpu, wall, peak] = serde_json::from_str(&output(&mut wrapper)?)?;
    Ok(Cost { cpu, wall, peak })
}

/// The run with the least CPU time, which was the least disturbed.
pub fn least_of(runs: usize, command: &Command) -> Result<Cost> {
    let costs = (0..runs).map(|_| of(command)).collect::<Result<Vec<_>>>()?;
    costs
        .into_iter()
        .min_by(|a, b| a.cpu.total_cmp(&b.cpu))
        .context("no run")
}

/// What that process does.
pub fn run_and_print(words: &[OsString]) -> Result<()> {
    let (program, args) = words.split_first().context("no program")?;
    let started = Instant::now();
    let status = Command::new(program)
        .args(args)
        .stdout(Stdio::null())
        .status()?;
    let wall = started.elapsed().as_secs_f64();
    ensure!(status.success(), "{words:?} ended with {status}");
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    println!("{:?}", [cpu, wall, usage.max_rss() as f64 / 1024.0]);
    Ok(())
}
