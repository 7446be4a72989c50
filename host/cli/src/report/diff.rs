//! What a change of policy changes in the plan.

use std::collections::{BTreeMap, BTreeSet};

use reseat_engine::{
    base::text::count,
    consequences::{Consequences, NodeFate},
    plan::{Entry, Excerpt},
};
use serde::Serialize;

use super::{
    model::{
        Column::{OnPageOnly, One, Pair},
        Reach, Remark, Report, Row, Section,
    },
    nodes, pods,
    words::{NAMED, figure, listing, percent, population},
    workloads,
};

const SIDES: [&str; 2] = ["old", "new"];

/// How two plans differ in their evictions. It is what `diff -o json` prints.
#[derive(Serialize)]
pub struct Difference<'a> {
    added: Vec<Entry<'a>>,
    removed: Vec<Entry<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed: Vec<Change<'a>>,
}

/// A pod that both evict: for another strategy, to another node, or in another manner.
#[derive(Serialize)]
struct Change<'a> {
    old: Entry<'a>,
    new: Entry<'a>,
}

impl Change<'_> {
    fn is_one(&self) -> bool {
        let [old, new] = [&self.old, &self.new].map(|entry| {
            let manner = entry.manner.as_ref();
            let manner = manner.map_or((false, false), |manner| (manner.steered, manner.surged));
            (entry.strategy, entry.destination, manner)
        });
        old != new
    }
}

impl<'a> Difference<'a> {
    /// Both must have been made on one snapshot.
    pub fn new([old, new]: [Excerpt<'a>; 2]) -> Self {
        let mut before = BTreeMap::from_iter(
            (old.evictions()).map(|eviction| (eviction.pod, old.plan.eviction(eviction))),
        );
        let mut added = Vec::new();
        let mut changed = Vec::new();
        for eviction in new.evictions() {
            let new = new.plan.eviction(eviction);
            match before.remove(&eviction.pod) {
                None => added.push(new),
                Some(old) => changed.extend(Some(Change { old, new }).filter(Change::is_one)),
            }
        }
        let removed = (old.evictions())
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
pub fn diff<'a>(plans: [Excerpt<'a>; 2], consequences: [&'a Consequences; 2]) -> Report<'a> {
    let [old, new] = plans;
    let Difference {
        added,
        removed,
        changed,
    } = Difference::new(plans);
    let down_before = BTreeSet::from_iter(consequences[0].outages().map(|loss| &loss.workload));
    let newly_down = Vec::from_iter(
        (consequences[1].outages()).filter(|loss| !down_before.contains(&loss.workload)),
    );
    let mut lead = workloads::alarms(newly_down.iter().copied(), "more workload");
    for (side, excerpt) in SIDES.into_iter().zip(plans) {
        let failures = excerpt.plan.failures().into_iter();
        lead.extend(
            failures
                .map(|failure| Remark::alarm(format!("Failed under the {side} policy: {failure}"))),
        );
    }
    let compared = |what: &str, [old, new]: [usize; 2]| {
        Remark::plain(format!(
            "{what}: {old} under the old policy, {new} under the new."
        ))
    };
    lead.push(Remark::plain(format!(
        "{} added, {} removed and {} changed, among {}.",
        count(added.len(), "eviction"),
        removed.len(),
        changed.len(),
        population(&new.plan.snapshot, new.namespace)
    )));
    lead.push(compared(
        "Evictions",
        plans.map(|excerpt| excerpt.evictions().count()),
    ));
    lead.push(compared(
        "Workloads that go down or lose running work",
        consequences.map(|side| side.outages().count()),
    ));
    lead.extend(
        new.namespace
            .map(|_| Remark::plain("What is said of nodes, and the notes, are of all namespaces.")),
    );
    let emptied = consequences.map(|side| {
        BTreeSet::from_iter(
            nodes::with_fate(side, NodeFate::Emptied).map(|node| node.name.as_str()),
        )
    });
    lead.push(compared(
        "Nodes emptied",
        emptied.each_ref().map(BTreeSet::len),
    ));
    let only = [(0, 1), (1, 0)]
        .map(|(own, other)| Vec::from_iter(emptied[own].difference(&emptied[other]).copied()));
    for ((side, nodes), consequences) in SIDES.into_iter().zip(&only).zip(consequences) {
        if !nodes.is_empty() {
            lead.push(Remark::plain(format!(
                "Only the {side} policy empties {}.",
                listing(nodes, NAMED)
            )));
        }
        lead.extend(
            nodes::savings(consequences)
                .map(|saving| Remark::plain(format!("The {side} policy: {saving}"))),
        );
    }
    Report {
        title: "Change of policy",
        facts: vec![("As of", new.plan.now.to_string())],
        lead,
        figures: vec![
            workloads::outage_figure(newly_down.iter().copied(), "more workload"),
            figure(added.len(), "pod", "evicted only by the new policy"),
            figure(removed.len(), "pod", "evicted only by the old one"),
            figure(changed.len(), "pod", "evicted by both, differently"),
            figure(only[1].len(), "node", "emptied only by the new policy"),
        ],
        chart: None,
        sections: vec![
            differing_workloads(consequences),
            differing_nodes(consequences),
            strategies(plans),
            pods::evictions("Added", " only under the new policy", added.into_iter()),
            pods::evictions("Removed", " only under the old policy", removed.into_iter()),
            changes(&changed),
        ],
        notes: notes([old, new]),
    }
}

/// Those that only one plan has say which.
fn notes(plans: [Excerpt<'_>; 2]) -> Vec<String> {
    let [old, new] =
        plans.map(|excerpt| Vec::from_iter(excerpt.plan.notes().iter().map(ToString::to_string)));
    let gone = old.iter().filter(|note| !new.contains(note));
    let current = new.iter().map(|note| match old.contains(note) {
        true => note.clone(),
        false => format!("under the new policy, {note}"),
    });
    current
        .chain(gone.map(|note| format!("under the old policy, {note}")))
        .collect()
}

fn changes(changed: &[Change<'_>]) -> Section {
    let rows = changed.iter().map(|Change { old, new }| {
        let mut cells = Vec::from(pods::names_of(new));
        cells.push(new.node.into());
        cells.extend([old, new].map(|entry| entry.destination.unwrap_or("(any)").into()));
        cells.extend([old, new].map(|entry| entry.strategy.into()));
        cells.extend([old, new].map(|entry| pods::reason(entry.reason, entry.manner.as_ref())));
        Row::from(cells).within(new.namespace)
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        One("From"),
        Pair("To, old -> new", ["To, old", "To, new"]),
        Pair("Strategy, old -> new", ["Strategy, old", "Strategy, new"]),
        Pair("Reason, old -> new", ["Reason, old", "Reason, new"]),
    ];
    Section::new("Changed", &columns, rows)
        .reaching(Reach::Pods)
        .listed_by("Workload", "Pods that go under both, differently")
        .listed_by("From", "Pods that leave under both, differently")
        .listed_by("To, old", "Replacements that arrive under the old policy")
        .listed_by("To, new", "Replacements that arrive under the new policy")
}

fn differing_workloads(consequences: [&Consequences; 2]) -> Section {
    // For each workload, its Ready pods now, and on each side its evictions and the fewest Ready.
    let mut workloads = BTreeMap::new();
    for (side, consequences) in consequences.into_iter().enumerate() {
        for loss in &consequences.workloads {
            let (_, sides) = workloads
                .entry(&loss.workload)
                .or_insert((loss.ready, [(0, loss.ready); 2]));
            sides[side] = (loss.evictions, loss.ready_least);
        }
    }
    let differing = workloads
        .into_iter()
        .filter(|(_, (_, [old, new]))| old != new);
    let mut rows = Vec::from_iter(differing.map(|(workload, (ready, [old, new]))| {
        let [ready, went, go, least_before, least] =
            [ready, old.0, new.0, old.1, new.1].map(|number| number.to_string());
        Row::from([workload.to_string(), ready, went, go, least_before, least])
            .alarm_if(old.1 > 0 && new.1 == 0)
            .within(&workload.namespace)
    }));
    rows.sort_by_key(|row| !row.is_alarm);
    let columns = [
        One("Workload"),
        One("Ready now"),
        Pair(
            "Evictions, old -> new",
            ["Evictions, old", "Evictions, new"],
        ),
        Pair(
            "Ready at least, old -> new",
            ["Ready at least, old", "Ready at least, new"],
        ),
    ];
    Section::new("Workloads that fare differently", &columns, rows)
        .opening()
        .explained(workloads::READY_AT_LEAST)
}

fn differing_nodes([old, new]: [&Consequences; 2]) -> Section {
    let mut differing = Vec::from_iter(old.nodes.iter().zip(&new.nodes).filter(|(old, new)| {
        (old.requested_after, old.pods_expected) != (new.requested_after, new.pods_expected)
    }));
    differing.sort_by_key(|(old, new)| old.fate().min(new.fate()));
    let rows = differing.into_iter().map(|(old, new)| {
        let mut cells = vec![old.name.to_string(), old.pool.to_string()];
        cells.extend([old.pods, old.pods_expected, new.pods_expected].map(|pods| pods.to_string()));
        cells.extend(
            [old.requested, old.requested_after, new.requested_after]
                .map(|shares| percent(shares.cpu)),
        );
        cells.extend([old, new].map(|node| node.fate().to_string()));
        cells
    });
    let columns = [
        One("Node"),
        OnPageOnly("Pool"),
        One("Pods now"),
        Pair("Pods, old -> new", ["Pods after, old", "Pods after, new"]),
        One("CPU now"),
        Pair("CPU, old -> new", ["CPU after, old", "CPU after, new"]),
        Pair("Effect, old -> new", ["Effect, old", "Effect, new"]),
    ];
    Section::new("Nodes that fare differently", &columns, rows)
        .faceted_by("Effect, new")
        .opening()
        .explained(format!(
            "CPU is what is requested, in percent of allocatable. {}",
            nodes::EFFECTS
        ))
}

fn strategies(plans: [Excerpt<'_>; 2]) -> Section {
    let mut totals = BTreeMap::<&str, [usize; 2]>::new();
    for (side, excerpt) in plans.into_iter().enumerate() {
        for eviction in excerpt.evictions() {
            let plugin = &excerpt.plan.policy.slots[eviction.slot].plugin;
            totals.entry(plugin).or_default()[side] += 1;
        }
    }
    let rows = totals
        .into_iter()
        .map(|(strategy, [old, new])| [strategy.into(), old.to_string(), new.to_string()]);
    let columns = ["Strategy", "Evictions, old", "Evictions, new"].map(One);
    Section::new("Totals by strategy", &columns, rows)
}
