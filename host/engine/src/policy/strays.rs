//! What to make of a key outside `args` that the policy's format does not have.
//!
//! Upstream ignores such keys, so people evict from namespaces that they believe excluded.

use std::sync::LazyLock;

use serde_json::Value;

use super::{evictor, v1alpha2::DeschedulerPolicy};
use crate::base::{
    schema::{self, Ruling, Stray},
    text::near_miss,
};

pub(super) static POLICY_SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<DeschedulerPolicy>);
pub(super) static EVICTOR_SCHEMA: LazyLock<Value> =
    LazyLock::new(schema::of::<evictor::EvictorArgs>);

/// `format` is the document's own schema; `plugins` has each plugin's name and argument schema.
pub(super) fn rule(stray: &Stray<'_>, format: &Value, plugins: &[(&str, &Value)]) -> Ruling {
    if stray.parent.starts_with("reseat") {
        return Ruling::Refuse;
    }
    if stray.is_empty || stray.key == "metadata" || stray.key.starts_with("x-") {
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
                "to a descheduler/v1alpha1 policy; `reseat render` converts one".into(),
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
