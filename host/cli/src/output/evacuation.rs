//! What `drain` and `move` tell on the way, and in the end.

use std::io::{self, Write};

use reseat_controller::manual::Progress;
use reseat_engine::{
    base::text::count,
    plan::{Blocker, Departure, Evacuation},
};

use super::{line, table::table};

fn is_surged(departure: &Departure) -> bool {
    departure
        .manner
        .as_ref()
        .is_some_and(|manner| manner.surged)
}

/// On stderr, so that stdout has only the result. With that closed there is nobody to tell.
pub fn tell(progress: Progress<'_>) {
    let text = match progress {
        Progress::Cordoned(node) => format!("node/{node} cordoned"),
        Progress::TakingOver => {
            "the instance does not answer, so this command makes the moves, without steering".into()
        }
        Progress::Asked(pod) if is_surged(pod) => {
            format!("{}: starting its replacement", pod.subject.key())
        }
        Progress::Asked(pod) => format!("{}: evicting", pod.subject.key()),
        Progress::Left(pod) => match pod.destination.as_ref().filter(|_| is_surged(pod)) {
            Some(node) => format!("{}: moved to {node}", pod.subject.key()),
            None => format!("{}: evicted", pod.subject.key()),
        },
        Progress::Failed(pod, why) => format!("{}: stays: {why}", pod.subject.key()),
    };
    let _ = line(&mut io::stderr(), text);
}

fn how(departure: &Departure) -> String {
    let why = (departure.manner.as_ref()).and_then(|manner| manner.not_surged.as_ref());
    match why {
        _ if departure.is_forced => "evicted by force".into(),
        _ if is_surged(departure) => "its replacement is Ready first".into(),
        Some(why) => format!("evicted first: {why}"),
        None => "evicted".into(),
    }
}

pub fn write(out: &mut dyn Write, result: &Evacuation, is_dry_run: bool) -> io::Result<()> {
    let Evacuation {
        evictions,
        blockers,
    } = result;
    let rows = evictions.iter().map(|pod| {
        let to = pod.destination.as_deref().unwrap_or("(none)");
        [
            pod.subject.key().to_string(),
            pod.subject.node.to_string(),
            to.into(),
            pod.turn.to_string(),
            how(pod),
        ]
    });
    if !evictions.is_empty() {
        table(
            out,
            &["Pod", "From", "To", "Turn", "How"],
            Vec::from_iter(rows),
        )?;
        writeln!(out)?;
    }
    for Blocker {
        subject,
        cause,
        detail,
        fix,
    } in blockers
    {
        line(
            out,
            format!("{} on {}: {detail} ({cause})", subject.key(), subject.node),
        )?;
        line(out, format!("  Fix: {fix}"))?;
    }
    if !blockers.is_empty() {
        writeln!(out)?;
    }
    let (go, stay) = (count(evictions.len(), "pod"), blockers.len());
    line(
        out,
        match (is_dry_run, stay) {
            (true, 0) => format!("Dry run: {go} would go, and none would stay."),
            (true, _) => format!("Dry run: {go} would go, and {stay} would stay."),
            (false, 0) => format!("{go} went, and none stayed."),
            (false, _) => format!("{go} went, and {stay} stayed."),
        },
    )
}
