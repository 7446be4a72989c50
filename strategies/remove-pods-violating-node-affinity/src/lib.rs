//! RemovePodsViolatingNodeAffinity: moves pods to nodes that suit their node affinity better.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::from_fn,
};

use reseat_sdk::{Cluster, Nodes, Plan, Pod, Pods, Result, Rule, Setup, Strategy, Trait, log};
use schemars::JsonSchema;
use serde::Deserialize;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NodeAffinity {
    /// The kinds of affinity to enforce.
    #[schemars(length(min = 1), extend("items" = {"type": "string", "examples": [REQUIRED, PREFERRED]}))]
    node_affinity_type: Vec<String>,
}

fn required(cluster: &Cluster, plan: &mut Plan) {
    let nodes = cluster.nodes();
    let bound = cluster.pods().with_rule(Rule::RequiredNodeAffinity);
    let mut bound = bound.iter().filter(|pod| !pod.is_finished()).peekable();
    let mut misplaced = Vec::new();
    // Siblings mostly follow one another, and one call judges the nodes of them all.
    while let Some(first) = bound.peek().copied() {
        let alike = Vec::from_iter(from_fn(|| {
            bound.next_if(|pod| pod.group() == first.group())
        }));
        let own = BTreeSet::from_iter(alike.iter().filter_map(|pod| pod.node()));
        let allowed = BTreeSet::from_iter(first.allowed(&own.into_iter().collect()).iter());
        let is_misplaced = |pod: &Pod| pod.node().is_none_or(|node| !allowed.contains(&node));
        misplaced.extend(alike.into_iter().filter(is_misplaced));
    }
    let misplaced = Pods::from_iter(misplaced);
    let placeable: BTreeSet<_> = misplaced.fitting_elsewhere(&nodes).iter().collect();
    for pod in misplaced.iter() {
        let reason = "its node no longer meets its required node affinity";
        // With nowhere to go it stays even without nodeFit, and the gate's refusal says why.
        if placeable.contains(&pod) {
            plan.move_away(pod, reason)
        } else {
            plan.move_if_fits(pod, &nodes, reason)
        };
    }
}

fn preferred(cluster: &Cluster, plan: &mut Plan) {
    let all = cluster.all_nodes();
    let nodes = cluster.nodes();
    let mut scores = BTreeMap::new();
    let mut better = BTreeMap::new();
    for pod in cluster
        .pods()
        .with_rule(Rule::PreferredNodeAffinity)
        .iter()
        .filter(|pod| !pod.is_finished())
    {
        let (Some(node), class) = (pod.node(), pod.node_class()) else {
            continue;
        };
        let scores: &Vec<i32> = scores.entry(class).or_insert_with(|| pod.preference(&all));
        let own = scores[node.index()];
        let (targets, best) = better.entry((class, own)).or_insert_with(|| {
            let targets: Nodes = nodes
                .iter()
                .filter(|other| scores[other.index()] > own)
                .collect();
            let best = targets.iter().map(|target| scores[target.index()]).max();
            (targets, best)
        });
        let Some(best) = best else { continue };
        let reason =
            format!("its node scores {own} on its preferred node affinity, the best {best}");
        let runs_somewhere =
            plan.checks_fit() || pod.misfit(node).is_none() || pod.fits_elsewhere(&nodes);
        if runs_somewhere {
            plan.move_to(pod, targets, reason)
        } else {
            plan.move_if_fits(pod, targets, reason)
        };
    }
}

impl Strategy for NodeAffinity {
    const NAME: &str = "RemovePodsViolatingNodeAffinity";
    const SUMMARY: &str = "Moves pods to nodes that suit their node affinity better";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone];

    fn configure(&self, _: &mut Setup) {
        // Upstream loads such a policy, and the entry evicts nothing.
        for kind in self
            .node_affinity_type
            .iter()
            .filter(|kind| ![REQUIRED, PREFERRED].contains(&kind.as_str()))
        {
            log::warn(format!(
                "nodeAffinityType {kind:?} is ignored; use {REQUIRED} or {PREFERRED}"
            ));
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        for kind in &self.node_affinity_type {
            match kind.as_str() {
                REQUIRED => required(cluster, plan),
                PREFERRED => preferred(cluster, plan),
                _ => {}
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(NodeAffinity);
