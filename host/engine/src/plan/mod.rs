//! One cycle's planning: filters, then strategies, each proposal answered by the gate.

mod view;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use serde::Serialize;
pub use view::{Entry, Note, by_frequency};

use crate::{
    gate::{Cause, Gate, Identity},
    history::{History, Hold},
    policy::Policy,
    snapshot::{NodeId, PodId, Snapshot},
    text::Text,
};

/// Everything besides the snapshot and the policy that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub now: jiff::Timestamp,
    pub own: Identity,
    pub history: History,
    /// Whether the EvictionsInBackground feature is on.
    pub in_background: bool,
    /// UIDs of pods whose eviction has started a migration.
    pub migrating: HashSet<Box<str>>,
    /// UIDs of pods that earlier cycles evicted, in case the snapshot lags.
    pub evicted: HashSet<Box<str>>,
    /// When planning again within a cycle: what has been sent, and keeps its slot.
    pub sent: Vec<Eviction>,
    /// And what the API server has refused, with its message.
    pub api_refusals: HashMap<PodId, Text>,
    /// Pods to record every guard for. It changes no decision.
    pub focus: HashSet<PodId>,
}

#[derive(Clone, Debug)]
pub struct Eviction {
    pub pod: PodId,
    /// The position in the policy's slots of the strategy that proposed it.
    pub slot: usize,
    pub reason: Text,
    /// Where the replacement is expected, if fit was checked.
    pub destination: Option<NodeId>,
    /// Whether any new pod will do, wherever it lands.
    pub renews: bool,
    /// What the fit check could not weigh.
    pub unmodelled: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub pod: PodId,
    pub slot: usize,
    /// The strategy's.
    pub reason: Text,
    pub cause: Cause,
    pub detail: Text,
    pub objection: Option<Box<Objection>>,
}

/// A filter's reason to keep a pod.
#[derive(Clone, Debug)]
pub struct Objection {
    pub pod: PodId,
    pub plugin: Text,
    pub reason: Text,
    pub code: Text,
    pub hold_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Load {
    Under,
    Between,
    Over,
}

/// One resource's marks and each node's usage, in percent.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub resource: String,
    pub low: f64,
    pub high: f64,
    pub usage: Vec<f64>,
}

/// How a strategy judged nodes. All lists have the order and length of `nodes`.
#[derive(Clone, Debug)]
pub struct Utilization {
    pub nodes: Vec<NodeId>,
    pub loads: Vec<Load>,
    pub gauges: Vec<Gauge>,
    pub relative: bool,
}

/// What one call into a plugin left behind. Only the costs differ between runs.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub slot: usize,
    pub failure: Option<String>,
    pub notes: Vec<String>,
    pub log: Vec<String>,
    pub utilization: Option<Utilization>,
    pub objections: Vec<Objection>,
    pub time: Duration,
    /// The part of `time` that the gate took.
    pub gate_time: Duration,
    pub memory: usize,
}

/// Runs plugins. The gate moves into the call and comes back, whatever the plugin does.
pub trait Plugins {
    fn run(&self, slot: usize, gate: Box<Gate>) -> (Box<Gate>, Run);
}

#[derive(Debug)]
pub struct Plan {
    pub snapshot: Arc<Snapshot>,
    pub policy: Arc<Policy>,
    pub now: jiff::Timestamp,
    /// In the order to send them.
    pub evictions: Vec<Eviction>,
    /// For each pod and strategy, the last refusal, unless a later proposal was accepted.
    pub refused: Vec<Refusal>,
    /// What observed strategies would have evicted.
    pub observed: Vec<Eviction>,
    pub runs: Vec<Run>,
    /// Why no strategy ran, if none did.
    pub skipped: Option<&'static str>,
    /// With the moves judged, and this plan's evictions not yet recorded.
    pub history: History,
    pub new_holds: Vec<Hold>,
    /// For the pods in focus that stay: each slot, and a cause that holds the pod against it.
    pub guards: BTreeMap<PodId, Vec<(usize, Cause, Text)>>,
}

pub fn plan(snapshot: &Arc<Snapshot>, policy: &Arc<Policy>, context: Context, plugins: &dyn Plugins) -> Plan {
    let (now, focus) = (context.now, context.focus.clone());
    let mut gate = Box::new(Gate::new(snapshot.clone(), policy.clone(), context));
    let lonely = snapshot.nodes.iter().filter(|node| node.ready).nth(1).is_none();
    let (mut runs, mut observed, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    let mut stopped = vec![false; policy.profiles.len()];
    for (index, slot) in policy.slots.iter().enumerate().filter(|_| !lonely) {
        if stopped[slot.profile] {
            continue;
        }
        let accepted_before = gate.accepted.len();
        let mut run;
        (gate, run) = match snapshot.holds(&slot.needs) {
            Ok(()) => plugins.run(index, gate),
            Err(lacking) => (gate, Run { slot: index, failure: Some(lacking), ..Run::default() }),
        };
        let refusals = std::mem::take(&mut gate.refused);
        if let Some(failure) = &mut run.failure {
            gate.withdraw(accepted_before);
            if slot.point.is_filter() {
                stopped[slot.profile] = true;
                failure.push_str("; its profile evicts nothing");
            }
        } else {
            gate.add_objections(index, std::mem::take(&mut run.objections));
            refused.extend(standing(refusals, &gate));
            if slot.observed.is_some() {
                observed.extend(gate.withdraw(accepted_before));
            }
        }
        runs.push(run);
    }
    let staying: Vec<_> = focus.into_iter().filter(|pod| !gate.is_planned(*pod)).collect();
    let guards = staying.into_iter().map(|pod| {
        let strategies = (0..policy.slots.len()).filter(|slot| !policy.slots[*slot].point.is_filter());
        (
            pod,
            strategies
                .flat_map(|slot| gate.guards(slot, pod).into_iter().map(move |(cause, detail)| (slot, cause, detail)))
                .collect(),
        )
    });
    let guards = guards.collect();
    let Gate { accepted: evictions, breaker, .. } = *gate;
    let (history, new_holds) = breaker.finish();
    Plan {
        snapshot: snapshot.clone(),
        policy: policy.clone(),
        now,
        evictions,
        refused,
        observed,

        runs,
        skipped: lonely.then_some("fewer than two nodes are Ready, so no pod has anywhere to go"),
        history,
        new_holds,
        guards,
    }
}

/// A strategy may try one pod several times.
fn standing(mut refusals: Vec<Refusal>, gate: &Gate) -> Vec<Refusal> {
    refusals.reverse();
    refusals.sort_by_key(|refusal| refusal.pod);
    refusals.dedup_by_key(|refusal| refusal.pod);
    refusals.retain(|refusal| !gate.is_planned(refusal.pod));
    refusals
}
