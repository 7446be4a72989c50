//! One cycle's planning.

mod evacuation;
mod excerpt;
mod focus;
mod foresight;
mod obstacles;
mod pass;
mod plugins;
mod recheck;
mod records;
mod requested;
mod savings;
mod timing;
mod view;

use std::{collections::BTreeMap, sync::Arc};

pub use evacuation::{Blocker, Departure, Evacuation, Subject};
pub use excerpt::Excerpt;
pub use focus::{BetterNode, Focus};
use foldhash::HashSet;
pub use obstacles::{Obstacle, obstacles_to_drains};
use pass::{Inputs, Pass};
pub use plugins::{Gauge, Load, Pin, Plugins, Run, Utilization};
pub use recheck::{Outdated, Recheck};
pub use requested::plan_requests;
pub use timing::Timing;
pub use view::{Entry, Manner, Note, by_frequency};

use crate::{
    base::text::Text,
    decision::{Aim, Eviction, MoveGroup, Refusal},
    gate::{Context, Gate},
    policy::{NodePrices, Policy, Trait},
    record::{Backoff, History, PluginStores},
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
    pub groups: Vec<MoveGroup>,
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
    /// Those that this plan has begun.
    pub new_backoffs: Vec<Backoff>,
    /// For each pod in focus that stays.
    pub focus: BTreeMap<PodId, Focus>,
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
        ..
    } = foresight::lasting_pass(Inputs {
        snapshot,
        policy,
        context,
        plugins,
    });
    let focus = focus::look(&mut gate, policy, context, &refused, &runs);
    let decided = gate.finish(
        |plugin| has_run_everywhere(plugin, policy, &runs),
        &overloaded(policy, &runs),
    );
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
        skipped: recheck::nowhere_to_go(snapshot, policy),
        history: decided.history,
        new_backoffs: decided.new_backoffs,
        focus,
    }
}

/// The nodes that are due to lose reseat's own taint. No plugin has a say in that.
pub fn due_to_lift(snapshot: &Arc<Snapshot>, policy: &Arc<Policy>, context: &Context) -> Vec<Text> {
    let due = Gate::new(snapshot.clone(), policy.clone(), context).due_to_lift();
    Vec::from_iter(due.iter().map(|node| snapshot.node(*node).name.clone()))
}

/// The nodes that each strategy found above its marks.
fn overloaded(policy: &Policy, runs: &[Run]) -> HashSet<(Text, NodeId)> {
    let nodes = runs.iter().flat_map(|run| {
        let plugin = &policy.slots[run.slot].plugin;
        run.overloaded(policy).map(|node| (plugin.clone(), node))
    });
    nodes.collect()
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

impl Plan {
    /// Every pod that a strategy wanted gone, with that one's slot, whatever the gate answered.
    pub fn proposals(&self) -> impl Iterator<Item = (usize, PodId)> {
        let accepted = self.evictions.iter().chain(&self.observed);
        let refused = self
            .refused
            .iter()
            .map(|refusal| (refusal.slot, refusal.pod));
        accepted
            .map(|eviction| (eviction.slot, eviction.pod))
            .chain(refused)
    }

    /// By the policy, or else by a strategy's own arguments, or else by the group that empties the node.
    pub fn prices(&self) -> NodePrices {
        let known = match &self.policy.prices {
            Some(prices) => prices.of_nodes(&self.snapshot).ok(),
            None => self.runs.iter().find_map(|run| run.prices.clone()),
        };
        let mut prices = known.unwrap_or_else(|| vec![None; self.snapshot.nodes.len()].into());
        for group in &self.groups {
            if let Aim::Empties(node, price) = group.aim {
                prices[node] = prices[node].or(price);
            }
        }
        prices
    }

    /// Writes what the plugins have stored. An observed strategy's store stays as it is.
    pub fn update_stores(&self, stores: &mut PluginStores) {
        for run in self.runs.iter().filter(|run| run.failure.is_none()) {
            let slot = &self.policy.slots[run.slot];
            if let (Some(entries), None) = (&run.store, slot.observed) {
                let name = self.policy.store_name(slot);
                stores.put(name, entries.clone(), &self.policy.store_names());
            }
        }
    }

    /// Of the prices. May be empty.
    pub fn currency(&self) -> Text {
        (self.policy.prices.as_ref()).map_or(Text::default(), |prices| prices.currency.clone())
    }

    /// Each node that a strategy could not empty, with the first one's reason.
    pub fn pins(&self) -> impl Iterator<Item = (NodeId, &Pin)> {
        let runs = self.runs.iter().rev().filter(|run| run.failure.is_none());
        let pins = runs
            .flat_map(|run| &run.pins)
            .map(|(node, pin)| (*node, pin));
        BTreeMap::from_iter(pins).into_iter()
    }

    /// Whether the strategy in the slot works in groups, and so proposes pods only to try them.
    pub(crate) fn proposes_groups(&self, slot: usize) -> bool {
        self.policy.slots[slot].has(Trait::ProposesGroups)
            || self.groups.iter().any(|group| group.slot == slot)
    }

    /// How many evictions each group has.
    pub fn sizes_of_groups(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.groups.len()];
        for group in self.evictions.iter().filter_map(|eviction| eviction.group) {
            sizes[group] += 1;
        }
        sizes
    }
}
