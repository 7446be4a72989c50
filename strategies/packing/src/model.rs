//! Nodes and pods as amounts of a few resources. Nodes go by their index in the cluster.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ops::{Add, AddAssign, Sub, SubAssign},
    rc::Rc,
};

use reseat_sdk::{Cluster, Group, Node, NodeClass, Nodes, Pod, Pods};

use crate::eligibility;

/// CPU, memory, pods, and the three others that most pods ask for.
pub const RESOURCES: usize = 6;
/// Keeps sums over thousands of nodes from overflowing.
const LARGEST: i64 = 1 << 48;

/// One amount for each of the model's resources.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts(pub [i64; RESOURCES]);

impl Amounts {
    /// Whether there is at least `needed` of everything.
    pub fn covers(&self, needed: &Self) -> bool {
        self.0
            .iter()
            .zip(&needed.0)
            .all(|(here, needed)| here >= needed)
    }

    /// With whatever is below zero raised to it.
    pub fn positive(self) -> Self {
        Self(self.0.map(|amount| amount.max(0)))
    }

    /// This share of each.
    pub fn times(self, share: f64) -> Self {
        Self(self.0.map(|amount| (amount as f64 * share) as i64))
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }
}

impl Sub for Amounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amounts {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl std::iter::Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// What the pods of one group have in common.
struct Shape {
    size: Amounts,
    /// One bit for each node that they allow and tolerate.
    takers: Rc<[u64]>,
}

/// A pod that might move.
#[derive(Clone)]
pub struct Item {
    /// The pod.
    pub pod: Pod,
    shape: Rc<Shape>,
}

impl Item {
    /// Its requests.
    pub fn size(&self) -> Amounts {
        self.shape.size
    }

    /// Whether its node rules let it onto the node.
    pub fn may_run_on(&self, node: usize) -> bool {
        self.shape.takers[node / 64] >> (node % 64) & 1 == 1
    }
}

/// The cluster as the plan so far leaves it.
pub struct Model {
    /// Every node.
    pub nodes: Vec<Node>,
    /// Each one's allocatable.
    pub capacity: Vec<Amounts>,
    /// What is not requested of that. It is negative on an overcommitted node.
    pub free: Vec<Amounts>,
    /// Whether pods may be moved to each.
    pub takes_pods: Vec<bool>,
    /// For each resource, one over the mean capacity of a node.
    pub scale: [f64; RESOURCES],
    all: Nodes,
    resources: Vec<String>,
    shapes: BTreeMap<Group, Rc<Shape>>,
    takers: BTreeMap<NodeClass, Rc<[u64]>>,
}

fn resources_of(pods: &Pods) -> Vec<String> {
    let basics = ["cpu", "memory", "pods"];
    let groups = BTreeMap::from_iter(pods.iter().map(|pod| (pod.group(), pod)));
    let mut askers = BTreeMap::<String, usize>::new();
    for (resource, amount) in groups.values().flat_map(|pod| pod.requests()) {
        if amount > 0 && !basics.contains(&&*resource) {
            *askers.entry(resource).or_default() += 1;
        }
    }
    let mut others = Vec::from_iter(askers);
    others.sort_by_key(|(_, askers)| Reverse(*askers));
    let others = others.into_iter().map(|(resource, _)| resource);
    basics
        .map(String::from)
        .into_iter()
        .chain(others)
        .take(RESOURCES)
        .collect()
}

impl Model {
    /// Reads the nodes, and which resources the pods ask for.
    pub fn read(cluster: &Cluster) -> Self {
        let all = cluster.all_nodes();
        let resources = resources_of(&cluster.all_pods());
        let mut capacity = vec![Amounts::default(); all.len()];
        for (at, resource) in resources.iter().enumerate() {
            for (node, amount) in capacity.iter_mut().zip(all.allocatable(resource)) {
                node.0[at] = amount.unwrap_or(0).clamp(0, LARGEST);
            }
        }
        let total: Amounts = capacity.iter().copied().sum();
        let mut model = Self {
            nodes: all.iter().collect(),
            capacity,
            free: Vec::new(),
            takes_pods: Vec::new(),
            scale: total.0.map(|total| all.len() as f64 / total.max(1) as f64),
            all,
            resources,
            shapes: BTreeMap::new(),
            takers: BTreeMap::new(),
        };
        model.refresh();
        model
    }

    /// Takes in what has been planned since.
    pub fn refresh(&mut self) {
        self.free = self.capacity.clone();
        for (at, resource) in self.resources.iter().enumerate() {
            for (node, amount) in self.free.iter_mut().zip(self.all.requested(resource)) {
                node.0[at] -= amount.clamp(0, LARGEST);
            }
        }
        self.takes_pods = vec![false; self.nodes.len()];
        for node in self.all.open().iter() {
            self.takes_pods[node.index()] =
                node.is_in_scope() && !node.is_cordoned() && !eligibility::is_an_autoscalers(node);
        }
    }

    /// The pod, with what the model needs of it.
    pub fn item(&mut self, pod: Pod) -> Item {
        let shape = self.shapes.entry(pod.group()).or_insert_with(|| {
            let mut size = Amounts([0, 0, 1, 0, 0, 0]);
            for (resource, amount) in pod.requests() {
                if let Some(at) = self
                    .resources
                    .iter()
                    .position(|known| *known == resource && known != "pods")
                {
                    size.0[at] = amount.clamp(0, LARGEST);
                }
            }
            let takers = self.takers.entry(pod.node_class()).or_insert_with(|| {
                let mut bits = vec![0; self.nodes.len().div_ceil(64)];
                for node in pod.tolerated(&pod.allowed(&self.all)).iter() {
                    bits[node.index() / 64] |= 1 << (node.index() % 64);
                }
                bits.into()
            });
            Rc::new(Shape {
                size,
                takers: takers.clone(),
            })
        });
        Item {
            pod,
            shape: shape.clone(),
        }
    }

    /// The amounts as one figure, in which each resource of a mean node counts as one.
    pub fn weight(&self, amounts: Amounts) -> f64 {
        amounts
            .0
            .iter()
            .zip(self.scale)
            .map(|(amount, scale)| *amount as f64 * scale)
            .sum()
    }
}
