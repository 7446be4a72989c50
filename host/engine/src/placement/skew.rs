//! Finds the pods that are spread more unevenly than their own constraints allow.

use foldhash::HashMap;

use super::Placement;
use crate::{
    base::text::Text,
    object::{Rule, Spread},
    snapshot::PodId,
};

/// For fewer pods, counting again is cheaper than keeping the answer.
const FEWEST_REMEMBERED: usize = 16;

impl Placement {
    /// Keeps those with a constraint of one of these kinds whose fullest domain is more than `maxSkew`
    /// beyond its emptiest. Live pods count where the plan leaves them.
    pub fn keep_skewed(&mut self, pods: &mut Vec<PodId>, kinds: &[Text]) {
        let snapshot = self.snapshot.clone();
        // Each pod of a StatefulSet is a group of its own, and has the rules of the others.
        let mut known = HashMap::default();
        let mut last = None;
        pods.retain(|pod| {
            let (id, group) = (snapshot.row(*pod).group, snapshot.group(*pod));
            if !group.has(Rule::TopologySpread) {
                return false;
            }
            last.take_if(|(earlier, _)| *earlier != id);
            let (_, is_skewed) = *last.get_or_insert_with(|| {
                let rules = &group.template.pod_rules;
                let key = (group.namespace, rules, &group.template.node_rules);
                if let Some(is_skewed) = known.get(&key) {
                    return (id, *is_skewed);
                }
                let mut counted = 0;
                let is_skewed = (rules.spread.iter())
                    .filter(|spread| kinds.contains(&spread.when_unsatisfiable))
                    .any(|spread| self.is_skewed(*pod, spread, &mut counted));
                if counted >= FEWEST_REMEMBERED {
                    known.insert(key, is_skewed);
                }
                (id, is_skewed)
            });
            is_skewed
        });
    }

    fn is_skewed(&mut self, pod: PodId, spread: &Spread, counted: &mut usize) -> bool {
        let snapshot = &*self.snapshot;
        let groups = snapshot.counted_by(snapshot.group(pod).namespace, spread);
        let pods = groups.iter().flat_map(|group| snapshot.pods_of(*group));
        let live = pods.filter(|pod| snapshot.row(**pod).is_live());
        let nodes = Vec::from_iter(live.filter_map(|pod| self.occupancy.location(*pod)));
        *counted += nodes.len();
        if nodes.len() <= spread.max_skew as usize {
            return false;
        }
        let tainted = (snapshot.node_ids()).filter(|node| snapshot.node(*node).handover.is_some());
        let closed = match spread.honors_taints {
            true => self.handed_over.get_or_init(|| tainted.collect()).clone(),
            false => Vec::new(),
        };
        let template = snapshot.template(pod);
        let (rules, class) = (
            &template.pod_rules,
            self.sets.class(snapshot, &template.node_rules),
        );
        let topology =
            (self.neighbours).topology_of(snapshot, &mut self.sets, rules, spread, &class, closed);
        let mut domains = Vec::from_iter(nodes.iter().filter_map(|node| topology.domain(*node)));
        domains.sort_unstable();
        let counts = || domains.chunk_by(|a, b| a == b).map(<[_]>::len);
        let least = counts()
            .min()
            .filter(|_| counts().count() == topology.domain_count);
        counts().max().unwrap_or(0) - least.unwrap_or(0) > spread.max_skew as usize
    }
}
