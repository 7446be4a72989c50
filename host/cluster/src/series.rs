//! Reads each workload's usage over time from Prometheus, a span at a time.
//!
//! Prometheus knows pods by name alone. So it groups them by what is left of a name without its last
//! part, which keeps a reply to one series for each owner, and the cluster says whose that is.

use std::{collections::BTreeSet, ops::RangeInclusive};

use anyhow::{Context, Result};
use foldhash::HashMap;
use reseat_engine::{
    base::text::Text, object::UsageSeries, policy::Policy, snapshot::Snapshot, workload::Workload,
};

use crate::{Api, prometheus::Connection};

/// For one request: the values in its reply, which keeps that to a few megabytes, and those that the server works through.
const MOST_VALUES: usize = 100_000;
const MOST_VALUES_OF_PODS: usize = 2_000_000;

/// Of CPU or of memory, at consecutive steps.
pub struct Span {
    /// False for memory.
    pub is_cpu: bool,
    /// The step of the first value.
    pub first: u32,
    /// In millicores or mebibytes.
    pub values: HashMap<Workload, Vec<Option<u32>>>,
}

fn by_stem(of_pods: &str) -> String {
    let whole = format!("label_replace(({of_pods}\n), \"stem\", \"$1\", \"pod\", \"(.+)\")");
    format!(
        r#"max by (namespace, stem) (label_replace({whole}, "stem", "$1", "pod", "(.+)-[^-]+"))"#
    )
}

fn stem(name: &str) -> &str {
    name.rsplit_once('-').map_or(name, |(stem, _)| stem)
}

/// The workloads of the pods, each with a stem.
fn stems(snapshot: &Snapshot) -> Vec<(Box<str>, Workload)> {
    let (mut stems, mut last) = (BTreeSet::new(), None);
    for pod in snapshot.pods.iter().filter(|pod| !pod.finished) {
        let template = &pod.template;
        let own = (&template.namespace, stem(&pod.name), &template.traits);
        if last.replace(own) != Some(own) || template.controller().is_none() {
            stems.insert((own.0.as_str(), own.1, pod.workload_or_self()));
        }
    }
    Vec::from_iter(
        stems
            .into_iter()
            .map(|(_, stem, workload)| (stem.into(), workload)),
    )
}

/// For one Prometheus, and the workloads of one snapshot.
pub struct SeriesReader {
    connection: Connection,
    queries: [String; 2],
    /// By namespace, and then stem.
    stems: Vec<(Box<str>, Workload)>,
    /// The owners of ReplicaSets, by their own names.
    by_name: HashMap<(Text, Text), Workload>,
    steps_at_once: usize,
}

impl SeriesReader {
    /// `None` unless the policy wants usage over time from a Prometheus.
    pub async fn open(api: &Api, policy: &Policy, snapshot: &Snapshot) -> Result<Option<Self>> {
        let Some(server) = policy.source_of_series() else {
            return Ok(None);
        };
        let stems = stems(snapshot);
        let owners = stems.iter().filter(|(_, owner)| owner.has_replica_sets());
        let by_name = HashMap::from_iter(
            owners.map(|(_, owner)| ((owner.namespace.clone(), owner.name.clone()), owner.clone())),
        );
        let steps_at_once = (MOST_VALUES / stems.len().max(1))
            .min(MOST_VALUES_OF_PODS / snapshot.pods.len().max(1))
            .max(1);
        Ok(Some(Self {
            connection: Connection::open(api, server, snapshot).await?,
            queries: policy.usage.queries.each_ref().map(|query| by_stem(query)),
            stems,
            by_name,
            steps_at_once,
        }))
    }

    /// The last two days at `now`, from the step `first` on, in spans that are each one request's.
    pub fn spans(&self, first: u32, now: i64) -> Vec<RangeInclusive<u32>> {
        let last = UsageSeries::step_of(now);
        let first = first.max(last.saturating_sub(UsageSeries::STEPS - 1));
        let starts = (first..=last).step_by(self.steps_at_once);
        Vec::from_iter(starts.map(|start| start..=last.min(start + self.steps_at_once as u32 - 1)))
    }

    /// Those of the present pods, or else the owner of an earlier revision.
    fn workloads(&self, namespace: &str, stem: &str) -> Vec<Workload> {
        let of_revision = || {
            let (name, hash) = stem.rsplit_once('-')?;
            let owner = self.by_name.get(&(namespace.into(), name.into()))?;
            Workload::is_template_hash(hash).then(|| owner.clone())
        };
        let order = |(own, workload): &(Box<str>, Workload)| {
            (workload.namespace.as_str(), &**own).cmp(&(namespace, stem))
        };
        let first = self.stems.partition_point(|entry| order(entry).is_lt());
        let same = self.stems[first..]
            .iter()
            .take_while(|entry| order(entry).is_eq());
        match Vec::from_iter(same.map(|(_, workload)| workload.clone())) {
            none if none.is_empty() => Vec::from_iter(of_revision()),
            found => found,
        }
    }

    /// Those of the snapshot's pods. One may come twice.
    pub fn present(&self) -> impl Iterator<Item = &Workload> {
        self.stems.iter().map(|(_, workload)| workload)
    }

    /// CPU, and then memory.
    pub async fn read(&self, steps: RangeInclusive<u32>) -> Result<[Span; 2]> {
        Ok([
            self.read_one(true, &steps).await?,
            self.read_one(false, &steps).await?,
        ])
    }

    async fn read_one(&self, is_cpu: bool, steps: &RangeInclusive<u32>) -> Result<Span> {
        let (query, unit) = match is_cpu {
            true => (&self.queries[0], 1000.0),
            false => (&self.queries[1], 1.0 / f64::from(1 << 20)),
        };
        let (first, length) = (*steps.start(), steps.clone().count());
        let mut values = HashMap::<_, Vec<Option<u32>>>::default();
        let times = [first, *steps.end()].map(|step| i64::from(step) * UsageSeries::STEP);
        let asked = (self.connection).range(query, times, UsageSeries::STEP, |labels, points| {
            let label = |key: &str| labels.get(key).map_or("", String::as_str);
            for workload in self.workloads(label("namespace"), label("stem")) {
                let own = values.entry(workload).or_insert_with(|| vec![None; length]);
                for (time, value) in points {
                    let at = UsageSeries::step_of(*time).wrapping_sub(first) as usize;
                    if let Some(own) = own.get_mut(at) {
                        *own = (*own).max(UsageSeries::amount(value * unit));
                    }
                }
            }
        });
        asked
            .await
            .context("the Prometheus query for usage over time failed")?;
        Ok(Span {
            is_cpu,
            first,
            values,
        })
    }
}
