//! A real OCI registry on loopback.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{free_port, generate::objects::with, process::Process};

/// Stops when dropped.
pub struct Registry {
    /// With its port.
    pub host: String,
    _process: Process,
}

impl Registry {
    /// Keeps its files in `folder`. `settings` are merged into its configuration.
    pub fn start(folder: &Path, settings: Value) -> Result<Self> {
        let host = format!("127.0.0.1:{}", free_port());
        let storage = json!({"filesystem": {"rootdirectory": folder.join("registry")}});
        let config = json!({"version": "0.1", "http": {"addr": host}, "storage": storage});
        let path = folder.join("registry.yaml");
        fs::write(&path, with(config, settings).to_string())?;
        let mut process = Process::start(
            Command::new("docker-registry").arg("serve").arg(path),
            &folder.join("registry.log"),
        )?;
        process.wait_for("listening on", 1)?;
        Ok(Self {
            host,
            _process: process,
        })
    }
}
