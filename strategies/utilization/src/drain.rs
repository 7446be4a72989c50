//! Evicts from some nodes while others have room.

use std::collections::BTreeMap;

use reseat_sdk::{Cluster, Node, Nodes, Plan, Pod, Pods, Result, Verdict};

use crate::{
    Source, Survey,
    room::{self, Room},
};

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

impl Drain<'_> {
    pub fn run(mut self, cluster: &Cluster, plan: &mut Plan, mut survey: Survey<'_>) -> Result {
        let mut room = Room::new(&survey, &self.targets, plan.checks_fit());
        self.sources.sort_by(|a, b| {
            let (a, b) = (survey.fullness(*a), survey.fullness(*b));
            let emptiest_first = a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1));
            if self.empties {
                emptiest_first
            } else {
                emptiest_first.reverse()
            }
        });
        let mut stuck = Vec::new();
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
            if let Some(column) = room.spent(&survey) {
                cluster.note(format!(
                    "the nodes that could take pods have no {} left to give",
                    column.resource
                ));
                break;
            }
            let allowance = limit
                .unwrap_or(u32::MAX)
                .saturating_sub(gone.get(&survey.node(*at)).copied().unwrap_or(0));
            if plan.is_full() {
                break;
            }
            if self.empties && !self.can_empty(plan, &survey, *at)? {
                stuck.push(survey.node(*at));
            } else {
                self.drain_node(plan, &mut survey, &mut room, *at, allowance)?;
            }
        }
        if let Some(first) = stuck.first() {
            cluster.note(format!(
                "left {} of {} underutilized nodes alone, such as {}: they cannot be emptied, or would not be removed",
                stuck.len(),
                self.sources.len(),
                first.name()
            ));
        }
        Ok(())
    }

    /// The pods that the node would be drained of, if all could go.
    fn load(&self, node: Node) -> Vec<Pod> {
        let pods = node.pods().cheapest_first();
        let requests = Vec::from_iter(
            self.required_resources
                .iter()
                .map(|resource| pods.request(resource)),
        );
        let is_wanted = |(index, pod): &(usize, Pod)| {
            pod.is_live()
                && (requests.is_empty()
                    || requests.iter().any(|requests| requests[*index].is_some()))
        };
        pods.iter()
            .enumerate()
            .filter(is_wanted)
            .map(|(_, pod)| pod)
            .collect()
    }

    fn is_excluded(&self, pod: Pod) -> bool {
        !self.excluded_namespaces.is_empty()
            && self.excluded_namespaces.contains(&pod.namespace().name())
    }

    /// Whether every pod that keeps the node in use may go, and has somewhere to go. If one of them
    /// is the reason, it is proposed in vain, so that the gate records why.
    fn can_empty(&self, plan: &mut Plan, survey: &Survey<'_>, at: usize) -> Result<bool> {
        let node = survey.node(at);
        let mut load = self.load(node);
        load.retain(|pod| !pod.is_owned_by(&["DaemonSet", "Node"]));
        let is_kept = Nodes::from_iter([node])
            .why_kept()
            .iter()
            .any(Option::is_some);
        if is_kept || load.iter().any(|pod| self.is_excluded(*pod)) {
            return Ok(false);
        }
        let pods: Pods = load.iter().copied().collect();
        let targets: Nodes = self.targets.iter().map(|at| survey.node(*at)).collect();
        let mut free = pods.evictable();
        if plan.checks_fit() {
            free = free.movable().fitting_elsewhere(&targets);
        }
        let free = free.to_set();
        if let Some(pod) = load.iter().find(|pod| !free.contains(**pod)) {
            plan.move_if_fits(*pod, &targets, self.reason(survey, at));
            return Ok(false);
        }
        Ok(!plan.checks_fit() || room::holds_all(survey, &self.targets, &survey.pod_usage(&pods)?))
    }

    fn reason(&self, survey: &Survey<'_>, at: usize) -> String {
        let figures = survey.worst(at, !self.empties);
        let state = if self.empties {
            "underutilized"
        } else {
            "overutilized"
        };
        format!("its node is {state}: {figures}")
    }

    fn drain_node(
        &self,
        plan: &mut Plan,
        survey: &mut Survey<'_>,
        room: &mut Room,
        at: usize,
        mut allowance: u32,
    ) -> Result {
        let load = self.load(survey.node(at));
        let pods: Pods = load
            .into_iter()
            .filter(|pod| !self.is_excluded(*pod))
            .collect();
        let usages = survey.pod_usage(&pods)?;
        let checks_fit = plan.checks_fit();
        let evictable = std::collections::BTreeSet::from_iter(pods.evictable().iter());
        let reason = self.reason(survey, at);
        for (index, pod) in pods.iter().enumerate() {
            let is_over = survey
                .columns
                .iter()
                .any(|column| column.used[at] > column.ceiling(at));
            if allowance == 0 || room.spent(survey).is_some() || !(self.empties || is_over) {
                break;
            }
            let Some(usage) = usages
                .iter()
                .map(|column| column[index])
                .collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let relieves = survey
                .columns
                .iter()
                .zip(&usage)
                .any(|(column, amount)| *amount > 0 && column.used[at] > column.ceiling(at));
            if !(relieves || self.empties || matches!(survey.source, Source::Query(_))) {
                continue;
            }
            // With no target the gate refuses, and records why.
            let verdict = if !evictable.contains(&pod) {
                plan.move_if_fits(pod, &Nodes::default(), &reason)
            } else if !room.taints.iter().any(|taints| pod.tolerates(taints)) {
                plan.move_if_fits(
                    pod,
                    &Nodes::default(),
                    format!("{reason}; every node with room has a taint against it"),
                )
            } else if let Some(column) = room.lacking(survey, &usage) {
                let reason = format!(
                    "{reason}; the nodes that could take it have no {} to give",
                    column.resource
                );
                plan.move_if_fits(pod, &Nodes::default(), reason)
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
