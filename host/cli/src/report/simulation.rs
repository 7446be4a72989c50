//! The report of a simulation.

use std::collections::{BTreeMap, BTreeSet};

use reseat_engine::{
    base::text::count,
    consequences::NodeFate,
    plan::by_frequency,
    simulate::{Conclusion, Simulation},
};

use super::{
    drain,
    model::{
        Column::{OnPageOnly, One, Pair},
        Reach, Remark, Report, Row, Section,
    },
    nodes, pods,
    words::{figure, population, subject, tally},
    workloads,
};

/// `simulation` has been narrowed to `namespace`. With a `reach` for them, the first cycle's refusals are listed.
pub fn simulation<'a>(
    simulation: &'a Simulation,
    namespace: Option<&'a str>,
    refusals: Option<Reach>,
) -> Report<'a> {
    let Simulation {
        consequences,
        first,
        ..
    } = simulation;
    let mut sections = Vec::from_iter(simulation.drain.iter().flat_map(|drain| {
        [
            drain::blockers("Blockers of the drain", &drain.blockers),
            drain::departures("Pods that go in the drain", &drain.evictions),
        ]
    }));
    sections.extend([
        still_moving(simulation, namespace),
        workloads::section(consequences),
        nodes::pools(consequences),
        nodes::section(consequences),
        nodes::pinned(consequences),
        violations(simulation),
        cycles(simulation),
        manners(simulation),
        left_pending(simulation),
        evictions(simulation),
    ]);
    sections.extend(refusals.map(|reach| {
        pods::refusals(
            "Refusals in the first cycle",
            first.excerpt(namespace),
            reach,
        )
    }));
    let notes = first.notes().into_iter();
    Report {
        title: "Simulation",
        facts: vec![("From", first.now.to_string())],
        lead: lead(simulation, namespace),
        figures: vec![
            workloads::outage_figure(consequences.workloads.iter(), "workload"),
            figure(simulation.evictions().count(), "eviction", "in all cycles"),
            figure(simulation.pending.len(), "pod", "left Pending"),
            nodes::fate_figure(consequences, NodeFate::Relieved),
            nodes::fate_figure(consequences, NodeFate::Emptied),
        ],
        chart: Some((first, &consequences.nodes)),
        sections,
        notes: notes
            .map(|note| format!("in the first cycle, {note}"))
            .collect(),
    }
}

fn lead(simulation: &Simulation, namespace: Option<&str>) -> Vec<Remark> {
    let consequences = &simulation.consequences;
    let mut lead = Vec::from_iter(churn(simulation));
    let drain = simulation.drain.as_ref();
    lead.extend(
        drain
            .filter(|drain| !drain.blockers.is_empty())
            .map(|drain| {
                Remark::alarm(format!(
                    "{} would block the drain. The simulation removes the nodes all the same.",
                    count(drain.blockers.len(), "pod")
                ))
            }),
    );
    lead.extend(pending(simulation));
    lead.extend(workloads::alarms(consequences.workloads.iter(), "workload"));
    lead.push(verdict(simulation));
    if !matches!(simulation.verdict, Conclusion::Settles { .. })
        && !simulation.still_moving.is_empty()
    {
        let workloads = count(simulation.still_moving.len(), "workload");
        lead.push(Remark::plain(format!(
            "The last cycle still moved {workloads}."
        )));
    }
    let failures = simulation.failures.iter();
    lead.extend(failures.map(|failure| Remark::alarm(format!("Failed: {failure}"))));
    lead.push(Remark::plain(format!(
        "{} in {}, among {}.",
        count(simulation.evictions().count(), "eviction"),
        count(simulation.cycles.len(), "cycle"),
        population(&simulation.first.snapshot, namespace)
    )));
    lead.extend(drain.map(|_| {
        Remark::plain("The pods of the removed nodes are replaced before the first cycle, and count as no evictions.")
    }));
    lead.extend(namespace.map(|_| {
        Remark::plain("The verdict, the violations, what is said of nodes, and the notes are of all namespaces.")
    }));
    lead.extend(nodes::savings(consequences).map(Remark::plain));
    lead.extend(nodes::fates(consequences));
    lead
}

fn churn(simulation: &Simulation) -> Option<Remark> {
    let renewed = simulation.renewed_each_cycle;
    let pods = count(simulation.first.snapshot.pods.len(), "pod");
    let verb = if renewed == 1 { "is" } else { "are" };
    (renewed > 0).then(|| {
        Remark::alarm(format!(
            "{renewed} of the cluster's {pods} {verb} renewed in every cycle."
        ))
    })
}

fn pending(simulation: &Simulation) -> Option<Remark> {
    let pending = simulation.pending.len();
    let left = subject(pending, "pod", "is", "are");
    match simulation.stranded.len() {
        _ if pending == 0 => None,
        0 => Some(Remark::plain(format!(
            "{left} left Pending that had no node at the start either."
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
        Conclusion::Settles { after_cycles } if !simulation.stranded.is_empty() => {
            Remark::alarm(format!(
                "{opening} moves no pod after {}, but leaves replacements without a node.",
                count(*after_cycles, "cycle")
            ))
        }
        Conclusion::Settles { .. } => Remark::plain(format!("{opening} {}.", simulation.verdict)),
        verdict => Remark::alarm(format!("{opening} {verdict}.")),
    }
}

/// What one workload's moves add up to.
#[derive(Default)]
struct Moves<'a> {
    in_last_cycle: usize,
    cycles: BTreeSet<u32>,
    strategies: BTreeSet<&'a str>,
    is_loop: bool,
}

/// Those of the last cycle, and the loops, whose turn may come only in every other.
fn still_moving(simulation: &Simulation, namespace: Option<&str>) -> Section {
    let mut moving = BTreeMap::<_, Moves<'_>>::new();
    if !matches!(simulation.verdict, Conclusion::Settles { .. }) {
        moving
            .extend((simulation.still_moving.iter()).map(|workload| (workload, Moves::default())));
    }
    if let Conclusion::Loops { loops } = &simulation.verdict {
        let within = (loops.iter())
            .filter(|found| namespace.is_none_or(|name| found.workload.namespace == name));
        for found in within {
            let moves = moving.entry(&found.workload).or_default();
            moves.is_loop = true;
            moves
                .strategies
                .extend(found.strategies.iter().map(|name| name.as_str()));
        }
    }
    for cycle in &simulation.cycles {
        for step in cycle.evictions.iter().filter(|step| !step.is_renewal) {
            if let Some(moves) = moving.get_mut(&step.owner) {
                moves.in_last_cycle += usize::from(cycle.cycle as usize == simulation.cycles.len());
                moves.cycles.insert(cycle.cycle);
                moves.strategies.insert(&step.strategy);
            }
        }
    }
    let mut rows = Vec::from_iter(moving.into_iter().map(|(workload, moves)| {
        Row::from([
            workload.to_string(),
            if moves.is_loop {
                "proven"
            } else {
                "not proven"
            }
            .into(),
            moves.in_last_cycle.to_string(),
            moves.cycles.len().to_string(),
            Vec::from_iter(moves.strategies).join(", "),
        ])
        .alarm_if(moves.is_loop)
        .within(&workload.namespace)
    }));
    rows.sort_by_key(|row| !row.is_alarm);
    let columns = [
        "Workload",
        "Loop",
        "Moves in the last cycle",
        "Cycles with a move",
        "Strategies",
    ];
    Section::new("Workloads that still move", &columns.map(One), rows)
        .faceted_by("Loop")
        .reaching(Reach::All)
        .opening()
        .explained("A loop is proven once a workload is moved from the same nodes a second time, or has had more than two moves for each of its pods.")
}

fn left_pending(simulation: &Simulation) -> Section {
    let stranded = BTreeSet::from_iter(&simulation.stranded);
    let rows = simulation.pending.iter().map(|pod| {
        let is_stranded = stranded.contains(pod);
        let origin = if is_stranded {
            "replaces a pod that ran"
        } else {
            "had no node at the start"
        };
        Row::from([pod.to_string(), origin.into()])
            .alarm_if(is_stranded)
            .within(&pod.namespace)
    });
    Section::new("Left Pending", &[One("Pod"), One("Origin")], rows)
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
    Section::new("Violations", &columns, rows).explained(
        "What each strategy finds at fault, before the first cycle and after the last. What remains is given by the cause that keeps it, or as Planned if the strategy would still move a pod for it.",
    )
}

fn cycles(simulation: &Simulation) -> Section {
    let rows = simulation.cycles.iter().map(|cycle| {
        let by = tally(cycle.evictions.iter().map(|step| &step.strategy));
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
    .explained(pods::MANNERS)
}

fn evictions(simulation: &Simulation) -> Section {
    let steps = simulation
        .cycles
        .iter()
        .flat_map(|cycle| cycle.evictions.iter().map(|step| (cycle.cycle, step)));
    let rows = steps.map(|(cycle, step)| {
        Row::from([
            format!("{}/{}", step.namespace, step.name),
            step.owner.to_string(),
            cycle.to_string(),
            step.node.to_string(),
            step.destination.clone().unwrap_or_default().to_string(),
            step.strategy.to_string(),
            pods::reason(&step.reason, step.manner.as_ref()),
        ])
        .within(&step.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("Cycle"),
        pods::ROUTE,
        OnPageOnly("Strategy"),
        One("Reason"),
    ];
    let section = Section::new("Evictions", &columns, rows)
        .faceted_by("Strategy")
        .reaching(Reach::PageOnly);
    pods::listed_by_route(section, "")
}
