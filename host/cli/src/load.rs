//! Loads a policy together with the plugins that it names.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use reseat_cluster::{Api, Connection};
use reseat_engine::{
    policy::{
        Draft, Policy,
        settings::{Limits, PluginSettings},
    },
    problem::Problems,
};
use reseat_sandbox::{Plugin, Sandbox};

use crate::{args::PluginFlags, plugin::oci};

/// A policy, and a sandbox that has all its plugins.
#[derive(Clone)]
pub struct Loaded {
    pub policy: Arc<Policy>,
    pub sandbox: Sandbox,
}

/// A file, or stdin for `-`, with the name to report it under.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read + Send>), Problems> {
    if path == "-" {
        return Ok(("stdin".into(), Box::new(std::io::stdin())));
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| Problems::one(&name, "", error, "check the path"))?;
    Ok((name, Box::new(file)))
}

pub struct Loader {
    /// The built-ins, and the components given by flag.
    pub sandbox: Sandbox,
    flagged: Vec<String>,
    /// For pull secrets.
    connection: Option<Connection>,
}

impl Loader {
    pub fn new(flags: &PluginFlags, connection: Option<Connection>) -> Result<Self> {
        let home = || {
            std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))
        };
        let cache = flags.cache_dir.clone().or_else(|| Some(home()?.join("reseat")));
        Ok(Self { sandbox: Sandbox::new(cache)?, flagged: flags.plugins.clone(), connection })
    }

    pub async fn file(&self, path: &Path) -> Result<Loaded, Problems> {
        let (name, input) = open(path)?;
        self.draft(Draft::read(&name, input)?, path.parent().unwrap_or(Path::new("")), &[]).await
    }

    /// Paths in the policy are relative to `folder`. `extra` adds components as the flag does.
    pub async fn draft(&self, mut draft: Draft, folder: &Path, extra: &[String]) -> Result<Loaded, Problems> {
        let (settings, mut sandbox) = (draft.settings(), self.sandbox.clone());
        for source in self.flagged.iter().chain(extra) {
            self.add_unnamed(&mut sandbox, source, &settings.insecure_registries).await?;
        }
        for (index, entry) in settings.plugins.iter().enumerate() {
            let at = format!("reseat.plugins[{index}]");
            let added = match &entry.source {
                Some(source) => {
                    self.component(source, folder, entry, &settings.insecure_registries).await.and_then(|plugin| {
                        let name = &plugin.description.name;
                        ensure!(
                            *name == entry.name,
                            "found a component that calls itself {name}, expected {}",
                            entry.name
                        );
                        sandbox.add(plugin)
                    })
                }
                None => sandbox
                    .plugins()
                    .iter()
                    .find(|plugin| plugin.description.name == entry.name)
                    .map_or(Ok(()), |plugin| check_digest(entry, &[&plugin.digest()])),
            };
            if let Err(error) = added {
                draft.problems().error(&at, format!("{}: {error:#}", entry.source.as_ref().unwrap_or(&entry.name)), "");
            }
        }
        Ok(Loaded { policy: Arc::new(draft.compile(&sandbox)?), sandbox })
    }

    /// The built-ins and the components given by flag.
    pub async fn without_policy(&self) -> Result<Sandbox, Problems> {
        let mut sandbox = self.sandbox.clone();
        for source in &self.flagged {
            self.add_unnamed(&mut sandbox, source, &[]).await?;
        }
        Ok(sandbox)
    }

    async fn add_unnamed(&self, sandbox: &mut Sandbox, source: &str, insecure: &[String]) -> Result<(), Problems> {
        let plugin = self.component(source, Path::new(""), &PluginSettings::default(), insecure).await;
        plugin
            .and_then(|plugin| sandbox.add(plugin))
            .map_err(|error| Problems::one(source, "", format!("{error:#}"), ""))
    }

    pub async fn component(
        &self,
        source: &str,
        folder: &Path,
        entry: &PluginSettings,
        insecure: &[String],
    ) -> Result<Plugin> {
        // Compiling the policy reports any fault in the limits.
        let limits = entry.limits.read("", &mut Problems::default());
        let (wasm, manifest) = if source.starts_with(oci::SCHEME) {
            let pull = oci::Pull {
                cache: self.sandbox.cache(),
                insecure,
                digest: entry.digest.as_deref(),
                max_bytes: limits.size,
            };
            let pulled = pull.get(source, self.pull_secret(entry)).await?;
            (pulled.wasm, pulled.manifest)
        } else {
            (read_component(&folder.join(source), limits)?, String::new())
        };
        // Before compiling, so that nothing unexpected is ever parsed.
        check_digest(entry, &[&reseat_sandbox::digest(&wasm), &manifest])?;
        self.sandbox.load(&wasm, limits)
    }

    async fn pull_secret(&self, entry: &PluginSettings) -> Result<Option<Vec<u8>>> {
        let Some((secret, connection)) = entry.pull_secret.as_ref().zip(self.connection.as_ref()) else {
            return Ok(None);
        };
        Api::connect(connection).await?.secret(secret, ".dockerconfigjson").await.map(Some)
    }
}

/// Reads one byte past the size limit at most, which loading then refuses.
pub fn read_component(path: &Path, limits: Limits) -> Result<Vec<u8>> {
    let mut wasm = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limits.size as u64 + 1).read_to_end(&mut wasm));
    read.with_context(|| format!("cannot read {} (`reseat plugin build` makes a component)", path.display()))?;
    Ok(wasm)
}

fn check_digest(entry: &PluginSettings, found: &[&str]) -> Result<()> {
    let Some(expected) = &entry.digest else { return Ok(()) };
    ensure!(
        !expected.is_empty() && found.contains(&expected.as_str()),
        "found the digest {}, expected {expected:?}",
        found[0]
    );
    Ok(())
}
