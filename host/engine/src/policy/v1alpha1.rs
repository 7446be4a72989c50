//! Converts a `descheduler/v1alpha1` policy: each enabled strategy becomes a profile.

use serde_json::{Map, Value, json};

use super::{
    evictor, strays,
    v1alpha1_params::{STRATEGIES, Strategy, sort_params},
    v1alpha2,
};
use crate::base::{
    problem::Problems,
    schema::{self, Ruling, Stray},
};

pub const API_VERSION: &str = "descheduler/v1alpha1";

const EVICTOR_FLAGS: [&str; 5] = [
    "evictFailedBarePods",
    "evictLocalStoragePods",
    "evictSystemCriticalPods",
    "evictDaemonSetPods",
    "ignorePvcPods",
];
/// Checked after the conversion, where they have the same path.
const SHARED_KEYS: [&str; 5] = [
    "nodeSelector",
    "maxNoOfPodsToEvictPerNode",
    "maxNoOfPodsToEvictPerNamespace",
    "maxNoOfPodsToEvictTotal",
    "reseat",
];

fn object(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let properties: Map<_, _> = properties
        .into_iter()
        .map(|(key, schema)| (key.to_owned(), schema))
        .collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn schema() -> Value {
    let typed = |name: &str| json!({"type": name});
    let strategies = STRATEGIES.iter().map(|strategy| {
        let common = [
            ("namespaces", json!({})),
            ("thresholdPriority", typed("integer")),
            ("thresholdPriorityClassName", typed("string")),
            ("nodeFit", typed("boolean")),
        ];
        let direct = strategy.direct.iter().map(|key| {
            (
                *key,
                if *key == "includeSoftConstraints" {
                    typed("boolean")
                } else {
                    json!({})
                },
            )
        });
        let params = object(
            common
                .into_iter()
                .chain(direct)
                .chain(strategy.block.map(|block| (block.key, typed("object")))),
        );
        (
            strategy.name,
            object([
                ("enabled", typed("boolean")),
                ("weight", typed("integer")),
                ("params", params),
            ]),
        )
    });
    let passed = ["apiVersion", "kind"]
        .into_iter()
        .chain(SHARED_KEYS)
        .map(|key| (key, json!({})));
    object(
        passed
            .chain(EVICTOR_FLAGS.map(|key| (key, typed("boolean"))))
            .chain([("strategies", object(strategies))]),
    )
}

/// The v1alpha2 document, and for each of its `args` the path that it came from.
pub(super) fn convert(mut old: Value, problems: &mut Problems) -> (Value, Vec<(String, String)>) {
    let schema = schema();
    sort_params(&mut old, problems);
    let rule = |stray: &Stray<'_>| match stray.parent {
        parent if parent.ends_with(".params") && stray.value.is_null() => Ruling::Warn,
        parent if parent == "strategies" || parent.ends_with(".params") => Ruling::Refuse,
        _ => match strays::rule(stray, &schema, &[]) {
            Ruling::Warn
                if !stray.value.is_null()
                    && schema::home_of(&strays::POLICY_SCHEMA, stray.key).is_some() =>
            {
                Ruling::Misplaced(format!(
                    "to a {} policy; `reseat render` converts this one",
                    v1alpha2::API_VERSION
                ))
            }
            ruling => ruling,
        },
    };
    schema::check(&mut old, &schema, "", &rule, problems);
    let pick = |keys: &[&str]| {
        Map::from_iter(
            keys.iter()
                .filter_map(|key| Some(((*key).to_owned(), old.get(key)?.clone()))),
        )
    };
    let mut profiles = Vec::new();
    let mut origins = Vec::new();
    for strategy in STRATEGIES
        .iter()
        .filter(|strategy| old["strategies"][strategy.name]["enabled"] == true)
    {
        let params = &old["strategies"][strategy.name]["params"];
        let at = format!("strategies.{}.params", strategy.name);
        let mut evictor_args = pick(&EVICTOR_FLAGS);
        // Upstream never checked fit for PodLifeTime in this version.
        if params["nodeFit"] == true && strategy.name != "PodLifeTime" {
            evictor_args.insert("nodeFit".into(), true.into());
        } else if params["nodeFit"] == true {
            problems.warn(
                &format!("{at}.nodeFit"),
                "v1alpha1 does not apply this to PodLifeTime",
                "set reseat.nodeFit, or move to v1alpha2",
            );
        }
        if !(params["thresholdPriority"].is_null()
            && params["thresholdPriorityClassName"].is_null())
        {
            evictor_args.insert(
                "priorityThreshold".into(),
                json!({"value": params["thresholdPriority"], "name": params["thresholdPriorityClassName"]}),
            );
        }
        let args_of = |index| format!("profiles[{}].pluginConfig[{index}].args", profiles.len());
        if let Some(block) = strategy.block {
            let written = params[block.key]
                .as_object()
                .into_iter()
                .flat_map(Map::keys);
            origins.extend(written.map(|key| {
                (
                    format!("{}.{key}", args_of(1)),
                    format!("{at}.{}.{key}", block.key),
                )
            }));
        }
        origins.extend([0, 1].map(|index| (args_of(index), at.clone())));
        profiles.push(json!({
            "name": format!("strategy-{}-profile", strategy.name),
            "pluginConfig": [{"name": evictor::NAME, "args": evictor_args}, {"name": strategy.name, "args": arguments(strategy, params)}],
            "plugins": {strategy.point: {"enabled": [strategy.name]}},
        }));
    }
    let mut new = pick(&SHARED_KEYS);
    new.extend(
        [
            ("apiVersion", json!(v1alpha2::API_VERSION)),
            ("kind", json!("DeschedulerPolicy")),
            ("profiles", profiles.into()),
        ]
        .map(|(k, v)| (k.to_owned(), v)),
    );
    (new.into(), origins)
}

fn arguments(strategy: &Strategy, params: &Value) -> Map<String, Value> {
    let mut args = strategy
        .block
        .and_then(|block| params[block.key].as_object())
        .cloned()
        .unwrap_or_default();
    args.extend(
        strategy
            .direct
            .iter()
            .filter_map(|key| Some(((*key).to_owned(), params.get(key)?.clone()))),
    );
    if let Some(namespaces) = params.get("namespaces") {
        let key = if strategy.name.ends_with("NodeUtilization") {
            "evictableNamespaces"
        } else {
            "namespaces"
        };
        args.insert(key.into(), namespaces.clone());
    }
    if args.remove("includeSoftConstraints") == Some(true.into()) {
        args.insert(
            "constraints".into(),
            json!(["DoNotSchedule", "ScheduleAnyway"]),
        );
    }
    if let Some(phases) = args.remove("podStatusPhases") {
        match (args.get_mut("states"), phases) {
            (Some(Value::Array(states)), Value::Array(phases)) => states.extend(phases),
            (_, phases) => {
                args.insert("states".into(), phases);
            }
        }
    }
    args
}
