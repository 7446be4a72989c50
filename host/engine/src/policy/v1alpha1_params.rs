//! Where each `descheduler/v1alpha1` strategy has its arguments. One `params` type served them all.

use serde_json::{Map, Value};

use crate::base::problem::Problems;

/// A key under `params` that groups a strategy's own arguments.
pub(super) struct Block {
    pub key: &'static str,
    fields: &'static [&'static str],
}

pub(super) struct Strategy {
    pub name: &'static str,
    pub point: &'static str,
    pub block: Option<&'static Block>,
    /// The keys that it reads directly under `params`, besides [`COMMON`].
    pub direct: &'static [&'static str],
}

/// What every strategy reads directly under `params`.
const COMMON: [&str; 4] = [
    "namespaces",
    "thresholdPriority",
    "thresholdPriorityClassName",
    "nodeFit",
];

const THRESHOLDS: Block = Block {
    key: "nodeResourceUtilizationThresholds",
    fields: &[
        "thresholds",
        "targetThresholds",
        "useDeviationThresholds",
        "numberOfNodes",
    ],
};
const ONLY_FOR_LOW: [&str; 2] = ["targetThresholds", "useDeviationThresholds"];
const LIFETIME: Block = Block {
    key: "podLifeTime",
    fields: &["maxPodLifeTimeSeconds", "states", "podStatusPhases"],
};
const DUPLICATES: Block = Block {
    key: "removeDuplicates",
    fields: &["excludeOwnerKinds"],
};
const FAILED: Block = Block {
    key: "failedPods",
    fields: &[
        "excludeOwnerKinds",
        "minPodLifetimeSeconds",
        "reasons",
        "includingInitContainers",
    ],
};
const RESTARTS: Block = Block {
    key: "podsHavingTooManyRestarts",
    fields: &["podRestartThreshold", "includingInitContainers"],
};

/// In the order that the profiles run, which a YAML map does not fix.
pub(super) const STRATEGIES: [Strategy; 10] = [
    Strategy {
        name: "HighNodeUtilization",
        point: "balance",
        block: Some(&THRESHOLDS),
        direct: &[],
    },
    Strategy {
        name: "LowNodeUtilization",
        point: "balance",
        block: Some(&THRESHOLDS),
        direct: &[],
    },
    Strategy {
        name: "PodLifeTime",
        point: "deschedule",
        block: Some(&LIFETIME),
        direct: &["labelSelector"],
    },
    Strategy {
        name: "RemoveDuplicates",
        point: "balance",
        block: Some(&DUPLICATES),
        direct: &[],
    },
    Strategy {
        name: "RemoveFailedPods",
        point: "deschedule",
        block: Some(&FAILED),
        direct: &["labelSelector"],
    },
    Strategy {
        name: "RemovePodsHavingTooManyRestarts",
        point: "deschedule",
        block: Some(&RESTARTS),
        direct: &["labelSelector"],
    },
    Strategy {
        name: "RemovePodsViolatingInterPodAntiAffinity",
        point: "deschedule",
        block: None,
        direct: &["labelSelector"],
    },
    Strategy {
        name: "RemovePodsViolatingNodeAffinity",
        point: "deschedule",
        block: None,
        direct: &["labelSelector", "nodeAffinityType"],
    },
    Strategy {
        name: "RemovePodsViolatingNodeTaints",
        point: "deschedule",
        block: None,
        direct: &[
            "labelSelector",
            "includePreferNoSchedule",
            "excludedTaints",
            "includedTaints",
        ],
    },
    Strategy {
        name: "RemovePodsViolatingTopologySpreadConstraint",
        point: "balance",
        block: None,
        direct: &["labelSelector", "includeSoftConstraints"],
    },
];

impl Strategy {
    fn reads_directly(&self, key: &str) -> bool {
        COMMON.contains(&key)
            || self.direct.contains(&key)
            || self.block.is_some_and(|block| block.key == key)
    }

    /// Where it reads `key`, if it does.
    fn place_of(&self, key: &str) -> Option<String> {
        let params = format!("strategies.{}.params", self.name);
        if self.reads_directly(key) {
            return Some(params);
        }
        let block = self.block.filter(|block| block.fields.contains(&key))?;
        Some(format!("{params}.{}", block.key))
    }

    /// Takes the keys that belong elsewhere out of `here`, which is at `path`.
    fn sort(&self, here: &mut Map<String, Value>, path: &str, problems: &mut Problems) {
        here.retain(|key, value| {
            let own = self.place_of(key);
            let others: Vec<_> = STRATEGIES
                .iter()
                .filter_map(|other| other.place_of(key))
                .collect();
            if own.as_deref() == Some(path) || others.is_empty() {
                return true;
            }
            if !is_zero(value) {
                let fix = match own {
                    Some(own) => format!("move it under {own}"),
                    None => format!(
                        "only another strategy reads it: move it under {}",
                        others.join(" or ")
                    ),
                };
                problems.error(&format!("{path}.{key}"), "has no effect here", fix);
            }
            false
        });
    }
}

/// What Go writes for a field that nobody set.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_zero),
    }
}

/// Drops the parameters that a strategy does not read and that are zero, and refuses the misplaced.
pub(super) fn sort_params(policy: &mut Value, problems: &mut Problems) {
    for strategy in &STRATEGIES {
        let pointer = format!("/strategies/{}/params", strategy.name);
        let Some(Value::Object(params)) = policy.pointer_mut(&pointer) else {
            continue;
        };
        let path = format!("strategies.{}.params", strategy.name);
        strategy.sort(params, &path, problems);
        if params
            .get("thresholdPriorityClassName")
            .is_some_and(is_zero)
        {
            params.remove("thresholdPriorityClassName");
        }
        let Some(block) = strategy.block else {
            continue;
        };
        let Some(Value::Object(fields)) = params.get_mut(block.key) else {
            continue;
        };
        // A block also takes its strategy's v1alpha2 arguments, which are checked after the conversion.
        for key in ["nodeFit", "thresholdPriority", "thresholdPriorityClassName"] {
            if fields.remove(key).is_some_and(|value| !is_zero(&value)) {
                problems.error(
                    &format!("{path}.{}.{key}", block.key),
                    "has no effect here",
                    format!("move it under {path}"),
                );
            }
        }
        if strategy.name == "HighNodeUtilization" {
            fields.retain(|key, value| !(ONLY_FOR_LOW.contains(&key.as_str()) && is_zero(value)));
        }
    }
}
