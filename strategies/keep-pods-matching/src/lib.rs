//! KeepPodsMatching: protects the pods for which an expression holds.

use reseat_rules::{Judge, Rule};
use reseat_sdk::{Cluster, Filter, Objections, Pods, Result, Setup, Stage};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct KeepMatching {
    /// CEL over `pod`, its `node` and `now`. A pod stays if it is true, or if it fails.
    expression: String,
    /// What a refusal says. Default: the expression.
    reason: Option<String>,
}

impl Filter for KeepMatching {
    const NAME: &str = "KeepPodsMatching";
    const SUMMARY: &str = "Protects the pods for which a CEL expression holds";

    fn configure(&self, setup: &mut Setup) {
        Rule::configure("expression", &self.expression, setup);
    }

    fn screen(
        &self,
        cluster: &Cluster,
        _: Stage,
        pods: &Pods,
        objections: &mut Objections,
    ) -> Result {
        // Every kept pod carries a copy.
        const LONGEST_REASON: usize = 120;
        let one_line = Vec::from_iter(self.expression.split_whitespace()).join(" ");
        let reason = self
            .reason
            .clone()
            .unwrap_or(format!("it matches {one_line}"));
        let cut = |text: &str| String::from_iter(text.chars().take(LONGEST_REASON));
        let reason = cut(&reason);
        for (pod, verdict) in Judge::new(&self.expression, cluster)?.verdicts(pods) {
            match verdict {
                Ok(true) => objections.keep(pod, &reason),
                Ok(false) => {}
                Err(cause) => {
                    objections.keep(pod, cut(&format!("the expression failed on it: {cause}")))
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::filter!(KeepMatching);
