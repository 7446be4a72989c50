//! Evicts from some nodes while others have room.

use std::collections::BTreeMap;

use reseat_sdk::{Cluster, Node, Nodes, Plan, Pod, Pods, Result, Taint, Verdict};

use crate::{Source, Survey};

/// Positions are the survey's.
pub struct Drain<'a> {
    pub sources: Vec<usize>,
    pub targets: Vec<usize>,
    /// Empty the sources, emptiest first. Otherwise bring them down to the high mark, fullest first.
    pub empties: bool,
    pub node_limit: Option<u32>,
    pub excluded_namespaces: &'a [String],
    /// If not empty, only pods that request one of these go.
    pub required_resources: Vec<&'a str>,
}

/// What the targets can still take.
struct Room {
    /// For each column, over all targets.
    total: Vec<i64>,
    /// Each distinct list of taints among the targets.
    taints: Vec<Vec<Taint>>,
    /// Searches start where the last one ended, so that no node is offered every time.
    cursor: usize,
}

impl Drain<'_> {
    pub fn run(mut self, cluster: &Cluster, plan: &mut Plan, mut survey: Survey<'_>) -> Result {
        let mut taints = Vec::from_iter(self.targets.iter().map(|at| survey.node(*at).taints()));
        taints.sort_by_cached_key(|taints| (taints.len(), format!("{taints:?}")));
        taints.dedup();
        let total = survey.columns.iter().map(|column| {
            self.targets.iter().fold(0i64, |sum, at| {
                sum.saturating_add(column.ceiling(*at) - column.used[*at])
            })
        });
        let mut room = Room {
            total: total.collect(),
            taints,
            cursor: 0,
        };
        let sign = if self.empties { 1 } else { -1 };
        self.sources.sort_by_key(|at| {
            sign * survey
                .columns
                .iter()
                .map(|column| i128::from(column.used[*at]))
                .sum::<i128>()
        });
        // A query's value cannot be split among pods, so without a limit one pod goes from each node.
        let limit = self
            .node_limit
            .or(matches!(survey.source, Source::Query(_)).then_some(1));
        let mut gone = BTreeMap::<Node, u32>::new();
        for departure in plan
            .departures()
            .iter()
            .filter(|departure| departure.is_own)
        {
            *gone.entry(departure.origin).or_default() += 1;
        }
        for at in &self.sources {
            if let Some((column, _)) = survey
                .columns
                .iter()
                .zip(&room.total)
                .find(|(_, left)| **left <= 0)
            {
                cluster.note(format!(
                    "the nodes that could take pods have no {} left to give",
                    column.resource
                ));
                break;
            }
            let allowance = limit
                .unwrap_or(u32::MAX)
                .saturating_sub(gone.get(&survey.node(*at)).copied().unwrap_or(0));
            if !plan.is_full() {
                self.drain_node(plan, &mut survey, &mut room, *at, allowance)?;
            }
        }
        Ok(())
    }

    fn candidates(&self, node: Node) -> Pods {
        let pods = node.pods().cheapest_first();
        let requests = Vec::from_iter(
            self.required_resources
                .iter()
                .map(|resource| pods.request(resource)),
        );
        let is_wanted = |(index, pod): &(usize, Pod)| {
            !pod.is_finished()
                && (requests.is_empty()
                    || requests.iter().any(|requests| requests[*index].is_some()))
                && (self.excluded_namespaces.is_empty()
                    || !self.excluded_namespaces.contains(&pod.namespace().name()))
        };
        pods.iter()
            .enumerate()
            .filter(is_wanted)
            .map(|(_, pod)| pod)
            .collect()
    }

    fn drain_node(
        &self,
        plan: &mut Plan,
        survey: &mut Survey<'_>,
        room: &mut Room,
        at: usize,
        mut allowance: u32,
    ) -> Result {
        let pods = self.candidates(survey.node(at));
        let usages = survey.pod_usage(&pods)?;
        let checks_fit = plan.checks_fit();
        let evictable = std::collections::BTreeSet::from_iter(pods.evictable().iter());
        let (_, figures) = survey.worst(at, !self.empties);
        let reason = format!(
            "its node is {}: {figures}",
            if self.empties {
                "underutilized"
            } else {
                "overutilized"
            }
        );
        for (index, pod) in pods.iter().enumerate() {
            let is_over = survey
                .columns
                .iter()
                .any(|column| column.used[at] > column.ceiling(at));
            if allowance == 0
                || room.total.iter().any(|left| *left <= 0)
                || !(self.empties || is_over)
            {
                break;
            }
            let Some(usage) = usages
                .iter()
                .map(|column| column[index])
                .collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            // With no target the gate refuses, and records why.
            let verdict = if !evictable.contains(&pod) {
                plan.move_if_fits(pod, &Nodes::default(), &reason)
            } else if !room.taints.iter().any(|taints| pod.tolerates(taints)) {
                plan.move_if_fits(
                    pod,
                    &Nodes::default(),
                    format!("{reason}; every node with room has a taint against it"),
                )
            } else if checks_fit {
                let (before, after) = self.targets.split_at(room.cursor % self.targets.len());
                let takes = |target: &&usize| {
                    survey.columns.iter().zip(&usage).all(|(column, more)| {
                        *more == 0 || column.used[**target] + more <= column.ceiling(**target)
                    })
                };
                let targets = after
                    .iter()
                    .chain(before)
                    .inspect(|_| room.cursor += 1)
                    .filter(takes)
                    .map(|target| survey.node(*target));
                match pod.some_that_fit(targets) {
                    none if none.is_empty() => plan.move_to(
                        pod,
                        &none,
                        format!("{reason}; it would overload every node with room"),
                    ),
                    targets => plan.move_to(pod, &targets, &reason),
                }
            } else {
                plan.move_away(pod, &reason)
            };
            match verdict {
                Verdict::Accepted => allowance -= 1,
                Verdict::SkipPod => continue,
                Verdict::SkipNode | Verdict::Stop => break,
            }
            let landed = pod
                .refreshed()
                .node()
                .and_then(|node| survey.nodes.binary_search(&node).ok());
            for ((column, left), amount) in
                survey.columns.iter_mut().zip(&mut room.total).zip(usage)
            {
                column.used[at] -= amount;
                if let Some(target) = landed {
                    column.used[target] += amount;
                }
                *left -= amount;
            }
        }
        Ok(())
    }
}
