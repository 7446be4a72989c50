//! Node utilization before and after, as inline SVG of a size that does not grow with the cluster.

use std::fmt::Write;

use maud::{Markup, html};
use reseat_engine::{
    base::text::printable,
    consequences::{Distribution, NodeChange, Shares},
    plan::Plan,
};

/// A resource's name, and how to read its share.
type Resource = (&'static str, fn(&Shares) -> f64);
const RESOURCES: [Resource; 3] = [
    ("cpu", |shares| shares.cpu),
    ("memory", |shares| shares.memory),
    ("pods", |shares| shares.pods),
];

/// One node's share of a resource.
struct Reading<'a> {
    node: &'a str,
    before: f64,
    /// `None` for measured usage, which nothing predicts.
    after: Option<f64>,
}

const LEFT: f64 = 34.0;
const WIDTH: f64 = 300.0;
const TOP: f64 = 8.0;
const HEIGHT: f64 = 150.0;
/// Up to this many nodes get bars of their own; more become a curve of this many steps at most.
const MAX_BARS: usize = 40;
const MAX_STEPS: usize = 600;

fn y(percent: f64) -> f64 {
    TOP + HEIGHT - (percent.clamp(0.0, 105.0) * HEIGHT / 10.0).round() / 10.0
}

/// The outline of the values, fullest first.
fn curve(mut values: Vec<f64>) -> String {
    values.sort_by(|a, b| b.total_cmp(a));
    let steps = values.len().min(MAX_STEPS);
    let mut path = format!("M{LEFT} {}", y(0.0));
    for step in 0..steps {
        let value = values[step * (values.len() - 1) / (steps - 1).max(1)];
        let _ = write!(
            path,
            "V{:.1}H{:.1}",
            y(value),
            LEFT + WIDTH * (step + 1) as f64 / steps as f64
        );
    }
    format!("{path}V{}", y(0.0))
}

fn bars(mut nodes: Vec<Reading<'_>>) -> Markup {
    nodes.sort_by(|a, b| b.before.total_cmp(&a.before));
    let pitch = WIDTH / nodes.len() as f64;
    html! {
        @for (at, Reading { node, before, after }) in nodes.into_iter().enumerate() {
            g {
                title { (printable(node)) ": " (before) "%" @if let Some(after) = after { " before, " (after) "% after" } }
                @for (class, offset, value) in [("before", 0.1, before)].into_iter().chain(after.map(|after| ("after", 0.5, after))) {
                    rect class=(class) x=(format!("{:.1}", LEFT + pitch * (at as f64 + offset))) width=(format!("{:.1}", pitch * 0.4))
                        y=(format!("{:.1}", y(value))) height=(format!("{:.1}", y(0.0) - y(value))) {}
                }
            }
        }
    }
}

fn summary(shares: impl Iterator<Item = f64> + Clone) -> String {
    let Distribution {
        mean, imbalance, ..
    } = Distribution::of(shares);
    format!("mean {mean:.0}%, imbalance {imbalance:.1}")
}

fn panel(name: &str, nodes: Vec<Reading<'_>>, marks: &[f64], caption: Markup) -> Markup {
    let after = Vec::from_iter(nodes.iter().filter_map(|node| node.after));
    html! {
        figure {
            svg viewBox="0 0 370 164" role="img" aria-label=(format!("{name} on each node")) {
                @for percent in [0.0, 50.0, 100.0] {
                    line.grid x1=(LEFT) x2=(LEFT + WIDTH) y1=(y(percent)) y2=(y(percent)) {}
                    text x=(LEFT - 4.0) y=(y(percent) + 3.0) text-anchor="end" { (percent) "%" }
                }
                @if nodes.len() <= MAX_BARS { (bars(nodes)) } @else {
                    path.before d=(curve(nodes.iter().map(|node| node.before).collect())) {}
                    @if !after.is_empty() { path.after d=(curve(after)) {} }
                }
                @for mark in marks {
                    line.mark x1=(LEFT) x2=(LEFT + WIDTH) y1=(y(*mark)) y2=(y(*mark)) {}
                    text.mark x=(LEFT + WIDTH + 4.0) y=(y(*mark) + 3.0) { (format!("{mark:.0}%")) }
                }
            }
            figcaption { strong { (printable(name)) } br; (caption) }
        }
    }
}

pub fn utilization(plan: &Plan, nodes: &[NodeChange]) -> Markup {
    // Marks on measured usage say nothing about requests, so those strategies get panels of their own.
    let (measured, requested): (Vec<_>, Vec<_>) = plan
        .runs
        .iter()
        .filter_map(|run| Some((&plan.policy.slots[run.slot], run.utilization.as_ref()?)))
        .partition(|(slot, found)| {
            slot.needs.measured_usage
                || found
                    .gauges
                    .iter()
                    .all(|gauge| RESOURCES.iter().all(|(name, _)| *name != gauge.resource))
        });
    let marks = |name: &str| {
        let gauges = requested
            .iter()
            .flat_map(|(_, found)| &found.gauges)
            .filter(|gauge| gauge.resource == name);
        Vec::from_iter(
            gauges
                .flat_map(|gauge| [gauge.low, gauge.high])
                .filter(|mark| *mark < 100.0),
        )
    };
    html! {
        h2 { "Nodes, the fullest first" }
        p.legend { span.key.before {} "before" span.key.after {} "after" span.key.mark {} "threshold" }
        .panels {
            @for (name, of) in RESOURCES {
                @let readings = nodes.iter().map(|node| Reading { node: &node.name, before: of(&node.requested), after: Some(of(&node.requested_after)) });
                @let before = summary(nodes.iter().map(|node| of(&node.requested)));
                @let after = summary(nodes.iter().map(|node| of(&node.requested_after)));
                (panel(name, readings.collect(), &marks(name), html! { "before: " (before) br; "after: " (after) }))
            }
            @for (slot, found) in &measured {
                @for gauge in &found.gauges {
                    @let readings = found.nodes.iter().zip(&gauge.usage).map(|(node, usage)| Reading { node: &plan.snapshot.node(*node).name, before: usage.round(), after: None });
                    (panel(&gauge.resource, readings.collect(), &[gauge.low, gauge.high], html! { "as " (slot.plugin) " found it; not predicted" }))
                }
            }
        }
    }
}
