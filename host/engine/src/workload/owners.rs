//! The owners that reseat has read: what they want, and what keeps one from replacing a pod.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Controller, Workload};
use crate::object::{Desired, Key, Ordinals, Pod, RollingUpdate, Template, UpdateStrategy};

/// Each kind is missing if it was not read.
#[derive(Debug, Default)]
pub struct Owners {
    desired: HashMap<Workload, Desired>,
    /// For the owners of ReplicaSets, what those want in all.
    through_sets: HashMap<Workload, u32>,
    /// For each PodGroup, whether its pods can only be disrupted together.
    pub pod_groups: HashMap<Key, bool>,
}

/// The number at the end of the name of a StatefulSet's pod.
pub(super) fn ordinal(name: &str, set: &str) -> Option<u32> {
    name.strip_prefix(set)?.strip_prefix('-')?.parse().ok()
}

impl Owners {
    /// Takes in a Deployment, StatefulSet or ReplicaSet.
    pub fn insert(&mut self, owner: Workload, desired: Desired) {
        if let UpdateStrategy::ReplicaSet(Some(above)) = &desired.strategy {
            let above = Workload {
                namespace: owner.namespace.clone(),
                kind: above.kind.clone(),
                name: above.name.clone(),
            };
            let sum = self.through_sets.entry(above).or_default();
            *sum = sum.saturating_add(desired.replicas);
        }
        self.desired.insert(owner, desired);
    }

    /// How many pods the workload wants, by its own word or by that of its ReplicaSets.
    pub fn wanted(&self, workload: &Workload) -> Option<u32> {
        let own = self.desired.get(workload).map(|desired| desired.replicas);
        own.or_else(|| self.through_sets.get(workload).copied())
    }

    /// What the controller of these pods asks for.
    pub fn of_controller(&self, template: &Template) -> Option<&Desired> {
        let owner = template.controller()?;
        self.desired.get(&Workload {
            namespace: template.namespace.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        })
    }

    /// How the workload replaces its pods if it can have one more than it wants, or else why it cannot.
    pub fn surge(&self, workload: &Workload) -> Result<&RollingUpdate, String> {
        let kind = &workload.kind;
        match self.desired.get(workload).and_then(Desired::rolling_update) {
            Some(update) if update.may_surge => Ok(update),
            Some(_) => Err("its Deployment's strategy is Recreate, or has maxSurge 0".into()),
            None if workload.can_be_surged() => {
                Err("reseat does not see its Deployment, which may forbid one pod more".into())
            }
            None => Err(format!(
                "it belongs to a {kind}, and only a Deployment can have one pod more"
            )),
        }
    }

    /// Why the pod's StatefulSet would not make it again. `neighbours` are its namespace's pods, by name.
    pub fn held_up<'a>(
        &self,
        pod: &Pod,
        neighbours: impl FnOnce() -> &'a [Arc<Pod>],
        is_up: impl Fn(&Pod) -> bool,
    ) -> Option<String> {
        if pod.template.controller_kind() != Some(Controller::StatefulSet) {
            return None;
        }
        let set = pod.template.controller()?.name.as_str();
        let own = ordinal(&pod.name, set)?;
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
        let start = ordinals.map_or(0, |ordinals| ordinals.start);
        let neighbours = neighbours();
        let from_first = &neighbours[neighbours.partition_point(|other| *other.name < *set)..];
        let mut lower = Vec::from_iter(
            (from_first.iter())
                .take_while(|other| other.name.starts_with(set))
                .filter(|other| other.template.controller() == pod.template.controller())
                .filter_map(|other| Some((ordinal(&other.name, set)?, other)))
                .filter(|(ordinal, _)| (start..own).contains(ordinal))
                .map(|(ordinal, other)| (ordinal, is_up(other))),
        );
        lower.sort_unstable();
        let is_ready = |ordinal: &u32| lower.binary_search(&(*ordinal, true)).is_ok();
        // Without the StatefulSet, an ordinal that has no pod may be below its first.
        let first = ordinals.map_or(lower.first().map_or(own, |(lowest, _)| *lowest), |_| start);
        let awaited = (first..own).find(|ordinal| !is_ready(ordinal))?;
        Some(format!(
            "its StatefulSet makes no pod after {set}-{awaited} until that is Ready"
        ))
    }

    /// Why evicting the pod would disrupt others. `neighbours` are its namespace's pods.
    pub fn bound_to_others<'a>(
        &self,
        pod: &Pod,
        neighbours: impl FnOnce() -> &'a [Arc<Pod>],
    ) -> Option<String> {
        let group = &pod.template.traits.pod_group;
        if group.is_empty() || pod.finished {
            return None;
        }
        let is_member = |other: &Arc<Pod>| {
            other.template.traits.pod_group == *group && other.is_live() && !other.is_same_as(pod)
        };
        let why = match self.pod_groups.get(&pod.template.key_of(group)) {
            Some(false) => return None,
            Some(true) => format!("the pods of PodGroup {group} can only be disrupted together"),
            None => {
                format!("reseat does not see PodGroup {group}, whose pods may depend on each other")
            }
        };
        neighbours().iter().any(is_member).then_some(why)
    }
}
