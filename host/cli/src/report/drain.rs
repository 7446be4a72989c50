//! The report of `reseat drain` and `reseat move`.

use std::collections::BTreeMap;

use reseat_engine::{
    base::text::count,
    plan::{Blocker, Departure, Evacuation, Subject},
};

use super::{
    model::{
        Column::{OnPageOnly, One},
        Reach, Remark, Report, Row, Section,
    },
    pods,
    words::figure,
};

fn names(pod: &Subject) -> [String; 2] {
    pods::names(&pod.namespace, &pod.name, pod.workload.as_deref())
}

fn how(departure: &Departure) -> String {
    let why = (departure.manner.as_ref()).and_then(|manner| manner.not_surged.as_ref());
    match why {
        _ if departure.is_forced => "evicted by force".into(),
        _ if departure.is_surged() => "its replacement is Ready first".into(),
        Some(why) => format!("evicted first: {why}"),
        None => "evicted".into(),
    }
}

pub fn drain<'a>(title: &'static str, result: &Evacuation, is_dry_run: bool) -> Report<'a> {
    let (go, stay) = (result.evictions.len(), result.blockers.len());
    let surged = result
        .evictions
        .iter()
        .filter(|pod| pod.is_surged())
        .count();
    let pods = count(go, "pod");
    let others = if stay == 0 {
        "none".into()
    } else {
        stay.to_string()
    };
    let text = match is_dry_run {
        true => format!("Dry run: {pods} would go, and {others} would stay."),
        false => format!("{pods} went, and {others} stayed."),
    };
    Report {
        title,
        lead: vec![Remark {
            text,
            is_alarm: stay > 0,
        }],
        figures: vec![
            figure(stay, "pod", "blocking it"),
            figure(surged, "pod", "replaced before going"),
            figure(go - surged, "pod", "evicted first"),
        ],
        sections: vec![
            blockers("Blockers", &result.blockers),
            totals("Workload", result, |pod| {
                let [_, workload] = names(pod);
                (workload, pod.namespace.as_str())
            }),
            totals("Node", result, |pod| (pod.node.to_string(), "")),
            departures("Pods that go", &result.evictions).reaching(Reach::Pods),
        ],
        ..Report::default()
    }
}

pub(super) fn blockers(title: &str, blockers: &[Blocker]) -> Section {
    let rows = blockers.iter().map(|blocker| {
        let [pod, workload] = names(&blocker.subject);
        Row::from([
            pod,
            workload,
            blocker.subject.node.to_string(),
            blocker.cause.to_string(),
            blocker.detail.to_string(),
            blocker.fix.into(),
        ])
        .alarm_if(true)
        .within(&blocker.subject.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("Node"),
        One("Cause"),
        One("Stays because"),
        One("Fix"),
    ];
    Section::new(title, &columns, rows)
        .faceted_by("Cause")
        .reaching(Reach::All)
        .listed_by("Workload", title)
        .listed_by("Node", title)
}

pub(super) fn departures(title: &str, departures: &[Departure]) -> Section {
    let rows = departures.iter().map(|departure| {
        let [pod, workload] = names(&departure.subject);
        Row::from([
            pod,
            workload,
            departure.subject.node.to_string(),
            departure.destination.as_deref().unwrap_or("(none)").into(),
            departure.turn.to_string(),
            how(departure),
        ])
        .within(&departure.subject.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("From"),
        One("To"),
        One("Turn"),
        One("How"),
    ];
    let section = Section::new(title, &columns, rows)
        .reaching(Reach::PageOnly)
        .explained("Each turn waits for the replacements of the one before.");
    pods::listed_by_route(section, " in the drain")
}

/// `key` gives a pod's row, and the namespace of that if it has one.
fn totals(name: &'static str, result: &Evacuation, key: fn(&Subject) -> (String, &str)) -> Section {
    let mut totals = BTreeMap::<_, [usize; 3]>::new();
    for pod in &result.evictions {
        totals.entry(key(&pod.subject)).or_default()[usize::from(!pod.is_surged())] += 1;
    }
    for pod in &result.blockers {
        totals.entry(key(&pod.subject)).or_default()[2] += 1;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, [_, evicted, stay])| (*stay == 0, *evicted == 0));
    let rows = totals.into_iter().map(|((key, namespace), counts)| {
        let [surged, evicted, stay] = counts.map(|pods| pods.to_string());
        Row::from([key, surged, evicted, stay])
            .alarm_if(counts[2] > 0)
            .within(namespace)
    });
    let columns = [name, "Replaced first", "Evicted first", "Stay"].map(One);
    Section::new(format!("Totals by {}", name.to_lowercase()), &columns, rows)
        .reaching(Reach::PageOnly)
        .opening()
        .explained("A pod that is evicted first leaves its workload a replica short, until its replacement is Ready.")
}
