//! Moves a pod whose preferred anti-affinity is violated, if some node violates it less.

use std::collections::BTreeMap;

use reseat_sdk::{Cluster, Node, Plan, Point, Result, Rule, Strategy};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PreferredAntiAffinity {
    /// Terms with a lower weight are ignored.
    #[serde(default)]
    min_weight: i32,
}

impl Strategy for PreferredAntiAffinity {
    const NAME: &str = "PreferredAntiAffinity";
    const SUMMARY: &str = "Moves pods whose preferred anti-affinity is violated";
    const POINT: Point = Point::Balance;

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let nodes = cluster.nodes();
        for pod in cluster
            .pods()
            .with_rule(Rule::PreferredPodAntiAffinity)
            .cheapest_first()
            .iter()
            .filter(|pod| pod.is_live())
        {
            // For each term, its weight times the other pods in each domain. Planned pods count where they will land.
            let terms = pod
                .affinity_terms()
                .into_iter()
                .filter(|term| term.repels && term.weight >= Some(self.min_weight));
            let costs = Vec::from_iter(terms.map(|term| {
                let topology = cluster.topology(&term.topology_key);
                let mut by_domain = BTreeMap::<_, i32>::new();
                for domain in term
                    .pods()
                    .iter()
                    .filter(|other| *other != pod && other.is_live())
                    .filter_map(|other| topology.domain(other.node()?))
                {
                    *by_domain.entry(domain).or_default() += term.weight.unwrap_or(0);
                }
                (topology, by_domain)
            }));
            let cost = |node: Node| {
                costs
                    .iter()
                    .filter_map(|(topology, by_domain)| by_domain.get(&topology.domain(node)?))
                    .sum::<i32>()
            };
            if let Some(here) = pod.node().map(cost).filter(|here| *here > 0) {
                let targets = pod.some_that_fit(nodes.iter().filter(|node| cost(*node) < here));
                plan.move_if_fits(
                    pod,
                    &targets,
                    format!("its preferred anti-affinity is violated with weight {here}"),
                );
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(PreferredAntiAffinity);
