//! EvacuateNodes: moves every pod off the nodes that have a name, a label, a taint or a condition.

use std::{cmp::Reverse, collections::BTreeMap};

use reseat_sdk::{Cluster, Node, Nodes, Plan, Pods, Result, Selector, Setup, Strategy};
use schemars::JsonSchema;
use serde::Deserialize;

/// A node is evacuated if any of these names it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct EvacuateNodes {
    /// Nodes by name.
    node_names: Vec<String>,
    /// Nodes by their labels, as in `pool=old`.
    node_selector: String,
    /// Nodes with one of these taints, as `key` or `key=value`. Pods that tolerate it go too.
    taints: Vec<String>,
    /// Nodes with one of these conditions, as `KernelDeadlock` for the status True, or `Type=Status`.
    conditions: Vec<String>,
}

/// The key, and the value if one is given.
fn split(entry: &str) -> (&str, Option<&str>) {
    match entry.split_once('=') {
        Some((key, value)) => (key.trim(), Some(value.trim())),
        None => (entry.trim(), None),
    }
}

impl EvacuateNodes {
    /// Why the node is evacuated, its labels aside.
    fn reason(&self, node: Node) -> Option<String> {
        if !self.node_names.is_empty() && self.node_names.contains(&node.name()) {
            return Some("its node is being drained".into());
        }
        let taint = self.taints.iter().find(|entry| {
            let (key, value) = split(entry);
            (node.taints().iter())
                .any(|taint| taint.key == key && value.is_none_or(|value| taint.value == value))
        });
        if let Some(taint) = taint {
            return Some(format!("its node has the taint {taint}"));
        }
        let condition = self.conditions.iter().find(|entry| {
            let (kind, status) = split(entry);
            (node.conditions().iter())
                .any(|own| own.kind == kind && own.status == status.unwrap_or("True"))
        });
        Some(format!("its node has the condition {}", condition?))
    }

    /// With the reason for each.
    fn chosen(&self, cluster: &Cluster) -> Result<BTreeMap<Node, String>> {
        let all = cluster.all_nodes();
        let mut chosen = BTreeMap::new();
        if !self.node_selector.trim().is_empty() {
            let reason = format!("its node matches {}", self.node_selector);
            let matching = all.matching(&self.node_selector.parse::<Selector>()?);
            chosen.extend(matching.iter().map(|node| (node, reason.clone())));
        }
        chosen.extend(
            all.iter()
                .filter_map(|node| Some((node, self.reason(node)?))),
        );
        Ok(chosen)
    }
}

impl Strategy for EvacuateNodes {
    const NAME: &str = "EvacuateNodes";
    const SUMMARY: &str = "Moves every pod off the nodes with a name, label, taint or condition";

    fn configure(&self, setup: &mut Setup) {
        if let Err(cause) = self.node_selector.parse::<Selector>() {
            setup.refuse("nodeSelector", cause, "write one such as pool=old");
        }
        let lists = [&self.node_names, &self.taints, &self.conditions];
        if self.node_selector.trim().is_empty() && lists.iter().all(|list| list.is_empty()) {
            let fix = "set nodeNames, nodeSelector, taints or conditions";
            setup.refuse("", "no node is named", fix);
        }
        for (index, entry) in self.conditions.iter().enumerate() {
            let path = format!("conditions[{index}]");
            match split(entry) {
                ("Ready", _) => setup.refuse(
                    path,
                    "a node that is not Ready is out of every strategy's scope, and all others would be evacuated",
                    "remove the entry",
                ),
                (_, None | Some("True" | "False" | "Unknown")) => {}
                _ => setup.refuse(path, "has no such status", "write True, False or Unknown"),
            }
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let chosen = self.chosen(cluster)?;
        if chosen.is_empty() {
            cluster.note("no node is to be evacuated");
            return Ok(());
        }
        let in_scope = cluster.pods().to_set();
        let mut leaving = Vec::new();
        for (node, reason) in &chosen {
            let pods = Pods::from_iter(node.holders().iter().filter(|pod| in_scope.contains(*pod)));
            let sized = pods.iter().zip(pods.request("cpu"));
            leaving.extend(sized.map(|(pod, cpu)| (pod, cpu, reason)));
        }
        // If the room does not do for all, the important and the large get it first.
        leaving.sort_by_cached_key(|(pod, cpu, _)| (Reverse((pod.priority(), *cpu)), *pod));
        let others = cluster.all_nodes();
        let others = Nodes::from_iter(others.iter().filter(|node| !chosen.contains_key(node)));
        let evacuated = Nodes::from_iter(chosen.keys().copied());
        for (pod, _, reason) in leaving {
            let is_open_to_it = |node: Node| Some(node) != pod.node() && pod.misfit(node).is_none();
            if plan.checks_fit() && !pod.tolerated(&evacuated).iter().any(is_open_to_it) {
                plan.move_away(pod, reason);
            } else {
                plan.move_if_fits(pod, &others, reason);
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(EvacuateNodes);
