//! What is kept of a ResourceQuota, and which new pods it admits.

use serde::Deserialize;

use super::{
    Qos, Resources, Template,
    meta::{Meta, Wire, below},
    resources::Quantities,
};
use crate::base::{
    selector::{Operator, Requirement},
    text::Text,
};

/// What a namespace's quota has left.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    /// Negative where it is overdrawn.
    left: Resources,
    /// Each has a scope's name as its key, and all must hold of a pod.
    scopes: Vec<Requirement>,
}

impl Quota {
    /// The first resource of which too little is left for the pods that `come`, once the others `go`.
    pub fn exceeded_by(&self, come: &[&Template], go: &[&Template]) -> Option<&Text> {
        let sum = |pods: &[&Template], resource: &str| {
            let counted = pods.iter().filter(|pod| self.applies_to(pod));
            counted.fold(0i64, |sum, pod| sum.saturating_add(usage(pod, resource)))
        };
        let exceeded = self.left.0.iter().find(|(resource, left)| {
            let needed = sum(come, resource);
            needed > 0 && needed > left.saturating_add(sum(go, resource))
        });
        exceeded.map(|(resource, _)| resource)
    }

    /// A quota on CPU or memory refuses a pod unless every container states that amount.
    pub fn unstated_by(&self, pod: &Template) -> Option<&Text> {
        let sizing = &pod.traits.sizing;
        if !self.applies_to(pod) || sizing.pod_level != Default::default() {
            return None;
        }
        let mut bounded = self.left.0.iter().map(|(resource, _)| resource);
        bounded.find(|bounded| {
            let (is_limit, resource) = parts(bounded);
            ["cpu", "memory"].contains(&resource)
                && sizing.containers.iter().any(|container| {
                    let stated = container.resources();
                    let amounts = if is_limit {
                        stated.limits
                    } else {
                        stated.requests
                    };
                    !amounts.keys().any(|name| *name == resource)
                })
        })
    }

    fn applies_to(&self, pod: &Template) -> bool {
        let traits = &pod.traits;
        self.scopes.iter().all(|scope| match scope.key.as_str() {
            "Terminating" => traits.has_deadline,
            "NotTerminating" => !traits.has_deadline,
            "BestEffort" => traits.qos == Qos::BestEffort,
            "NotBestEffort" => traits.qos != Qos::BestEffort,
            "PriorityClass" => {
                scope.admits(Some(&traits.priority_class).filter(|name| !name.is_empty()))
            }
            "CrossNamespacePodAffinity" => pod.pod_rules.terms.iter().any(|term| {
                term.namespace_selector.is_some() || **term.namespaces != [pod.namespace.clone()]
            }),
            _ => false,
        })
    }
}

/// Whether a quota's resource is a limit, and of what.
fn parts(bounded: &str) -> (bool, &str) {
    match bounded.strip_prefix("limits.") {
        Some(resource) => (true, resource),
        None => (false, bounded.trim_start_matches("requests.")),
    }
}

fn usage(pod: &Template, bounded: &str) -> i64 {
    let sizing = &pod.traits.sizing;
    let amount = match parts(bounded) {
        (_, "pods" | "count/pods") => Some(1),
        (true, resource) => sizing.limits().get(&resource.into()),
        (false, resource) => pod.traits.requests.get(&resource.into()),
    };
    amount.unwrap_or(0)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireQuota<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scopes: Vec<Text>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeRequirement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeRequirement {
    scope_name: Text,
    operator: Operator,
    #[serde(default)]
    values: Box<[Text]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    hard: Quantities,
    used: Quantities,
}

pub(super) fn kept() -> Vec<String> {
    below(
        &[""],
        "spec/scopes spec/scopeSelector status/hard status/used",
    )
}

impl Wire for WireQuota<'_> {
    type Reduced = Quota;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Quota {
        let Self { spec, status, .. } = self;
        let left = status.hard.iter().map(|(bounded, hard)| {
            let (_, unit) = parts(bounded);
            let used = status.used.get(bounded).map_or(0, |used| used.amount(unit));
            (bounded.clone(), hard.amount(unit).saturating_sub(used))
        });
        let named = spec.scopes.into_iter();
        let named = named.map(|key| Requirement::new(key, Operator::Exists, Vec::new()));
        let selected = spec.scope_selector.match_expressions.into_iter();
        let selected = selected
            .map(|scope| Requirement::new(scope.scope_name, scope.operator, scope.values.into()));
        Quota {
            left: Resources(left.collect()),
            scopes: named.chain(selected).collect(),
        }
    }
}
