//! One cycle: plan, have the plan carried out, and plan again for what fell short.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use reseat_cluster::{
    Failure, Writer, cache::Cache, events::Events, evict::Reply, journal::Journal,
    smoothing::Smoother, taints,
};
use reseat_engine::{
    base::{problem::Problems, text::Text},
    gate::Context,
    object::Key,
    plan::Plan,
    policy::operator::{Resource, soft_taints},
    record::LastCycle,
    snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    Config, Surroundings,
    executor::{Assignment, Desk, Executor},
    follower::PolicyVersion,
    interruption::Interruption,
    migrations::Migrations,
    planner::Planner,
    reporter::Reporter,
    steering::Steering,
    summary::Summary,
    warnings::Said,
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
    #[error(transparent)]
    Interrupted(#[from] Interruption),
}

/// What one cycle works with.
pub struct CycleInputs<'a> {
    pub loaded: LoadedPolicy,
    pub policy_version: &'a PolicyVersion,
    pub cache: Arc<Cache>,
    pub smoother: Option<&'a Smoother>,
    /// `None` in a dry run, by flag or by a resource's Predictive mode.
    pub writer: Option<&'a Writer>,
    /// When the next one is due, if there is one.
    pub until: Option<Instant>,
}

/// Runs cycles, and has what one of them leaves to the next.
pub struct Cycles {
    config: Config,
    surroundings: Surroundings,
    pub executor: Executor,
    pub steering: Arc<Steering>,
    reporter: Arc<Reporter>,
    migrations: Migrations,
    still_refused: HashMap<Key, Text>,
    pub warnings: Said,
}

impl Cycles {
    pub fn new(config: Config, surroundings: Surroundings) -> Self {
        let Surroundings {
            api,
            own,
            clock,
            health,
            ..
        } = &surroundings;
        let instance = own.pod_names.first().map_or("", String::as_str);
        let reporter = Arc::new(Reporter::new(Events::new(*clock, instance), health.clone()));
        let journal = Journal::new(api, own.home(), &config.history_name);
        Self {
            executor: Executor::start(
                Desk {
                    journal,
                    reporter: reporter.clone(),
                    health: health.clone(),
                    clock: *clock,
                },
                &surroundings,
            ),
            steering: Arc::new(Steering::new(&config, &surroundings)),
            reporter,
            migrations: Migrations::default(),
            still_refused: HashMap::default(),
            warnings: Said::default(),
            config,
            surroundings,
        }
    }

    pub async fn run(&mut self, inputs: CycleInputs<'_>) -> Result<Summary, NotRun> {
        let started = Instant::now();
        let stop = self.surroundings.stop.clone();
        let prepared = stop.run_until_cancelled(self.prepare(&inputs)).await;
        let (planner, snapshot, context) =
            prepared.ok_or(Interruption::Halted(reseat_cluster::Halt::Stopping))??;
        let mut summary = Summary::default();
        let first = self.plan(&planner, snapshot, &context, &mut summary);
        self.reporter.metrics().runs(&first);
        self.reporter.metrics().pauses(&first, context.own.home());
        let mut last = first.clone();
        if let Some(writer) = inputs.writer {
            let assignment = Assignment {
                plan: first.clone(),
                context,
                planner,
                policy_version: inputs.policy_version.clone(),
                writer: writer.clone(),
                eviction_timeout: self.config.eviction_timeout,
                steering: self.steering.clone(),
                until: inputs.until,
            };
            summary.interruption = self
                .carry_out(assignment, &mut last, &mut summary)
                .await
                .err();
            if let Some(why) = &summary.interruption {
                tracing::warn!("ending the cycle early: {why}");
            }
            self.reporter.holds(writer, &first).await;
        } else {
            for eviction in &first.evictions {
                self.reporter.would_evict(&first.eviction(eviction));
            }
            summary.evicted = first.evictions.len();
        }
        summary.refused = last.refused.len();
        let was_good = summary.interruption.is_none() && summary.fault().is_none();
        self.reporter.metrics().cycle(
            started.elapsed(),
            was_good.then(|| self.surroundings.clock.now()),
        );
        self.reporter
            .cycle_end(inputs.writer, &last, &summary)
            .await;
        if let Some(writer) = inputs.writer {
            self.surroundings.health.beat(REQUESTS_ALLOWANCE);
            let record = self.last_cycle(&inputs.loaded, &summary);
            self.executor.note_cycle(writer.clone(), record).await?;
        }
        Ok(summary)
    }

    fn last_cycle(&self, loaded: &LoadedPolicy, summary: &Summary) -> LastCycle {
        let mut policy = loaded.policy.as_written.clone();
        if let Some(top) = policy.as_object_mut() {
            top.remove("metadata");
        }
        let fits = policy.to_string().len() <= MAX_POLICY_BYTES;
        LastCycle {
            version: LastCycle::VERSION,
            time: self.surroundings.clock.whole_second(),
            instance: self
                .surroundings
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

    async fn prepare(
        &mut self,
        inputs: &CycleInputs<'_>,
    ) -> Result<(Arc<Planner>, Snapshot, Context), NotRun> {
        let Surroundings { api, health, .. } = &self.surroundings;
        let policy = &inputs.loaded.policy;
        health.beat(REQUESTS_ALLOWANCE);
        let history = self
            .executor
            .recall()
            .await?
            .map_err(NotRun::HistoryUnread)?;
        let measured = Planner::measure(
            api,
            inputs.loaded.clone(),
            inputs.cache.clone(),
            inputs.smoother,
        )
        .await;
        let (planner, snapshot) = measured.map_err(NotRun::Unmeasured)?;
        tracing::info!(
            nodes = snapshot.nodes.len(),
            pods = snapshot.pods.len(),
            "Cycle started"
        );
        for warning in policy.check(&snapshot).map_err(NotRun::Refused)?.warnings {
            self.warnings.warn_once(warning);
        }
        if let Some((writer, resource)) = inputs.writer.zip(policy.resource.as_ref())
            && inputs.policy_version.check().is_ok()
        {
            self.set_soft_taints(writer, Some(resource), &snapshot)
                .await;
        }
        let context = Context {
            now: self.surroundings.clock.whole_second(),
            own: self.surroundings.own.clone(),
            history,
            in_background: self.config.in_background
                || policy
                    .resource
                    .as_ref()
                    .is_some_and(Resource::evicts_in_background),
            migrating: self.migrations.settle(&snapshot, self.reporter.metrics()),
            api_refusals: std::mem::take(&mut self.still_refused),
            ..Context::default()
        };
        Ok((Arc::new(planner), snapshot, context))
    }

    fn plan(
        &self,
        planner: &Planner,
        snapshot: Snapshot,
        context: &Context,
        summary: &mut Summary,
    ) -> Arc<Plan> {
        self.surroundings.health.beat(planner.time_limit());
        let plan = planner.plan(&Arc::new(snapshot), context);
        for failure in plan.failures().iter().map(ToString::to_string) {
            if !summary.plugin_failures.contains(&failure) {
                summary.plugin_failures.push(failure);
            }
        }
        Arc::new(plan)
    }

    /// `last` follows the plans as they are made.
    async fn carry_out(
        &mut self,
        mut assignment: Assignment,
        last: &mut Arc<Plan>,
        summary: &mut Summary,
    ) -> Result<(), Interruption> {
        let first = assignment.plan.clone();
        for round in 1.. {
            let report = self.executor.execute(assignment.clone()).await?;
            for (position, reply) in &report.replies {
                summary.count(reply);
                if *reply == Reply::Migrating {
                    let eviction = &last.evictions[*position];
                    self.migrations.add(
                        last.snapshot.pods[eviction.pod].clone(),
                        (&last.eviction(eviction)).into(),
                    );
                }
            }
            for reply in &report.finished {
                summary.count(reply);
            }
            if let Some(interruption) = report.interruption {
                return Err(interruption);
            }
            if !report.fell_short {
                break;
            }
            if round == MAX_ROUNDS {
                self.still_refused = report.context.api_refusals;
                break;
            }
            assignment.context = Context {
                now: self.surroundings.clock.whole_second(),
                ..report.context
            };
            let snapshot = assignment
                .planner
                .snapshot(assignment.context.progress.as_ref())?;
            // A later plan's snapshot need not be in memory while the next is made.
            (assignment.plan, *last) = (first.clone(), first.clone());
            assignment.plan =
                self.plan(&assignment.planner, snapshot, &assignment.context, summary);
            *last = assignment.plan.clone();
        }
        Ok(())
    }

    /// Without a KubeVirt resource, this removes the soft taints.
    pub async fn set_soft_taints(
        &mut self,
        writer: &Writer,
        resource: Option<&Resource>,
        snapshot: &Snapshot,
    ) {
        self.surroundings.health.beat(REQUESTS_ALLOWANCE);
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
