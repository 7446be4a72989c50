//! Node utilization before and after, as inline SVG of a size that does not grow with the cluster.

use std::{collections::BTreeSet, fmt::Write};

use maud::{Markup, html};
use reseat_engine::{
    base::text::printable,
    consequences::{Distribution, NodeChange, Shares, Used},
    plan::{Gauge, Plan},
};

/// What a policy calls a resource, what a reader does, and how to read its share if a node has it.
type Resource<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);
const REQUESTED: [Resource<Shares>; 4] = [
    ("cpu", "CPU requested", |shares| Some(shares.cpu)),
    ("memory", "Memory requested", |shares| Some(shares.memory)),
    ("pods", "Pods, of the most allowed", |shares| {
        Some(shares.pods)
    }),
    ("gpu", "GPUs requested", |shares| shares.gpus),
];
const USED: [Resource<Used>; 3] = [
    ("cpu", "CPU used", |used| Some(used.cpu)),
    ("cpu", "CPU's expected peak within a day", |used| {
        Some(used.cpu_peak)
    }),
    ("memory", "Memory used", |used| Some(used.memory)),
];

/// Whatever its vendor.
fn is_of(gauge: &Gauge, resource: &str) -> bool {
    gauge.resource.rsplit('/').next() == Some(resource)
}

/// One node's share of a resource.
struct Reading<'a> {
    node: &'a str,
    before: f64,
    /// `None` for a strategy's own measure, which nothing predicts.
    after: Option<f64>,
}

struct Panel<'a> {
    name: String,
    /// The fullest first.
    readings: Vec<Reading<'a>>,
    /// The thresholds that the chart has room for.
    marks: Vec<f64>,
}

const LEFT: f64 = 34.0;
const WIDTH: f64 = 300.0;
const TOP: f64 = 8.0;
const HEIGHT: f64 = 150.0;
/// Up to this many nodes get bars of their own. More share this many columns at most.
const MAX_BARS: usize = 40;
const MAX_COLUMNS: usize = 150;

fn y(percent: f64) -> f64 {
    TOP + HEIGHT - (percent.clamp(0.0, 105.0) * HEIGHT / 10.0).round() / 10.0
}

/// An outline of the shares before, and a dash for each node's share after, in that node's own column.
fn columns(nodes: &[Reading<'_>]) -> Markup {
    let count = nodes.len().min(MAX_COLUMNS);
    let pitch = WIDTH / count as f64;
    let mut outline = format!("M{LEFT} {}", y(0.0));
    let mut dashes = String::new();
    for column in 0..count {
        let own = &nodes[column * nodes.len() / count..(column + 1) * nodes.len() / count];
        let left = LEFT + pitch * column as f64;
        let _ = write!(outline, "V{:.1}H{:.1}", y(own[0].before), left + pitch);
        for after in BTreeSet::from_iter(
            own.iter()
                .filter_map(|node| Some(node.after?.round() as i32)),
        ) {
            let _ = write!(dashes, "M{left:.1} {:.1}h{pitch:.1}", y(after.into()));
        }
    }
    html! {
        path.before d=(format!("{outline}V{}", y(0.0))) {}
        @if !dashes.is_empty() { path.after d=(dashes) {} }
    }
}

fn bars(nodes: &[Reading<'_>]) -> Markup {
    let pitch = WIDTH / nodes.len() as f64;
    html! {
        @for (at, Reading { node, before, after }) in nodes.iter().enumerate() {
            g {
                title { (printable(node)) ": " (before) "%" @if let Some(after) = after { " before, " (after) "% after" } }
                @for (class, offset, value) in [("before", 0.1, *before)].into_iter().chain(after.map(|after| ("after", 0.5, after))) {
                    rect class=(class) x=(format!("{:.1}", LEFT + pitch * (at as f64 + offset))) width=(format!("{:.1}", pitch * 0.4))
                        y=(format!("{:.1}", y(value))) height=(format!("{:.1}", y(0.0) - y(value))) {}
                }
            }
        }
    }
}

fn summary(shares: impl Iterator<Item = f64> + Clone) -> String {
    let Distribution {
        mean,
        most,
        imbalance,
        ..
    } = Distribution::of(shares);
    format!("mean {mean:.0}%, most {most:.0}%, imbalance {imbalance:.1}")
}

impl<'a> Panel<'a> {
    fn new(
        name: impl Into<String>,
        readings: impl Iterator<Item = Reading<'a>>,
        marks: impl IntoIterator<Item = f64>,
    ) -> Self {
        let mut readings = Vec::from_iter(readings);
        readings.sort_by(|a, b| b.before.total_cmp(&a.before));
        let mut marks = Vec::from_iter(marks.into_iter().filter(|mark| *mark < 100.0));
        marks.sort_by(f64::total_cmp);
        marks.dedup();
        Self {
            name: name.into(),
            readings,
            marks,
        }
    }

    fn draw(&self) -> Markup {
        let nodes = &self.readings;
        let after = nodes.iter().filter_map(|node| node.after);
        html! {
            figure {
                svg viewBox="0 0 370 164" role="img" aria-label=(format!("{} on each node", printable(&self.name))) {
                    @for percent in [0.0, 50.0, 100.0] {
                        line.grid x1=(LEFT) x2=(LEFT + WIDTH) y1=(y(percent)) y2=(y(percent)) {}
                        text x=(LEFT - 4.0) y=(y(percent) + 3.0) text-anchor="end" { (percent) "%" }
                    }
                    @if nodes.len() <= MAX_BARS { (bars(nodes)) } @else { (columns(nodes)) }
                    @for mark in &self.marks {
                        line.mark x1=(LEFT) x2=(LEFT + WIDTH) y1=(y(*mark)) y2=(y(*mark)) {}
                        text.mark x=(LEFT + WIDTH + 4.0) y=(y(*mark) + 3.0) { (format!("{mark:.0}%")) }
                    }
                }
                figcaption {
                    strong { (printable(&self.name)) }
                    br; "before: " (summary(nodes.iter().map(|node| node.before)))
                    br; "after: " @if after.clone().next().is_some() { (summary(after)) } @else { "not predicted" }
                }
            }
        }
    }
}

fn panels<'a>(plan: &'a Plan, nodes: &'a [NodeChange]) -> Vec<Panel<'a>> {
    let gauges = plan.runs.iter().flat_map(|run| {
        let slot = &plan.policy.slots[run.slot];
        let found = run.utilization.iter();
        found.flat_map(move |found| {
            found
                .gauges
                .iter()
                .map(move |gauge| (slot, &found.nodes, gauge))
        })
    });
    // Marks on measured usage say nothing about requests, so those get panels of their own.
    let (requested, others): (Vec<_>, Vec<_>) = gauges.partition(|(slot, _, gauge)| {
        !slot.needs.measured_usage
            && REQUESTED
                .iter()
                .any(|(resource, ..)| is_of(gauge, resource))
    });
    let mut panels = Vec::from_iter(REQUESTED.map(|(resource, name, of)| {
        let readings = nodes.iter().filter_map(|node| {
            Some(Reading {
                node: &node.name,
                before: of(&node.requested)?,
                after: of(&node.requested_after),
            })
        });
        let gauges = requested.iter().map(|(.., gauge)| gauge);
        let own = gauges.filter(|gauge| is_of(gauge, resource));
        Panel::new(
            name,
            readings,
            own.flat_map(|gauge| [gauge.low, gauge.high]),
        )
    }));
    panels.extend(USED.map(|(resource, name, of)| {
        let readings = nodes.iter().filter_map(|node| {
            Some(Reading {
                node: &node.name,
                before: of(node.used.as_ref()?)?,
                after: node.used_after.as_ref().and_then(of),
            })
        });
        let most = plan.policy.usage.most;
        Panel::new(
            name,
            readings,
            [if resource == "cpu" {
                most.cpu
            } else {
                most.memory
            }],
        )
    }));
    panels.extend(others.into_iter().map(|(slot, nodes, gauge)| {
        let readings = nodes.iter().zip(&gauge.usage).map(|(node, usage)| Reading {
            node: &plan.snapshot.node(*node).name,
            before: usage.round(),
            after: None,
        });
        let name = format!("{}, as {} finds it", gauge.resource, slot.plugin);
        Panel::new(name, readings, [gauge.low, gauge.high])
    }));
    panels.retain(|panel| !panel.readings.is_empty());
    panels
}

pub fn utilization(plan: &Plan, nodes: &[NodeChange]) -> Markup {
    let panels = panels(plan, nodes);
    html! {
        p.legend {
            span.key.before {} "before" span.key.after {} "after"
            @if panels.iter().any(|panel| !panel.marks.is_empty()) { span.key.mark {} "the policy's threshold" }
        }
        .panels { @for panel in &panels { (panel.draw()) } }
        p.legend {
            "Each node keeps its place from before to after. Imbalance is the standard deviation over these nodes, and 0 is perfectly even."
        }
    }
}
