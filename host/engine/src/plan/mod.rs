//! One cycle's planning.

mod foresight;
mod outcome;
mod pass;
mod plugins;
mod recheck;
mod view;

use std::{collections::BTreeMap, sync::Arc};

use pass::{Inputs, Pass};
pub use plugins::{Gauge, Load, Plugins, Run, Utilization};
pub use recheck::{Outdated, Recheck};
pub use view::{Entry, Manner, Note, by_frequency};

use crate::{
    base::text::Text,
    decision::{Cause, Eviction, Group, Refusal},
    gate::{Context, Gate},
    policy::Policy,
    record::{History, Hold},
    snapshot::{NodeId, PodId, Snapshot},
};

/// What to evict from one snapshot, what stays, and why.
#[derive(Debug)]
pub struct Plan {
    /// What the ids here refer to.
    pub snapshot: Arc<Snapshot>,
    /// What the slots here refer to.
    pub policy: Arc<Policy>,
    /// The time that it was planned for.
    pub now: jiff::Timestamp,
    /// In the order to send them. Each may rely on those before it.
    pub evictions: Vec<Eviction>,
    /// The sets of those that stand or fall together.
    pub groups: Vec<Group>,
    /// The nodes that are due to lose reseat's own taint.
    pub lifts: Vec<NodeId>,
    /// For each pod and strategy, the last refusal, unless a later proposal was accepted.
    pub refused: Vec<Refusal>,
    /// What observed strategies would have evicted.
    pub observed: Vec<Eviction>,
    /// One for each plugin that was called.
    pub runs: Vec<Run>,
    /// Why no strategy ran, if none did.
    pub skipped: Option<&'static str>,
    /// With the moves judged, and this plan's evictions not yet recorded.
    pub history: History,
    /// The holds that this plan has begun.
    pub new_holds: Vec<Hold>,
    /// For the pods in focus that stay: each slot, and a cause that keeps the pod from it.
    pub guards: BTreeMap<PodId, Vec<(usize, Cause, Text)>>,
}

/// Calls every enabled plugin in order. It does no I/O, and the same input gives the same plan.
///
/// A strategy that fails loses its proposals. A filter that fails stops its whole profile.
pub fn plan(
    snapshot: &Arc<Snapshot>,
    policy: &Arc<Policy>,
    context: &Context,
    plugins: &dyn Plugins,
) -> Plan {
    let Pass {
        mut gate,
        runs,
        refused,
        observed,
    } = foresight::lasting_pass(Inputs {
        snapshot,
        policy,
        context,
        plugins,
    });
    let guards = guards_in_focus(&mut gate, policy, context);
    let decided = gate.finish(|plugin| has_run_everywhere(plugin, policy, &runs));
    Plan {
        snapshot: snapshot.clone(),
        policy: policy.clone(),
        now: context.now,
        evictions: decided.evictions,
        groups: decided.groups,
        lifts: decided.lifts,
        refused,
        observed,
        runs,
        skipped: recheck::nowhere_to_go(snapshot),
        history: decided.history,
        new_holds: decided.new_holds,
        guards,
    }
}

fn has_run_everywhere(plugin: &Text, policy: &Policy, runs: &[Run]) -> bool {
    let enabled = policy
        .slots
        .iter()
        .filter(|slot| slot.plugin == *plugin)
        .count();
    let ended = runs
        .iter()
        .filter(|run| run.failure.is_none() && policy.slots[run.slot].plugin == *plugin)
        .count();
    enabled > 0 && ended == enabled
}

fn guards_in_focus(
    gate: &mut Gate,
    policy: &Policy,
    context: &Context,
) -> BTreeMap<PodId, Vec<(usize, Cause, Text)>> {
    let mut guards = BTreeMap::<_, Vec<_>>::new();
    for &pod in &context.focus {
        for (index, slot) in policy.slots.iter().enumerate() {
            if !gate.is_planned(pod) && !slot.point.is_filter() {
                let found = gate
                    .guards(index, pod)
                    .into_iter()
                    .map(|(cause, detail)| (index, cause, detail));
                guards.entry(pod).or_default().extend(found);
            }
        }
    }
    guards
}
