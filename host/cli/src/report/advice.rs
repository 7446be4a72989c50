//! The report of `reseat advise`.

use std::collections::BTreeSet;

use reseat_engine::{base::text::count, snapshot::Snapshot};

use super::{
    model::{
        Column::{OnPageOnly, One},
        Reach, Remark, Report, Row, Section,
    },
    words::{figure, listing, population, subject},
};
use crate::advice::{Advice, Finding, FindingKind};

/// How many subjects a finding's line names, and how many pinned nodes get a line.
const NAMED: usize = 3;

fn section<'a>(title: &str, findings: impl Iterator<Item = &'a Finding>, reach: Reach) -> Section {
    let rows = findings.map(|finding| {
        let named = listing(&finding.subjects, NAMED);
        let row = Row::from([format!("{}: {named}", finding.message), finding.fix.clone()]);
        let namespaces = BTreeSet::from_iter(
            finding
                .subjects
                .iter()
                .filter_map(|name| Finding::namespace_of(name)),
        );
        match Vec::from_iter(namespaces)[..] {
            [only] => row.within(only),
            _ => row,
        }
    });
    Section::new(title, &[One("Finding"), One("Fix")], rows).reaching(reach)
}

fn subjects(advice: &Advice) -> Section {
    let rows = advice.findings.iter().flat_map(|finding| {
        finding.subjects.iter().map(|name| {
            let (kind, message) = (format!("{:?}", finding.kind), finding.message.clone());
            Row::from([name.clone(), kind, message, finding.fix.clone()])
                .within(Finding::namespace_of(name).unwrap_or_default())
        })
    });
    let columns = [
        One("Subject"),
        One("Kind"),
        One("Finding"),
        OnPageOnly("Fix"),
    ];
    Section::new("Each workload and node", &columns, rows).faceted_by("Kind")
}

fn saving(advice: &Advice) -> String {
    let savings = &advice.savings;
    let nodes = count(usize::try_from(savings.nodes).unwrap_or(0), "node");
    match &savings.rate {
        Some(rate) if rate.per_hour > 0.0 && savings.nodes > 0 => {
            format!("Packing would free {nodes}, and save {rate}.")
        }
        Some(rate) if rate.per_hour > 0.0 => {
            format!("Packing onto cheaper nodes would save {rate}.")
        }
        None if savings.nodes > 0 => {
            format!(
                "Packing would free {nodes}. With --price-label or --price-annotation, that is given in money."
            )
        }
        _ => "Packing would save nothing.".into(),
    }
}

pub fn advice<'a>(
    advice: &Advice,
    snapshot: &Snapshot,
    namespace: Option<&str>,
    now: jiff::Timestamp,
    all_rows: bool,
) -> Report<'a> {
    use FindingKind::*;
    let of = |kinds: std::ops::RangeInclusive<FindingKind>| {
        (advice.findings.iter()).filter(move |finding| kinds.contains(&finding.kind))
    };
    let distinct = |kinds| {
        let subjects = of(kinds).flat_map(|finding| &finding.subjects);
        BTreeSet::from_iter(subjects).len()
    };
    let at_risk = distinct(OneReplica..=BlocksDrain);
    let risk = format!(
        "{} at risk, among {}.",
        subject(at_risk, "workload", "is", "are"),
        population(snapshot, namespace)
    );
    let mut lead = vec![Remark {
        text: risk,
        is_alarm: at_risk > 0,
    }];
    lead.extend(
        namespace.map(|_| Remark::plain("The saving and the hot nodes are of all namespaces.")),
    );
    lead.push(Remark::plain(saving(advice)));
    lead.push(Remark::plain(
        "With -o policy or -o values, advise prints a starting point for this cluster.",
    ));
    Report {
        title: "Advice",
        facts: vec![("As of", now.to_string())],
        lead,
        figures: vec![
            figure(at_risk, "workload", "at risk"),
            figure(distinct(HotNode..=HotNode), "node", "hot, or about to be"),
            figure(
                distinct(Misplaced..=Fragmented),
                "workload",
                "misplaced or waiting",
            ),
            figure(
                usize::try_from(advice.savings.nodes).unwrap_or(0),
                "node",
                "to be freed",
            ),
        ],
        chart: None,
        sections: vec![
            section("At risk", of(OneReplica..=BlocksDrain), Reach::All),
            section(
                "Hot, misplaced or waiting",
                of(HotNode..=Fragmented),
                Reach::All,
            ),
            section(
                "What keeps nodes in use",
                of(PinsNode..=PinsNode),
                Reach::First(NAMED),
            ),
            subjects(advice).reaching(if all_rows {
                Reach::Pods
            } else {
                Reach::PageOnly
            }),
        ],
        notes: advice.notes.clone(),
    }
}
