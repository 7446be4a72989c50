//! Decides for one cycle: takes snapshots of the cache, and plans on them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reseat_cluster::{
    Api,
    cache::{Cache, Staleness},
    measure,
    smoothing::Smoother,
};
use reseat_engine::{
    gate::{Context, Progress},
    plan::{self, Plan, Recheck},
    policy::Policy,
    snapshot::{QueryAnswer, Snapshot, Store},
};
use reseat_plugins::LoadedPolicy;

use crate::interruption::Interruption;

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
        let mut snapshot = planner.snapshot(None)?;
        planner.queries = measure::queries(api, planner.policy(), &snapshot).await;
        snapshot.header.queries = planner.queries.clone();
        Ok((planner, snapshot))
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.loaded.policy
    }

    pub fn check_cache(&self) -> Result<(), Staleness> {
        self.cache.check()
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

    pub fn snapshot(&self, progress: Option<&Progress>) -> Result<Snapshot, Staleness> {
        let sent = progress.into_iter().flat_map(|progress| &progress.sent);
        self.cache.read(|store, mut header| {
            header.unreadable.extend(self.unmeasured.clone());
            header.captured = Some(self.policy().needs.clone());
            header.queries = self.queries.clone();
            Snapshot::with_pods_restored(store, header, sent.map(|sent| &sent.pod))
        })
    }

    pub fn plan(&self, snapshot: &Arc<Snapshot>, context: &Context) -> Plan {
        plan::plan(snapshot, self.policy(), context, &self.loaded.sandbox)
    }

    /// Reads the objects, current or not.
    pub fn peek<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        self.cache.peek(read)
    }

    /// The cluster as it is now, ready to judge the evictions of a plan made on `planned_on`, or open moves.
    pub async fn recheck(
        self: &Arc<Self>,
        planned_on: Option<Arc<Snapshot>>,
        context: Context,
    ) -> Result<Recheck, Interruption> {
        let planner = self.clone();
        let build = move || {
            let snapshot = Arc::new(planner.snapshot(context.progress.as_ref())?);
            let planned_on = planned_on.as_ref().unwrap_or(&snapshot);
            Ok(Recheck::new(
                planned_on,
                &snapshot,
                planner.policy(),
                &context,
                &planner.loaded.sandbox,
            ))
        };
        tokio::task::spawn_blocking(build)
            .await
            .map_err(|_| Interruption::ExecutorFailed)?
    }
}
