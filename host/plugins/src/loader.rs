//! Loads a policy together with the plugins that it names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use reseat_cluster::{Api, Connection};
use reseat_engine::{
    base::problem::Problems,
    policy::{
        Draft, Policy,
        settings::{Limits, PluginSettings},
    },
};
use reseat_sandbox::{Plugin, Sandbox};

use crate::{
    Fetched, Keys, Verified,
    component::{signature_files, wrong_digest},
    oci,
    pull::Pull,
    signature::IN_ENVIRONMENT,
};

/// A policy, and a sandbox that has all its plugins. Cloning is cheap.
#[derive(Clone)]
pub struct LoadedPolicy {
    /// Checked in all that needs no cluster.
    pub policy: Arc<Policy>,
    /// What to plan it with.
    pub sandbox: Sandbox,
}

impl LoadedPolicy {
    /// The digest of each external plugin, by name.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let external = self
            .sandbox
            .plugins()
            .iter()
            .filter(|plugin| !plugin.description.built_in);
        external
            .map(|plugin| {
                (
                    plugin.description.name.clone(),
                    plugin.digest().into_owned(),
                )
            })
            .collect()
    }
}

/// Loads any number of policies, each on top of the built-ins.
#[derive(Clone)]
pub struct Loader {
    /// With the built-ins alone.
    pub sandbox: Sandbox,
    /// The sources of components that every policy gets.
    always: Vec<String>,
    /// The names of the keys, which are read anew for each component.
    keys: Vec<String>,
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
            keys: Vec::new(),
            connection,
        })
    }

    /// From now on a component loads only if one of these has signed it. See [`Keys::read`].
    pub fn requiring(self, keys: Vec<String>) -> Result<Self, Problems> {
        Keys::read(&keys).map_err(|error| Problems::one("", "", format!("{error:#}"), ""))?;
        Ok(Self { keys, ..self })
    }

    /// The components that [`Self::load`] would read from files.
    pub fn component_files(&self, draft: &Draft, folder: &Path, extra: &[String]) -> Vec<PathBuf> {
        let is_file = |source: &&String| !source.starts_with(oci::SCHEME);
        let plugins = draft.settings().plugins;
        let named = plugins
            .iter()
            .filter_map(|entry| entry.source.as_ref())
            .filter(is_file);
        let unnamed = self.always.iter().chain(extra).filter(is_file);
        unnamed
            .map(PathBuf::from)
            .chain(named.map(|source| folder.join(source)))
            .collect()
    }

    /// Every file whose change may change what a policy loads as.
    pub fn inputs(&self, draft: &Draft, folder: &Path) -> Vec<PathBuf> {
        let mut files = self.component_files(draft, folder, &[]);
        if !self.keys.is_empty() {
            files.extend(Vec::from_iter(
                files.iter().flat_map(|file| signature_files(file)),
            ));
        }
        files.extend(
            self.keys
                .iter()
                .filter(|name| !name.starts_with(IN_ENVIRONMENT))
                .map(PathBuf::from),
        );
        files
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
        self.verified(source, folder, entry, insecure)
            .await?
            .load(&self.sandbox, limits(entry))
    }

    /// As [`Self::component`], short of compiling it.
    pub async fn verified(
        &self,
        source: &str,
        folder: &Path,
        entry: &PluginSettings,
        insecure: &[String],
    ) -> Result<Verified> {
        let limits = limits(entry);
        let digest = entry.digest.as_deref();
        let keys = &Keys::read(&self.keys)?;
        let fetched = if source.starts_with(oci::SCHEME) {
            let pull = Pull {
                cache: self.sandbox.cache(),
                insecure,
                digest,
                keys,
                max_bytes: limits.size,
            };
            pull.get(source, self.pull_secret(entry)).await?
        } else {
            Fetched::from_file(&folder.join(source), limits)?
        };
        fetched.verify(digest, keys)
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

fn limits(entry: &PluginSettings) -> Limits {
    // Compiling the policy reports any fault in them.
    entry.limits.read("", &mut Problems::default())
}
