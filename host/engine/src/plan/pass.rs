//! One pass over the policy: filters, then strategies, each proposal answered by the gate.

use std::sync::Arc;

use super::{Load, Plugins, Run, plugins, recheck};
use crate::{
    decision::{Eviction, Refusal},
    gate::{Checkpoint, Context, Earmarks, Gate, Vetoes},
    policy::{Policy, Slot, Trait},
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

/// How far a pass had come when a slot's turn came.
#[derive(Clone, Copy)]
struct Turn {
    slot: usize,
    checkpoint: Checkpoint,
    runs: usize,
    refused: usize,
    observed: usize,
}

pub(super) struct Pass {
    pub gate: Box<Gate>,
    pub runs: Vec<Run>,
    pub refused: Vec<Refusal>,
    pub observed: Vec<Eviction>,
    /// Empty once the plan has been revised, since there is no going back to them then.
    turns: Vec<Turn>,
}

impl Pass {
    pub fn run(inputs: Inputs<'_>) -> Self {
        Self::empty(inputs).run_from(inputs, 0, &[])
    }

    fn empty(inputs: Inputs<'_>) -> Self {
        Self {
            gate: Box::new(Gate::new(
                inputs.snapshot.clone(),
                inputs.policy.clone(),
                inputs.context,
            )),
            runs: Vec::new(),
            refused: Vec::new(),
            observed: Vec::new(),
            turns: Vec::new(),
        }
    }

    /// The pass under other vetoes. Those for the slots before `first` are as they were.
    pub fn again(mut self, inputs: Inputs<'_>, vetoes: &Vetoes, first: usize) -> Self {
        let earlier = self.runs.clone();
        let first = match self.turns.iter().position(|turn| turn.slot == first) {
            Some(at) => {
                let turn = self.turns[at];
                self.turns.truncate(at);
                self.gate.roll_back(turn.checkpoint);
                self.runs.truncate(turn.runs);
                self.refused.truncate(turn.refused);
                self.observed.truncate(turn.observed);
                first
            }
            None => {
                self = Self::empty(inputs);
                0
            }
        };
        self.gate.vetoes = vetoes.clone();
        self.run_from(inputs, first, &earlier)
    }

    /// Lets the gate take evictions out. Returns whether it did.
    pub fn revise(&mut self, revision: impl FnOnce(&mut Gate) -> Vec<Refusal>) -> bool {
        self.turns.clear();
        let refusals = revision(&mut self.gate);
        let has_changed = !refusals.is_empty();
        self.refused.extend(refusals);
        has_changed
    }

    /// A plugin that failed in `earlier` is not called again, since it may take its whole time limit.
    fn run_from(self, inputs: Inputs<'_>, first: usize, earlier: &[Run]) -> Self {
        let Inputs {
            snapshot,
            policy,
            plugins,
            ..
        } = inputs;
        if recheck::nowhere_to_go(snapshot, policy).is_some() {
            return self;
        }
        let Self {
            mut gate,
            mut runs,
            mut refused,
            mut observed,
            mut turns,
        } = self;
        for (index, slot) in policy.slots.iter().enumerate().skip(first) {
            let stops_it = |run: &Run| {
                let other = &policy.slots[run.slot];
                run.failure.is_some() && other.point.is_filter() && other.profile == slot.profile
            };
            if runs.iter().any(stops_it) {
                continue;
            }
            if let Some(failed) = earlier
                .iter()
                .find(|run| run.slot == index && run.failure.is_some())
            {
                runs.push(failed.clone());
                continue;
            }
            let acts = |slot: &Slot| !slot.point.is_filter() && slot.observed.is_none();
            let is_first_to_act =
                acts(slot) && !runs.iter().any(|run| acts(&policy.slots[run.slot]));
            if policy.moves.steer && is_first_to_act {
                gate = earmark(inputs, gate, index);
            }
            let checkpoint = gate.checkpoint();
            turns.push(Turn {
                slot: index,
                checkpoint,
                runs: runs.len(),
                refused: refused.len(),
                observed: observed.len(),
            });
            let cursor = *gate.cursor();
            let mut run;
            (gate, run) = plugins::call(plugins, policy, index, gate);
            let refusals = gate.take_refusals();
            if let Some(failure) = &mut run.failure {
                gate.roll_back(checkpoint);
                if slot.point.is_filter() {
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
            if !acts(slot) {
                *gate.cursor() = cursor;
            }
            runs.push(run);
        }
        Self {
            gate,
            runs,
            refused,
            observed,
            turns,
        }
    }
}

/// Asks the strategy that fills idle nodes, if it runs after the slot `first`, which ones it would fill.
fn earmark(
    Inputs {
        policy, plugins, ..
    }: Inputs<'_>,
    gate: Box<Gate>,
    first: usize,
) -> Box<Gate> {
    let fills = |slot: &Slot| slot.acts_with(Trait::FillsIdleNodes);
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
