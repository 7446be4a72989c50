//! Why pods go or stay, in sentences.

use std::io::{self, Write};

use reseat_engine::explain::{Explanation, PodAnswer};

use super::line;

pub fn write(out: &mut dyn Write, explanation: &Explanation<'_>) -> io::Result<()> {
    if let Some(why) = explanation.skipped {
        line(out, format!("No strategy ran: {why}."))?;
    }
    if explanation.pods.is_empty() {
        line(out, "No pod runs there.")?;
    }
    explanation
        .pods
        .iter()
        .try_for_each(|pod| pod_answer(out, pod))?;
    explanation
        .node
        .iter()
        .try_for_each(|judgement| line(out, judgement))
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
            .try_for_each(|gap| line(out, format!("  The fit check could not weigh {gap}.")))?;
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
        if let Some(setting) = guard.setting {
            line(out, format!("    To change that: {setting}"))?;
        }
    }
    Ok(())
}
