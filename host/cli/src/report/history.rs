//! The report of past evictions.

use std::collections::{BTreeMap, BTreeSet};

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
    words::{figure, subject, tally},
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
    let gone = subject(saved.nodes as usize, "emptied node", "has", "have");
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
    let made = Vec::from_iter(
        (stories.iter().map(|story| story.outcome)).filter(|outcome| *outcome != Outcome::Undone),
    );
    let undone = stories.len() - made.len();
    let misses = Vec::from_iter(made.iter().filter(|outcome| outcome.is_miss()));
    let helped = made
        .iter()
        .filter(|outcome| **outcome == Outcome::Helped)
        .count();
    let mut lead = Vec::new();
    if !misses.is_empty() {
        let causes = tally(misses.iter().map(|outcome| format!("{outcome:?}")));
        lead.push(Remark::alarm(format!(
            "{} did not help: {causes}.",
            count(misses.len(), "eviction")
        )));
    }
    if undone > 0 {
        let moves = subject(undone, "move", "was", "were");
        lead.push(Remark::alarm(format!(
            "{moves} undone before the old pod went."
        )));
    }
    lead.push(Remark::plain(format!(
        "{}, of which {helped} helped.",
        count(made.len(), "eviction")
    )));
    lead.extend(saved.and_then(savings).map(Remark::plain));
    lead.push(Remark::plain(reach(log)));
    Report {
        title: "Past evictions",
        facts: vec![("As of", now.to_string())],
        lead,
        figures: vec![
            figure(made.len(), "eviction", "on record"),
            figure(helped, "eviction", "helped"),
            figure(misses.len(), "eviction", "did not help"),
            figure(undone, "move", "undone"),
            figure(holds.len(), "hold", "by the loop breaker"),
        ],
        sections: vec![
            backoffs(holds),
            totals("Workload", stories, |story| {
                (workload_name(story), story.namespace)
            }),
            totals("Node", stories, |story| (story.node.into(), "")),
            evictions(stories),
        ],
        ..Report::default()
    }
}

fn backoffs(holds: &[Backoff]) -> Section {
    let rows = holds.iter().map(|hold| {
        Row::from([hold.workload.to_string(), hold.to_string()]).within(&hold.workload.namespace)
    });
    Section::new("Holds", &[One("Workload"), One("Hold")], rows)
        .opening()
        .explained(
            "The loop breaker holds a workload back for a while if moving it has not helped.",
        )
}

fn workload_name(story: &Story<'_>) -> String {
    format!("{}/{}", story.namespace, story.workload)
}

/// `key` gives a story's row, and the namespace of that if it has one.
fn totals<'a>(
    name: &'static str,
    stories: &[Story<'a>],
    key: fn(&Story<'a>) -> (String, &'a str),
) -> Section {
    let mut outcomes = BTreeMap::<_, Vec<_>>::new();
    for story in stories {
        outcomes.entry(key(story)).or_default().push(story.outcome);
    }
    let mut outcomes = Vec::from_iter(outcomes);
    outcomes.sort_by_key(|(_, all)| std::cmp::Reverse(all.len()));
    let rows = outcomes.into_iter().map(|((key, namespace), all)| {
        let made = all.iter().filter(|outcome| **outcome != Outcome::Undone);
        let tally = tally(made.clone().map(|outcome| format!("{outcome:?}")));
        let evictions = made.count();
        let undone = all.len() - evictions;
        Row::from([key, evictions.to_string(), tally, undone.to_string()])
            .alarm_if(all.iter().any(|outcome| outcome.is_miss()))
            .notable_if(all.len() > 1)
            .within(namespace)
    });
    Section::new(
        format!("Totals by {}", name.to_lowercase()),
        &[name, "Evictions", "Outcomes", "Undone moves"].map(One),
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
        .within(story.namespace)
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
    let outcomes = stories.iter().map(|story| story.outcome);
    let title = match outcomes.clone().any(|outcome| outcome == Outcome::Undone) {
        true => "Evictions and undone moves, the latest first",
        false => "Evictions, the latest first",
    };
    let meanings = BTreeSet::from_iter(outcomes.map(|outcome| format!("{outcome:?}: {outcome}.")));
    Section::new(title, &columns, rows)
        .faceted_by("Outcome")
        .reaching(Reach::Pods)
        .listed_by("Workload", "On record")
        .listed_by("From", "On record for its pods")
        .listed_by("Landed on", "Replacements that landed on it")
        .explained(Vec::from_iter(meanings).join(" "))
}
