//! The policy and the cluster for a one-off command: from files, or from the running instance.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reseat_cluster::{Clock, collections, measure, usage_log::UsageLog};
use reseat_engine::{
    base::problem::Problems,
    gate::{Context, Identity, Past},
    object::needs::Needs,
    policy::Policy,
    snapshot::{self, Header, Snapshot, Store},
};
use reseat_plugins::LoadedPolicy;

use crate::{
    attachment::Attachment,
    files,
    input_flags::{Inputs, Whereabouts},
    output,
    report::Fact,
};

/// Shown only on a terminal, and gone once dropped.
pub fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {template}"))
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// Gives what the flags name. It looks for the instance only when that is needed, and only once.
pub struct Source<'a> {
    pub flags: &'a Whereabouts,
    attachment: Option<Attachment>,
    /// Where the instance's policy was found, if that has been taken.
    policy_origin: Option<String>,
}

pub struct Cluster {
    pub store: Store,
    pub snapshot: Arc<Snapshot>,
    own: Identity,
    /// Whether the instance has EvictionsInBackground on, whatever its policy.
    in_background: bool,
}

impl<'a> Source<'a> {
    pub fn new(flags: &'a Whereabouts) -> Self {
        Self {
            flags,
            attachment: None,
            policy_origin: None,
        }
    }

    pub async fn attachment(&mut self) -> Result<&Attachment> {
        let attachment = match self.attachment.take() {
            Some(known) => known,
            None => Attachment::find(&self.flags.cluster, self.flags.namespace.as_deref()).await?,
        };
        Ok(self.attachment.insert(attachment))
    }

    /// Whether a flag names one, or one has been used already.
    pub fn names_a_cluster(&self) -> bool {
        let Whereabouts {
            snapshot, cluster, ..
        } = self.flags;
        self.is_attached()
            || snapshot.is_some()
            || cluster.kubeconfig.is_some()
            || cluster.context.is_some()
    }

    pub fn is_attached(&self) -> bool {
        self.attachment.is_some()
    }

    /// The namespace of a name that is given without one.
    pub fn default_namespace(&self) -> &str {
        let of_context = self
            .attachment
            .as_ref()
            .map(|attachment| attachment.api.default_namespace());
        self.flags
            .namespace
            .as_deref()
            .or(of_context)
            .unwrap_or("default")
    }

    /// Logs its warnings, even if it is refused.
    pub async fn policy_in(&self, path: &Path, inputs: &Inputs) -> Result<LoadedPolicy> {
        if path == "-" && self.flags.snapshot.as_deref() == Some(path) {
            return Err(Problems::one(
                "stdin",
                "",
                "is given as both the policy and the snapshot",
                "put one in a file",
            )
            .into());
        }
        let loaded = files::load_policy(
            &inputs
                .plugins
                .loader(Some(self.flags.cluster.connection()))?,
            path,
        )
        .await;
        loaded
            .as_ref()
            .map_or_else(|problems| problems, |loaded| &loaded.policy.problems)
            .log_warnings();
        Ok(loaded?)
    }

    /// The one of `--policy`, or else the instance's.
    pub async fn policy(&mut self, inputs: &Inputs) -> Result<LoadedPolicy> {
        if let Some(path) = &inputs.policy {
            return self.policy_in(path, inputs).await;
        }
        if self.flags.snapshot.is_some() {
            return Err(Problems::one(
                "",
                "--snapshot",
                "a snapshot holds no policy",
                "pass --policy FILE",
            )
            .into());
        }
        let unreachable = |error| {
            Problems::one(
                "",
                "",
                format!("no policy is given, and no instance can be asked for one: {error:#}"),
                "pass --policy FILE",
            )
        };
        let attachment = self.attachment().await.map_err(unreachable)?;
        attachment.check_is_the_only_one()?;
        let files = attachment.policy_files().await?;
        output::note(format!("using the policy of {}", files.origin));
        let loaded = attachment.load_policy(&files, &inputs.plugins).await?;
        if loaded.policy.prometheus.is_some() {
            attachment.check_was_named(&files)?;
        }
        loaded.policy.problems.log_warnings();
        self.policy_origin = Some(files.origin);
        Ok(loaded)
    }

    /// The cluster that has been read, and the part of it that was asked for.
    pub fn facts(&self) -> Vec<Fact> {
        let live = (self.attachment.as_ref()).map(|attachment| attachment.api.name().to_owned());
        let facts = [
            (
                "Cluster",
                self.flags.snapshot.as_deref().map(files::name).or(live),
            ),
            ("Namespace", self.flags.namespace.clone()),
        ];
        let given = facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        given.collect()
    }

    /// The same, after the policy that has been loaded.
    pub fn facts_with_policy(&self, inputs: &Inputs) -> Vec<Fact> {
        let policy = (inputs.policy.as_deref().map(files::name)).or(self.policy_origin.clone());
        let mut facts = Vec::from_iter(policy.map(|name| ("Policy", name)));
        let plugins = &inputs.plugins.plugins;
        facts.extend((!plugins.is_empty()).then(|| ("Added plugins", plugins.join(", "))));
        facts.extend(self.facts());
        facts
    }

    /// With all that these policies need of it.
    pub async fn cluster(&mut self, policies: &[&Policy]) -> Result<Cluster> {
        let mut needs = Needs::default();
        for need in policies.iter().flat_map(|policy| policy.needs.iter()) {
            needs.add(need);
        }
        match &self.flags.snapshot {
            Some(path) => Cluster::from_file(path, &needs, self.flags),
            None => Cluster::from_api(self.attachment().await?, policies, &needs).await,
        }
    }

    /// The policy, and a cluster that it suits.
    pub async fn policy_and_cluster(&mut self, inputs: &Inputs) -> Result<(LoadedPolicy, Cluster)> {
        let loaded = self.policy(inputs).await?;
        let cluster = self.cluster(&[&loaded.policy]).await?;
        loaded.policy.check(&cluster.snapshot)?.log_warnings();
        Ok((loaded, cluster))
    }
}

impl Cluster {
    fn from_file(path: &Path, needs: &Needs, flags: &Whereabouts) -> Result<Self> {
        let (name, input) = files::open(path)?;
        let bar = progress("reading the snapshot: {bytes}");
        let (store, header) = snapshot::read(&name, bar.wrap_read(input), needs)?;
        let mut own = reseat_cluster::local_identity();
        own.namespace = flags
            .cluster
            .own_namespace
            .clone()
            .or(header.own_namespace.clone())
            .or(own.namespace);
        Ok(Self {
            snapshot: Arc::new(Snapshot::new(&store, header)),
            store,
            own,
            in_background: false,
        })
    }

    async fn from_api(
        attachment: &Attachment,
        policies: &[&Policy],
        needs: &Needs,
    ) -> Result<Self> {
        let api = &attachment.api;
        let bar = progress("reading the cluster: {human_pos} objects");
        let count = Arc::new(move |objects| bar.inc(objects as u64));
        let watched = collections::union(
            policies
                .iter()
                .map(|policy| collections::watched(Some(policy))),
        );
        let (mut store, listed) = measure::load(api, &watched, needs, false, count).await?;
        for why in listed.unreadable.values() {
            tracing::warn!("{why}");
        }
        let (usage, measured) = measure::usage(api, needs).await?;
        store.absorb(usage);
        let mut header = header(attachment, needs);
        header.is_usage_for_observing =
            matches!(policies, [only] if only.reads_usage_only_to_observe());
        header.add_sources(&listed);
        header.add_sources(&measured);
        if let Some(policy) = policies
            .iter()
            .find(|policy| policy.source_of_series().is_some())
        {
            let listed = header.clone();
            let pods = || Ok(Snapshot::new(&store, listed));
            let now = header.taken_at.unwrap_or_default().as_second();
            let mut log = UsageLog::default();
            let series = log.catch_up(api, policy, pods, now, &mut header).await;
            store.absorb(series);
        }
        let mut snapshot = Snapshot::new(&store, header);
        for policy in policies {
            let answers = measure::queries(api, policy, &snapshot).await;
            snapshot.header.queries.extend(answers);
        }
        Ok(Self {
            store,
            snapshot: Arc::new(snapshot),
            own: attachment.identity(),
            in_background: attachment.evicts_in_background(),
        })
    }

    /// `now` if that is given, else the snapshot's time, else the present.
    pub fn time(&self, now: Option<jiff::Timestamp>) -> jiff::Timestamp {
        now.or(self.snapshot.header.taken_at)
            .unwrap_or_else(|| Clock::System.whole_second())
    }

    pub fn context(&self, policy: &Policy, now: Option<jiff::Timestamp>) -> Context {
        let header = &self.snapshot.header;
        let (history, log) = header.records();
        let stores = header.plugin_stores.clone().unwrap_or_default();
        Context {
            now: self.time(now),
            own: self.own.clone(),
            past: Past::new(&policy.needs, stores, &history, &log),
            history,
            in_background: self.in_background
                || policy
                    .resource
                    .as_ref()
                    .is_some_and(|resource| resource.evicts_in_background()),
            ..Context::default()
        }
    }
}

/// What a snapshot says of itself, but for what could not be read and the queries' answers.
pub fn header(attachment: &Attachment, needs: &Needs) -> Header {
    let records = attachment.store.state.lock();
    let mut header = Header {
        version: Header::VERSION,
        taken_at: Some(Clock::System.whole_second()),
        captured: Some(needs.clone()),
        own_namespace: attachment.identity().namespace,
        history: Some(records.history.clone()),
        log: Some(records.log.clone()),
        plugin_stores: Some(records.plugin_stores.clone()).filter(|all| !all.stores.is_empty()),
        savings: Some(records.savings.clone()).filter(|savings| !savings.is_empty()),
        ..Header::default()
    };
    attachment.store.note_doubt(&mut header);
    header
}
