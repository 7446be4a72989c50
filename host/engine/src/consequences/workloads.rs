//! How far evictions take each workload down.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use crate::{
    decision::Eviction,
    object::Node,
    plan::Plan,
    snapshot::{NodeId, Snapshot},
    workload::Workload,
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
    /// The most Ready pods that it is without at one time.
    pub lost_at_once: u32,
    /// How many of its pods go.
    pub evictions: u32,
    /// How many of those run to completion, and lose their work. A Job may fail for one.
    #[serde(skip_serializing_if = "is_zero")]
    pub interrupted: u32,
    /// Where steered moves bring all of its replicas together, such as `on node n1` or `in zone a`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gathered: Option<String>,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl WorkloadLoss {
    /// Whether it serves now and will not for a time, or loses work.
    pub fn is_outage(&self) -> bool {
        (self.ready > 0 && self.ready_least == 0) || self.interrupted > 0
    }
}

/// Adds up one plan after another.
#[derive(Default)]
pub(crate) struct Tolls {
    workloads: BTreeMap<Workload, WorkloadLoss>,
    /// How many of the pods that hold each node have left it.
    pub(super) leaving: HashMap<NodeId, usize>,
}

#[derive(Default)]
struct Count {
    live: u32,
    ready: u32,
    evicted: u32,
    /// Ready pods that go before their replacement is Ready.
    gaps: u32,
    interrupted: u32,
    is_steered: bool,
    /// Of its live pods: where each is, and where it or its replacement will be.
    nodes: [Vec<NodeId>; 2],
}

impl Tolls {
    /// `evictions` are those of the plan that are carried out.
    pub fn add(&mut self, plan: &Plan, evictions: &[&Eviction]) {
        let snapshot = &plan.snapshot;
        let holders =
            (evictions.iter()).filter(|eviction| snapshot.pod(eviction.pod).holds_its_node());
        for node in holders.filter_map(|eviction| snapshot.row(eviction.pod).node) {
            *self.leaving.entry(node).or_default() += 1;
        }
        for (workload, count) in count(snapshot, evictions) {
            let wanted = snapshot
                .inventory
                .owners
                .wanted(&workload)
                .unwrap_or(count.live);
            let loss = self
                .workloads
                .entry(workload.clone())
                .or_insert(WorkloadLoss {
                    workload,
                    wanted,
                    ready: count.ready,
                    ready_least: count.ready,
                    lost_at_once: 0,
                    evictions: 0,
                    interrupted: 0,
                    gathered: None,
                });
            loss.evictions += count.evicted;
            loss.interrupted += count.interrupted;
            let least = match count.ready.saturating_sub(count.gaps) {
                // A Job that fails ends its other pods.
                _ if count.interrupted > 0 => 0,
                // Only the last Ready one of several replicas waits for a replacement.
                0 if wanted > 1 => count.ready.min(1),
                least => least,
            };
            loss.ready_least = loss.ready_least.min(least);
            loss.lost_at_once = loss.lost_at_once.max(count.ready - least);
            let [before, after] = count.nodes.map(|nodes| sole_place(snapshot, &nodes));
            let closeness =
                |place: &Option<(u8, String)>| place.as_ref().map(|(closeness, _)| *closeness);
            if (count.is_steered && closeness(&after) > closeness(&before))
                || loss.gathered.is_some()
            {
                loss.gathered = after.map(|(_, place)| place);
            }
        }
    }

    pub fn into_entries(self) -> Vec<WorkloadLoss> {
        self.workloads.into_values().collect()
    }
}

/// The one node or zone that several pods are in. A node ranks higher.
fn sole_place(snapshot: &Snapshot, nodes: &[NodeId]) -> Option<(u8, String)> {
    let [first, _, ..] = nodes else { return None };
    if nodes.iter().all(|node| node == first) {
        return Some((2, format!("on node {}", snapshot.node(*first).name)));
    }
    let zone = |node: &NodeId| snapshot.node(*node).labels.find(Node::ZONE);
    let shared = zone(first).filter(|_| nodes.iter().all(|node| zone(node) == zone(first)))?;
    Some((1, format!("in zone {shared}")))
}

fn count(snapshot: &Snapshot, evictions: &[&Eviction]) -> HashMap<Workload, Count> {
    let mut counts = HashMap::<_, Count>::default();
    let mut destinations = HashMap::default();
    for eviction in evictions {
        let pod = snapshot.pod(eviction.pod);
        destinations.insert(eviction.pod, eviction.destination);
        let serves = pod.ready && pod.is_live();
        let is_bare = pod.template.traits.owners.is_empty();
        if is_bare && !serves && !pod.runs_to_completion() {
            continue;
        }
        let count = counts.entry(pod.workload_or_self()).or_default();
        count.evicted += 1;
        if serves && !eviction.is_surged() && !pod.migrates() {
            count.gaps = (count.gaps + u32::from(!eviction.is_in_turn)).max(1);
        }
        count.interrupted += u32::from(pod.may_lose_work());
        count.is_steered |= eviction.is_steered && pod.is_a_replica();
        count.live += u32::from(is_bare);
        count.ready += u32::from(is_bare && serves);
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
            for pod in snapshot.pods_of(id) {
                let row = snapshot.row(*pod);
                if row.is_live() {
                    count.live += 1;
                    count.ready += u32::from(row.ready);
                    count.nodes[0].extend(row.node);
                    count.nodes[1].extend(*destinations.get(pod).unwrap_or(&row.node));
                }
            }
        }
    }
    counts
}
