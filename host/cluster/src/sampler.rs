//! Keeps a repeating run's log of usage, with samples between its cycles where Prometheus is not the source.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use reseat_engine::{
    object::{Native, UsageSeries, needs::Needs},
    policy::{Policy, Prometheus, UsageSource},
};
use tokio::{sync::Mutex, task::JoinSet};

use crate::{Api, Clock, cache::Cache, collections, measure, usage_log::UsageLog};

const LOOK_EVERY: Duration = Duration::from_secs(30);

/// Samples until it is dropped.
pub struct Sampler {
    /// It outlives a change of policy, unless the source changes too.
    pub log: Arc<Mutex<UsageLog>>,
    source: Option<(Prometheus, [String; 2])>,
    _sampling: JoinSet<()>,
}

async fn sample(api: Api, cache: Weak<Cache>, clock: Clock, log: Arc<Mutex<UsageLog>>) {
    let pods = [collections::measured(Native::PodMetrics, true)];
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = clock.now().as_second();
        // The first half of a step is left to a cycle, which lists the same.
        if now % UsageSeries::STEP < UsageSeries::STEP / 2 || !log.lock().await.is_due(now) {
            continue;
        }
        // A cycle reports any failure.
        let listed = measure::load(&api, &pods, &Needs::default(), true, Arc::new(drop)).await;
        let mut log = log.lock().await;
        if let Some((cache, (usage, _))) = cache.upgrade().zip(listed.ok()) {
            let _ = cache.read(|cluster, _| log.sample(cluster, usage.pod_usage(), now));
        }
    }
}

impl Sampler {
    /// With the log of the `earlier` one, if that had the same source.
    pub fn start(
        api: &Api,
        policy: &Policy,
        cache: &Arc<Cache>,
        clock: Clock,
        earlier: Option<Self>,
    ) -> Self {
        let server = policy.source_of_series().cloned();
        let source = server.map(|server| (server, policy.usage.queries.clone()));
        let kept = earlier.filter(|earlier| earlier.source == source);
        let log = kept.map(|earlier| earlier.log).unwrap_or_default();
        let mut sampling = JoinSet::new();
        if policy.usage.source == UsageSource::KubernetesMetrics {
            sampling.spawn(sample(
                api.clone(),
                Arc::downgrade(cache),
                clock,
                log.clone(),
            ));
        }
        Self {
            log,
            source,
            _sampling: sampling,
        }
    }
}
