//! A cluster at one instant, numbered and indexed for planning. Never changed once built.

mod read;
pub mod redact;
mod select;
mod store;
mod stream;

use std::{
    collections::BTreeMap,
    hash::Hash,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
pub use read::read;
pub use store::{Answer, Header, Sample, Store};

use crate::{
    needs::{Need, Needs},
    object::{
        Budget, Claim, Key, Kind, Namespace, Native, Node, NodeRules, Object, Pod, Resources, Template, Workload,
    },
    text::{Shared, Text},
};

/// Positions in name order, so that comparing ids breaks ties by name.
pub type PodId = u32;
pub type NodeId = u32;
pub type NamespaceId = u32;
/// The pods of one template.
pub type GroupId = u32;

/// Hands out 0, 1, 2... to distinct values, in the order they are first seen.
#[derive(Debug)]
pub struct Numbering<T>(HashMap<T, u32>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    pub fn of(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value).or_insert(next)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// Lists of pods by a small number, in two allocations.
#[derive(Debug, Default)]
pub struct Buckets {
    starts: Vec<u32>,
    pods: Vec<PodId>,
}

impl Buckets {
    pub fn new(count: usize, bucket_of_pod: impl Iterator<Item = Option<u32>> + Clone) -> Self {
        let mut starts = vec![0u32; count + 1];
        bucket_of_pod.clone().flatten().for_each(|bucket| starts[bucket as usize + 1] += 1);
        for at in 0..count {
            starts[at + 1] += starts[at];
        }
        let (mut next, mut pods) = (starts.clone(), vec![0; starts[count] as usize]);
        for (pod, bucket) in (0..).zip(bucket_of_pod).filter_map(|(pod, bucket)| Some((pod, bucket? as usize))) {
            pods[next[bucket] as usize] = pod;
            next[bucket] += 1;
        }
        Self { starts, pods }
    }

    pub fn get(&self, bucket: u32) -> &[PodId] {
        &self.pods[self.starts[bucket as usize] as usize..self.starts[bucket as usize + 1] as usize]
    }
}

/// What is asked of every pod, kept side by side so that a pass over all pods reads one array.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub group: GroupId,
    pub node: Option<NodeId>,
    pub created: i64,
    pub ready: bool,
    pub finished: bool,
    pub terminating: bool,
}

#[derive(Debug)]
pub struct Group {
    pub template: Shared<Template>,
    pub namespace: NamespaceId,
    /// Equal for groups with the same namespace and owners.
    pub family: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub pods: Vec<Arc<Pod>>,
    pub rows: Vec<Row>,
    /// In namespace order.
    pub groups: Vec<Group>,
    pub nodes: Vec<Arc<Node>>,
    /// Also those that only a pod names.
    pub namespaces: Vec<(Text, Arc<Namespace>)>,
    pub budgets: Vec<(Key, Arc<Budget>)>,
    pub priority_classes: HashMap<Arc<str>, i32>,
    pub claims: HashMap<Key, Arc<Claim>>,
    pub volumes: HashMap<Arc<str>, Shared<NodeRules>>,
    pub replicas: HashMap<Workload, u32>,
    /// From metrics.k8s.io. Nodes have no namespace.
    pub usage: HashMap<Key, Arc<Resources>>,
    pub header: Header,
    extracts: BTreeMap<Kind, Vec<Arc<str>>>,
    node_ids: HashMap<Text, NodeId>,
    by_node: Buckets,
    by_group: Buckets,
    label_index: Vec<OnceLock<select::LabelIndex>>,
}

impl Snapshot {
    pub fn new(store: &Store, header: Header) -> Self {
        let mut snapshot = Self { header, extracts: store.extracts(), ..Self::default() };
        let mut namespaces = BTreeMap::new();
        for (native, objects) in store.objects() {
            for (key, object) in objects.iter().filter_map(|(key, reduced)| Some((key, reduced.object.as_ref()?))) {
                let workload = |kind: &str| Workload {
                    namespace: key.namespace.clone(),
                    kind: kind.into(),
                    name: (*key.name).into(),
                };
                match object.clone() {
                    Object::Pod(pod) => snapshot.pods.push(pod),
                    Object::Node(node) => snapshot.nodes.push(node),
                    Object::Budget(budget) => snapshot.budgets.push((key.clone(), budget)),
                    Object::Namespace(namespace) => drop(namespaces.insert(Text::from(&*key.name), namespace)),
                    Object::PriorityClass(value) => drop(snapshot.priority_classes.insert(key.name.clone(), value)),
                    Object::Claim(claim) => drop(snapshot.claims.insert(key.clone(), claim)),
                    Object::Volume(rules) => drop(snapshot.volumes.insert(key.name.clone(), rules)),
                    Object::Usage(usage) => drop(snapshot.usage.insert(key.clone(), usage)),
                    Object::Replicas(replicas) => {
                        snapshot.replicas.extend(native.map(|native| (workload(native.names().1), replicas)));
                    }
                }
            }
        }
        snapshot.index(namespaces);
        snapshot
    }

    fn index(&mut self, mut namespaces: BTreeMap<Text, Arc<Namespace>>) {
        self.node_ids = self.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        let (mut groups, mut templates) = (Numbering::default(), Vec::new());
        self.rows.reserve_exact(self.pods.len());
        for pod in &self.pods {
            let group = groups.of(&pod.template);
            if group as usize == templates.len() {
                templates.push(&pod.template);
            }
            let Pod { created, ready, finished, terminating, .. } = **pod;
            self.rows.push(Row {
                group,
                node: self.node_ids.get(&pod.node).copied(),
                created,
                ready,
                finished,
                terminating,
            });
        }
        for same in templates.chunk_by(|a, b| a.namespace == b.namespace) {
            namespaces.entry(same[0].namespace.clone()).or_insert_with_key(|name| {
                let labels = [("kubernetes.io/metadata.name".into(), name.clone())].into_iter().collect();
                Arc::new(Namespace { labels, paused: false })
            });
        }
        self.namespaces = namespaces.into_iter().collect();
        let namespace_ids: HashMap<_, _> = self.namespaces.iter().map(|(name, _)| name).zip(0..).collect();
        let mut families = Numbering::default();
        self.groups = Vec::from_iter(templates.into_iter().map(|template| {
            let mut owners: Vec<_> = template.owners.iter().map(|owner| (&owner.kind, &owner.name)).collect();
            owners.sort_unstable();
            let namespace = namespace_ids[&template.namespace];
            Group {
                template: template.clone(),
                namespace,
                family: (!owners.is_empty()).then(|| families.of((namespace, owners))),
            }
        }));
        self.by_node = Buckets::new(self.nodes.len(), self.rows.iter().map(|row| row.node));
        self.by_group = Buckets::new(self.groups.len(), self.rows.iter().map(|row| Some(row.group)));
        self.label_index.resize_with(self.namespaces.len(), OnceLock::new);
    }

    pub fn pod(&self, pod: PodId) -> &Pod {
        &self.pods[pod as usize]
    }

    pub fn row(&self, pod: PodId) -> &Row {
        &self.rows[pod as usize]
    }

    pub fn group(&self, pod: PodId) -> &Group {
        &self.groups[self.row(pod).group as usize]
    }

    pub fn template(&self, pod: PodId) -> &Template {
        &self.group(pod).template
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    pub fn pod_ids(&self) -> std::ops::Range<PodId> {
        0..self.pods.len() as PodId
    }

    pub fn node_ids(&self) -> std::ops::Range<NodeId> {
        0..self.nodes.len() as NodeId
    }

    pub fn find_pod(&self, namespace: &str, name: &str) -> Option<PodId> {
        let found =
            self.pods.binary_search_by(|pod| (pod.template.namespace.as_str(), &*pod.name).cmp(&(namespace, name)));
        found.ok().map(|at| at as PodId)
    }

    pub fn find_node(&self, name: &Text) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn find_namespace(&self, name: &str) -> Option<NamespaceId> {
        self.namespaces.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok().map(|at| at as NamespaceId)
    }

    /// Every pod bound to the node, finished ones too.
    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        self.by_node.get(node)
    }

    pub fn pods_of(&self, group: GroupId) -> &[PodId] {
        self.by_group.get(group)
    }

    /// The parts of another kind's objects that were asked for, as JSON.
    pub fn objects(&self, kind: &Kind) -> Result<&[Arc<str>], String> {
        self.readable(kind)?;
        match self.extracts.get(kind) {
            Some(objects) => Ok(objects),
            None if self.header.captured.is_some() => Ok(&[]),
            None => Err(format!("the snapshot has no {kind} objects, and does not say that there were none; {RETAKE}")),
        }
    }

    /// Fails if metrics.k8s.io was not read for this kind.
    pub fn measured(&self, native: Native) -> Result<(), String> {
        self.objects(&native.kind()).map(drop)
    }

    /// Fails with the reason if the API server would not list the kind.
    pub fn readable(&self, kind: &Kind) -> Result<(), String> {
        self.header.unreadable.get(&kind.to_string()).map_or(Ok(()), |why| Err(why.clone()))
    }

    pub fn samples(&self, query: &str) -> Result<&[Sample], String> {
        match self.header.queries.get(query) {
            Some(Answer::Samples(samples)) => Ok(samples),
            Some(Answer::Error(why)) => Err(why.clone()),
            None => Err(format!("the snapshot has no answer to {}; {RETAKE}", Need::Query(query))),
        }
    }

    /// Fails if the snapshot was taken without something in `needs`.
    pub fn holds(&self, needs: &Needs) -> Result<(), String> {
        let Some(captured) = &self.header.captured else { return Ok(()) };
        let lacking: Vec<_> =
            needs.iter().filter(|need| !captured.covers(*need)).map(|need| need.to_string()).collect();
        if lacking.is_empty() {
            Ok(())
        } else {
            Err(format!("the snapshot was taken without {}; {RETAKE}", lacking.join(" and ")))
        }
    }
}

const RETAKE: &str = "take one with `reseat snapshot --policy FILE`, giving this policy";
