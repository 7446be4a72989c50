//! The rules that depend on other pods: affinity, anti-affinity in both directions, and spread.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Misfit, NodeClass, Occupancy, Presence,
    node_sets::NodeSets,
    repellers::Repellers,
    residents::{Residents, Scan},
    tally::{Counts, Tally, Topology},
};
use crate::{
    base::text::{Shared, Text},
    object::{AffinityTerm, Handover, PodRules, Spread, tolerates},
    snapshot::{GroupId, NamespaceId, NodeId, Numbering, PodId, Snapshot},
};

/// Of tallies and checks together. A typical plan for 5,000 nodes has fewer.
const MOST_KEPT: usize = 14_000;

/// Which nodes count: the key, the other keys that a node must have, the node sets honoured, and the
/// nodes that reseat's own taint takes out.
type TopologyKey = (Text, Vec<Text>, Option<u32>, Option<u32>, Vec<NodeId>);

#[derive(PartialEq, Eq, Hash, Debug)]
enum Subject {
    /// The pods that a term matches.
    Matching(AffinityTerm),
    /// The pods that match all the affinity terms of these rules, by one of their keys.
    MatchingAll(Shared<PodRules>, Text),
    /// The pods that carry one anti-affinity term.
    Holding(u32),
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

#[derive(Debug, Default)]
pub struct Neighbours {
    repellers: Option<Arc<Repellers>>,
    /// Only if some of their terms are scanned.
    residents: Option<Residents>,
    topologies: HashMap<TopologyKey, Arc<Topology>>,
    subjects: Numbering<Subject>,
    tallies: Vec<Tally>,
    checks: HashMap<GroupId, Arc<Checks>>,
    /// The groups whose checks depend on which nodes are closed.
    honoring_taints: Vec<GroupId>,
}

impl Neighbours {
    /// A node has been closed, or opened again.
    pub fn note_closure(&mut self) {
        for group in self.honoring_taints.drain(..) {
            self.checks.remove(&group);
        }
    }

    /// Forgets every tally once there are many, as when each pod has rules of its own. They are counted again on demand.
    fn stay_small(&mut self) {
        if self.tallies.len() + self.checks.len() > MOST_KEPT {
            self.subjects = Numbering::default();
            self.tallies.clear();
            self.checks.clear();
            self.honoring_taints.clear();
        }
    }

    /// The checks for a group, with their tallies brought up to date.
    pub fn checks(
        &mut self,
        snapshot: &Snapshot,
        sets: &mut NodeSets,
        occupancy: &Occupancy,
        group: GroupId,
    ) -> Arc<Checks> {
        self.stay_small();
        let checks = self.checks.get(&group).cloned().unwrap_or_else(|| {
            let checks = Arc::new(self.build(snapshot, sets, occupancy, group));
            self.checks.insert(group, checks.clone());
            checks
        });
        if self
            .repellers
            .as_ref()
            .is_some_and(|repellers| !repellers.scanned_domains.is_empty())
        {
            self.residents
                .get_or_insert_with(|| Residents::new(snapshot, occupancy))
                .catch_up(occupancy);
        }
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

    fn build(
        &mut self,
        snapshot: &Snapshot,
        sets: &mut NodeSets,
        occupancy: &Occupancy,
        group: GroupId,
    ) -> Checks {
        let entry = &snapshot.groups[group];
        let rules = &entry.successor.pod_rules;
        let class = sets.class(snapshot, &entry.successor.node_rules);
        let repellers = self
            .repellers
            .get_or_insert_with(|| snapshot.of_groups.get(|| Repellers::new(snapshot, sets)))
            .clone();
        let mut tally =
            |this: &mut Self, subject, key: TopologyKey, groups: &dyn Fn(&Self) -> Vec<GroupId>| {
                let unseen = match subject {
                    Subject::Spread(..) => Some(Presence::Terminating),
                    Subject::MatchingAll(..) => Some(Presence::Nominated),
                    Subject::Matching(_) | Subject::Holding(_) => None,
                };
                let at = this.subjects.of(subject) as usize;
                if at == this.tallies.len() {
                    let topology = this
                        .topologies
                        .entry(key)
                        .or_insert_with_key(|key| topology(snapshot, sets, key, &class))
                        .clone();
                    this.tallies
                        .push(Tally::new(snapshot, groups(this), topology, unseen));
                }
                at
            };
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
        let is_scanned = |term: &AffinityTerm| {
            repellers
                .scanned(snapshot, group)
                .any(|(scanned, _)| scanned == term)
        };
        for term in rules.required(true).filter(|term| !is_scanned(term)) {
            checks.repelled.push(tally(
                self,
                Subject::Matching(term.clone()),
                plain(term),
                &|_| snapshot.term_groups(term),
            ));
        }
        for at in repellers.against(snapshot, group) {
            checks.repelled_by_residents.push(tally(
                self,
                Subject::Holding(at),
                plain(repellers.term(snapshot, at)),
                &|_| repellers.holders(at),
            ));
        }
        for spread in rules.spread.iter().filter(|spread| spread.is_hard()) {
            let mut closed = Vec::new();
            if spread.honors_taints
                && !tolerates(&entry.successor.node_rules.tolerations, &Handover::taint())
            {
                closed.extend(
                    snapshot
                        .node_ids()
                        .filter(|node| occupancy.is_closed(*node)),
                );
                self.honoring_taints.push(group);
            }
            let key = key_of(rules, spread, &class, closed);
            let groups = |_: &Self| snapshot.counted_by(entry.namespace, spread);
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

    /// The nodes that count for one of the rules' constraints, less those that are `closed`.
    pub fn topology_of(
        &mut self,
        snapshot: &Snapshot,
        sets: &mut NodeSets,
        rules: &PodRules,
        spread: &Spread,
        class: &NodeClass,
        closed: Vec<NodeId>,
    ) -> &Topology {
        let known = self.topologies.entry(key_of(rules, spread, class, closed));
        known.or_insert_with_key(|key| topology(snapshot, sets, key, class))
    }

    /// The group's preferred terms, each with its weight, which is negative if it repels.
    pub fn preferences(
        &mut self,
        snapshot: &Snapshot,
        sets: &mut NodeSets,
        occupancy: &Occupancy,
        pod: PodId,
    ) -> Vec<(Counts<'_>, i32)> {
        self.stay_small();
        let template = snapshot.template(pod);
        let class = sets.class(snapshot, &template.node_rules);
        let mut weighted = Vec::new();
        for term in &template.pod_rules.terms {
            let Some(weight) = term.weight else { continue };
            let at = self.subjects.of(Subject::Matching(term.clone())) as usize;
            if at == self.tallies.len() {
                let topology = self
                    .topologies
                    .entry(plain(term))
                    .or_insert_with_key(|key| topology(snapshot, sets, key, &class));
                self.tallies.push(Tally::new(
                    snapshot,
                    snapshot.term_groups(term),
                    topology.clone(),
                    None,
                ));
            }
            self.tallies[at].catch_up(snapshot, occupancy);
            weighted.push((
                at,
                if term.repels {
                    weight.saturating_neg()
                } else {
                    weight
                },
            ));
        }
        let counts = |at: usize| self.tallies[at].without(snapshot, occupancy, pod);
        weighted
            .into_iter()
            .map(|(at, weight)| (counts(at), weight))
            .collect()
    }

    /// The checks, ready to judge nodes for a pod that comes once `gone` has, or beside all pods.
    pub fn view<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        occupancy: &Occupancy,
        checks: &Checks,
        group: GroupId,
        gone: Option<PodId>,
    ) -> View<'a> {
        let left = gone.and_then(|pod| occupancy.location(pod));
        let scan = self.repellers.as_deref().zip(self.residents.as_ref());
        let counts = |tally: &usize| match gone {
            Some(pod) => self.tallies[*tally].without(snapshot, occupancy, pod),
            None => self.tallies[*tally].whole(),
        };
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
            scan: scan.map(|(repellers, residents)| {
                Scan::new(snapshot, repellers, residents, group, left)
            }),
        }
    }
}

/// A node counts only if it has the keys of all constraints of the same kind.
fn key_of(
    rules: &PodRules,
    spread: &Spread,
    class: &NodeClass,
    closed: Vec<NodeId>,
) -> TopologyKey {
    let all = rules.spread.iter();
    let alike = all.filter(|other| other.when_unsatisfiable == spread.when_unsatisfiable);
    (
        spread.topology_key.clone(),
        alike.map(|other| other.topology_key.clone()).collect(),
        spread.honors_affinity.then_some(class.allowed.id),
        spread.honors_taints.then_some(class.tolerated.id),
        closed,
    )
}

fn plain(term: &AffinityTerm) -> TopologyKey {
    (
        term.topology_key.clone(),
        Vec::new(),
        None,
        None,
        Vec::new(),
    )
}

fn topology(
    snapshot: &Snapshot,
    sets: &mut NodeSets,
    key: &TopologyKey,
    class: &NodeClass,
) -> Arc<Topology> {
    let (key, other_keys, allowed, tolerated, closed) = key;
    let all_keys = other_keys.iter().chain([key]);
    let labelled = Vec::from_iter(all_keys.map(|key| sets.having(snapshot, key)));
    let counted = snapshot.node_ids().map(|node| {
        labelled.iter().all(|nodes| nodes.contains(node))
            && (allowed.is_none() || class.allowed.contains(node))
            && (tolerated.is_none() || class.tolerated.contains(node))
            && closed.binary_search(&node).is_err()
    });
    Arc::new(Topology::new(
        sets.cells_of_key(snapshot, key),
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
    scan: Option<Scan<'a>>,
}

impl<'a> View<'a> {
    /// As it is while the pod still terminates, which affinities see. `None` if that changes nothing.
    pub fn while_terminating(&self) -> Option<Self> {
        let affinities = [&self.attracted, &self.repelled, &self.repelled_by_residents];
        if !affinities.into_iter().flatten().any(Counts::leaves_one_out)
            && !self.scan.as_ref().is_some_and(Scan::leaves_one_out)
        {
            return None;
        }
        let with_it =
            |all: &[Counts<'a>]| Vec::from_iter(all.iter().map(|counts| counts.with_it()));
        let attracted = with_it(&self.attracted);
        Some(Self {
            is_first: self.is_first && attracted.iter().all(Counts::is_empty),
            attracted,
            repelled: with_it(&self.repelled),
            repelled_by_residents: with_it(&self.repelled_by_residents),
            spread: self.spread.clone(),
            scan: self.scan.as_ref().map(Scan::with_it),
        })
    }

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
        } else if self.repelled.iter().any(occupied)
            || self.scan.iter().any(|scan| scan.repels_a_resident(node))
        {
            Some(Misfit::AntiAffinity)
        } else if self.repelled_by_residents.iter().any(occupied)
            || self.scan.iter().any(|scan| scan.is_repelled(node))
        {
            Some(Misfit::ResidentAntiAffinity)
        } else {
            None
        }
    }
}
