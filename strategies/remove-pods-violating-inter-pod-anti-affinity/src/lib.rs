//! RemovePodsViolatingInterPodAntiAffinity: separates pods that must not share a domain.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use reseat_sdk::{AffinityTerm, Cluster, Domain, Node, Plan, Pod, PodSet, Result, Rule, Strategy, Topology, Verdict};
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
}

impl Crowd {
    fn new(cluster: &Cluster, term: &AffinityTerm, in_scope: &PodSet) -> Self {
        let mut crowd = Self {
            key: term.topology_key.clone(),
            topology: cluster.topology(&term.topology_key),
            by_place: BTreeMap::new(),
        };
        for pod in term.pods().iter().filter(|pod| pod.is_live() && in_scope.contains(*pod)) {
            pod.node().into_iter().for_each(|node| crowd.by_place.entry(crowd.place(node)).or_default().push(pod));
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

impl Strategy for AntiAffinity {
    const NAME: &str = "RemovePodsViolatingInterPodAntiAffinity";
    const SUMMARY: &str = "Separates pods whose required anti-affinity is violated";

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let pods = cluster.pods();
        let in_scope = pods.to_set();
        let mut pods: Vec<_> = pods
            .with_rule(Rule::RequiredPodAntiAffinity)
            .cheapest_first()
            .iter()
            .filter(|pod| !pod.is_finished())
            .collect();
        pods.sort_by_key(|pod| pod.node());
        let (mut crowds, mut by_term, mut by_group) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        let mut gone = BTreeSet::new();
        for pod in pods {
            let own: &Vec<usize> = by_group.entry(pod.group()).or_insert_with(|| {
                let terms = pod.affinity_terms().into_iter().filter(|term| term.repels && term.weight.is_none());
                Vec::from_iter(terms.map(|term| {
                    *by_term.entry(term).or_insert_with_key(|term| {
                        crowds.push(Crowd::new(cluster, term, &in_scope));
                        crowds.len() - 1
                    })
                }))
            });
            let Some((at, rival)) = own.iter().find_map(|at| Some((*at, crowds[*at].rival(pod, &gone)?))) else {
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
