//! Why pods go or stay, in sentences.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use reseat_engine::{
    base::text::count,
    eviction::Story,
    explain::{Explanation, Guard, PodAnswer},
    record::Outcome,
};

use super::line;
use crate::report::listing;

/// Of earlier evictions, and of the better nodes that share one obstacle.
const MOST_LISTED: usize = 10;

pub fn write(
    out: &mut dyn Write,
    explanation: &Explanation<'_>,
    is_of_node: bool,
) -> io::Result<()> {
    if let Some(why) = explanation.skipped {
        line(out, format!("No strategy ran: {why}."))?;
    }
    if explanation.pods.is_empty() {
        line(
            out,
            if is_of_node {
                "No pod runs there."
            } else {
                "It is no longer in the cluster."
            },
        )?;
    }
    let (fixtures, others): (Vec<_>, Vec<_>) = explanation
        .pods
        .iter()
        .partition(|pod| is_of_node && pod.goes_with_its_node && !pod.evicted);
    for pod in others {
        pod_answer(out, pod)?;
    }
    if !fixtures.is_empty() {
        let names = Vec::from_iter(
            fixtures
                .iter()
                .map(|pod| format!("{}/{}", pod.namespace, pod.name)),
        );
        line(
            out,
            format!(
                "{} of DaemonSets or the kubelet can run nowhere else: {}.",
                count(names.len(), "pod"),
                names.join(", ")
            ),
        )?;
    }
    for judgement in &explanation.node {
        line(out, judgement)?;
    }
    write_history(out, &explanation.history)
}

/// The latest first.
pub fn write_history(out: &mut dyn Write, history: &[Story<'_>]) -> io::Result<()> {
    let earlier = history.len().saturating_sub(MOST_LISTED);
    for story in history[earlier..].iter().rev() {
        tell(out, story)?;
    }
    if earlier > 0 {
        line(out, format!("`reseat history` has {earlier} earlier."))?;
    }
    Ok(())
}

fn tell(out: &mut dyn Write, story: &Story<'_>) -> io::Result<()> {
    let Story {
        time,
        namespace,
        workload,
        node,
        strategy,
        reason,
        ..
    } = story;
    let pod = if story.name.is_empty() {
        "a pod".into()
    } else {
        format!("{namespace}/{}", story.name)
    };
    let place = if node.is_empty() {
        String::new()
    } else {
        format!(" from {node}")
    };
    let verb = if story.outcome == Outcome::Undone {
        "was to be moved"
    } else {
        "was evicted"
    };
    line(
        out,
        format!("At {time}, {pod} of {namespace}/{workload} {verb}{place}."),
    )?;
    line(
        out,
        format!(
            "  {strategy} proposed it: {}",
            if reason.is_empty() {
                "its reason was not recorded"
            } else {
                reason
            }
        ),
    )?;
    if !story.destination.is_empty() {
        line(
            out,
            format!("  Its replacement was meant for {}.", story.destination),
        )?;
    }
    if !story.landed_on.is_empty() {
        let name = if story.replacement.is_empty() {
            "It"
        } else {
            story.replacement
        };
        line(out, format!("  {name} landed on {}.", story.landed_on))?;
    }
    line(out, format!("  Outcome: {}.", story.detail))
}

fn better_nodes(out: &mut dyn Write, guard: &Guard<'_>) -> io::Result<()> {
    let Some(nodes) = guard.better_nodes else {
        return Ok(());
    };
    if nodes.is_empty() {
        return line(
            out,
            "    The strategy knows of no node that would be better.",
        );
    }
    let mut by_obstacle = BTreeMap::<&str, Vec<&str>>::new();
    for better in nodes {
        by_obstacle
            .entry(&better.why)
            .or_default()
            .push(&better.node);
    }
    for (why, names) in by_obstacle {
        let listed = listing(&names, MOST_LISTED);
        line(
            out,
            format!(
                "    {listed} would be better, but {} {why}.",
                if names.len() == 1 { "it" } else { "each" }
            ),
        )?;
    }
    Ok(())
}

fn pod_answer(out: &mut dyn Write, pod: &PodAnswer<'_>) -> io::Result<()> {
    let place = if pod.node.is_empty() {
        String::new()
    } else {
        format!(" on {}", pod.node)
    };
    line(
        out,
        format!(
            "{}/{}{place} {}.",
            pod.namespace,
            pod.name,
            if pod.evicted {
                "would be evicted"
            } else {
                "stays"
            }
        ),
    )?;
    let proposals = pod
        .eviction
        .iter()
        .map(|entry| ("proposed it", entry))
        .chain(
            pod.observed
                .iter()
                .map(|entry| ("would evict it, but is only observed", entry)),
        );
    let refused = if pod.evicted { &[] } else { &pod.refused[..] };
    let mut proposals = proposals
        .chain(refused.iter().map(|entry| ("proposed it", entry)))
        .peekable();
    if proposals.peek().is_none() {
        line(out, "  No strategy proposed it.")?;
    }
    for (verb, entry) in proposals {
        line(
            out,
            format!(
                "  {} (profile {}) {verb}: {}",
                entry.strategy, entry.profile, entry.reason
            ),
        )?;
        if let Some(node) = entry.destination {
            line(out, format!("  Its replacement fits {node}."))?;
        }
        if let Some(manner) = &entry.manner {
            line(out, format!("  It is {manner}."))?;
        }
        entry
            .unmodelled
            .iter()
            .try_for_each(|gap| line(out, format!("  The checks could not weigh {gap}.")))?;
    }
    for guard in &pod.guards {
        let verb = if pod
            .refused
            .iter()
            .any(|entry| entry.profile == guard.profile)
        {
            "Held"
        } else {
            "Would be held"
        };
        line(
            out,
            format!(
                "  {verb} by {} (profile {}): {}",
                guard.cause, guard.profile, guard.detail
            ),
        )?;
        better_nodes(out, guard)?;
        if let Some(setting) = guard.setting {
            line(out, format!("    To change that: {setting}"))?;
        }
    }
    Ok(())
}
