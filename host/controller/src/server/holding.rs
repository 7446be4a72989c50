//! The validating webhook: has the sender of an eviction try again while the pod is being moved.

use std::sync::Arc;

use reseat_cluster::{evict::OWN, webhook::PROBE};
use reseat_engine::{base::text::one_line, eviction::Pass, object::Key};
use serde_json::{Value, json};

use crate::{Health, HeldEvictions, webhooks::Eviction};

/// The API server may cut a longer warning.
const LONGEST_WARNING: usize = 250;

/// The response to an AdmissionRequest for an Eviction, of `policy/v1` or `policy/v1beta1`.
pub async fn respond(held: &Arc<HeldEvictions>, health: &Health, request: &Value) -> Value {
    let (metadata, options) = (
        &request["object"]["metadata"],
        &request["object"]["deleteOptions"],
    );
    // `kubectl drain --dry-run=server` says so only in the options.
    let is_dry_run = request["dryRun"] == true || !options["dryRun"][0].is_null();
    if is_dry_run && metadata["annotations"][PROBE].is_string() {
        let details = json!({"causes": [{"reason": PROBE}]});
        return json!({"allowed": false, "status": {"code": 409, "message": "this is reseat's own probe", "details": details}});
    }
    let text = |key: &str| request[key].as_str().unwrap_or_default();
    let pod = Key::new(text("namespace"), text("name"));
    let answer = if is_dry_run {
        Err(Pass::DryRun)
    } else if metadata["annotations"][OWN].is_string() {
        Err(Pass::Own)
    } else {
        let eviction = Eviction {
            pod: pod.clone(),
            uid: options["preconditions"]["uid"].as_str(),
            user: request["userInfo"]["username"].as_str().unwrap_or_default(),
            grace_period_seconds: options["gracePeriodSeconds"].as_i64(),
        };
        held.answer(eviction).await
    };
    (health.metrics.drains).answered(answer.as_ref().map_or_else(Into::into, |_| "Held"));
    match answer {
        // Any other code ends a drain. With the delay, kubectl asks each second and prints less.
        Ok(message) => {
            let status = json!({"code": 429, "reason": "TooManyRequests", "message": message, "details": {"retryAfterSeconds": 1}});
            json!({"allowed": false, "status": status})
        }
        Err(pass) => {
            let warnings = Vec::from_iter(pass.warning().map(|why| {
                one_line(
                    &format!("reseat does not hold {pod}: {why}"),
                    LONGEST_WARNING,
                )
            }));
            json!({"allowed": true, "warnings": warnings})
        }
    }
}
