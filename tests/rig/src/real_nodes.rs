//! A control plane with two nodes that run containers, contained by the scripts in `nodes/`.

use std::{fs, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::{Process, output};

/// What `nodes/start` exits with on a machine that cannot make the namespaces.
const UNSUPPORTED: i32 = 77;

/// The nodes n1 and n2, with the images `reseat` and `busybox:1`. Everything ends when it is dropped.
pub struct RealNodes {
    /// Of the first process inside.
    init: String,
    _running: Process,
    home: TempDir,
}

/// How an attempt to start them ends, short of a fault.
pub enum Attempt {
    /// They are Ready.
    Started(RealNodes),
    /// With the reason.
    Unsupported(String),
}

fn last_lines_of_logs(home: &Path) -> String {
    let mut tail = Command::new("sh");
    output(tail.args(["-c", "tail -n 5 *.log"]).current_dir(home)).unwrap_or_default()
}

impl RealNodes {
    /// `home` has the files of a release under `dist`.
    pub fn start(home: TempDir) -> Result<Attempt> {
        let pair = rcgen::generate_simple_self_signed(["10.96.0.1".to_owned()])?;
        fs::write(home.path().join("tls.crt"), pair.cert.pem())?;
        fs::write(
            home.path().join("tls.key"),
            pair.signing_key.serialize_pem(),
        )?;
        let signer = rcgen::KeyPair::generate()?;
        fs::write(home.path().join("sa.key"), signer.serialize_pem())?;
        fs::write(home.path().join("sa.pub"), signer.public_key_pem())?;

        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("nodes/start");
        let mut running = Process::start(
            Command::new(script).arg(home.path()),
            &home.path().join("start.log"),
        )?;
        let ready = running.wait_until(Duration::from_secs(180), "the nodes", |process| {
            process.count("the nodes are ready") > 0
        });
        if ready.is_err() && running.has_ended() && running.exit_code()? == Some(UNSUPPORTED) {
            return Ok(Attempt::Unsupported(running.log()));
        }
        ready.with_context(|| last_lines_of_logs(home.path()))?;
        // Its other child only held the user namespace open.
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", running.id()))?;
        let init = children
            .split_whitespace()
            .last()
            .context("nothing runs inside")?;
        Ok(Attempt::Started(Self {
            init: init.into(),
            _running: running,
            home,
        }))
    }

    /// A script to run inside, where `kubectl` and `helm` reach the cluster. It stops at its first failure.
    pub fn shell(&self, script: &str) -> Command {
        let home = self.home.path().display();
        let mut command = Command::new("nsenter");
        command
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", format!("{home}/bin:/usr/sbin:/usr/bin:/sbin:/bin"))
            .args(["-t", &self.init, "-U", "-m", "-n", "-p", "-u", "-i"])
            .args(["bash", "-ec", &format!("cd; {script}")]);
        command
    }

    /// Writes a file where scripts run.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.home.path().join(name), text)?)
    }
}
