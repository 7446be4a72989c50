//! Each node's pods and requests, before and after.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    base::text::Text,
    decision::Aim,
    gate::why_kept,
    object::Node,
    placement::{Placement, Scheduler},
    plan::Plan,
    snapshot::{NodeId, Snapshot},
};

/// A node's requests, in percent of what it can hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Shares {
    /// Of its allocatable CPU.
    pub cpu: f64,
    /// Of its allocatable memory.
    pub memory: f64,
    /// Of the pods that it may have.
    pub pods: f64,
    /// Of its GPUs, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<f64>,
}

fn percent(part: i64, whole: i64) -> f64 {
    match whole {
        ..=0 => 0.0,
        _ => (part as f64 * 1000.0 / whole as f64).round() / 10.0,
    }
}

/// A node's usage, in percent of its allocatable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Used {
    /// At this moment.
    pub cpu: f64,
    /// At this moment.
    pub memory: f64,
    /// The most that is expected during the coming day.
    pub cpu_peak: f64,
    /// The same.
    pub memory_peak: f64,
}

impl Used {
    /// `None` if the node is not measured.
    fn of(snapshot: &Snapshot, placement: &Placement, node: NodeId) -> Option<Self> {
        let own = Some(placement.usage()?.of(node)).filter(|own| own.is_measured)?;
        let (day, room) = (&own.expected, snapshot.allocatable_day(node));
        Some(Self {
            cpu: percent(day.cpu_now, room.cpu_now),
            memory: percent(day.memory_now, room.memory_now),
            cpu_peak: percent(day.cpu_peak(), room.cpu_now),
            memory_peak: percent(day.memory_peak, room.memory_now),
        })
    }
}

impl Shares {
    fn of(snapshot: &Snapshot, placement: &Placement, node: NodeId) -> Self {
        let [cpu, memory, pods] = ["cpu", "memory", "pods"].map(Text::from).map(|resource| {
            let room = snapshot.node(node).allocatable.get(&resource).unwrap_or(0);
            percent(placement.occupancy().requested(node, &resource), room)
        });
        let gpus = placement.gpus_on(node);
        Self {
            cpu,
            memory,
            pods,
            gpus: (gpus.all > 0).then(|| percent(gpus.taken, gpus.all)),
        }
    }
}

/// One node's requests at one time.
#[derive(Clone, Debug, Serialize)]
pub struct NodeLoad {
    /// Its name.
    pub node: Text,
    /// What its pods request.
    #[serde(flatten)]
    pub shares: Shares,
}

/// One node, before and after. Its DaemonSet, static, finished and terminating pods are not counted.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeChange {
    /// The node's.
    pub name: Text,
    /// The name of its pool.
    pub pool: Text,
    /// At the start.
    pub pods: usize,
    /// With the replacements whose destination it is.
    pub pods_after: usize,
    /// With those too that have no destination, and that the model of the scheduler puts here.
    pub pods_expected: usize,
    /// How many pods go from it.
    pub leaving: usize,
    /// How many are expected to come, Pending ones included.
    pub arriving: usize,
    /// At the start.
    pub requested: Shares,
    /// With the expected pods.
    pub requested_after: Shares,
    /// At the start, if it is measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<Used>,
    /// With the expected pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_after: Option<Used>,
    /// For an hour, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<f64>,
    /// Whether an autoscaler would remove it once it is empty.
    #[serde(skip)]
    pub is_removable: bool,
}

/// What becomes of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum NodeFate {
    /// No pod holds it any more.
    Emptied,
    /// Some of its figures fall, and none rises.
    Relieved,
    /// Some fall, and some rise.
    Mixed,
    /// Some rise, and none falls.
    Fuller,
    /// All stay as they are.
    Unchanged,
}

impl NodeChange {
    /// By its pods, its requests, and what it is measured to use.
    pub fn fate(&self) -> NodeFate {
        let figures = |pods: usize, requested: Shares, used: Option<Used>| {
            // In a simulation usage also changes with the hour.
            let used = used.filter(|_| self.leaving + self.arriving > 0);
            let used = used.map_or([0.0; 3], |used| [used.cpu, used.cpu_peak, used.memory]);
            let gpus = requested.gpus.unwrap_or(0.0);
            [pods as f64, requested.cpu, requested.memory, gpus]
                .into_iter()
                .chain(used)
        };
        let changes = figures(self.pods, self.requested, self.used).zip(figures(
            self.pods_expected,
            self.requested_after,
            self.used_after,
        ));
        let falls = changes.clone().any(|(before, after)| after < before);
        let rises = changes.clone().any(|(before, after)| after > before);
        match (falls, rises) {
            _ if self.pods > 0 && self.pods_expected == 0 => NodeFate::Emptied,
            (true, false) => NodeFate::Relieved,
            (true, true) => NodeFate::Mixed,
            (false, true) => NodeFate::Fuller,
            (false, false) => NodeFate::Unchanged,
        }
    }
}

fn pool_of(node: &Node, group_by: Option<&str>) -> Text {
    if let Some(label) = group_by {
        return node
            .labels
            .find(label)
            .cloned()
            .unwrap_or_else(|| "(none)".into());
    }
    let taints = BTreeSet::from_iter(
        node.taints
            .iter()
            .filter(|taint| taint.bars())
            .map(|taint| taint.key.as_str()),
    );
    if !node.ready {
        "not Ready".into()
    } else if node.unschedulable {
        "cordoned".into()
    } else if taints.is_empty() {
        "untainted".into()
    } else {
        format!("taint {}", Vec::from_iter(taints).join(", ")).into()
    }
}

fn placement_of(plan: &Plan) -> Placement {
    let mut placement = Placement::new(plan.snapshot.clone());
    placement.follow_usage(&plan.policy, plan.now.as_second());
    placement
}

fn unchanged(plan: &Plan, placement: &Placement, group_by: Option<&str>) -> Vec<NodeChange> {
    let snapshot = &plan.snapshot;
    let prices = plan.prices();
    Vec::from_iter(snapshot.nodes.iter_enumerated().map(|(id, node)| {
        let pods = snapshot
            .pods_on(id)
            .iter()
            .filter(|pod| snapshot.pod(**pod).holds_its_node())
            .count();
        let requested = Shares::of(snapshot, placement, id);
        let used = Used::of(snapshot, placement, id);
        NodeChange {
            name: node.name.clone(),
            pool: pool_of(node, group_by),
            pods,
            pods_after: pods,
            pods_expected: pods,
            leaving: 0,
            arriving: 0,
            requested,
            requested_after: requested,
            used,
            used_after: used,
            price: prices[id],
            is_removable: why_kept(snapshot, id, plan.now.as_second()).is_none(),
        }
    }))
}

/// Before and after a plan.
pub(super) fn through(plan: &Plan, group_by: Option<&str>) -> Vec<NodeChange> {
    let snapshot = &plan.snapshot;
    let mut placement = placement_of(plan);
    let mut nodes = unchanged(plan, &placement, group_by);
    let evicted = plan
        .evictions
        .iter()
        .map(|eviction| (eviction.pod, eviction.destination));
    let placed = plan.groups.iter().filter_map(|group| match group.aim {
        Aim::RoomFor(pod, node) => Some((pod, Some(node))),
        Aim::Together | Aim::Empties(..) => None,
    });
    for (pod, destination) in evicted.chain(placed) {
        placement.relocate(pod, destination);
        if snapshot.pod(pod).holds_its_node() {
            if let Some(origin) = snapshot.row(pod).node {
                nodes[usize::from(origin)].pods_after -= 1;
            }
            if let Some(destination) = destination {
                nodes[usize::from(destination)].pods_after += 1;
            }
        }
    }
    for node in &mut nodes {
        node.pods_expected = node.pods_after;
    }
    let scheduler = Scheduler::of_cluster(snapshot);
    for eviction in plan
        .evictions
        .iter()
        .filter(|eviction| eviction.destination.is_none())
    {
        let pod = snapshot.pod(eviction.pod);
        if pod.replacer().is_some()
            && let Some(node) = scheduler.choose(snapshot, &mut placement, eviction.pod)
        {
            placement.relocate(eviction.pod, Some(node));
            nodes[usize::from(node)].pods_expected += usize::from(pod.holds_its_node());
        }
    }
    for (id, node) in snapshot.node_ids().zip(&mut nodes) {
        node.requested_after = Shares::of(snapshot, &placement, id);
        node.used_after = Used::of(snapshot, &placement, id);
    }
    nodes
}

/// Before each of two plans, whose snapshots have the same nodes.
pub(super) fn between(first: &Plan, last: &Plan, group_by: Option<&str>) -> Vec<NodeChange> {
    let [before, after] = [first, last].map(|plan| unchanged(plan, &placement_of(plan), group_by));
    Vec::from_iter(
        before
            .into_iter()
            .zip(after)
            .map(|(before, after)| NodeChange {
                pods_after: after.pods,
                pods_expected: after.pods,
                requested_after: after.requested,
                used_after: after.used,
                ..before
            }),
    )
}
