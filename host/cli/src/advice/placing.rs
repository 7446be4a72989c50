//! What is hot, misplaced or waiting, and what keeps a node in use.

use foldhash::HashMap;

use super::{
    finding::{Finding, FindingKind},
    risks,
    starting_point::Part,
};
use reseat_engine::{
    consequences::{Consequences, Rate},
    decision::Aim,
    plan::{Obstacle, Plan},
    policy::MaxUsage,
    snapshot::Snapshot,
};

pub(super) fn hot_nodes(snapshot: &Snapshot, most: MaxUsage, now: i64) -> Vec<Finding> {
    let Some(forecast) = snapshot.forecast(now) else {
        return Vec::new();
    };
    let (mut at_present, mut later) = (Vec::new(), Vec::new());
    for node in snapshot.node_ids() {
        let (lasting, room) = (
            &forecast.nodes[node].lasting,
            snapshot.allocatable_day(node),
        );
        let sample = snapshot.usage_of_node(node, now);
        let cpu = sample.and_then(|own| own.cpu()).unwrap_or(lasting.cpu[0]);
        let memory =
            (sample.and_then(|own| own.memory())).map_or(lasting.memory_now, |bytes| bytes >> 20);
        let is_too_much = |cpu: i64| MaxUsage::is_passed(most.cpu, cpu, room.cpu_now);
        let name = format!("node/{}", snapshot.node(node).name);
        if is_too_much(cpu) || MaxUsage::is_passed(most.memory, memory, room.memory_now) {
            at_present.push(name);
        } else if lasting.cpu.into_iter().any(is_too_much) {
            later.push(name);
        }
    }
    let fix = "RelieveHotNodes moves a few pods; raise their requests to what they use";
    let MaxUsage { cpu, memory } = most;
    let findings = [
        (
            at_present,
            format!("Uses more than {cpu}% of its CPU or {memory}% of its memory"),
        ),
        (
            later,
            format!("Is expected to pass {cpu}% of its CPU within a day"),
        ),
    ];
    let finding = |(nodes, message)| Finding::of(FindingKind::HotNode, nodes, message, fix);
    findings.into_iter().filter_map(finding).collect()
}

/// `plan` has only observed `part`.
pub(super) fn misplaced(plan: &Plan, part: Part) -> Option<Finding> {
    let message = match part {
        Part::Taints => "Runs on a node whose taint it does not tolerate",
        Part::RequiredAffinity => "Runs on a node that its required affinity rules out",
        Part::PreferredAffinity => "Would rather run on another node, such as a spot one",
        Part::AntiAffinity => "Runs beside a pod that it must avoid",
        _ => "Breaks its topology spread",
    };
    let pods = plan.proposals().map(|(_, pod)| plan.snapshot.pod(pod));
    let subjects = pods.map(|pod| pod.workload_or_self().to_string());
    Finding::of(
        FindingKind::Misplaced,
        subjects,
        message,
        format!("{} moves it", part.plugin()),
    )
}

pub(super) fn fragmented(plan: &Plan) -> Option<Finding> {
    let subjects = plan.groups.iter().filter_map(|group| match group.aim {
        Aim::RoomFor(pod, _) => Some(plan.snapshot.pod(pod).workload_or_self().to_string()),
        Aim::Together | Aim::Empties(..) => None,
    });
    Finding::of(
        FindingKind::Fragmented,
        subjects,
        "Has a pod that is Pending only because the free room is scattered",
        format!("{} opens a place", Part::MakeRoom.plugin()),
    )
}

/// The nodes that a pod or an opt-out kept in the `first` plan, and that are in use at the `end`. The dearest first.
pub(super) fn pins(first: &Plan, end: &Consequences, obstacles: &[Obstacle]) -> Vec<Finding> {
    let snapshot = &first.snapshot;
    let by_pod = HashMap::from_iter(obstacles.iter().map(|obstacle| (obstacle.pod, obstacle)));
    let mut pins = Vec::from_iter(first.pins().filter_map(|(id, pin)| {
        let node = &end.nodes[usize::from(id)];
        let has_a_cause = pin.pod.is_some() || snapshot.node(id).opt_out.is_some();
        (has_a_cause && node.pods_expected > 0).then_some((node, pin))
    }));
    pins.sort_by(|a, b| (b.0.price.unwrap_or(0.0)).total_cmp(&a.0.price.unwrap_or(0.0)));
    let findings = pins.into_iter().map(|(node, pin)| {
        let rate = node.price.map(|price| Rate::new(price, &first.currency()));
        let cost = rate
            .map(|rate| format!(", at {}", rate.monthly()))
            .unwrap_or_default();
        let fix = match pin.pod.map(|pod| by_pod.get(&pod)) {
            None => "Remove the annotation",
            Some(Some(obstacle)) => risks::words(obstacle).1,
            Some(None) => "Let the policy move it, or gather such pods on few nodes",
        };
        let workload = pin
            .pod
            .map(|pod| snapshot.pod(pod).workload_or_self().to_string());
        Finding {
            kind: FindingKind::PinsNode,
            subjects: workload
                .into_iter()
                .chain([format!("node/{}", node.name)])
                .collect(),
            message: format!("Keeps its node in use{cost}, as {}", pin.why),
            fix: fix.into(),
        }
    });
    findings.collect()
}
