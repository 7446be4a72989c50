//! Writes the soft taints of the KubeVirt profile.

use futures::StreamExt;
use http::Method;
use reseat_engine::{
    policy::operator::soft_taints::{EFFECT, KEYS},
    snapshot::{NodeId, Snapshot},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Api, Failure,
    api::{rule, segment},
};

const AT_ONCE: usize = 20;

/// Gives each node the first so many soft taints and no other. Returns the first failure.
pub async fn apply(api: &Api, snapshot: &Snapshot, changes: &[(NodeId, usize)]) -> Result<(), String> {
    let patches = Vec::from_iter(changes.iter().map(|(node, wanted)| set(api, &snapshot.node(*node).name, *wanted)));
    let results: Vec<_> = futures::stream::iter(patches).buffered(AT_ONCE).collect().await;
    // A conflict is someone else's edit, and the next cycle starts from that.
    match results.into_iter().filter_map(Result::err).find(|failure| !matches!(failure.code(), Some(404 | 409))) {
        Some(failure) if failure.code() == Some(403) => {
            Err(format!("may not change nodes, so there are no soft taints; {}", rule("", "nodes", "get, patch")))
        }
        Some(failure) => Err(format!("a soft taint was not written: {failure}")),
        None => Ok(()),
    }
}

async fn set(api: &Api, name: &str, wanted: usize) -> Result<(), Failure> {
    let path = format!("/api/v1/nodes/{}", segment(name));
    let node: Value = api.get(&path).await?;
    let is_soft = |taint: &Value| taint["effect"] == EFFECT && KEYS.iter().any(|key| taint["key"] == *key);
    let others = node["spec"]["taints"].as_array().into_iter().flatten().filter(|taint| !is_soft(taint)).cloned();
    let taints: Vec<_> = others
        .chain(KEYS.iter().take(wanted).map(|key| json!({"key": key, "value": "true", "effect": EFFECT})))
        .collect();
    let patch =
        json!({"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}});
    api.write::<IgnoredAny>(Method::PATCH, &path, &patch).await.map(drop)
}
