//! Each workload's usage over time, as this process has read it from Prometheus or sampled it of metrics.k8s.io.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use reseat_engine::{
    base::text::one_line,
    object::{Native, PodUsage, UsageSeries},
    policy::Policy,
    snapshot::{AllSeries, Header, Snapshot, Store},
    workload::Workload,
};
use tokio::time::Instant;

use crate::{
    Api,
    series::{SeriesReader, Span},
};

/// Each takes about 300 bytes. Five thousand nodes have about 30,000.
const MOST_WORKLOADS: usize = 60_000;
/// A workload that has had no pod for so many steps is forgotten.
const KEPT_WITHOUT_PODS: u32 = 12;
/// No request is begun after so long. The next cycle goes on from there.
const READ_WITHIN: Duration = Duration::from_secs(4 * 60);

/// It holds two days, in a fixed size for each workload.
#[derive(Default)]
pub struct UsageLog {
    series: AllSeries,
    /// The last that was read or sampled.
    last_step: u32,
}

/// Says in the header that the series are Prometheus', or why there are none.
pub fn note_series(read: Result<()>, header: &mut Header) {
    let kind = Native::UsageSeries.kind().to_string();
    match read {
        Ok(()) => header.kinds.extend([kind]),
        Err(error) => header
            .unreadable
            .extend([(kind, one_line(&format!("{error:#}"), 450))]),
    }
}

impl UsageLog {
    /// As they stand. Later records leave this copy as it is.
    pub fn series(&self) -> AllSeries {
        self.series.clone()
    }

    /// Whether the step at `now` has no sample yet.
    pub fn is_due(&self, now: i64) -> bool {
        UsageSeries::step_of(now) > self.last_step
    }

    fn edit(&mut self, workload: Workload) -> Option<&mut UsageSeries> {
        let all = Arc::make_mut(&mut self.series);
        if all.len() >= MOST_WORKLOADS && !all.contains_key(&workload) {
            return None;
        }
        let series = all.entry(workload).or_insert_with_key(|workload| {
            Arc::new(UsageSeries::new(
                workload.kind.clone(),
                workload.name.clone(),
            ))
        });
        Some(Arc::make_mut(series))
    }

    fn forget_all_but(&mut self, has_pods: impl Fn(&Workload) -> bool) {
        let oldest = self.last_step.saturating_sub(KEPT_WITHOUT_PODS);
        Arc::make_mut(&mut self.series)
            .retain(|workload, series| has_pods(workload) || series.cpu.last_step() > Some(oldest));
    }

    /// Records each workload's busiest pod, once for each step. A pod that is starting says nothing of the others.
    pub fn sample(&mut self, cluster: &Store, usage: &PodUsage, now: i64) {
        if !self.is_due(now) {
            return;
        }
        self.last_step = UsageSeries::step_of(now);
        let mut busiest = HashMap::<Workload, [Option<u32>; 2]>::default();
        for pod in cluster.pods().filter(|pod| pod.is_live()) {
            let most = busiest.entry(pod.workload_or_self()).or_default();
            let sample = usage.get(&pod.template.namespace, &pod.name);
            if let Some(own) =
                sample.filter(|own| own.is_fresh(now) && !own.is_of_a_start(pod, now))
            {
                let mebibytes = own.memory().map(|bytes| bytes as f64 / f64::from(1 << 20));
                let amounts = [own.cpu().map(|cpu| cpu as f64), mebibytes];
                for (most, amount) in most.iter_mut().zip(amounts) {
                    *most = (*most).max(amount.and_then(UsageSeries::amount));
                }
            }
        }
        self.forget_all_but(|workload| busiest.contains_key(workload));
        let step = self.last_step;
        for (workload, [cpu, memory]) in busiest {
            if let Some((cpu, series)) = cpu.and_then(|cpu| Some((cpu, self.edit(workload)?))) {
                series.cpu.record(step, cpu);
                series.memory.record(step, memory.unwrap_or(0));
            }
        }
    }

    /// Reads what the policy's Prometheus has gained since the last time, for the `pods` that there are.
    /// Returns a store of all series, and says in `sources` how it went.
    pub async fn catch_up(
        &mut self,
        api: &Api,
        policy: &Policy,
        pods: impl FnOnce() -> Result<Snapshot>,
        now: i64,
        sources: &mut Header,
    ) -> Store {
        note_series(self.read(api, policy, pods, now).await, sources);
        let mut store = Store::default();
        store.set_series(self.series());
        store
    }

    async fn read(
        &mut self,
        api: &Api,
        policy: &Policy,
        pods: impl FnOnce() -> Result<Snapshot>,
        now: i64,
    ) -> Result<()> {
        if !self.is_due(now) {
            return Ok(());
        }
        // The reading may take minutes, and the snapshot's memory is free meanwhile.
        let reader = SeriesReader::open(api, policy, &pods()?).await?;
        let Some(reader) = reader else {
            return Ok(());
        };
        let began = Instant::now();
        // The last step is read again, since its scrapes may not all have been in.
        for steps in reader.spans(self.last_step, now) {
            let hours_left = (UsageSeries::step_of(now) - steps.start()) / 12;
            ensure!(
                began.elapsed() < READ_WITHIN,
                "Prometheus is slow, and the last {hours_left} hours of usage are still to be read"
            );
            for span in reader.read(steps.clone()).await? {
                self.record(span);
            }
            self.last_step = *steps.end();
        }
        if self.series.is_empty() {
            // It may yet get its past, as from a store that is still loading.
            self.last_step = 0;
        }
        let present = HashSet::from_iter(reader.present());
        self.forget_all_but(|workload| present.contains(workload));
        Ok(())
    }

    fn record(&mut self, span: Span) {
        for (workload, values) in span.values {
            let Some(series) = self.edit(workload) else {
                continue;
            };
            let track = match span.is_cpu {
                true => &mut series.cpu,
                false => &mut series.memory,
            };
            for (step, value) in (span.first..).zip(values) {
                value.inspect(|value| track.record(step, *value));
            }
        }
    }
}
