//! A pod's affinities and spread constraints, as they are on the wire.

use serde::Deserialize;

use crate::{
    base::{
        selector::{Labels, Operator, Selector},
        text::{Shared, Text},
    },
    object::{
        AffinityTerm, NodeRules, NodeTerm, PodRules, Spread, Toleration, rules::NodeSelector,
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodAffinity,
    pod_anti_affinity: PodAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
    preferred_during_scheduling_ignored_during_execution: Vec<Weighted<NodeTerm>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodAffinity {
    required_during_scheduling_ignored_during_execution: Vec<WireTerm>,
    preferred_during_scheduling_ignored_during_execution: Vec<Weighted<WireTerm>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Weighted<T: Default> {
    weight: i32,
    #[serde(rename = "preference", alias = "podAffinityTerm")]
    term: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTerm {
    topology_key: Text,
    label_selector: Option<Selector>,
    namespaces: Box<[Text]>,
    namespace_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    mismatch_label_keys: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireSpread {
    topology_key: Text,
    max_skew: u32,
    min_domains: Option<u32>,
    when_unsatisfiable: Text,
    label_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    node_affinity_policy: Text,
    node_taints_policy: Text,
}

impl Affinity {
    pub fn node_rules(&mut self, selector: Labels, tolerations: Box<[Toleration]>) -> NodeRules {
        let affinity = std::mem::take(&mut self.node_affinity);
        let required = affinity.required_during_scheduling_ignored_during_execution;
        let preferred = affinity.preferred_during_scheduling_ignored_during_execution;
        NodeRules {
            node_name: Text::default(),
            selector,
            required: required.map(|all| all.node_selector_terms),
            preferred: preferred
                .into_iter()
                .map(|weighted| (weighted.weight, weighted.term))
                .collect(),
            tolerations,
        }
    }

    pub fn pod_rules(self, spread: Vec<WireSpread>, namespace: &Text, labels: &Labels) -> PodRules {
        let attracting = self.pod_affinity.terms(false, namespace, labels);
        let repelling = self.pod_anti_affinity.terms(true, namespace, labels);
        PodRules {
            terms: attracting.chain(repelling).collect(),
            spread: spread
                .into_iter()
                .map(|spread| spread.reduce(labels))
                .collect(),
        }
    }
}

impl PodAffinity {
    fn terms(
        self,
        repels: bool,
        namespace: &Text,
        labels: &Labels,
    ) -> impl Iterator<Item = AffinityTerm> {
        let required = self
            .required_during_scheduling_ignored_during_execution
            .into_iter()
            .map(|term| (None, term));
        let preferred = self
            .preferred_during_scheduling_ignored_during_execution
            .into_iter();
        required
            .chain(preferred.map(|weighted| (Some(weighted.weight), weighted.term)))
            .map(move |(weight, mut term)| {
                if let Some(selector) = &mut term.label_selector {
                    selector.narrow(&term.match_label_keys, Operator::In, labels);
                    selector.narrow(&term.mismatch_label_keys, Operator::NotIn, labels);
                }
                let own = term.namespaces.is_empty() && term.namespace_selector.is_none();
                AffinityTerm {
                    repels,
                    weight,
                    topology_key: term.topology_key,
                    namespaces: Shared::new(if own {
                        [namespace.clone()].into()
                    } else {
                        term.namespaces
                    }),
                    namespace_selector: term.namespace_selector,
                    selector: term.label_selector,
                }
            })
    }
}

impl WireSpread {
    fn reduce(mut self, labels: &Labels) -> Spread {
        if let Some(selector) = &mut self.label_selector {
            selector.narrow(&self.match_label_keys, Operator::In, labels);
        }
        Spread {
            topology_key: self.topology_key,
            max_skew: self.max_skew.max(1),
            min_domains: self.min_domains,
            when_unsatisfiable: self.when_unsatisfiable,
            selector: self.label_selector,
            honors_affinity: self.node_affinity_policy != "Ignore",
            honors_taints: self.node_taints_policy == "Honor",
        }
    }
}
