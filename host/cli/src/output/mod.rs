//! Results on stdout. Text from policies, clusters and plugins is escaped for where it goes.

pub mod html;
pub mod table;

use std::io::{self, BufWriter, Write};

use reseat_engine::{
    explain::{Explanation, PodAnswer},
    text::printable,
};
use serde::Serialize;

use crate::args::Syntax;

/// A closed pipe comes back as an error that `main` ends quietly on.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    Ok(write(&mut out).and_then(|()| out.flush())?)
}

pub fn colour_is_welcome() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn document(out: &mut dyn Write, value: &impl Serialize, syntax: Syntax) -> io::Result<()> {
    match syntax {
        Syntax::Json => json(out, value),
        Syntax::Yaml => out.write_all(serde_saphyr::to_string(value).map_err(io::Error::other)?.as_bytes()),
    }
}

pub fn line(out: &mut dyn Write, text: impl ToString) -> io::Result<()> {
    writeln!(out, "{}", printable(&text.to_string()))
}

pub fn explanation(out: &mut dyn Write, explanation: &Explanation<'_>) -> io::Result<()> {
    explanation.skipped.iter().try_for_each(|why| line(out, format!("No strategy ran: {why}.")))?;
    if explanation.pods.is_empty() {
        line(out, "No pod runs there.")?;
    }
    explanation.pods.iter().try_for_each(|pod| pod_answer(out, pod))?;
    explanation.node.iter().try_for_each(|judgement| line(out, judgement))
}

fn pod_answer(out: &mut dyn Write, pod: &PodAnswer<'_>) -> io::Result<()> {
    let place = if pod.node.is_empty() { String::new() } else { format!(" on {}", pod.node) };
    line(
        out,
        format!("{}/{}{place} {}.", pod.namespace, pod.name, if pod.evicted { "would be evicted" } else { "stays" }),
    )?;
    let proposals = pod
        .eviction
        .iter()
        .map(|entry| ("proposed it", entry))
        .chain(pod.observed.iter().map(|entry| ("would evict it, but is only observed", entry)));
    let mut proposals =
        proposals.chain(pod.refused.iter().filter(|_| !pod.evicted).map(|entry| ("proposed it", entry))).peekable();
    if proposals.peek().is_none() {
        line(out, "  No strategy proposed it.")?;
    }
    for (verb, entry) in proposals {
        line(out, format!("  {} (profile {}) {verb}: {}", entry.strategy, entry.profile, entry.reason))?;
        entry.destination.iter().try_for_each(|node| line(out, format!("  Its replacement fits {node}.")))?;
        entry.unmodelled.iter().try_for_each(|gap| line(out, format!("  The fit check could not weigh {gap}.")))?;
    }
    for guard in &pod.guards {
        let verb =
            if pod.refused.iter().any(|entry| entry.profile == guard.profile) { "Held" } else { "Would be held" };
        line(out, format!("  {verb} by {} (profile {}): {}", guard.cause, guard.profile, guard.detail))?;
        guard.setting.iter().try_for_each(|setting| line(out, format!("    To change that: {setting}")))?;
    }
    Ok(())
}
