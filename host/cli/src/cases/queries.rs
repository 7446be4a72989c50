//! Prometheus' answers as a case writes them.

use std::collections::BTreeMap;

use reseat_engine::{
    base::{problem::Problems, schema},
    snapshot::{QueryAnswer, Sample},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Each node's value by its name, or a list of samples with any labels.
#[derive(Deserialize, JsonSchema)]
pub struct Answer(#[schemars(extend("type" = ["object", "array"]))] Value);

#[derive(Deserialize, JsonSchema)]
struct Labelled {
    #[serde(default)]
    labels: BTreeMap<String, String>,
    value: f64,
}

fn checked<T: JsonSchema + serde::de::DeserializeOwned + Default>(
    mut written: Value,
    at: &str,
    problems: &mut Problems,
) -> T {
    schema::check_strictly(&mut written, &schema::of::<T>(), at, problems);
    schema::decode(&written, at, problems).unwrap_or_default()
}

impl Answer {
    pub fn read(&self, at: &str, problems: &mut Problems) -> QueryAnswer {
        let written: Vec<Labelled> = if self.0.is_array() {
            checked(self.0.clone(), at, problems)
        } else {
            let by_node: BTreeMap<String, f64> = checked(self.0.clone(), at, problems);
            Vec::from_iter(by_node.into_iter().map(|(node, value)| Labelled {
                labels: [("instance".into(), node)].into(),
                value,
            }))
        };
        let mut samples = Vec::from_iter(written.into_iter().map(|sample| Sample {
            labels: sample.labels,
            value: sample.value.to_string(),
        }));
        samples.sort_by(|a, b| a.labels.cmp(&b.labels));
        QueryAnswer::Samples(samples)
    }
}
