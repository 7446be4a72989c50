//! The sentences and tables that several reports have.

use std::borrow::Borrow;

use reseat_engine::{
    base::text::count,
    consequences::{
        Consequences, Distribution, NodeChange, NodeFate, Rate, Shares, Used, WorkloadLoss,
    },
    plan::{Entry, Manner, Plan, by_frequency},
};

use super::model::{
    Column::{self, OnPageOnly, One, Pair},
    Reach, Remark, Row, Section,
};

/// How many names a sentence lists.
pub const NAMED: usize = 5;

/// Such as "2 workloads drop", given "workload", "drops" and "drop".
pub fn subject(number: usize, noun: &str, one: &str, several: &str) -> String {
    format!(
        "{} {}",
        count(number, noun),
        if number == 1 { one } else { several }
    )
}

/// A count for a page's headline.
pub fn figure(number: usize, noun: &str, rest: &str) -> (usize, String) {
    (
        number,
        format!("{noun}{} {rest}", if number == 1 { "" } else { "s" }),
    )
}

/// "a, b and 3 more", if at most two are named.
pub fn listing(names: &[impl Borrow<str>], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// "3 RemoveDuplicates, 1 PodLifeTime".
pub fn tally<K: Ord + std::fmt::Display>(keys: impl Iterator<Item = K>) -> String {
    Vec::from_iter(
        by_frequency(keys)
            .iter()
            .map(|(key, times)| format!("{times} {key}")),
    )
    .join(", ")
}

/// As `explain` and `history` take it.
pub fn workload_name(loss: &WorkloadLoss) -> String {
    format!(
        "{}/{}",
        loss.workload.namespace,
        loss.workload.kind_and_name()
    )
}

/// The same, from a pod's namespace and its `Kind/name`.
pub fn workload_of(namespace: &str, pod: &str, workload: Option<&str>) -> String {
    workload.map_or_else(
        || format!("{namespace}/Pod/{pod}"),
        |workload| format!("{namespace}/{workload}"),
    )
}

pub fn percent(share: f64) -> String {
    format!("{share:.0}%")
}

pub fn cluster_size(plan: &Plan) -> String {
    format!(
        "{} on {}",
        count(plan.snapshot.pods.len(), "pod"),
        count(plan.snapshot.nodes.len(), "node")
    )
}

/// The workloads that go down, lose their work, or end up in one place.
pub fn alarms(consequences: &Consequences) -> Vec<Remark> {
    let alarm = |names: Vec<String>, [one, several, rest]: [&str; 3]| {
        let subject = subject(names.len(), "workload", one, several);
        (!names.is_empty())
            .then(|| Remark::alarm(format!("{subject} {rest}: {}.", listing(&names, NAMED))))
    };
    let (interrupted, down): (Vec<_>, Vec<_>) = consequences
        .outages()
        .partition(|loss| loss.interrupted > 0);
    let names = |losses: Vec<_>| losses.into_iter().map(workload_name).collect();
    let gathered = (consequences.workloads.iter()).filter_map(|loss| {
        Some(format!(
            "{} {}",
            workload_name(loss),
            loss.gathered.as_ref()?
        ))
    });
    [
        alarm(names(down), ["drops", "drop", "to no Ready pod"]),
        alarm(
            names(interrupted),
            ["loses", "lose", "running work, and may fail"],
        ),
        alarm(
            gathered.collect(),
            [
                "ends",
                "end",
                "with all replicas in one place, as no other node in use would serve",
            ],
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn outage_figure(consequences: &Consequences) -> (usize, String) {
    figure(
        consequences.outages().count(),
        "workload",
        "down to no Ready pod",
    )
}

pub fn fate_figure(consequences: &Consequences, fate: NodeFate) -> (usize, String) {
    figure(nodes_with(consequences, fate), "node", &fate_name(fate))
}

fn fate_name(fate: NodeFate) -> String {
    format!("{fate:?}").to_lowercase()
}

fn nodes_with(consequences: &Consequences, fate: NodeFate) -> usize {
    consequences
        .nodes
        .iter()
        .filter(|node| node.fate() == fate)
        .count()
}

/// `None` if no node changes.
pub fn node_fates(consequences: &Consequences) -> Option<Remark> {
    let fates = [
        (NodeFate::Emptied, "emptied"),
        (NodeFate::Relieved, "relieved"),
        (NodeFate::Filled, "given more load"),
    ];
    let parts = Vec::from_iter(fates.into_iter().filter_map(|(fate, word)| {
        let nodes = nodes_with(consequences, fate);
        (nodes > 0).then(|| format!("{} {word}", subject(nodes, "node", "is", "are")))
    }));
    (!parts.is_empty()).then(|| Remark::plain(format!("{}.", parts.join(", "))))
}

pub fn workloads(consequences: &Consequences) -> Section {
    let mut losses = Vec::from_iter(&consequences.workloads);
    losses.sort_by_key(|loss| (!loss.is_outage(), std::cmp::Reverse(loss.evictions)));
    let rows = losses.into_iter().map(|loss| {
        let effect = match loss.ready_least {
            _ if loss.interrupted > 0 => "loses work",
            _ if loss.is_outage() => "down",
            least if least < loss.ready => "short",
            _ => "none",
        };
        let [evictions, wanted, ready, least] =
            [loss.evictions, loss.wanted, loss.ready, loss.ready_least]
                .map(|number| number.to_string());
        Row::from([
            workload_name(loss),
            evictions,
            wanted,
            ready,
            least,
            effect.into(),
        ])
        .alarm_if(loss.is_outage())
    });
    let columns = [
        One("Workload"),
        One("Evictions"),
        One("Replicas"),
        Pair("Ready", ["Ready now", "Ready at least"]),
        One("Effect"),
    ];
    Section::new("Workloads that lose pods", &columns, rows)
        .faceted_by("Effect")
        .opening()
}

/// A share of a node before and after, if the node has it.
type Measure = fn(&NodeChange) -> [Option<f64>; 2];

fn requested(node: &NodeChange, of: fn(Shares) -> Option<f64>) -> [Option<f64>; 2] {
    [node.requested, node.requested_after].map(of)
}

fn used(node: &NodeChange, of: fn(Used) -> f64) -> [Option<f64>; 2] {
    [node.used, node.used_after].map(|used| used.map(of))
}

/// Each is shown if any node has it.
const MEASURES: [(Column, Measure); 6] = [
    (Pair("CPU", ["CPU before", "CPU after"]), |node| {
        requested(node, |all| Some(all.cpu))
    }),
    (
        Pair("CPU used", ["CPU used before", "CPU used after"]),
        |node| used(node, |all| all.cpu),
    ),
    (
        Pair("Day's peak", ["CPU's peak before", "CPU's peak after"]),
        |node| used(node, |all| all.cpu_peak),
    ),
    (Pair("Memory", ["Memory before", "Memory after"]), |node| {
        requested(node, |all| Some(all.memory))
    }),
    (
        Pair("Memory used", ["Memory used before", "Memory used after"]),
        |node| used(node, |all| all.memory),
    ),
    (Pair("GPUs", ["GPUs before", "GPUs after"]), |node| {
        requested(node, |all| all.gpus)
    }),
];

pub fn nodes(consequences: &Consequences) -> Section {
    let mut nodes = Vec::from_iter(&consequences.nodes);
    let order = |node: &NodeChange| {
        (
            node.fate(),
            -((node.requested.cpu - node.requested_after.cpu).abs() * 10.0) as i64,
        )
    };
    nodes.sort_by_key(|node| order(node));
    let shown = Vec::from_iter(
        MEASURES
            .iter()
            .filter(|(_, of)| nodes.iter().any(|node| of(node)[0].is_some())),
    );
    let rows = nodes.into_iter().map(|node| {
        let counts = [node.pods, node.pods_expected].map(|pods| pods.to_string());
        let shares = shown.iter().flat_map(|(_, of)| of(node));
        let mut cells = vec![node.name.to_string(), node.pool.to_string()];
        cells.extend(
            counts
                .into_iter()
                .chain(shares.map(|share| share.map(percent).unwrap_or_default())),
        );
        cells.push(fate_name(node.fate()));
        Row::from(cells).notable_if(node.fate() != NodeFate::Unchanged)
    });
    let mut columns = vec![
        One("Node"),
        OnPageOnly("Pool"),
        Pair("Pods", ["Pods before", "Pods after"]),
    ];
    columns.extend(
        shown
            .iter()
            .map(|(column, _)| *column)
            .chain([One("Effect")]),
    );
    let title = match consequences.nodes.iter().any(|node| node.used.is_some()) {
        true => "Requested and used on each node",
        false => "Requested on each node",
    };
    Section::new(title, &columns, rows)
        .faceted_by("Effect")
        .opening()
}

/// `None` unless nodes with prices are emptied or taken into use.
pub fn savings(consequences: &Consequences) -> Option<Remark> {
    let savings = consequences.savings.as_ref()?;
    let rate = savings.rate.as_ref().filter(|rate| rate.per_hour != 0.0)?;
    let unpriced = match savings.unpriced {
        0 => String::new(),
        nodes => format!(" That leaves out {} without a price.", count(nodes, "node")),
    };
    Some(Remark::plain(match rate.per_hour > 0.0 {
        true => format!("Once the emptied nodes have gone, that saves {rate}.{unpriced}"),
        false => format!(
            "The empty nodes that it takes into use cost {} more.{unpriced}",
            Rate::new(-rate.per_hour, &rate.currency)
        ),
    }))
}

pub fn pinned(consequences: &Consequences) -> Section {
    let has_prices = consequences.pinned.iter().any(|pin| pin.rate.is_some());
    let rows = consequences.pinned.iter().map(|pin| {
        let why =
            (pin.pod.as_ref()).map_or(pin.why.to_string(), |pod| format!("{pod}: {}", pin.why));
        let cost = has_prices.then(|| pin.rate.as_ref().map(Rate::monthly).unwrap_or_default());
        Vec::from_iter([pin.node.to_string()].into_iter().chain(cost).chain([why]))
    });
    let columns = [One("Node")]
        .into_iter()
        .chain(has_prices.then_some(One("Costs")));
    let columns = Vec::from_iter(columns.chain([One("Stays because")]));
    Section::new("Nodes that stay", &columns, rows).opening()
}

pub fn pools(consequences: &Consequences) -> Section {
    let range = |shares: Distribution| {
        let [least, most] = [shares.least, shares.most].map(percent);
        if least == most {
            least
        } else {
            format!("{least} to {most}")
        }
    };
    let rows = consequences.pools.iter().map(|pool| {
        [
            pool.name.to_string(),
            pool.nodes.to_string(),
            range(pool.cpu),
            range(pool.cpu_after),
            format!("{:.1}", pool.cpu.imbalance),
            format!("{:.1}", pool.cpu_after.imbalance),
            range(pool.memory),
            range(pool.memory_after),
        ]
    });
    let columns = [
        One("Pool"),
        One("Nodes"),
        Pair("CPU", ["CPU before", "CPU after"]),
        Pair("Imbalance", ["Imbalance before", "Imbalance after"]),
        Pair("Memory", ["Memory before", "Memory after"]),
    ];
    Section::new("Requested in each pool", &columns, rows)
}

pub fn strategy_name(entry: &Entry<'_>) -> String {
    format!("{} (profile {})", entry.strategy, entry.profile)
}

/// A strategy's reason, and how the pod goes if the policy has moves on.
pub fn reason(reason: &str, manner: Option<&Manner>) -> String {
    manner.map_or(reason.into(), |manner| format!("{reason} ({manner})"))
}

fn pod_cells(entry: &Entry<'_>) -> [String; 2] {
    [
        format!("{}/{}", entry.namespace, entry.name),
        workload_of(entry.namespace, entry.name, entry.workload.as_deref()),
    ]
}

pub const ROUTE: Column = Pair("Node", ["From", "To"]);

pub fn evictions<'a>(title: &str, entries: impl Iterator<Item = Entry<'a>>) -> Section {
    let rows = entries.map(|entry| {
        let [pod, workload] = pod_cells(&entry);
        let group = entry
            .group
            .map(|group| format!(", in group {}", group + 1))
            .unwrap_or_default();
        let destination = entry.destination.unwrap_or_default().into();
        [
            pod,
            workload,
            entry.node.into(),
            destination,
            strategy_name(&entry),
            reason(entry.reason, entry.manner.as_ref()) + &group,
        ]
    });
    let columns = [
        One("Pod"),
        OnPageOnly("Workload"),
        ROUTE,
        OnPageOnly("Strategy"),
        One("Reason"),
    ];
    Section::new(title, &columns, rows)
        .faceted_by("Strategy")
        .reaching(Reach::Pods)
}

pub fn refusals(title: &str, plan: &Plan, reach: Reach) -> Section {
    let mut refused = Vec::from_iter(&plan.refused);
    refused.sort_by_key(|refusal| std::cmp::Reverse(refusal.cause));
    let rows = refused.into_iter().map(|refusal| {
        let entry = plan.refusal(refusal);
        let [pod, workload] = pod_cells(&entry);
        [
            pod,
            workload,
            entry.node.into(),
            format!("{}: {}", entry.strategy, entry.reason),
            refusal.cause.to_string(),
            refusal.detail.to_string(),
        ]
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
}
