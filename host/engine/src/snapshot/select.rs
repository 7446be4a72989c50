//! Finds pods by label without reading every pod.

use std::sync::{Arc, OnceLock};

use super::{ById, GroupId, LabelIndex, NamespaceId, Snapshot};
use crate::{
    base::selector::{Operator, Selector},
    object::{AffinityTerm, Spread},
};

/// Below this, reading every group is cheaper than an index.
const SCAN_LIMIT: usize = 16;

impl Snapshot {
    /// In order.
    pub fn groups_in(
        &self,
        namespace: NamespaceId,
    ) -> impl ExactSizeIterator<Item = GroupId> + use<> {
        let first = self
            .groups
            .raw
            .partition_point(|group| group.namespace < namespace);
        let end = self
            .groups
            .raw
            .partition_point(|group| group.namespace <= namespace);
        (first..end).map(GroupId::from)
    }

    /// The groups of a namespace that match, in order.
    pub fn select(&self, namespace: NamespaceId, selector: &Selector) -> Vec<GroupId> {
        let all = self.groups_in(namespace);
        let labels = |group: GroupId| &self.groups[group].template.labels;
        let matches = |group: &GroupId| selector.matches(labels(*group));
        let mut listed = selector
            .0
            .iter()
            .filter(|requirement| requirement.operator() == Operator::In)
            .peekable();
        if all.len() <= SCAN_LIMIT || listed.peek().is_none() {
            return all.filter(matches).collect();
        }
        let unbuilt = || ById::from_iter(self.namespaces.iter().map(|_| OnceLock::new()));
        let indexes: Arc<ById<NamespaceId, _>> = self.of_groups.get(unbuilt);
        let index = indexes[namespace]
            .get_or_init(|| LabelIndex::new(all.map(|group| (group, labels(group)))));
        let candidates = listed.map(|rule| {
            let values = rule.values().iter();
            values.map(|value| index.candidates(&rule.key, value))
        });
        let fewest =
            candidates.min_by_key(|lists| lists.clone().map(|list| list.len()).sum::<usize>());
        let mut found = Vec::from_iter(fewest.into_iter().flatten().flatten().filter(matches));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The groups that a constraint in this namespace counts. For an empty selector the scheduler counts none.
    pub fn counted_by(&self, namespace: NamespaceId, spread: &Spread) -> Vec<GroupId> {
        let selector = spread.selector.as_ref().filter(|all| !all.0.is_empty());
        selector.map_or_else(Vec::new, |selector| self.select(namespace, selector))
    }

    /// The namespaces that a term looks in, in order.
    pub fn term_namespaces(&self, term: &AffinityTerm) -> Vec<NamespaceId> {
        if term.namespace_selector.is_some() {
            return self
                .namespaces
                .keys()
                .filter(|namespace| self.term_reaches(term, *namespace))
                .collect();
        }
        let mut named: Vec<_> = term
            .namespaces
            .iter()
            .filter_map(|name| self.find_namespace(name))
            .collect();
        named.sort_unstable();
        named.dedup();
        named
    }

    fn term_reaches(&self, term: &AffinityTerm, namespace: NamespaceId) -> bool {
        let (name, namespace) = &self.namespaces[namespace];
        term.namespaces.contains(name)
            || term
                .namespace_selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&namespace.labels))
    }

    /// Whether the term's selector and namespaces take in the group's pods.
    pub fn term_matches(&self, term: &AffinityTerm, group: GroupId) -> bool {
        let group = &self.groups[group];
        term.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&group.template.labels))
            && self.term_reaches(term, group.namespace)
    }

    /// The groups that a term matches, in order.
    pub fn term_groups(&self, term: &AffinityTerm) -> Vec<GroupId> {
        let Some(selector) = &term.selector else {
            return Vec::new();
        };
        self.term_namespaces(term)
            .into_iter()
            .flat_map(|namespace| self.select(namespace, selector))
            .collect()
    }
}
