//! As what a pod comes back: its owner's template, and what admission adds to that.
//!
//! Only the old pod shows what admission adds. So a rule or a request of either counts, unless the
//! template has another value for it.

use super::{Admission, Owners, owners::ordinal};
use crate::{
    base::text::Shared,
    object::{
        Desired, NodeRules, NodeTerm, PodRules, PodTemplate, Sizing, Template, Toleration, Traits,
    },
};

/// The template of the pod that would be created in place of one with `own`.
pub fn successor(
    own: &Shared<Template>,
    owners: &Owners,
    admission: Option<&Admission>,
) -> Shared<Template> {
    let desired = owners.of_controller(own);
    let written = desired
        .filter(|desired| !is_held_back(own, desired))
        .and_then(|desired| desired.template.as_deref());
    let traits = traits(own, written, admission);
    let (node_rules, pod_rules) = match written.zip(desired) {
        Some((written, desired)) if is_current(own, desired) => {
            (node_rules(own, written, true), own.pod_rules.clone())
        }
        Some((written, _)) => (
            node_rules(own, written, !written.is_whole),
            pod_rules(&own.pod_rules, &written.pod_rules),
        ),
        None => (own.node_rules.clone(), own.pod_rules.clone()),
    };
    if (&traits, &node_rules, &pod_rules) == (&own.traits, &own.node_rules, &own.pod_rules) {
        return own.clone();
    }
    Shared::new(Template {
        traits,
        node_rules,
        pod_rules,
        ..Template::clone(own)
    })
}

/// Below a StatefulSet's partition, a pod comes back as it was.
fn is_held_back(own: &Template, desired: &Desired) -> bool {
    let position = || {
        let name = own.labels.find("statefulset.kubernetes.io/pod-name")?;
        ordinal(name, &own.controller()?.name)
    };
    desired.ordinals().is_some_and(|ordinals| {
        position().is_some_and(|own| own < ordinals.start.saturating_add(ordinals.partition))
    })
}

/// Whether the pod is known to have been made from the template as it is now.
fn is_current(own: &Template, desired: &Desired) -> bool {
    match desired.ordinals() {
        Some(ordinals) => own.labels.find("controller-revision-hash") == Some(&ordinals.revision),
        None => own.is_of_a_revision(),
    }
}

fn traits(
    own: &Template,
    written: Option<&PodTemplate>,
    admission: Option<&Admission>,
) -> Shared<Traits> {
    let traits = &own.traits;
    let mut sizing = match written {
        Some(written) if written.sizing != traits.sizing => {
            Shared::new(traits.sizing.renewed(&written.sizing))
        }
        _ => traits.sizing.clone(),
    };
    if let Some(admission) = admission.filter(|admission| !admission.limit_ranges.is_empty()) {
        let mut filled = Sizing::clone(&sizing);
        admission.fill_in(&mut filled);
        sizing = Shared::new(filled);
    }
    let ports = written.iter().flat_map(|written| &written.host_ports);
    let mut new_ports = ports
        .filter(|port| !traits.host_ports.contains(port))
        .peekable();
    if sizing == traits.sizing && traits.held == traits.requests && new_ports.peek().is_none() {
        return traits.clone();
    }
    let requests = Shared::new(sizing.requests());
    Shared::new(Traits {
        held: requests.clone(),
        requests,
        sizing,
        host_ports: traits.host_ports.iter().chain(new_ports).cloned().collect(),
        ..Traits::clone(traits)
    })
}

/// If the pod `is_current`, whatever it has beyond the template has come from admission.
fn node_rules(own: &Template, written: &PodTemplate, is_current: bool) -> Shared<NodeRules> {
    let (rules, written) = (&own.node_rules, &written.node_rules);
    // Kubernetes' own admission adds these.
    let is_added = |toleration: &Toleration| {
        toleration.key.starts_with("node.kubernetes.io/")
            || own.traits.requests.get(&toleration.key).is_some()
    };
    let kept = (rules.tolerations.iter())
        .filter(|own| is_current || is_added(own) || written.tolerations.contains(own));
    let added = (written.tolerations.iter()).filter(|new| !rules.tolerations.contains(new));
    let unchanged = (rules.selector.iter()).filter(|(key, _)| written.selector.get(key).is_none());
    let is_narrowed = |terms: &[NodeTerm]| {
        let mut own = rules.required.iter().flatten().peekable();
        own.peek().is_some() && own.all(|own| terms.iter().any(|term| own.narrows(term)))
    };
    Shared::new(NodeRules {
        node_name: written.node_name.clone(),
        selector: unchanged.chain(written.selector.iter()).cloned().collect(),
        required: match &written.required {
            Some(terms) if !is_narrowed(terms) => Some(terms.clone()),
            _ => rules.required.clone(),
        },
        preferred: match is_current {
            true => rules.preferred.clone(),
            false => written.preferred.clone(),
        },
        tolerations: kept.chain(added).cloned().collect(),
    })
}

fn pod_rules(own: &Shared<PodRules>, written: &PodRules) -> Shared<PodRules> {
    let new_terms = written
        .terms
        .iter()
        .filter(|term| !own.terms.contains(term));
    let unchanged = own
        .spread
        .iter()
        .filter(|own| !(written.spread.iter()).any(|new| new.topology_key == own.topology_key));
    Shared::new(PodRules {
        terms: own.terms.iter().chain(new_terms).cloned().collect(),
        spread: unchanged.chain(&written.spread).cloned().collect(),
    })
}
