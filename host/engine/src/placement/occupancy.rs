//! Where every pod is, or is expected to be, and what room that leaves.

use foldhash::HashMap;

use crate::{
    base::text::Text,
    object::Resources,
    snapshot::{ById, GroupId, NodeId, PodId, Snapshot},
};

/// A pod as the scheduler sees it on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupant {
    /// Which pods it is like.
    pub group: GroupId,
    /// A terminating pod keeps its room and its affinities, and no longer counts for spread.
    pub terminating: bool,
}

/// An occupant joining a node, or with `by` of -1 leaving it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub occupant: Occupant,
    pub node: NodeId,
    pub by: i32,
}

/// A pod's positive requests, as columns of the occupancy.
pub(super) type Demand = Vec<(usize, i64)>;

pub(super) const PODS: usize = 0;
const CPU: usize = 1;
const MEMORY: usize = 2;

#[derive(Debug)]
struct Column {
    resource: Text,
    allocatable: ById<NodeId, i64>,
    /// What fit must leave alone.
    taken: ById<NodeId, i64>,
    /// The part of `taken` that is on its way out, and so is no load.
    leaving: ById<NodeId, i64>,
    /// No node has more free. Lets a full cluster refuse a pod without a search.
    most_free: i64,
}

impl Column {
    fn free(&self, node: NodeId) -> i64 {
        self.allocatable[node] - self.taken[node]
    }
}

/// The nodes' contents, as the plan so far would leave them.
#[derive(Debug)]
pub struct Occupancy {
    location: ById<PodId, Option<NodeId>>,
    /// Occupants that stand for no pod's location: by group, each one's node and whether it terminates.
    reserved: HashMap<GroupId, Vec<(NodeId, bool)>>,
    columns: Vec<Column>,
    /// The occupants with host ports on each node.
    listeners: HashMap<NodeId, Vec<GroupId>>,
    /// Every change so far. Only ever appended to, so that caches can catch up from it.
    pub(super) log: Vec<Change>,
}

impl Occupancy {
    /// With every unfinished pod where the snapshot has it.
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut this = Self {
            location: vec![None; snapshot.pods.len()].into(),
            reserved: HashMap::default(),
            columns: Vec::new(),
            listeners: HashMap::default(),
            log: Vec::new(),
        };
        for resource in ["pods", "cpu", "memory"] {
            this.column(snapshot, &resource.into());
        }
        for (id, group) in snapshot.groups.iter_enumerated() {
            let demand = this.demand(snapshot, &group.template.requests);
            for pod in snapshot.pods_of(id) {
                let row = snapshot.row(*pod);
                if let Some(node) = row.node
                    && !row.finished
                {
                    this.location[*pod] = Some(node);
                    this.take(node, &demand, 1);
                    this.listen(snapshot, id, node, 1);
                }
            }
        }
        this.measure_free();
        this
    }

    fn column(&mut self, snapshot: &Snapshot, resource: &Text) -> usize {
        self.columns
            .iter()
            .position(|column| column.resource == *resource)
            .unwrap_or_else(|| {
                self.columns.push(Column {
                    resource: resource.clone(),
                    allocatable: snapshot
                        .nodes
                        .iter()
                        .map(|node| node.allocatable.get(resource).unwrap_or(0))
                        .collect(),
                    taken: vec![0; snapshot.nodes.len()].into(),
                    leaving: vec![0; snapshot.nodes.len()].into(),
                    most_free: i64::MAX,
                });
                self.columns.len() - 1
            })
    }

    pub(super) fn demand(&mut self, snapshot: &Snapshot, requests: &Resources) -> Demand {
        let mut demand = vec![(PODS, 1)];
        for (resource, amount) in &requests.0 {
            if *amount > 0 && *resource != "pods" {
                demand.push((self.column(snapshot, resource), *amount));
            }
        }
        demand
    }

    /// Where the pod is, or its replacement is expected.
    pub fn location(&self, pod: PodId) -> Option<NodeId> {
        self.location[pod]
    }

    /// The nodes of a group's occupants, and whether each terminates.
    pub(super) fn occupants<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        group: GroupId,
    ) -> impl Iterator<Item = (NodeId, bool)> {
        let located = snapshot
            .pods_of(group)
            .iter()
            .filter_map(|pod| Some((self.location(*pod)?, snapshot.row(*pod).terminating)));
        located.chain(self.reserved.get(&group).into_iter().flatten().copied())
    }

    /// Moves a pod, or its replacement, to a node or out of the cluster.
    pub(super) fn relocate(&mut self, snapshot: &Snapshot, pod: PodId, to: Option<NodeId>) {
        let row = snapshot.row(pod);
        let occupant = Occupant {
            group: row.group,
            terminating: row.terminating,
        };
        let from = std::mem::replace(&mut self.location[pod], to);
        for (node, by) in [(from, -1), (to, 1)] {
            if let Some(node) = node {
                self.apply(snapshot, Change { occupant, node, by });
            }
        }
    }

    /// Adds an occupant beside the pods, or with `by` of -1 takes it away again.
    pub(super) fn reserve(&mut self, snapshot: &Snapshot, change: Change) {
        let Change { occupant, node, by } = change;
        adjust(
            self.reserved.entry(occupant.group).or_default(),
            (node, occupant.terminating),
            by,
        );
        let demand = self.apply(snapshot, change);
        if occupant.terminating {
            for (column, amount) in demand {
                add(&mut self.columns[column].leaving[node], amount, by);
            }
        }
    }

    /// Keeps room for a pod of which nothing else is known.
    pub(super) fn reserve_room(&mut self, snapshot: &Snapshot, node: NodeId, requests: &Resources) {
        let demand = self.demand(snapshot, requests);
        self.take(node, &demand, 1);
    }

    fn apply(&mut self, snapshot: &Snapshot, change: Change) -> Demand {
        let demand = self.demand(
            snapshot,
            &snapshot.groups[change.occupant.group].template.requests,
        );
        self.take(change.node, &demand, change.by);
        self.listen(snapshot, change.occupant.group, change.node, change.by);
        self.log.push(change);
        demand
    }

    fn take(&mut self, node: NodeId, demand: &Demand, by: i32) {
        for (column, amount) in demand {
            let column = &mut self.columns[*column];
            add(&mut column.taken[node], *amount, by);
            column.most_free = column.most_free.max(column.free(node));
        }
    }

    fn listen(&mut self, snapshot: &Snapshot, group: GroupId, node: NodeId, by: i32) {
        if !snapshot.groups[group].template.host_ports.is_empty() {
            adjust(self.listeners.entry(node).or_default(), group, by);
        }
    }

    pub(super) fn measure_free(&mut self) {
        for column in &mut self.columns {
            column.most_free = column
                .taken
                .keys()
                .map(|node| column.free(node))
                .max()
                .unwrap_or(0);
        }
    }

    /// The requests on a node; for `pods`, their number.
    pub fn requested(&self, node: NodeId, resource: &Text) -> i64 {
        let column = self
            .columns
            .iter()
            .find(|column| column.resource == *resource);
        column.map_or(0, |column| column.taken[node] - column.leaving[node])
    }

    pub(super) fn resource(&self, column: usize) -> &Text {
        &self.columns[column].resource
    }

    /// The first column in which the node lacks room.
    pub(super) fn lacks(&self, node: NodeId, demand: &Demand) -> Option<usize> {
        demand
            .iter()
            .find(|(column, amount)| self.columns[*column].free(node) < *amount)
            .map(|(column, _)| *column)
    }

    /// A column in which every node lacks room, if that is known.
    pub(super) fn all_lack(&self, demand: &Demand) -> Option<usize> {
        demand
            .iter()
            .find(|(column, amount)| self.columns[*column].most_free < *amount)
            .map(|(column, _)| *column)
    }

    pub(super) fn listeners(&self, node: NodeId) -> &[GroupId] {
        self.listeners.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The mean share of CPU and memory in use, in millionths, with `demand` added.
    pub(super) fn load(&self, node: NodeId, demand: &Demand) -> i64 {
        let share = |index: usize| {
            let column = &self.columns[index];
            let added = demand
                .iter()
                .find(|(at, _)| *at == index)
                .map_or(0, |(_, amount)| *amount);
            let used = column.taken[node].saturating_add(added) as f64;
            (used / column.allocatable[node].max(1) as f64).min(1e3)
        };
        ((share(CPU) + share(MEMORY)) * 5e5) as i64
    }
}

fn add(sum: &mut i64, amount: i64, times: i32) {
    *sum = sum.saturating_add(amount * i64::from(times)).max(0);
}

/// Adds the entry to a list, or with `by` of -1 removes one like it.
fn adjust<T: PartialEq>(list: &mut Vec<T>, entry: T, by: i32) {
    if by > 0 {
        list.push(entry);
    } else if let Some(at) = list.iter().position(|other| *other == entry) {
        list.swap_remove(at);
    }
}
