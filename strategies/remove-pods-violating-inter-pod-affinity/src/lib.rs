//! RemovePodsViolatingInterPodAffinity: takes a pod to those that it must run beside.

use reseat_sdk::{Cluster, Node, Plan, Result, Rule, Strategy, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Affinity {}

impl Strategy for Affinity {
    const NAME: &str = "RemovePodsViolatingInterPodAffinity";
    const SUMMARY: &str = "Moves pods whose required pod affinity is violated to where it is met";

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let pods = cluster.pods().with_rule(Rule::RequiredPodAffinity);
        for mut company in
            reseat_affinity::companies(cluster, &pods, |term| !term.repels && term.weight.is_none())
        {
            for pod in std::mem::take(&mut company.pods) {
                let unmet = |node: Node| {
                    company
                        .crowds
                        .iter()
                        .find(|crowd| crowd.others(pod, node) == 0)
                };
                let Some(crowd) = pod.node().and_then(unmet) else {
                    continue;
                };
                let targets = pod.some_that_fit(company.nodes_where(|node| unmet(node).is_none()));
                // Its companions are nowhere. It may be the first of its kind, as the scheduler allows.
                if targets.is_empty() {
                    continue;
                }
                let reason = format!(
                    "no pod that its affinity asks for shares its {}",
                    crowd.topology_key
                );
                if plan.move_if_fits(pod, &targets, reason) == Verdict::Accepted {
                    company.moved(pod);
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(Affinity);
