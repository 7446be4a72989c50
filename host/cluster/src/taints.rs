//! Writes taints: the soft ones of the KubeVirt profile, and reseat's own.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::StreamExt;
use reseat_engine::{
    object::Handover,
    policy::operator::soft_taints::{EFFECT, KEYS},
    snapshot::{NodeId, Snapshot},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Failure, WriteError, Writer,
    request::{Endpoint, rule},
};

const AT_ONCE: usize = 20;
const MAX_CONFLICTS: usize = 5;

/// Why a soft taint was not written.
#[derive(Debug, thiserror::Error)]
pub enum TaintUnwritten {
    /// A permission is missing.
    #[error(
        "may not change nodes, so there are no soft taints; {}",
        rights_needed()
    )]
    Forbidden,
    /// A request has failed.
    #[error("a soft taint was not written: {0}")]
    Failed(Failure),
}

/// Gives each node the first so many soft taints and no other. Returns the first failure.
pub async fn apply(
    writer: &Writer,
    snapshot: &Snapshot,
    changes: &[(NodeId, usize)],
) -> Result<(), TaintUnwritten> {
    let patches = Vec::from_iter(
        changes
            .iter()
            .map(|(node, wanted)| set(writer, &snapshot.node(*node).name, *wanted)),
    );
    let results: Vec<_> = futures::stream::iter(patches)
        .buffered(AT_ONCE)
        .collect()
        .await;
    for result in results {
        let Err(WriteError::Failed(failure)) = result else {
            continue;
        };
        match failure.code() {
            // A conflict is someone else's edit, and the next cycle starts from that.
            Some(404 | 409) => {}
            Some(403) => return Err(TaintUnwritten::Forbidden),
            _ => return Err(TaintUnwritten::Failed(failure)),
        }
    }
    Ok(())
}

async fn set(writer: &Writer, name: &str, wanted: usize) -> Result<(), WriteError> {
    let is_soft =
        |taint: &Value| taint["effect"] == EFFECT && KEYS.iter().any(|key| taint["key"] == *key);
    let taints = KEYS
        .iter()
        .take(wanted)
        .map(|key| json!({"key": key, "value": "true", "effect": EFFECT}));
    replace(writer, name, is_soft, taints.collect()).await
}

/// The error, with what to grant if a right may be missing.
pub fn explain(error: &WriteError) -> String {
    match error.code() {
        Some(403) => format!("{error}; {}", rights_needed()),
        _ => error.to_string(),
    }
}

fn rights_needed() -> String {
    rule("", "nodes", "get, patch")
}

/// Sets reseat's own taint on a node, or with `None` lifts it.
pub async fn hand_over(
    writer: &Writer,
    name: &str,
    handover: Option<Handover>,
) -> Result<(), WriteError> {
    let taint = handover.map(
        |handover| json!({"key": Handover::KEY, "value": handover.value(), "effect": "NoSchedule"}),
    );
    let attempt = || {
        replace(
            writer,
            name,
            |taint| taint["key"] == Handover::KEY,
            Vec::from_iter(taint.clone()),
        )
    };
    // The kubelet's own updates are the usual conflict.
    let attempts = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(MAX_CONFLICTS);
    attempt
        .retry(attempts)
        .when(|error| error.code() == Some(409))
        .await
}

/// Taints are one list without keys, so the patch names the version that it was made from.
async fn replace(
    writer: &Writer,
    name: &str,
    is_own: impl Fn(&Value) -> bool,
    own: Vec<Value>,
) -> Result<(), WriteError> {
    let nodes = Endpoint::new("v1", "nodes", None);
    let node: Value = writer.read(nodes.get(name)?).await?;
    let others = node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|taint| !is_own(taint));
    let taints: Vec<_> = others.cloned().chain(own).collect();
    let patch = json!({"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}});
    writer
        .write::<IgnoredAny>(nodes.merge_patch(name, &patch)?)
        .await
        .map(drop)
}
