//! A cluster at one instant, numbered and indexed for planning. Never changed once built.

mod changes;
mod examine;
mod forecast;
mod forecasting;
mod header;
mod ids;
mod indexing;
mod inventory;
mod label_index;
mod memo;
mod outlook;
mod read;
mod rows;
mod select;
mod sources;
mod store;
mod stream;
mod successors;
mod workers;
mod yaml_value;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
pub use forecast::{Day, Evidence, Forecast, Hours, NodeForecast, PodForecast};
pub use forecasting::flat_day;
pub use header::{Header, QueryAnswer, Sample};
use ids::Buckets;
pub use ids::{ById, GroupId, NamespaceId, NodeId, Numbering, PodId};
pub use inventory::Inventory;
use label_index::LabelIndex;
pub use memo::Memo;
pub use read::read;
use rows::Family;
pub use rows::{Group, Row};
pub use store::Store;

use crate::{
    base::text::Text,
    object::{
        Budget, Key, Kind, Namespace, Node, Pod, PodUsage, ResourceClaim, Template, Usage,
        UsageSeries,
    },
    record::Record,
    workload::Workload,
};

/// Usage over time, by workload.
pub type AllSeries = Arc<foldhash::HashMap<Workload, Arc<UsageSeries>>>;

/// Everything that a plan reads of a cluster. It shares with the one before whatever has not changed.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// By namespace, then name.
    pub pods: Arc<ById<PodId, Arc<Pod>>>,
    /// One for each pod.
    pub rows: Arc<ById<PodId, Row>>,
    /// In the order of their first pods.
    pub groups: Arc<ById<GroupId, Group>>,
    /// The pods' top owners, in the same order.
    pub workloads: Arc<Vec<Workload>>,
    /// By name.
    pub nodes: Arc<ById<NodeId, Arc<Node>>>,
    /// Also those that only a pod names.
    pub namespaces: Arc<ById<NamespaceId, (Text, Arc<Namespace>)>>,
    /// By namespace, then name.
    pub budgets: Arc<[(Key, Arc<Budget>)]>,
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
    extracts: Arc<BTreeMap<Kind, Vec<Arc<str>>>>,
    listed_namespaces: Arc<[(Text, Arc<Namespace>)]>,
    families: Arc<Vec<Family>>,
    node_ids: Arc<HashMap<Text, NodeId>>,
    by_node: Arc<Buckets<PodId>>,
    by_group: Arc<Buckets<PodId>>,
    by_family: Arc<Buckets<GroupId>>,
    by_workload: Arc<Buckets<GroupId>>,
    /// For what follows from the nodes alone.
    pub of_nodes: Memo,
    /// For what holds wherever the pods are, and whatever state they are in.
    pub of_groups: Memo,
}

impl Snapshot {
    /// All that is kept of the pod.
    #[inline]
    pub fn pod(&self, pod: PodId) -> &Pod {
        &self.pods[pod]
    }

    /// The pod's most used facts.
    #[inline]
    pub fn row(&self, pod: PodId) -> &Row {
        &self.rows[pod]
    }

    /// The pod's group.
    #[inline]
    pub fn group(&self, pod: PodId) -> &Group {
        &self.groups[self.row(pod).group]
    }

    /// The top owner of the group's pods.
    pub fn workload_of(&self, group: GroupId) -> Option<&Workload> {
        Some(&self.workloads[self.groups[group].workload? as usize])
    }

    /// What the pod shares with its group.
    #[inline]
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
    #[inline]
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

    /// Where a namespace's pods are, or would be.
    fn span_of(&self, namespace: &str) -> Range<usize> {
        let found = (self.namespaces.raw).binary_search_by(|(other, _)| (**other).cmp(namespace));
        let start_of = |namespace: usize| {
            let is_before = |row: &Row| usize::from(self.groups[row.group].namespace) < namespace;
            self.rows.raw.partition_point(is_before)
        };
        let (Ok(at) | Err(at)) = found;
        start_of(at)..start_of(at + usize::from(found.is_ok()))
    }

    /// Where the pods of this name are, or would be.
    fn position(&self, namespace: &str, name: &str) -> Range<usize> {
        let span = self.span_of(namespace);
        let pods = &self.pods.raw[span.clone()];
        let first = pods.partition_point(|pod| *pod.name < *name);
        let namesakes = pods[first..].iter().take_while(|pod| *pod.name == *name);
        span.start + first..span.start + first + namesakes.count()
    }

    /// The pods of this name: one at most, unless a restored pod has a successor.
    pub fn pods_named(&self, namespace: &str, name: &str) -> impl Iterator<Item = PodId> + use<> {
        self.position(namespace, name).map(PodId::from)
    }

    /// The pods whose names begin so, in order.
    pub fn pods_with_prefix(&self, namespace: &str, prefix: &str) -> impl Iterator<Item = PodId> {
        let from_first = self.position(namespace, prefix).start..self.span_of(namespace).end;
        (from_first.map(PodId::from)).take_while(move |pod| self.pod(*pod).name.starts_with(prefix))
    }

    /// One namespace's pods, in name order.
    pub fn pods_in(&self, namespace: &str) -> &[Arc<Pod>] {
        &self.pods.raw[self.span_of(namespace)]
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

    /// The groups of a [`Group::workload`], in order.
    pub fn groups_of_workload(&self, workload: u32) -> &[GroupId] {
        self.by_workload.get(workload as usize)
    }
}
