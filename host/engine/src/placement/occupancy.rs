//! Where every pod is, or is expected to be, and what room that leaves.

use foldhash::HashMap;

use crate::{
    object::Template,
    snapshot::{NodeId, PodId, Snapshot},
    text::Text,
};

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pod: PodId,
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
}

/// A pod's positive requests, as columns of the occupancy. Column 0 counts pods.
pub type Demand = Vec<(usize, i64)>;

#[derive(Debug)]
struct Column {
    resource: Text,
    allocatable: Vec<i64>,
    used: Vec<i64>,
    /// No node has more free. Lets a full cluster refuse a pod without a search.
    most_free: i64,
}

#[derive(Debug)]
pub struct Occupancy {
    location: Vec<Option<NodeId>>,
    columns: Vec<Column>,
    /// The pods with host ports on each node.
    listeners: HashMap<NodeId, Vec<PodId>>,
    /// Every move so far. Only ever appended to, so that caches can catch up from it.
    pub(super) log: Vec<Step>,
}

impl Occupancy {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut this = Self {
            location: vec![None; snapshot.pods.len()],
            columns: Vec::new(),
            listeners: HashMap::default(),
            log: Vec::new(),
        };
        for resource in ["pods", "cpu", "memory"] {
            this.column(snapshot, &resource.into());
        }
        for (group, entry) in (0..).zip(&snapshot.groups) {
            let demand = this.demand(snapshot, &entry.template);
            for pod in snapshot.pods_of(group) {
                let row = snapshot.row(*pod);
                this.shift(&entry.template, &demand, *pod, row.node.filter(|_| !row.finished));
            }
        }
        this.measure_free();
        this
    }

    fn column(&mut self, snapshot: &Snapshot, resource: &Text) -> usize {
        self.columns.iter().position(|column| column.resource == *resource).unwrap_or_else(|| {
            let allocatable =
                Vec::from_iter(snapshot.nodes.iter().map(|node| node.allocatable.get(resource).unwrap_or(0)));
            self.columns.push(Column {
                resource: resource.clone(),
                used: vec![0; allocatable.len()],
                allocatable,
                most_free: i64::MAX,
            });
            self.columns.len() - 1
        })
    }

    pub fn demand(&mut self, snapshot: &Snapshot, template: &Template) -> Demand {
        let requests = template.requests.0.iter().filter(|(_, amount)| *amount > 0);
        let requests = requests
            .map(|(resource, amount)| (self.column(snapshot, resource), *amount))
            .filter(|(column, _)| *column != 0);
        std::iter::once((0, 1)).chain(requests).collect()
    }

    pub fn location(&self, pod: PodId) -> Option<NodeId> {
        self.location[pod as usize]
    }

    /// Moves a pod, or its replacement, to a node or out of the cluster.
    pub fn relocate(&mut self, snapshot: &Snapshot, pod: PodId, to: Option<NodeId>) {
        let template = snapshot.template(pod);
        let demand = self.demand(snapshot, template);
        self.log.push(Step { pod, from: self.location(pod), to });
        self.shift(template, &demand, pod, to);
    }

    fn shift(&mut self, template: &Template, demand: &Demand, pod: PodId, to: Option<NodeId>) {
        let from = std::mem::replace(&mut self.location[pod as usize], to);
        for (node, sign) in [(from, -1), (to, 1)] {
            let Some(node) = node else { continue };
            for (column, amount) in demand {
                let (column, at) = (&mut self.columns[*column], node as usize);
                column.used[at] = column.used[at].saturating_add(sign * amount).max(0);
                column.most_free = column.most_free.max(column.allocatable[at] - column.used[at]);
            }
            if !template.host_ports.is_empty() {
                let listeners = self.listeners.entry(node).or_default();
                if sign > 0 { listeners.push(pod) } else { listeners.retain(|other| *other != pod) }
            }
        }
    }

    pub(super) fn measure_free(&mut self) {
        for column in &mut self.columns {
            column.most_free =
                column.allocatable.iter().zip(&column.used).map(|(all, used)| all - used).max().unwrap_or(0);
        }
    }

    /// The requests on a node; for `pods`, their number.
    pub fn requested(&self, node: NodeId, resource: &Text) -> i64 {
        self.columns.iter().find(|column| column.resource == *resource).map_or(0, |column| column.used[node as usize])
    }

    pub(super) fn resource(&self, column: usize) -> &Text {
        &self.columns[column].resource
    }

    /// The first column in which the node lacks room.
    pub(super) fn lacks(&self, node: NodeId, demand: &Demand) -> Option<usize> {
        let free = |column: &Column| column.allocatable[node as usize] - column.used[node as usize];
        demand.iter().find(|(column, amount)| free(&self.columns[*column]) < *amount).map(|(column, _)| *column)
    }

    /// A column in which every node lacks room, if that is known.
    pub(super) fn all_lack(&self, demand: &Demand) -> Option<usize> {
        demand.iter().find(|(column, amount)| self.columns[*column].most_free < *amount).map(|(column, _)| *column)
    }

    pub(super) fn listeners(&self, node: NodeId) -> &[PodId] {
        self.listeners.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The mean share of CPU and memory in use, in millionths, with `demand` added.
    pub fn load(&self, node: NodeId, demand: &Demand) -> i64 {
        let share = |index: usize| {
            let column = &self.columns[index];
            let added = demand.iter().find(|(at, _)| *at == index).map_or(0, |(_, amount)| *amount);
            let used = column.used[node as usize].saturating_add(added) as f64;
            (used / column.allocatable[node as usize].max(1) as f64).min(1e3)
        };
        ((share(1) + share(2)) * 5e5) as i64
    }
}
