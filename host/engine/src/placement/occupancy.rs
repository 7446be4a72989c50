//! Where every pod is, or is expected to be, and what room that leaves.

use foldhash::HashMap;

use super::device_stock;
use crate::{
    base::text::Text,
    object::Resources,
    snapshot::{ById, GroupId, NodeId, Numbering, PodId, Snapshot},
};

/// How a pod is on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// As the snapshot has it.
    Running,
    /// It keeps its room and its affinities, and no longer counts for spread.
    Terminating,
    /// It has yet to be created, and will have its owner's requests.
    Replacement,
    /// It waits for the node. It holds room and repels, but attracts nothing until it is bound.
    Nominated,
}

/// A pod as the scheduler sees it on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupant {
    /// Which pods it is like.
    pub group: GroupId,
    /// How it is there.
    pub presence: Presence,
}

impl Occupant {
    /// The replacement of a pod of the group.
    pub fn replacement(group: GroupId) -> Self {
        Self {
            group,
            presence: Presence::Replacement,
        }
    }

    pub(super) fn requests(self, snapshot: &Snapshot) -> &Resources {
        let group = &snapshot.groups[self.group];
        match self.presence {
            Presence::Running | Presence::Terminating | Presence::Nominated => &group.held,
            Presence::Replacement => &group.successor.traits.requests,
        }
    }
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
    /// The part of `taken` that is only reserved, for a pod that goes or waits, and so is no load.
    passing: ById<NodeId, i64>,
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
    /// Whether the location is that of the pod's replacement.
    is_replaced: ById<PodId, bool>,
    /// Occupants that stand for no pod's location, by group.
    reserved: HashMap<GroupId, Vec<(NodeId, Presence)>>,
    columns: Vec<Column>,
    /// The occupants on each node that have host ports, volumes or devices.
    equipped: ById<NodeId, Vec<GroupId>>,
    /// How many replacements each node expects.
    arrivals: ById<NodeId, i32>,
    /// For how many reasons each node takes no replacement.
    closures: ById<NodeId, i32>,
    /// The new nodes that are not fit for steered pods yet.
    pub(super) starting: Vec<NodeId>,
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
            equipped: vec![Vec::new(); snapshot.nodes.len()].into(),
            is_replaced: vec![false; snapshot.pods.len()].into(),
            arrivals: vec![0; snapshot.nodes.len()].into(),
            closures: snapshot
                .nodes
                .iter()
                .map(|node| node.handover.is_some().into())
                .collect(),
            starting: Vec::new(),
            log: Vec::new(),
        };
        for resource in ["pods", "cpu", "memory"] {
            this.column(snapshot, &resource.into());
        }
        // Few groups differ in their requests.
        let (mut numbering, mut demands) = (Numbering::default(), Vec::new());
        let of_group = ById::<GroupId, _>::from_iter(snapshot.groups.iter().map(|group| {
            let number = numbering.of(&group.held) as usize;
            if number == demands.len() {
                demands.push(this.demand(snapshot, &group.held));
            }
            (number as u32, group.is_equipped)
        }));
        for (pod, row) in snapshot.rows.iter_enumerated() {
            let Some(node) = row.node.filter(|_| !row.finished) else {
                continue;
            };
            this.location[pod] = Some(node);
            let (demand, is_equipped) = of_group[row.group];
            for (column, amount) in &demands[demand as usize] {
                add(&mut this.columns[*column].taken[node], *amount, 1);
            }
            if is_equipped {
                this.equipped[node].push(row.group);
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
                let served = device_stock::serving(snapshot, resource);
                let allocatable = |id| {
                    let listed = snapshot.node(id).allocatable.get(resource);
                    (listed.filter(|amount| *amount > 0)).or(served.get(&id).copied())
                };
                self.columns.push(Column {
                    resource: resource.clone(),
                    allocatable: (snapshot.node_ids())
                        .map(|id| allocatable(id).unwrap_or(0))
                        .collect(),
                    taken: vec![0; snapshot.nodes.len()].into(),
                    passing: vec![0; snapshot.nodes.len()].into(),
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

    /// Whether a replacement is expected on the node.
    pub fn expects_any(&self, node: NodeId) -> bool {
        self.arrivals[node] > 0
    }

    /// Whether the node is being emptied, or its room is held for a Pending pod.
    pub fn is_closed(&self, node: NodeId) -> bool {
        self.closures[node] > 0
    }

    /// Whether the node is new, and its DaemonSets' pods are not Ready yet.
    pub fn is_starting(&self, node: NodeId) -> bool {
        self.starting.contains(&node)
    }

    pub(super) fn close(&mut self, node: NodeId, by: i32) {
        self.closures[node] += by;
    }

    /// Where the pod is, or its replacement is expected.
    pub fn location(&self, pod: PodId) -> Option<NodeId> {
        self.location[pod]
    }

    /// Whether the pod itself is still where the snapshot has it.
    pub(super) fn is_at_home(&self, pod: PodId) -> bool {
        !self.is_replaced[pod] && self.location[pod].is_some()
    }

    /// Whether the plan has taken the pod away.
    pub(super) fn has_left(&self, pod: PodId) -> bool {
        self.is_replaced[pod]
    }

    /// What stands at the pod's location.
    pub(super) fn occupant(&self, snapshot: &Snapshot, pod: PodId) -> Occupant {
        let row = snapshot.row(pod);
        let presence = if self.is_replaced[pod] {
            Presence::Replacement
        } else if row.terminating {
            Presence::Terminating
        } else {
            Presence::Running
        };
        Occupant {
            group: row.group,
            presence,
        }
    }

    /// Where a group's occupants are, and how, apart from the pod `except`.
    pub(super) fn occupants<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        group: GroupId,
        except: Option<PodId>,
    ) -> impl Iterator<Item = (NodeId, Presence)> {
        let pods = snapshot
            .pods_of(group)
            .iter()
            .filter(move |pod| Some(**pod) != except);
        let located = pods
            .filter_map(|pod| Some((self.location(*pod)?, self.occupant(snapshot, *pod).presence)));
        located.chain(self.reserved.get(&group).into_iter().flatten().copied())
    }

    /// Takes a pod away, and puts its replacement on a node if one is given.
    pub(super) fn relocate(&mut self, snapshot: &Snapshot, pod: PodId, to: Option<NodeId>) {
        self.put(snapshot, pod, to, true);
    }

    /// Puts the pod itself back where the snapshot has it.
    pub(super) fn restore(&mut self, snapshot: &Snapshot, pod: PodId) {
        let row = snapshot.row(pod);
        self.put(
            snapshot,
            pod,
            if row.finished { None } else { row.node },
            false,
        );
    }

    fn put(&mut self, snapshot: &Snapshot, pod: PodId, to: Option<NodeId>, is_replaced: bool) {
        if let Some(node) = std::mem::replace(&mut self.location[pod], to) {
            let occupant = self.occupant(snapshot, pod);
            self.apply(
                snapshot,
                Change {
                    occupant,
                    node,
                    by: -1,
                },
            );
        }
        self.is_replaced[pod] = is_replaced;
        if let Some(node) = to {
            let occupant = self.occupant(snapshot, pod);
            self.apply(
                snapshot,
                Change {
                    occupant,
                    node,
                    by: 1,
                },
            );
        }
    }

    /// Adds an occupant beside the pods, or with `by` of -1 takes it away again.
    pub(super) fn reserve(&mut self, snapshot: &Snapshot, change: Change) {
        let Change { occupant, node, by } = change;
        adjust(
            self.reserved.entry(occupant.group).or_default(),
            (node, occupant.presence),
            by,
        );
        let demand = self.apply(snapshot, change);
        if matches!(
            occupant.presence,
            Presence::Terminating | Presence::Nominated
        ) {
            for (column, amount) in demand {
                add(&mut self.columns[column].passing[node], amount, by);
            }
        }
    }

    /// Keeps room for a pod of which nothing else is known.
    pub(super) fn reserve_room(&mut self, snapshot: &Snapshot, node: NodeId, requests: &Resources) {
        let demand = self.demand(snapshot, requests);
        self.take(node, &demand, 1);
    }

    fn apply(&mut self, snapshot: &Snapshot, change: Change) -> Demand {
        let demand = self.demand(snapshot, change.occupant.requests(snapshot));
        self.take(change.node, &demand, change.by);
        self.equip(snapshot, change.occupant.group, change.node, change.by);
        if change.occupant.presence == Presence::Replacement {
            self.arrivals[change.node] += change.by;
        }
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

    fn equip(&mut self, snapshot: &Snapshot, group: GroupId, node: NodeId, by: i32) {
        if snapshot.groups[group].is_equipped {
            adjust(&mut self.equipped[node], group, by);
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
        column.map_or(0, |column| column.taken[node] - column.passing[node])
    }

    /// What the node has of an extended resource that pods ask for, also where its devices serve that.
    pub fn allocatable(&self, node: NodeId, resource: &Text) -> Option<i64> {
        let mut columns = self.columns.iter();
        let column = columns.find(|column| column.resource == *resource)?;
        Some(column.allocatable[node]).filter(|amount| *amount > 0)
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

    /// As [`Self::lacks`], if no pod that goes or waits held any room.
    pub(super) fn lacks_even_unreserved(&self, node: NodeId, demand: &Demand) -> Option<usize> {
        let free = |column: &Column| column.free(node).saturating_add(column.passing[node]);
        demand
            .iter()
            .find(|(column, amount)| free(&self.columns[*column]) < *amount)
            .map(|(column, _)| *column)
    }

    /// The part of `demand` that a pod with these requests does not leave room for.
    pub(super) fn beyond(&self, demand: &Demand, held: &Resources) -> Demand {
        let excess = demand.iter().map(|(column, amount)| {
            (
                *column,
                amount - held.get(self.resource(*column)).unwrap_or(0),
            )
        });
        excess
            .filter(|(column, amount)| *column != PODS && *amount > 0)
            .collect()
    }

    /// A column in which every node lacks room, if that is known.
    pub(super) fn all_lack(&self, demand: &Demand) -> Option<usize> {
        demand
            .iter()
            .find(|(column, amount)| self.columns[*column].most_free < *amount)
            .map(|(column, _)| *column)
    }

    /// The group of each occupant of the node that has host ports, volumes or devices, apart from `pod`.
    pub(super) fn equipped_beside(
        &self,
        snapshot: &Snapshot,
        node: NodeId,
        pod: impl Into<Option<PodId>>,
    ) -> impl Iterator<Item = GroupId> {
        let here = pod.into().filter(|pod| self.location(*pod) == Some(node));
        let mut own = here.map(|pod| snapshot.row(pod).group);
        let all = self.equipped[node].iter().copied();
        all.filter(move |group| own.take_if(|own| own == group).is_none())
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
