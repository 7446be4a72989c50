//! Finds the anti-affinity terms of other pods that match a pod.

use foldhash::HashMap;

use crate::{
    base::{selector::Operator, text::Text},
    object::AffinityTerm,
    snapshot::{GroupId, Numbering, Snapshot},
};

/// Every required anti-affinity term in the cluster, findable from the labels of a pod it may match.
#[derive(Debug, Default)]
pub struct Repellers {
    /// Each with the groups that carry it.
    pub terms: Vec<(AffinityTerm, Vec<GroupId>)>,
    /// By the one namespace that the term looks in (else empty) and a label that it requires (else empty).
    index: HashMap<[Text; 3], Vec<usize>>,
}

impl Repellers {
    pub fn new(snapshot: &Snapshot) -> Self {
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

    /// The positions of the terms that match the group.
    pub fn against(&self, snapshot: &Snapshot, group: GroupId) -> Vec<usize> {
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
