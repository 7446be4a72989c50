//! The owners that reseat has read: what they want, and what keeps one from replacing a pod.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Controller, Revisions, Workload};
use crate::object::{Desired, Key, Native, Ordinals, Pod, PodGroup, RollingUpdate, Template};

/// Each kind is missing if it was not read.
#[derive(Debug, Default)]
pub struct Owners {
    desired: HashMap<Workload, Arc<Desired>>,
    /// For the owners of ReplicaSets, what those want in all.
    through_sets: HashMap<Workload, Revisions>,
    /// The PodGroups of each kind.
    pub pod_groups: HashMap<(Native, Key), PodGroup>,
}

/// The number at the end of the name of a StatefulSet's pod.
pub(super) fn ordinal(name: &str, set: &str) -> Option<u32> {
    name.strip_prefix(set)?.strip_prefix('-')?.parse().ok()
}

impl Pod {
    /// `None` unless it is a StatefulSet's.
    pub fn ordinal(&self) -> Option<u32> {
        let set = self.template.controller()?;
        ordinal(&self.name, &set.name)
            .filter(|_| self.template.controller_kind() == Some(Controller::StatefulSet))
    }
}

impl Owners {
    /// Takes in a Deployment, StatefulSet or ReplicaSet.
    pub fn insert(&mut self, owner: Workload, desired: Arc<Desired>) {
        if let Some(above) = desired.owner() {
            let above = Workload {
                namespace: owner.namespace.clone(),
                kind: above.kind.clone(),
                name: above.name.clone(),
            };
            self.through_sets.entry(above).or_default().add(&desired);
        }
        self.desired.insert(owner, desired);
    }

    /// How many pods the workload wants, by its own word or by that of its ReplicaSets.
    pub fn wanted(&self, workload: &Workload) -> Option<u32> {
        let own = self.desired.get(workload).map(|desired| desired.replicas);
        own.or_else(|| Some(self.through_sets.get(workload)?.replicas))
    }

    /// What the controller of these pods asks for.
    pub fn of_controller(&self, template: &Template) -> Option<&Desired> {
        let owner = template.controller()?;
        let found = self.desired.get(&Workload {
            namespace: template.namespace.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        });
        found.map(Arc::as_ref)
    }

    /// How the workload of these pods replaces them, if it has ReplicaSets or is one.
    pub fn rolling_update(&self, template: &Template) -> Option<RollingUpdate> {
        let workload = template.workload()?;
        if !workload.needs_a_placeholder() {
            return self.desired.get(&workload)?.rolling_update().cloned();
        }
        let set = self.of_controller(template)?;
        let revisions = set.owner().and_then(|above| {
            self.through_sets.get(&Workload {
                kind: above.kind.clone(),
                name: above.name.clone(),
                ..workload
            })
        });
        revisions.copied().unwrap_or_default().update_of(set)
    }

    /// Why the pod's StatefulSet would not make it again. `awaited` gives the ordinals that it waits for.
    pub fn held_up<A: Iterator<Item = u32>>(
        &self,
        pod: &Pod,
        awaited: impl FnOnce() -> A,
    ) -> Option<String> {
        let own = pod.ordinal()?;
        let desired = self.of_controller(&pod.template);
        let ordinals = desired.and_then(Desired::ordinals);
        if let Some((Ordinals { start, .. }, desired)) = ordinals.zip(desired)
            && !(*start..start.saturating_add(desired.replicas)).contains(&own)
        {
            return Some("its StatefulSet no longer wants its ordinal".into());
        }
        // OrderedReady is the default.
        if ordinals.is_some_and(|ordinals| !ordinals.are_ordered) {
            return None;
        }
        let lower = ordinals.map_or(0, |ordinals| ordinals.start)..own;
        let awaited = awaited().filter(|other| lower.contains(other)).min()?;
        Some(format!(
            "its StatefulSet makes no pod after {}-{awaited} until that is Ready",
            pod.template.controller()?.name
        ))
    }

    /// Why evicting the pod would disrupt others. `live` counts the live pods of a PodGroup.
    pub fn bound_to_others(&self, pod: &Pod, live: impl FnOnce(&Key) -> u32) -> Option<String> {
        let group = &pod.template.traits.pod_group;
        if group.is_empty() || pod.finished {
            return None;
        }
        let key = pod.template.key_of(group);
        let found = self.pod_groups.get(&(Native::PodGroup, key.clone()));
        let why = match found.map(|group| group.is_disrupted_whole) {
            Some(false) => return None,
            Some(true) => format!("the pods of PodGroup {group} can only be disrupted together"),
            None => {
                format!("reseat does not see PodGroup {group}, whose pods may depend on each other")
            }
        };
        (live(&key) > u32::from(pod.is_live())).then_some(why)
    }
}
