//! Counts and lists, as a sentence has them.

use std::borrow::Borrow;

use reseat_engine::{base::text::count, plan::by_frequency, snapshot::Snapshot};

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

pub fn percent(share: f64) -> String {
    format!("{share:.0}%")
}

/// "30 pods on 4 nodes", or "7 pods in namespace shop".
pub fn population(snapshot: &Snapshot, namespace: Option<&str>) -> String {
    let Some(name) = namespace else {
        let (pods, nodes) = (snapshot.pods.len(), snapshot.nodes.len());
        return format!("{} on {}", count(pods, "pod"), count(nodes, "node"));
    };
    let within = (snapshot.pods.iter()).filter(|pod| pod.template.namespace == name);
    format!("{} in namespace {name}", count(within.count(), "pod"))
}
