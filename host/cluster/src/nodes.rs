//! Cordons a node, and asks whether one is being drained when a watch may lag.

use std::time::Duration;

use kube::core::params::ListParams;
use reseat_engine::object::{Encoded, Native, Object, Reducer, needs::Needs};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use crate::{Api, Failure, WriteError, Writer, request::Endpoint};

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// As `kubectl cordon`.
pub async fn cordon(writer: &Writer, name: &str) -> Result<(), WriteError> {
    let patch = json!({"spec": {"unschedulable": true}});
    let request = Endpoint::new("v1", "nodes", None).merge_patch(name, &patch)?;
    writer.write::<IgnoredAny>(request).await.map(drop)
}

/// Whether the node is being drained, or has gone. It asks outside the rate limit, since an eviction waits for it.
pub async fn is_being_drained(api: &Api, name: &str, limit: Duration) -> Result<bool, Failure> {
    // A list needs no right beyond the watch's.
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let request = Endpoint::new("v1", "nodes", None).list(&named)?;
    let reply = api.exchange(request, limit).await?;
    let list: List<'_> = serde_json::from_slice(&reply).map_err(Failure::unanswered)?;
    let reducer = Reducer::new(&Native::Node.kind(), &Needs::default());
    let Some((item, reducer)) = list.items.first().zip(reducer) else {
        return Ok(true);
    };
    let (_, reduced) = (reducer.reduce(Encoded::Json(item.get()))).map_err(Failure::unanswered)?;
    Ok(matches!(reduced.object, Some(Object::Node(node)) if node.is_being_drained()))
}
