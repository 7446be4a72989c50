//! Which pods may be moved, and which nodes an autoscaler has in hand.

use reseat_sdk::{Cluster, Node, Nodes, Pod, PodSet, Pods};

const OWN_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/reseat";
const TAINTS: [&str; 5] = [
    "DeletionCandidateOfClusterAutoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
];

/// The pods in scope that the gate would let go one by one. A note tells of those that a budget, a
/// cap or the like holds, since none of them is proposed.
pub fn movable(cluster: &Cluster) -> PodSet {
    let evictable = cluster.pods().evictable();
    let mut first = None;
    let guarded = Pods::from_iter(evictable.guarded().map(|(pod, refusal)| {
        first.get_or_insert((pod, refusal));
        pod
    }));
    if let Some((pod, refusal)) = first {
        cluster.note(format!(
            "{} of {} pods must stay for now, such as {}/{}: {refusal}",
            guarded.len(),
            evictable.len(),
            pod.namespace().name(),
            pod.name()
        ));
    }
    let kept = guarded.to_set();
    Pods::from_iter(evictable.iter().filter(|pod| !kept.contains(*pod))).to_set()
}

/// Whether the pod's node rules would let it onto a node that reseat has emptied, once that taint is lifted.
pub fn may_reopen(pod: Pod, node: Node) -> bool {
    let mut taints = node.taints();
    taints.retain(|taint| taint.key != OWN_TAINT && taint.effect != "PreferNoSchedule");
    !pod.allowed(&Nodes::from_iter([node])).is_empty() && pod.tolerates(&taints)
}

/// Whether an autoscaler is about to remove the node, or has yet to finish adding it.
pub fn is_an_autoscalers(node: Node) -> bool {
    node.taints()
        .iter()
        .any(|taint| TAINTS.contains(&&*taint.key))
}
