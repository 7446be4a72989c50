//! How planning calls plugins, and what a call leaves behind.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;

use crate::{
    base::text::Text,
    decision::Objection,
    gate::{Gate, GateView},
    policy::{NodePrices, Policy, Trait},
    record::Entries,
    snapshot::{NodeId, PodId},
};

/// Where a node stands against a strategy's marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Load {
    /// At or below every low mark.
    Under,
    /// Neither under nor over.
    Between,
    /// Above a high mark.
    Over,
}

/// One resource's marks and each node's usage, in percent.
#[derive(Clone, Debug)]
pub struct Gauge {
    /// Such as `cpu`.
    pub resource: String,
    /// The mark for an idle node.
    pub low: f64,
    /// The mark for an overloaded one.
    pub high: f64,
    /// One for each node.
    pub usage: Vec<f64>,
}

/// How a strategy judged nodes. All lists have the order and length of `nodes`.
#[derive(Clone, Debug)]
pub struct Utilization {
    /// Those that it judged.
    pub nodes: Vec<NodeId>,
    /// One for each node.
    pub loads: Vec<Load>,
    /// One for each resource.
    pub gauges: Vec<Gauge>,
    /// Whether the marks follow the mean.
    pub relative: bool,
}

/// Why a strategy that empties nodes leaves one in use.
#[derive(Clone, Debug)]
pub struct Pin {
    /// Set if one pod is the cause.
    pub pod: Option<PodId>,
    /// The strategy's words.
    pub why: Text,
}

/// What one call into a plugin left behind. Only the costs differ between runs.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The plugin's position in the policy's slots.
    pub slot: usize,
    /// Why the call failed, if it did. Its proposals are then taken back.
    pub failure: Option<String>,
    /// Sentences for the plan.
    pub notes: Vec<String>,
    /// Lines for the log.
    pub log: Vec<String>,
    /// If it reported any.
    pub utilization: Option<Utilization>,
    /// Those that it has read by arguments of its own.
    pub prices: Option<NodePrices>,
    /// The nodes that it could not empty.
    pub pins: BTreeMap<NodeId, Pin>,
    /// A filter's answer.
    pub objections: Vec<Objection>,
    /// Set if it has replaced its store.
    pub store: Option<Entries>,
    /// By the wall clock.
    pub time: Duration,
    /// The part of `time` that the gate took.
    pub gate_time: Duration,
    /// The plugin's peak, in bytes.
    pub memory: usize,
}

impl Run {
    /// The nodes that it found above its marks. None for a strategy that packs, to which those are the good ones.
    pub(super) fn overloaded(&self, policy: &Policy) -> impl Iterator<Item = NodeId> {
        let packs = policy.slots[self.slot].has(Trait::Packs);
        let found = self.utilization.iter().filter(move |_| !packs);
        let loads = found.flat_map(|found| found.nodes.iter().zip(&found.loads));
        loads.filter_map(|(node, load)| (*load == Load::Over).then_some(*node))
    }
}

/// Runs plugins.
pub trait Plugins {
    /// Calls the plugin of the view's slot. The view comes back, whatever the plugin does.
    fn run(&self, view: GateView) -> (GateView, Run);
}

/// Calls one slot's plugin. A filter's objections go to the gate.
pub(super) fn call(
    plugins: &dyn Plugins,
    policy: &Policy,
    slot: usize,
    gate: Box<Gate>,
) -> (Box<Gate>, Run) {
    if let Err(lacking) = gate.snapshot().check_captured(&policy.slots[slot].needs) {
        return (
            gate,
            Run {
                slot,
                failure: Some(lacking),
                ..Run::default()
            },
        );
    }
    let (view, mut run) = plugins.run(GateView::new(gate, slot));
    let mut gate = view.into_gate();
    run.slot = slot;
    if run.failure.is_none() {
        gate.add_objections(slot, std::mem::take(&mut run.objections));
    }
    (gate, run)
}
