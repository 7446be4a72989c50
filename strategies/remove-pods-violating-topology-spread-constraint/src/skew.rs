//! How one constraint's pods are spread over its domains.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use reseat_sdk::{Cluster, Domain, Node, NodeClass, Pod, SpreadConstraint, Topology};

/// The nodes that count for a constraint, as the scheduler sees it.
pub struct Field {
    pub topology: Rc<Topology>,
    counts: Vec<bool>,
    domains: usize,
    /// Those in scope, where a pod can be sent.
    pub targets: Vec<Node>,
}

impl Field {
    fn domain(&self, node: Node) -> Option<Domain> {
        if self.counts[node.index()] {
            self.topology.domain(node)
        } else {
            None
        }
    }
}

/// The key, the keys that a node must have besides, what is honoured, and the class if anything is.
type FieldKey = (String, Vec<String>, bool, bool, Option<NodeClass>);

#[derive(Default)]
pub struct Fields(BTreeMap<FieldKey, Rc<Field>>);

impl Fields {
    pub fn of(
        &mut self,
        cluster: &Cluster,
        pod: Pod,
        constraint: &SpreadConstraint,
        all: &[SpreadConstraint],
    ) -> Rc<Field> {
        let alike = all
            .iter()
            .filter(|other| other.when_unsatisfiable == constraint.when_unsatisfiable);
        let affinity = constraint.honors_node_affinity;
        let taints = constraint.honors_node_taints;
        let key = (
            constraint.topology_key.clone(),
            alike.map(|other| other.topology_key.clone()).collect(),
            affinity,
            taints,
            (affinity || taints).then(|| pod.node_class()),
        );
        let field = self.0.entry(key).or_insert_with_key(|(key, required, ..)| {
            let mut nodes = cluster.all_nodes();
            let mut counts = vec![false; nodes.len()];
            if affinity {
                nodes = pod.allowed(&nodes);
            }
            if taints {
                nodes = pod.tolerated(&nodes);
            }
            let topology = cluster.topology(key);
            let required = Vec::from_iter(required.iter().map(|key| cluster.topology(key)));
            let nodes: Vec<_> = nodes
                .iter()
                .filter(|node| required.iter().all(|other| other.domain(*node).is_some()))
                .collect();
            for node in nodes.iter() {
                counts[node.index()] = true;
            }
            let domains =
                BTreeSet::from_iter(nodes.iter().map(|node| topology.domain(*node))).len();
            Rc::new(Field {
                topology,
                counts,
                domains,
                targets: nodes
                    .into_iter()
                    .filter(|node| node.is_in_scope())
                    .collect(),
            })
        });
        field.clone()
    }
}

pub struct Skew<'a> {
    pub constraint: &'a SpreadConstraint,
    pub field: Rc<Field>,
    /// The pods that it counts, in order.
    pub pods: Vec<Pod>,
    /// By the domain's index.
    by_domain: Vec<u32>,
    /// How many domains hold each count.
    by_count: BTreeMap<u32, usize>,
}

impl<'a> Skew<'a> {
    /// `assumed` has the places of replacements that the host did not place itself.
    pub fn new(
        constraint: &'a SpreadConstraint,
        field: Rc<Field>,
        assumed: &BTreeMap<Pod, Node>,
    ) -> Self {
        let mut pods: Vec<_> = constraint
            .pods()
            .iter()
            .filter(|pod| pod.is_live())
            .collect();
        pods.sort_unstable();
        let nodes = pods
            .iter()
            .filter_map(|pod| pod.node().or_else(|| assumed.get(pod).copied()));
        let mut domains = Vec::from_iter(nodes.filter_map(|node| field.domain(node)));
        domains.sort_unstable();
        let mut by_domain = vec![0; field.topology.domains()];
        let mut by_count = BTreeMap::new();
        let mut empty = field.domains;
        for same in domains.chunk_by(|a, b| a == b) {
            by_domain[same[0].index()] = same.len() as u32;
            *by_count.entry(same.len() as u32).or_default() += 1;
            empty -= 1;
        }
        if empty > 0 {
            by_count.insert(0, empty);
        }
        Self {
            constraint,
            field,
            pods,
            by_domain,
            by_count,
        }
    }

    pub fn domain(&self, node: Node) -> Option<Domain> {
        self.field.domain(node)
    }

    pub fn count(&self, domain: Domain) -> u32 {
        self.by_domain[domain.index()]
    }

    pub fn count_at(&self, node: Node) -> Option<u32> {
        self.domain(node).map(|domain| self.count(domain))
    }

    pub fn least(&self) -> u32 {
        self.by_count.keys().next().copied().unwrap_or(0)
    }

    pub fn most(&self) -> u32 {
        self.by_count.keys().next_back().copied().unwrap_or(0)
    }

    pub fn is_violated(&self) -> bool {
        self.most() - self.least() > self.constraint.max_skew
    }

    /// Whether there are enough pods to bring every domain within the skew of one that keeps `count`.
    pub fn can_settle_beside(&self, count: u32) -> bool {
        let floor = u64::from(count.saturating_sub(self.constraint.max_skew));
        self.by_count
            .iter()
            .map(|(count, domains)| u64::from(*count) * *domains as u64)
            .sum::<u64>()
            >= u64::from(count) + floor * (self.field.domains as u64 - 1)
    }

    pub fn counts(&self, pod: Pod) -> bool {
        self.pods.binary_search(&pod).is_ok()
    }

    /// Whether the pod has a constraint of its own that spreads it over these domains.
    pub fn steers(&self, pod: Pod) -> bool {
        pod.spread_constraints()
            .iter()
            .any(|own| own.topology_key == self.constraint.topology_key)
    }

    pub fn add(&mut self, node: Node, by: i32) {
        let Some(domain) = self.domain(node) else {
            return;
        };
        let before = self.count(domain);
        if let Some(domains) = self.by_count.remove(&before).filter(|domains| *domains > 1) {
            self.by_count.insert(before, domains - 1);
        }
        let after = before.saturating_add_signed(by);
        self.by_domain[domain.index()] = after;
        *self.by_count.entry(after).or_default() += 1;
    }

    /// Whether a counted pod can go from one node to another without breaking or worsening this constraint.
    pub fn permits(&self, from: Node, to: Node) -> bool {
        let Some(target) = self.domain(to) else {
            return false;
        };
        if self.domain(from) == Some(target) {
            return true;
        }
        let joined = self.count(target) + 1;
        let left = self.count_at(from).map(|count| count.saturating_sub(1));
        // A move towards a domain that ends no fuller than the source began can only even things out.
        left.is_some_and(|left| joined <= left + 1) || {
            let least = left.map_or(self.least(), |left| left.min(self.least()));
            joined.max(self.most()) - least
                <= self.constraint.max_skew.max(self.most() - self.least())
        }
    }
}
