//! Finds the anti-affinity terms of other pods that match a pod.

use std::sync::Arc;

use foldhash::HashMap;

use super::{domains::Domains, node_sets::NodeSets};
use crate::{
    base::{selector::Operator, text::Text},
    object::{AffinityTerm, Rule},
    snapshot::{GroupId, Numbering, Snapshot},
};

/// With more terms than this under one entry of the index, each matches the pods of the others, as when
/// every tenant repels all the rest. Counting for each of them would take pods times tenants.
const MOST_TERMS_COUNTED: usize = 16;
/// Such terms are instead held against the pods near a node, if a domain has at most this many nodes.
const WIDEST_DOMAIN_SCANNED: usize = 32;

/// A group's term.
#[derive(Clone, Copy, Debug)]
struct Held {
    /// The number of the distinct term.
    term: u32,
    group: GroupId,
    /// Among the group's terms.
    position: u32,
}

impl Held {
    fn read(self, snapshot: &Snapshot) -> &AffinityTerm {
        &snapshot.groups[self.group].template.pod_rules.terms[self.position as usize]
    }
}

/// Every required anti-affinity term in the cluster, findable from the labels of a pod it may match.
/// The lists are flat, since each pod may have a term of its own.
#[derive(Debug, Default)]
pub struct Repellers {
    /// By term, then group.
    held: Vec<Held>,
    /// By the one namespace that the term looks in (else empty) and a label that it requires (else empty).
    index: HashMap<[Text; 3], Vec<u32>>,
    /// The terms that are held against the pods near a node, and so are not in the index. By group, each with
    /// its position in [`Self::scanned_domains`].
    scanned: Vec<(Held, u32)>,
    /// Of each topology key of those.
    pub scanned_domains: Vec<Arc<Domains>>,
}

impl Repellers {
    pub fn new(snapshot: &Snapshot, sets: &mut NodeSets) -> Self {
        let mut this = Self::default();
        let mut numbering = Numbering::default();
        let mut distinct = 0;
        let groups = snapshot.groups.iter_enumerated();
        for (group, entry) in groups.filter(|(_, entry)| entry.has(Rule::RequiredPodAntiAffinity)) {
            let terms = (0..).zip(&entry.template.pod_rules.terms);
            for (position, term) in terms.filter(|(_, term)| term.repels && term.weight.is_none()) {
                let number = numbering.of(term);
                if number == distinct {
                    this.file(term, number);
                    distinct += 1;
                }
                this.held.push(Held {
                    term: number,
                    group,
                    position,
                });
            }
        }
        drop(numbering);
        this.held.sort_by_key(|held| held.term);
        this.held.dedup_by_key(|held| (held.term, held.group));
        this.thin_out(snapshot, sets);
        this
    }

    fn file(&mut self, term: &AffinityTerm, number: u32) {
        let Some(selector) = &term.selector else {
            return;
        };
        let namespace = match (&**term.namespaces, &term.namespace_selector) {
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
            .filter(|rule| rule.operator() == Operator::In);
        let labels = match listed.min_by_key(|rule| {
            rule.values()
                .iter()
                .map(|value| filed(&rule.key, value))
                .sum::<usize>()
        }) {
            Some(rule) => rule
                .values()
                .iter()
                .map(|value| (rule.key.clone(), value.clone()))
                .collect(),
            None => vec![Default::default()],
        };
        for (key, value) in labels {
            self.index
                .entry([namespace.clone(), key, value])
                .or_default()
                .push(number);
        }
    }

    /// Takes the terms that are to be scanned out of the index.
    fn thin_out(&mut self, snapshot: &Snapshot, sets: &mut NodeSets) {
        let crowded = self
            .index
            .values()
            .filter(|filed| filed.len() > MOST_TERMS_COUNTED);
        let mut taken = Vec::from_iter(crowded.flatten().copied());
        taken.sort_unstable();
        taken.dedup();
        taken.retain(|at| {
            sets.domains(snapshot, &self.term(snapshot, *at).topology_key)
                .widest
                <= WIDEST_DOMAIN_SCANNED
        });
        for filed in self.index.values_mut() {
            filed.retain(|at| taken.binary_search(at).is_err());
        }
        let mut keys = Numbering::default();
        let mut scanned = Vec::with_capacity(taken.len());
        for number in taken {
            let topology_key = &self.term(snapshot, number).topology_key;
            let key = keys.of(topology_key);
            if key as usize == self.scanned_domains.len() {
                self.scanned_domains
                    .push(sets.domains(snapshot, topology_key));
            }
            scanned.extend(self.copies(number).map(|held| (held, key)));
        }
        scanned.sort_by_key(|(held, _)| held.group);
        self.scanned = scanned;
    }

    fn first_copy(&self, number: u32) -> usize {
        self.held.partition_point(|held| held.term < number)
    }

    fn copies(&self, number: u32) -> impl Iterator<Item = Held> {
        let from_first = self.held[self.first_copy(number)..].iter().copied();
        from_first.take_while(move |held| held.term == number)
    }

    pub fn term<'a>(&self, snapshot: &'a Snapshot, number: u32) -> &'a AffinityTerm {
        self.held[self.first_copy(number)].read(snapshot)
    }

    /// The groups that carry a term, in order.
    pub fn holders(&self, number: u32) -> Vec<GroupId> {
        self.copies(number).map(|held| held.group).collect()
    }

    /// The group's terms that are scanned, each with its key.
    pub fn scanned<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        group: GroupId,
    ) -> impl Iterator<Item = (&'a AffinityTerm, usize)> {
        let first = self.scanned.partition_point(|(held, _)| held.group < group);
        self.scanned[first..]
            .iter()
            .take_while(move |(held, _)| held.group == group)
            .map(|(held, key)| (held.read(snapshot), *key as usize))
    }

    /// The numbers of the terms that match the group, apart from those that are scanned.
    pub fn against(&self, snapshot: &Snapshot, group: GroupId) -> Vec<u32> {
        let template = &snapshot.groups[group].template;
        let mut found = Vec::new();
        for (key, value) in template.labels.iter().chain([&Default::default()]) {
            for namespace in [template.namespace.clone(), Text::default()] {
                let filed = self
                    .index
                    .get(&[namespace, key.clone(), value.clone()])
                    .into_iter()
                    .flatten();
                found.extend(
                    filed.filter(|at| snapshot.term_matches(self.term(snapshot, **at), group)),
                );
            }
        }
        found
    }
}
