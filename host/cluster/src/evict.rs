//! One request to the Eviction API, and what its answer means.

use std::time::Duration;

use reseat_engine::{object::Pod, plan::Entry};
use serde_json::{Value, json};

use serde::de::IgnoredAny;
use tracing::Instrument;

use crate::{
    Failure, Halt, Permit, WriteError, Writer,
    request::{Endpoint, dry_run},
};

/// Upstream's name, which admission policies and audit rules match on.
pub(crate) const REQUESTER: &str = "sigs.k8s.io/descheduler";
/// On each of reseat's own evictions, which its webhook lets through.
pub const OWN: &str = "reseat.dev/eviction";
/// KubeVirt's webhook has no other sign than these words.
const MIGRATION_STARTED: &str = "Eviction triggered evacuation";

/// What the answer to an eviction says of the pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// It is terminating.
    Evicted,
    /// The request has started a migration, which will end it.
    Migrating,
    /// It had gone, or its name is another pod's by now.
    Gone(Failure),
    /// It may not go just now, as when its budget is spent.
    Declined(Failure),
    /// It stays because the request was turned down, as for lack of a permission.
    Rejected(Failure),
    /// It may go or stay.
    Unconfirmed(Failure),
}

/// How evictions are sent.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// `None` for each pod's own.
    pub grace_period_seconds: Option<i64>,
    /// Whether the EvictionsInBackground feature is on.
    pub in_background: bool,
    /// For the answer.
    pub timeout: Duration,
}

impl Reply {
    /// The failure behind any answer but success.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Evicted | Self::Migrating => None,
            Self::Gone(failure)
            | Self::Declined(failure)
            | Self::Rejected(failure)
            | Self::Unconfirmed(failure) => Some(failure),
        }
    }

    /// Whether the request has made the pod go, or may have.
    pub fn may_go(&self) -> bool {
        matches!(self, Self::Evicted | Self::Migrating | Self::Unconfirmed(_))
    }

    /// The same for a dry run, which leaves no doubt that the pod stays.
    pub fn of_dry_run(self) -> Self {
        match self {
            Self::Unconfirmed(failure) => Self::Rejected(failure),
            reply => reply,
        }
    }

    /// What an answer other than success says. `may_migrate` is true if an eviction may have started a migration.
    pub fn of(failure: Failure, may_migrate: bool) -> Self {
        let migrates = matches!(&failure, Failure::Status { message, .. } if message.contains(MIGRATION_STARTED));
        match failure.code() {
            Some(429) if migrates && may_migrate => Self::Migrating,
            // Without the feature this is an error, but a migration has started all the same.
            Some(429) if migrates => Self::Unconfirmed(failure),
            Some(429) => Self::Declined(failure),
            Some(403) if failure.has_cause("NamespaceTerminating") => Self::Declined(failure),
            Some(404 | 409) => Self::Gone(failure),
            Some(400..=407 | 410..=499) => Self::Rejected(failure),
            _ => Self::Unconfirmed(failure),
        }
    }
}

fn body(pod: &Pod, entry: &Entry<'_>, grace_period_seconds: Option<i64>) -> Value {
    let reason = format!(
        "triggered by {}/{}: {}",
        entry.profile, entry.strategy, entry.reason
    );
    json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {
            "namespace": entry.namespace,
            "name": entry.name,
            "annotations": {"reason": reason, "requested-by": REQUESTER, OWN: "true"},
        },
        // The UID spares a new pod that has taken the name.
        "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_period_seconds},
    })
}

/// Asks whether the eviction would succeed once a replacement is Ready, and evicts nothing.
/// `None` if it would: a spent budget gets room from that replacement.
pub async fn try_out(writer: &Writer, pod: &Pod, entry: &Entry<'_>) -> Result<Option<Reply>, Halt> {
    let mut body = body(pod, entry, None);
    body["deleteOptions"]["dryRun"] = json!(["All"]);
    let pods = Endpoint::new("v1", "pods", Some(entry.namespace));
    let tried = async {
        writer
            .write::<IgnoredAny>(dry_run(pods.evict(entry.name, &body)?)?)
            .await
    };
    match tried.await {
        Ok(_) => Ok(None),
        Err(WriteError::Halted(halt)) => Err(halt),
        Err(WriteError::Failed(failure)) if failure.has_cause("DisruptionBudget") => Ok(None),
        Err(WriteError::Failed(failure)) => Ok(Some(Reply::of(failure, false).of_dry_run())),
    }
}

/// Sends once. If the server throttles, the caller waits and makes its own checks again.
pub async fn send(
    permit: Permit<'_>,
    pod: &Pod,
    entry: &Entry<'_>,
    options: Options,
) -> Result<Reply, Halt> {
    let pods = Endpoint::new("v1", "pods", Some(entry.namespace));
    let request = match pods.evict(entry.name, &body(pod, entry, options.grace_period_seconds)) {
        Ok(request) => request,
        Err(failure) => return Ok(Reply::Rejected(failure)),
    };
    let span = tracing::info_span!("EvictPod", pod = %pod.key(), reason = entry.reason);
    match permit.send(request, options.timeout).instrument(span).await {
        Ok(_) => Ok(Reply::Evicted),
        Err(WriteError::Halted(halt)) => Err(halt),
        Err(WriteError::Failed(failure)) => {
            Ok(Reply::of(failure, options.in_background && pod.migrates()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: u16, message: &str) -> Failure {
        Failure::Status {
            code,
            message: message.into(),
            causes: Vec::new(),
            wait: None,
        }
    }

    #[test]
    fn each_status_says_what_became_of_the_pod() {
        let meanings = [
            (&[401, 403, 422][..], Reply::Rejected as fn(_) -> _),
            (&[404, 409], Reply::Gone),
            (&[429], Reply::Declined),
            (&[408, 500, 504], Reply::Unconfirmed),
        ];
        for (codes, meaning) in meanings {
            for code in codes {
                assert_eq!(
                    Reply::of(failure(*code, "no"), true),
                    meaning(failure(*code, "no"))
                );
            }
        }
    }

    #[test]
    fn a_migration_keeps_its_slot_even_with_the_feature_off() {
        let failure = failure(429, "Eviction triggered evacuation of VMI a/b");
        assert_eq!(Reply::of(failure.clone(), true), Reply::Migrating);
        assert!(matches!(Reply::of(failure, false), Reply::Unconfirmed(_)));
    }
}
