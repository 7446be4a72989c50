//! The report of one plan.

use std::collections::{BTreeMap, BTreeSet};

use reseat_engine::{
    base::text::count,
    consequences::{Consequences, NodeFate, gains},
    decision::Aim,
    plan::{Excerpt, by_frequency},
};

use super::{
    model::{Column::One, Reach, Remark, Report, Section},
    nodes, pods,
    words::{figure, population},
    workloads,
};

/// Without a `reach` for them, the refusals are given only by cause.
pub fn plan<'a>(
    excerpt: Excerpt<'a>,
    consequences: &'a Consequences,
    refusals: Option<Reach>,
) -> Report<'a> {
    let plan = excerpt.plan;
    let entry = |eviction| plan.eviction(eviction);
    let mut sections = vec![
        workloads::section(consequences),
        nodes::pools(consequences),
        nodes::section(consequences),
        nodes::pinned(consequences),
        strategies(excerpt),
        groups(excerpt),
        pods::evictions("Evictions", "", excerpt.evictions().map(entry)),
        pods::evictions(
            "Observed, not evicted",
            " if their strategy is armed",
            excerpt.observed().map(entry),
        ),
    ];
    if refusals != Some(Reach::Pods) {
        sections.push(causes(excerpt));
    }
    sections.extend(refusals.map(|reach| pods::refusals("Refusals", excerpt, reach)));
    Report {
        title: "Eviction plan",
        facts: vec![("As of", plan.now.to_string())],
        lead: lead(excerpt, consequences),
        figures: vec![
            workloads::outage_figure(consequences.workloads.iter(), "workload"),
            figure(excerpt.evictions().count(), "pod", "to evict"),
            figure(consequences.workloads.len(), "workload", "losing a pod"),
            nodes::fate_figure(consequences, NodeFate::Relieved),
            nodes::fate_figure(consequences, NodeFate::Emptied),
            figure(excerpt.refused().count(), "proposal", "refused by a check"),
        ],
        chart: Some((plan, &consequences.nodes)),
        sections,
        notes: plan.notes().iter().map(ToString::to_string).collect(),
    }
}

fn lead(excerpt: Excerpt<'_>, consequences: &Consequences) -> Vec<Remark> {
    let Excerpt { plan, namespace } = excerpt;
    let evictions = excerpt.evictions().count();
    let mut lead = workloads::alarms(consequences.workloads.iter(), "workload");
    let failures = plan.failures().into_iter();
    lead.extend(failures.map(|failure| Remark::alarm(format!("Failed: {failure}"))));
    if consequences.outages().next().is_none() && evictions > 0 {
        let within = namespace.map(|name| format!(" in namespace {name}"));
        lead.push(Remark::plain(format!(
            "Every workload{} that has a Ready pod keeps one.",
            within.unwrap_or_default()
        )));
    }
    lead.push(Remark::plain(format!(
        "{} and {}, among {}.",
        count(evictions, "eviction"),
        count(excerpt.refused().count(), "refused proposal"),
        population(&plan.snapshot, namespace)
    )));
    lead.extend(namespace.map(|_| {
        Remark::plain(format!(
            "The whole plan has {}. What is said of nodes, and the notes, are of all namespaces.",
            count(plan.evictions.len(), "eviction")
        ))
    }));
    lead.extend(gains(plan, &consequences.nodes).map(Remark::plain));
    lead.extend(nodes::savings(consequences).map(Remark::plain));
    lead.extend(nodes::fates(consequences));
    lead
}

fn strategies(excerpt: Excerpt<'_>) -> Section {
    let policy = &excerpt.plan.policy;
    let mut totals = BTreeMap::<usize, [usize; 2]>::new();
    for eviction in excerpt.evictions() {
        totals.entry(eviction.slot).or_default()[0] += 1;
    }
    for refusal in excerpt.refused() {
        totals.entry(refusal.slot).or_default()[1] += 1;
    }
    let rows = totals.into_iter().map(|(slot, [evicted, refused])| {
        let slot = &policy.slots[slot];
        [
            slot.plugin.to_string(),
            policy.profile(slot).name.to_string(),
            evicted.to_string(),
            refused.to_string(),
        ]
    });
    let columns = ["Strategy", "Profile", "Evictions", "Refused"].map(One);
    Section::new("Totals by strategy", &columns, rows)
}

fn groups(excerpt: Excerpt<'_>) -> Section {
    let Excerpt { plan, namespace } = excerpt;
    let snapshot = &plan.snapshot;
    let within = BTreeMap::from_iter(by_frequency(
        excerpt.evictions().filter_map(|eviction| eviction.group),
    ));
    let groups = plan.groups.iter().zip(plan.sizes_of_groups()).enumerate();
    let rows = groups.map(|(index, (group, moves))| {
        let aim = match group.aim {
            Aim::Together => "make all of its moves, or none".into(),
            Aim::Empties(..) => "empty the node".into(),
            Aim::RoomFor(pod, _) => format!("make room for {}", snapshot.pod(pod).key()),
        };
        let node =
            (group.aim.node()).map_or("(none)".into(), |node| snapshot.node(node).name.to_string());
        let mut cells = vec![node, (index + 1).to_string(), aim, moves.to_string()];
        cells.extend(namespace.map(|_| within.get(&index).unwrap_or(&0).to_string()));
        cells
    });
    let mut columns = Vec::from(["Node", "Group", "Aim", "Moves"].map(One));
    columns.extend(namespace.map(|_| One("In this namespace")));
    Section::new("Groups of moves", &columns, rows)
        .opening()
        .explained("The moves of a group are planned all together, or not at all.")
}

fn causes(excerpt: Excerpt<'_>) -> Section {
    let causes = by_frequency(excerpt.refused().map(|refusal| refusal.cause));
    let rows = causes.into_iter().filter_map(|(cause, proposals)| {
        let mut refused = excerpt.refused().filter(|refusal| refusal.cause == cause);
        let pods = BTreeSet::from_iter(refused.clone().map(|refusal| refusal.pod));
        let first = refused.next()?;
        Some([
            cause.to_string(),
            pods.len().to_string(),
            proposals.to_string(),
            format!(
                "{}: {}",
                excerpt.plan.snapshot.pod(first.pod).key(),
                first.detail
            ),
        ])
    });
    let columns = ["Cause", "Pods", "Proposals", "For example"].map(One);
    Section::new("Refusals by cause", &columns, rows)
        .explained("Several strategies can propose one pod, and each proposal has its own cause.")
}
