//! Each cause's test, and its wording. `propose` and `explain` both ask here.

use strum::VariantArray;

use super::{
    availability::Availability, conditions::Conditions, ledger::Ledger, surge::SurgeCheck,
};
use crate::{
    base::{
        duration,
        text::{Text, count, one_line},
    },
    decision::{Cause, Objection, Purpose, Stage},
    eviction::Judge,
    object::annotation,
    policy::{
        Manual, Point,
        evictor::{Evictor, SYSTEM_CRITICAL_PRIORITY},
    },
    record::Request,
    snapshot::{NamespaceId, PodId},
    workload::Controller,
};

/// One pod, as the strategy in one slot might propose it. Fit is judged elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub conditions: &'a Conditions,
    pub ledger: &'a Ledger,
    pub judge: &'a Judge,
    pub slot: usize,
    pub pod: PodId,
    /// `None` if no strategy has said yet.
    pub purpose: Option<Purpose>,
    /// Set if its replacement would come first.
    pub surge: Option<&'a SurgeCheck<'a>>,
}

impl<'a> Candidate<'a> {
    /// Every cause that keeps the pod, in order, with its detail.
    pub fn guards(self) -> impl Iterator<Item = (Cause, Text)> {
        let causes = Cause::VARIANTS
            .iter()
            .filter(move |cause| self.is_kept_by(**cause));
        causes.map(move |cause| (*cause, self.detail(*cause)))
    }

    pub fn passes(self, stage: Stage) -> bool {
        !Cause::VARIANTS
            .iter()
            .any(|cause| cause.stage() == stage && self.is_kept_by(*cause))
    }

    fn evictor(self) -> &'a Evictor {
        let policy = &self.conditions.policy;
        &policy.profile(&policy.slots[self.slot]).evictor
    }

    // So that a loop over the causes finds the pod and its group once.
    #[inline(always)]
    fn is_kept_by(self, cause: Cause) -> bool {
        let Self {
            conditions,
            ledger,
            pod: id,
            ..
        } = self;
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = conditions;
        let pod = snapshot.pod(id);
        let row = snapshot.row(id);
        let group = snapshot.group(id);
        let template = &*group.template;
        let slot = &policy.slots[self.slot];
        let evictor = self.evictor();
        let reached =
            |limit: Option<u64>, used: u32| limit.is_some_and(|limit| u64::from(used) >= limit);
        let applies = match cause {
            Cause::OutOfScope => {
                !conditions.is_on_node_in_scope(id) || !self.is_selected() || self.is_newcomer()
            }
            Cause::OwnPod => conditions.own_groups[row.group],
            Cause::ProtectedNamespace => conditions.protected_namespaces[group.namespace],
            Cause::Terminating => row.terminating || snapshot.namespace_of(id).terminating,
            Cause::ClaimBeingDeleted => self.claim_being_deleted().is_some(),
            Cause::NoEvictionAnnotation => {
                evictor.annotation_binds && pod.has(annotation::PREFER_NO_EVICTION)
            }
            Cause::StaticPod => pod.is_static(),
            Cause::SystemCritical => {
                evictor.protects_critical
                    && template.traits.priority >= Some(SYSTEM_CRITICAL_PRIORITY)
            }
            Cause::PriorityThreshold => {
                let threshold = conditions.profile(self.slot).threshold;
                evictor.protects_critical
                    && threshold < SYSTEM_CRITICAL_PRIORITY
                    && template.traits.priority >= Some(threshold)
            }
            Cause::NoOwner => {
                template.traits.owners.is_empty()
                    && (evictor.protects_failed_bare || pod.phase != "Failed")
            }
            Cause::DaemonSet => {
                evictor.protects_daemon_sets && template.is_owned_by(Controller::DaemonSet)
            }
            Cause::HostPath => evictor.protects_host_path && template.traits.writes_host_path,
            Cause::LocalStorage => evictor.protects_local_storage && template.traits.local_storage,
            Cause::VolumeClaim => evictor.protects_claims && self.protected_claim().is_some(),
            Cause::NoBudget => evictor.protects_without_budget && census.budgets(id).is_empty(),
            Cause::ResourceClaims => {
                evictor.protects_resource_claims && !template.traits.device_claims.is_empty()
            }
            Cause::LabelSelector => !evictor.pods.matches(&template.labels),
            Cause::MinReplicas => {
                evictor.min_replicas > 1
                    && census
                        .owner_replicas(id)
                        .is_some_and(|replicas| replicas < evictor.min_replicas)
            }
            Cause::MinPodAge => evictor.min_age_seconds.is_some_and(|least| {
                pod.started
                    .is_none_or(|started| conditions.now - started < least)
            }),
            Cause::Filter | Cause::PreEvictionFilter => self.objection(cause).is_some(),
            Cause::NamespaceSelector => !evictor
                .namespaces
                .matches(&snapshot.namespace_of(id).labels),
            Cause::OptedOut => pod.opt_out(conditions.now).is_some(),
            Cause::RunsToCompletion => {
                !policy.evicts_running_jobs && pod.runs_to_completion() && !self.may_be_renewal()
            }
            Cause::PodGroup => self.bound_to_others().is_some(),
            Cause::NotReplaced => self.availability().not_replaced().is_some(),
            Cause::LastReady => self.availability().is_last_ready(),
            Cause::Requested => self.request().is_some(),
            Cause::ApiRefused => self.api_refusal().is_some(),
            Cause::Paused => policy.paused || self.paused_namespace().is_some(),
            Cause::Window => self.closure().is_some(),
            Cause::LoopBreaker => self.breakers_objection().is_some(),
            Cause::DisruptionBudget => self.lacks_budget(),
            Cause::WorkloadCap => self.availability().at_cap().is_some(),
            Cause::MinAvailable => self.availability().too_few_left().is_some(),
            Cause::Unsettled => self.surge.is_some_and(|surge| surge.delay().is_some()),
            Cause::TotalLimit => reached(policy.total_limit, ledger.total),
            Cause::PluginLimit => reached(slot.cap, ledger.of_plugin(&slot.plugin)),
            Cause::RateLimit => reached(policy.per_minute.map(u64::from), ledger.this_minute),
            Cause::NodeLimit => reached(
                policy.node_limit,
                row.node.map_or(0, |node| ledger.by_node[node]),
            ),
            Cause::NamespaceLimit => {
                reached(policy.namespace_limit, ledger.by_namespace[group.namespace])
            }
            Cause::NoFit
            | Cause::NoBetterNode
            | Cause::WouldBeUndone
            | Cause::ArrivalOrder
            | Cause::GroupRefused => false,
        };
        let is_overruled = |manual: &Manual| {
            // Its eviction only starts a migration.
            let serves_on = pod.migrates() && cause == Cause::MinAvailable;
            serves_on || cause.yields_to_a_person(manual.is_forced)
        };
        applies
            && !(cause.yields_to_annotation() && pod.consents_to_eviction())
            && !policy.manual.as_ref().is_some_and(is_overruled)
    }

    /// The figures behind a cause that keeps the pod.
    pub fn detail(self, cause: Cause) -> Text {
        let Self {
            conditions,
            pod: id,
            ..
        } = self;
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = conditions;
        let template = snapshot.template(id);
        let slot = &policy.slots[self.slot];
        let evictor = self.evictor();
        let limit = |limit: Option<u64>, scope: &str| {
            format!("the limit of {} {scope} is reached", limit.unwrap_or(0))
        };
        let priority = template.traits.priority.unwrap_or(0);
        Text::from(match cause {
            Cause::OutOfScope if snapshot.pod(id).node.is_empty() => "it is not on a node".into(),
            Cause::OutOfScope if !self.is_selected() => {
                format!(
                    "it is outside the namespaces or labelSelector of {}",
                    slot.plugin
                )
            }
            Cause::OutOfScope if self.is_newcomer() => "it was created during this cycle".into(),
            Cause::OutOfScope => "its node is not Ready, or not selected".into(),
            Cause::OwnPod => "it is reseat's own pod, or a sibling of it".into(),
            Cause::ProtectedNamespace => format!("namespace {} is excluded", template.namespace),
            Cause::Terminating if snapshot.row(id).terminating => {
                "it is terminating already".into()
            }
            Cause::Terminating => format!("namespace {} is terminating", template.namespace),
            Cause::ClaimBeingDeleted => {
                let claim = self.claim_being_deleted().cloned().unwrap_or_default();
                format!("its claim {claim} is being deleted, and would go with it")
            }
            Cause::NoEvictionAnnotation => "it has the prefer-no-eviction annotation".into(),
            Cause::StaticPod => "it is a static or mirror pod".into(),
            Cause::SystemCritical => format!("its priority {priority} is system-critical"),
            Cause::PriorityThreshold => {
                let threshold = conditions.profile(self.slot).threshold;
                format!("its priority {priority} is at or above the threshold {threshold}")
            }
            Cause::NoOwner => "it has no owner to replace it".into(),
            Cause::DaemonSet => "it belongs to a DaemonSet".into(),
            Cause::LocalStorage => "it has an emptyDir or hostPath volume".into(),
            Cause::VolumeClaim => {
                let claim = self.protected_claim().cloned().unwrap_or_default();
                format!("its claim {claim} is protected, or of unknown class")
            }
            Cause::NoBudget => "no disruption budget selects it".into(),
            Cause::ResourceClaims => "it has resource claims".into(),
            Cause::LabelSelector => "its labels do not match".into(),
            Cause::MinReplicas => {
                let replicas = count(census.owner_replicas(id).unwrap_or(0) as usize, "replica");
                format!(
                    "its owner has {replicas}, fewer than {}",
                    evictor.min_replicas
                )
            }
            Cause::MinPodAge => {
                format!(
                    "it has run for less than {}",
                    duration::short(evictor.min_age_seconds.unwrap_or(0))
                )
            }
            Cause::Filter | Cause::PreEvictionFilter => self
                .objection(cause)
                .map(|found| format!("{}: {}", found.plugin, found.reason))
                .unwrap_or_default(),
            Cause::NamespaceSelector => format!(
                "the labels of namespace {} do not match",
                template.namespace
            ),
            Cause::HostPath => "it can write to a hostPath volume".into(),
            Cause::OptedOut => {
                let pod = snapshot.pod(id);
                let key = pod.opt_out(conditions.now).unwrap_or_default();
                let value = pod.annotations.find(key).map_or("", |value| value);
                format!("it has the annotation {key}: {:?}", one_line(value, 40))
            }
            Cause::RunsToCompletion => "it runs to completion, and would lose its work".into(),
            Cause::PodGroup => self.bound_to_others().unwrap_or_default(),
            Cause::NotReplaced => format!(
                "its replacement would not be made: {}",
                self.availability().not_replaced().unwrap_or_default()
            ),
            Cause::LastReady => "it is its workload's last Ready pod".into(),
            Cause::Requested => format!(
                "it is about to be moved, as {}",
                self.request()
                    .map(|found| found.reason())
                    .unwrap_or_default()
            ),
            Cause::ApiRefused => self.api_refusal().unwrap_or_default().to_string(),
            Cause::Paused => match self.paused_namespace() {
                Some(namespace) if !policy.paused => {
                    let (name, _) = &snapshot.namespaces[namespace];
                    format!(
                        "namespace {name} is paused: it has the annotation {}",
                        annotation::PAUSED
                    )
                }
                _ => "the policy is paused".into(),
            },
            Cause::Window => self.closure().cloned().unwrap_or_default(),
            Cause::LoopBreaker => self.breakers_objection().unwrap_or_default(),
            Cause::DisruptionBudget => match &conditions.charged_budgets(id)[..] {
                [only] => format!(
                    "budget {} allows no further disruption",
                    snapshot.budgets[*only].0.name
                ),
                several => format!(
                    "{} budgets select it, and the Eviction API allows one",
                    several.len()
                ),
            },
            Cause::WorkloadCap => {
                let (down, cap) = self.availability().at_cap().unwrap_or_default();
                format!(
                    "its workload has {} unavailable, limit {cap}",
                    count(down as usize, "replica")
                )
            }
            Cause::MinAvailable => {
                let (left, least) = self.availability().too_few_left().unwrap_or_default();
                format!("it would leave its workload with {left} Ready, fewer than {least}")
            }
            Cause::Unsettled => format!(
                "it cannot be surged now: {}",
                self.surge.and_then(SurgeCheck::delay).unwrap_or_default()
            ),
            Cause::TotalLimit => limit(policy.total_limit, "in a cycle"),
            Cause::PluginLimit => limit(slot.cap, "for this strategy"),
            Cause::RateLimit => limit(policy.per_minute.map(u64::from), "a minute"),
            Cause::NodeLimit => limit(policy.node_limit, "for its node"),
            Cause::NamespaceLimit => limit(policy.namespace_limit, "for its namespace"),
            Cause::NoFit => "it fits no other node".into(),
            Cause::NoBetterNode => "it fits no better node".into(),
            Cause::WouldBeUndone => "the move would not last".into(),
            Cause::GroupRefused => "its group of moves cannot be made whole".into(),
            Cause::ArrivalOrder => {
                "beside the plan's other replacements, its own might find no node".into()
            }
        })
    }

    /// What a filter said, if `cause` is that of a filter's extension point.
    pub fn objection(self, cause: Cause) -> Option<&'a Objection> {
        let point = match cause {
            Cause::Filter => Point::Filter,
            Cause::PreEvictionFilter => Point::PreEvictionFilter,
            _ => return None,
        };
        self.conditions
            .profile(self.slot)
            .objections
            .get(&(self.pod, point))
    }

    pub fn availability(self) -> Availability<'a> {
        Availability {
            conditions: self.conditions,
            ledger: self.ledger,
            judge: self.judge,
            pod: self.pod,
            is_surged: self.surge.is_some(),
        }
    }

    /// Before it proposes, a strategy that balances is taken to move pods, and any other to renew them.
    fn may_be_renewal(self) -> bool {
        match self.purpose {
            Some(purpose) => purpose == Purpose::Renew,
            None => self.conditions.policy.slots[self.slot].point != Point::Balance,
        }
    }

    fn api_refusal(self) -> Option<Text> {
        let known = self.conditions.api_refusals.get(&self.pod);
        let declined =
            || (self.conditions.declined(self.pod)).filter(|request| request.evicts_first);
        known
            .map(|said| format!("the API server refused: {said}").into())
            .or_else(|| Some(declined()?.declined))
    }

    fn request(self) -> Option<Request> {
        let Conditions { snapshot, now, .. } = self.conditions;
        Request::standing(snapshot.pod(self.pod)).filter(|request| !request.has_lapsed(*now))
    }

    fn bound_to_others(self) -> Option<String> {
        let Conditions {
            snapshot, census, ..
        } = self.conditions;
        (snapshot.inventory.owners)
            .bound_to_others(snapshot.pod(self.pod), |key| census.live_in_pod_group(key))
    }

    fn is_selected(self) -> bool {
        let scope = &self.conditions.policy.slots[self.slot].scope;
        let template = self.conditions.snapshot.template(self.pod);
        scope.admits_namespace(&template.namespace) && scope.selector.matches(&template.labels)
    }

    fn is_newcomer(self) -> bool {
        let Conditions {
            snapshot, baseline, ..
        } = self.conditions;
        baseline
            .as_ref()
            .is_some_and(|baseline| baseline.find_same(snapshot.pod(self.pod)).is_none())
    }

    fn closure(self) -> Option<&'a String> {
        let conditions = self.conditions;
        let namespace = conditions.snapshot.group(self.pod).namespace;
        (conditions.profile(self.slot).closed.as_ref())
            .or(conditions.closed_namespaces.get(&namespace))
    }

    fn paused_namespace(self) -> Option<NamespaceId> {
        let snapshot = &self.conditions.snapshot;
        let own = snapshot
            .namespace_of(self.pod)
            .paused
            .then_some(snapshot.group(self.pod).namespace);
        self.conditions.paused_home.or(own)
    }

    /// A claim whose class cannot be told counts as protected.
    fn protected_claim(self) -> Option<&'a Text> {
        let snapshot = &self.conditions.snapshot;
        let template = snapshot.template(self.pod);
        let classes = &self.evictor().storage_classes;
        template.mounts.claims.iter().find(|name| {
            let claim = snapshot.inventory.claim(template, name);
            let class = claim
                .map(|claim| claim.storage_class.as_str())
                .filter(|class| !class.is_empty());
            classes.is_empty()
                || class.is_none_or(|class| classes.iter().any(|protected| protected == class))
        })
    }

    fn claim_being_deleted(self) -> Option<&'a Text> {
        let snapshot = &self.conditions.snapshot;
        let template = snapshot.template(self.pod);
        template.mounts.claims.iter().find(|name| {
            snapshot
                .inventory
                .claim(template, name)
                .is_some_and(|claim| claim.is_being_deleted)
        })
    }

    fn lacks_budget(self) -> bool {
        match self.conditions.charged_budgets(self.pod)[..] {
            [] => false,
            // The replacement makes room in the budget, which its owner may have meant never to have any.
            [only] if self.surge.is_some() => {
                let budget = &self.conditions.snapshot.budgets[only].1;
                budget.forbids_all || !budget.is_met
            }
            [_] if self.conditions.are_budgets_refilled => false,
            [only] => {
                self.ledger.by_budget[only] >= self.conditions.snapshot.budgets[only].1.allowed
            }
            _ => true,
        }
    }

    /// The first cause that keeps a detached pod. Its limits and its fit were judged when its move began.
    pub fn guard_of_detached(self) -> Option<(Cause, Text)> {
        let forbids_all = |budget: &usize| self.conditions.snapshot.budgets[*budget].1.forbids_all;
        let keeps = |cause: &Cause| match cause {
            // It is the only pod that its Deployment owns directly.
            Cause::MinReplicas => false,
            // Its replacement is there.
            Cause::NotReplaced => false,
            Cause::DisruptionBudget => self
                .conditions
                .charged_budgets(self.pod)
                .iter()
                .any(forbids_all),
            Cause::Paused | Cause::Window => self.is_kept_by(*cause),
            _ => {
                matches!(cause.stage(), Stage::Filter | Stage::PreEviction)
                    && self.is_kept_by(*cause)
            }
        };
        let cause = Cause::VARIANTS.iter().copied().find(keeps)?;
        Some((cause, self.detail(cause)))
    }

    fn breakers_objection(self) -> Option<String> {
        if self.judge.is_idle() {
            return None;
        }
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = self.conditions;
        let (_, replicas) = census.workload(self.pod)?;
        self.judge.objection(
            &replicas.workload,
            &policy.slots[self.slot].plugin,
            snapshot.row(self.pod).ready,
        )
    }
}
