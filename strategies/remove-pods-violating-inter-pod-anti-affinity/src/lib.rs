//! RemovePodsViolatingInterPodAntiAffinity: separates pods that must not share a domain.

use reseat_sdk::{Cluster, Plan, Result, Rule, Strategy, Trait};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct AntiAffinity {}

impl Strategy for AntiAffinity {
    const NAME: &str = "RemovePodsViolatingInterPodAntiAffinity";
    const SUMMARY: &str = "Separates pods whose required anti-affinity is violated";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone, Trait::IgnoresFit];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let violators = cluster
            .pods()
            .with_rule(Rule::RequiredPodAntiAffinity)
            .with_rival();
        for pod in violators
            .cheapest_first()
            .iter()
            .filter(|pod| !pod.is_finished())
        {
            // Its rivals may have been planned since.
            if let Some((rival, key)) = pod.rival() {
                let (namespace, name) = (rival.namespace().name(), rival.name());
                plan.move_away(
                    pod,
                    format!("shares its {key} with {namespace}/{name}, against its anti-affinity"),
                );
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(AntiAffinity);
