//! RemovePodsViolatingInterPodAntiAffinity: separates pods that must not share a domain.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use reseat_sdk::{
    AffinityTerm, Cluster, Domain, Node, Plan, Pod, PodSet, Pods, Result, Rule, Strategy, Topology,
    Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct AntiAffinity {}

/// A node without the topology label is a domain of its own, as upstream has it.
type Place = std::result::Result<Domain, Node>;

/// Where the pods that one term matches are.
struct Crowd {
    key: String,
    topology: Rc<Topology>,
    by_place: BTreeMap<Place, Vec<Pod>>,
    size: usize,
}

impl Crowd {
    fn new(cluster: &Cluster, term: &AffinityTerm, in_scope: &PodSet) -> Self {
        let mut crowd = Self {
            key: term.topology_key.clone(),
            topology: cluster.topology(&term.topology_key),
            by_place: BTreeMap::new(),
            size: 0,
        };
        for pod in term
            .pods()
            .iter()
            .filter(|pod| pod.is_live() && in_scope.contains(*pod))
        {
            crowd.size += 1;
            if let Some(node) = pod.node() {
                crowd
                    .by_place
                    .entry(crowd.place(node))
                    .or_default()
                    .push(pod);
            }
        }
        crowd
    }

    fn place(&self, node: Node) -> Place {
        self.topology.domain(node).ok_or(node)
    }

    /// Another pod in the same place that is still there. Those that have gone are dropped as they are met.
    fn rival(&mut self, pod: Pod, gone: &BTreeSet<Pod>) -> Option<Pod> {
        let others = self.by_place.get_mut(&self.place(pod.node()?))?;
        while let Some(at) = others.iter().rposition(|other| *other != pod) {
            if !gone.contains(&others[at]) {
                return Some(others[at]);
            }
            others.remove(at);
        }
        None
    }
}

/// A crowd of more pods is kept even without a violation, as many templates may share its term.
const WORTH_KEEPING: usize = 32;

/// The pods that have a rival, each with the crowds that it has one in.
fn violators(cluster: &Cluster, crowds: &mut Vec<Crowd>) -> BTreeMap<Pod, Vec<usize>> {
    let pods = cluster.pods();
    let in_scope = pods.to_set();
    let mut pods: Vec<_> = pods
        .with_rule(Rule::RequiredPodAntiAffinity)
        .iter()
        .filter(|pod| !pod.is_finished())
        .collect();
    pods.sort_by_key(|pod| pod.group());
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let mut by_term = BTreeMap::new();
    let nobody = BTreeSet::new();
    for alike in pods.chunk_by(|a, b| a.group() == b.group()) {
        for term in alike[0]
            .affinity_terms()
            .into_iter()
            .filter(|term| term.repels && term.weight.is_none())
        {
            let known = by_term.get(&term).copied();
            let at = known.unwrap_or_else(|| {
                crowds.push(Crowd::new(cluster, &term, &in_scope));
                crowds.len() - 1
            });
            let crowded: Vec<_> = alike
                .iter()
                .filter(|pod| crowds[at].rival(**pod, &nobody).is_some())
                .collect();
            if known.is_none() && crowded.is_empty() && crowds[at].size <= WORTH_KEEPING {
                crowds.pop();
                continue;
            }
            by_term.insert(term, at);
            for pod in crowded {
                found.entry(*pod).or_default().push(at);
            }
        }
    }
    found
}

impl Strategy for AntiAffinity {
    const NAME: &str = "RemovePodsViolatingInterPodAntiAffinity";
    const SUMMARY: &str = "Separates pods whose required anti-affinity is violated";

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let mut crowds = Vec::new();
        let mut gone = BTreeSet::new();
        let violators = violators(cluster, &mut crowds);
        for pod in Pods::from_iter(violators.keys().copied())
            .cheapest_first()
            .iter()
        {
            let Some((at, rival)) = violators[&pod]
                .iter()
                .find_map(|at| Some((*at, crowds[*at].rival(pod, &gone)?)))
            else {
                continue;
            };
            let reason = format!(
                "shares its {} with {}/{}, against its anti-affinity",
                crowds[at].key,
                rival.namespace().name(),
                rival.name()
            );
            if plan.move_away(pod, reason) == Verdict::Accepted {
                gone.insert(pod);
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(AntiAffinity);
