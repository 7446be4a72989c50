//! Changes the nodes of a cluster before it is simulated.

use std::sync::Arc;

use crate::{
    base::text::{Text, nearest},
    object::{Key, Native, Node, Pod, Taint, tolerates},
    placement::{Placement, Scheduler},
    snapshot::{NodeId, PodId, Snapshot, Store},
};

/// Nodes go by name.
#[derive(Clone, Debug, Default)]
pub struct WhatIf {
    /// So many more like each of these, with its DaemonSet and static pods.
    pub added: Vec<(String, u32)>,
    /// These go, and their pods with them.
    pub removed: Vec<String>,
    /// These get a taint. With `NoExecute`, the pods that do not tolerate it go.
    pub tainted: Vec<(String, Taint)>,
}

fn find(snapshot: &Snapshot, name: &str) -> Result<NodeId, String> {
    snapshot.find_node(&name.into()).ok_or_else(|| {
        let hint = nearest(name, snapshot.nodes.iter().map(|node| node.name.as_str()))
            .map(|(meant, _)| format!("; did you mean {meant}?"));
        format!("there is no node {name:?}{}", hint.unwrap_or_default())
    })
}

impl WhatIf {
    /// Changes `store`, of which `snapshot` was taken, and gives a snapshot of the result. The pods
    /// that lose their node are replaced at once, wherever `scheduler` finds room.
    pub fn apply(
        &self,
        store: &mut Store,
        snapshot: &Arc<Snapshot>,
        scheduler: Scheduler,
        now: i64,
    ) -> Result<Arc<Snapshot>, String> {
        if self.added.is_empty() && self.removed.is_empty() && self.tainted.is_empty() {
            return Ok(snapshot.clone());
        }
        for (name, count) in &self.added {
            add_copies(store, snapshot, find(snapshot, name)?, *count);
        }
        let mut displaced = self.taint(store, snapshot)?;
        for name in &self.removed {
            displaced.extend(snapshot.pods_on(find(snapshot, name)?));
            store.remove(&Native::Node.kind(), &Key::new("", name));
        }
        displaced.sort_unstable();
        displaced.dedup();
        let mut waiting = Vec::new();
        for id in displaced {
            let pod = snapshot.pod(id);
            store.remove(&Native::Pod.kind(), &pod.key());
            if pod.holds_its_node() && pod.replacer().is_some() {
                waiting.push(pod.key());
                store.put_pod(snapshot.successor(id, None, now));
            }
        }
        let changed = Arc::new(Snapshot::new(store, snapshot.header.clone()));
        let mut placement = Placement::new(changed.clone());
        for pod in waiting
            .iter()
            .filter_map(|key| changed.find_pod(&key.namespace, &key.name))
        {
            if let Some(node) = scheduler.choose(&changed, &mut placement, pod) {
                placement.release_claim_of(pod);
                placement.relocate(pod, Some(node));
                store.put_pod(changed.successor(pod, Some(node), now));
            }
        }
        Ok(Arc::new(Snapshot::new(store, snapshot.header.clone())))
    }

    /// The same changes, before any node is removed.
    pub fn before_removal(&self) -> Self {
        Self {
            removed: Vec::new(),
            ..self.clone()
        }
    }

    /// Returns the pods that the taints drive off.
    fn taint(&self, store: &mut Store, snapshot: &Snapshot) -> Result<Vec<PodId>, String> {
        let mut displaced = Vec::new();
        for (name, taint) in &self.tainted {
            let id = find(snapshot, name)?;
            let mut node = snapshot.node(id).clone();
            let added = self
                .tainted
                .iter()
                .filter(|(other, _)| other == name)
                .map(|(_, taint)| taint);
            node.taints = node.taints.iter().chain(added).cloned().collect();
            store.put_node(node);
            if taint.effect == "NoExecute" {
                let must_go = |pod: &&PodId| {
                    !snapshot.pod(**pod).is_static()
                        && !tolerates(&snapshot.template(**pod).node_rules.tolerations, taint)
                };
                displaced.extend(snapshot.pods_on(id).iter().filter(must_go));
            }
        }
        Ok(displaced)
    }
}

fn add_copies(store: &mut Store, snapshot: &Snapshot, model: NodeId, count: u32) {
    let original = snapshot.node(model);
    let mut number = 0;
    for _ in 0..count {
        let name = loop {
            number += 1;
            let name = Text::from(format!("{}-new{number}", original.name));
            if store.object(Native::Node, &Key::new("", &name)).is_none() {
                break name;
            }
        };
        let label = |(key, value): &(Text, Text)| {
            (
                key.clone(),
                if *key == Node::HOSTNAME {
                    name.clone()
                } else {
                    value.clone()
                },
            )
        };
        store.put_node(Node {
            name: name.clone(),
            labels: original.labels.iter().map(label).collect(),
            // Kubernetes' own taints tell of a node's state, which a new one does not share.
            taints: original
                .taints
                .iter()
                .filter(|taint| !taint.key.starts_with("node.kubernetes.io/"))
                .cloned()
                .collect(),
            handover: None,
            unschedulable: false,
            ready: true,
            ..original.clone()
        });
        if let Some(limits) = store
            .object(Native::CsiNode, &Key::new("", &original.name))
            .cloned()
        {
            store.put(Native::CsiNode, Key::new("", &name), limits);
        }
        let pods = snapshot.pods_on(model).iter().map(|pod| snapshot.pod(*pod));
        for pod in pods.filter(|pod| pod.is_live() && pod.goes_with_its_node()) {
            store.put_pod(Pod {
                name: format!("{}-new{number}", pod.name).into(),
                uid: format!("{}-new{number}", pod.uid).into(),
                node: name.clone(),
                ..pod.clone()
            });
        }
    }
}
