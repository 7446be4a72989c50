//! RemovePodsMatching: evicts the pods for which an expression holds.

use reseat_rules::{Judge, Rule};
use reseat_sdk::{Cluster, Plan, Pods, Result, Setup, Strategy};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct RemoveMatching {
    /// CEL over `pod`, its `node` and `now`. A pod goes if it is true, and stays if it fails.
    expression: String,
    /// What the plan and the events say. Default: the expression.
    reason: Option<String>,
    /// CEL over `node`, `pod` and `now`: where the pod should go. One that is there already, or fits none of them, stays.
    destination: Option<String>,
}

impl RemoveMatching {
    fn matching(judge: &Judge, cluster: &Cluster) -> Pods {
        let mut failures = 0;
        let mut first_failure = None;
        let pods = cluster.pods();
        let matching = judge
            .verdicts(&pods)
            .filter_map(|(pod, verdict)| match verdict {
                Ok(holds) => holds.then_some(pod),
                Err(cause) => {
                    failures += 1;
                    first_failure.get_or_insert((pod, cause));
                    None
                }
            });
        let matching: Pods = matching.collect();
        if let Some((pod, cause)) = first_failure {
            cluster.note(format!(
                "kept {failures} of {} pods because the expression failed on them, such as {}/{}: {cause}",
                pods.len(),
                pod.namespace().name(),
                pod.name()
            ));
        } else if matching.is_empty() {
            cluster.note("the expression holds for no pod");
        }
        matching
    }
}

impl Strategy for RemoveMatching {
    const NAME: &str = "RemovePodsMatching";
    const SUMMARY: &str = "Evicts the pods for which a CEL expression holds";

    fn configure(&self, setup: &mut Setup) {
        Rule::configure("expression", &self.expression, setup);
        if let Some(destination) = &self.destination {
            Rule::configure("destination", destination, setup);
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let judge = Judge::new(&self.expression, cluster)?;
        let destination = self
            .destination
            .as_ref()
            .map(|source| Judge::new(source, cluster));
        let mut destination = destination.transpose()?;
        let one_line = Vec::from_iter(self.expression.split_whitespace()).join(" ");
        let reason = self.reason.clone().unwrap_or(format!("matches {one_line}"));

        for pod in Self::matching(&judge, cluster).cheapest_first().iter() {
            if plan.is_full() {
                break;
            }
            if let Some(destination) = &mut destination {
                let targets = destination.matching_nodes(cluster, pod);
                if !targets.iter().any(|node| Some(node) == pod.node()) {
                    plan.move_if_fits(pod, &pod.some_that_fit(targets.iter()), &reason);
                }
            } else if judge.rule().reads_node() {
                plan.move_away(pod, &reason);
            } else {
                plan.renew(pod, &reason);
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(RemoveMatching);
