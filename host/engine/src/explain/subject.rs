//! Finds what `explain` was asked about.

use crate::{
    base::text::nearest,
    object::is_kind,
    snapshot::{NodeId, PodId, Snapshot},
};

/// What was asked about.
#[derive(Debug)]
pub struct Subject {
    /// In order.
    pub pods: Vec<PodId>,
    /// Set if a node was named.
    pub node: Option<NodeId>,
}

impl Subject {
    /// Takes `NAMESPACE/POD`, `NAMESPACE/KIND/NAME` or `node/NAME`; also a bare node or `NAMESPACE/WORKLOAD`.
    pub fn lookup(snapshot: &Snapshot, target: &str) -> Option<Self> {
        let of_node = |name: &str| {
            snapshot.find_node(&name.into()).map(|node| Self {
                pods: snapshot.pods_on(node).to_vec(),
                node: Some(node),
            })
        };
        let of_pod = |namespace, name| {
            snapshot.find_pod(namespace, name).map(|pod| Self {
                pods: vec![pod],
                node: None,
            })
        };
        let of_workload = |namespace, kind: &str, name: &str| {
            let groups = snapshot
                .groups_in(snapshot.find_namespace(namespace)?)
                .filter(|group| {
                    let template = &snapshot.groups[*group].template;
                    let owners = template
                        .traits
                        .owners
                        .iter()
                        .map(|owner| (owner.kind.clone(), owner.name.clone()));
                    owners
                        .chain(
                            template
                                .workload()
                                .map(|workload| (workload.kind, workload.name)),
                        )
                        .any(|owner| owner.1 == name && is_kind(kind, &owner.0))
                });
            let mut pods: Vec<_> = groups
                .flat_map(|group| snapshot.pods_of(group))
                .copied()
                .collect();
            pods.sort_unstable();
            (!pods.is_empty()).then_some(Self { pods, node: None })
        };
        match target.split('/').collect::<Vec<_>>()[..] {
            [name] => of_node(name),
            [first, name] => of_pod(first, name)
                .or_else(|| {
                    if is_kind(first, "Node") {
                        of_node(name)
                    } else {
                        None
                    }
                })
                .or_else(|| of_workload(first, "", name)),
            [namespace, kind, name] if is_kind(kind, "Pod") => of_pod(namespace, name),
            [namespace, kind, name] => {
                of_workload(namespace, kind, name).or_else(|| of_workload(kind, namespace, name))
            }
            _ => None,
        }
    }

    /// Says that nothing has this name, and what has the nearest.
    pub fn absence(snapshot: &Snapshot, target: &str) -> String {
        let workloads = snapshot
            .groups
            .iter()
            .filter_map(|group| group.template.workload());
        let known: Vec<_> = (snapshot.pods.iter().map(|pod| pod.key().to_string()))
            .chain(
                snapshot
                    .nodes
                    .iter()
                    .map(|node| format!("node/{}", node.name)),
            )
            .chain(workloads.map(|workload| {
                format!(
                    "{}/{}/{}",
                    workload.namespace,
                    workload.kind.to_lowercase(),
                    workload.name
                )
            }))
            .collect();
        let hint = nearest(target, known.iter().map(String::as_str))
            .map(|(meant, _)| format!("; did you mean {meant}?"));
        format!(
            "there is no pod, workload or node {target:?}{}",
            hint.unwrap_or_default()
        )
    }
}
