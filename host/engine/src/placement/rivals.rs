//! Finds the pods that run beside one which their own anti-affinity forbids.

use foldhash::HashSet;

use super::{Placement, domains::Domains};
use crate::{
    base::{selector::Operator, text::Text},
    object::AffinityTerm,
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

/// A pod that another must not run beside, and does.
#[derive(Debug, PartialEq)]
pub struct Rival {
    /// The one that the term matches.
    pub pod: PodId,
    /// The term's.
    pub topology_key: Text,
}

/// One term, for pods that come one after another.
struct Search<'a> {
    snapshot: &'a Snapshot,
    term: &'a AffinityTerm,
    /// The groups that it matches and how many pods they have, if an index finds them.
    listed: Option<(Vec<GroupId>, usize)>,
}

impl<'a> Search<'a> {
    fn new(snapshot: &'a Snapshot, term: &'a AffinityTerm) -> Self {
        let mut rules = term.selector.iter().flat_map(|selector| &selector.0);
        let listed = rules.any(|rule| rule.operator() == Operator::In).then(|| {
            let groups = snapshot.term_groups(term);
            let size = groups
                .iter()
                .map(|group| snapshot.pods_of(*group).len())
                .sum();
            (groups, size)
        });
        Self {
            snapshot,
            term,
            listed,
        }
    }

    fn matches(&self, group: GroupId) -> bool {
        match &self.listed {
            Some((groups, _)) => groups.binary_search(&group).is_ok(),
            None => self.snapshot.term_matches(self.term, group),
        }
    }

    /// Goes through the matching pods or through the domain, whichever is smaller. A node without the
    /// label is a domain of its own, as upstream has it.
    fn find(
        &self,
        node: NodeId,
        domains: &Domains,
        counts: impl Fn(PodId) -> bool,
    ) -> Option<PodId> {
        let snapshot = self.snapshot;
        let domain = domains.of(node);
        if let (Some((groups, size)), Some(domain)) = (&self.listed, domain)
            && *size <= domains.pod_count(domain)
        {
            let is_there = |pod: PodId| {
                snapshot.row(pod).node.and_then(|node| domains.of(node)) == Some(domain)
            };
            let matching = groups
                .iter()
                .flat_map(|group| snapshot.pods_of(*group))
                .copied();
            return matching.rev().find(|pod| is_there(*pod) && counts(*pod));
        }
        let others = domains.around(node).iter().filter(|other| **other != node);
        [node].iter().chain(others).find_map(|node| {
            let ranked = snapshot
                .pods_on(*node)
                .iter()
                .map(|pod| (snapshot.row(*pod).group, *pod));
            let found = ranked.filter(|(group, pod)| self.matches(*group) && counts(*pod));
            Some(found.max()?.1)
        })
    }
}

impl Placement {
    /// For each pod, a live one that `counts`, in a domain where one of its required terms of
    /// anti-affinity forbids it. All are taken to be where the snapshot has them.
    pub fn rivals(&mut self, pods: &[PodId], counts: impl Fn(PodId) -> bool) -> Vec<Option<Rival>> {
        let snapshot = &*self.snapshot;
        let mut found = Vec::with_capacity(pods.len());
        // The wide domains in which a term matches nobody, which would be gone through for each pod.
        let mut clear = HashSet::default();
        for alike in pods.chunk_by(|a, b| snapshot.row(*a).group == snapshot.row(*b).group) {
            let terms = snapshot.template(alike[0]).pod_rules.required(true);
            let searches = Vec::from_iter(terms.map(|term| {
                (
                    Search::new(snapshot, term),
                    self.sets.domains(snapshot, &term.topology_key),
                )
            }));
            found.extend(alike.iter().map(|&pod| {
                let node = snapshot.row(pod).node?;
                searches.iter().find_map(|(search, domains)| {
                    let place =
                        (domains.around(node).len() > 1).then(|| (search.term, domains.of(node)));
                    if place.is_some_and(|place| clear.contains(&place)) {
                        return None;
                    }
                    let rival = search.find(node, domains, |other| {
                        other != pod && snapshot.row(other).is_live() && counts(other)
                    });
                    if rival.is_none()
                        && place.is_some()
                        && !search.matches(snapshot.row(pod).group)
                    {
                        clear.extend(place);
                    }
                    Some(Rival {
                        pod: rival?,
                        topology_key: search.term.topology_key.clone(),
                    })
                })
            }));
        }
        found
    }
}
