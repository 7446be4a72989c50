//! A child process with its output in a file. Dropping it kills it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::wait_within;

/// Is killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// With stdout and stderr in the file `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::create(log)?;
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn();
        Ok(Self {
            child: child.with_context(|| {
                format!(
                    "cannot start {:?}; `make test` installs it",
                    command.get_program()
                )
            })?,
            log: log.into(),
        })
    }

    /// Its output so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// How often the log has `text`.
    pub fn count(&self, text: &str) -> usize {
        self.log().matches(text).count()
    }

    /// Waits until `probe` holds, and fails with the log if the process ends first.
    pub fn wait_until(
        &mut self,
        limit: Duration,
        what: &str,
        mut probe: impl FnMut(&Self) -> bool,
    ) -> Result<()> {
        let held = wait_within(limit, what, || {
            let ended = matches!(self.child.try_wait(), Ok(Some(_)));
            Some(probe(self)).filter(|held| *held || ended)
        });
        let log = self.log();
        ensure!(
            held.unwrap_or(false),
            "never saw {what}. The log ends:\n{}",
            &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]
        );
        Ok(())
    }

    /// Waits until the log has `text` at least this many times.
    pub fn wait_for(&mut self, text: &str, times: usize) -> Result<()> {
        self.wait_until(Duration::from_secs(120), text, |process| {
            process.count(text) >= times
        })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Without waiting.
    pub fn has_ended(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(_)))
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.child.id().try_into()?), signal)?)
    }

    /// Waits for its end. `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        Ok(
            wait_within(Duration::from_secs(120), "the process to end", || {
                self.child.try_wait().ok()?
            })?
            .code(),
        )
    }

    /// User and system time so far.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(
            nix::time::ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id().try_into()?))?
                .now()?
                .into(),
        )
    }

    /// `VmRSS` or `VmHWM`, in MiB.
    pub fn memory(&self, field: &str) -> Result<f64> {
        memory(&self.child.id().to_string(), field)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A field of `/proc/PROCESS/status`, in MiB.
pub fn memory(process: &str, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .context("no such field")?;
    Ok(line
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse::<f64>()?
        / 1024.0)
}

/// Runs a command to its end, and returns its stdout. Anything but success is an error.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command
        .output()
        .with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let stdout = String::from_utf8(done.stdout)?;
    let stderr = String::from_utf8_lossy(&done.stderr);
    ensure!(
        done.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    Ok(stdout)
}
