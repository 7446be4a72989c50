//! The control loop: follow the policy, and start a cycle when one is due and may start.

use std::{sync::Arc, time::Duration};

use futures::future::select_all;
use reseat_cluster::{
    Writer,
    cache::{Cache, Staleness},
    lease::{Election, Leadership},
    resource::Status,
};
use reseat_engine::{
    base::problem::Problems, policy::operator::ManagementState, snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use crate::{
    Config, Dependencies, PolicyFollower,
    active_policy::{ActivePolicy, unmanaged_state},
    cycle::{CycleInputs, Cycles, NotRun},
    follower::{PolicyState, Reload},
    interruption::Interruption,
    reconciler::{Duty, Ending, Reconciler, Shared},
    registrar::Registrar,
    status,
    timetable::Timetable,
    webhooks::Served,
};

/// How often the policy and the lease are looked at.
const TICK: Duration = Duration::from_millis(500);
/// The least time between two looks, however busy the cache is.
const SHORTEST_TICK: Duration = Duration::from_millis(10);
/// After a cycle that could not start.
const RETRY: Duration = Duration::from_secs(10);
/// A single cycle gives up on an API server that has failed for this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// For pulling and compiling a policy's plugins, or writing statuses to a throttling server.
const SLOW_STEP: Duration = Duration::from_secs(15 * 60);

/// A Service takes a moment to stop sending calls to a pod that terminates, and each that fails lets an eviction through.
const STILL_CALLED_FOR: Duration = Duration::from_secs(5);

/// Why a single run has failed. A run that repeats ends only when it is stopped.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The policy is bad input.
    #[error(transparent)]
    Refused(Problems),
    /// The cache never became current.
    #[error("evicted nothing: {0}")]
    Unreachable(Staleness),
    /// The cycle did not start, ended early, or achieved nothing through a fault.
    #[error("{0}")]
    CycleFailed(String),
    /// It has panicked. This also ends a run that repeats.
    #[error("the reconciler has died; the next process takes over the open moves")]
    ReconcilerDied,
}

struct Controller {
    config: Config,
    dependencies: Dependencies,
    leadership: Option<Leadership>,
    policy: ActivePolicy,
    timetable: Timetable,
    cycles: Cycles,
    reconciler: Reconciler,
    registrar: Registrar,
}

/// Runs until the stop signal, or for one cycle if the config does not repeat.
///
/// Planning blocks the calling thread, so the runtime needs others for the watches and the lease.
pub async fn run(
    config: Config,
    follower: PolicyFollower,
    dependencies: Dependencies,
) -> Result<(), RunError> {
    let election = config.election.clone().map(|settings| {
        let health = dependencies.health.clone();
        Election::start(&dependencies.api, settings, dependencies.clock, move || {
            !health.is_stuck()
        })
    });
    let served = Arc::new(Served::new(&config, &dependencies));
    let shared = Arc::new(Shared::new(&config, &dependencies, served.clone()));
    let mut controller = Controller {
        leadership: election
            .as_ref()
            .map(|election| election.leadership.clone()),
        policy: ActivePolicy::new(follower, &config, &dependencies),
        timetable: Timetable::new(),
        cycles: Cycles::new(config.clone(), dependencies.clone(), shared.clone()),
        registrar: Registrar::new(&config, &dependencies, served, shared.clone()),
        reconciler: Reconciler::start(shared),
        config,
        dependencies,
    };
    controller.policy.adopt();
    let result = controller.work().await;
    let ending = controller.wind_up().await;
    let flushed = controller.reconciler.shared.reporter.flush();
    if ending == Ending::HandOver {
        // The drains wait for the next leader, so that comes before the events.
        let _ = timeout(TICK, flushed).await;
    } else {
        flushed.await;
    }
    if let Some(election) = election {
        election.resign().await;
    }
    if ending == Ending::HandOver {
        sleep(STILL_CALLED_FOR).await;
    }
    result
}

impl Controller {
    async fn work(&mut self) -> Result<(), RunError> {
        let Dependencies {
            api, health, stop, ..
        } = self.dependencies.clone();
        let mut last_unbroken = Instant::now();
        while !stop.is_cancelled() {
            health.beat(Duration::ZERO);
            if self.reconciler.has_died() {
                health.fail();
                return Err(RunError::ReconcilerDied);
            }
            self.follow_policy().await;
            let mut changes =
                Vec::from_iter(self.policy.caches().iter().map(|cache| cache.subscribe()));
            let writer = Writer::for_this_term(&api, self.leadership.as_ref(), &stop);
            health.metrics.leader.set(writer.is_some().into());
            let sync_state = health.check_caches();
            self.look_after_moves(writer.as_ref(), sync_state.is_ok())
                .await;
            let mut result = self.follow_cycle(writer.as_ref()).await;
            match (&sync_state, &writer) {
                _ if !self.config.repeats && result.is_some() => {}
                (Ok(()) | Err(Staleness::Unproven(_)), Some(writer)) => {
                    result = self.do_what_is_due(writer).await;
                    last_unbroken = Instant::now();
                }
                (Ok(()) | Err(Staleness::Listing(_)), _) => last_unbroken = Instant::now(),
                (Err(staleness), _)
                    if !self.config.repeats && last_unbroken.elapsed() > PATIENCE =>
                {
                    self.reconciler.shared.interrupt(staleness.clone().into());
                    let fault = self.cycles.end().await.and_then(|summary| summary.fault());
                    return Err(fault.map_or_else(
                        || RunError::Unreachable(staleness.clone()),
                        RunError::CycleFailed,
                    ));
                }
                (Err(_), _) => {}
            }
            if let Some(result) = result.filter(|_| !self.config.repeats && !stop.is_cancelled()) {
                return result;
            }
            health.beat(Duration::ZERO);
            let until_due = self
                .timetable
                .next_cycle
                .saturating_duration_since(Instant::now());
            let is_held_up = until_due.is_zero()
                && (sync_state.is_err() || writer.is_none() || self.cycles.is_open());
            let cache_changed = async {
                select_all(
                    changes
                        .iter_mut()
                        .map(|changes| Box::pin(changes.changed())),
                )
                .await
                .1
            };
            sleep(SHORTEST_TICK).await;
            tokio::select! {
                () = stop.cancelled() => {}
                () = self.reconciler.shared.changed.notified() => {}
                () = sleep(if is_held_up { TICK } else { until_due.min(TICK).saturating_sub(SHORTEST_TICK) }) => {}
                _ = cache_changed, if sync_state.is_err() => {}
            }
        }
        tracing::info!("stopping");
        Ok(())
    }

    /// Tells the reconciler what to work with, and keeps the webhooks as the policy needs them.
    async fn look_after_moves(&mut self, writer: Option<&Writer>, is_current: bool) {
        if self.config.dry_run {
            return;
        }
        let loaded = self.policy.armed();
        // A cache that is still being listed would show every pod as gone.
        if let Some(cache) = self
            .policy
            .feeds
            .cache
            .clone()
            .filter(|_| is_current || writer.is_none())
        {
            self.reconciler.assign(Duty {
                cache,
                writer: writer.cloned(),
                armed: loaded
                    .map(|loaded| Arc::new((loaded.clone(), self.policy.follower.version.clone()))),
            });
        }
        self.dependencies.health.beat(SLOW_STEP);
        let policy = loaded.map(|loaded| &*loaded.policy);
        let cache = self.policy.feeds.cache.clone();
        for error in self.registrar.keep(policy, cache, writer).await {
            self.cycles.warnings.warn_once(error);
        }
    }

    /// Leaves no move and no webhook behind, unless drains go on under the next leader.
    async fn wind_up(&mut self) -> Ending {
        let Dependencies {
            api, stop, health, ..
        } = &self.dependencies;
        health.beat(SLOW_STEP);
        let ending = self.registrar.begin_ending(self.leadership.is_some());
        self.reconciler.wind_up(ending).await;
        if let Some(writer) = Writer::for_this_term(api, self.leadership.as_ref(), stop)
            .filter(|_| !self.config.dry_run)
        {
            for error in self.registrar.end(&writer.winding_up(), ending).await {
                self.cycles.warnings.warn_once(error);
            }
        }
        self.cycles.end().await;
        ending
    }

    /// `None` unless the open cycle has just ended. The result is what a single run ends with.
    async fn follow_cycle(&mut self, writer: Option<&Writer>) -> Option<Result<(), RunError>> {
        let is_next_due = self.config.repeats
            && self.timetable.is_due(self.policy.feeds.cache.as_deref())
            && !(self.timetable.is_early() && self.reconciler.shared.has_queued());
        let summary = self.cycles.proceed(is_next_due).await?;
        let status = status::after_cycle(
            &summary,
            self.policy.armed().is_none(),
            self.dependencies.clock,
        );
        let has_same_policy = !matches!(summary.interruption, Some(Interruption::PolicyChanged));
        self.tell_active(writer.filter(|_| has_same_policy), &status)
            .await;
        Some(
            summary
                .fault()
                .map_or(Ok(()), |fault| Err(RunError::CycleFailed(fault))),
        )
    }

    async fn tell_active(&mut self, writer: Option<&Writer>, status: &Status) {
        self.dependencies.health.beat(SLOW_STEP);
        if let Some(writer) = writer.filter(|_| !self.config.dry_run)
            && let Err(unwritten) = status::tell_active(
                writer,
                self.dependencies.clock,
                &self.policy.follower.version,
                status,
            )
            .await
        {
            self.cycles.warnings.warn_once(unwritten);
        }
    }

    async fn follow_policy(&mut self) {
        let Some(reload) = self.policy.follower.due() else {
            return;
        };
        self.dependencies.health.beat(SLOW_STEP);
        if self
            .dependencies
            .stop
            .run_until_cancelled(self.policy.follower.follow())
            .await
            .is_none()
        {
            return;
        }
        if reload == Reload::Changed {
            self.reconciler
                .shared
                .interrupt(Interruption::PolicyChanged);
            self.policy.refusals.forget();
            self.cycles.warnings.forget();
        }
        if self.policy.follower.version.resources().is_some() {
            self.timetable.next_cycle = Instant::now();
        }
        self.policy.adopt();
    }

    /// `None` if nothing was. The result is what a single run ends with.
    async fn do_what_is_due(&mut self, writer: &Writer) -> Option<Result<(), RunError>> {
        let writer = if self.config.dry_run {
            None
        } else {
            Some(writer)
        };
        let Dependencies { clock, health, .. } = self.dependencies.clone();
        health.beat(SLOW_STEP);
        if let Some(writer) = writer
            && let Err(unwritten) =
                status::tell_others(writer, clock, &self.policy.follower.version).await
        {
            self.cycles.warnings.warn_once(unwritten);
        }
        if matches!(self.policy.follower.state, PolicyState::Unknown)
            || self.cycles.is_open()
            || !self.timetable.is_due(self.policy.feeds.cache.as_deref())
            || !self.reconciler.shared.hold_planned()
        {
            return None;
        }
        let is_early = self
            .timetable
            .begin_cycle(self.policy.feeds.cache.as_deref());
        if !is_early {
            self.timetable.next_cycle =
                Instant::now() + self.config.interval.unwrap_or(RETRY).min(RETRY);
        }
        let (status, result) = match (
            self.policy.follower.state.clone(),
            self.policy.feeds.cache.clone(),
        ) {
            (PolicyState::Loaded(loaded), Some(cache)) => {
                self.act_on(*loaded, cache, writer, is_early).await
            }
            (PolicyState::Refused(problems), _) => (
                Some(status::refused(&problems)),
                Some(Err(RunError::Refused(problems))),
            ),
            _ => {
                // The taints go with the resource, but are the operator's while it runs.
                let resources = self.policy.follower.version.resources();
                if resources.is_some_and(|resources| {
                    resources
                        .operator_deployment(&self.dependencies.own)
                        .is_none()
                }) {
                    self.clear_soft_taints(writer).await;
                }
                (None, Some(Ok(())))
            }
        };
        self.reconciler.shared.release_planned();
        if let Some(status) = status {
            self.tell_active(writer, &status).await;
        }
        if self.cycles.is_open() {
            return self.follow_cycle(writer).await;
        }
        result
    }

    /// There is no result if the cycle has to begin again.
    async fn act_on(
        &mut self,
        loaded: LoadedPolicy,
        cache: Arc<Cache>,
        writer: Option<&Writer>,
        is_early: bool,
    ) -> (Option<Status>, Option<Result<(), RunError>>) {
        if let Some(state) = unmanaged_state(&loaded.policy) {
            self.cycles
                .warnings
                .warn_once(format!("evicting nothing, as managementState is {state:?}"));
            if state == ManagementState::Removed {
                self.clear_soft_taints(writer).await;
            }
            return (Some(Status::default()), Some(Ok(())));
        }
        // After an overlong cycle the next starts at once, as upstream's does.
        let next_cycle = Instant::now()
            + self
                .config
                .interval
                .or(self.policy.follower.interval())
                .unwrap_or(RETRY);
        let only_predicts = self.policy.only_predicts(&loaded.policy);
        let inputs = CycleInputs {
            loaded,
            policy_version: &self.policy.follower.version,
            cache,
            feeds: &self.policy.feeds,
            writer: if only_predicts { None } else { writer },
            is_early,
        };
        match self
            .cycles
            .begin(inputs)
            .instrument(tracing::info_span!("cycle"))
            .await
        {
            Ok(()) => {
                self.dependencies.health.metrics.policy_valid.set(1);
                self.policy.refusals.forget();
                if !is_early {
                    self.timetable.next_cycle = next_cycle;
                }
                (None, Some(Ok(())))
            }
            Err(NotRun::Unproven) => {
                self.timetable.next_cycle = Instant::now();
                (None, None)
            }
            Err(NotRun::Refused(problems)) => {
                self.policy.log_refusal(&problems);
                (
                    Some(status::refused(&problems)),
                    Some(Err(RunError::Refused(problems))),
                )
            }
            Err(not_run) => {
                tracing::warn!("no cycle: {not_run}");
                (None, Some(Err(RunError::CycleFailed(not_run.to_string()))))
            }
        }
    }

    async fn clear_soft_taints(&mut self, writer: Option<&Writer>) {
        if let Some((writer, cache)) = writer.zip(self.policy.feeds.cache.as_ref())
            && let Ok(snapshot) = cache.read(Snapshot::new)
        {
            self.cycles.set_soft_taints(writer, None, &snapshot).await;
        }
    }
}
