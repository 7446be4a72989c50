//! How far evictions take each workload down.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use crate::{
    object::{Workload, annotation},
    plan::Plan,
};

/// A workload that loses a pod.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadLoss {
    /// A pod without an owner is its own.
    #[serde(flatten)]
    pub workload: Workload,
    /// Its replicas, or where its owner is unknown its live pods.
    pub wanted: u32,
    /// Its Ready pods at the start.
    pub ready: u32,
    /// The fewest at any time.
    pub ready_least: u32,
    /// How many of its pods go.
    pub evictions: u32,
}

impl WorkloadLoss {
    /// Whether it serves now, and will not for a time.
    pub fn is_outage(&self) -> bool {
        self.ready > 0 && self.ready_least == 0
    }
}

/// Adds up one plan after another.
#[derive(Default)]
pub(crate) struct Tolls(BTreeMap<Workload, WorkloadLoss>);

#[derive(Default)]
struct Count {
    live: u32,
    ready: u32,
    evicted: u32,
    /// Ready pods that go before their replacement is Ready.
    gaps: u32,
}

impl Tolls {
    pub fn add(&mut self, plan: &Plan) {
        for (workload, count) in count(plan) {
            let desired = plan.snapshot.inventory.owners.get(&workload);
            let loss = self.0.entry(workload.clone()).or_insert(WorkloadLoss {
                workload,
                wanted: desired.map_or(count.live, |desired| desired.replicas),
                ready: count.ready,
                ready_least: count.ready,
                evictions: 0,
            });
            loss.evictions += count.evicted;
            // Nothing waits for a replacement to be Ready, so all gaps may be open at once.
            loss.ready_least = loss.ready_least.min(count.ready.saturating_sub(count.gaps));
        }
    }

    pub fn into_entries(self) -> Vec<WorkloadLoss> {
        self.0.into_values().collect()
    }
}

fn count(plan: &Plan) -> HashMap<Workload, Count> {
    let snapshot = &plan.snapshot;
    let mut counts = HashMap::<_, Count>::default();
    for eviction in &plan.evictions {
        let pod = snapshot.pod(eviction.pod);
        let serves = pod.ready && pod.is_live();
        let is_bare = pod.template.traits.owners.is_empty();
        if is_bare && !serves {
            continue;
        }
        let count = counts.entry(pod.workload_or_self()).or_default();
        count.evicted += 1;
        count.gaps +=
            u32::from(serves && !eviction.is_surged() && !pod.has(annotation::REQUEST_EVICT_ONLY));
        count.live += u32::from(is_bare);
        count.ready += u32::from(is_bare);
    }
    if counts.is_empty() {
        return counts;
    }
    for (id, group) in snapshot.groups.iter_enumerated() {
        if let Some(count) = group
            .template
            .workload()
            .and_then(|workload| counts.get_mut(&workload))
        {
            for row in snapshot.pods_of(id).iter().map(|pod| snapshot.row(*pod)) {
                count.live += u32::from(row.is_live());
                count.ready += u32::from(row.is_live() && row.ready);
            }
        }
    }
    counts
}
