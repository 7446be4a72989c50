//! How people tell Karpenter and cluster-autoscaler to leave something alone, and how those mark a node.

use reseat_sdk::{Cluster, Node, Nodes, PodSet, Pods, Result, Setup};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const NODE_ANNOTATIONS: [&str; 2] = [
    DO_NOT_DISRUPT,
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];
const TAINTS: [&str; 5] = [
    "DeletionCandidateOfClusterAutoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
];

/// The JSON Pointer to a node's annotation.
pub fn annotation_pointer(key: &str) -> String {
    format!(
        "/metadata/annotations/{}",
        key.replace('~', "~0").replace('/', "~1")
    )
}

/// Asks for what [`movable`] reads.
pub fn need_for_pods(setup: &mut Setup) {
    setup.need_pod_annotation(DO_NOT_DISRUPT);
    setup.need_pod_annotation(SAFE_TO_EVICT);
}

/// Asks for what [`kept_nodes`] reads.
pub fn need_for_nodes(setup: &mut Setup) {
    for key in NODE_ANNOTATIONS {
        setup.need_node_field(&annotation_pointer(key));
    }
}

/// The pods in scope that have not opted out, and that the gate would let go one by one. A note tells
/// of those that a budget, a cap or the like holds, since none of them is proposed.
pub fn movable(cluster: &Cluster) -> PodSet {
    let evictable = cluster.pods().evictable();
    let mut first = None;
    let guarded = Vec::from_iter(evictable.guarded().map(|(pod, refusal)| {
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
    let undisturbed = evictable
        .annotated(DO_NOT_DISRUPT)
        .into_iter()
        .filter(|(_, value)| value != "false");
    let unsafe_to_evict = evictable
        .annotated(SAFE_TO_EVICT)
        .into_iter()
        .filter(|(_, value)| value == "false");
    let kept = Pods::from_iter(
        undisturbed
            .chain(unsafe_to_evict)
            .map(|(pod, _)| pod)
            .chain(guarded),
    )
    .to_set();
    Pods::from_iter(evictable.iter().filter(|pod| !kept.contains(*pod))).to_set()
}

/// Whether each of `nodes` has opted out of being removed.
pub fn kept_nodes(nodes: &Nodes) -> Result<Vec<bool>> {
    let mut kept = vec![false; nodes.len()];
    for key in NODE_ANNOTATIONS {
        for (kept, value) in kept
            .iter_mut()
            .zip(nodes.field::<Scalar>(&annotation_pointer(key))?)
        {
            *kept |= value.is_some_and(|value| value.text() != "false");
        }
    }
    Ok(kept)
}

/// An annotation's value, which a typed snapshot may have without quotes.
#[derive(serde::Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    /// As the API server has it.
    Text(String),
    /// Typed as `true`.
    Flag(bool),
    /// Typed as `0.5`.
    Number(f64),
}

impl Scalar {
    /// As the API server would have it.
    pub fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Flag(flag) => flag.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

/// Whether an autoscaler is about to remove the node, or has yet to finish adding it.
pub fn is_an_autoscalers(node: Node) -> bool {
    node.taints()
        .iter()
        .any(|taint| TAINTS.contains(&&*taint.key))
}
