//! Nodes and pods as amounts of a few resources. Nodes go by their index in the cluster.

use std::{cell::OnceCell, cmp::Reverse, collections::BTreeMap, rc::Rc};

use reseat_sdk::{Cluster, Forecast, Group, Node, NodeClass, Nodes, Pod, PodSet, Pods, Rule};

use crate::{
    Amounts, RESOURCES, eligibility,
    usage::{Curve, Usage},
};

/// Keeps sums over thousands of nodes from overflowing.
const LARGEST: i64 = 1 << 48;
/// With usage, the place among the amounts of the CPU that is used when the cluster is busiest.
const USED: usize = RESOURCES - 1;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Resource {
    Requested(String),
    /// The devices of a DRA driver.
    Claimed(String),
}

/// What the node rules of some pods say of each node.
struct Rules {
    /// One bit for each node that they allow and tolerate.
    takers: Box<[u64]>,
    /// Empty unless they prefer some nodes, and are to be kept to that.
    preferences: Box<[i32]>,
}

/// What the pods of one group have in common.
struct Shape {
    size: Amounts,
    rules: Rc<Rules>,
}

/// A pod that might move.
#[derive(Clone)]
pub struct Item {
    /// The pod.
    pub pod: Pod,
    shape: Rc<Shape>,
    /// Its amount at [`USED`].
    used: i32,
    /// Kept once a search needs it, as most pods never move.
    curve: OnceCell<Box<Curve>>,
    /// It goes to no node that it prefers less than this.
    least_preference: i32,
}

impl Item {
    /// Its requests and devices, and with usage what it uses when the cluster is busiest.
    pub fn size(&self) -> Amounts {
        let mut size = self.shape.size;
        size.0[USED] += i64::from(self.used);
        size
    }

    pub(crate) fn curve(&self, usage: &Usage) -> &Curve {
        self.curve.get_or_init(|| Box::new(usage.of(self.pod)))
    }

    /// Whether its node rules let it onto the node.
    pub fn may_run_on(&self, node: usize) -> bool {
        self.shape.rules.takers[node / 64] >> (node % 64) & 1 == 1
            && self.preference(node) >= self.least_preference
    }

    pub(crate) fn has_preferences(&self) -> bool {
        !self.shape.rules.preferences.is_empty()
    }

    /// Whether it is kept off some nodes only because it prefers its own.
    pub fn prefers_its_node(&self) -> bool {
        self.least_preference > 0
    }

    pub(crate) fn preference(&self, node: usize) -> i32 {
        self.shape.rules.preferences.get(node).copied().unwrap_or(0)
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
    /// For each node, its price for what it holds. Empty without prices.
    pub(crate) dearness: Vec<f64>,
    pub(crate) usage: Option<Usage>,
    /// The pods whose preferences for nodes are kept to, if any are.
    preferring: Option<PodSet>,
    all: Nodes,
    resources: Vec<Resource>,
    shapes: BTreeMap<Group, Rc<Shape>>,
    rules: BTreeMap<NodeClass, Rc<Rules>>,
}

fn needs(pod: Pod) -> impl Iterator<Item = (Resource, i64)> {
    let requests = pod
        .requests()
        .into_iter()
        .filter(|(name, _)| name != "pods");
    (requests.map(|(name, amount)| (Resource::Requested(name), amount))).chain(
        (pod.devices().into_iter()).map(|(driver, count)| (Resource::Claimed(driver), count)),
    )
}

fn resources_of(pods: &Pods) -> Vec<Resource> {
    let basics = ["cpu", "memory", "pods"].map(|name| Resource::Requested(name.into()));
    let groups = BTreeMap::from_iter(pods.iter().map(|pod| (pod.group(), pod)));
    let mut askers = BTreeMap::<Resource, usize>::new();
    for (resource, amount) in groups.into_values().flat_map(needs) {
        if amount > 0 && !basics.contains(&resource) {
            *askers.entry(resource).or_default() += 1;
        }
    }
    let mut others = Vec::from_iter(askers);
    others.sort_by_key(|(_, askers)| Reverse(*askers));
    let others = others.into_iter().map(|(resource, _)| resource);
    basics.into_iter().chain(others).collect()
}

impl Model {
    /// Reads the nodes, and which resources the pods ask for. With a forecast, usage takes room too.
    pub fn read(cluster: &Cluster, forecast: Option<Forecast>) -> Self {
        let all = cluster.all_nodes();
        let usage = forecast.map(|forecast| Usage::read(cluster, forecast));
        let mut resources = resources_of(&cluster.all_pods());
        resources.truncate(RESOURCES - usize::from(usage.is_some()));
        let mut capacity = vec![Amounts::default(); all.len()];
        for (at, resource) in resources.iter().enumerate() {
            let amounts = match resource {
                Resource::Requested(name) => all.allocatable(name),
                Resource::Claimed(driver) => {
                    Vec::from_iter(all.devices(driver).iter().map(|count| Some(count.all)))
                }
            };
            for (node, amount) in capacity.iter_mut().zip(amounts) {
                node.0[at] = amount.unwrap_or(0).clamp(0, LARGEST);
            }
        }
        if let Some(usage) = &usage {
            for (index, node) in capacity.iter_mut().enumerate() {
                node.0[USED] = usage.ceiling(index);
            }
        }
        let total: Amounts = capacity.iter().copied().sum();
        let mut model = Self {
            nodes: all.iter().collect(),
            capacity,
            free: Vec::new(),
            takes_pods: Vec::new(),
            scale: total.0.map(|total| all.len() as f64 / total.max(1) as f64),
            dearness: Vec::new(),
            usage,
            preferring: None,
            all,
            resources,
            shapes: BTreeMap::new(),
            rules: BTreeMap::new(),
        };
        model.refresh();
        model
    }

    /// From now on no pod goes to a node that it prefers less than its own, and each to the most preferred.
    pub fn keep_to_preferences(&mut self, cluster: &Cluster) {
        let preferring = cluster.all_pods().with_rule(Rule::PreferredNodeAffinity);
        self.preferring = Some(preferring.to_set());
    }

    /// From now on a pod goes to the cheapest node for its size. One without a price counts as the dearest.
    pub fn prefer_cheap(&mut self, prices: &[Option<f64>]) {
        let size = |capacity: &Amounts| {
            let [cpu, memory, ..] = capacity.0;
            (cpu as f64 * self.scale[0] + memory as f64 * self.scale[1]).max(1e-9)
        };
        // Sizes of one family differ by a few percent, which is no reason to pack worse.
        let tier = |price: f64| (price.max(1e-9).ln() * 4.0).round();
        let nodes = prices.iter().zip(&self.capacity);
        self.dearness =
            Vec::from_iter(nodes.map(|(price, capacity)| {
                price.map_or(f64::MAX, |price| tier(price / size(capacity)))
            }));
    }

    /// Orders nodes by what [`Self::prefer_cheap`] was given.
    pub fn dearness(&self, node: usize) -> f64 {
        self.dearness.get(node).copied().unwrap_or(0.0)
    }

    /// Takes in what has been planned since.
    pub fn refresh(&mut self) {
        self.free = self.capacity.clone();
        for (at, resource) in self.resources.iter().enumerate() {
            let amounts = match resource {
                Resource::Requested(name) => self.all.requested(name),
                Resource::Claimed(driver) => {
                    Vec::from_iter(self.all.devices(driver).iter().map(|count| count.taken))
                }
            };
            for (node, amount) in self.free.iter_mut().zip(amounts) {
                node.0[at] -= amount.clamp(0, LARGEST);
            }
        }
        if let Some(usage) = &mut self.usage {
            usage.refresh(&self.all);
            for (node, room) in self.free.iter_mut().zip(&usage.room) {
                node.0[USED] = room.map_or(0, |room| usage.at_busiest(&room));
            }
        }
        self.takes_pods = vec![false; self.nodes.len()];
        for node in self.all.open().iter() {
            self.takes_pods[node.index()] =
                node.is_in_scope() && !node.is_cordoned() && !eligibility::is_an_autoscalers(node);
        }
    }

    /// What the node may still be given, if this share of all that pods request is to stay free.
    pub fn room(&self, node: usize, reserved: f64) -> Amounts {
        let mut reserved = self.capacity[node].times(reserved);
        match &self.usage {
            Some(usage) if usage.room[node].is_none() => return Amounts::default(),
            Some(_) => reserved.0[USED] = 0,
            None => {}
        }
        (self.free[node] - reserved).positive()
    }

    /// Whether the node has the room for this one pod, and its rules allow it.
    pub fn could_take(&self, node: usize, item: &Item) -> bool {
        item.may_run_on(node)
            && self.free[node].positive().covers(&item.size())
            && (self.usage.as_ref()).is_none_or(|usage| {
                usage.room[node].is_some_and(|room| match item.curve.get() {
                    Some(curve) => room.covers(curve),
                    None => room.covers(&usage.of(item.pod)),
                })
            })
    }

    /// Whether the gate would refuse to move the pod, for want of its usage.
    pub fn lacks_usage_of(&self, pod: Pod) -> bool {
        (self.usage.as_ref()).is_some_and(|usage| usage.is_doubtful(pod))
    }

    fn rules_of(&mut self, pod: Pod) -> Rc<Rules> {
        let rules = self.rules.entry(pod.node_class()).or_insert_with(|| {
            let mut takers = vec![0; self.nodes.len().div_ceil(64)];
            for node in pod.tolerated(&pod.allowed(&self.all)).iter() {
                takers[node.index() / 64] |= 1 << (node.index() % 64);
            }
            let prefers = (self.preferring.as_ref()).is_some_and(|all| all.contains(pod));
            Rc::new(Rules {
                takers: takers.into(),
                preferences: if prefers {
                    pod.preference(&self.all).into()
                } else {
                    Box::default()
                },
            })
        });
        rules.clone()
    }

    /// The pod, with what the model needs of it.
    pub fn item(&mut self, pod: Pod) -> Item {
        let shape = self.shapes.get(&pod.group()).cloned().unwrap_or_else(|| {
            let mut size = Amounts([0, 0, 1, 0, 0, 0]);
            for (resource, amount) in needs(pod) {
                if let Some(at) = self.resources.iter().position(|known| *known == resource) {
                    size.0[at] = amount.clamp(0, LARGEST);
                }
            }
            let rules = self.rules_of(pod);
            let shape = Rc::new(Shape { size, rules });
            self.shapes.insert(pod.group(), shape.clone());
            shape
        });
        // The scheduler places a pod that waits, whatever it will use.
        let usage = self.usage.as_ref().filter(|_| pod.node().is_some());
        let stays_open = pod.node().filter(|node| !node.is_cordoned());
        let at_home = stays_open.and_then(|node| shape.rules.preferences.get(node.index()));
        Item {
            pod,
            curve: OnceCell::new(),
            used: usage.map_or(0, |usage| usage.at_busiest(&usage.of(pod)) as i32),
            least_preference: at_home.copied().unwrap_or(0),
            shape,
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
