//! What a simulation finds, and its JSON form.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Serialize, Serializer};

use super::{
    conclusion::Conclusion,
    violations::{ByStrategy, Violations},
};
use crate::{
    base::text::Text,
    consequences::{Consequences, NodeLoad},
    object::Key,
    placement::Scheduler,
    plan::{Evacuation, Manner, Plan},
    workload::Workload,
};

/// The cluster at the start or the end.
#[derive(Debug, Serialize)]
pub struct State {
    /// One for each node.
    pub utilization: Vec<NodeLoad>,
    /// For each strategy, how many things it finds at fault.
    pub violations: BTreeMap<Text, usize>,
    /// What those things are, and why they stay so.
    pub findings: BTreeMap<Text, Violations>,
}

impl State {
    pub(super) fn new(utilization: Vec<NodeLoad>, findings: ByStrategy) -> Self {
        let counts = findings
            .iter()
            .map(|(strategy, found)| (strategy.clone(), found.count()));
        Self {
            utilization,
            violations: counts.collect(),
            findings,
        }
    }
}

/// One eviction in one simulated cycle.
#[derive(Clone, Debug, Serialize)]
pub struct SimulatedEviction {
    /// The pod's.
    pub namespace: Text,
    /// The pod's.
    pub name: Arc<str>,
    /// Where the pod was.
    pub node: Text,
    /// The strategy's.
    pub profile: Text,
    /// The plugin that proposed it.
    pub strategy: Text,
    /// The strategy's.
    pub reason: Text,
    /// As `Kind/name`, if the pod has an owner.
    pub workload: Option<String>,
    /// Where the model put the replacement.
    pub destination: Option<Text>,
    /// How the pod went, if the policy has moves on.
    #[serde(flatten)]
    pub manner: Option<Manner>,
    /// Its workload, or for a bare pod itself.
    #[serde(skip)]
    pub owner: Workload,
    /// Whether any new pod would do, so that it is no move.
    #[serde(skip)]
    pub is_renewal: bool,
}

/// One simulated cycle.
#[derive(Debug, Serialize)]
pub struct Cycle {
    /// Counted from 1.
    pub cycle: u32,
    /// The time that it was planned for.
    pub now: jiff::Timestamp,
    /// In the plan's order.
    pub evictions: Vec<SimulatedEviction>,
}

/// The answer of `reseat simulate`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    /// Of the JSON.
    pub version: u32,
    /// The model that placed the replacements.
    pub scheduler: Scheduler,
    /// Whether the policy stops moving pods.
    pub verdict: Conclusion,
    /// The workloads that the last cycle moved.
    pub still_moving: BTreeSet<Workload>,
    /// How many pods are still renewed in each of the last cycles.
    pub renewed_each_cycle: usize,
    /// In order.
    pub cycles: Vec<Cycle>,
    /// The pods that no node took: replacements, and those that were Pending at the start.
    #[serde(serialize_with = "names")]
    pub pending: Vec<Key>,
    /// The replacements among those.
    #[serde(serialize_with = "length")]
    pub stranded: Vec<Key>,
    /// Each distinct failure of a plugin.
    pub failures: Vec<String>,
    /// What a drain of the removed nodes would do first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Evacuation>,
    /// At the first plan.
    pub before: State,
    /// At a further plan after the last cycle.
    pub after: State,
    /// Of all cycles together.
    #[serde(flatten)]
    pub consequences: Consequences,
    /// The first cycle's plan, for all namespaces.
    #[serde(rename = "notes", serialize_with = "notes")]
    pub first: Plan,
}

fn names<S: Serializer>(pods: &[Key], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(pods.iter().map(ToString::to_string))
}

fn length<S: Serializer>(pods: &[Key], serializer: S) -> Result<S::Ok, S::Error> {
    pods.len().serialize(serializer)
}

fn notes<S: Serializer>(plan: &Plan, serializer: S) -> Result<S::Ok, S::Error> {
    plan.notes().serialize(serializer)
}

impl Simulation {
    /// Those of all cycles.
    pub fn evictions(&self) -> impl Iterator<Item = &SimulatedEviction> {
        self.cycles.iter().flat_map(|cycle| &cycle.evictions)
    }

    /// Forgets the pods and workloads of every other namespace. The verdict stays that of all.
    pub fn keep_namespace(&mut self, namespace: &str) {
        for cycle in &mut self.cycles {
            cycle
                .evictions
                .retain(|eviction| eviction.namespace == namespace);
        }
        if let Some(drain) = &mut self.drain {
            drain
                .evictions
                .retain(|one| one.subject.namespace == namespace);
            drain
                .blockers
                .retain(|one| one.subject.namespace == namespace);
        }
        self.consequences.keep_namespace(namespace);
        self.still_moving
            .retain(|workload| workload.namespace == namespace);
        for pods in [&mut self.pending, &mut self.stranded] {
            pods.retain(|pod| pod.namespace == namespace);
        }
    }
}
