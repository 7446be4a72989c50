//! Small policies.

use super::{Value, json, with};

pub fn profile(name: &str, point: &str, plugin: &str, args: Value, evictor: Value) -> Value {
    json!({"name": name, "pluginConfig": [{"name": "DefaultEvictor", "args": evictor}, {"name": plugin, "args": args}], "plugins": {point: {"enabled": [plugin]}}})
}

pub fn policy(profiles: &[Value], top: Value) -> Value {
    with(
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": profiles}),
        top,
    )
}

pub fn lifetime(seconds: u32, evictor: Value) -> Value {
    profile(
        "age",
        "deschedule",
        "PodLifeTime",
        json!({"maxPodLifeTimeSeconds": seconds}),
        evictor,
    )
}

/// Evicts every pod that is older than a day.
pub fn evict_old(top: Value) -> Value {
    policy(&[lifetime(86_400, json!({}))], top)
}

pub fn relieve() -> Value {
    profile(
        "load",
        "balance",
        "LowNodeUtilization",
        json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}),
        json!({"nodeFit": true}),
    )
}
