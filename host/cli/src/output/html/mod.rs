//! One self-contained page for a plan or a simulation. The template engine escapes every value.

mod chart;

use std::collections::BTreeMap;

use super::reason;
use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use reseat_engine::{
    base::text::{count, printable},
    placement::Occupancy,
    plan::{Entry, Plan},
    simulate::{Conclusion, NodeLoad, Simulation},
};
use sha2::{Digest, Sha256};

use super::table::tally;

const SCRIPT: &str = include_str!("search.js");
/// Of one cause. More would make the page slow, and the JSON has them all.
const MAX_REFUSALS: usize = 1000;
/// Longer lists start folded.
const MAX_OPEN_ROWS: usize = 30;

fn page(title: &str, plan: &Plan, figures: &[(String, &str)], body: &Markup) -> String {
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'",
        STANDARD.encode(Sha256::digest(SCRIPT))
    );
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                link rel="icon" href="data:,";
                title { "reseat: " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main {
                    h1 { (title) }
                    p.quiet { "reseat, as of " (plan.now) ": " (count(plan.snapshot.pods.len(), "pod")) " on " (count(plan.snapshot.nodes.len(), "node")) }
                    ul.figures { @for (figure, label) in figures { li { strong { (figure) } " " (label) } } }
                    (body)
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    markup.into_string()
}

fn search_box() -> Markup {
    html! {
        search {
            label for="search" { "Search" }
            input #search type="search" placeholder="pod, node, workload, reason or cause (press /)" autocomplete="off";
            output #found for="search" {}
        }
    }
}

/// A folded table whose rows the search box filters.
fn group<const N: usize>(
    title: &str,
    total: usize,
    header: [&str; N],
    rows: &[[String; N]],
) -> Markup {
    html! {
        details open[rows.len() <= MAX_OPEN_ROWS] {
            summary { span.title { (printable(title)) } " " span.count { (total) } }
            table {
                thead { tr { @for name in header { th scope="col" { (name) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (printable(cell)) } } } } }
            }
            @if rows.len() < total { p.quiet { "The first " (rows.len()) " are shown and searched; -o json has all." } }
        }
    }
}

fn route(from: &str, to: Option<&str>) -> String {
    to.map_or(from.into(), |to| format!("{from} → {to}"))
}

fn by_strategy<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Markup {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        let row = [
            entry.workload.unwrap_or_default(),
            format!("{}/{}", entry.namespace, entry.name),
            route(entry.node, entry.destination),
            reason(entry.reason, entry.manner.as_ref()),
        ];
        groups
            .entry(format!("{} (profile {})", entry.strategy, entry.profile))
            .or_default()
            .push(row);
    }
    for rows in groups.values_mut() {
        rows.sort();
    }
    html! { @for (title, rows) in &groups { (group(title, rows.len(), ["Workload", "Pod", "Node", "Reason"], rows)) } }
}

fn refusals(plan: &Plan) -> Markup {
    html! {
        @for (cause, total) in plan.refusals_by_cause() {
            @let entries = plan.refused.iter().filter(|refusal| refusal.cause == cause).take(MAX_REFUSALS).map(|refusal| plan.refusal(refusal));
            @let rows = Vec::from_iter(entries.map(|entry| {
                [format!("{}/{}", entry.namespace, entry.name), entry.node.into(), format!("{}: {}", entry.strategy, entry.reason), entry.detail.unwrap_or_default().into()]
            }));
            (group(&cause.to_string(), total, ["Pod", "Node", "Proposed by", "Held because"], &rows))
        }
        @if plan.refused.is_empty() { p.quiet { "None." } }
    }
}

fn list(class: &str, lines: impl IntoIterator<Item = impl ToString>) -> Markup {
    html! { ul class=(class) { @for line in lines { li { (printable(&line.to_string())) } } } }
}

pub fn plan(plan: &Plan) -> String {
    let before = NodeLoad::all(&plan.snapshot, &Occupancy::new(&plan.snapshot));
    let workloads = std::collections::BTreeSet::from_iter(
        plan.evictions
            .iter()
            .filter_map(|eviction| plan.snapshot.template(eviction.pod).workload()),
    );
    let figures = [
        (plan.evictions.len(), "to evict"),
        (workloads.len(), "workloads touched"),
        (plan.refused.len(), "refused"),
        (plan.failures().len(), "plugins failed"),
    ];
    let body = html! {
        (list("failures", plan.failures()))
        @if let Some(gains) = plan.gains() { p { (printable(&gains)) } }
        (chart::utilization(plan, &before, &NodeLoad::after(plan)))
        (search_box())
        h2 { "Evictions by strategy" }
        (by_strategy(plan.evictions.iter().map(|eviction| plan.eviction(eviction))))
        @if plan.evictions.is_empty() { p.quiet { "None. The notes say why." } }
        @if !plan.observed.is_empty() {
            h2 { "Observed, not evicted" }
            (by_strategy(plan.observed.iter().map(|eviction| plan.eviction(eviction))))
        }
        h2 { "Refusals by cause" }
        (refusals(plan))
        @if !plan.notes().is_empty() { h2 { "Notes" } (list("notes", plan.notes())) }
    };
    page(
        "Eviction plan",
        plan,
        &figures.map(|(figure, label)| (figure.to_string(), label)),
        &body,
    )
}

pub fn simulation(simulation: &Simulation) -> String {
    let Simulation {
        before,
        after,
        first,
        cycles,
        ..
    } = simulation;
    let evictions: usize = cycles.iter().map(|cycle| cycle.evictions.len()).sum();
    let figures = [
        (cycles.len(), "cycles"),
        (evictions, "evictions"),
        (simulation.pending.len(), "left Pending"),
    ];
    let violations = before.violations.iter().zip(after.violations.values()).map(
        |((strategy, before), after)| [strategy.to_string(), before.to_string(), after.to_string()],
    );
    let violations: Vec<_> = violations.collect();
    let body = html! {
        p.verdict.bad[!matches!(simulation.verdict, Conclusion::Settles { .. })] { "With a " (simulation.scheduler) " scheduler, the policy " (simulation.verdict) "." }
        (list("failures", &simulation.failures))
        (chart::utilization(first, &before.utilization, &after.utilization))
        (search_box())
        h2 { "Outcome" }
        @if let Conclusion::Loops { loops } = &simulation.verdict {
            @let rows = Vec::from_iter(loops.iter().map(|found| [found.workload.to_string(), Vec::from_iter(found.strategies.iter().map(|name| name.as_str())).join(", ")]));
            (group("Loops", rows.len(), ["Workload", "Strategies"], &rows))
        }
        (group("Violations by strategy", violations.len(), ["Strategy", "Before", "After"], &violations))
        @if !simulation.pending.is_empty() {
            (group("Left Pending", simulation.pending.len(), ["Pod"], &Vec::from_iter(simulation.pending.iter().map(|pod| [pod.clone()]))))
        }
        h2 { "Evictions by cycle" }
        @for cycle in cycles.iter().filter(|cycle| !cycle.evictions.is_empty()) {
            @let mut rows = Vec::from_iter(cycle.evictions.iter().map(|step| {
                let pod = format!("{}/{}", step.namespace, step.name);
                [step.strategy.to_string(), step.workload.clone().unwrap_or_default(), pod, route(&step.node, step.destination.as_deref()), reason(&step.reason, step.manner.as_ref())]
            }));
            @let () = rows.sort();
            @let title = format!("Cycle {}: {}", cycle.cycle, tally(cycle.evictions.iter().map(|step| step.strategy.as_str())));
            (group(&title, rows.len(), ["Strategy", "Workload", "Pod", "Node", "Reason"], &rows))
        }
        @if evictions == 0 { p.quiet { "None." } }
        h2 { "Refusals in the first cycle" }
        (refusals(first))
    };
    page(
        "Simulation",
        first,
        &figures.map(|(figure, label)| (figure.to_string(), label)),
        &body,
    )
}
