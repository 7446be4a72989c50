//! Makes a snapshot's forecast from what there is: series, samples, siblings and requests.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    ById, NodeId, PodId, Snapshot,
    forecast::{Day, Evidence, Forecast, NodeForecast, PodForecast},
    outlook::Outlook,
};
use crate::{
    object::{Native, Resources, Usage},
    workload::Workload,
};

const SOURCES: [Native; 3] = [Native::UsageSeries, Native::PodMetrics, Native::NodeMetrics];
/// After so many seconds a pod should have a series.
const HAS_A_SERIES_IN: i64 = 20 * 60;
/// What runs beside the pods has only a sample. Up to this percentage of a node, it is taken to last.
const USUAL_OVERHEAD: i64 = 5;

/// Millicores and mebibytes.
type Pair = [u32; 2];

fn pair(cpu: Option<i64>, bytes: Option<i64>) -> Pair {
    let mebibytes = bytes.map(|bytes| bytes.saturating_add((1 << 20) - 1) >> 20);
    [cpu, mebibytes].map(|amount| amount.unwrap_or(0).clamp(0, i32::MAX.into()) as u32)
}

fn measured(usage: Usage) -> Pair {
    pair(usage.cpu(), usage.memory())
}

fn higher(a: Pair, b: Pair) -> Pair {
    [a[0].max(b[0]), a[1].max(b[1])]
}

/// The CPU and memory among these, at every time.
pub fn flat_day(amounts: &Resources) -> Day {
    let [cpu, memory] = amounts_of(amounts);
    Day::flat(cpu.into(), memory.into())
}

fn amounts_of(amounts: &Resources) -> Pair {
    let get = |name: &str| Some(amounts.0.iter().find(|(own, _)| *own == name)?.1);
    pair(get("cpu"), get("memory"))
}

fn flat([cpu, memory]: Pair, evidence: Evidence) -> PodForecast {
    PodForecast {
        shape: 0,
        scale: cpu,
        cpu_now: cpu,
        memory_now: memory,
        memory_peak: memory,
        memory_spike: 0,
        evidence,
        is_doubtful: false,
    }
}

/// A series is of the busiest pod, so one that is measured to use less than the others gets its share of it.
fn following(outlook: &Outlook, shape: u32, own: Option<Pair>, busiest: Pair) -> PodForecast {
    let share =
        |own: u32, of: u32| (u64::from(own) * 1000).div_ceil(of.max(1).into()).min(1000) as u32;
    let [cpu_now, memory_now] = own.unwrap_or([outlook.cpu_now, outlook.memory_now]);
    let scale = match own {
        Some([cpu, _]) if cpu < busiest[0].min(outlook.cpu[0]) => {
            share(cpu, busiest[0].min(outlook.cpu[0]))
        }
        _ => 1000,
    };
    let memory_share = match own {
        Some([_, memory]) if memory < busiest[1] => share(memory, busiest[1]),
        _ => 1000,
    };
    let memory_peak = u64::from(outlook.memory_peak) * u64::from(memory_share) / 1000;
    PodForecast {
        shape,
        scale,
        cpu_now,
        memory_now,
        memory_peak: memory_now.max(memory_peak as u32),
        memory_spike: memory_now.saturating_sub(outlook.memory_level),
        evidence: if outlook.is_current {
            Evidence::Series
        } else {
            Evidence::Sample
        },
        is_doubtful: false,
    }
}

impl Snapshot {
    /// Why usage that should be here is not.
    pub fn usage_failure(&self) -> Option<String> {
        SOURCES
            .iter()
            .find_map(|kind| self.readable(&kind.kind()).err())
    }

    /// Whether usage was read, even if nothing came of it.
    pub fn has_usage(&self) -> bool {
        !(self.node_usage.is_empty() && self.pod_usage.is_empty() && self.series.is_empty())
            || SOURCES.iter().any(|kind| self.is_listed(&kind.kind()))
    }

    /// For the day after the snapshot was taken, or else after `now`. `None` without usage.
    pub fn forecast(&self, now: i64) -> Option<Arc<Forecast>> {
        if !self.has_usage() {
            return None;
        }
        let now = self.measured_at(now);
        let make = || Arc::new(self.make_forecast(now));
        let (made_for, first) = self.forecast.get_or_init(|| (now, make()));
        Some(if *made_for == now {
            first.clone()
        } else {
            make()
        })
    }

    fn make_forecast(&self, now: i64) -> Forecast {
        let mut forecast = Forecast {
            shapes: vec![[1000; 25]],
            pods: vec![PodForecast::default(); self.pods.len()].into(),
            nodes: ById::new(),
        };
        forecast.shapes.reserve_exact(self.series.len());
        let mut workloads = HashMap::<Workload, Vec<_>>::default();
        let mut by_namespace = self.groups.iter_enumerated().peekable();
        while let Some((id, group)) = by_namespace.next() {
            match self.workload_of(id) {
                Some(workload) => {
                    (workloads.entry(workload.clone()).or_default()).extend(self.pods_of(id))
                }
                None => (workloads).extend(
                    (self.pods_of(id).iter())
                        .map(|pod| (self.pod(*pod).workload_or_self(), vec![*pod])),
                ),
            }
            if (by_namespace.peek()).is_none_or(|(_, next)| next.namespace != group.namespace) {
                let mut all = Vec::from_iter(workloads.drain());
                all.sort_unstable_by_key(|(_, pods)| pods[0]);
                for (workload, pods) in all {
                    self.forecast_pods(&workload, &pods, now, &mut forecast);
                }
            }
        }
        let nodes = self.node_ids();
        forecast.nodes = (nodes.map(|node| self.forecast_node(node, now, &mut forecast))).collect();
        forecast
    }

    /// The pod's own sample, unless that is from its first minutes.
    fn settled_sample(&self, pod: PodId, now: i64) -> Option<Pair> {
        let usage = self.usage_of_pod(pod, now)?;
        (!usage.is_of_a_start(self.pod(pod), now)).then(|| measured(usage))
    }

    fn age(&self, pod: PodId, now: i64) -> i64 {
        let pod = self.pod(pod);
        now.saturating_sub(pod.started.unwrap_or(pod.created))
    }

    fn forecast_pods(&self, workload: &Workload, pods: &[PodId], now: i64, into: &mut Forecast) {
        let samples = Vec::from_iter(pods.iter().map(|pod| self.settled_sample(*pod, now)));
        let busiest = samples.iter().flatten().copied().reduce(higher);
        let outlook = (self.series.get(workload)).and_then(|series| Outlook::of(series, now));
        into.shapes
            .extend(outlook.as_ref().map(|outlook| outlook.cpu));
        let running = pods.iter().filter(|pod| self.pod(**pod).phase == "Running");
        let age = running.map(|pod| self.age(*pod, now)).max().unwrap_or(0);
        // Only Prometheus is listed as a source of series, and that should know each pod's whole life.
        let is_doubtful = age >= HAS_A_SERIES_IN
            && self.is_listed(&Native::UsageSeries.kind())
            && !outlook.as_ref().is_some_and(|outlook| {
                outlook.is_current && i64::from(outlook.hours_known) >= (age / 3600).min(24) * 3 / 4
            });
        for (pod, own) in pods.iter().zip(samples) {
            let early = || self.usage_of_pod(*pod, now).map_or([0; 2], measured);
            let found = match (&outlook, own.or(busiest)) {
                (Some(outlook), _) => {
                    let shape = into.shapes.len() as u32 - 1;
                    let mut found = following(outlook, shape, own, busiest.unwrap_or_default());
                    if outlook.memory_peak == 0 && own.is_none() {
                        let [_, memory] = busiest.unwrap_or(self.requested_by(*pod));
                        (found.memory_now, found.memory_peak) = (memory, memory);
                    }
                    found
                }
                (None, Some(sample)) => flat(higher(sample, early()), Evidence::Sample),
                (None, None) => flat(higher(self.requested_by(*pod), early()), Evidence::Requests),
            };
            into.pods[*pod] = PodForecast {
                is_doubtful,
                ..found
            };
        }
    }

    fn requested_by(&self, pod: PodId) -> Pair {
        amounts_of(&self.template(pod).traits.requests)
    }

    fn forecast_node(&self, node: NodeId, now: i64, forecast: &mut Forecast) -> NodeForecast {
        let all = self.pods_on(node).iter().copied();
        let present = all.filter(|pod| !self.row(*pod).finished);
        let has_run = |pod: &PodId| !(0..Usage::WARMS_UP_IN).contains(&self.age(*pod, now));
        let settled = Vec::from_iter(present.clone().filter(has_run));
        let is_unknown = |pod: &PodId| forecast.pods[*pod].evidence == Evidence::Requests;
        let unknown = Vec::from_iter(settled.iter().copied().filter(is_unknown));
        let sample = self.usage_of_node(node, now).map(measured);
        // What the node's sample has beyond its pods'. That of a pod which has none is in there.
        let mut beyond = sample.unwrap_or_default().map(i64::from);
        for pod in present.clone() {
            let counted = forecast.pods[pod];
            let own = (self.usage_of_pod(pod, now).map(measured))
                .or(has_run(&pod).then_some([counted.cpu_now, counted.memory_now]));
            for (left, own) in beyond.iter_mut().zip(own.unwrap_or_default()) {
                *left -= i64::from(own);
            }
        }
        let beyond = if sample.is_some() { beyond } else { [0; 2] };
        let mut overhead = beyond.map(|amount| amount.max(0));
        let is_measured = sample.is_some() || 2 * unknown.len() <= settled.len();
        for (pod, sharers) in unknown.iter().zip((1..=unknown.len() as i64).rev()) {
            let own = &mut forecast.pods[*pod];
            let shares = overhead.map(|amount| amount / sharers);
            overhead = [overhead[0] - shares[0], overhead[1] - shares[1]];
            let [cpu, memory] = shares.map(|share| share as u32);
            *own = PodForecast {
                is_doubtful: own.is_doubtful || !is_measured,
                ..flat([own.cpu_now + cpu, own.memory_now + memory], own.evidence)
            };
        }
        let room = amounts_of(&self.node(node).allocatable);
        let usual = [0, 1].map(|at| overhead[at].min(i64::from(room[at]) * USUAL_OVERHEAD / 100));
        let mut found = NodeForecast {
            expected: Day::flat(overhead[0], overhead[1]),
            lasting: Day::flat(usual[0], usual[1]),
            is_measured,
            is_doubtful: !is_measured,
        };
        // Where the pods add up to more than the node is measured to use, the node is right.
        found.lasting += &Day::flat(beyond[0].min(0), beyond[1].min(0));
        for pod in present.filter(|pod| !self.row(*pod).terminating) {
            let (own, day) = (forecast.pods[pod], forecast.of_pod(pod));
            found.expected += &day;
            found.is_doubtful |= own.is_doubtful;
            if own.evidence == Evidence::Series {
                found.lasting += &day;
                found.lasting.memory_now -= i64::from(own.memory_spike);
            }
        }
        found
    }

    /// What the node can give its pods, as a [`Day`] counts.
    pub fn allocatable_day(&self, node: NodeId) -> Day {
        flat_day(&self.node(node).allocatable)
    }

    /// What a pod takes along to another node's sample, in a cluster that is only imagined.
    pub fn usage_carried_by(&self, pod: PodId, now: i64) -> Option<Usage> {
        let of_series = || {
            let own = self.forecast(now)?.pods[pod];
            let memory = i64::from(own.memory_now) << 20;
            (own.shape != 0).then(|| Usage::new(Some(own.cpu_now.into()), Some(memory), None))
        };
        self.usage_of_pod(pod, now).or_else(of_series)
    }
}
