//! One cycle: plan, hand the records over, plan again for what fell short, and sum up. Nothing here waits for a record.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{Failure, Halt, Writer, cache::Cache, taints};
use reseat_engine::{
    base::problem::Problems,
    gate::Context,
    plan::Plan,
    policy::operator::{Resource, soft_taints},
    record::LastCycle,
    snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    Config, Dependencies,
    failed_cycles::FailedCycles,
    feeds::Feeds,
    follower::PolicyVersion,
    interruption::Interruption,
    planner::Planner,
    reconciler::{Activity, Shared},
    summary::Summary,
    warnings::WarnOnce,
};

/// Plans in one cycle. Pods still being refused after the last are skipped in the next cycle too.
const MAX_ROUNDS: usize = 20;
/// For the requests before the first plan, and for the soft taints of a large cluster.
const REQUESTS_ALLOWANCE: Duration = Duration::from_secs(10 * 60);

/// Of the copy in the status, which shares a ConfigMap with the history.
const MAX_POLICY_BYTES: usize = 32 << 10;

/// Why a cycle did not start.
#[derive(Debug, thiserror::Error)]
pub enum NotRun {
    /// The policy does not suit the cluster as it is now.
    #[error(transparent)]
    Refused(Problems),
    #[error("cannot read the history: {0}")]
    HistoryUnread(Failure),
    #[error("{0:#}")]
    Unmeasured(anyhow::Error),
    /// The cache is being proven current, since there is something to do.
    #[error("the cache is not proven current")]
    Unproven,
    #[error(transparent)]
    Interrupted(#[from] Interruption),
}

/// What one cycle works with.
pub struct CycleInputs<'a> {
    pub loaded: LoadedPolicy,
    pub policy_version: &'a PolicyVersion,
    pub cache: Arc<Cache>,
    pub feeds: &'a Feeds,
    /// `None` in a dry run, by flag or by a resource's Predictive mode.
    pub writer: Option<&'a Writer>,
    /// Whether a change of the nodes has brought it about, and not the interval.
    pub is_early: bool,
}

/// A cycle that has planned, and not yet summed up.
struct Cycle {
    started: Instant,
    loaded: LoadedPolicy,
    planner: Arc<Planner>,
    writer: Option<Writer>,
    baseline: Arc<Snapshot>,
    /// `None` only while the next is made, so that its snapshot need not be in memory.
    plan: Option<Plan>,
    rounds: usize,
    plugin_failures: Vec<String>,
}

/// Runs cycles, one at a time.
pub struct Cycles {
    config: Config,
    dependencies: Dependencies,
    shared: Arc<Shared>,
    open: Option<Cycle>,
    failed_cycles: FailedCycles,
    pub warnings: WarnOnce,
}

fn announce(snapshot: &Snapshot, is_early: bool) {
    tracing::info!(
        nodes = snapshot.nodes.len(),
        pods = snapshot.pods.len(),
        early = is_early.then_some(true),
        "Cycle started"
    );
}

impl Cycles {
    pub fn new(config: Config, dependencies: Dependencies, shared: Arc<Shared>) -> Self {
        Self {
            failed_cycles: FailedCycles::new(&dependencies.api, config.failed_cycle_file.clone()),
            config,
            dependencies,
            shared,
            open: None,
            warnings: WarnOnce::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Makes the first plan. The planned records must be held meanwhile.
    pub async fn begin(&mut self, inputs: CycleInputs<'_>) -> Result<(), NotRun> {
        let started = Instant::now();
        let stop = self.dependencies.stop.clone();
        let prepared = stop.run_until_cancelled(self.prepare(&inputs)).await;
        let (planner, snapshot, context) =
            prepared.ok_or(Interruption::Halted(Halt::Stopping))??;
        let mut cycle = Cycle {
            started,
            loaded: inputs.loaded,
            planner: Arc::new(planner),
            writer: inputs.writer.cloned(),
            baseline: Arc::new(snapshot),
            plan: None,
            rounds: 0,
            plugin_failures: Vec::new(),
        };
        let baseline = cycle.baseline.clone();
        let keeping = self.failed_cycles.header(&self.shared, &baseline, &context);
        let plan = if baseline.header.is_unproven {
            let plan = self.make_plan(&mut cycle, &baseline, &context);
            if !self.shared.is_idle(&inputs.cache, &plan, &context) {
                inputs.cache.prove();
                return Err(NotRun::Unproven);
            }
            announce(&baseline, inputs.is_early);
            tracing::info!(
                "found nothing to do in the API server's cache, which was not proven current"
            );
            cycle.plan.insert(plan)
        } else {
            self.plan(&mut cycle, &baseline, &context).await
        };
        self.failed_cycles.keep_if_failed(plan, keeping);
        self.shared.reporter.metrics().runs(plan);
        self.shared
            .reporter
            .metrics()
            .pauses(plan, context.own.home());
        self.open = Some(cycle);
        Ok(())
    }

    async fn prepare(
        &mut self,
        inputs: &CycleInputs<'_>,
    ) -> Result<(Planner, Snapshot, Context), NotRun> {
        let Dependencies {
            api, health, clock, ..
        } = &self.dependencies;
        let policy = &inputs.loaded.policy;
        health.beat(REQUESTS_ALLOWANCE);
        self.shared.load().await.map_err(NotRun::HistoryUnread)?;
        self.shared.begin_cycle(inputs.is_early);
        let measured = Planner::measure(
            api,
            inputs.loaded.clone(),
            inputs.cache.clone(),
            inputs.feeds,
            clock.now().as_second(),
            self.shared.recall(policy).await,
        )
        .await;
        let (planner, snapshot) = measured.map_err(NotRun::Unmeasured)?;
        let context = self.shared.context(policy);
        if !snapshot.header.is_unproven {
            announce(&snapshot, inputs.is_early);
        }
        for warning in policy.check(&snapshot).map_err(NotRun::Refused)?.warnings {
            self.warnings.warn_once(warning);
        }
        if let Some((writer, resource)) = inputs.writer.zip(policy.resource.as_ref())
            && inputs.policy_version.check().is_ok()
        {
            self.set_soft_taints(writer, Some(resource), &snapshot)
                .await;
        }
        Ok((planner, snapshot, context))
    }

    fn make_plan(&self, cycle: &mut Cycle, snapshot: &Arc<Snapshot>, context: &Context) -> Plan {
        self.dependencies.health.beat(cycle.planner.time_limit());
        let plan = cycle.planner.plan(snapshot, context);
        cycle.rounds += 1;
        for failure in plan.failures().iter().map(ToString::to_string) {
            if !cycle.plugin_failures.contains(&failure) {
                cycle.plugin_failures.push(failure);
            }
        }
        plan
    }

    /// Makes a plan, and hands it over.
    async fn plan<'a>(
        &self,
        cycle: &'a mut Cycle,
        snapshot: &Arc<Snapshot>,
        context: &Context,
    ) -> &'a Plan {
        let plan = self.make_plan(cycle, snapshot, context);
        let reporter = &self.shared.reporter;
        if let Some(writer) = &cycle.writer {
            {
                let state = &mut *self.shared.state.lock();
                plan.update_stores(&mut state.plugin_stores);
                plan.note_savings(&mut state.savings);
                reporter.metrics().savings.set(&state.savings.saved(None));
            }
            self.shared
                .submit(&plan, &context.history, cycle.planner.clone())
                .await;
            for backoff in &plan.new_backoffs {
                reporter.backed_off(
                    writer,
                    backoff,
                    snapshot.pods_in(&backoff.workload.namespace),
                );
            }
        } else {
            for eviction in &plan.evictions {
                reporter.would_evict(&plan.eviction(eviction));
            }
        }
        cycle.plan.insert(plan)
    }

    /// Plans again if that is worth it, or sums the cycle up if it is over. Open moves and groups go on
    /// without a cycle, so it does not wait for them once the next is due.
    pub async fn proceed(&mut self, is_next_due: bool) -> Option<Summary> {
        let mut cycle = self.open.take()?;
        let activity = self.shared.activity();
        let (interruption, fell_short) = {
            let progress = self.shared.progress();
            (progress.summary.interruption.clone(), progress.fell_short)
        };
        let is_over = match activity {
            _ if cycle.writer.is_none() => true,
            Activity::Sending => false,
            Activity::Waiting => is_next_due || interruption.is_some_and(|why| why.is_fault()),
            Activity::Idle if fell_short && interruption.is_none() && cycle.rounds < MAX_ROUNDS => {
                self.plan_again(&mut cycle).await;
                false
            }
            Activity::Idle => true,
        };
        self.open = Some(cycle);
        if is_over { self.end().await } else { None }
    }

    async fn plan_again(&self, cycle: &mut Cycle) {
        let context = Context {
            baseline: Some(cycle.baseline.clone()),
            ..self.shared.context(cycle.planner.policy())
        };
        match cycle.planner.snapshot(&context.history) {
            Ok(snapshot) => {
                cycle.plan = None;
                self.plan(cycle, &Arc::new(snapshot), &context).await;
            }
            Err(staleness) => self.shared.interrupt(staleness.into()),
        }
    }

    /// Sums the open cycle up, whatever is left of it.
    pub async fn end(&mut self) -> Option<Summary> {
        let mut cycle = self.open.take()?;
        let plan = cycle.plan.take()?;
        let mut summary = {
            let mut progress = self.shared.progress();
            if cycle.rounds < MAX_ROUNDS {
                progress.api_refusals.clear();
            }
            std::mem::take(&mut progress.summary)
        };
        self.dependencies.health.beat(REQUESTS_ALLOWANCE);
        let kept = self.failed_cycles.finish();
        self.dependencies.stop.run_until_cancelled(kept).await;
        summary.refused = plan.refused.len();
        summary.plugin_failures = cycle.plugin_failures;
        match &cycle.writer {
            Some(writer) if !self.dependencies.stop.is_cancelled() => {
                self.dependencies.health.beat(REQUESTS_ALLOWANCE);
                self.note(self.last_cycle(&cycle.loaded, &summary));
                let unwritten = self.shared.save(writer).await;
                summary.interruption = summary.interruption.or(unwritten);
            }
            Some(_) => {}
            None => (summary.evicted, summary.interruption) = (plan.evictions.len(), None),
        }
        if let Some(why) = &summary.interruption {
            tracing::warn!("ending the cycle early: {why}");
        }
        let was_good = summary.interruption.is_none() && summary.fault().is_none();
        let reporter = &self.shared.reporter;
        reporter.metrics().cycle(
            cycle.started.elapsed(),
            was_good.then(|| self.dependencies.clock.now()),
        );
        reporter.cycle_end(cycle.writer.as_ref(), &plan, &summary);
        Some(summary)
    }

    /// Keeps how a cycle ended for `reseat status`, unless that is no news and so not worth a write.
    fn note(&self, cycle: LastCycle) {
        let known = &mut self.shared.state.lock().last_cycle;
        if !known.as_ref().is_some_and(|earlier| cycle.repeats(earlier)) {
            *known = Some(cycle);
        }
    }

    fn last_cycle(&self, loaded: &LoadedPolicy, summary: &Summary) -> LastCycle {
        let mut policy = loaded.policy.as_written.clone();
        if let Some(top) = policy.as_object_mut() {
            top.remove("metadata");
        }
        let fits = policy.to_string().len() <= MAX_POLICY_BYTES;
        LastCycle {
            version: LastCycle::VERSION,
            time: self.dependencies.clock.whole_second(),
            instance: self
                .dependencies
                .own
                .pod_names
                .first()
                .cloned()
                .unwrap_or_default(),
            lease: self
                .config
                .election
                .as_ref()
                .map(|lease| format!("{}/{}", lease.namespace, lease.name)),
            evicted: summary.evicted + summary.in_background,
            refused: summary.refused,
            errors: summary.errors,
            fault: summary.fault(),
            plugins: loaded.digests(),
            policy: if fits { policy } else { Value::Null },
        }
    }

    /// Without a KubeVirt resource, this removes the soft taints.
    pub async fn set_soft_taints(
        &mut self,
        writer: &Writer,
        resource: Option<&Resource>,
        snapshot: &Snapshot,
    ) {
        self.dependencies.health.beat(REQUESTS_ALLOWANCE);
        match soft_taints::changes(resource, snapshot) {
            Ok(changes) => {
                if let Err(unwritten) = taints::apply(writer, snapshot, &changes).await {
                    self.warnings.warn_once(unwritten);
                }
            }
            Err(why) => self
                .warnings
                .warn_once(format!("the soft taints stay as they are: {why}")),
        }
    }
}
