//! Finds the running instance that a command is about, and says which it has taken.

use std::path::Path;

use anyhow::Result;
use reseat_cluster::{
    Api,
    installation::{Installation, PolicyFiles},
    instances::{Instance, Instances},
    state::{self, StateStore},
};
use reseat_engine::{
    base::problem::Problems,
    gate::Identity,
    object::Key,
    policy::{Draft, Moves},
};
use reseat_plugins::{LoadedPolicy, oci};

use crate::{
    output,
    shared_flags::{ClusterFlags, PluginFlags},
};

/// A cluster, and one instance in it.
pub struct Attachment {
    pub api: Api,
    pub instance: Instance,
    /// Loaded.
    pub store: StateStore,
    /// The flags that would name each other instance that is as likely to be meant.
    rivals: Vec<String>,
    flags: ClusterFlags,
}

fn flags_for(history: &Key) -> String {
    format!(
        "--own-namespace {} --history-name {}",
        history.namespace, history.name
    )
}

/// Keeps only those that `is_likely`, if there are any.
fn prefer(candidates: &mut Vec<Instance>, is_likely: impl Fn(&Instance) -> bool) {
    if candidates.iter().any(&is_likely) {
        candidates.retain(is_likely);
    }
}

impl Attachment {
    /// `namespace` is that of `-n`. It tells apart instances that nothing else does.
    pub async fn find(flags: &ClusterFlags, namespace: Option<&str>) -> Result<Self> {
        let api = Api::connect(&flags.connection()).await?;
        let own = flags.identity(&api);
        let default = Key::new(own.home(), flags.history_name());
        let hints = Vec::from_iter(
            namespace
                .into_iter()
                .chain(own.namespace.as_deref())
                .chain([api.default_namespace()]),
        );
        let Instances {
            found: mut candidates,
            failure,
        } = Instances::search(&api, &[&hints[..], &[own.home()]].concat()).await;
        candidates.retain(|Instance { history, .. }| {
            flags
                .own_namespace
                .as_ref()
                .is_none_or(|namespace| history.namespace == namespace.as_str())
                && flags
                    .history_name
                    .as_ref()
                    .is_none_or(|name| *history.name == **name)
        });
        prefer(&mut candidates, |instance| {
            instance
                .installation
                .as_ref()
                .is_some_and(|found| !found.is_stopped)
        });
        prefer(&mut candidates, |instance| instance.installation.is_some());
        for hint in hints {
            prefer(&mut candidates, |instance| {
                instance.history.namespace == hint
            });
        }
        candidates.sort_by_key(|instance| *instance.history.name != *state::DEFAULT_NAME);
        let was_found = !candidates.is_empty();
        let mut candidates = candidates.into_iter();
        let instance = candidates.next().unwrap_or(Instance {
            history: default,
            installation: None,
        });
        let rivals = Vec::from_iter(candidates.map(|rival| flags_for(&rival.history)));

        let history = &instance.history;
        let mut store = StateStore::new(&api, &history.namespace, &history.name);
        store.load().await?;
        let why = match (&instance.installation, failure) {
            (Some(found), _) => format!("which is that of {}", found.workload),
            (None, _) if was_found => "though no Deployment, CronJob or Job runs with it".into(),
            (None, None) => "since no instance was found".into(),
            (None, Some(failure)) => format!("since the search for an instance failed: {failure}"),
        };
        let state = if store.exists() || store.unusable().is_some() {
            ""
        } else {
            "; it does not exist"
        };
        output::note(format!("using the history {history}, {why}{state}"));
        if !rivals.is_empty() {
            output::note(format!(
                "there are other instances; for one of them, pass {}",
                rivals.join(", or ")
            ));
        }
        Ok(Self {
            api,
            instance,
            store,
            rivals,
            flags: flags.clone(),
        })
    }

    /// For a command that has nothing else to go by.
    pub fn check_is_the_only_one(&self) -> Result<(), Problems> {
        if self.rivals.is_empty() {
            return Ok(());
        }
        let all = [&[flags_for(&self.instance.history)], &self.rivals[..]].concat();
        Err(Problems::one(
            "",
            "",
            format!("the cluster has {} instances", all.len()),
            format!("pass {}", all.join(", or ")),
        ))
    }

    /// The instance as it sees itself, so that a plan spares its pods and heeds its pause.
    pub fn identity(&self) -> Identity {
        let own = self.api.identity();
        let account = |found: &Installation| {
            (
                found.workload.namespace.to_string(),
                found.service_account().into(),
            )
        };
        Identity {
            namespace: Some(self.instance.history.namespace.to_string()),
            service_account: self
                .instance
                .installation
                .as_ref()
                .map(account)
                .or(own.service_account),
            ..own
        }
    }

    /// Whether the instance has the feature EvictionsInBackground on.
    pub fn evicts_in_background(&self) -> bool {
        let gates = self
            .instance
            .installation
            .iter()
            .flat_map(|found| found.values("feature-gates"));
        gates
            .flat_map(|list| list.split(','))
            .any(|gate| gate.trim() == "EvictionsInBackground=true")
    }

    /// The policy that its manifest names, or else the one of its last cycle.
    pub async fn policy_files(&self) -> Result<PolicyFiles, Problems> {
        let last_cycle = self.store.state.lock().last_cycle.clone();
        let last_cycle = last_cycle.as_ref().filter(|cycle| !cycle.policy.is_null());
        let stored = last_cycle.map(|cycle| {
            PolicyFiles::of_document(format!("the cycle at {}", cycle.time), &cycle.policy)
        });
        let unfound = |cause: String| Problems::one("", "", cause, "pass --policy FILE");
        match &self.instance.installation {
            Some(found) => match found.policy(&self.api).await {
                Ok(files) => Ok(files),
                Err(error) => stored.ok_or_else(|| {
                    unfound(format!("found no policy for {}: {error:#}", found.workload))
                }),
            },
            None => stored.ok_or_else(|| unfound("found no instance to take a policy from".into())),
        }
    }

    /// How the instance moves a pod when it is asked to. `None` if it would not, as far as its manifest and its policy tell.
    pub async fn moves_on_request(&self) -> Option<Moves> {
        let keeps_running = |found: &Installation| {
            found.workload.kind == "Deployment" && !found.is_stopped && !found.is_on("dry-run")
        };
        if !self
            .instance
            .installation
            .as_ref()
            .is_none_or(keeps_running)
        {
            return None;
        }
        let files = self.policy_files().await.ok()?;
        let draft = Draft::read(&files.origin, &files.files.get(&files.path)?[..]).ok()?;
        let settings = draft.settings();
        (settings.moves.surge || settings.drains.enabled).then(|| Moves {
            steer: settings.moves.steer,
            surge_replica_sets: settings.moves.surge_replica_sets,
            ..Moves::default()
        })
    }

    /// With the plugins that lie beside it, and those that the instance's flags add.
    pub async fn load_policy(
        &self,
        files: &PolicyFiles,
        plugins: &PluginFlags,
    ) -> Result<LoadedPolicy> {
        let folder = tempfile::TempDir::new()?;
        for (path, bytes) in &files.files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            std::fs::write(path, bytes)?;
        }
        let path = folder.path().join(&files.path);
        let folder = path.parent().unwrap_or(folder.path());
        let draft = Draft::read(&files.origin, std::fs::File::open(&path)?)?;
        if draft
            .settings()
            .plugins
            .iter()
            .any(|plugin| plugin.pull_secret.is_some())
        {
            self.check_was_named(files)?;
        }
        let added = self
            .instance
            .installation
            .iter()
            .flat_map(|found| found.values("plugin"));
        let added = Vec::from_iter(added.map(|source| match Path::new(source).file_name() {
            Some(name) if !source.starts_with(oci::SCHEME) => {
                folder.join(name).display().to_string()
            }
            _ => source.into(),
        }));
        Ok(plugins
            .loader(Some(self.flags.connection()))?
            .load(draft, folder, &added)
            .await?)
    }

    /// Whoever can make a workload in any namespace can have a policy found. It must not get to use
    /// the caller's credentials for that.
    pub fn check_was_named(&self, files: &PolicyFiles) -> Result<(), Problems> {
        if self.flags.own_namespace.is_some() {
            return Ok(());
        }
        let fix = format!(
            "if that is your instance, pass --own-namespace {}",
            self.instance.history.namespace
        );
        Err(Problems::one(
            &files.origin,
            "",
            "this policy would send a Secret or your token to a server that it names",
            fix,
        ))
    }
}
