//! The report of past evictions.

use std::collections::BTreeMap;

use reseat_engine::{
    base::text::count,
    consequences::{Rate, money},
    eviction::Story,
    record::{Backoff, EvictionLog, Outcome, Saved},
};

use super::{
    model::{
        Column::{OnPageOnly, One, Pair},
        Reach, Remark, Report, Row, Section,
    },
    tables::{self, figure},
};

/// How far back the log tells, as a sentence.
fn reach(log: &EvictionLog) -> String {
    match log.evictions.first().map(Story::from) {
        None => "The history has no eviction.".into(),
        Some(first) if log.is_cut => format!(
            "The history reaches back to {}; earlier evictions are not kept.",
            first.time
        ),
        Some(first) => format!(
            "The history reaches back to its first eviction, at {}.",
            first.time
        ),
    }
}

/// `None` if no emptied node has gone.
fn savings(saved: &Saved) -> Option<String> {
    let gone = tables::subject(saved.nodes as usize, "emptied node", "has", "have");
    let spared = count(saved.nodes_now as usize, "node");
    Some(match saved.amount > 0.0 || saved.per_hour > 0.0 {
        _ if saved.nodes == 0 && saved.nodes_now == 0 && saved.amount == 0.0 => return None,
        true => format!(
            "Saved {}: {gone} gone. The cluster now does without {spared}, at {}.",
            money(saved.amount, &saved.currency),
            Rate::new(saved.per_hour, &saved.currency)
        ),
        false => format!(
            "{gone} gone, and the cluster now does without {spared}. With reseat.prices, that is given in money."
        ),
    })
}

/// `stories` and `holds` are those that were asked about.
pub fn history<'a>(
    log: &EvictionLog,
    stories: &[Story<'_>],
    holds: &[Backoff],
    saved: Option<&Saved>,
    now: jiff::Timestamp,
) -> Report<'a> {
    let misses = Vec::from_iter(
        stories
            .iter()
            .map(|story| story.outcome)
            .filter(|outcome| outcome.is_miss()),
    );
    let helped = stories
        .iter()
        .filter(|story| story.outcome == Outcome::Helped)
        .count();
    let mut lead = Vec::new();
    if !misses.is_empty() {
        let causes = tables::tally(misses.iter().map(|outcome| format!("{outcome:?}")));
        lead.push(Remark::alarm(format!(
            "{} did not help: {causes}.",
            count(misses.len(), "eviction")
        )));
    }
    lead.push(Remark::plain(format!(
        "{}, of which {helped} helped.",
        count(stories.len(), "eviction")
    )));
    lead.extend(saved.and_then(savings).map(Remark::plain));
    lead.push(Remark::plain(reach(log)));
    Report {
        title: "Past evictions",
        subtitle: format!("As of {now}"),
        lead,
        figures: vec![
            figure(stories.len(), "eviction", "on record"),
            figure(helped, "eviction", "helped"),
            figure(misses.len(), "eviction", "did not help"),
            figure(holds.len(), "hold", "by the loop breaker"),
        ],
        chart: None,
        sections: vec![
            Section::new(
                "Holds",
                &[One("Hold")],
                holds.iter().map(|hold| [hold.to_string()]),
            ),
            totals("Workload", stories, workload_name),
            totals("Node", stories, |story| story.node.into()),
            evictions(stories),
        ],
        notes: Vec::new(),
    }
}

fn workload_name(story: &Story<'_>) -> String {
    format!("{}/{}", story.namespace, story.workload)
}

fn totals(name: &'static str, stories: &[Story<'_>], key: fn(&Story<'_>) -> String) -> Section {
    let mut outcomes = BTreeMap::<_, Vec<_>>::new();
    for story in stories {
        outcomes.entry(key(story)).or_default().push(story.outcome);
    }
    let mut outcomes = Vec::from_iter(outcomes);
    outcomes.sort_by_key(|(_, all)| std::cmp::Reverse(all.len()));
    let rows = outcomes.into_iter().map(|(key, all)| {
        let tally = tables::tally(all.iter().map(|outcome| format!("{outcome:?}")));
        Row::from([key, all.len().to_string(), tally])
            .alarm_if(all.iter().any(|outcome| outcome.is_miss()))
            .notable_if(all.len() > 1)
    });
    Section::new(
        format!("Totals by {}", name.to_lowercase()),
        &[One(name), One("Evictions"), One("Outcomes")],
        rows,
    )
    .opening()
}

fn evictions(stories: &[Story<'_>]) -> Section {
    let rows = stories.iter().rev().map(|story| {
        let name = if story.name.is_empty() {
            "(not recorded)"
        } else {
            story.name
        };
        let why = if story.reason.is_empty() {
            story.strategy.into()
        } else {
            format!("{}: {}", story.strategy, story.reason)
        };
        Row::from([
            story.time.to_string(),
            format!("{}/{name}", story.namespace),
            workload_name(story),
            story.node.into(),
            story.destination.into(),
            story.landed_on.into(),
            format!("{:?}", story.outcome),
            why,
            story.detail.clone(),
        ])
        .alarm_if(story.outcome.is_miss())
    });
    let columns = [
        One("Time"),
        One("Pod"),
        One("Workload"),
        Pair("Planned", ["From", "Meant for"]),
        One("Landed on"),
        One("Outcome"),
        One("Reason"),
        OnPageOnly("Detail"),
    ];
    Section::new("Evictions, the latest first", &columns, rows)
        .faceted_by("Outcome")
        .reaching(Reach::Pods)
}
