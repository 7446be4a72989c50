//! One pod, and its placement rules.

use std::hash::{Hash, Hasher};

use crate::{
    Condition, Container, Node, Nodes, Owner, Pods, Qos, Requirement, Taint, cluster::NOW, host,
};

/// A pod. Methods that return text call the host; the others are free. Orders by namespace and name.
#[derive(Clone, Copy, Debug)]
pub struct Pod(pub(crate) host::pods::Pod);

/// Equal for pods with the same owners, labels, images, requests and rules: ask about one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Group(u32);

/// Equal for pods with the same namespace and owners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Siblings(u32);

/// Equal for pods that allow, tolerate and prefer the same nodes. There are few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeClass(u32);

/// A namespace. Orders by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Namespace(u32);

impl Namespace {
    /// `metadata.name`.
    pub fn name(self) -> String {
        host::cluster::namespace_names(&[self.0])
            .pop()
            .unwrap_or_default()
    }

    /// All labels, by key.
    pub fn labels(self) -> Vec<(String, String)> {
        host::cluster::namespace_labels(self.0)
    }

    /// Its pods whose labels match, planned ones too.
    pub fn select(self, selector: &[Requirement]) -> Pods {
        Pods(host::pods::select(&[self.0], selector))
    }
}

/// Pods that are of use only together: those of a PodGroup, or else of a Job.
#[derive(Clone, Debug)]
pub struct Gang {
    /// That of the PodGroup or the Job.
    pub name: String,
    /// Those that wait for a node.
    pub waiting: Pods,
    /// How many more must have room before it can start. It may be more than wait.
    pub needed: usize,
}

impl Pod {
    /// Its position in [`Cluster::all_pods`](crate::Cluster::all_pods), for keeping data in a `Vec`.
    pub fn index(self) -> usize {
        self.0.id as usize
    }

    /// `metadata.name`.
    pub fn name(self) -> String {
        host::pods::name(self.0.id)
    }

    /// Where it lives.
    pub fn namespace(self) -> Namespace {
        Namespace(self.0.namespace)
    }

    /// Where it runs. For a planned pod: where its replacement is expected, if that is known.
    pub fn node(self) -> Option<Node> {
        self.0.node.map(Node)
    }

    /// The pod as the plan leaves it now.
    pub fn refreshed(self) -> Self {
        host::pods::get(&[self.0.id]).pop().map_or(self, Self)
    }

    /// Seconds since its creation.
    pub fn age(self) -> i64 {
        NOW.saturating_sub(self.0.created)
    }

    /// `spec.priority`.
    pub fn priority(self) -> Option<i32> {
        self.0.priority
    }

    /// Its quality of service class.
    pub fn qos(self) -> Qos {
        self.0.qos
    }

    /// Whether its Ready condition is True.
    pub fn is_ready(self) -> bool {
        self.0.ready
    }

    /// Succeeded or Failed.
    pub fn is_finished(self) -> bool {
        self.0.finished
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(self) -> bool {
        self.0.terminating
    }

    /// Neither finished nor terminating.
    pub fn is_live(self) -> bool {
        !self.0.finished && !self.0.terminating
    }

    /// Whether a strategy has it in this cycle's plan already.
    pub fn is_planned(self) -> bool {
        self.0.planned
    }

    /// A key for whatever follows from its template.
    pub fn group(self) -> Group {
        Group(self.0.group)
    }

    /// A key for the pods of its owners; `None` without one.
    pub fn siblings(self) -> Option<Siblings> {
        self.0.family.map(Siblings)
    }

    /// `status.phase`.
    pub fn phase(self) -> String {
        host::pods::phase(self.0.id)
    }

    /// `status.reason`; often empty.
    pub fn reason(self) -> String {
        host::pods::reason(self.0.id)
    }

    /// One label's value.
    pub fn label(self, key: &str) -> Option<String> {
        host::pods::label(&[self.0.id], key).pop().flatten()
    }

    /// All labels, by key.
    pub fn labels(self) -> Vec<(String, String)> {
        host::pods::labels(self.0.id)
    }

    /// Every effective request: millicores for `cpu`, whole units otherwise.
    pub fn requests(self) -> Vec<(String, i64)> {
        host::pods::requests(self.0.id)
    }

    /// By DRA driver, how many devices its own claims take.
    pub fn devices(self) -> Vec<(String, i64)> {
        host::devices::of_pod(self.0.id)
    }

    /// The gate takes back room that is made for too few of it.
    pub fn gang(self) -> Option<Gang> {
        host::survey::gang_of(self.0.id).map(|gang| Gang {
            name: gang.name,
            waiting: Pods(gang.waiting),
            needed: gang.needed as usize,
        })
    }

    /// `metadata.ownerReferences`.
    pub fn owners(self) -> Vec<Owner> {
        host::pods::owners(self.0.id)
    }

    /// Whether any owner is of one of these kinds.
    pub fn is_owned_by(self, kinds: &[impl AsRef<str>]) -> bool {
        !kinds.is_empty()
            && self
                .owners()
                .iter()
                .any(|owner| kinds.iter().any(|kind| kind.as_ref() == owner.kind))
    }

    /// Its containers, with their states.
    pub fn containers(self) -> Vec<Container> {
        host::pods::containers(self.0.id)
    }

    /// `status.conditions`.
    pub fn conditions(self) -> Vec<Condition> {
        host::pods::conditions(self.0.id)
    }

    /// A key for caching [`allowed`](Self::allowed), [`tolerated`](Self::tolerated) and [`preference`](Self::preference).
    pub fn node_class(self) -> NodeClass {
        NodeClass(host::placement::node_class(self.0.id))
    }

    /// Those of `nodes` that meet its node selector and required node affinity.
    pub fn allowed(self, nodes: &Nodes) -> Nodes {
        Nodes(host::placement::allowed(self.0.id, &nodes.0))
    }

    /// Those of `nodes` whose NoSchedule and NoExecute taints it tolerates.
    pub fn tolerated(self, nodes: &Nodes) -> Nodes {
        Nodes(host::placement::tolerated(self.0.id, &nodes.0))
    }

    /// For each of `nodes`, the weights of the preferred node affinity terms that it meets.
    pub fn preference(self, nodes: &Nodes) -> Vec<i32> {
        host::placement::preference(self.0.id, &nodes.0)
    }

    /// Whether it tolerates all of these.
    pub fn tolerates(self, taints: &[Taint]) -> bool {
        host::placement::tolerates(self.0.id, taints)
    }

    /// Why the scheduler would not put its replacement on this node; `None` if it could.
    pub fn misfit(self, node: Node) -> Option<String> {
        host::placement::misfit(self.0.id, node.0)
    }

    /// Whether steering it to the node would bring all replicas of its workload onto one node or into one zone.
    pub fn gathers_on(self, node: Node) -> bool {
        host::survey::gathers(self.0.id, node.0)
    }

    /// Those of `nodes` that would take it if they had the room. None would if it has another obstacle, such as its PodGroup.
    pub fn fits_but_for_room(self, nodes: &Nodes) -> Nodes {
        Nodes(host::survey::fit_but_for_room(self.0.id, &nodes.0))
    }

    /// The same, if the rest of its gang had room too.
    pub fn fits_with_its_gang(self, nodes: &Nodes) -> Nodes {
        Nodes(host::survey::fit_with_its_gang(self.0.id, &nodes.0))
    }

    /// How many pods its workload wants, and how many are Ready. `None` without an owner.
    pub fn replicas(self) -> Option<crate::Replicas> {
        host::survey::workload_replicas(&[self.0.id])
            .pop()
            .flatten()
    }

    /// Whether its replacement fits one of `nodes` other than its own.
    pub fn fits_elsewhere(self, nodes: &Nodes) -> bool {
        !host::placement::fit_elsewhere(&[self.0.id], &nodes.0).is_empty()
    }

    /// Targets for a move, without listing thousands: takes `candidates` in growing batches until
    /// one holds a node that the pod fits. If none does, it returns them all.
    pub fn some_that_fit(self, mut candidates: impl Iterator<Item = Node>) -> Nodes {
        let mut tried = Nodes::default();
        loop {
            let batch: Nodes = candidates.by_ref().take(32 + 3 * tried.len()).collect();
            if batch.is_empty() {
                return tried;
            }
            if self.fits_elsewhere(&batch) {
                return batch;
            }
            tried.0.extend(batch.0);
        }
    }

    /// Its pod affinity and anti-affinity terms, required and preferred.
    pub fn affinity_terms(self) -> Vec<AffinityTerm> {
        Vec::from_iter(
            host::placement::pod_affinity_terms(self.0.id)
                .into_iter()
                .map(|term| AffinityTerm {
                    repels: term.repels,
                    weight: term.weight,
                    topology_key: term.topology_key,
                    selection: Selection::new(term.namespaces, term.selector),
                }),
        )
    }

    /// One of the pods that [`Pods::with_rival`] finds for it, with the topology key that they share.
    pub fn rival(self) -> Option<(Self, String)> {
        let rival = host::survey::rivals(&[self.0.id]).pop()??;
        Some((
            Self(host::pods::get(&[rival.pod]).pop()?),
            rival.topology_key,
        ))
    }

    /// Its topology spread constraints, with defaults filled in.
    pub fn spread_constraints(self) -> Vec<SpreadConstraint> {
        Vec::from_iter(
            host::placement::spread_constraints(self.0.id)
                .into_iter()
                .map(|spread| SpreadConstraint {
                    topology_key: spread.topology_key,
                    max_skew: spread.max_skew,
                    min_domains: spread.min_domains,
                    when_unsatisfiable: spread.when_unsatisfiable,
                    honors_node_affinity: spread.honors_node_affinity,
                    honors_node_taints: spread.honors_node_taints,
                    selection: Selection::new(vec![self.0.namespace], spread.selector),
                }),
        )
    }
}

impl PartialEq for Pod {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Pod {}

impl PartialOrd for Pod {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pod {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.id.cmp(&other.0.id)
    }
}

impl Hash for Pod {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

/// Which pods a rule is about. Orders, so that rules can be keys of a map.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Selection {
    selector: Option<Vec<(String, String, Vec<String>)>>,
    namespaces: Vec<u32>,
}

impl Selection {
    fn new(namespaces: Vec<u32>, selector: Option<Vec<Requirement>>) -> Self {
        let selector = selector.map(|all| {
            all.into_iter()
                .map(|rule| (rule.key, rule.operator, rule.values))
                .collect()
        });
        Self {
            selector,
            namespaces,
        }
    }

    fn pods(&self) -> Pods {
        let Some(selector) = &self.selector else {
            return Pods::default();
        };
        let selector =
            Vec::from_iter(
                selector
                    .iter()
                    .cloned()
                    .map(|(key, operator, values)| Requirement {
                        key,
                        operator,
                        values,
                    }),
            );
        Pods(host::pods::select(&self.namespaces, &selector))
    }
}

/// A pod affinity or anti-affinity term.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AffinityTerm {
    selection: Selection,
    /// True for anti-affinity.
    pub repels: bool,
    /// `None` for a required term.
    pub weight: Option<i32>,
    /// The node label whose values are the domains.
    pub topology_key: String,
}

impl AffinityTerm {
    /// The pods that it matches, planned ones too.
    pub fn pods(&self) -> Pods {
        self.selection.pods()
    }
}

/// A topology spread constraint, bound to its pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpreadConstraint {
    selection: Selection,
    /// The node label whose values are the domains.
    pub topology_key: String,
    /// The most by which two domains may differ.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as zero.
    pub min_domains: Option<u32>,
    /// `DoNotSchedule` or `ScheduleAnyway`.
    pub when_unsatisfiable: String,
    /// Whether only nodes that the pod allows count.
    pub honors_node_affinity: bool,
    /// Whether only nodes that the pod tolerates count.
    pub honors_node_taints: bool,
}

impl SpreadConstraint {
    /// The pods that it counts, planned ones too. As for the scheduler, an empty selector counts none.
    pub fn pods(&self) -> Pods {
        if self.selection.selector.as_ref().is_some_and(Vec::is_empty) {
            Pods::default()
        } else {
            self.selection.pods()
        }
    }
}
