//! Running reseat against a control plane.

use std::{fs, os::unix::fs::symlink, process::Command};

use anyhow::{Context, ensure};
use reseat_rig::free_port;

use super::{ControlPlane, Process, Ran, Result, Value, json, reseat};

pub const CYCLE: &str = "Cycle finished";

/// What tests do with reseat on a control plane. It runs in the plane's folder, so `kubeconfig` is found.
pub trait Live {
    fn reseat(&self, words: &str) -> Command;
    /// `reseat run` with this policy in the file `policy`, on a free loopback port.
    fn run_command(&self, policy: &Value, flags: &str) -> Result<Command>;
    fn spawn(&self, command: &mut Command) -> Result<Process>;

    fn run_once(&self, policy: &Value, flags: &str) -> Result<Ran> {
        Ran::of(&mut self.run_command(policy, flags)?)
    }

    fn run_for_good(&self, policy: &Value, flags: &str) -> Result<Process> {
        self.spawn(
            &mut self.run_command(policy, &format!("--descheduling-interval=300ms {flags}"))?,
        )
    }
}

impl Live for ControlPlane {
    fn reseat(&self, words: &str) -> Command {
        reseat(&self.path(""), words)
    }

    fn run_command(&self, policy: &Value, flags: &str) -> Result<Command> {
        put_policy(self, &policy.to_string())?;
        Ok(self.reseat(&format!(
            "--policy-config-file=policy --bind-address=127.0.0.1 --secure-port={} {flags}",
            free_port()
        )))
    }

    fn spawn(&self, command: &mut Command) -> Result<Process> {
        Process::start(command, &self.path(&format!("reseat-{}.log", free_port())))
    }
}

/// Swaps a file as a ConfigMap volume does: it is a link through a link to a folder.
pub fn put_in_volume(plane: &ControlPlane, name: &str, contents: &[u8]) -> Result<()> {
    let folder = tempfile::TempDir::new_in(plane.path(""))?.keep();
    fs::write(folder.join(name), contents)?;
    let data = format!("..{name}");
    symlink(folder, plane.path("..data_tmp"))?;
    fs::rename(plane.path("..data_tmp"), plane.path(&data))?;
    if !plane.path(name).is_symlink() {
        symlink(format!("{data}/{name}"), plane.path(name))?;
    }
    Ok(())
}

pub fn put_policy(plane: &ControlPlane, text: &str) -> Result<()> {
    put_in_volume(plane, "policy", text.as_bytes())
}

/// Waits for this many further cycles, the first of which may have begun already.
pub fn more_cycles(process: &mut Process, cycles: usize) -> Result<()> {
    process.wait_for(CYCLE, process.count(CYCLE) + cycles)
}

/// `https://127.0.0.1:PORT` of a running reseat.
pub fn address(process: &mut Process) -> Result<String> {
    process.wait_for("serving on ", 1)?;
    let log = process.log();
    Ok(log
        .split("serving on ")
        .nth(1)
        .and_then(|rest| rest.split(['\n', '"']).next())
        .context("no address")?
        .into())
}

/// The status code and body of a GET.
pub fn fetch(url: &str) -> Result<(u16, String)> {
    let reply = reseat_rig::client()?.get(url).send()?;
    Ok((reply.status().as_u16(), reply.text()?))
}

/// Puts a new token of a service account in the file `token`, which `kubeconfig` then uses.
pub fn act_as(
    plane: &ControlPlane,
    namespace: &str,
    account: &str,
    token_flags: &str,
) -> Result<()> {
    let token = plane.kubectl(&format!(
        "create token {account} -n {namespace} {token_flags}"
    ))?;
    ensure!(!token.is_empty(), "no token");
    plane
        .kubeconfig_as(
            "kubeconfig",
            &plane.admin.url,
            &json!({"tokenFile": plane.write("token", token.trim())?}),
        )
        .map(drop)
}
