//! The policy in a file of the chart's values.

use serde_json::{Value, json};

use super::v1alpha2;
use crate::base::problem::Problems;

pub const KEY: &str = "deschedulerPolicy";

/// Why Helm would install another policy than the one that is written.
fn gap(values: &Value) -> Option<&'static str> {
    let policy = &values[KEY];
    let has_drains = |settings: &Value| settings["drains"]["enabled"] == true;
    let moves = &policy["reseat"]["moves"];
    let drains_are_whole =
        has_drains(&policy["reseat"]) && moves["steer"].is_boolean() && moves["surge"].is_boolean();
    let is_set = |value: &Value| !matches!(value.as_str(), Some("")) && !value.is_null();
    let is_elsewhere =
        is_set(&values["existingConfigMap"]) || values["kubeDescheduler"]["enabled"] == true;
    let version = &values["deschedulerPolicyAPIVersion"];
    [
        (is_elsewhere, "the chart takes its policy from elsewhere"),
        (
            !policy["profiles"].is_array()
                || !(version.is_null() || version == v1alpha2::API_VERSION),
            "has no v1alpha2 profiles, so the chart completes it",
        ),
        (
            policy["reseat"].get("maxUnavailable").is_none(),
            "has no reseat.maxUnavailable, so the chart adds its own",
        ),
        (
            (has_drains(values) || has_drains(&policy["reseat"])) && !drains_are_whole,
            "the chart adds the settings that drains need",
        ),
        (
            policy.to_string().contains("{{"),
            "holds a template, which only Helm can fill in",
        ),
    ]
    .into_iter()
    .find_map(|(applies, gap)| applies.then_some(gap))
}

/// `None` if the document is not the chart's values.
pub fn policy(file: &str, values: &Value) -> Option<Result<Value, Problems>> {
    let mut policy = values[KEY].as_object()?.clone();
    if let Some(gap) = gap(values) {
        let fix = "pipe `helm template -f FILE` into `--policy -`";
        return Some(Err(Problems::one(file, KEY, gap, fix)));
    }
    policy.insert("apiVersion".into(), json!(v1alpha2::API_VERSION));
    policy.insert("kind".into(), json!("DeschedulerPolicy"));
    Some(Ok(policy.into()))
}
