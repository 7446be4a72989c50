//! Makes a snapshot from the one before and what has changed. The first is made from an empty one.
//!
//! Ids depend only on the objects, never on how they came about. So every update numbers all groups
//! again, but reads only the objects that have changed.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use strum::VariantArray;

use super::{
    Buckets, ById, Family, Group, GroupId, Header, Inventory, Memo, NamespaceId, Numbering, Row,
    Snapshot, Store, changes::Changes, ids::in_order_of_use,
};
use crate::{
    base::text::Text,
    object::{Namespace, Native, Object, Pod, Template},
    workload,
};

/// One change to the list of pods.
pub(super) struct Edit {
    /// A position in the list as it was.
    pub at: usize,
    /// Whether the pod that is there goes.
    pub removes: bool,
    /// What is put there.
    pub pod: Option<Arc<Pod>>,
}

/// Without a copy, unless another snapshot still uses it.
fn take<T: Clone + Default>(shared: &mut Arc<T>) -> T {
    Arc::unwrap_or_clone(std::mem::take(shared))
}

impl Snapshot {
    /// Shares the store's objects, and reads only those that have changed since its last snapshot.
    pub fn new(store: &Store, header: Header) -> Self {
        let samples = store.native_objects(|native| native == Native::NodeMetrics);
        let node_usage = samples.filter_map(|(_, node, object)| match object {
            Object::Usage(usage) => Some(((*node.name).into(), *usage)),
            _ => None,
        });
        Self {
            header,
            extracts: Arc::new(store.extracts()),
            node_usage: node_usage.collect(),
            pod_usage: store.pod_usage.clone(),
            series: store.series.clone(),
            ..store.kept.advance(|kept| Self::of_store(store, kept))
        }
    }

    /// As [`Self::new`], with `restored` as given, whatever has become of them since. A cycle's later
    /// plans need ids for the pods that it has evicted. One may share its name with its successor.
    pub fn with_pods_restored<'a>(
        store: &Store,
        header: Header,
        restored: impl IntoIterator<Item = &'a Arc<Pod>>,
    ) -> Self {
        let mut this = Self::new(store, header);
        let mut gone = Vec::new();
        let mut edits = Vec::from_iter(restored.into_iter().map(|pod| {
            let known = this.find_same(pod).map(usize::from);
            gone.extend(known.is_none().then_some(pod));
            let after_namesakes = || this.position(&pod.template.namespace, &pod.name).end;
            let edit = Edit {
                at: known.unwrap_or_else(after_namesakes),
                removes: known.is_some(),
                pod: Some(pod.clone()),
            };
            (pod.key(), edit)
        }));
        if !edits.is_empty() {
            edits.sort_by(|(a, one), (b, other)| (one.at, a).cmp(&(other.at, b)));
            edits.dedup_by(|(_, a), (_, b)| a.removes && b.removes && a.at == b.at);
            this.edit_pods(edits.into_iter().map(|(_, edit)| edit), gone.len());
            this.deleted = gone.iter().filter_map(|pod| this.find_same(pod)).collect();
        }
        this
    }

    /// With none of what is measured or only handed to plugins, which is read anew each time.
    fn of_store(store: &Store, kept: Option<(Self, Changes)>) -> Self {
        let Some((mut this, changes)) = kept else {
            let mut this = Self::default();
            this.read_others(store, |_| true);
            let all = store.pods().map(|pod| Edit {
                at: 0,
                removes: false,
                pod: Some(pod.clone()),
            });
            this.edit_pods(all, store.count(Native::Pod));
            return this;
        };
        let has_changed = |native| changes.kinds.contains(&native);
        if !changes.kinds.is_empty() {
            this.of_groups = Memo::default();
        }
        this.read_others(store, has_changed);
        if has_changed(Native::LimitRange) {
            this.renew_successors(|_| true);
        } else if !changes.owners.is_empty() {
            this.renew_successors(|template| {
                let named = |name: &Text| (template.namespace.clone(), name.clone());
                (template.controller())
                    .is_some_and(|own| changes.owners.contains(&named(&own.name)))
            });
        }
        if !changes.pods.is_empty() || has_changed(Native::Namespace) {
            let edits = Vec::from_iter(changes.pods.into_iter().map(|(key, pod)| {
                let found = this.position(&key.namespace, &key.name);
                Edit {
                    at: found.start,
                    removes: !found.is_empty(),
                    pod,
                }
            }));
            let count = edits.len();
            this.edit_pods(edits, count);
        }
        this
    }

    /// Reads the kinds that have changed, apart from pods.
    fn read_others(&mut self, store: &Store, has_changed: impl Fn(Native) -> bool) {
        if has_changed(Native::Node) {
            self.set_nodes(store);
        }
        if has_changed(Native::Budget) {
            let budgets = store.native_objects(|native| native == Native::Budget);
            self.budgets = Arc::from_iter(budgets.filter_map(|(_, key, object)| match object {
                Object::Budget(budget) => Some((key.clone(), budget.clone())),
                _ => None,
            }));
        }
        if has_changed(Native::Namespace) {
            let all = store.objects(Native::Namespace);
            self.listed_namespaces = Arc::from_iter(all.filter_map(|(key, object)| match object {
                Object::Namespace(namespace) => Some(((*key.name).into(), namespace.clone())),
                _ => None,
            }));
        }
        if (Native::VARIANTS.iter()).any(|native| Inventory::holds(*native) && has_changed(*native))
        {
            // So that two are not in memory at once.
            self.inventory = Arc::default();
            let mut inventory = Inventory::default();
            for (native, key, object) in store.native_objects(Inventory::holds) {
                inventory.insert(native, key, object.clone());
            }
            self.inventory = Arc::new(inventory);
        }
    }

    fn set_nodes(&mut self, store: &Store) {
        self.of_nodes = Memo::default();
        let before = std::mem::replace(&mut self.nodes, Arc::new(store.nodes().cloned().collect()));
        let names = self.nodes.iter().map(|node| &node.name);
        if names.clone().eq(before.iter().map(|node| &node.name)) {
            return;
        }
        self.node_ids = Arc::new(names.cloned().zip(self.nodes.keys()).collect());
        let now = Vec::from_iter(before.iter().map(|node| self.find_node(&node.name)));
        let rows = Arc::make_mut(&mut self.rows).iter_mut();
        for (row, pod) in rows.zip(self.pods.iter()) {
            row.node = match row.node {
                Some(node) => now[usize::from(node)],
                None => self.node_ids.get(&pod.node).copied(),
            };
        }
        self.index_nodes();
    }

    fn renew_successors(&mut self, is_outdated: impl Fn(&Template) -> bool) {
        for id in (0..self.groups.len()).map(GroupId::from) {
            let group = &self.groups[id];
            if is_outdated(&group.template) {
                let successor = self.inventory.successor(&group.template);
                if successor != group.successor {
                    Arc::make_mut(&mut self.groups)[id].successor = successor;
                }
            }
        }
    }

    /// The edits are in order, and add about `count` pods at most.
    pub(super) fn edit_pods(&mut self, edits: impl IntoIterator<Item = Edit>, count: usize) {
        self.of_groups = Memo::default();
        let mut groups = Groups::of(self);
        groups.all.reserve_exact(count);
        let (old_pods, old_rows) = (take(&mut self.pods).raw, std::mem::take(&mut self.rows));
        let mut pods = Vec::with_capacity(old_pods.len() + count);
        let mut rows = Vec::with_capacity(pods.capacity());
        let (mut old_pods, mut next) = (old_pods.into_iter(), 0);
        for edit in edits {
            pods.extend(old_pods.by_ref().take(edit.at - next));
            rows.extend_from_slice(&old_rows.raw[next..edit.at]);
            next = edit.at + usize::from(edit.removes && old_pods.next().is_some());
            if let Some(pod) = edit.pod {
                let group = groups.number(&pod, &self.inventory);
                rows.push(Row::of(&pod, group, self.find_node(&pod.node)));
                pods.push(pod);
            }
        }
        pods.extend(old_pods);
        rows.extend_from_slice(&old_rows.raw[next..]);
        drop(old_rows);
        groups.put_into(self, &mut rows);
        (self.pods, self.rows) = (Arc::new(pods.into()), Arc::new(rows.into()));
        self.index_groups();
        self.index_nodes();
    }

    fn index_groups(&mut self) {
        let groups = &self.groups;
        let by = |count, number: fn(&Group) -> Option<u32>| {
            let numbers = groups.iter().map(|group| Some(number(group)? as usize));
            Arc::new(Buckets::new(count, numbers))
        };
        self.by_family = by(self.families.len(), |group| group.family);
        self.by_workload = by(self.workloads.len(), |group| group.workload);
        let of_pods = self.rows.iter().map(|row| Some(row.group.into()));
        self.by_group = Arc::new(Buckets::new(groups.len(), of_pods));
    }

    pub(super) fn index_nodes(&mut self) {
        let of_pods = self.rows.iter().map(|row| row.node.map(usize::from));
        self.by_node = Arc::new(Buckets::new(self.nodes.len(), of_pods));
    }
}

/// The groups of a snapshot and those that edits add, under numbers that hold only until the edits end.
struct Groups {
    all: Vec<Group>,
    by_template: HashMap<*const Template, GroupId>,
    namespaces: Numbering<Text>,
    families: Numbering<Family>,
    workloads: Numbering<workload::Workload>,
}

impl Groups {
    fn of(snapshot: &mut Snapshot) -> Self {
        let all = take(&mut snapshot.groups);
        let address = |(id, group): (_, &Group)| (&raw const *group.template, id);
        Self {
            by_template: all.iter_enumerated().map(address).collect(),
            all: all.raw,
            namespaces: (snapshot.namespaces.iter().map(|(name, _)| name.clone())).collect(),
            families: take(&mut snapshot.families).into_iter().collect(),
            workloads: take(&mut snapshot.workloads).into_iter().collect(),
        }
    }

    fn number(&mut self, pod: &Pod, inventory: &Inventory) -> GroupId {
        let template = &pod.template;
        let known = self.by_template.entry(&raw const **template);
        *known.or_insert_with(|| {
            self.all.push(Group {
                successor: inventory.successor(template),
                namespace: NamespaceId(self.namespaces.of(template.namespace.clone())),
                family: Family::of(template).map(|family| self.families.of(family)),
                workload: template.workload().map(|one| self.workloads.of(one)),
                ..Group::of(template)
            });
            GroupId::from(self.all.len() - 1)
        })
    }

    /// Drops what no row uses, and gives the rest its lasting numbers.
    fn put_into(self, snapshot: &mut Snapshot, rows: &mut [Row]) {
        drop(self.by_template);
        let mut groups = in_order_of_use(self.all, rows.iter_mut().map(|row| &mut row.group.0));
        let families = groups.iter_mut().filter_map(|group| group.family.as_mut());
        snapshot.families = Arc::new(in_order_of_use(self.families.into_values(), families));
        let workloads = groups.iter_mut().filter_map(|one| one.workload.as_mut());
        snapshot.workloads = Arc::new(in_order_of_use(self.workloads.into_values(), workloads));

        let names = self.namespaces.into_values();
        let name_of = |same: &[Group]| &names[usize::from(same[0].namespace)];
        let mut namespaces = BTreeMap::from_iter(snapshot.listed_namespaces.iter().cloned());
        for same in groups.chunk_by(|a, b| a.namespace == b.namespace) {
            (namespaces.entry(name_of(same).clone())).or_insert_with_key(unlisted_namespace);
        }
        snapshot.namespaces = Arc::new(ById::from_iter(namespaces));
        let ids = Vec::from_iter(names.iter().map(|name| snapshot.find_namespace(name)));
        for group in &mut groups {
            group.namespace = ids[usize::from(group.namespace)].unwrap_or(group.namespace);
        }
        snapshot.groups = Arc::new(groups.into());
    }
}

/// One that only a pod names.
fn unlisted_namespace(name: &Text) -> Arc<Namespace> {
    let labels = [("kubernetes.io/metadata.name".into(), name.clone())];
    Arc::new(Namespace {
        labels: labels.into_iter().collect(),
        ..Namespace::default()
    })
}
