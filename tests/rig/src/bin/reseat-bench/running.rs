//! Starting a descheduler that repeats, and following its log.

use std::{path::Path, process::Command, time::Duration};

use anyhow::Result;
use reseat_rig::{control_plane::ControlPlane, process::Process};

const PATIENCE: Duration = Duration::from_secs(3600);
pub const CYCLE_DONE: &str = "Cycle finished";

pub fn start(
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

pub fn wait(process: &mut Process, text: &str, times: usize) -> Result<()> {
    process.wait_until(PATIENCE, text, |process| process.count(text) >= times)
}

pub fn wait_for_next(process: &mut Process, text: &str) -> Result<()> {
    let seen = process.count(text);
    wait(process, text, seen + 1)
}
