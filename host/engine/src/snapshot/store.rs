//! The reduced objects of a cluster, filled from a file or kept current by watches.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{AllSeries, changes::Kept};
use crate::{
    base::text::Text,
    object::{
        Budget, Desired, Handover, Key, Kind, Namespace, Native, Node, Object, Pod, PodUsage,
        Reduced, Usage, annotation,
    },
    workload::Workload,
};

/// Objects by kind, in name order.
#[derive(Clone, Debug, Default)]
pub struct Store {
    kinds: BTreeMap<Kind, BTreeMap<Key, Reduced>>,
    /// The pods with reseat's gate, mark or request. They are few, and looked at many times a second.
    marked: BTreeSet<Key>,
    /// These are many and every snapshot shares them. They are under `kinds` only if a plugin reads them as objects.
    pub(super) pod_usage: Arc<PodUsage>,
    pub(super) series: AllSeries,
    pub(super) kept: Kept,
}

fn as_pod(object: &Object) -> Option<&Arc<Pod>> {
    match object {
        Object::Pod(pod) => Some(pod),
        _ => None,
    }
}

fn as_node(object: &Object) -> Option<&Arc<Node>> {
    match object {
        Object::Node(node) => Some(node),
        _ => None,
    }
}

impl Store {
    /// Counts the kind as present, even if it stays empty.
    pub fn add_kind(&mut self, kind: &Kind) {
        self.kind_mut(kind);
    }

    fn kind_mut(&mut self, kind: &Kind) -> &mut BTreeMap<Key, Reduced> {
        self.kinds.entry(kind.clone()).or_default()
    }

    /// Stores an object, and returns the one that it replaces.
    pub fn insert(&mut self, kind: &Kind, key: Key, reduced: Reduced) -> Option<Reduced> {
        if let Some(pod) = reduced.object.as_ref().and_then(as_pod) {
            let annotations = [annotation::MOVE, annotation::MOVE_REQUEST];
            if pod.awaits_steering || annotations.into_iter().any(|key| pod.has(key)) {
                self.marked.insert(key.clone());
            } else {
                self.marked.remove(&key);
            }
        }
        if let Some(earlier) = self.keep_apart(kind, &key, &reduced)
            && reduced.extract.is_none()
        {
            self.add_kind(kind);
            return earlier.map(|object| Reduced {
                object: Some(object),
                extract: None,
            });
        }
        self.kept.note(kind, &key, reduced.object.as_ref());
        // The map would keep its old key, and with it the old object's name.
        let objects = self.kind_mut(kind);
        let earlier = objects.remove(&key);
        objects.insert(key, reduced);
        earlier
    }

    /// Stores a pod's sample or a series in its own table, and returns what that had. `None` for any other object.
    fn keep_apart(&mut self, kind: &Kind, key: &Key, reduced: &Reduced) -> Option<Option<Object>> {
        match reduced.object.as_ref()? {
            Object::Usage(usage) if kind.kind == Native::PodMetrics.names().kind => {
                let samples = Arc::make_mut(&mut self.pod_usage);
                Some(
                    samples
                        .insert(&key.namespace, &key.name, *usage)
                        .map(Object::Usage),
                )
            }
            Object::UsageSeries(series) => {
                let workload = Workload {
                    namespace: key.namespace.clone(),
                    kind: series.kind.clone(),
                    name: series.name.clone(),
                };
                let earlier = Arc::make_mut(&mut self.series).insert(workload, series.clone());
                Some(earlier.map(Object::UsageSeries))
            }
            _ => None,
        }
    }

    /// Returns the object, if it was there.
    pub fn remove(&mut self, kind: &Kind, key: &Key) -> Option<Reduced> {
        let removed = self.kind_mut(kind).remove(key)?;
        self.kept.note(kind, key, None);
        if removed.object.as_ref().and_then(as_pod).is_some() {
            self.marked.remove(key);
        }
        Some(removed)
    }

    /// Keeps only some objects of one kind.
    pub fn retain(&mut self, kind: &Kind, stays: impl Fn(&Key) -> bool) {
        if Native::of(kind) == Some(Native::Pod) {
            self.marked.retain(&stays);
        }
        let objects = self.kinds.entry(kind.clone()).or_default();
        for (key, _) in objects.extract_if(.., |key, _| !stays(key)) {
            self.kept.note(kind, &key, None);
        }
        self.compact(kind);
    }

    /// A tree that has grown in key order is half empty, and one that is collected is full.
    pub(super) fn compact(&mut self, kind: &Kind) {
        if let Some(objects) = self.kinds.get_mut(kind) {
            *objects = std::mem::take(objects).into_iter().collect();
        }
    }

    /// One object.
    pub fn get(&self, kind: &Kind, key: &Key) -> Option<&Reduced> {
        self.kinds.get(kind)?.get(key)
    }

    /// Its own copy of the key, if it has just this object.
    pub fn key_of_equal(&self, kind: &Kind, key: &Key, reduced: &Reduced) -> Option<&Key> {
        let (key, known) = self.kinds.get(kind)?.get_key_value(key)?;
        (known == reduced).then_some(key)
    }

    /// What each node is measured to use.
    pub fn node_usage_mut(&mut self) -> impl Iterator<Item = (&Key, &mut Usage)> {
        let all = self.kind_mut(&Native::NodeMetrics.kind()).iter_mut();
        all.filter_map(|(node, reduced)| match &mut reduced.object {
            Some(Object::Usage(usage)) => Some((node, usage)),
            _ => None,
        })
    }

    /// What each pod is measured to use.
    pub fn pod_usage(&self) -> &PodUsage {
        &self.pod_usage
    }

    /// Takes what a pod uses from one node's sample to another's, and gives it to its successor.
    pub fn carry_usage(&mut self, usage: Usage, pod: &Pod, successor: &Pod) {
        for (node, by) in [(&pod.node, -1), (&successor.node, 1)] {
            let key = Key::new("", node);
            if let Some(Object::Usage(own)) = self.object(Native::NodeMetrics, &key) {
                self.put(Native::NodeMetrics, key, Object::Usage(own.plus(usage, by)));
            }
        }
        if self
            .pod_usage
            .get(&pod.template.namespace, &pod.name)
            .is_some()
        {
            self.put(Native::PodMetrics, successor.key(), Object::Usage(usage));
        }
    }

    /// The objects of one kind, in name order.
    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Reduced> + use<'_> {
        self.kinds.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    /// One native object.
    pub fn object(&self, native: Native, key: &Key) -> Option<&Object> {
        self.get(&native.kind(), key)?.object.as_ref()
    }

    /// The objects of a native kind with their names, in that order.
    pub fn objects(&self, native: Native) -> impl Iterator<Item = (&Key, &Object)> {
        let all = self.kinds.get(&native.kind()).into_iter().flatten();
        all.filter_map(|(key, reduced)| Some((key, reduced.object.as_ref()?)))
    }

    /// The pods, in name order.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.all(&Native::Pod.kind())
            .filter_map(|reduced| as_pod(reduced.object.as_ref()?))
    }

    /// Those with reseat's gate, mark or request, in name order.
    pub fn marked_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        (self.marked.iter()).filter_map(|key| self.pod_named(key))
    }

    /// The nodes, in name order.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        (self.objects(Native::Node)).filter_map(|(_, object)| as_node(object))
    }

    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        as_node(self.object(Native::Node, &Key::new("", name))?)
    }

    /// The namespace of this name.
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        match self.object(Native::Namespace, &Key::new("", name))? {
            Object::Namespace(namespace) => Some(namespace),
            _ => None,
        }
    }

    /// What the Deployment, StatefulSet or ReplicaSet asks for.
    pub fn desired(&self, native: Native, namespace: &str, name: &str) -> Option<&Desired> {
        match self.object(native, &Key::new(namespace, name))? {
            Object::Desired(desired) => Some(desired),
            _ => None,
        }
    }

    /// The disruption budgets that select the pod.
    pub fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Budget> {
        let all = self.in_namespace(Native::Budget, &pod.template.namespace);
        all.filter_map(|object| match object {
            Object::Budget(budget) if budget.selector.as_ref()?.matches(&pod.template.labels) => {
                Some(&**budget)
            }
            _ => None,
        })
    }

    /// One namespace's objects of a native kind, in name order.
    pub fn in_namespace(
        &self,
        native: Native,
        namespace: &Text,
    ) -> impl Iterator<Item = &Object> + use<'_> {
        let first = Key::new(namespace, "");
        let objects = self
            .kinds
            .get(&native.kind())
            .map(|objects| objects.range(&first..));
        (objects.into_iter().flatten())
            .take_while(move |(key, _)| key.namespace == first.namespace)
            .filter_map(|(_, reduced)| reduced.object.as_ref())
    }

    /// One namespace's pods, in name order.
    pub fn pods_in(&self, namespace: &Text) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.in_namespace(Native::Pod, namespace).filter_map(as_pod)
    }

    /// The nodes that have reseat's own taint.
    pub fn handovers(&self) -> impl Iterator<Item = (&Text, Handover)> {
        (self.nodes()).filter_map(|node| Some((&node.name, node.handover?)))
    }

    /// The pod of this name.
    pub fn pod_named(&self, key: &Key) -> Option<&Arc<Pod>> {
        as_pod(self.object(Native::Pod, key)?)
    }

    /// This very pod as it is now, and not a successor of the same name.
    pub fn pod(&self, key: &Key, uid: &str) -> Option<&Arc<Pod>> {
        self.pod_named(key).filter(|pod| *pod.uid == *uid)
    }

    pub(super) fn count(&self, native: Native) -> usize {
        self.kinds.get(&native.kind()).map_or(0, BTreeMap::len)
    }

    /// The objects of these kinds, in whichever version a plugin has asked for them.
    pub(super) fn native_objects(
        &self,
        is_wanted: impl Fn(Native) -> bool,
    ) -> impl Iterator<Item = (Native, &Key, &Object)> {
        let kinds = self.kinds.iter();
        let natives = kinds.filter_map(|(kind, objects)| Some((Native::of(kind)?, objects)));
        (natives.filter(move |(native, _)| is_wanted(*native))).flat_map(|(native, objects)| {
            objects
                .iter()
                .filter_map(move |(key, reduced)| Some((native, key, reduced.object.as_ref()?)))
        })
    }

    pub(super) fn extracts(&self) -> BTreeMap<Kind, Vec<Arc<str>>> {
        let of = |objects: &BTreeMap<Key, Reduced>| {
            objects
                .values()
                .map_while(|reduced| reduced.extract.clone())
                .collect()
        };
        self.kinds
            .iter()
            .map(|(kind, objects)| (kind.clone(), of(objects)))
            .collect()
    }

    /// Replaces every kind that `other` has.
    pub fn absorb(&mut self, other: Self) {
        if other.kinds.contains_key(&Native::Pod.kind()) {
            self.marked = other.marked;
        }
        if other.kinds.contains_key(&Native::PodMetrics.kind()) {
            self.pod_usage = other.pod_usage;
        }
        if other.kinds.contains_key(&Native::UsageSeries.kind()) {
            self.series = other.series;
        }
        let mut natives = other.kinds.keys().filter_map(Native::of);
        if natives.any(|native| !native.is_measured()) {
            self.kept.forget();
        }
        self.kinds.extend(other.kinds);
    }

    /// Takes these in place of its own.
    pub fn set_series(&mut self, series: AllSeries) {
        self.add_kind(&Native::UsageSeries.kind());
        self.series = series;
    }

    /// Stores a pod under its own name.
    pub fn put_pod(&mut self, pod: Pod) {
        self.put(Native::Pod, pod.key(), Object::Pod(Arc::new(pod)));
    }

    /// Stores a node under its own name.
    pub fn put_node(&mut self, node: Node) {
        self.put(
            Native::Node,
            Key::new("", &node.name),
            Object::Node(Arc::new(node)),
        );
    }

    /// Stores a native object.
    pub fn put(&mut self, native: Native, key: Key, object: Object) {
        self.insert(
            &native.kind(),
            key,
            Reduced {
                object: Some(object),
                extract: None,
            },
        );
    }
}
