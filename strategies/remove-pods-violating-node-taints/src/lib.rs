//! RemovePodsViolatingNodeTaints: moves pods off nodes whose taints they do not tolerate.

use std::collections::HashMap;

use reseat_sdk::{Cluster, Plan, Result, Setup, Strategy, Taint, Trait};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct NodeTaints {
    /// Whether PreferNoSchedule taints count as well as NoSchedule ones.
    include_prefer_no_schedule: bool,
    /// Taints to ignore, as `key` or `key=value`.
    excluded_taints: Vec<String>,
    /// If set, the only taints that count.
    included_taints: Option<Vec<String>>,
}

fn spelling(taint: &Taint) -> String {
    if taint.value.is_empty() {
        taint.key.clone()
    } else {
        format!("{}={}", taint.key, taint.value)
    }
}

impl NodeTaints {
    fn counts(&self, taint: &Taint) -> bool {
        let lists =
            |list: &Vec<String>| list.contains(&taint.key) || list.contains(&spelling(taint));
        (taint.effect == "NoSchedule"
            || (taint.effect == "PreferNoSchedule" && self.include_prefer_no_schedule))
            && !lists(&self.excluded_taints)
            && self.included_taints.as_ref().is_none_or(lists)
    }
}

impl Strategy for NodeTaints {
    const NAME: &str = "RemovePodsViolatingNodeTaints";
    const SUMMARY: &str = "Moves pods off nodes whose taints they do not tolerate";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone, Trait::IgnoresFit];

    fn configure(&self, setup: &mut Setup) {
        if !self.excluded_taints.is_empty()
            && self
                .included_taints
                .as_ref()
                .is_some_and(|included| !included.is_empty())
        {
            setup.refuse("includedTaints", "is set beside excludedTaints", "keep one");
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let in_scope = cluster.pods().to_set();
        let mut violators = Vec::new();
        // The nodes of a pool have the same taints, so the answers for one serve the next.
        let mut last_taints = Vec::new();
        let mut untolerated = HashMap::new();
        for node in cluster.all_nodes().iter() {
            let taints =
                Vec::from_iter(node.taints().into_iter().filter(|taint| self.counts(taint)));
            if taints.is_empty() {
                continue;
            }
            if taints != last_taints {
                untolerated.clear();
            }
            for pod in node
                .pods()
                .iter()
                .filter(|pod| in_scope.contains(*pod) && !pod.is_finished())
            {
                let first = untolerated.entry(pod.group()).or_insert_with(|| {
                    taints
                        .iter()
                        .position(|taint| !pod.tolerates(std::slice::from_ref(taint)))
                });
                if let Some(taint) = first.map(|at| &taints[at]) {
                    violators.push((
                        pod,
                        format!("does not tolerate {}:{}", spelling(taint), taint.effect),
                    ));
                }
            }
            last_taints = taints;
        }
        violators.sort_unstable_by_key(|(pod, _)| *pod);
        for (pod, reason) in violators {
            plan.move_away(pod, reason);
        }
        Ok(())
    }
}

reseat_sdk::strategy!(NodeTaints);
