//! Running the binary in a folder of its own, and checking how it ended.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;

use super::{Result, Value, list};

/// The flags for the two files of a [`Scratch`], at a fixed time. That is a Thursday.
pub const INPUTS: &str = "--policy policy --snapshot cluster --now 2026-01-01T00:00:00Z";

/// A folder of a test's own, in which the binary runs.
pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Result<Self> {
        let done = command.output()?;
        Ok(Self {
            code: done.status.code(),
            out: String::from_utf8(done.stdout)?,
            err: String::from_utf8(done.stderr)?,
        })
    }

    /// Checks the exit code, and that the output has each text.
    #[track_caller]
    pub fn ends(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert_eq!(self.code, Some(code), "{all}");
        for text in texts.iter() {
            assert!(all.contains(text), "{text:?} is not in:\n{all}");
        }
        self
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.out).with_context(|| self.err.clone())
    }
}

/// This build, unless `RESEAT_BINARY` names another, such as the optimized one.
pub fn binary() -> PathBuf {
    std::env::var_os("RESEAT_BINARY")
        .unwrap_or(env!("CARGO_BIN_EXE_reseat").into())
        .into()
}

/// The binary, cut off from the tester's own cluster, caches and credentials.
pub fn reseat(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(binary());
    command.current_dir(folder).args(words.split_whitespace());
    command
        .env("KUBECONFIG", folder.join("kubeconfig"))
        .env("RESEAT_CACHE_DIR", folder.join("cache"))
        .env("DOCKER_CONFIG", folder);
    for inherited in ["POD_NAME", "POD_NAMESPACE", "COLUMNS", "RUST_BACKTRACE"] {
        command.env_remove(inherited);
    }
    command
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::TempDir::new()?))
    }

    /// With the files `policy` and `cluster`.
    pub fn with(policy: &Value, objects: &[Value]) -> Result<Self> {
        let scratch = Self::new()?;
        scratch.write("policy", policy.to_string())?;
        scratch.write("cluster", list(objects).to_string())?;
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(name), contents)?)
    }

    pub fn run(&self, words: &str) -> Result<Ran> {
        Ran::of(&mut reseat(self.0.path(), words))
    }

    pub fn plan(&self, flags: &str) -> Result<Ran> {
        self.run(&format!("plan {INPUTS} -o json {flags}"))
    }
}
