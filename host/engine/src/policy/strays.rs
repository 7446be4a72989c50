//! What to make of a key outside `args` that the policy's format does not have.
//!
//! Upstream ignores such keys, so people evict from namespaces that they believe excluded.

use std::sync::LazyLock;

use serde_json::Value;

use super::{
    evictor::{self, EvictorArgs},
    v1alpha2::DeschedulerPolicy,
};
use crate::base::{
    schema::{self, Ruling, Stray},
    text::near_miss,
};

pub(super) static POLICY_SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<DeschedulerPolicy>);
pub(super) static EVICTOR_SCHEMA: LazyLock<Value> =
    LazyLock::new(schema::of::<evictor::EvictorArgs>);

/// The arguments of each of a profile's entries, with its plugin's name. DefaultEvictor always has one.
fn arguments(profile: &Value) -> Vec<(&str, &Value)> {
    let configs = profile["pluginConfig"].as_array().into_iter().flatten();
    let mut all = Vec::from_iter(
        configs.map(|config| (config["name"].as_str().unwrap_or_default(), &config["args"])),
    );
    if !all.iter().any(|(name, _)| *name == evictor::NAME) {
        all.push((evictor::NAME, &Value::Null));
    }
    all
}

/// For a plugin's argument that stands elsewhere: holds it against what `profiles` say in the right place.
/// `None` if that settles nothing.
pub(super) fn compare(
    stray: &Stray<'_>,
    profiles: &[Value],
    plugins: &[(&str, &Value)],
) -> Option<Ruling> {
    let mut verdicts = Vec::new();
    for (name, args) in profiles.iter().flat_map(arguments) {
        let takes_it = |schema: &Value| schema["properties"].get(stray.key).is_some();
        if name != evictor::NAME {
            if plugins
                .iter()
                .any(|(known, schema)| *known == name && takes_it(schema))
            {
                verdicts.push(args[stray.key] == *stray.value);
            }
        } else if let Some(switch) = EvictorArgs::switch(args, stray.key) {
            let agrees = *stray.value == switch.is_on;
            if let Some(place) = switch.in_protections
                && !agrees
            {
                let change = if switch.is_on { "without" } else { "with" };
                return Some(Ruling::Misplaced(format!(
                    "to the args of {name}, {change} {place}"
                )));
            }
            verdicts.push(agrees);
        } else if takes_it(&EVICTOR_SCHEMA) {
            verdicts.push(args[stray.key] == *stray.value);
        }
    }
    (!verdicts.is_empty() && !verdicts.contains(&false)).then_some(Ruling::Redundant)
}

/// `format` is the document's own schema; `plugins` has each plugin's name and argument schema.
pub(super) fn rule(stray: &Stray<'_>, format: &Value, plugins: &[(&str, &Value)]) -> Ruling {
    if stray.parent.starts_with("reseat") {
        return Ruling::Refuse;
    }
    if stray.value.is_null() || stray.key == "metadata" || stray.key.starts_with("x-") {
        return Ruling::Warn;
    }
    let has = |schema: &Value| {
        let keys = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|keys| keys.keys());
        near_miss(stray.key, keys.map(String::as_str)).is_some()
            || schema::home_of(schema, stray.key).is_some()
    };
    let takers: Vec<_> = [(evictor::NAME, &*EVICTOR_SCHEMA)]
        .iter()
        .chain(plugins)
        .filter(|(_, schema)| has(schema))
        .map(|(name, _)| *name)
        .collect();
    let is_v1alpha1 = format["properties"].get("strategies").is_some();
    match (schema::home_of(format, stray.key), &takers[..]) {
        (Some(home), _) if home.is_empty() && stray.parent.is_empty() => Ruling::Refuse,
        (Some(home), _) if home.is_empty() => Ruling::Misplaced("to the top level".into()),
        (Some(home), _) if is_v1alpha1 && home.starts_with("strategies.") => {
            Ruling::Misplaced("under the strategy, or its params".into())
        }
        (Some(home), []) => Ruling::Misplaced(format!("under {home}")),
        (_, [_, ..]) if is_v1alpha1 => {
            Ruling::Misplaced("under the strategy's params, or to a v1alpha2 policy".into())
        }
        (_, [only]) => Ruling::Misplaced(format!("under the args of {only} in pluginConfig")),
        _ if stray.key == "namespaces" => Ruling::Misplaced(
            "under the args of each plugin that it should bind, in pluginConfig; some call it evictableNamespaces".into(),
        ),
        (_, [_, _, ..]) => Ruling::Misplaced(
            "under the args of each plugin that it should bind, in pluginConfig".into(),
        ),
        (None, [])
            if [
                "strategies",
                "params",
                "thresholdPriority",
                "thresholdPriorityClassName",
            ]
            .contains(&stray.key) =>
        {
            Ruling::Misplaced(
                "to a policy with `apiVersion: descheduler/v1alpha1` and no profiles, which `reseat render` then converts".into(),
            )
        }
        (None, []) if plugins.iter().any(|(name, _)| *name == stray.key) => {
            Ruling::Misplaced("to an entry `- name: ...` in pluginConfig".into())
        }
        (None, []) => {
            let top = format["properties"]
                .as_object()
                .into_iter()
                .flat_map(|keys| keys.keys());
            if near_miss(stray.key, top.map(String::as_str)).is_some() {
                Ruling::Refuse
            } else {
                Ruling::Warn
            }
        }
    }
}
