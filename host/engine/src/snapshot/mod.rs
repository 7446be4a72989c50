//! A cluster at one instant, numbered and indexed for planning. Never changed once built.

mod examine;
mod forecast;
mod forecasting;
mod ids;
mod inventory;
mod label_index;
mod outlook;
mod read;
mod select;
mod sources;
mod store;
mod stream;
mod successors;
mod workers;
mod yaml_value;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
pub use forecast::{Day, Evidence, Forecast, Hours, NodeForecast, PodForecast};
pub use forecasting::flat_day;
use ids::Buckets;
pub use ids::{ById, GroupId, NamespaceId, NodeId, Numbering, PodId};
pub use inventory::Inventory;
use label_index::LabelIndex;
pub use read::read;
pub use store::{AllSeries, Header, QueryAnswer, Sample, Store};

use crate::{
    base::text::{Shared, Text},
    object::{
        Budget, Key, Kind, Namespace, Native, Node, Object, Pod, PodUsage, ResourceClaim, Template,
        Usage,
    },
    record::Record,
    workload,
};

/// What is asked of every pod, kept side by side so that a pass over all pods reads one array.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The pods of the same template.
    pub group: GroupId,
    /// `None` while unscheduled, or on a node that the snapshot lacks.
    pub node: Option<NodeId>,
    /// As [`Pod::created`].
    pub created: i64,
    /// As [`Pod::ready`].
    pub ready: bool,
    /// As [`Pod::finished`].
    pub finished: bool,
    /// As [`Pod::terminating`].
    pub terminating: bool,
}

impl Row {
    /// As [`Pod::is_live`].
    pub fn is_live(&self) -> bool {
        !self.finished && !self.terminating
    }

    fn of(pod: &Pod, group: GroupId, node: Option<NodeId>) -> Self {
        Self {
            group,
            node,
            created: pod.created,
            ready: pod.ready,
            finished: pod.finished,
            terminating: pod.terminating,
        }
    }
}

/// The pods that are alike in all that placement reads.
#[derive(Debug)]
pub struct Group {
    /// What they share.
    pub template: Shared<Template>,
    /// What their replacements will share.
    pub successor: Shared<Template>,
    /// The template's.
    pub namespace: NamespaceId,
    /// Equal for groups with the same namespace and owners.
    pub family: Option<u32>,
}

/// Everything that a plan reads of a cluster.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// By namespace, then name.
    pub pods: ById<PodId, Arc<Pod>>,
    /// One for each pod.
    pub rows: ById<PodId, Row>,
    /// In namespace order.
    pub groups: Arc<ById<GroupId, Group>>,
    /// By name.
    pub nodes: ById<NodeId, Arc<Node>>,
    /// Also those that only a pod names.
    pub namespaces: ById<NamespaceId, (Text, Arc<Namespace>)>,
    /// By namespace, then name.
    pub budgets: Vec<(Key, Arc<Budget>)>,
    /// Each one's value.
    pub priority_classes: HashMap<Arc<str>, i32>,
    /// What pods refer to by name.
    pub inventory: Arc<Inventory>,
    node_usage: HashMap<Text, Usage>,
    pod_usage: Arc<PodUsage>,
    series: AllSeries,
    /// The first that was asked for, with its time.
    forecast: OnceLock<(i64, Arc<Forecast>)>,
    /// How it was taken.
    pub header: Header,
    /// The restored pods that the cluster no longer has.
    pub deleted: foldhash::HashSet<PodId>,
    extracts: BTreeMap<Kind, Vec<Arc<str>>>,
    node_ids: HashMap<Text, NodeId>,
    by_node: Buckets<PodId>,
    by_group: Buckets<PodId>,
    by_family: Buckets<GroupId>,
    /// Each is built when first asked for.
    label_index: Arc<ById<NamespaceId, OnceLock<LabelIndex>>>,
}

fn name_order(pod: &Pod) -> (&str, &str) {
    (&pod.template.namespace, &pod.name)
}

impl Snapshot {
    /// Shares the store's objects, and copies none.
    pub fn new(store: &Store, header: Header) -> Self {
        Self::with_pods_restored(store, header, [])
    }

    /// As [`Self::new`], with `restored` as given, whatever has become of them since. A cycle's later
    /// plans need ids for the pods that it has evicted. One may share its name with its successor.
    pub fn with_pods_restored<'a>(
        store: &Store,
        header: Header,
        restored: impl IntoIterator<Item = &'a Arc<Pod>>,
    ) -> Self {
        let mut snapshot = Self {
            header,
            extracts: store.extracts(),
            pod_usage: store.pod_usage.clone(),
            series: store.series.clone(),
            ..Self::default()
        };
        let mut namespaces = BTreeMap::new();
        let mut inventory = Inventory::default();
        for (native, key, object) in store.native_objects() {
            match object.clone() {
                Object::Pod(pod) => snapshot.pods.push(pod),
                Object::Node(node) => snapshot.nodes.push(node),
                Object::Budget(budget) => snapshot.budgets.push((key.clone(), budget)),
                Object::Namespace(namespace) => {
                    namespaces.insert(Text::from(&*key.name), namespace);
                }
                Object::PriorityClass(value) => {
                    snapshot.priority_classes.insert(key.name.clone(), value);
                }
                Object::Usage(usage) if native == Native::NodeMetrics => {
                    snapshot.node_usage.insert((*key.name).into(), usage);
                }
                other => inventory.insert(native, key, other),
            }
        }
        snapshot.inventory = Arc::new(inventory);
        snapshot.restore(restored);
        snapshot.index(namespaces);
        snapshot
    }

    fn restore<'a>(&mut self, restored: impl IntoIterator<Item = &'a Arc<Pod>>) {
        let mut gone = Vec::new();
        for pod in restored {
            match self.find_same(pod) {
                Some(id) => self.pods[id] = pod.clone(),
                None => gone.push(pod.clone()),
            }
        }
        if !gone.is_empty() {
            self.pods.extend(gone.iter().cloned());
            self.pods.sort_by(|a, b| name_order(a).cmp(&name_order(b)));
            self.deleted = gone.iter().filter_map(|pod| self.find_same(pod)).collect();
        }
    }

    fn index(&mut self, mut namespaces: BTreeMap<Text, Arc<Namespace>>) {
        self.node_ids = self
            .nodes
            .iter_enumerated()
            .map(|(id, node)| (node.name.clone(), id))
            .collect();
        let mut groups = Numbering::default();
        let mut templates = Vec::<&Shared<Template>>::new();
        self.rows.reserve_exact(self.pods.len());
        for pod in &self.pods {
            // Siblings mostly follow one another.
            let group = match self.rows.last() {
                Some(last) if *templates[usize::from(last.group)] == pod.template => last.group,
                _ => GroupId(groups.of(&pod.template)),
            };
            if usize::from(group) == templates.len() {
                templates.push(&pod.template);
            }
            self.rows
                .push(Row::of(pod, group, self.node_ids.get(&pod.node).copied()));
        }
        for same in templates.chunk_by(|a, b| a.namespace == b.namespace) {
            namespaces
                .entry(same[0].namespace.clone())
                .or_insert_with_key(|name| {
                    let labels = [("kubernetes.io/metadata.name".into(), name.clone())]
                        .into_iter()
                        .collect();
                    Arc::new(Namespace {
                        labels,
                        ..Namespace::default()
                    })
                });
        }
        self.namespaces = namespaces.into_iter().collect();
        let namespace_ids: HashMap<_, _> = self
            .namespaces
            .iter_enumerated()
            .map(|(id, (name, _))| (name, id))
            .collect();
        let mut families = Numbering::default();
        drop(groups);
        let mut groups = ById::with_capacity(templates.len());
        for template in templates {
            let mut owners: Vec<_> = template
                .traits
                .owners
                .iter()
                .map(|owner| (&owner.kind, &owner.name))
                .collect();
            owners.sort_unstable();
            let namespace = namespace_ids[&template.namespace];
            let family = (!owners.is_empty()).then(|| families.of((namespace, owners)));
            groups.push(Group {
                template: template.clone(),
                successor: workload::successor(
                    template,
                    &self.inventory.owners,
                    self.inventory.admission.get(&template.namespace),
                ),
                namespace,
                family,
            });
        }
        self.by_group = Buckets::new(
            groups.len(),
            self.rows.iter().map(|row| Some(row.group.into())),
        );
        self.by_family = Buckets::new(
            groups.len(),
            groups
                .iter()
                .map(|group| group.family.map(|family| family as usize)),
        );
        self.groups = Arc::new(groups);
        self.label_index = Arc::new(self.namespaces.iter().map(|_| OnceLock::new()).collect());
        self.index_nodes();
    }

    fn index_nodes(&mut self) {
        self.by_node = Buckets::new(
            self.nodes.len(),
            self.rows.iter().map(|row| row.node.map(usize::from)),
        );
    }

    /// All that is kept of the pod.
    pub fn pod(&self, pod: PodId) -> &Pod {
        &self.pods[pod]
    }

    /// The pod's most used facts.
    pub fn row(&self, pod: PodId) -> &Row {
        &self.rows[pod]
    }

    /// The pod's group.
    pub fn group(&self, pod: PodId) -> &Group {
        &self.groups[self.row(pod).group]
    }

    /// What the pod shares with its group.
    pub fn template(&self, pod: PodId) -> &Template {
        &self.group(pod).template
    }

    /// What the scheduler would be given: the pod's replacement, or the pod itself if it waits for a node.
    pub fn newcomer(&self, pod: PodId) -> &Template {
        let group = self.group(pod);
        if self.pod(pod).node.is_empty() {
            &group.template
        } else {
            &group.successor
        }
    }

    /// Whether its replacement names its node, and so passes the scheduler by.
    pub fn is_pinned(&self, pod: PodId) -> bool {
        !self.newcomer(pod).node_rules.node_name.is_empty()
    }

    /// The namespace that the pod is in.
    pub fn namespace_of(&self, pod: PodId) -> &Namespace {
        &self.namespaces[self.group(pod).namespace].1
    }

    /// All that is kept of the node.
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }

    /// In order.
    pub fn pod_ids(&self) -> impl Iterator<Item = PodId> + Clone + use<> {
        (0..self.pods.len()).map(PodId::from)
    }

    /// In order.
    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + Clone + use<> {
        (0..self.nodes.len()).map(NodeId::from)
    }

    /// The pods of this name: one at most, unless a restored pod has a successor.
    pub fn pods_named<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = PodId> + 'a {
        let first = self
            .pods
            .raw
            .partition_point(|pod| name_order(pod) < (namespace, name));
        let from_first = (first..self.pods.len()).map(PodId::from);
        from_first.take_while(move |pod| name_order(self.pod(*pod)) == (namespace, name))
    }

    /// One namespace's pods, in name order.
    pub fn pods_in(&self, namespace: &str) -> &[Arc<Pod>] {
        let pods = &self.pods.raw;
        let from_first = &pods[pods.partition_point(|pod| name_order(pod).0 < namespace)..];
        &from_first[..from_first.partition_point(|pod| name_order(pod).0 == namespace)]
    }

    /// The pod that a record is about, and not a successor of the same name.
    pub fn pod_of(&self, record: &Record) -> Option<PodId> {
        self.pods_named(&record.workload.namespace, &record.name)
            .find(|pod| self.pod(*pod).uid == record.uid)
    }

    /// The pod of this name.
    pub fn find_pod(&self, namespace: &str, name: &str) -> Option<PodId> {
        self.pods_named(namespace, name).next()
    }

    /// The id here of a pod from another snapshot.
    pub fn find_same(&self, pod: &Pod) -> Option<PodId> {
        self.pods_named(&pod.template.namespace, &pod.name)
            .find(|id| self.pod(*id).is_same_as(pod))
    }

    /// The pod that a resource claim was made for, and goes with.
    pub fn owner_of_claim(&self, key: &Key, claim: &ResourceClaim) -> Option<PodId> {
        let [user] = &*claim.users else { return None };
        let pod = self.find_pod(&key.namespace, user)?;
        let is_named = self
            .template(pod)
            .traits
            .device_claims
            .iter()
            .any(|named| named.claim == &*key.name);
        (!is_named).then_some(pod)
    }

    /// The node of this name.
    pub fn find_node(&self, name: &Text) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    /// The namespace of this name.
    pub fn find_namespace(&self, name: &str) -> Option<NamespaceId> {
        self.namespaces
            .binary_search_by(|(other, _)| other.as_str().cmp(name))
            .ok()
    }

    /// The names of those that have the annotation for a pause.
    pub fn paused_namespaces(&self) -> impl Iterator<Item = &Text> {
        self.namespaces
            .iter()
            .filter(|(_, namespace)| namespace.paused)
            .map(|(name, _)| name)
    }

    /// Every pod bound to the node, finished ones too.
    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        self.by_node.get(node.into())
    }

    /// Whether any of those keeps the node from being removed.
    pub fn is_held(&self, node: NodeId) -> bool {
        (self.pods_on(node).iter()).any(|pod| self.pod(*pod).holds_its_node())
    }

    /// Every pod of the group, in order.
    pub fn pods_of(&self, group: GroupId) -> &[PodId] {
        self.by_group.get(group.into())
    }

    /// The groups of a [`Group::family`], in order.
    pub fn groups_of(&self, family: u32) -> &[GroupId] {
        self.by_family.get(family as usize)
    }
}
