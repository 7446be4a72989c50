//! What the plan so far has used of each limit and budget.

use foldhash::{HashMap, HashSet};

use super::{conditions::Conditions, context::Spent};
use crate::{
    base::text::Text,
    decision::Eviction,
    snapshot::{ById, NamespaceId, NodeId, PodId, Snapshot},
};

/// Why a pod is on its way out. A slot is that of the strategy whose limits it counts against in this cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaving {
    /// Nothing has been sent yet. True if its replacement will come first.
    Planned(usize, bool),
    /// It has been detached, and waits for its replacement.
    Surging(Option<usize>),
    /// It may go or stay.
    InDoubt(Option<usize>),
    /// An earlier cycle's eviction runs in the background. It holds a place in the limits.
    Migrating,
    /// It has been evicted, or had gone already.
    Gone(Option<usize>),
}

impl Leaving {
    pub fn of(accepted: &Eviction) -> Self {
        Self::Planned(accepted.slot, accepted.is_surged())
    }

    pub fn slot(self) -> Option<usize> {
        match self {
            Self::Planned(slot, _) => Some(slot),
            Self::Surging(slot) | Self::InDoubt(slot) | Self::Gone(slot) => slot,
            Self::Migrating => None,
        }
    }
}

/// What a workload has lost of the pods that the snapshot shows as live.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Losses {
    /// Ready pods that have yet to go.
    pub ready_to_go: u32,
    /// Pods that have been evicted, and so may have a replacement in the snapshot.
    pub gone: u32,
    /// Those of `gone` that were Ready.
    pub ready_gone: u32,
    /// Pods whose surge has begun.
    pub surging: u32,
}

#[derive(Debug)]
pub(super) struct Ledger {
    pub total: u32,
    pub this_minute: u32,
    pub by_node: ById<NodeId, u32>,
    pub by_namespace: ById<NamespaceId, u32>,
    pub by_budget: Vec<u32>,
    /// By the census's workload number: the pods that have been evicted, which the snapshot may still show as Ready.
    pub gone: HashMap<u32, HashSet<PodId>>,
    /// The planned pods whose replacements will take another share of a quota than they do.
    pub changing: HashMap<NamespaceId, HashSet<PodId>>,
    by_plugin: HashMap<Text, u32>,
    /// By the census's workload number.
    by_workload: HashMap<u32, Losses>,
}

impl Ledger {
    pub fn new(snapshot: &Snapshot, this_minute: u32) -> Self {
        Self {
            total: 0,
            this_minute,
            by_node: vec![0; snapshot.nodes.len()].into(),
            by_namespace: vec![0; snapshot.namespaces.len()].into(),
            by_budget: vec![0; snapshot.budgets.len()],
            gone: HashMap::default(),
            changing: HashMap::default(),
            by_plugin: HashMap::default(),
            by_workload: HashMap::default(),
        }
    }

    /// Counts against the limits what an earlier cycle has used of them.
    pub fn carry_over(&mut self, snapshot: &Snapshot, spent: &Spent) {
        self.total += 1;
        *self.by_plugin.entry(spent.strategy.clone()).or_default() += 1;
        if let Some(node) = snapshot.find_node(&spent.node) {
            self.by_node[node] += 1;
        }
        if let Some(namespace) = snapshot.find_namespace(&spent.namespace) {
            self.by_namespace[namespace] += 1;
        }
    }

    pub fn of_plugin(&self, plugin: &Text) -> u32 {
        self.by_plugin.get(plugin).copied().unwrap_or(0)
    }

    pub fn of_workload(&self, workload: u32) -> Losses {
        self.by_workload.get(&workload).copied().unwrap_or_default()
    }

    /// Adds the pod to the counts, or with `by` of -1 takes it out again.
    pub fn charge(&mut self, conditions: &Conditions, pod: PodId, leaving: Leaving, by: i32) {
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = conditions;
        let add = |counter: &mut u32| *counter = counter.saturating_add_signed(by);
        let row = snapshot.row(pod);
        let has_gone = matches!(leaving, Leaving::Gone(_));
        let will_surge = matches!(leaving, Leaving::Planned(_, true));
        // For a pod that has gone, the API server has charged the budget itself.
        if !has_gone
            && !will_surge
            && let Some(&budget) = conditions.charged_budgets(pod).first()
        {
            add(&mut self.by_budget[budget]);
        }
        let group = snapshot.group(pod);
        let include = |set: &mut HashSet<PodId>| match by > 0 {
            true => set.insert(pod),
            false => set.remove(&pod),
        };
        if !has_gone && group.successor.traits.sizing != group.template.traits.sizing {
            include(self.changing.entry(group.namespace).or_default());
        }
        if !will_surge
            && snapshot.pod(pod).is_live()
            && let Some((workload, _)) = census.workload(pod)
        {
            let losses = self.by_workload.entry(workload).or_default();
            if has_gone {
                add(&mut losses.gone);
                include(self.gone.entry(workload).or_default());
            }
            if matches!(leaving, Leaving::Surging(_)) {
                add(&mut losses.surging);
            }
            if row.ready {
                add(if has_gone {
                    &mut losses.ready_gone
                } else {
                    &mut losses.ready_to_go
                });
            }
        }
        if leaving.slot().is_some() || matches!(leaving, Leaving::Migrating | Leaving::Surging(_)) {
            add(&mut self.total);
            add(&mut self.by_namespace[snapshot.group(pod).namespace]);
            if let Some(node) = row.node {
                add(&mut self.by_node[node]);
            }
        }
        if let Some(slot) = leaving.slot() {
            add(self
                .by_plugin
                .entry(policy.slots[slot].plugin.clone())
                .or_default());
        }
        // The history counts those that have been sent.
        if matches!(leaving, Leaving::Planned(..) | Leaving::Surging(_)) {
            add(&mut self.this_minute);
        }
    }
}
