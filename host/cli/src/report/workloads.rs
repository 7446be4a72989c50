//! What several reports say of the workloads.

use std::cmp::Reverse;

use reseat_engine::consequences::{Consequences, WorkloadLoss};

use super::{
    model::{Column::One, Remark, Row, Section},
    words::{NAMED, figure, listing, subject},
};

pub const READY_AT_LEAST: &str = "Ready at least: the fewest Ready pods that it has at any moment, if replacements are slow to start.";

/// The workloads that go down, lose their work, or end up in one place. `noun` is what one is called.
pub fn alarms<'a>(
    losses: impl Iterator<Item = &'a WorkloadLoss> + Clone,
    noun: &str,
) -> Vec<Remark> {
    let alarm = |names: Vec<String>, [one, several, rest]: [&str; 3]| {
        let subject = subject(names.len(), noun, one, several);
        (!names.is_empty())
            .then(|| Remark::alarm(format!("{subject} {rest}: {}.", listing(&names, NAMED))))
    };
    let (interrupted, down): (Vec<_>, Vec<_>) = (losses.clone())
        .filter(|loss| loss.is_outage())
        .partition(|loss| loss.interrupted > 0);
    let names = |losses: Vec<&WorkloadLoss>| {
        Vec::from_iter(losses.iter().map(|loss| loss.workload.to_string()))
    };
    let gathered =
        losses.filter_map(|loss| Some(format!("{} {}", loss.workload, loss.gathered.as_ref()?)));
    let together = "with all replicas in one place, as no other node in use would serve";
    [
        alarm(names(down), ["drops", "drop", "to no Ready pod"]),
        alarm(
            names(interrupted),
            ["loses", "lose", "running work, and may fail"],
        ),
        alarm(gathered.collect(), ["ends", "end", together]),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn outage_figure<'a>(
    losses: impl Iterator<Item = &'a WorkloadLoss> + Clone,
    noun: &str,
) -> (usize, String) {
    let outages = losses.filter(|loss| loss.is_outage());
    let harm = match outages.clone().any(|loss| loss.interrupted > 0) {
        true => "down, or losing running work",
        false => "down to no Ready pod",
    };
    figure(outages.count(), noun, harm)
}

pub fn section(consequences: &Consequences) -> Section {
    let mut losses = Vec::from_iter(&consequences.workloads);
    losses.sort_by_key(|loss| (!loss.is_outage(), Reverse(loss.evictions)));
    let rows = losses.into_iter().map(|loss| {
        let effect = match loss.lost_at_once {
            _ if loss.interrupted > 0 => "loses work",
            _ if loss.is_outage() => "down",
            0 => "none",
            _ => "short",
        };
        let counts = [
            loss.evictions,
            loss.wanted,
            loss.ready,
            loss.lost_at_once,
            loss.ready_least,
        ];
        let cells = [loss.workload.to_string()]
            .into_iter()
            .chain(counts.map(|number| number.to_string()))
            .chain([effect.into()]);
        Row::from(Vec::from_iter(cells))
            .alarm_if(loss.is_outage())
            .within(&loss.workload.namespace)
    });
    let columns = [
        "Workload",
        "Evictions",
        "Replicas",
        "Ready now",
        "Lost at once",
        "Ready at least",
        "Effect",
    ];
    Section::new("Workloads that lose pods", &columns.map(One), rows)
        .faceted_by("Effect")
        .opening()
        .explained(format!(
            "Lost at once: the most Ready pods that it is without at one time. {READY_AT_LEAST} A workload is short with fewer Ready pods than now, and down with none."
        ))
}
