//! Counts over the snapshot that only some policies need, each made when first asked for.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use crate::{
    base::text::Text,
    object::Key,
    snapshot::{ById, Group, GroupId, NamespaceId, PodId, Snapshot},
    workload::{Controller, Gang, ReadyOrdinals, Workload},
};

/// One workload's replicas.
#[derive(Clone, Debug, Default)]
pub struct Replicas {
    pub workload: Workload,
    pub live: u32,
    pub ready: u32,
    pub terminating: u32,
    /// Those of `live` that have no node.
    pub unbound: u32,
    /// Those of `live` that a move has taken from their ReplicaSet.
    pub detached: u32,
    /// The owners of the other live ones, of which a rollout has two.
    pub controllers: Vec<Text>,
    pub groups: Vec<GroupId>,
    ordinals: OnceLock<Box<ReadyOrdinals>>,
}

impl Replicas {
    fn count(snapshot: &Snapshot, number: u32) -> Self {
        let mut this = Self {
            workload: snapshot.workloads[number as usize].clone(),
            groups: snapshot.groups_of_workload(number).to_vec(),
            ..Self::default()
        };
        for group in &this.groups {
            let Group {
                template,
                controller,
                ..
            } = &snapshot.groups[*group];
            let is_detached = *controller == Some(Controller::Deployment);
            let rows = snapshot
                .pods_of(*group)
                .iter()
                .map(|pod| snapshot.row(*pod));
            for row in rows.filter(|row| !row.finished) {
                if row.terminating {
                    this.terminating += 1;
                    continue;
                }
                if let Some(owner) = template.controller()
                    && !is_detached
                    && !this.controllers.contains(&owner.name)
                {
                    this.controllers.push(owner.name.clone());
                }
                this.unbound += u32::from(row.node.is_none());
                this.detached += u32::from(is_detached);
                this.live += 1;
                this.ready += u32::from(row.ready);
            }
        }
        this
    }
}

/// By namespace, then group: the positions in the snapshot of the budgets that select it.
#[derive(Debug)]
struct Budgets(ById<NamespaceId, OnceLock<HashMap<GroupId, Vec<usize>>>>);

#[derive(Debug)]
pub struct Census {
    snapshot: Arc<Snapshot>,
    /// By owner UID: its pods that are live, and all of them.
    owners: OnceLock<HashMap<Text, (u32, u32)>>,
    budgets: Arc<Budgets>,
    /// As the snapshot numbers them.
    workloads: Vec<OnceLock<Box<Replicas>>>,
    /// The live pods of each PodGroup.
    pod_groups: OnceLock<HashMap<Key, u32>>,
    gangs: OnceLock<HashMap<Gang, Vec<PodId>>>,
}

impl Census {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let unbuilt = || Budgets(vec![OnceLock::new(); snapshot.namespaces.len()].into());
        let budgets = snapshot.of_groups.get(unbuilt);
        Self {
            workloads: vec![OnceLock::new(); snapshot.workloads.len()],
            snapshot,
            owners: OnceLock::new(),
            budgets,
            pod_groups: OnceLock::new(),
            gangs: OnceLock::new(),
        }
    }

    /// The replicas of the pod's only owner. A leftover Failed pod is no replica of a running one.
    pub fn owner_replicas(&self, pod: PodId) -> Option<u32> {
        let snapshot = &*self.snapshot;
        let [owner] = &*snapshot.template(pod).traits.owners else {
            return None;
        };
        let owners = self.owners.get_or_init(|| {
            let mut owners = HashMap::<Text, (u32, u32)>::default();
            for (group, entry) in snapshot.groups.iter_enumerated() {
                let pods = snapshot.pods_of(group);
                for owner in &entry.template.traits.owners {
                    let (live, all) = owners
                        .entry(owner_key(owner, &entry.template.namespace))
                        .or_default();
                    *live += pods
                        .iter()
                        .filter(|pod| snapshot.row(**pod).is_live())
                        .count() as u32;
                    *all += pods.len() as u32;
                }
            }
            owners
        });
        let (live, all) = owners.get(&owner_key(owner, &snapshot.template(pod).namespace))?;
        Some(if snapshot.row(pod).finished {
            *all
        } else {
            *live
        })
    }

    /// The positions in the snapshot of the budgets that select the pod.
    pub fn budgets(&self, pod: PodId) -> &[usize] {
        let snapshot = &*self.snapshot;
        let namespace = snapshot.group(pod).namespace;
        let name = &snapshot.template(pod).namespace;
        let by_group = self.budgets.0[namespace].get_or_init(|| {
            let first = snapshot
                .budgets
                .partition_point(|(key, _)| key.namespace < *name);
            let mut by_group = HashMap::<GroupId, Vec<usize>>::default();
            for (at, (_, budget)) in snapshot
                .budgets
                .iter()
                .enumerate()
                .skip(first)
                .take_while(|(_, (key, _))| key.namespace == *name)
            {
                for group in budget
                    .selector
                    .iter()
                    .flat_map(|selector| snapshot.select(namespace, selector))
                {
                    by_group.entry(group).or_default().push(at);
                }
            }
            by_group
        });
        by_group
            .get(&snapshot.row(pod).group)
            .map_or(&[], Vec::as_slice)
    }

    /// The budgets of which evicting the pod would use a disruption, as the Eviction API has it.
    pub fn charged_budgets(&self, id: PodId) -> &[usize] {
        let pod = self.snapshot.pod(id);
        match self.budgets(id) {
            _ if !pod.is_live() || pod.phase == "Pending" => &[],
            [only] if !pod.ready && self.snapshot.budgets[*only].1.frees_unhealthy => &[],
            budgets => budgets,
        }
    }

    /// How many pods the workload wants: its owner's word, or else as many as are live.
    pub fn wanted(&self, replicas: &Replicas) -> u32 {
        let owners = &self.snapshot.inventory.owners;
        owners.wanted(&replicas.workload).unwrap_or(replicas.live)
    }

    /// For a StatefulSet.
    pub fn ordinals<'a>(&self, replicas: &'a Replicas) -> &'a ReadyOrdinals {
        let snapshot = &*self.snapshot;
        let pods = (replicas.groups.iter())
            .flat_map(|group| snapshot.pods_of(*group))
            .map(|pod| snapshot.pod(*pod));
        (replicas.ordinals)
            .get_or_init(|| Box::new(ReadyOrdinals::new(pods, &snapshot.inventory.owners)))
    }

    pub fn live_in_pod_group(&self, key: &Key) -> u32 {
        let counts = self.pod_groups.get_or_init(|| {
            let mut counts = HashMap::default();
            for pod in self.snapshot.pods.iter().filter(|pod| pod.is_live()) {
                let group = &pod.template.traits.pod_group;
                if !group.is_empty() {
                    *counts.entry(pod.template.key_of(group)).or_default() += 1;
                }
            }
            counts
        });
        counts.get(key).copied().unwrap_or(0)
    }

    /// The gang's pods that are live, or have succeeded.
    pub fn members(&self, gang: &Gang) -> &[PodId] {
        let gangs = self.gangs.get_or_init(|| {
            let mut gangs = HashMap::<_, Vec<_>>::default();
            for (id, pod) in self.snapshot.pods.iter_enumerated() {
                if let Some(gang) = pod
                    .gang()
                    .filter(|_| pod.is_live() || pod.phase == "Succeeded")
                {
                    gangs.entry(gang).or_default().push(id);
                }
            }
            gangs
        });
        gangs.get(gang).map_or(&[], Vec::as_slice)
    }

    /// The pod's workload, with a number that stands for it.
    pub fn workload(&self, pod: PodId) -> Option<(u32, &Replicas)> {
        let number = self.snapshot.group(pod).workload?;
        let count = || Box::new(Replicas::count(&self.snapshot, number));
        Some((number, self.workloads[number as usize].get_or_init(count)))
    }
}

/// Typed snapshots often have no UIDs.
fn owner_key(owner: &crate::object::Owner, namespace: &str) -> Text {
    if owner.uid.is_empty() {
        format!("{namespace}/{}/{}", owner.kind, owner.name).into()
    } else {
        owner.uid.clone()
    }
}
