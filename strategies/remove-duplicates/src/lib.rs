//! RemoveDuplicates: spreads the pods of one owner evenly over the nodes that could run them.

use std::{collections::BTreeMap, iter::from_fn, mem::replace};

use reseat_sdk::{
    Cluster, Node, NodeClass, Nodes, Plan, Pod, Pods, Point, Result, Role, Strategy, Trait, Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoveDuplicates {
    /// Pods with an owner of one of these kinds stay. For a Deployment, name ReplicaSet.
    exclude_owner_kinds: Vec<String>,
}

/// Splits one owner's pods by their images: only pods that run the same are duplicates.
fn by_images(pods: &[Pod]) -> Vec<Vec<Pod>> {
    if pods.iter().all(|pod| pod.group() == pods[0].group()) {
        return vec![pods.to_vec()];
    }
    let mut alike = BTreeMap::<_, Vec<Pod>>::new();
    for pod in pods {
        let mut images = Vec::from_iter(
            pod.containers()
                .into_iter()
                .filter(|container| container.role == Role::App)
                .map(|container| container.image),
        );
        images.sort_unstable();
        alike.entry(images).or_default().push(*pod);
    }
    alike.into_values().collect()
}

fn has_duplicates(by_node: &[Pod]) -> bool {
    by_node
        .windows(2)
        .any(|pair| pair[0].node() == pair[1].node())
}

/// The nodes that pods of some classes could run on, cached by those classes.
struct Hosts {
    schedulable: Nodes,
    known: BTreeMap<Vec<NodeClass>, Vec<Node>>,
}

impl Hosts {
    fn of(&mut self, pods: &[Pod]) -> &[Node] {
        let samples = BTreeMap::from_iter(pods.iter().map(|pod| (pod.group(), *pod)));
        let samples = BTreeMap::from_iter(samples.into_values().map(|pod| (pod.node_class(), pod)));
        self.known
            .entry(samples.keys().copied().collect())
            .or_insert_with(|| {
                let each = samples
                    .values()
                    .map(|pod| pod.tolerated(&pod.allowed(&self.schedulable)))
                    .filter(|nodes| nodes.len() > 1);
                let mut nodes: Vec<_> = each
                    .flat_map(|nodes| nodes.iter().collect::<Vec<_>>())
                    .collect();
                nodes.sort_unstable();
                nodes.dedup();
                nodes
            })
    }
}

/// A search of more nodes than this that has failed is not made again for a like pod on the same node.
const LONG_SEARCH: usize = 64;

/// `pods` are alike, and in node order.
fn spread(pods: &[Pod], hosts: &mut Hosts, plan: &mut Plan) {
    let hosts = hosts.of(pods);
    if hosts.len() < 2 {
        return;
    }
    let share = pods.len().div_ceil(hosts.len());
    let by_node = || pods.chunk_by(|a, b| a.node() == b.node());
    let mut counts = BTreeMap::from_iter(by_node().map(|same| (same[0].node(), same.len())));
    let checks_fit = plan.checks_fit();
    for same in by_node().filter(|same| same.len() > share) {
        let mut excess = same.len() - share;
        let reason = format!(
            "{} pods of its owner are on this node; an even share of {} over {} nodes is {share}",
            same.len(),
            pods.len(),
            hosts.len()
        );
        // Protected pods count, and are tried last, so that a refusal says why an excess stays.
        let evictable = Pods::from_iter(same.iter().copied()).evictable().to_set();
        let mut candidates: Vec<_> = same.iter().rev().filter(|pod| !pod.is_planned()).collect();
        candidates.sort_by_key(|pod| !evictable.contains(**pod));
        let mut stuck = None;
        for pod in candidates {
            if stuck == Some(pod.group()) {
                plan.move_to(
                    *pod,
                    &Nodes::default(),
                    format!("{reason}; no node under its share takes a pod like it"),
                );
                continue;
            }
            let roomy = hosts
                .iter()
                .copied()
                .filter(|node| counts.get(&Some(*node)).is_none_or(|count| *count < share));
            let targets = if checks_fit {
                pod.some_that_fit(roomy)
            } else {
                roomy.take(1).collect()
            };
            let verdict = plan.move_to(*pod, &targets, &reason);
            if verdict != Verdict::Accepted
                && targets.len() > LONG_SEARCH
                && (plan
                    .refusal(*pod)
                    .is_some_and(|refusal| refusal.cause == "NoBetterNode")
                    || !pod.fits_elsewhere(&targets))
            {
                stuck = Some(pod.group());
            }
            if verdict == Verdict::Accepted {
                *counts.entry(pod.refreshed().node()).or_default() += 1;
                excess -= 1;
            }
            if excess == 0 {
                break;
            }
        }
    }
}

fn spread_family(family: &[Pod], hosts: &mut Hosts, plan: &mut Plan) {
    let kinds = by_images(family);
    for alike in kinds.iter().filter(|alike| has_duplicates(alike)) {
        spread(alike, hosts, plan);
    }
}

impl Strategy for RemoveDuplicates {
    const NAME: &str = "RemoveDuplicates";
    const SUMMARY: &str = "Spreads the pods of one owner evenly over the nodes that could run them";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Spreads, Trait::JudgesEachWorkloadAlone];
    const SCOPE: &[&str] = &["namespaces"];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let mut hosts = Hosts {
            schedulable: cluster
                .nodes()
                .iter()
                .filter(|node| !node.is_cordoned())
                .collect(),
            known: BTreeMap::new(),
        };
        let mut arriving = BTreeMap::<_, Vec<_>>::new();
        for departure in plan.departures() {
            if departure.pod.node().is_some() {
                arriving
                    .entry(departure.pod.namespace())
                    .or_default()
                    .push(departure.pod);
            }
        }
        // For each node, the family that was last seen to have a pod on it.
        let mut last_on = vec![None; cluster.all_nodes().len()];
        let all = cluster.pods();
        let mut owned = all
            .iter()
            .filter(|pod| pod.is_live() && pod.siblings().is_some())
            .peekable();
        // Siblings share a namespace, so only one namespace's pods need be in memory.
        while let Some(namespace) = owned.peek().map(|pod| pod.namespace()) {
            let mut pods = Vec::from_iter(from_fn(|| {
                owned.next_if(|pod| pod.namespace() == namespace)
            }));
            pods.extend(arriving.remove(&namespace).unwrap_or_default());
            // Nearly in this order already, which a stable sort makes use of.
            pods.sort_by_key(|pod| pod.siblings());
            for family in pods.chunk_by_mut(|a, b| a.siblings() == b.siblings()) {
                let is_second = |pod: &Pod| {
                    let last = pod.node().map(|node| &mut last_on[node.index()]);
                    last.is_some_and(|last| replace(last, pod.siblings()) == pod.siblings())
                };
                if family.iter().any(is_second)
                    && !plan.is_full()
                    && !family[0].is_owned_by(&self.exclude_owner_kinds)
                {
                    family.sort_by_key(|pod| pod.node());
                    spread_family(family, &mut hosts, plan);
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(RemoveDuplicates);
