use reseat_sdk::{Cluster, Plan, Result, Setup, Strategy, span};
use schemars::JsonSchema;
use serde::Deserialize;

/// The fields are the plugin's `args` in a policy.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// Only pods with this label are renewed.
    label: String,
    /// How old they may get.
    max_age_hours: u32,
}

impl Strategy for Args {
    const NAME: &str = "PLUGIN_NAME";
    const SUMMARY: &str = "Renews labelled pods that have been up too long";

    fn configure(&self, setup: &mut Setup) {
        if self.max_age_hours == 0 {
            setup.refuse("maxAgeHours", "every pod would be too old", "use 1 or more");
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let limit = i64::from(self.max_age_hours) * 3600;
        for (pod, _) in cluster.pods().labelled(&self.label) {
            if pod.age() > limit {
                plan.renew(
                    pod,
                    format!("up for {}, limit {}", span(pod.age()), span(limit)),
                );
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(Args);
