//! One pass over the policy: filters, then strategies, each proposal answered by the gate.

use std::sync::Arc;

use super::{Load, Plugins, Run, plugins, recheck};
use crate::{
    decision::{Eviction, Refusal},
    gate::{Context, Earmarks, Gate, Vetoes},
    policy::{Policy, Slot},
    snapshot::Snapshot,
};

/// What every pass of one plan is made from.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub snapshot: &'a Arc<Snapshot>,
    pub policy: &'a Arc<Policy>,
    pub context: &'a Context,
    pub plugins: &'a dyn Plugins,
}

pub(super) struct Pass {
    pub gate: Box<Gate>,
    pub runs: Vec<Run>,
    pub refused: Vec<Refusal>,
    pub observed: Vec<Eviction>,
}

impl Pass {
    /// A plugin that failed in `earlier` is not called again, since it may take its whole time limit.
    pub fn run(inputs: Inputs<'_>, vetoes: &Vetoes, earlier: &[Run]) -> Self {
        let Inputs {
            snapshot,
            policy,
            context,
            plugins,
        } = inputs;
        let mut gate = Box::new(Gate::new(snapshot.clone(), policy.clone(), context));
        gate.vetoes = vetoes.clone();
        let mut runs = Vec::new();
        let mut observed = Vec::new();
        let mut refused = Vec::new();
        let mut is_stopped =
            vec![recheck::nowhere_to_go(snapshot).is_some(); policy.profiles.len()];
        for (index, slot) in policy.slots.iter().enumerate() {
            if is_stopped[slot.profile] {
                continue;
            }
            if let Some(failed) = earlier
                .iter()
                .find(|run| run.slot == index && run.failure.is_some())
            {
                is_stopped[slot.profile] = slot.point.is_filter();
                runs.push(failed.clone());
                continue;
            }
            if policy.moves.steer
                && !slot.point.is_filter()
                && runs
                    .iter()
                    .all(|run: &Run| policy.slots[run.slot].point.is_filter())
            {
                gate = earmark(inputs, gate, index);
            }
            let checkpoint = gate.checkpoint();
            let mut run;
            (gate, run) = plugins::call(plugins, policy, index, gate);
            let refusals = gate.take_refusals();
            if let Some(failure) = &mut run.failure {
                gate.roll_back(checkpoint);
                if slot.point.is_filter() {
                    is_stopped[slot.profile] = true;
                    failure.push_str("; its profile evicts nothing");
                }
            } else {
                refused.extend(refusals);
                if slot.observed.is_some() {
                    let withdrawn = gate.roll_back(checkpoint).into_iter();
                    observed.extend(withdrawn.map(|eviction| Eviction {
                        group: None,
                        ..eviction
                    }));
                }
            }
            runs.push(run);
        }
        Self {
            gate,
            runs,
            refused,
            observed,
        }
    }
}

/// Asks LowNodeUtilization, if it runs after the slot `first`, which nodes it would fill.
fn earmark(
    Inputs {
        policy, plugins, ..
    }: Inputs<'_>,
    gate: Box<Gate>,
    first: usize,
) -> Box<Gate> {
    let fills = |slot: &Slot| slot.plugin == "LowNodeUtilization" && slot.observed.is_none();
    let Some(slot) = policy
        .slots
        .iter()
        .position(fills)
        .filter(|slot| *slot > first)
    else {
        return gate;
    };
    let checkpoint = gate.checkpoint();
    let (mut gate, run) = plugins::call(plugins, policy, slot, gate);
    gate.take_refusals();
    if !gate.roll_back(checkpoint).is_empty()
        && let Some(found) = run.utilization
    {
        let under = found
            .nodes
            .iter()
            .zip(&found.loads)
            .filter(|(_, load)| **load == Load::Under);
        gate.earmarks = Some(Earmarks {
            slot,
            nodes: under.map(|(node, _)| *node).collect(),
            ceilings: found
                .gauges
                .iter()
                .map(|gauge| (gauge.resource.as_str().into(), gauge.high))
                .collect(),
        });
    }
    gate
}
