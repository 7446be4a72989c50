//! What several reports say of the nodes. That is always of the whole cluster.

use reseat_engine::{
    base::text::count,
    consequences::{Consequences, Distribution, NodeChange, NodeFate, Rate, Shares, Used},
};

use super::{
    model::{
        Column::{self, OnPageOnly, One, Pair},
        Remark, Row, Section,
    },
    words::{figure, percent, subject},
};

pub const EFFECTS: &str = "A node is relieved if some of its figures fall and none rises, fuller if the reverse, and mixed if some fall and some rise.";

pub fn with_fate(consequences: &Consequences, fate: NodeFate) -> impl Iterator<Item = &NodeChange> {
    (consequences.nodes.iter()).filter(move |node| node.fate() == fate)
}

pub fn fate_figure(consequences: &Consequences, fate: NodeFate) -> (usize, String) {
    figure(
        with_fate(consequences, fate).count(),
        "node",
        &fate.to_string(),
    )
}

/// `None` if no node changes.
pub fn fates(consequences: &Consequences) -> Option<Remark> {
    let fates = [
        (NodeFate::Emptied, ["is emptied", "are emptied"]),
        (NodeFate::Relieved, ["is relieved", "are relieved"]),
        (NodeFate::Fuller, ["gets fuller", "get fuller"]),
        (
            NodeFate::Mixed,
            ["trades one load for another", "trade one load for another"],
        ),
    ];
    let parts = Vec::from_iter(fates.into_iter().filter_map(|(fate, [one, several])| {
        let nodes = with_fate(consequences, fate).count();
        (nodes > 0).then(|| subject(nodes, "node", one, several))
    }));
    (!parts.is_empty()).then(|| Remark::plain(format!("{}.", parts.join(", "))))
}

/// `None` unless nodes with prices are emptied or taken into use.
pub fn savings(consequences: &Consequences) -> Option<String> {
    let savings = consequences.savings.as_ref()?;
    let rate = savings.rate.as_ref().filter(|rate| rate.per_hour != 0.0)?;
    let unpriced = match savings.unpriced {
        0 => String::new(),
        nodes => format!(" That leaves out {} without a price.", count(nodes, "node")),
    };
    Some(match rate.per_hour > 0.0 {
        true => format!("Once the emptied nodes have gone, that saves {rate}.{unpriced}"),
        false => format!(
            "The empty nodes that it takes into use cost {} more.{unpriced}",
            Rate::new(-rate.per_hour, &rate.currency)
        ),
    })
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
        Pair("CPU peak", ["CPU peak before", "CPU peak after"]),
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

pub fn section(consequences: &Consequences) -> Section {
    let mut nodes = Vec::from_iter(&consequences.nodes);
    nodes.sort_by_key(|node| {
        let change = (node.requested.cpu - node.requested_after.cpu).abs();
        (
            node.fate(),
            node.leaving == 0 && node.fate() == NodeFate::Unchanged,
            -(change * 10.0) as i64,
        )
    });
    let shown = Vec::from_iter(
        MEASURES
            .iter()
            .filter(|(_, of)| nodes.iter().any(|node| of(node)[0].is_some())),
    );
    let rows = nodes.into_iter().map(|node| {
        let counts = [node.pods, node.pods_expected, node.leaving, node.arriving];
        let shares = shown.iter().flat_map(|(_, of)| of(node));
        let mut cells = vec![node.name.to_string(), node.pool.to_string()];
        cells.extend(counts.map(|pods| pods.to_string()));
        cells.extend(shares.map(|share| share.map(percent).unwrap_or_default()));
        cells.push(node.fate().to_string());
        Row::from(cells).notable_if(node.leaving > 0 || node.fate() != NodeFate::Unchanged)
    });
    let mut columns = vec![
        One("Node"),
        OnPageOnly("Pool"),
        Pair("Pods", ["Pods before", "Pods after"]),
        One("Leave"),
        One("Arrive"),
    ];
    columns.extend(shown.iter().map(|(column, _)| *column));
    columns.push(One("Effect"));
    let (title, usage) = match consequences.nodes.iter().any(|node| node.used.is_some()) {
        true => (
            "Requested and used on each node",
            " What is used is as measured, and the peak is the most that is expected within a day.",
        ),
        false => ("Requested on each node", ""),
    };
    Section::new(title, &columns, rows)
        .faceted_by("Effect")
        .opening()
        .explained(format!(
            "Requests are in percent of allocatable.{usage} DaemonSet, static and finished pods are not counted. A replacement with no planned node arrives where a model of the scheduler puts it. {EFFECTS}"
        ))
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
    Section::new("Requested in each pool", &columns, rows).explained(
        "A range goes from the pool's emptiest node to its fullest. Imbalance: the standard deviation of the nodes' requested CPU, in percent, so 0 is perfectly even.",
    )
}
