//! The cluster for a one-off command: from a file, or listed once.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reseat_cluster::{Api, Clock, collections, journal::Journal, measure};
use reseat_engine::{
    gate::{Context, Identity},
    object::needs::Needs,
    policy::Policy,
    snapshot::{self, Header, Snapshot, Store},
};

use crate::{args::Inputs, files, shared_flags::ClusterFlags};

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

pub struct Cluster {
    pub store: Store,
    pub snapshot: Arc<Snapshot>,
    pub own: Identity,
}

impl Cluster {
    pub async fn read(inputs: &Inputs, policy: &Policy) -> Result<Self> {
        match &inputs.snapshot {
            Some(path) => Self::from_file(path, &policy.needs, &inputs.cluster),
            None => {
                Self::from_api(
                    &Api::connect(&inputs.cluster.connection()).await?,
                    policy,
                    &inputs.cluster,
                )
                .await
            }
        }
    }

    fn from_file(path: &Path, needs: &Needs, flags: &ClusterFlags) -> Result<Self> {
        let (name, input) = files::open(path)?;
        let bar = progress("reading the snapshot: {bytes}");
        let (store, header) = snapshot::read(&name, bar.wrap_read(input), needs)?;
        let mut own = reseat_cluster::local_identity();
        own.namespace = flags
            .own_namespace
            .clone()
            .or(header.own_namespace.clone())
            .or(own.namespace);
        Ok(Self {
            snapshot: Arc::new(Snapshot::new(&store, header)),
            store,
            own,
        })
    }

    pub async fn from_api(api: &Api, policy: &Policy, flags: &ClusterFlags) -> Result<Self> {
        let bar = progress("reading the cluster: {human_pos} objects");
        let count: Arc<dyn Fn(usize) + Send + Sync> =
            Arc::new(move |objects| bar.inc(objects as u64));
        let (
            mut store,
            Header {
                kinds,
                mut unreadable,
                ..
            },
        ) = measure::load(
            api,
            &collections::watched(Some(policy)),
            &policy.needs,
            false,
            count,
        )
        .await?;
        for why in unreadable.values() {
            tracing::warn!("{why}");
        }
        let (usage, unmeasured) = measure::usage(api, &policy.needs).await?;
        store.absorb(usage);
        unreadable.extend(unmeasured);
        let own = identity(api, flags);
        let mut snapshot = Snapshot::new(
            &store,
            Header {
                kinds,
                unreadable,
                ..header(api, &own, &policy.needs, flags).await?
            },
        );
        snapshot.header.queries = measure::queries(api, policy, &snapshot).await;
        Ok(Self {
            store,
            snapshot: Arc::new(snapshot),
            own,
        })
    }

    pub fn context(&self, policy: &Policy, now: Option<jiff::Timestamp>) -> Context {
        let header = &self.snapshot.header;
        Context {
            now: now
                .or(header.taken_at)
                .unwrap_or_else(|| Clock::System.whole_second()),
            own: self.own.clone(),
            history: header.history.clone().unwrap_or_default(),
            in_background: policy
                .resource
                .as_ref()
                .is_some_and(|resource| resource.evicts_in_background()),
            ..Context::default()
        }
    }
}

pub fn identity(api: &Api, flags: &ClusterFlags) -> Identity {
    let own = api.identity();
    Identity {
        namespace: flags.own_namespace.clone().or(own.namespace),
        ..own
    }
}

/// What a snapshot says of itself, but for what could not be read and the queries' answers.
pub async fn header(
    api: &Api,
    own: &Identity,
    needs: &Needs,
    flags: &ClusterFlags,
) -> Result<Header> {
    let mut journal = Journal::new(api, own.home(), &flags.history_name);
    journal.load().await?;
    Ok(Header {
        version: Header::VERSION,
        taken_at: Some(Clock::System.whole_second()),
        captured: Some(needs.clone()),
        own_namespace: own.namespace.clone(),
        history: Some(journal.history),
        ..Header::default()
    })
}
