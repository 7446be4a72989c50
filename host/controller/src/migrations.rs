//! Evictions that have started a migration, until the cache shows how that ended.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use reseat_engine::{
    object::{Pod, annotation},
    snapshot::Snapshot,
};
use tokio::time::Instant;

use crate::metrics::{EvictionLabels, Metrics};

/// A migration that has shown no sign of starting by then is taken to have failed.
const START_LIMIT: Duration = Duration::from_secs(600);

struct Migration {
    pod: Arc<Pod>,
    labels: EvictionLabels,
    since: Instant,
    was_in_progress: bool,
}

#[derive(Default)]
pub struct Migrations(Vec<Migration>);

impl Migrations {
    pub fn add(&mut self, pod: Arc<Pod>, labels: EvictionLabels) {
        self.0.push(Migration {
            pod,
            labels,
            since: Instant::now(),
            was_in_progress: false,
        });
    }

    /// Counts and forgets those that have ended. Returns the UIDs of the other pods.
    pub fn settle(&mut self, snapshot: &Snapshot, metrics: &Metrics) -> HashSet<Box<str>> {
        self.0.retain_mut(|migration| {
            let result = match snapshot
                .find_same(&migration.pod)
                .map(|pod| snapshot.pod(pod))
            {
                Some(pod) if pod.phase == "Failed" => "error",
                Some(pod) if pod.finished => "success",
                None => "success",
                Some(pod) if !pod.has(annotation::REQUEST_EVICT_ONLY) => return false,
                Some(pod) if pod.has(annotation::EVICTION_IN_PROGRESS) => {
                    migration.was_in_progress = true;
                    return true;
                }
                Some(_) if migration.was_in_progress => return false,
                Some(_) if migration.since.elapsed() < START_LIMIT => return true,
                Some(_) => "error",
            };
            metrics.eviction(migration.labels.clone(), result);
            false
        });
        self.0
            .iter()
            .map(|migration| migration.pod.uid.clone())
            .collect()
    }
}
