//! RemovePodsViolatingPreferredAntiAffinity: parts pods that would rather be apart.

use reseat_sdk::{AffinityTerm, Cluster, Node, Plan, Point, Result, Rule, Strategy, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PreferredAntiAffinity {
    /// Terms with a lower weight are ignored.
    #[serde(default)]
    #[schemars(range(min = 0, max = 100))]
    min_weight: i32,
}

impl Strategy for PreferredAntiAffinity {
    const NAME: &str = "RemovePodsViolatingPreferredAntiAffinity";
    const SUMMARY: &str =
        "Moves pods whose preferred anti-affinity is violated to where it is violated less";
    const POINT: Point = Point::Balance;

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let pods = cluster.pods().with_rule(Rule::PreferredPodAntiAffinity);
        let matters = |term: &AffinityTerm| term.repels && term.weight >= Some(self.min_weight);
        for mut company in reseat_affinity::companies(cluster, &pods, matters) {
            for pod in std::mem::take(&mut company.pods) {
                let cost = |node: Node| {
                    company
                        .crowds
                        .iter()
                        .map(|crowd| crowd.weight * crowd.others(pod, node))
                        .sum::<i64>()
                };
                let Some(here) = pod.node().map(cost).filter(|here| *here > 0) else {
                    continue;
                };
                let free = company.nodes_where(|node| cost(node) == 0);
                let better = company.nodes_where(|node| (1..here).contains(&cost(node)));
                let targets = pod.some_that_fit(free.chain(better));
                let reason = format!("its preferred anti-affinity is violated with weight {here}");
                if !targets.is_empty()
                    && plan.move_if_fits(pod, &targets, reason) == Verdict::Accepted
                {
                    company.moved(pod);
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(PreferredAntiAffinity);
