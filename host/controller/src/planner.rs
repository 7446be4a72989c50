//! Decides for one cycle: takes snapshots of the cache, and plans on them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reseat_cluster::{
    Api,
    cache::{Cache, Staleness},
    measure,
};
use reseat_engine::{
    gate::Context,
    object::Native,
    plan::{self, Plan, Recheck},
    policy::{Policy, UsageSource},
    record::History,
    snapshot::{Header, QueryAnswer, Snapshot},
};
use reseat_plugins::LoadedPolicy;

use crate::feeds::Feeds;

/// One policy and one reading of the measured load, with the cache as it is at each call.
pub struct Planner {
    loaded: LoadedPolicy,
    cache: Arc<Cache>,
    /// Which sources beside the cache were read, and why any was not.
    sources: Header,
    queries: BTreeMap<String, QueryAnswer>,
}

impl Planner {
    /// Reads what cannot be watched, and takes the cycle's first snapshot.
    pub async fn measure(
        api: &Api,
        loaded: LoadedPolicy,
        cache: Arc<Cache>,
        feeds: &Feeds,
        now: i64,
        mut sources: Header,
    ) -> anyhow::Result<(Self, Snapshot)> {
        let policy = loaded.policy.clone();
        let (mut usage, measured) = measure::usage(api, &policy.needs).await?;
        sources.add_sources(&measured);
        if let Some(smoother) = &feeds.smoother {
            smoother.smooth(&mut usage);
        }
        // Nothing stays of what an earlier policy has read.
        usage.add_kind(&Native::NodeMetrics.kind());
        usage.add_kind(&Native::PodMetrics.kind());
        if !policy.needs.expected_usage {
            usage.set_series(Default::default());
        }
        let mut log = match &feeds.sampler {
            Some(sampler) => Some(sampler.log.lock().await),
            None => None,
        };
        if let Some(log) = log
            .as_mut()
            .filter(|_| policy.usage.source == UsageSource::KubernetesMetrics)
        {
            cache.read_unproven(|cluster, _| log.sample(cluster, usage.pod_usage(), now))?;
            usage.set_series(log.series());
        }
        cache.absorb(usage);
        let mut planner = Self {
            loaded,
            cache,
            sources,
            queries: BTreeMap::new(),
        };
        if let Some(log) = log.as_mut().filter(|_| policy.source_of_series().is_some()) {
            let mut sources = planner.sources.clone();
            let pods = || Ok(planner.snapshot(&History::default())?);
            let series = log.catch_up(api, &policy, pods, now, &mut sources).await;
            planner.sources = sources;
            planner.cache.absorb(series);
        }
        let mut snapshot = planner.snapshot(&History::default())?;
        planner.queries = measure::queries(api, planner.policy(), &snapshot).await;
        snapshot.header.queries = planner.queries.clone();
        Ok((planner, snapshot))
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.loaded.policy
    }

    /// The longest that the plugins may take over one plan.
    pub fn time_limit(&self) -> Duration {
        self.policy()
            .slots
            .iter()
            .fold(Duration::ZERO, |sum, slot| {
                sum.saturating_add(slot.limits.time)
            })
    }

    /// With the pods restored that this cycle has evicted.
    pub fn snapshot(&self, history: &History) -> Result<Snapshot, Staleness> {
        self.cache.read_unproven(|store, mut header| {
            header.add_sources(&self.sources);
            header.captured = Some(self.policy().needs.clone());
            header.is_usage_for_observing = self.policy().reads_usage_only_to_observe();
            header.queries = self.queries.clone();
            Snapshot::with_pods_restored(store, header, history.evicted_in_this_cycle())
        })
    }

    pub fn plan(&self, snapshot: &Arc<Snapshot>, context: &Context) -> Plan {
        plan::plan(snapshot, self.policy(), context, &self.loaded.sandbox)
    }

    /// The cluster as it is now, ready to judge records.
    pub async fn recheck(self: &Arc<Self>, context: Context) -> Result<Recheck, Staleness> {
        let planner = self.clone();
        let build = move || {
            let snapshot = Arc::new(planner.snapshot(&context.history)?);
            Ok(Recheck::new(
                &snapshot,
                planner.policy(),
                &context,
                &planner.loaded.sandbox,
            ))
        };
        let built = tokio::task::spawn_blocking(build).await;
        built.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }
}
