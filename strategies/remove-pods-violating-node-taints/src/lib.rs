//! RemovePodsViolatingNodeTaints: moves pods off nodes whose taints they do not tolerate.

use std::collections::BTreeMap;

use reseat_sdk::{Cluster, Node, Plan, Pods, Result, Setup, Strategy, Taint, Trait};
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
        // The nodes of a pool have the same taints, so the answers for one serve the others.
        let mut pools = BTreeMap::<_, (Vec<Taint>, Vec<Node>)>::new();
        for node in cluster.all_nodes().iter() {
            let mut taints = node.taints();
            taints.retain(|taint| self.counts(taint));
            if !taints.is_empty() {
                let words =
                    |taint: &Taint| [&taint.key, &taint.value, &taint.effect].map(String::clone);
                let key = Vec::from_iter(taints.iter().map(words));
                pools
                    .entry(key)
                    .or_insert((taints, Vec::new()))
                    .1
                    .push(node);
            }
        }
        let mut violators = Vec::new();
        for (taints, nodes) in pools.into_values() {
            let pods: Pods = nodes
                .iter()
                .map(|node| node.pods().within(&in_scope))
                .collect();
            let mut untolerated = BTreeMap::new();
            for pod in pods.iter().filter(|pod| !pod.is_finished()) {
                let first = untolerated.entry(pod.group()).or_insert_with(|| {
                    (taints.iter()).find(|taint| !pod.tolerates(std::slice::from_ref(taint)))
                });
                if let Some(taint) = first {
                    violators.push((
                        pod,
                        format!("does not tolerate {}:{}", spelling(taint), taint.effect),
                    ));
                }
            }
        }
        violators.sort_unstable_by_key(|(pod, _)| *pod);
        for (pod, reason) in violators {
            plan.move_away(pod, reason);
        }
        Ok(())
    }
}

reseat_sdk::strategy!(NodeTaints);
