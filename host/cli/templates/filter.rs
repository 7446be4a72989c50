use reseat_sdk::{Cluster, Filter, Objections, Pods, Result, Stage};
use schemars::JsonSchema;
use serde::Deserialize;

/// The fields are the plugin's `args` in a policy.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Pods with this label stay.
    label: String,
}

impl Filter for Args {
    const NAME: &str = "PLUGIN_NAME";
    const SUMMARY: &str = "Spares labelled pods";

    fn screen(&self, _: &Cluster, _: Stage, pods: &Pods, objections: &mut Objections) -> Result {
        for (pod, value) in pods.labelled(&self.label) {
            objections.keep(pod, format!("it has the label {}={value}", self.label));
        }
        Ok(())
    }
}

reseat_sdk::filter!(Args);
