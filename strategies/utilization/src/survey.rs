//! Each node's usage, and the two marks that it is held against.

use std::collections::BTreeMap;

use reseat_sdk::{Cluster, Gauge, Load, Node, Nodes, Plan, Pod, Pods, Result};

use crate::Thresholds;

/// The one resource of a Prometheus query, whose values are percentages.
pub const METRIC: &str = "MetricResource";

#[derive(Clone, Copy, PartialEq)]
pub enum Source<'a> {
    Requests,
    Measured,
    Query(&'a str),
}

/// One resource over all surveyed nodes.
pub(crate) struct Column {
    pub resource: String,
    pub used: Vec<i64>,
    capacity: Vec<Option<i64>>,
    /// In percent. `None` for cpu, memory or pods without a threshold, which must only not overflow.
    pub marks: Option<(f64, f64)>,
}

impl Column {
    /// Whether the node has any of the resource. One that has none is not idle in it.
    pub fn is_on(&self, at: usize) -> bool {
        self.capacity[at].is_some_and(|capacity| capacity > 0)
    }

    pub fn percent(&self, at: usize) -> f64 {
        self.capacity[at]
            .filter(|capacity| *capacity > 0)
            .map_or(0.0, |capacity| {
                self.used[at] as f64 / capacity as f64 * 100.0
            })
    }

    /// The usage that the high mark stands for.
    pub fn ceiling(&self, at: usize) -> i64 {
        let capacity = self.capacity[at].unwrap_or(0);
        self.marks
            .map_or(capacity, |(_, high)| (high * 0.01 * capacity as f64) as i64)
    }
}

pub struct Survey<'a> {
    pub(crate) source: Source<'a>,
    /// In order.
    pub(crate) nodes: Vec<Node>,
    pub(crate) columns: Vec<Column>,
}

impl<'a> Survey<'a> {
    /// Leaves out and reports the nodes that the source is silent on.
    pub fn take(
        cluster: &Cluster,
        plan: &Plan,
        source: Source<'a>,
        thresholds: &Thresholds,
    ) -> Result<Self> {
        let mut resources: Vec<_> = thresholds.0.keys().map(String::as_str).collect();
        if !matches!(source, Source::Query(_)) {
            resources.extend(
                ["cpu", "memory", "pods"]
                    .into_iter()
                    .filter(|basic| !thresholds.0.contains_key(*basic)),
            );
        }
        let all = cluster.nodes();
        let usage = resources
            .iter()
            .map(|resource| node_usage(cluster, &all, source, resource))
            .collect::<Result<Vec<_>>>()?;
        let (heard, silent): (Vec<_>, Vec<_>) = all
            .iter()
            .enumerate()
            .partition(|(at, _)| usage.iter().all(|column| column[*at].is_some()));
        if let Some((_, first)) = silent.first() {
            cluster.note(format!(
                "left out {} of {} nodes that have no sample, such as {}",
                silent.len(),
                all.len(),
                first.name()
            ));
        }
        let nodes: Nodes = heard.iter().map(|(_, node)| *node).collect();
        let columns = resources.iter().zip(usage).map(|(resource, usage)| Column {
            resource: resource.to_string(),
            used: heard.iter().filter_map(|(at, _)| usage[*at]).collect(),
            capacity: if *resource == METRIC {
                vec![Some(100); nodes.len()]
            } else {
                nodes.allocatable(resource)
            },
            marks: None,
        });
        let mut survey = Self {
            source,
            columns: columns.collect(),
            nodes: nodes.iter().collect(),
        };
        if source == Source::Measured {
            survey.discount_departures(plan)?;
        }
        survey.discount_terminating(cluster)?;
        Ok(survey)
    }

    /// A terminating pod relieves its node with no eviction.
    fn discount_terminating(&mut self, cluster: &Cluster) -> Result {
        let leaving: Vec<_> = cluster
            .all_pods()
            .terminating()
            .iter()
            .filter(|pod| !pod.is_finished() && !pod.is_planned())
            .collect();
        self.discount(&leaving)
    }

    /// Takes the load of pods younger than `seconds` off the nodes that are over a high mark.
    pub fn discount_spikes(&mut self, cluster: &Cluster, seconds: i64) -> Result {
        let is_over = |node: Node| {
            self.nodes
                .binary_search(&node)
                .is_ok_and(|at| self.is_over(at))
        };
        let is_spike = |pod: &Pod| {
            pod.age() < seconds
                && pod.is_live()
                && !pod.is_planned()
                && pod.node().is_some_and(is_over)
        };
        let spikes = Vec::from_iter(cluster.all_pods().iter().filter(is_spike));
        self.discount(&spikes)
    }

    fn discount(&mut self, leaving: &[Pod]) -> Result {
        let usages = self.pod_usage(&leaving.iter().copied().collect())?;
        for (column, usages) in self.columns.iter_mut().zip(usages) {
            for (pod, usage) in leaving.iter().zip(usages) {
                if let Some(at) = pod
                    .node()
                    .and_then(|node| self.nodes.binary_search(&node).ok())
                {
                    column.used[at] = (column.used[at] - usage.unwrap_or(0)).max(0);
                }
            }
        }
        Ok(())
    }

    /// Measurements still include the pods that are about to go.
    fn discount_departures(&mut self, plan: &Plan) -> Result {
        let departures = plan.departures();
        let pods: Pods = departures.iter().map(|departure| departure.pod).collect();
        for column in self
            .columns
            .iter_mut()
            .filter(|column| column.resource != "pods")
        {
            for (departure, usage) in departures.iter().zip(pods.usage(&column.resource)?) {
                for (node, sign) in [(Some(departure.origin), -1), (departure.pod.node(), 1)] {
                    if let Some(at) = node.and_then(|node| self.nodes.binary_search(&node).ok()) {
                        column.used[at] = (column.used[at] + sign * usage.unwrap_or(0)).max(0);
                    }
                }
            }
        }
        Ok(())
    }

    /// Sets the marks from each resource's name and mean usage; `None` leaves it unmarked.
    pub fn mark(&mut self, marks: impl Fn(&str, f64) -> Option<(f64, f64)>) {
        for column in &mut self.columns {
            let having = || (0..column.used.len()).filter(|at| column.is_on(*at));
            let mean =
                having().map(|at| column.percent(at)).sum::<f64>() / having().count().max(1) as f64;
            column.marks = marks(&column.resource, mean);
        }
    }

    pub fn node(&self, at: usize) -> Node {
        self.nodes[at]
    }

    pub fn positions(&self) -> std::ops::Range<usize> {
        0..self.nodes.len()
    }

    /// Each marked resource that the node has, with the node's usage and the two marks.
    fn figures(&self, at: usize) -> impl Iterator<Item = (&str, f64, (f64, f64))> {
        let present = self.columns.iter().filter(move |column| column.is_on(at));
        present.filter_map(move |column| {
            Some((column.resource.as_str(), column.percent(at), column.marks?))
        })
    }

    pub fn is_under(&self, at: usize) -> bool {
        self.figures(at).next().is_some()
            && self.figures(at).all(|(_, usage, (low, _))| usage <= low)
    }

    /// How full the node is, in percent: of its fullest marked resource, and then of all together.
    pub(crate) fn fullness(&self, at: usize) -> (f64, f64) {
        let fullest = self
            .figures(at)
            .map(|(_, usage, _)| usage)
            .fold(0.0, f64::max);
        (
            fullest,
            self.columns.iter().map(|column| column.percent(at)).sum(),
        )
    }

    pub fn is_over(&self, at: usize) -> bool {
        self.figures(at).any(|(_, usage, (_, high))| usage > high)
    }

    /// The resource in which the node stands highest against a mark, with its usage and that mark.
    fn highest(&self, at: usize, high_mark: bool) -> (&str, f64, f64) {
        let against = self.figures(at).map(|(resource, usage, (low, high))| {
            (resource, usage, if high_mark { high } else { low })
        });
        against
            .max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))
            .unwrap_or_default()
    }

    /// The same as "cpu 85%, threshold 50%".
    pub fn worst(&self, at: usize, high_mark: bool) -> String {
        let (resource, usage, mark) = self.highest(at, high_mark);
        let name = if high_mark { "target" } else { "threshold" };
        format!("{resource} {}%, {name} {}%", tenths(usage), tenths(mark))
    }

    /// "; the nearest is n1 (cpu 24%, threshold 20%)", among those for which `eligible` holds.
    pub fn nearest(&self, high_mark: bool, eligible: impl Fn(Node) -> bool) -> String {
        let distances = self
            .positions()
            .filter(|at| eligible(self.nodes[*at]) && self.figures(*at).next().is_some())
            .map(|at| {
                let (_, usage, mark) = self.highest(at, high_mark);
                ((usage - mark).abs(), at)
            });
        let nearest = distances.min_by(|a, b| a.0.total_cmp(&b.0));
        nearest
            .map(|(_, at)| {
                let (name, figures) = (self.nodes[at].name(), self.worst(at, high_mark));
                format!("; the nearest is {name} ({figures})")
            })
            .unwrap_or_default()
    }

    pub fn report(&self, cluster: &Cluster, loads: &[Load], relative: bool) {
        let gauges = self.columns.iter().filter_map(|column| {
            let (low, high) = column.marks?;
            Some(Gauge {
                resource_name: column.resource.clone(),
                low,
                high,
                usage: self.positions().map(|at| column.percent(at)).collect(),
            })
        });
        cluster.report_utilization(
            &self.nodes.iter().copied().collect(),
            loads,
            &gauges.collect::<Vec<_>>(),
            relative,
        );
    }

    /// For each column, each pod's share of it. `None` where that cannot be known.
    pub(crate) fn pod_usage(&self, pods: &Pods) -> Result<Vec<Vec<Option<i64>>>> {
        let of = |column: &Column| match (self.source, column.resource.as_str()) {
            (Source::Query(_), _) => Ok(vec![Some(0); pods.len()]),
            (_, "pods") => Ok(vec![Some(1); pods.len()]),
            (Source::Measured, resource) => pods.usage(resource),
            (Source::Requests, resource) => Ok(pods
                .request(resource)
                .into_iter()
                .map(|request| request.or(Some(0)))
                .collect()),
        };
        self.columns.iter().map(of).collect()
    }
}

fn tenths(percent: f64) -> String {
    let tenths = (percent * 10.0).round() as i64;
    if tenths % 10 == 0 {
        (tenths / 10).to_string()
    } else {
        format!("{}.{}", tenths / 10, tenths % 10)
    }
}

fn node_usage(
    cluster: &Cluster,
    nodes: &Nodes,
    source: Source<'_>,
    resource: &str,
) -> Result<Vec<Option<i64>>> {
    let query = match source {
        Source::Query(query) => query,
        Source::Measured if resource != "pods" => return nodes.usage(resource),
        _ => return Ok(nodes.requested(resource).into_iter().map(Some).collect()),
    };
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for sample in cluster.prometheus(query)? {
        let (_, name) = sample
            .labels
            .into_iter()
            .find(|(key, _)| key == "instance")
            .ok_or("a sample has no `instance` label to name its node")?;
        if sample.value.is_finite() && !(0.0..=1.0).contains(&sample.value) {
            return Err(format!(
                "the sample for {name} is {}, and must be between 0 and 1",
                sample.value
            )
            .into());
        }
        by_name.entry(name).or_default().push(sample.value);
    }
    if by_name.is_empty() {
        return Err("the query returned nothing; check its recording rules, and for a pressure query that the nodes' kernels have PSI on".into());
    }
    if let Some((name, _)) = by_name.iter().find(|(_, values)| values.len() > 1) {
        cluster.note(format!(
            "the query gives several samples for {name}; aggregate it `by (instance)`"
        ));
    }
    if let Some((name, _)) = by_name.iter().find(|(_, values)| !values[0].is_finite()) {
        cluster.note(format!("the sample for {name} is not a number"));
    }
    let usage = |node: Node| match by_name.get(&node.name())?[..] {
        [value] if value.is_finite() => Some((value * 100.0) as i64),
        _ => None,
    };
    Ok(nodes.iter().map(usage).collect())
}
