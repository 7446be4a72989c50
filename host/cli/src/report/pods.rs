//! The tables of pods that several reports have.

use reseat_engine::plan::{Entry, Excerpt, Manner};

use super::model::{
    Column::{self, OnPageOnly, One, Pair},
    Reach, Row, Section,
};

pub const ROUTE: Column = Pair("Node", ["From", "To"]);

pub const MANNERS: &str = "Steered: the replacement is sent to its planned node. Surged: it is Ready before the old pod goes.";

/// The pod's name and its workload's. `workload` is as `Kind/name`.
pub fn names(namespace: &str, pod: &str, workload: Option<&str>) -> [String; 2] {
    let workload = workload.map_or_else(|| format!("Pod/{pod}"), Into::into);
    [pod, &workload].map(|name| format!("{namespace}/{name}"))
}

pub fn names_of(entry: &Entry<'_>) -> [String; 2] {
    names(entry.namespace, entry.name, entry.workload.as_deref())
}

pub fn strategy_name(entry: &Entry<'_>) -> String {
    format!("{} (profile {})", entry.strategy, entry.profile)
}

/// A strategy's reason, and how the pod goes if the policy has moves on.
pub fn reason(reason: &str, manner: Option<&Manner>) -> String {
    manner.map_or(reason.into(), |manner| format!("{reason} ({manner})"))
}

/// Has an opened node or workload list the rows of a table with a [`ROUTE`]. `when` qualifies the captions.
pub fn listed_by_route(section: Section, when: &str) -> Section {
    section
        .listed_by("Workload", format!("Pods that go{when}"))
        .listed_by("From", format!("Pods that leave{when}"))
        .listed_by("To", format!("Replacements that arrive{when}"))
}

/// `when` is as for [`listed_by_route`].
pub fn evictions<'a>(title: &str, when: &str, entries: impl Iterator<Item = Entry<'a>>) -> Section {
    let mut has_manners = false;
    let rows = entries.map(|entry| {
        has_manners |= entry.manner.is_some();
        let [pod, workload] = names_of(&entry);
        let group = entry
            .group
            .map(|group| format!(", in group {}", group + 1))
            .unwrap_or_default();
        Row::from([
            pod,
            workload,
            entry.node.into(),
            entry.destination.unwrap_or_default().into(),
            strategy_name(&entry),
            reason(entry.reason, entry.manner.as_ref()) + &group,
        ])
        .within(entry.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        ROUTE,
        OnPageOnly("Strategy"),
        One("Reason"),
    ];
    let section = Section::new(title, &columns, rows)
        .faceted_by("Strategy")
        .reaching(Reach::Pods)
        .explained(if has_manners { MANNERS } else { "" });
    listed_by_route(section, when)
}

pub fn refusals(title: &str, excerpt: Excerpt<'_>, reach: Reach) -> Section {
    let mut refused = Vec::from_iter(excerpt.refused());
    refused.sort_by_key(|refusal| std::cmp::Reverse(refusal.cause));
    let rows = refused.into_iter().map(|refusal| {
        let entry = excerpt.plan.refusal(refusal);
        let [pod, workload] = names_of(&entry);
        Row::from([
            pod,
            workload,
            entry.node.into(),
            format!("{}: {}", entry.strategy, entry.reason),
            refusal.cause.to_string(),
            refusal.detail.to_string(),
        ])
        .within(entry.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("Node"),
        One("Reason"),
        OnPageOnly("Cause"),
        One("Held because"),
    ];
    Section::new(title, &columns, rows)
        .faceted_by("Cause")
        .reaching(reach)
        .listed_by("Workload", title)
        .listed_by("Node", title)
}
