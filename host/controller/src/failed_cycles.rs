//! Keeps the snapshot of a cycle in which a plugin failed, for `reseat plan` to replay.
//!
//! The cache has only reduced objects, so the cluster is listed again at the cache's resource versions.

use std::{
    io::BufWriter,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use reseat_cluster::{Api, capture::Capture};
use reseat_engine::{
    gate::Context,
    plan::Plan,
    policy::Policy,
    record::PluginStores,
    snapshot::{Header, Snapshot},
};
use tokio::task::JoinSet;

use crate::reconciler::Shared;

pub struct FailedCycles {
    api: Api,
    file: Option<PathBuf>,
    /// The slots that failed in the last cycle. While the same ones fail, the first snapshot stands.
    failing: Vec<usize>,
    writing: JoinSet<()>,
}

/// Only its owner may read the file, and it is never seen half written.
async fn write(
    api: &Api,
    policy: &Policy,
    snapshot: &Snapshot,
    header: Header,
    path: &Path,
) -> Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let capture = Capture {
        api,
        policy: Some(policy),
        header,
        planned_on: Some(snapshot),
    };
    capture
        .write(BufWriter::new(file.reopen()?), Arc::new(|| ()))
        .await?;
    file.persist(path)?;
    Ok(())
}

impl FailedCycles {
    pub fn new(api: &Api, file: Option<PathBuf>) -> Self {
        Self {
            api: api.clone(),
            file,
            failing: Vec::new(),
            writing: JoinSet::new(),
        }
    }

    /// All that a plan is about to be made from, beside the objects. `None` if no snapshot is kept.
    pub fn header(
        &self,
        shared: &Shared,
        snapshot: &Snapshot,
        context: &Context,
    ) -> Option<Header> {
        self.file.as_ref().map(|_| Header {
            taken_at: Some(context.now),
            own_namespace: context.own.namespace.clone(),
            history: Some(context.history.clone()),
            log: Some(shared.state.lock().log.clone()),
            plugin_stores: Some(PluginStores::clone(&context.past.stores)),
            ..snapshot.header.clone()
        })
    }

    /// Writes aside, so that the other strategies' evictions need not wait.
    pub fn keep_if_failed(&mut self, plan: &Plan, header: Option<Header>) {
        let failed = plan.runs.iter().filter(|run| run.failure.is_some());
        let earlier = std::mem::replace(&mut self.failing, failed.map(|run| run.slot).collect());
        let is_news = self.failing.iter().any(|slot| !earlier.contains(slot));
        let Some((path, header)) = self.file.clone().zip(header).filter(|_| is_news) else {
            return;
        };
        let (api, policy, snapshot) =
            (self.api.clone(), plan.policy.clone(), plan.snapshot.clone());
        self.writing.spawn(async move {
            let name = path.display();
            match write(&api, &policy, &snapshot, header, &path).await {
                Ok(()) => tracing::info!(
                    "a plugin failed; replay the cycle with `reseat plan --policy FILE --snapshot {name}`"
                ),
                Err(error) => tracing::warn!("cannot keep the failed cycle in {name}: {error:#}"),
            }
        });
    }

    /// Waits for the file, if one is being written.
    pub async fn finish(&mut self) {
        while self.writing.join_next().await.is_some() {}
    }
}
