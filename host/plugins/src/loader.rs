//! Loads a policy together with the plugins that it names.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use reseat_cluster::{Api, Connection};
use reseat_engine::{
    base::problem::Problems,
    policy::{Draft, Policy, settings::PluginSettings},
};
use reseat_sandbox::{Plugin, Sandbox};

use crate::{Fetched, component::wrong_digest, oci};

/// A policy, and a sandbox that has all its plugins. Cloning is cheap.
#[derive(Clone)]
pub struct LoadedPolicy {
    /// Checked in all that needs no cluster.
    pub policy: Arc<Policy>,
    /// What to plan it with.
    pub sandbox: Sandbox,
}

/// Loads any number of policies, each on top of the built-ins.
#[derive(Clone)]
pub struct Loader {
    /// With the built-ins alone.
    pub sandbox: Sandbox,
    /// The sources of components that every policy gets.
    always: Vec<String>,
    /// For pull secrets.
    connection: Option<Connection>,
}

impl Loader {
    /// `always` has the sources given by `--plugin`. Without `cache`, nothing is kept on disk.
    pub fn new(
        always: Vec<String>,
        cache: Option<PathBuf>,
        connection: Option<Connection>,
    ) -> Result<Self> {
        Ok(Self {
            sandbox: Sandbox::new(cache)?,
            always,
            connection,
        })
    }

    /// Paths in the policy are relative to `folder`. `extra` adds components as `--plugin` does.
    pub async fn load(
        &self,
        mut draft: Draft,
        folder: &Path,
        extra: &[String],
    ) -> Result<LoadedPolicy, Problems> {
        let settings = draft.settings();
        let insecure = &settings.insecure_registries;
        let mut sandbox = self.sandbox.clone();
        for source in self.always.iter().chain(extra) {
            self.add_unnamed(&mut sandbox, source, insecure).await?;
        }
        for (index, entry) in settings.plugins.iter().enumerate() {
            if let Err(error) = self.add_named(&mut sandbox, entry, folder, insecure).await {
                let source = entry.source.as_ref().unwrap_or(&entry.name);
                draft.problems().error(
                    &format!("reseat.plugins[{index}]"),
                    format!("{source}: {error:#}"),
                    "",
                );
            }
        }
        Ok(LoadedPolicy {
            policy: Arc::new(draft.compile(&sandbox)?),
            sandbox,
        })
    }

    /// The built-ins and the components given by `--plugin`.
    pub async fn without_policy(&self) -> Result<Sandbox, Problems> {
        let mut sandbox = self.sandbox.clone();
        for source in &self.always {
            self.add_unnamed(&mut sandbox, source, &[]).await?;
        }
        Ok(sandbox)
    }

    async fn add_unnamed(
        &self,
        sandbox: &mut Sandbox,
        source: &str,
        insecure: &[String],
    ) -> Result<(), Problems> {
        let plugin = self
            .component(source, Path::new(""), &PluginSettings::default(), insecure)
            .await;
        plugin
            .and_then(|plugin| sandbox.add(plugin))
            .map_err(|error| Problems::one(source, "", format!("{error:#}"), ""))
    }

    async fn add_named(
        &self,
        sandbox: &mut Sandbox,
        entry: &PluginSettings,
        folder: &Path,
        insecure: &[String],
    ) -> Result<()> {
        if let Some(source) = &entry.source {
            let plugin = self.component(source, folder, entry, insecure).await?;
            let name = &plugin.description.name;
            ensure!(
                *name == entry.name,
                "found a component that calls itself {name}, expected {}",
                entry.name
            );
            return sandbox.add(plugin);
        }
        let known = sandbox
            .plugins()
            .iter()
            .find(|plugin| plugin.description.name == entry.name);
        if let Some((plugin, expected)) = known.zip(entry.digest.as_ref()) {
            ensure!(
                plugin.digest() == *expected,
                wrong_digest(&plugin.digest(), expected)
            );
        }
        Ok(())
    }

    /// One component from a file or an `oci://` reference, under the digest and limits of `entry`.
    pub async fn component(
        &self,
        source: &str,
        folder: &Path,
        entry: &PluginSettings,
        insecure: &[String],
    ) -> Result<Plugin> {
        // Compiling the policy reports any fault in the limits.
        let limits = entry.limits.read("", &mut Problems::default());
        let digest = entry.digest.as_deref();
        let fetched = if source.starts_with(oci::SCHEME) {
            let pull = oci::Pull {
                cache: self.sandbox.cache(),
                insecure,
                digest,
                max_bytes: limits.size,
            };
            pull.get(source, self.pull_secret(entry)).await?
        } else {
            Fetched::from_file(&folder.join(source), limits)?
        };
        fetched.verify(digest)?.load(&self.sandbox, limits)
    }

    async fn pull_secret(&self, entry: &PluginSettings) -> Result<Option<Vec<u8>>> {
        let Some((secret, connection)) = entry.pull_secret.as_ref().zip(self.connection.as_ref())
        else {
            return Ok(None);
        };
        Api::connect(connection)
            .await?
            .secret(secret, ".dockerconfigjson")
            .await
            .map(Some)
    }
}
