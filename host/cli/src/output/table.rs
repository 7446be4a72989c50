//! Plans and simulations for a terminal.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
};

use comfy_table::{ContentArrangement, Table, presets};
use reseat_engine::{
    base::text::{count, printable},
    plan::{Entry, Plan, by_frequency},
    simulate::{Conclusion, NodeLoad, Simulation},
};

use super::{colour_is_welcome, line, reason};

/// Wraps to the terminal's width, or to `COLUMNS`; a pipe gets whole lines.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    header: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    if let Some(width) = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .filter(|width| *width > 0)
    {
        table.set_width(width);
    }
    table.add_rows(
        header
            .map(|header| header.map(String::from))
            .into_iter()
            .chain(rows)
            .map(|row| row.map(|cell| printable(&cell).into_owned())),
    );
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    writeln!(out, "{}", table.trim_fmt())
}

fn heading(out: &mut dyn Write, text: &str) -> io::Result<()> {
    let (on, off) = if io::stdout().is_terminal() && colour_is_welcome() {
        ("\x1b[1;36m", "\x1b[0m")
    } else {
        ("", "")
    };
    writeln!(out, "\n{on}{}{off}", printable(text))
}

/// One table for each run of entries from the same strategy.
fn by_strategy(out: &mut dyn Write, title: &str, entries: &[Entry<'_>]) -> io::Result<()> {
    for same in entries.chunk_by(|a, b| (a.profile, a.strategy) == (b.profile, b.strategy)) {
        heading(
            out,
            &format!("{title}{} (profile {})", same[0].strategy, same[0].profile),
        )?;
        let rows = same.iter().map(|entry| {
            let node = entry.destination.map_or(entry.node.into(), |destination| {
                format!("{} -> {destination}", entry.node)
            });
            let why = entry.cause.zip(entry.detail).map_or(
                reason(entry.reason, entry.manner.as_ref()),
                |(cause, detail)| format!("{cause}: {detail}"),
            );
            [format!("{}/{}", entry.namespace, entry.name), node, why]
        });
        table(out, Some(["POD", "NODE", "REASON"]), rows)?;
    }
    Ok(())
}

pub fn plan(out: &mut dyn Write, plan: &Plan, every_refusal: bool) -> io::Result<()> {
    let pods = count(plan.snapshot.pods.len(), "pod");
    let nodes = count(plan.snapshot.nodes.len(), "node");
    line(
        out,
        format!(
            "{}, {} refused, of {pods} on {nodes}",
            count(plan.evictions.len(), "eviction"),
            plan.refused.len()
        ),
    )?;
    if let Some(gains) = plan.gains() {
        line(out, gains)?;
    }
    by_strategy(
        out,
        "",
        &Vec::from_iter(
            plan.evictions
                .iter()
                .map(|eviction| plan.eviction(eviction)),
        ),
    )?;
    by_strategy(
        out,
        "Observed, not evicted: ",
        &Vec::from_iter(plan.observed.iter().map(|eviction| plan.eviction(eviction))),
    )?;
    if every_refusal {
        by_strategy(
            out,
            "Refused: ",
            &Vec::from_iter(plan.refused.iter().map(|refusal| plan.refusal(refusal))),
        )?;
    } else if !plan.refused.is_empty() {
        heading(out, "Refused (--refused lists all)")?;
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
        table(out, Some(["CAUSE", "PODS", "FOR EXAMPLE"]), rows)?;
    }
    for (title, notes) in [("Failed", plan.failures()), ("Notes", plan.notes())]
        .iter()
        .filter(|(_, notes)| !notes.is_empty())
    {
        heading(out, title)?;
        table(out, None, notes.iter().map(|note| [note.to_string()]))?;
    }
    Ok(())
}

/// "2% to 95%, mean 48%".
pub fn range(nodes: &[NodeLoad], resource: fn(&NodeLoad) -> f64) -> String {
    let values = || nodes.iter().map(resource);
    let least = values().reduce(f64::min).unwrap_or(0.0);
    let most = values().fold(0.0, f64::max);
    format!(
        "{least:.0}% to {most:.0}%, mean {:.0}%",
        values().sum::<f64>().abs() / nodes.len().max(1) as f64
    )
}

/// A resource's name, and how to read it from a node.
pub type Resource = (&'static str, fn(&NodeLoad) -> f64);
pub const RESOURCES: [Resource; 3] = [
    ("cpu", |node| node.cpu),
    ("memory", |node| node.memory),
    ("pods", |node| node.pods),
];

/// "3 RemoveDuplicates, 1 PodLifeTime".
pub fn tally<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    Vec::from_iter(counts.iter().map(|(name, times)| format!("{times} {name}"))).join(", ")
}

pub fn simulation(out: &mut dyn Write, simulation: &Simulation) -> io::Result<()> {
    let Simulation { before, after, .. } = simulation;
    line(
        out,
        format!(
            "With a {} scheduler, the policy {}.",
            simulation.scheduler, simulation.verdict
        ),
    )?;
    if let Conclusion::Loops { loops } = &simulation.verdict {
        heading(out, "Loops")?;
        let rows = loops.iter().map(|found| {
            [
                found.workload.to_string(),
                Vec::from_iter(found.strategies.iter().map(|name| name.as_str())).join(", "),
            ]
        });
        table(out, Some(["WORKLOAD", "STRATEGIES"]), rows)?;
    }
    heading(out, "Cycles")?;
    let rows = simulation.cycles.iter().map(|cycle| {
        [
            cycle.cycle.to_string(),
            cycle.evictions.len().to_string(),
            tally(cycle.evictions.iter().map(|step| step.strategy.as_str())),
        ]
    });
    table(out, Some(["CYCLE", "EVICTIONS", "BY"]), rows)?;
    let steps = simulation.cycles.iter().flat_map(|cycle| &cycle.evictions);
    let manners = by_frequency(steps.filter_map(|step| Some(step.manner.as_ref()?.to_string())));
    if !manners.is_empty() {
        heading(out, "Moves")?;
        table(
            out,
            Some(["PODS", "HOW"]),
            manners
                .into_iter()
                .map(|(how, pods)| [pods.to_string(), how]),
        )?;
    }
    heading(out, "Requested on each node")?;
    table(
        out,
        Some(["", "BEFORE", "AFTER"]),
        RESOURCES.map(|(name, of)| {
            [
                name.into(),
                range(&before.utilization, of),
                range(&after.utilization, of),
            ]
        }),
    )?;
    heading(out, "Violations")?;
    let rows = before.violations.iter().zip(after.violations.values()).map(
        |((strategy, before), after)| [strategy.to_string(), before.to_string(), after.to_string()],
    );
    table(out, Some(["STRATEGY", "BEFORE", "AFTER"]), rows)?;
    heading(
        out,
        &format!("{} left Pending", count(simulation.pending.len(), "pod")),
    )?;
    simulation
        .pending
        .iter()
        .try_for_each(|pod| line(out, format!("  {pod}")))
}
