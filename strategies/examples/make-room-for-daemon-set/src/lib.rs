//! Frees room on a node for a DaemonSet pod that is Pending because the node is full.

use reseat_sdk::{Cluster, Node, Nodes, Plan, Pod, Pods, Result, Strategy, Verdict, amount};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct MakeRoom {
    /// How long a pod must have been Pending, so that the scheduler has had its chance.
    #[serde(default)]
    min_pending_seconds: i64,
}

/// How much of each resource the node is short of for this pod.
fn shortfall(waiting: Pod, node: Node) -> Vec<(String, i64)> {
    let node = Nodes::from_iter([node]);
    let wanted = waiting.requests().into_iter().chain([("pods".into(), 1)]);
    let short = wanted.map(|(resource, request)| {
        let free = node.allocatable(&resource)[0].unwrap_or(0) - node.requested(&resource)[0];
        (resource, request - free)
    });
    short.filter(|(_, missing)| *missing > 0).collect()
}

fn share(pod: Pod, resource: &str) -> i64 {
    if resource == "pods" {
        1
    } else {
        Pods::from_iter([pod]).request(resource)[0].unwrap_or(0)
    }
}

impl Strategy for MakeRoom {
    const NAME: &str = "MakeRoomForDaemonSet";
    const SUMMARY: &str = "Frees room on a full node for its Pending DaemonSet pod";

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let nodes = cluster.nodes();
        let in_scope = cluster.pods().to_set();
        let is_waiting = |pod: &Pod| {
            pod.node().is_none()
                && !pod.is_planned()
                && pod.age() >= self.min_pending_seconds
                && pod.is_owned_by(&["DaemonSet"])
        };
        for waiting in cluster
            .all_pods()
            .in_phase(&["Pending"])
            .iter()
            .filter(is_waiting)
        {
            // The DaemonSet controller binds each pod to its node by affinity.
            let homes = waiting.tolerated(&waiting.allowed(&nodes));
            let [node] = homes.iter().collect::<Vec<_>>()[..] else {
                continue;
            };
            let candidates = node.pods().evictable().movable().cheapest_first();
            let candidates: Vec<_> = candidates
                .iter()
                .filter(|pod| pod.is_live() && in_scope.contains(*pod))
                .collect();
            let mut short = shortfall(waiting, node);
            if short.iter().any(|(resource, missing)| {
                candidates
                    .iter()
                    .map(|pod| share(*pod, resource))
                    .sum::<i64>()
                    < *missing
            }) {
                cluster.note(format!(
                    "even without its evictable pods, {} has no room for {}",
                    node.name(),
                    waiting.name()
                ));
                continue;
            }
            for pod in candidates {
                let Some((resource, missing)) =
                    short.iter().find(|(resource, _)| share(pod, resource) > 0)
                else {
                    continue;
                };
                let reason = format!(
                    "its node lacks {} of {resource} for the DaemonSet pod {}",
                    amount(resource, *missing),
                    waiting.name()
                );
                if plan.move_away(pod, reason) == Verdict::Accepted {
                    short = shortfall(waiting, node);
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(MakeRoom);
