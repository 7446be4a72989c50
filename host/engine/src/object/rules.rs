//! A pod's placement rules, and the ones that can be judged from a node alone.

use serde::Deserialize;

use super::{Node, Taint};
use crate::base::{
    selector::{Labels, Requirement, Selector},
    text::{Shared, Text},
};

/// A kind of placement rule.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "camelCase")]
#[expect(missing_docs, reason = "the names are Kubernetes' own")]
pub enum Rule {
    NodeSelector,
    RequiredNodeAffinity,
    PreferredNodeAffinity,
    RequiredPodAffinity,
    PreferredPodAffinity,
    RequiredPodAntiAffinity,
    PreferredPodAntiAffinity,
    TopologySpread,
}

/// One of the alternatives of a node affinity. All of its requirements must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    /// On the node's labels.
    pub match_expressions: Box<[Requirement]>,
    /// On the node's name.
    pub match_fields: Box<[Requirement]>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelector {
    pub(super) node_selector_terms: Box<[NodeTerm]>,
}

impl NodeTerm {
    /// Whether it has every requirement of `other`.
    pub fn narrows(&self, other: &Self) -> bool {
        (other.match_expressions.iter()).all(|rule| self.match_expressions.contains(rule))
            && (other.match_fields.iter()).all(|rule| self.match_fields.contains(rule))
    }

    /// An empty term matches no node.
    fn matches(&self, node: &Node) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self
                .match_expressions
                .iter()
                .all(|rule| rule.admits(node.labels.get(&rule.key)))
            && self
                .match_fields
                .iter()
                .all(|rule| rule.key == "metadata.name" && rule.admits(Some(&node.name)))
    }
}

/// One of a pod's tolerations.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WireToleration")]
pub struct Toleration {
    /// Empty for every key.
    pub key: Text,
    /// Few differ in this, and each pod of a DaemonSet has seven tolerations.
    terms: Shared<Terms>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Terms {
    operator: Text,
    value: Text,
    effect: Text,
    seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireToleration {
    key: Text,
    operator: Text,
    value: Text,
    effect: Text,
    toleration_seconds: Option<i64>,
}

impl From<WireToleration> for Toleration {
    fn from(wire: WireToleration) -> Self {
        Self {
            key: wire.key,
            terms: Shared::new(Terms {
                operator: wire.operator,
                value: wire.value,
                effect: wire.effect,
                seconds: wire.toleration_seconds,
            }),
        }
    }
}

/// Kubernetes compares only numbers without a plus sign or a leading zero.
fn plain_integer(text: &str) -> Option<i64> {
    text.parse()
        .ok()
        .filter(|number: &i64| number.to_string() == text)
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        let terms = &self.terms;
        let order = || Some(plain_integer(&taint.value)?.cmp(&plain_integer(&terms.value)?));
        (self.key.is_empty() || self.key == taint.key)
            && (terms.effect.is_empty() || terms.effect == taint.effect)
            && match terms.operator.as_str() {
                "" | "Equal" => terms.value == taint.value,
                "Exists" => true,
                "Lt" => order().is_some_and(|order| order.is_lt()),
                "Gt" => order().is_some_and(|order| order.is_gt()),
                _ => false,
            }
    }
}

/// Whether any of `tolerations` covers the taint.
pub fn tolerates(tolerations: &[Toleration], taint: &Taint) -> bool {
    tolerations
        .iter()
        .any(|toleration| toleration.covers(taint))
}

/// The rules that depend only on the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    /// The `nodeName` of an owner's template. Mostly empty.
    pub node_name: Text,
    /// `nodeSelector`.
    pub selector: Labels,
    /// One of these must match.
    pub required: Option<Box<[NodeTerm]>>,
    /// Each term with its weight.
    pub preferred: Box<[(i32, NodeTerm)]>,
    /// All of them.
    pub tolerations: Box<[Toleration]>,
}

impl NodeRules {
    /// The node selector and required affinity.
    pub fn allow(&self, node: &Node) -> bool {
        (self.node_name.is_empty() || self.node_name == node.name)
            && self
                .selector
                .iter()
                .all(|(key, value)| node.labels.get(key) == Some(value))
            && self
                .required
                .as_ref()
                .is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }

    /// The taints that bar scheduling.
    pub fn tolerate(&self, node: &Node) -> bool {
        node.taints
            .iter()
            .all(|taint| !taint.bars() || tolerates(&self.tolerations, taint))
    }

    /// Whether a pod would be deleted from the node after its `tolerationSeconds`. For each taint,
    /// the first toleration that covers it counts.
    pub fn tolerate_only_briefly(&self, node: &Node) -> bool {
        let evicting = node
            .taints
            .iter()
            .filter(|taint| taint.effect == "NoExecute");
        evicting
            .filter_map(|taint| self.tolerations.iter().find(|own| own.covers(taint)))
            .any(|toleration| toleration.terms.seconds.is_some())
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

    /// How many of the node's PreferNoSchedule taints are not tolerated.
    pub fn soft_taints(&self, node: &Node) -> usize {
        node.taints
            .iter()
            .filter(|taint| {
                taint.effect == "PreferNoSchedule" && !tolerates(&self.tolerations, taint)
            })
            .count()
    }

    /// The summed weights of the preferred terms that the node meets.
    pub fn preference(&self, node: &Node) -> i32 {
        let met = self.preferred.iter().filter(|(_, term)| term.matches(node));
        met.fold(0, |sum, (weight, _)| sum.saturating_add(*weight))
    }
}

/// A pod affinity or anti-affinity term, with `matchLabelKeys` merged into its selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    /// True for anti-affinity.
    pub repels: bool,
    /// `None` for a required term.
    pub weight: Option<i32>,
    /// The node label whose values are the domains.
    pub topology_key: Text,
    /// Holds the pod's own namespace if the term names none.
    pub namespaces: Shared<Box<[Text]>>,
    /// Namespaces to look in besides those listed.
    pub namespace_selector: Option<Selector>,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
}

/// A topology spread constraint, with defaults filled in and `matchLabelKeys` merged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    /// The node label whose values are the domains.
    pub topology_key: Text,
    /// At least 1.
    pub max_skew: u32,
    /// With fewer domains, the emptiest counts as having no pod.
    pub min_domains: Option<u32>,
    /// `DoNotSchedule` or `ScheduleAnyway`.
    pub when_unsatisfiable: Text,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// Whether only nodes that meet the pod's node selector and affinity count.
    pub honors_affinity: bool,
    /// Whether only nodes whose taints it tolerates count.
    pub honors_taints: bool,
}

impl Spread {
    /// Whether the scheduler enforces it.
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }
}

/// The rules that depend on other pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRules {
    /// Affinity and anti-affinity, required and preferred.
    pub terms: Box<[AffinityTerm]>,
    /// Hard and soft constraints.
    pub spread: Box<[Spread]>,
}

impl PodRules {
    /// The required terms of affinity, or with `repels` of anti-affinity.
    pub fn required(&self, repels: bool) -> impl Iterator<Item = &AffinityTerm> {
        self.terms
            .iter()
            .filter(move |term| term.repels == repels && term.weight.is_none())
    }
}
