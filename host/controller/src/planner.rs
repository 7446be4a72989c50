//! Decides for one cycle: takes snapshots of the cache, and plans on them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reseat_cluster::{
    Api,
    cache::{Cache, Staleness},
    measure,
    smoothing::Smoother,
};
use reseat_engine::{
    gate::Context,
    plan::{self, Plan, Recheck},
    policy::Policy,
    record::History,
    snapshot::{QueryAnswer, Snapshot},
};
use reseat_plugins::LoadedPolicy;

/// One policy and one reading of the measured load, with the cache as it is at each call.
pub struct Planner {
    loaded: LoadedPolicy,
    cache: Arc<Cache>,
    /// Why a kind of measured usage could not be read.
    unmeasured: BTreeMap<String, String>,
    queries: BTreeMap<String, QueryAnswer>,
}

impl Planner {
    /// Reads what cannot be watched, and takes the cycle's first snapshot.
    pub async fn measure(
        api: &Api,
        loaded: LoadedPolicy,
        cache: Arc<Cache>,
        smoother: Option<&Smoother>,
    ) -> anyhow::Result<(Self, Snapshot)> {
        let (mut usage, unmeasured) = measure::usage(api, &loaded.policy.needs).await?;
        if let Some(smoother) = smoother {
            smoother.smooth(&mut usage);
        }
        cache.absorb(usage);
        let mut planner = Self {
            loaded,
            cache,
            unmeasured,
            queries: BTreeMap::new(),
        };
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
        self.cache.read(|store, mut header| {
            header.unreadable.extend(self.unmeasured.clone());
            header.captured = Some(self.policy().needs.clone());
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
