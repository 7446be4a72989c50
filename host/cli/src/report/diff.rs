//! What a change of policy changes in the plan.

use std::collections::{BTreeMap, BTreeSet};

use reseat_engine::{
    base::text::count,
    consequences::Consequences,
    plan::{Entry, Plan},
};
use serde::Serialize;

use super::{
    model::{
        Column::{OnPageOnly, One, Pair},
        Remark, Report, Row, Section,
    },
    tables::{self, figure, percent, subject},
};

/// The pods that only one of two plans evicts. It is what `diff -o json` prints.
#[derive(Serialize)]
pub struct Difference<'a> {
    added: Vec<Entry<'a>>,
    removed: Vec<Entry<'a>>,
    /// As the new plan has those that both evict, for another strategy or to another node.
    #[serde(skip)]
    changed: Vec<Entry<'a>>,
}

impl<'a> Difference<'a> {
    /// Both must have been made on one snapshot.
    pub fn new(old: &'a Plan, new: &'a Plan) -> Self {
        let mut before = BTreeMap::from_iter(
            old.evictions
                .iter()
                .map(|eviction| (eviction.pod, old.eviction(eviction))),
        );
        let mut added = Vec::new();
        let mut changed = Vec::new();
        for eviction in &new.evictions {
            let entry = new.eviction(eviction);
            match before.remove(&eviction.pod) {
                None => added.push(entry),
                Some(earlier)
                    if (earlier.strategy, earlier.destination)
                        != (entry.strategy, entry.destination) =>
                {
                    changed.push(entry)
                }
                Some(_) => {}
            }
        }
        let removed = old
            .evictions
            .iter()
            .filter_map(|eviction| before.remove(&eviction.pod))
            .collect();
        Self {
            added,
            removed,
            changed,
        }
    }
}

/// Each of `plans` and `consequences` has the old policy's, then the new one's.
pub fn diff<'a>(plans: [&'a Plan; 2], consequences: [&'a Consequences; 2]) -> Report<'a> {
    let [old, new] = plans;
    let Difference {
        added,
        removed,
        changed,
    } = Difference::new(old, new);
    let [down_before, down_now] =
        consequences.map(|side| BTreeSet::from_iter(side.outages().map(tables::workload_name)));
    let newly_down = Vec::from_iter(down_now.difference(&down_before).cloned());
    let mut lead = Vec::new();
    if !newly_down.is_empty() {
        let subject = subject(newly_down.len(), "more workload", "drops", "drop");
        lead.push(Remark::alarm(format!(
            "{subject} to no Ready pod: {}.",
            tables::listing(&newly_down, tables::NAMED)
        )));
    }
    for (side, plan) in ["old", "new"].into_iter().zip(plans) {
        lead.extend(
            plan.failures()
                .iter()
                .map(|failure| Remark::alarm(format!("Failed under the {side} policy: {failure}"))),
        );
    }
    lead.push(Remark::plain(format!(
        "Workloads that drop to no Ready pod: {} before, {} now.",
        down_before.len(),
        down_now.len()
    )));
    lead.push(Remark::plain(format!(
        "{} added and {} removed: {} before, {} now, of {}.",
        count(added.len(), "eviction"),
        removed.len(),
        old.evictions.len(),
        new.evictions.len(),
        tables::cluster_size(new)
    )));
    Report {
        title: "Change of policy",
        subtitle: format!("As of {}", new.now),
        lead,
        figures: vec![
            figure(newly_down.len(), "more workload", "down to no Ready pod"),
            figure(added.len(), "pod", "evicted only by the new policy"),
            figure(removed.len(), "pod", "evicted only by the old one"),
            figure(changed.len(), "pod", "evicted by both, differently"),
        ],
        chart: None,
        sections: vec![
            workloads(consequences),
            nodes(consequences),
            strategies(plans),
            tables::evictions("Added", added.into_iter()),
            tables::evictions("Removed", removed.into_iter()),
            tables::evictions("Changed", changed.into_iter()),
        ],
        notes: Vec::new(),
    }
}

fn workloads(consequences: [&Consequences; 2]) -> Section {
    // For each workload, its Ready pods now, and on each side its evictions and the fewest Ready.
    let mut workloads = BTreeMap::new();
    for (side, consequences) in consequences.into_iter().enumerate() {
        for loss in &consequences.workloads {
            let (_, sides) = workloads
                .entry(tables::workload_name(loss))
                .or_insert((loss.ready, [(0, loss.ready); 2]));
            sides[side] = (loss.evictions, loss.ready_least);
        }
    }
    let differing = workloads
        .into_iter()
        .filter(|(_, (_, [old, new]))| old != new);
    let mut rows = Vec::from_iter(differing.map(|(name, (ready, [old, new]))| {
        let [ready, went, go, least_before, least] =
            [ready, old.0, new.0, old.1, new.1].map(|number| number.to_string());
        Row::from([name, ready, went, go, least_before, least]).alarm_if(old.1 > 0 && new.1 == 0)
    }));
    rows.sort_by_key(|row| !row.is_alarm);
    let columns = [
        One("Workload"),
        One("Ready now"),
        Pair("Evictions", ["Evictions, old", "Evictions, new"]),
        Pair(
            "Ready at least",
            ["Ready at least, old", "Ready at least, new"],
        ),
    ];
    Section::new("Workloads that fare differently", &columns, rows).opening()
}

fn nodes([old, new]: [&Consequences; 2]) -> Section {
    let differing = old
        .nodes
        .iter()
        .zip(&new.nodes)
        .filter(|(old, new)| old.requested_after != new.requested_after);
    let rows = differing.map(|(old, new)| {
        let [now, under_old, under_new] = [
            old.requested.cpu,
            old.requested_after.cpu,
            new.requested_after.cpu,
        ]
        .map(percent);
        [
            old.name.to_string(),
            old.pool.to_string(),
            now,
            under_old,
            under_new,
            old.pods_expected.to_string(),
            new.pods_expected.to_string(),
        ]
    });
    let columns = [
        One("Node"),
        OnPageOnly("Pool"),
        One("CPU now"),
        Pair("CPU after", ["CPU after, old", "CPU after, new"]),
        Pair("Pods after", ["Pods after, old", "Pods after, new"]),
    ];
    Section::new("Nodes that fare differently", &columns, rows).opening()
}

fn strategies(plans: [&Plan; 2]) -> Section {
    let mut totals = BTreeMap::<&str, [usize; 2]>::new();
    for (side, plan) in plans.into_iter().enumerate() {
        for eviction in &plan.evictions {
            totals
                .entry(&plan.policy.slots[eviction.slot].plugin)
                .or_default()[side] += 1;
        }
    }
    let rows = totals
        .into_iter()
        .map(|(strategy, [old, new])| [strategy.into(), old.to_string(), new.to_string()]);
    Section::new(
        "Totals by strategy",
        &[
            One("Strategy"),
            Pair("Evictions", ["Old policy", "New policy"]),
        ],
        rows,
    )
}
