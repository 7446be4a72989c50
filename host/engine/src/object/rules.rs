//! A pod's placement rules, and the ones that can be judged from a node alone.

use serde::Deserialize;

use super::{Node, Taint};
use crate::{
    selector::{Labels, Requirement, Selector},
    text::Text,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: Box<[Requirement]>,
    pub match_fields: Box<[Requirement]>,
}

impl NodeTerm {
    /// An empty term matches no node.
    fn matches(&self, node: &Node) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|rule| rule.admits(node.labels.get(&rule.key)))
            && self.match_fields.iter().all(|rule| rule.key == "metadata.name" && rule.admits(Some(&node.name)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Text,
    operator: Text,
    value: Text,
    effect: Text,
}

/// Whether any of `tolerations` covers the taint.
pub fn tolerates(tolerations: &[Toleration], taint: &Taint) -> bool {
    tolerations.iter().any(|Toleration { key, operator, value, effect }| {
        let order = || Some(taint.value.parse::<i64>().ok()?.cmp(&value.parse().ok()?));
        (effect.is_empty() || *effect == taint.effect)
            && (key.is_empty() || *key == taint.key)
            && match operator.as_str() {
                "" | "Equal" => *value == taint.value,
                "Exists" => true,
                "Lt" => order().is_some_and(|order| order.is_lt()),
                "Gt" => order().is_some_and(|order| order.is_gt()),
                _ => false,
            }
    })
}

/// The rules that depend only on the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub selector: Labels,
    /// One of these must match.
    pub required: Option<Box<[NodeTerm]>>,
    pub preferred: Box<[(i32, NodeTerm)]>,
    pub tolerations: Box<[Toleration]>,
}

impl NodeRules {
    /// The node selector and required affinity.
    pub fn allow(&self, node: &Node) -> bool {
        self.selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.required.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }

    /// The taints that bar scheduling.
    pub fn tolerate(&self, node: &Node) -> bool {
        node.taints.iter().all(|taint| !taint.bars() || tolerates(&self.tolerations, taint))
    }

    /// Whether the scheduler would ignore a cordon.
    pub fn tolerate_cordon(&self) -> bool {
        static CORDON: std::sync::LazyLock<Taint> = std::sync::LazyLock::new(|| Taint {
            key: "node.kubernetes.io/unschedulable".into(),
            value: Text::default(),
            effect: "NoSchedule".into(),
        });
        tolerates(&self.tolerations, &CORDON)
    }

    pub fn preference(&self, node: &Node) -> i32 {
        let met = self.preferred.iter().filter(|(_, term)| term.matches(node));
        met.fold(0, |sum, (weight, _)| sum.saturating_add(*weight))
    }
}

/// A pod affinity or anti-affinity term, with `matchLabelKeys` merged into its selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    pub repels: bool,
    /// `None` for a required term.
    pub weight: Option<i32>,
    pub topology_key: Text,
    /// Holds the pod's own namespace if the term names none.
    pub namespaces: Box<[Text]>,
    pub namespace_selector: Option<Selector>,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
}

/// A topology spread constraint, with defaults filled in and `matchLabelKeys` merged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub topology_key: Text,
    pub max_skew: u32,
    pub min_domains: Option<u32>,
    pub when_unsatisfiable: Text,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    pub honors_affinity: bool,
    pub honors_taints: bool,
}

impl Spread {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }
}

/// The rules that depend on other pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRules {
    pub terms: Box<[AffinityTerm]>,
    pub spread: Box<[Spread]>,
}

impl PodRules {
    pub fn required(&self, repels: bool) -> impl Iterator<Item = &AffinityTerm> {
        self.terms.iter().filter(move |term| term.repels == repels && term.weight.is_none())
    }
}
