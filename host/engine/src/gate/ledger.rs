//! What the plan so far has used of each limit and budget.

use foldhash::HashMap;

use super::Gate;
use crate::{snapshot::PodId, text::Text};

#[derive(Debug)]
pub(super) struct Ledger {
    pub total: u32,
    pub this_minute: u32,
    pub by_node: Vec<u32>,
    pub by_namespace: Vec<u32>,
    pub by_budget: Vec<u32>,
    by_plugin: HashMap<Text, u32>,
    /// Ready pods taken, by the census's workload number.
    by_workload: HashMap<u32, u32>,
}

/// Why a pod is on its way out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaving {
    /// Accepted from the strategy in this slot.
    Proposed(usize),
    /// Its eviction runs in the background. It holds a place in the limits.
    InBackground,
    /// An earlier cycle evicted it, and the cache does not show that yet.
    Earlier,
}

impl Ledger {
    pub fn new(snapshot: &crate::snapshot::Snapshot, this_minute: u32) -> Self {
        Self {
            total: 0,
            this_minute,
            by_node: vec![0; snapshot.nodes.len()],
            by_namespace: vec![0; snapshot.namespaces.len()],
            by_budget: vec![0; snapshot.budgets.len()],
            by_plugin: HashMap::default(),
            by_workload: HashMap::default(),
        }
    }

    pub fn of_plugin(&self, plugin: &Text) -> u32 {
        self.by_plugin.get(plugin).copied().unwrap_or(0)
    }

    pub fn of_workload(&self, workload: u32) -> u32 {
        self.by_workload.get(&workload).copied().unwrap_or(0)
    }
}

impl Gate {
    /// Adds the pod to the counts, or with `by` of -1 takes it out again.
    pub(super) fn charge(&mut self, pod: PodId, leaving: Leaving, by: i32) {
        let add = |counter: &mut u32| *counter = counter.saturating_add_signed(by);
        let row = *self.snapshot.row(pod);
        if let Some(&budget) = self.charged_budgets(pod).first() {
            add(&mut self.ledger.by_budget[budget]);
        }
        if self.policy.max_unavailable.is_some()
            && row.ready
            && let Some((workload, _)) = self.census.workload(pod)
        {
            add(self.ledger.by_workload.entry(workload).or_default());
        }
        if leaving != Leaving::Earlier {
            add(&mut self.ledger.total);
            add(&mut self.ledger.by_namespace[self.snapshot.group(pod).namespace as usize]);
            row.node.into_iter().for_each(|node| add(&mut self.ledger.by_node[node as usize]));
        }
        if let Leaving::Proposed(slot) = leaving {
            add(&mut self.ledger.this_minute);
            add(self.ledger.by_plugin.entry(self.policy.slots[slot].plugin.clone()).or_default());
        }
    }
}
