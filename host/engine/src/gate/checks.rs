//! Each cause's test, and its wording. `propose` and `explain` both ask here.

use super::{Cause, Gate};
use crate::{
    duration,
    object::{Key, Namespace, annotation},
    policy::{Point, evictor::SYSTEM_CRITICAL_PRIORITY},
    snapshot::PodId,
    text::{Text, count},
};

impl Gate {
    /// Whether `cause` holds the pod against the strategy in `slot`. Fit is judged elsewhere.
    pub(super) fn holds(&self, cause: Cause, slot: usize, id: PodId) -> bool {
        let (snapshot, policy) = (&*self.snapshot, &*self.policy);
        let (pod, row, group) = (snapshot.pod(id), snapshot.row(id), snapshot.group(id));
        let (template, profile) = (&*group.template, policy.slots[slot].profile);
        let evictor = &policy.profiles[profile].evictor;
        let reached = |limit: Option<u64>, used: u32| limit.is_some_and(|limit| u64::from(used) >= limit);
        let held = match cause {
            Cause::OutOfScope => {
                !row.node.is_some_and(|node| self.node_in_scope(node)) || !self.group_in_scope(slot, row.group)
            }
            Cause::OwnPod => self.own_groups[row.group as usize],
            Cause::ProtectedNamespace => self.protected_namespaces[group.namespace as usize],
            Cause::Terminating => row.terminating,
            Cause::NoEvictionAnnotation => evictor.annotation_binds && pod.has(annotation::PREFER_NO_EVICTION),
            Cause::StaticPod => {
                pod.has(annotation::MIRROR)
                    || pod.annotations.find(annotation::SOURCE).is_some_and(|source| *source != "api")
            }
            Cause::SystemCritical => evictor.protects_critical && template.priority >= Some(SYSTEM_CRITICAL_PRIORITY),
            Cause::PriorityThreshold => {
                let threshold = self.profiles[profile].threshold;
                evictor.protects_critical
                    && threshold < SYSTEM_CRITICAL_PRIORITY
                    && template.priority >= Some(threshold)
            }
            Cause::NoOwner => template.owners.is_empty() && (evictor.protects_failed_bare || pod.phase != "Failed"),
            Cause::DaemonSet => {
                evictor.protects_daemon_sets && template.owners.iter().any(|owner| owner.kind == "DaemonSet")
            }
            Cause::LocalStorage => evictor.protects_local_storage && template.local_storage,
            Cause::VolumeClaim => evictor.protects_claims && self.protected_claim(profile, id).is_some(),
            Cause::NoBudget => evictor.protects_without_budget && self.census.budgets(id).is_empty(),
            Cause::ResourceClaims => evictor.protects_resource_claims && template.resource_claims,
            Cause::LabelSelector => !evictor.pods.matches(&template.labels),
            Cause::MinReplicas => {
                evictor.min_replicas > 1
                    && self.census.owner_replicas(id).is_some_and(|replicas| replicas < evictor.min_replicas)
            }
            Cause::MinPodAge => evictor
                .min_age_seconds
                .is_some_and(|least| pod.started.is_none_or(|started| self.now() - started < least)),
            Cause::Filter => self.objection(profile, Point::Filter, id).is_some(),
            Cause::NamespaceSelector => {
                !evictor.namespaces.matches(&snapshot.namespaces[group.namespace as usize].1.labels)
            }
            Cause::PreEvictionFilter => self.objection(profile, Point::PreEvictionFilter, id).is_some(),
            Cause::ApiRefused => self.context.api_refusals.contains_key(&id),
            Cause::Paused => {
                policy.paused || self.home_is_paused || snapshot.namespaces[group.namespace as usize].1.paused
            }
            Cause::Window => self.profiles[profile].closed.is_some(),
            Cause::LoopBreaker => self.hold(slot, id).is_some(),
            Cause::DisruptionBudget => self.exhausted_budget(id).is_some(),
            Cause::WorkloadCap => self.unavailable(id).is_some_and(|(down, cap)| down >= cap),
            Cause::TotalLimit => reached(policy.total_limit, self.ledger.total),
            Cause::PluginLimit => reached(policy.slots[slot].cap, self.ledger.of_plugin(&policy.slots[slot].plugin)),
            Cause::RateLimit => reached(policy.per_minute.map(u64::from), self.ledger.this_minute),
            Cause::NodeLimit => {
                reached(policy.node_limit, row.node.map_or(0, |node| self.ledger.by_node[node as usize]))
            }
            Cause::NamespaceLimit => {
                reached(policy.namespace_limit, self.ledger.by_namespace[group.namespace as usize])
            }
            Cause::NoFit | Cause::NoBetterNode => false,
        };
        held && !(cause.yields_to_annotation() && pod.has(annotation::EVICT))
    }

    /// The figures behind a cause that holds.
    pub(super) fn detail(&self, cause: Cause, slot: usize, id: PodId) -> Text {
        let (policy, pod, template) = (&*self.policy, self.snapshot.pod(id), self.snapshot.template(id));
        let (slot, at) = (&policy.slots[slot], slot);
        let (evictor, state) = (&policy.profile(slot).evictor, &self.profiles[slot.profile]);
        let limit = |limit: Option<u64>, scope: &str| format!("the limit of {} {scope} is reached", limit.unwrap_or(0));
        let objection =
            |point| self.objection(slot.profile, point, id).map(|found| format!("{}: {}", found.plugin, found.reason));
        let priority = template.priority.unwrap_or(0);
        Text::from(match cause {
            Cause::OutOfScope if pod.node.is_empty() => "it is not on a node".into(),
            Cause::OutOfScope if self.group_in_scope(at, self.snapshot.row(id).group) => {
                "its node is not Ready, or not selected".into()
            }
            Cause::OutOfScope => format!("it is outside the namespaces or labelSelector of {}", slot.plugin),
            Cause::OwnPod => "it is reseat's own pod, or a sibling of it".into(),
            Cause::ProtectedNamespace => format!("namespace {} is excluded", template.namespace),
            Cause::Terminating => "it is terminating already".into(),
            Cause::NoEvictionAnnotation => "it has the prefer-no-eviction annotation".into(),
            Cause::StaticPod => "it is a static or mirror pod".into(),
            Cause::SystemCritical => format!("its priority {priority} is system-critical"),
            Cause::PriorityThreshold => {
                format!("its priority {priority} is at or above the threshold {}", state.threshold)
            }
            Cause::NoOwner => "it has no owner to replace it".into(),
            Cause::DaemonSet => "it belongs to a DaemonSet".into(),
            Cause::LocalStorage => "it has an emptyDir or hostPath volume".into(),
            Cause::VolumeClaim => format!(
                "its claim {} is protected, or of unknown class",
                self.protected_claim(slot.profile, id).cloned().unwrap_or_default()
            ),
            Cause::NoBudget => "no disruption budget selects it".into(),
            Cause::ResourceClaims => "it has resource claims".into(),
            Cause::LabelSelector => "its labels do not match".into(),
            Cause::MinReplicas => {
                format!(
                    "its owner has {}, fewer than {}",
                    count(self.census.owner_replicas(id).unwrap_or(0) as usize, "replica"),
                    evictor.min_replicas
                )
            }
            Cause::MinPodAge => {
                format!("it has run for less than {}", duration::short(evictor.min_age_seconds.unwrap_or(0)))
            }
            Cause::Filter => objection(Point::Filter).unwrap_or_default(),
            Cause::NamespaceSelector => format!("the labels of namespace {} do not match", template.namespace),
            Cause::PreEvictionFilter => objection(Point::PreEvictionFilter).unwrap_or_default(),
            Cause::ApiRefused => {
                format!("the API server refused: {}", self.context.api_refusals.get(&id).cloned().unwrap_or_default())
            }
            Cause::Paused if policy.paused => "the policy is paused".into(),
            Cause::Paused => {
                format!(
                    "namespace {} has the annotation {}",
                    if self.home_is_paused { self.context.own.home() } else { &template.namespace },
                    Namespace::PAUSE
                )
            }
            Cause::Window => state.closed.clone().unwrap_or_default(),
            Cause::LoopBreaker => self.hold(at, id).map(ToString::to_string).unwrap_or_default(),
            Cause::DisruptionBudget => match self.census.budgets(id) {
                [only] => format!("budget {} allows no further disruption", self.snapshot.budgets[*only].0.name),
                several => format!("{} budgets select it, and the Eviction API allows one", several.len()),
            },
            Cause::WorkloadCap => {
                let (down, cap) = self.unavailable(id).unwrap_or_default();
                format!("its workload has {} unavailable, limit {cap}", count(down as usize, "replica"))
            }
            Cause::TotalLimit => limit(policy.total_limit, "in a cycle"),
            Cause::PluginLimit => limit(slot.cap, "for this strategy"),
            Cause::RateLimit => limit(policy.per_minute.map(u64::from), "a minute"),
            Cause::NodeLimit => limit(policy.node_limit, "for its node"),
            Cause::NamespaceLimit => limit(policy.namespace_limit, "for its namespace"),
            Cause::NoFit => "it fits no other node".into(),
            Cause::NoBetterNode => "it fits no better node".into(),
        })
    }

    /// A claim whose class cannot be told counts as protected.
    fn protected_claim(&self, profile: usize, pod: PodId) -> Option<&Text> {
        let (template, classes) = (self.snapshot.template(pod), &self.policy.profiles[profile].evictor.storage_classes);
        template.claims.iter().find(|name| {
            let claim =
                self.snapshot.claims.get(&Key { namespace: template.namespace.clone(), name: name.as_str().into() });
            let class = claim.map(|claim| claim.storage_class.as_str()).filter(|class| !class.is_empty());
            classes.is_empty() || class.is_none_or(|class| classes.iter().any(|protected| protected == class))
        })
    }

    /// The budgets of which evicting the pod would use a disruption, as the Eviction API has it.
    pub(super) fn charged_budgets(&self, id: PodId) -> &[usize] {
        let pod = self.snapshot.pod(id);
        match self.census.budgets(id) {
            _ if !pod.is_live() || pod.phase == "Pending" => &[],
            [only] if !pod.ready && self.snapshot.budgets[*only].1.frees_unhealthy => &[],
            budgets => budgets,
        }
    }

    fn exhausted_budget(&self, pod: PodId) -> Option<usize> {
        match *self.charged_budgets(pod) {
            [only] if self.ledger.by_budget[only] < self.snapshot.budgets[only].1.allowed => None,
            ref budgets => budgets.first().copied(),
        }
    }

    /// How many replicas of the pod's workload are down, and how many may be. `None` if
    /// evicting the pod cannot add to them.
    fn unavailable(&self, pod: PodId) -> Option<(u32, u32)> {
        let cap =
            self.policy.max_unavailable.filter(|_| self.snapshot.row(pod).ready && self.snapshot.pod(pod).is_live())?;
        let (number, replicas) = self.census.workload(pod)?;
        let (wanted, down) = match self.snapshot.replicas.get(&replicas.workload) {
            Some(wanted) => (*wanted, wanted.saturating_sub(replicas.ready)),
            // A pod that has gone and not been replaced yet shows only in the history.
            None => {
                let wanted = replicas.live.max(self.breaker.replicas_before(&replicas.workload));
                (wanted, (wanted - replicas.ready).max(replicas.terminating))
            }
        };
        Some((down + self.ledger.of_workload(number), cap.of(wanted)))
    }

    fn hold(&self, slot: usize, pod: PodId) -> Option<&crate::history::Hold> {
        if self.breaker.is_idle() {
            return None;
        }
        self.breaker.hold(&self.census.workload(pod)?.1.workload, &self.policy.slots[slot].plugin)
    }
}
