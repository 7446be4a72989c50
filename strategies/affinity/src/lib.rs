//! Where the pods are that affinity terms match, as a plan moves them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use reseat_sdk::{AffinityTerm, Cluster, Domain, Node, Pod, Pods, Topology};

/// The live pods that one term matches.
pub struct Crowd {
    /// The term's. Zero for a required one.
    pub weight: i64,
    /// The term's.
    pub topology_key: String,
    topology: Rc<Topology>,
    members: BTreeSet<Pod>,
    sizes: BTreeMap<Domain, i64>,
}

impl Crowd {
    fn new(cluster: &Cluster, term: &AffinityTerm) -> Self {
        let mut crowd = Self {
            weight: term.weight.unwrap_or(0).into(),
            topology_key: term.topology_key.clone(),
            topology: cluster.topology(&term.topology_key),
            members: BTreeSet::new(),
            sizes: BTreeMap::new(),
        };
        for pod in term.pods().iter().filter(|pod| pod.is_live()) {
            crowd.members.insert(pod);
            crowd.count(pod.node(), 1);
        }
        crowd
    }

    fn count(&mut self, node: Option<Node>, change: i64) {
        if let Some(domain) = node.and_then(|node| self.topology.domain(node)) {
            *self.sizes.entry(domain).or_default() += change;
        }
    }

    /// How many besides `pod` are in the domain of `node`.
    pub fn others(&self, pod: Pod, node: Node) -> i64 {
        let Some(domain) = self.topology.domain(node) else {
            return 0;
        };
        let is_there = pod.node().and_then(|own| self.topology.domain(own)) == Some(domain);
        self.sizes.get(&domain).unwrap_or(&0) - i64::from(is_there && self.members.contains(&pod))
    }
}

/// Pods with the same terms, and those terms' crowds.
pub struct Company {
    /// The cheapest first.
    pub pods: Vec<Pod>,
    /// One for each term.
    pub crowds: Vec<Crowd>,
    /// The nodes in scope, parted into those that lie in the same domains.
    cells: Rc<Vec<Vec<Node>>>,
}

impl Company {
    /// The nodes that are `wanted`, which is asked about one node of each cell.
    pub fn nodes_where(&self, wanted: impl Fn(Node) -> bool) -> impl Iterator<Item = Node> {
        self.cells
            .iter()
            .filter(move |cell| wanted(cell[0]))
            .flatten()
            .copied()
    }

    /// After a proposal of `pod` has been accepted.
    pub fn moved(&mut self, pod: Pod) {
        for crowd in self
            .crowds
            .iter_mut()
            .filter(|crowd| crowd.members.contains(&pod))
        {
            crowd.count(pod.node(), -1);
            crowd.count(pod.refreshed().node(), 1);
        }
    }
}

/// Parts the live ones of `pods` by their terms that `matter`. A company is counted when its turn
/// comes, so it sees what was planned for those before it.
pub fn companies(
    cluster: &Cluster,
    pods: &Pods,
    matter: impl Fn(&AffinityTerm) -> bool,
) -> impl Iterator<Item = Company> {
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for pod in pods.iter().filter(|pod| pod.is_live()) {
        by_group.entry(pod.group()).or_default().push(pod);
    }
    let mut by_terms = BTreeMap::<_, Vec<_>>::new();
    for alike in by_group.into_values() {
        let terms = Vec::from_iter(alike[0].affinity_terms().into_iter().filter(&matter));
        if !terms.is_empty() {
            by_terms.entry(terms).or_default().extend(alike);
        }
    }
    let mut cells_by_keys = BTreeMap::new();
    by_terms.into_iter().map(move |(terms, pods)| {
        let crowds = Vec::from_iter(terms.iter().map(|term| Crowd::new(cluster, term)));
        let keys = BTreeSet::from_iter(terms.into_iter().map(|term| term.topology_key));
        let cells = cells_by_keys
            .entry(keys)
            .or_insert_with(|| Rc::new(cells(cluster, &crowds)))
            .clone();
        Company {
            pods: Pods::from_iter(pods).cheapest_first().iter().collect(),
            crowds,
            cells,
        }
    })
}

fn cells(cluster: &Cluster, crowds: &[Crowd]) -> Vec<Vec<Node>> {
    let mut by_domains = BTreeMap::<_, Vec<_>>::new();
    for node in cluster.nodes().iter() {
        let domains = Vec::from_iter(crowds.iter().map(|crowd| crowd.topology.domain(node)));
        by_domains.entry(domains).or_default().push(node);
    }
    by_domains.into_values().collect()
}
