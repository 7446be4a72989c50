//! The policy behind `reseat drain` and `reseat move`.

use serde_json::json;

use reseat_engine::{
    base::{problem::Problems, text::Text},
    policy::{API_VERSION, Draft, Moves},
};

/// Moves the pods off these nodes, and leaves no workload without a Ready pod.
pub fn evacuating(nodes: &[Text], moves: Moves) -> Result<Draft, Problems> {
    // As for kubectl, a pod's priority and its emptyDir are no reason to stay.
    let unprotected = ["SystemCriticalPods", "PodsWithLocalStorage"];
    let evictor = json!({"nodeFit": true, "podProtections": {"defaultDisabled": unprotected}});
    let profile = json!({
        "name": "drain",
        "pluginConfig": [{"name": "DefaultEvictor", "args": evictor}, {"name": "EvacuateNodes", "args": {"nodeNames": nodes}}],
        "plugins": {"deschedule": {"enabled": ["EvacuateNodes"]}},
    });
    let moves = json!({"steer": moves.steer, "surge": moves.surge, "surgeReplicaSets": moves.surge && moves.surge_replica_sets});
    let policy = json!({
        "apiVersion": API_VERSION, "kind": "DeschedulerPolicy", "profiles": [profile],
        "reseat": {"moves": moves, "minAvailable": 1, "maxUnavailable": "25%", "loopBreaker": {"enabled": false}},
    });
    Draft::among("the policy of a drain", vec![policy])
}
