//! The rules that depend on other pods: affinity, anti-affinity in both directions, and spread.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Misfit, NodeClass, Occupancy,
    node_sets::NodeSets,
    tally::{Counts, Tally, Topology},
};
use crate::{
    base::{
        selector::Operator,
        text::{Shared, Text},
    },
    object::{AffinityTerm, PodRules, Spread},
    snapshot::{GroupId, NamespaceId, NodeId, Numbering, PodId, Snapshot},
};

/// Which nodes count: the key, the other keys that a node must have, and the node sets honoured.
type TopologyKey = (Text, Vec<Text>, Option<u32>, Option<u32>);

#[derive(PartialEq, Eq, Hash, Debug)]
enum Subject {
    /// The pods that a term matches.
    Matching(AffinityTerm),
    /// The pods that match all the affinity terms of these rules, by one of their keys.
    MatchingAll(Shared<PodRules>, Text),
    /// The pods that carry one anti-affinity term.
    Holding(usize),
    Spread(NamespaceId, Spread, TopologyKey),
}

/// One group's rules, as indexes of tallies.
#[derive(Debug, Default)]
pub struct Checks {
    attracted: Vec<usize>,
    /// The first pod of a set that attracts itself may go anywhere.
    attracts_itself: bool,
    repelled: Vec<usize>,
    repelled_by_residents: Vec<usize>,
    /// With the skew left once the pod itself is counted, and `minDomains`.
    spread: Vec<(usize, u32, u32)>,
}

/// Every required anti-affinity term in the cluster, findable from the labels of a pod it may match.
#[derive(Debug, Default)]
struct Repellers {
    terms: Vec<(AffinityTerm, Vec<GroupId>)>,
    /// By the one namespace that the term looks in (else empty) and a label that it requires (else empty).
    index: HashMap<[Text; 3], Vec<usize>>,
}

impl Repellers {
    fn new(snapshot: &Snapshot) -> Self {
        let mut this = Self::default();
        let mut numbering = Numbering::default();
        for (group, entry) in snapshot.groups.iter_enumerated() {
            for term in entry.template.pod_rules.required(true) {
                let at = numbering.of(term) as usize;
                if at == this.terms.len() {
                    this.add(term);
                }
                let holders = &mut this.terms[at].1;
                if holders.last() != Some(&group) {
                    holders.push(group);
                }
            }
        }
        this
    }

    fn add(&mut self, term: &AffinityTerm) {
        let at = self.terms.len();
        self.terms.push((term.clone(), Vec::new()));
        let Some(selector) = &term.selector else {
            return;
        };
        let namespace = match (&*term.namespaces, &term.namespace_selector) {
            ([only], None) => only.clone(),
            _ => Text::default(),
        };
        // Of the labels that the term requires, the one that the fewest other terms are filed under.
        let filed = |key: &Text, value: &Text| {
            self.index
                .get(&[namespace.clone(), key.clone(), value.clone()])
                .map_or(0, Vec::len)
        };
        let listed = selector
            .0
            .iter()
            .filter(|rule| rule.operator == Operator::In);
        let labels = match listed.min_by_key(|rule| {
            rule.values
                .iter()
                .map(|value| filed(&rule.key, value))
                .sum::<usize>()
        }) {
            Some(rule) => rule
                .values
                .iter()
                .map(|value| (rule.key.clone(), value.clone()))
                .collect(),
            None => vec![Default::default()],
        };
        for (key, value) in labels {
            self.index
                .entry([namespace.clone(), key, value])
                .or_default()
                .push(at);
        }
    }

    fn against(&self, snapshot: &Snapshot, group: GroupId) -> Vec<usize> {
        let template = &snapshot.groups[group].template;
        let mut found = Vec::new();
        for (key, value) in template.labels.iter().chain([&Default::default()]) {
            for namespace in [template.namespace.clone(), Text::default()] {
                let filed = self
                    .index
                    .get(&[namespace, key.clone(), value.clone()])
                    .into_iter()
                    .flatten();
                found.extend(filed.filter(|at| snapshot.term_matches(&self.terms[**at].0, group)));
            }
        }
        found
    }
}

#[derive(Debug, Default)]
pub struct Neighbours {
    repellers: Option<Repellers>,
    topologies: HashMap<TopologyKey, Arc<Topology>>,
    subjects: Numbering<Subject>,
    tallies: Vec<Tally>,
    checks: HashMap<GroupId, Arc<Checks>>,
}

impl Neighbours {
    /// The checks for a group, with their tallies brought up to date.
    pub fn checks(
        &mut self,
        snapshot: &Snapshot,
        sets: &mut NodeSets,
        occupancy: &Occupancy,
        group: GroupId,
    ) -> Arc<Checks> {
        let checks = self.checks.get(&group).cloned().unwrap_or_else(|| {
            let checks = Arc::new(self.build(snapshot, sets, group));
            self.checks.insert(group, checks.clone());
            checks
        });
        let spread = checks.spread.iter().map(|(tally, ..)| tally);
        for tally in checks
            .attracted
            .iter()
            .chain(&checks.repelled)
            .chain(&checks.repelled_by_residents)
            .chain(spread)
        {
            self.tallies[*tally].catch_up(snapshot, occupancy);
        }
        checks
    }

    fn build(&mut self, snapshot: &Snapshot, sets: &mut NodeSets, group: GroupId) -> Checks {
        let entry = &snapshot.groups[group];
        let rules = &entry.template.pod_rules;
        let class = sets.class(snapshot, &entry.template.node_rules);
        let mut tally =
            |this: &mut Self, subject, key: TopologyKey, groups: &dyn Fn(&Self) -> Vec<GroupId>| {
                let counts_terminating = !matches!(subject, Subject::Spread(..));
                let at = this.subjects.of(subject) as usize;
                if at == this.tallies.len() {
                    let topology = this
                        .topologies
                        .entry(key)
                        .or_insert_with_key(|key| topology(snapshot, sets, key, &class))
                        .clone();
                    this.tallies.push(Tally::new(
                        snapshot,
                        groups(this),
                        topology,
                        counts_terminating,
                    ));
                }
                at
            };
        let plain = |term: &AffinityTerm| (term.topology_key.clone(), Vec::new(), None, None);
        let matches_all = |group: GroupId| {
            rules
                .required(false)
                .all(|term| snapshot.term_matches(term, group))
        };
        let mut checks = Checks {
            attracts_itself: matches_all(group),
            ..Checks::default()
        };
        for term in rules.required(false) {
            let groups = |_: &Self| {
                snapshot
                    .term_groups(term)
                    .into_iter()
                    .filter(|group| matches_all(*group))
                    .collect()
            };
            checks.attracted.push(tally(
                self,
                Subject::MatchingAll(rules.clone(), term.topology_key.clone()),
                plain(term),
                &groups,
            ));
        }
        for term in rules.required(true) {
            checks.repelled.push(tally(
                self,
                Subject::Matching(term.clone()),
                plain(term),
                &|_| snapshot.term_groups(term),
            ));
        }
        let repellers = self
            .repellers
            .take()
            .unwrap_or_else(|| Repellers::new(snapshot));
        for at in repellers.against(snapshot, group) {
            let (term, holders) = &repellers.terms[at];
            checks.repelled_by_residents.push(tally(
                self,
                Subject::Holding(at),
                plain(term),
                &|_| holders.clone(),
            ));
        }
        self.repellers = Some(repellers);
        let hard = || rules.spread.iter().filter(|spread| spread.is_hard());
        for spread in hard() {
            let key = (
                spread.topology_key.clone(),
                hard().map(|other| other.topology_key.clone()).collect(),
                spread.honors_affinity.then_some(class.allowed.id),
                spread.honors_taints.then_some(class.tolerated.id),
            );
            // The scheduler counts no pod for an empty selector.
            let selector = spread
                .selector
                .as_ref()
                .filter(|selector| !selector.0.is_empty());
            let groups = |_: &Self| {
                selector
                    .map(|selector| snapshot.select(entry.namespace, selector))
                    .unwrap_or_default()
            };
            let at = tally(
                self,
                Subject::Spread(entry.namespace, spread.clone(), key.clone()),
                key,
                &groups,
            );
            let counts_itself = spread
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&entry.template.labels));
            checks.spread.push((
                at,
                spread.max_skew - u32::from(counts_itself),
                spread.min_domains.unwrap_or(1),
            ));
        }
        checks
    }

    /// The checks, ready to judge nodes for a replacement of `pod`.
    pub fn view(
        &self,
        snapshot: &Snapshot,
        occupancy: &Occupancy,
        checks: &Checks,
        pod: PodId,
    ) -> View<'_> {
        let counts = |tally: &usize| self.tallies[*tally].without(snapshot, occupancy, pod);
        let attracted: Vec<_> = checks.attracted.iter().map(counts).collect();
        let spread = checks.spread.iter().map(|(tally, skew, min_domains)| {
            (
                counts(tally),
                counts(tally).least(*min_domains).saturating_add(*skew),
            )
        });
        View {
            is_first: checks.attracts_itself && attracted.iter().all(Counts::is_empty),
            attracted,
            repelled: checks.repelled.iter().map(counts).collect(),
            repelled_by_residents: checks.repelled_by_residents.iter().map(counts).collect(),
            spread: spread.collect(),
        }
    }
}

fn topology(
    snapshot: &Snapshot,
    sets: &mut NodeSets,
    key: &TopologyKey,
    class: &NodeClass,
) -> Arc<Topology> {
    let (key, other_keys, allowed, tolerated) = key;
    let counted = snapshot.node_ids().map(|node| {
        other_keys
            .iter()
            .chain([key])
            .all(|key| snapshot.node(node).labels.get(key).is_some())
            && (allowed.is_none() || class.allowed.contains(node))
            && (tolerated.is_none() || class.tolerated.contains(node))
    });
    Arc::new(Topology::new(
        sets.domains(snapshot, key),
        counted.collect(),
    ))
}

pub struct View<'a> {
    is_first: bool,
    attracted: Vec<Counts<'a>>,
    repelled: Vec<Counts<'a>>,
    repelled_by_residents: Vec<Counts<'a>>,
    /// With the most that a domain may hold before the pod joins it.
    spread: Vec<(Counts<'a>, u32)>,
}

impl View<'_> {
    pub fn misfit(&self, node: NodeId) -> Option<Misfit> {
        let occupied = |counts: &Counts<'_>| counts.at(node).is_some_and(|count| count > 0);
        if !self
            .spread
            .iter()
            .all(|(counts, most)| counts.at(node).is_some_and(|count| count <= *most))
        {
            Some(Misfit::Spread)
        } else if !self.attracted.iter().all(|counts| {
            counts
                .at(node)
                .is_some_and(|count| count > 0 || self.is_first)
        }) {
            Some(Misfit::Affinity)
        } else if self.repelled.iter().any(occupied) {
            Some(Misfit::AntiAffinity)
        } else {
            self.repelled_by_residents
                .iter()
                .any(occupied)
                .then_some(Misfit::ResidentAntiAffinity)
        }
    }
}
