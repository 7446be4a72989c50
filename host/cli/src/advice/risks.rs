//! What the loss or the drain of one node or zone would do.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Finding, FindingKind};
use reseat_engine::{
    decision::Cause,
    object::Node,
    plan::Obstacle,
    snapshot::{NodeId, Snapshot},
    workload::Workload,
};

/// The nodes of each workload's pods that serve side by side.
fn replicas(snapshot: &Snapshot) -> BTreeMap<Workload, Vec<NodeId>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (id, group) in snapshot.groups.iter_enumerated() {
        let serving = snapshot.pods_of(id).iter().filter(|pod| {
            let pod = snapshot.pod(**pod);
            pod.holds_its_node() && pod.is_a_replica()
        });
        let nodes = Vec::from_iter(serving.filter_map(|pod| snapshot.row(*pod).node));
        if let Some(workload) = group.template.workload().filter(|_| !nodes.is_empty()) {
            all.entry(workload).or_default().extend(nodes);
        }
    }
    all
}

pub(super) fn lone_or_gathered(snapshot: &Snapshot) -> Vec<Finding> {
    let zone = |node: NodeId| snapshot.node(node).labels.find(Node::ZONE);
    let has_zones = BTreeSet::from_iter(snapshot.node_ids().filter_map(zone)).len() > 1;
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (workload, nodes) in replicas(snapshot) {
        let wanted = snapshot.inventory.owners.wanted(&workload);
        let first_zone = zone(nodes[0]).filter(|_| has_zones);
        let kind = if wanted.unwrap_or(nodes.len() as u32) <= 1 {
            FindingKind::OneReplica
        } else if nodes.iter().all(|node| *node == nodes[0]) {
            FindingKind::AllOnOneNode
        } else if first_zone.is_some() && nodes.iter().all(|node| zone(*node) == first_zone) {
            FindingKind::AllInOneZone
        } else {
            continue;
        };
        found.entry(kind).or_default().push(workload.to_string());
    }
    let findings = found.into_iter().filter_map(|(kind, subjects)| {
        let (message, fix) = match kind {
            FindingKind::OneReplica => (
                "One replica, so down whenever its node is",
                "Add a replica. With drains on, reseat keeps a Deployment's up through a drain",
            ),
            FindingKind::AllOnOneNode => (
                "All running replicas are on one node",
                "Spread over kubernetes.io/hostname, or `reseat move` one",
            ),
            _ => (
                "All running replicas are in one zone",
                "Spread over topology.kubernetes.io/zone, or `reseat move` one",
            ),
        };
        Finding::of(kind, subjects, message, fix)
    });
    findings.collect()
}

/// What the cause means for a drain, and its fix.
pub(super) fn words(obstacle: &Obstacle) -> (&'static str, &'static str) {
    match obstacle.cause {
        Cause::DisruptionBudget if obstacle.yields_to_a_surge => (
            "its budget has no disruption to spare",
            "Turn reseat's drains on, which start the replacement first",
        ),
        Cause::DisruptionBudget => (
            "its budget allows no disruption",
            "Relax the budget, or make more of its pods Ready",
        ),
        Cause::NoOwner => ("nothing would replace it", "Give it an owner, or delete it"),
        Cause::RunsToCompletion => ("it would lose its work", "Let it finish first"),
        Cause::OptedOut | Cause::NoEvictionAnnotation => (
            "an annotation asks that it stay",
            "Remove the annotation, or let it finish first",
        ),
        Cause::MinAvailable | Cause::LastReady => (
            "its only Ready pod cannot be replaced before it goes",
            "Add a replica, or plan for a short outage",
        ),
        Cause::NoFit | Cause::NoBetterNode => {
            ("no other node would take it", "Add a node that does")
        }
        Cause::WorkloadCap | Cause::Unsettled => (
            "its workload is short of pods, or in a rollout",
            "Wait until its other pods are Ready",
        ),
        _ => ("a check keeps it", "See `reseat drain NODE --dry-run`"),
    }
}

pub(super) fn blockers(snapshot: &Snapshot, obstacles: &[Obstacle]) -> Vec<Finding> {
    let mut by_words = BTreeMap::<_, Vec<_>>::new();
    for obstacle in obstacles {
        let workload = snapshot.pod(obstacle.pod).workload_or_self();
        by_words
            .entry(words(obstacle))
            .or_default()
            .push(workload.to_string());
    }
    let findings = by_words.into_iter().filter_map(|((why, fix), subjects)| {
        let message = format!("Blocks a drain, as {why}");
        Finding::of(FindingKind::BlocksDrain, subjects, message, fix)
    });
    findings.collect()
}
