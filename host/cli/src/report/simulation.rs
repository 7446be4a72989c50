//! The report of a simulation.

use reseat_engine::{
    base::text::count,
    consequences::NodeFate,
    plan::by_frequency,
    simulate::{Conclusion, Simulation},
};

use super::{
    model::{
        Column::{OnPageOnly, One, Pair},
        Reach, Remark, Report, Row, Section,
    },
    tables::{self, figure, subject},
};

/// With a `reach` for them, the first cycle's refusals are listed.
pub fn simulation(simulation: &Simulation, refusals: Option<Reach>) -> Report<'_> {
    let Simulation {
        consequences,
        first,
        ..
    } = simulation;
    let evicted = simulation.evictions().count();
    let mut lead = Vec::from_iter(churn(simulation));
    let blockers = simulation.drain.iter().flat_map(|drain| &drain.blockers);
    lead.extend(blockers.clone().next().map(|_| {
        let pods = count(blockers.clone().count(), "pod");
        Remark::alarm(format!(
            "{pods} would block the drain. The simulation removes the nodes all the same."
        ))
    }));
    lead.extend(pending(simulation));
    lead.extend(tables::alarms(consequences));
    lead.push(verdict(simulation));
    lead.extend(
        simulation
            .failures
            .iter()
            .map(|failure| Remark::alarm(format!("Failed: {failure}"))),
    );
    lead.extend(tables::savings(consequences));
    lead.extend(tables::node_fates(consequences));
    lead.push(Remark::plain(format!(
        "{} in {}, of {}.",
        count(evicted, "eviction"),
        count(simulation.cycles.len(), "cycle"),
        tables::cluster_size(first)
    )));
    let mut sections = vec![
        Section::new(
            "Blockers of the drain",
            &[One("Pod"), One("Node"), One("Cause"), One("Detail")],
            blockers.map(|pod| {
                [
                    pod.subject.key().to_string(),
                    pod.subject.node.to_string(),
                    pod.cause.to_string(),
                    pod.detail.to_string(),
                ]
            }),
        )
        .opening(),
        loops(simulation),
        tables::workloads(consequences),
        tables::pools(consequences),
        tables::nodes(consequences),
        tables::pinned(consequences),
        violations(simulation),
        cycles(simulation),
        manners(simulation),
        Section::new(
            "Left Pending",
            &[One("Pod")],
            simulation.pending.iter().map(|pod| [pod.clone()]),
        ),
        evictions(simulation),
    ];
    sections.extend(
        refusals.map(|reach| tables::refusals("Refusals in the first cycle", first, reach)),
    );
    Report {
        title: "Simulation",
        subtitle: format!("From {}", first.now),
        lead,
        figures: vec![
            tables::outage_figure(consequences),
            figure(evicted, "pod", "evicted in all cycles"),
            figure(simulation.pending.len(), "pod", "left Pending"),
            tables::fate_figure(consequences, NodeFate::Relieved),
            tables::fate_figure(consequences, NodeFate::Emptied),
        ],
        chart: Some((first, &consequences.nodes)),
        sections,
        notes: Vec::new(),
    }
}

fn churn(simulation: &Simulation) -> Option<Remark> {
    let renewed = simulation.renewed_each_cycle;
    let pods = count(simulation.first.snapshot.pods.len(), "pod");
    let verb = if renewed == 1 { "is" } else { "are" };
    (renewed > 0).then(|| {
        Remark::alarm(format!(
            "{renewed} of {pods} {verb} renewed in every cycle."
        ))
    })
}

fn pending(simulation: &Simulation) -> Option<Remark> {
    let left = subject(simulation.pending.len(), "pod", "is", "are");
    match simulation.stranded {
        _ if simulation.pending.is_empty() => None,
        0 => Some(Remark::plain(format!(
            "{left} left Pending, as at the start."
        ))),
        stranded => Some(Remark::alarm(format!(
            "{left} left Pending, {stranded} of them in place of a pod that ran."
        ))),
    }
}

fn verdict(simulation: &Simulation) -> Remark {
    let opening = format!("With a {} scheduler, the policy", simulation.scheduler);
    match &simulation.verdict {
        Conclusion::Settles { .. } if simulation.renewed_each_cycle > 0 => {
            Remark::alarm(format!("{opening} has no loop, but never stops evicting."))
        }
        Conclusion::Settles { after_cycles } if simulation.stranded > 0 => Remark::alarm(format!(
            "{opening} moves no pod after {}, but leaves replacements without a node.",
            count(*after_cycles, "cycle")
        )),
        Conclusion::Settles { .. } => Remark::plain(format!("{opening} {}.", simulation.verdict)),
        verdict => Remark::alarm(format!("{opening} {verdict}.")),
    }
}

fn loops(simulation: &Simulation) -> Section {
    let loops = match &simulation.verdict {
        Conclusion::Loops { loops } => &loops[..],
        _ => &[],
    };
    let rows = loops.iter().map(|found| {
        let strategies =
            Vec::from_iter(found.strategies.iter().map(|name| name.as_str())).join(", ");
        Row::from([found.workload.to_string(), strategies]).alarm_if(true)
    });
    Section::new("Loops", &[One("Workload"), One("Strategies")], rows)
}

fn violations(simulation: &Simulation) -> Section {
    let rows = simulation.after.findings.iter().map(|(strategy, after)| {
        let before = simulation.before.violations.get(strategy).unwrap_or(&0);
        let mut causes = Vec::from_iter(&after.causes);
        causes.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
        let causes = Vec::from_iter(
            causes
                .iter()
                .map(|(cause, number)| format!("{number} {cause}")),
        );
        [
            strategy.to_string(),
            format!("{}s", <&str>::from(after.unit)),
            before.to_string(),
            after.count().to_string(),
            causes.join(", "),
        ]
    });
    let columns = [
        One("Strategy"),
        One("Counted"),
        Pair("Found", ["Before", "After"]),
        One("What remains"),
    ];
    Section::new("Violations", &columns, rows)
}

fn cycles(simulation: &Simulation) -> Section {
    let rows = simulation.cycles.iter().map(|cycle| {
        let by = tables::tally(cycle.evictions.iter().map(|step| &step.strategy));
        [
            cycle.cycle.to_string(),
            cycle.now.to_string(),
            cycle.evictions.len().to_string(),
            by,
        ]
    });
    Section::new(
        "Cycles",
        &[One("Cycle"), One("Time"), One("Evictions"), One("By")],
        rows,
    )
}

fn manners(simulation: &Simulation) -> Section {
    let manners = by_frequency(
        simulation
            .evictions()
            .filter_map(|step| Some(step.manner.as_ref()?.to_string())),
    );
    Section::new(
        "Moves",
        &[One("Pods"), One("How")],
        manners
            .into_iter()
            .map(|(how, pods)| [pods.to_string(), how]),
    )
}

fn evictions(simulation: &Simulation) -> Section {
    let steps = simulation
        .cycles
        .iter()
        .flat_map(|cycle| cycle.evictions.iter().map(|step| (cycle.cycle, step)));
    let rows = steps.map(|(cycle, step)| {
        [
            format!("{}/{}", step.namespace, step.name),
            tables::workload_of(&step.namespace, &step.name, step.workload.as_deref()),
            cycle.to_string(),
            step.node.to_string(),
            step.destination.clone().unwrap_or_default().to_string(),
            step.strategy.to_string(),
            tables::reason(&step.reason, step.manner.as_ref()),
        ]
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("Cycle"),
        tables::ROUTE,
        OnPageOnly("Strategy"),
        One("Reason"),
    ];
    Section::new("Evictions", &columns, rows)
        .faceted_by("Strategy")
        .reaching(Reach::PodsOnPageOnly)
}
