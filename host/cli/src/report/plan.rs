//! The report of one plan.

use std::collections::BTreeMap;

use reseat_engine::{
    base::text::count,
    consequences::{Consequences, NodeFate, gains},
    decision::Aim,
    plan::Plan,
};

use super::{
    model::{Column::One, Reach, Remark, Report, Section},
    tables::{self, figure},
};

/// Without a `reach` for them, the refusals are given only by cause.
pub fn plan<'a>(
    plan: &'a Plan,
    consequences: &'a Consequences,
    refusals: Option<Reach>,
) -> Report<'a> {
    let mut lead = tables::alarms(consequences);
    lead.extend(
        plan.failures()
            .iter()
            .map(|failure| Remark::alarm(format!("Failed: {failure}"))),
    );
    if consequences.outages().next().is_none() && !plan.evictions.is_empty() {
        lead.push(Remark::plain(
            "Every workload that has a Ready pod keeps one.",
        ));
    }
    lead.extend(gains(plan, &consequences.nodes).map(Remark::plain));
    lead.extend(tables::savings(consequences));
    lead.extend(tables::node_fates(consequences));
    lead.push(Remark::plain(format!(
        "{}, {} refused, of {}.",
        count(plan.evictions.len(), "eviction"),
        plan.refused.len(),
        tables::cluster_size(plan)
    )));

    let entry = |eviction| plan.eviction(eviction);
    let mut sections = vec![
        tables::workloads(consequences),
        tables::pools(consequences),
        tables::nodes(consequences),
        tables::pinned(consequences),
        strategies(plan),
        groups(plan),
        tables::evictions("Evictions", plan.evictions.iter().map(entry)),
        tables::evictions("Observed, not evicted", plan.observed.iter().map(entry)),
    ];
    if refusals != Some(Reach::Pods) {
        sections.push(causes(plan));
    }
    sections.extend(refusals.map(|reach| tables::refusals("Refusals", plan, reach)));
    Report {
        title: "Eviction plan",
        subtitle: format!("As of {}", plan.now),
        lead,
        figures: vec![
            tables::outage_figure(consequences),
            figure(plan.evictions.len(), "pod", "to evict"),
            figure(consequences.workloads.len(), "workload", "losing a pod"),
            tables::fate_figure(consequences, NodeFate::Relieved),
            tables::fate_figure(consequences, NodeFate::Emptied),
            figure(plan.refused.len(), "proposal", "refused by a check"),
        ],
        chart: Some((plan, &consequences.nodes)),
        sections,
        notes: plan.notes().iter().map(ToString::to_string).collect(),
    }
}

fn strategies(plan: &Plan) -> Section {
    let mut totals = BTreeMap::<usize, [usize; 2]>::new();
    for eviction in &plan.evictions {
        totals.entry(eviction.slot).or_default()[0] += 1;
    }
    for refusal in &plan.refused {
        totals.entry(refusal.slot).or_default()[1] += 1;
    }
    let rows = totals.into_iter().map(|(slot, [evicted, refused])| {
        let slot = &plan.policy.slots[slot];
        [
            slot.plugin.to_string(),
            plan.policy.profile(slot).name.to_string(),
            evicted.to_string(),
            refused.to_string(),
        ]
    });
    Section::new(
        "Totals by strategy",
        &[
            One("Strategy"),
            One("Profile"),
            One("Evictions"),
            One("Refused"),
        ],
        rows,
    )
}

fn groups(plan: &Plan) -> Section {
    let snapshot = &plan.snapshot;
    let mut sizes = vec![0; plan.groups.len()];
    for group in plan.evictions.iter().filter_map(|eviction| eviction.group) {
        sizes[group] += 1;
    }
    let rows = plan
        .groups
        .iter()
        .zip(sizes)
        .enumerate()
        .map(|(index, (group, moves))| {
            let aim = match group.aim {
                Aim::Together => "make all of its moves, or none".into(),
                Aim::Empties(..) => "empty the node".into(),
                Aim::RoomFor(pod, _) => format!("make room for {}", snapshot.pod(pod).key()),
            };
            let node = group
                .aim
                .node()
                .map_or("(none)".into(), |node| snapshot.node(node).name.to_string());
            [node, (index + 1).to_string(), moves.to_string(), aim]
        });
    Section::new(
        "Groups of moves",
        &[One("Node"), One("Group"), One("Moves"), One("Aim")],
        rows,
    )
    .opening()
}

fn causes(plan: &Plan) -> Section {
    let rows = plan
        .refusals_by_cause()
        .into_iter()
        .filter_map(|(cause, pods)| {
            let first = plan.refused.iter().find(|refusal| refusal.cause == cause)?;
            Some([
                cause.to_string(),
                pods.to_string(),
                format!("{}: {}", plan.snapshot.pod(first.pod).key(), first.detail),
            ])
        });
    Section::new(
        "Refusals by cause",
        &[One("Cause"), One("Pods"), One("For example")],
        rows,
    )
}
