//! The report of `reseat advise`.

use reseat_engine::{base::text::count, snapshot::Snapshot};

use super::{
    model::{Column::One, Reach, Remark, Report, Row, Section},
    tables::{self, figure},
};
use crate::advice::{Advice, Finding, FindingKind};

/// How many subjects a finding's line names, and how many pinned nodes get a line.
const NAMED: usize = 3;

fn section<'a>(
    title: &str,
    findings: impl Iterator<Item = &'a Finding>,
    most_rows: usize,
) -> Section {
    let rows = findings.enumerate().map(|(at, finding)| {
        let named = tables::listing(&finding.subjects, NAMED);
        Row::from([format!("{}: {named}", finding.message), finding.fix.clone()])
            .notable_if(at < most_rows)
    });
    Section::new(title, &[One("Finding"), One("Fix")], rows).reaching(Reach::Pods)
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
    now: jiff::Timestamp,
    all_rows: bool,
) -> Report<'a> {
    use FindingKind::*;
    let of = |kinds: std::ops::RangeInclusive<FindingKind>| {
        (advice.findings.iter()).filter(move |finding| kinds.contains(&finding.kind))
    };
    let distinct = |kinds| {
        let subjects = of(kinds).flat_map(|finding| &finding.subjects);
        std::collections::BTreeSet::from_iter(subjects).len()
    };
    let (at_risk, pinned) = (
        distinct(OneReplica..=BlocksDrain),
        of(PinsNode..=PinsNode).count(),
    );
    let risk = format!(
        "{} at risk, among {} on {}.",
        tables::subject(at_risk, "workload", "is", "are"),
        count(snapshot.pods.len(), "pod"),
        count(snapshot.nodes.len(), "node")
    );
    let subjects = advice.findings.iter().flat_map(|finding| {
        let row = |subject: &String| {
            [
                subject.clone(),
                format!("{:?}", finding.kind),
                finding.message.clone(),
            ]
        };
        finding.subjects.iter().map(row)
    });
    let pins = match pinned {
        ..=NAMED => "What keeps nodes in use".into(),
        _ => format!("What keeps nodes in use, of {pinned} such"),
    };
    Report {
        title: "Advice",
        subtitle: format!("As of {now}"),
        lead: vec![
            if at_risk > 0 {
                Remark::alarm(risk)
            } else {
                Remark::plain(risk)
            },
            Remark::plain(saving(advice)),
            Remark::plain(
                "`-o policy` and `-o values` print a starting point for this cluster, and `--all-rows` names everything.",
            ),
        ],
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
            section("At risk", of(OneReplica..=BlocksDrain), usize::MAX),
            section(
                "Hot, misplaced or waiting",
                of(HotNode..=Fragmented),
                usize::MAX,
            ),
            section(
                &pins,
                of(PinsNode..=PinsNode),
                if all_rows { usize::MAX } else { NAMED },
            ),
            Section::new(
                "Each workload and node",
                &[One("Subject"), One("Kind"), One("Finding")],
                subjects,
            )
            .faceted_by("Kind")
            .reaching(if all_rows {
                Reach::Pods
            } else {
                Reach::PodsOnPageOnly
            }),
        ],
        notes: advice.notes.clone(),
    }
}
