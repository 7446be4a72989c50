//! What a plan records of the pods that `explain` asks about.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Load, Run};
use crate::{
    base::text::Text,
    decision::{Cause, Refusal},
    gate::{Context, Gate},
    policy::Policy,
    snapshot::PodId,
};

/// A node that a strategy would rather have a pod on.
#[derive(Debug, PartialEq, Serialize)]
pub struct BetterNode {
    /// Its name.
    pub node: Text,
    /// Why the pod cannot go there, as in "lacks memory".
    pub why: Text,
}

/// All that keeps one pod.
#[derive(Debug, Default)]
pub struct Focus {
    /// Each slot, and a cause that keeps the pod from it.
    pub guards: Vec<(usize, Cause, Text)>,
    /// By the slot of each strategy that was answered `NoBetterNode`.
    pub better_nodes: BTreeMap<usize, Vec<BetterNode>>,
}

pub(super) fn look(
    gate: &mut Gate,
    policy: &Policy,
    context: &Context,
    refused: &[Refusal],
    runs: &[Run],
) -> BTreeMap<PodId, Focus> {
    let mut found = BTreeMap::<_, Focus>::new();
    for &pod in BTreeSet::from_iter(&context.focus) {
        for (index, slot) in policy.slots.iter().enumerate() {
            if !gate.is_planned(pod) && !slot.point.is_filter() {
                let guards = gate
                    .guards(index, pod)
                    .into_iter()
                    .map(|(cause, detail)| (index, cause, detail));
                found.entry(pod).or_default().guards.extend(guards);
            }
        }
    }
    for refusal in refused
        .iter()
        .filter(|refusal| refusal.cause == Cause::NoBetterNode)
    {
        if let Some(focus) = found.get_mut(&refusal.pod) {
            let run = runs.iter().find(|run| run.slot == refusal.slot);
            focus
                .better_nodes
                .insert(refusal.slot, better_nodes(gate, refusal, run));
        }
    }
    found
}

/// The nodes that the strategy named, and those that it found idle and would not name.
fn better_nodes(gate: &mut Gate, refusal: &Refusal, run: Option<&Run>) -> Vec<BetterNode> {
    let origin = gate.snapshot().row(refusal.pod).node;
    let mut nodes = BTreeMap::new();
    if let Some(found) = run.and_then(|run| run.utilization.as_ref()) {
        let loads = || found.nodes.iter().copied().zip(&found.loads);
        if loads().any(|(node, load)| Some(node) == origin && *load == Load::Over) {
            for (node, _) in loads().filter(|(_, load)| **load == Load::Under) {
                nodes.insert(node, "would be overutilized with it");
            }
        }
    }
    for node in gate.targets_of(refusal.slot, refusal.pod) {
        nodes.insert(*node, "could not take it at that point of the plan");
    }
    let others = nodes.into_iter().filter(|(node, _)| Some(*node) != origin);
    Vec::from_iter(others.map(|(node, otherwise)| {
        BetterNode {
            why: gate
                .obstacle(refusal.slot, refusal.pod, node)
                .unwrap_or_else(|| otherwise.into()),
            node: gate.snapshot().node(node).name.clone(),
        }
    }))
}
