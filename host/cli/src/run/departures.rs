//! Evictions that earlier cycles began and the cache has yet to see end.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use reseat_engine::{
    object::{Key, Pod, annotation},
    plan::Context,
    snapshot::Snapshot,
};

use super::metrics::{EvictionLabels, Metrics};

/// A migration that has shown no sign of starting by then is taken to have failed.
const START_LIMIT: Duration = Duration::from_secs(600);

struct Migration {
    pod: Key,
    labels: EvictionLabels,
    since: Instant,
    was_in_progress: bool,
}

/// By the pod's UID.
#[derive(Default)]
pub struct Departures {
    evicted: HashMap<Box<str>, Key>,
    migrating: HashMap<Box<str>, Migration>,
}

impl Departures {
    pub fn evicted(&mut self, pod: &Pod) {
        self.evicted.insert(pod.uid.clone(), pod.key());
    }

    pub fn migrating(&mut self, pod: &Pod, labels: EvictionLabels) {
        self.migrating.insert(
            pod.uid.clone(),
            Migration { pod: pod.key(), labels, since: Instant::now(), was_in_progress: false },
        );
    }

    /// Forgets those that have ended, counts how the migrations did, and tells the planner of the rest.
    pub fn settle(&mut self, snapshot: &Snapshot, metrics: &Metrics, context: &mut Context) {
        let find = |uid: &str, key: &Key| {
            snapshot.find_pod(&key.namespace, &key.name).map(|pod| snapshot.pod(pod)).filter(|pod| *pod.uid == *uid)
        };
        self.evicted.retain(|uid, key| find(uid, key).is_some_and(|pod| !pod.terminating));
        self.migrating.retain(|uid, migration| {
            let result = match find(uid, &migration.pod) {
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
        context.evicted = self.evicted.keys().cloned().collect();
        context.migrating = self.migrating.keys().cloned().collect();
    }
}
