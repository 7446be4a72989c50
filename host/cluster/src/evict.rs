//! One request to the Eviction API, and what its answer means for the slot.

use std::time::Duration;

use http::Method;
use reseat_engine::{
    object::{Pod, annotation},
    plan::Entry,
};
use serde_json::{Value, json};

use crate::{Api, Failure, api::segment};

/// Upstream's name, which admission policies and audit rules match on.
pub(crate) const REQUESTER: &str = "sigs.k8s.io/descheduler";

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Evicted,
    /// The request has started a migration, which will end the pod.
    InBackground,
    /// The pod was certainly not evicted, so its slot is free again.
    Refused(String),
    /// The pod may be gone, so it keeps its slot.
    Unknown(String),
}

fn body(pod: &Pod, entry: &Entry<'_>, grace_period_seconds: Option<i64>) -> Value {
    let reason = format!("triggered by {}/{}: {}", entry.profile, entry.strategy, entry.reason);
    json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": entry.namespace, "name": entry.name, "annotations": {"reason": reason, "requested-by": REQUESTER}},
        // The UID spares a new pod that has taken the name.
        "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_period_seconds},
    })
}

fn judge(failure: &Failure, may_migrate: bool) -> Outcome {
    match failure {
        Failure::Status { code: 429, message } if may_migrate && message.contains("Eviction triggered evacuation") => {
            Outcome::InBackground
        }
        // Without the feature this is an error, but a migration has started all the same.
        Failure::Status { code: 429, message } if message.contains("Eviction triggered evacuation") => {
            Outcome::Unknown(failure.to_string())
        }
        Failure::Status { code: 400..=407 | 409..=499, .. } => Outcome::Refused(failure.to_string()),
        _ => Outcome::Unknown(failure.to_string()),
    }
}

/// How evictions are sent.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub grace_period_seconds: Option<i64>,
    pub in_background: bool,
    pub timeout: Duration,
}

/// Sends at once and never again. The caller waits for [`Api::turn`] first, so that its last
/// checks are made after any wait.
pub async fn send(api: &Api, pod: &Pod, entry: &Entry<'_>, options: Options) -> Outcome {
    let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", segment(entry.namespace), segment(entry.name));
    let body = body(pod, entry, options.grace_period_seconds).to_string().into_bytes();
    match api.exchange(Method::POST, &path, body, options.timeout).await {
        Ok(_) => Outcome::Evicted,
        Err(failure) => judge(&failure, options.in_background && pod.has(annotation::REQUEST_EVICT_ONLY)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_definite_refusal_frees_the_slot() {
        for (code, frees) in
            [(403, true), (404, true), (409, true), (429, true), (408, false), (500, false), (504, false)]
        {
            let outcome = judge(&Failure::Status { code, message: "no".into() }, true);
            assert_eq!(matches!(outcome, Outcome::Refused(_)), frees, "{code}");
        }
    }

    #[test]
    fn a_migration_keeps_its_slot_even_with_the_feature_off() {
        let failure = Failure::Status { code: 429, message: "Eviction triggered evacuation of VMI a/b".into() };
        assert_eq!(judge(&failure, true), Outcome::InBackground);
        assert!(matches!(judge(&failure, false), Outcome::Unknown(_)));
    }
}
