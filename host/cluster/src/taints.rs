//! Writes the soft taints of the KubeVirt profile.

use futures::StreamExt;
use reseat_engine::{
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

/// Why a soft taint was not written.
#[derive(Debug, thiserror::Error)]
pub enum TaintUnwritten {
    /// A permission is missing.
    #[error(
        "may not change nodes, so there are no soft taints; {}",
        rule("", "nodes", "get, patch")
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
    let nodes = Endpoint::new("v1", "nodes", None);
    let node: Value = writer.read(nodes.get(name)?).await?;
    let is_soft =
        |taint: &Value| taint["effect"] == EFFECT && KEYS.iter().any(|key| taint["key"] == *key);
    let others = node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|taint| !is_soft(taint))
        .cloned();
    let taints: Vec<_> = others
        .chain(
            KEYS.iter()
                .take(wanted)
                .map(|key| json!({"key": key, "value": "true", "effect": EFFECT})),
        )
        .collect();
    let patch = json!({"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}});
    writer
        .write::<IgnoredAny>(nodes.merge_patch(name, &patch)?)
        .await
        .map(drop)
}
