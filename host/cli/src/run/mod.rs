//! `reseat run`: the only command that writes to a cluster.
//!
//! One loop follows the policy and starts a cycle when one is due, the caches are current and this
//! process leads. The same conditions are checked again before each eviction.

mod cycle;
mod departures;
mod flags;
mod metrics;
mod server;
mod source;
mod status;
mod tls;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use cycle::NotRun;
pub use flags::{Flags, LogFormat, bad_flag};
use reseat_cluster::{
    Api,
    cache::Cache,
    events::Events,
    history::Keeper,
    lease::{Election, Leadership},
    resource::{Resources, Status},
    smoothing::Smoother,
    sources,
};
use reseat_engine::{
    gate::Identity,
    object::{Key, Reduced},
    policy::{
        Policy,
        operator::{ManagementState, Mode, SCHEDULER},
    },
    problem::Problems,
    snapshot::Snapshot,
    text::{Text, printable},
};
use server::Health;
use source::{Revision, Source};
use tls::Tls;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    Outcome, input,
    load::{Loaded, Loader},
    telemetry,
};

/// How often the policy and the conditions for a cycle are looked at; more often while a cycle waits.
const TICK: Duration = Duration::from_millis(500);
const WAITING_TICK: Duration = Duration::from_millis(50);
/// After a cycle that could not start, or a policy whose plugins would not load.
const RETRY: Duration = Duration::from_secs(10);
/// A single cycle gives up on an API server that has failed for this long.
const PATIENCE: Duration = Duration::from_secs(30);

struct Daemon {
    flags: Flags,
    api: Api,
    own: Identity,
    loader: Loader,
    source: Source,
    in_background: bool,
    health: Arc<Health>,
    tls: Option<Arc<Tls>>,
    leadership: Option<Leadership>,
    stop: CancellationToken,
    keeper: Keeper,
    events: Events,
    departures: departures::Departures,
    still_refused: Vec<(Key, Text)>,
    warned: BTreeSet<String>,
    /// What `policy` was loaded from, and when.
    revision: Option<Revision>,
    loaded_at: Instant,
    /// `None` while there is nothing to do.
    policy: Option<Result<Loaded, Problems>>,
    cache: Option<Arc<Cache>>,
    /// While the policy needs measured usage.
    smoother: Option<Smoother>,
    /// The Scheduler object at the last cycle. A change is acted on at once.
    scheduler: Option<Reduced>,
    next_cycle: Instant,
}

pub async fn run(flags: Flags) -> Result<Outcome> {
    let _telemetry = telemetry::start(&flags)?;
    let stop = stop_on_signal()?;
    flags.warn_of_go_flags();
    let in_background = flags.evicts_in_background()?;
    let serves = flags.serving.secure_port != 0;
    let tls = serves
        .then(|| Tls::new(&flags.serving).map(Arc::new))
        .transpose()
        .map_err(|error| bad_flag("TLS", format!("{error:#}")))?;
    let loader = Loader::new(&flags.plugins, Some(flags.connection()))?;
    // A file that is bad from the start is bad input; later it only stops evictions.
    let (mut revision, mut policy) = (None, None);
    if let Some(file) = flags.policy_config_file.clone().map(Source::File) {
        policy = file.load(revision.insert(file.revision(&Identity::default())), &loader).await.transpose()?;
    }
    let repeats = flags.policy_config_file.is_none() && flags.descheduling_interval.is_none()
        || !interval(&flags, policy.as_ref()).is_zero();
    let api = Api::connect(&flags.connection()).await?;
    let own = input::identity(&api, &flags.cluster);
    let instance = own.pod_names.first().cloned().unwrap_or_default();
    let lease = flags
        .lease(&format!("{instance}_{:x}-{:x}", jiff::Timestamp::now().as_nanosecond(), std::process::id()), repeats)?;
    let health = Arc::new(Health::default());
    tls.iter().try_for_each(|tls| server::start(&flags.serving, tls.clone(), health.clone()))?;
    let election = lease.map(|settings| Election::start(&api, settings));
    let source = match flags.policy_config_file.clone() {
        Some(path) => Source::File(path),
        None => Source::Cluster(Resources::watch(&api, flags.resource_namespace.as_deref().unwrap_or(own.home()))),
    };
    let mut daemon = Daemon {
        keeper: Keeper::new(&api, own.home(), &flags.cluster.history_name),
        events: Events::new(&api, &instance),
        leadership: election.as_ref().map(|election| election.leadership.clone()),
        departures: Default::default(),
        still_refused: Vec::new(),
        warned: BTreeSet::new(),
        loaded_at: Instant::now(),
        policy: None,
        cache: None,
        smoother: None,
        scheduler: None,
        next_cycle: Instant::now(),
        flags,
        api,
        own,
        loader,
        source,
        in_background,
        health,
        tls,
        stop,
        revision,
    };
    daemon.adopt(policy.map(Ok));
    let outcome = daemon.work(repeats).await;
    if let Some(election) = election {
        election.resign().await;
    }
    outcome
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

fn interval(flags: &Flags, loaded: Option<&Loaded>) -> Duration {
    flags
        .descheduling_interval
        .or(loaded.and_then(|loaded| Some(loaded.policy.resource.as_ref()?.interval())))
        .unwrap_or_default()
}

impl Daemon {
    async fn work(&mut self, repeats: bool) -> Result<Outcome> {
        let mut last_unbroken = Instant::now();
        while !self.stop.is_cancelled() {
            self.follow_policy().await;
            let (stale, leads) = (self.health.staleness(), self.leads());
            self.health.metrics.leader.set(leads.into());
            if stale.is_none() && leads {
                self.tell_others().await;
                if let Some(result) = self.act().await.filter(|_| !repeats) {
                    return result;
                }
            }
            if !self.caches().iter().any(|cache| cache.is_broken()) {
                last_unbroken = Instant::now();
            } else if !repeats && last_unbroken.elapsed() > PATIENCE {
                bail!("evicted nothing: {}", stale.unwrap_or_default());
            }
            let until_due = self.next_cycle.saturating_duration_since(Instant::now());
            self.stop.run_until_cancelled(tokio::time::sleep(until_due.clamp(WAITING_TICK, TICK))).await;
        }
        tracing::info!("stopping");
        Ok(Outcome::Done)
    }

    fn caches(&self) -> Vec<Arc<Cache>> {
        self.source.resources().map(|resources| resources.cache.clone()).into_iter().chain(self.cache.clone()).collect()
    }

    async fn follow_policy(&mut self) {
        if self.source.resources().is_some_and(|resources| resources.cache.health().1.is_some()) {
            return;
        }
        let revision = self.source.revision(&self.own);
        let is_new = self.revision.as_ref() != Some(&revision);
        // A registry may have come back.
        if is_new || (matches!(self.policy, Some(Err(_))) && self.loaded_at.elapsed() > RETRY) {
            let Some(policy) = self.stop.run_until_cancelled(self.source.load(&revision, &self.loader)).await else {
                return;
            };
            if is_new {
                self.warned.clear();
            }
            if self.source.resources().is_some() {
                self.next_cycle = Instant::now();
            }
            (self.revision, self.loaded_at) = (Some(revision), Instant::now());
            self.adopt(policy);
        }
    }

    fn adopt(&mut self, policy: Option<Result<Loaded, Problems>>) {
        self.policy = policy.map(|loaded| {
            let loaded = loaded?;
            let profile = loaded.policy.resource.as_ref().map(|resource| resource.tls_profile()).unwrap_or_default();
            let adopted = self.tls.iter().try_for_each(|tls| tls.adopt(profile.clone()));
            adopted
                .map(|()| loaded)
                .map_err(|error| Problems::one("", "spec.observedConfig.servingInfo", format!("{error:#}"), ""))
        });
        self.health.metrics.policy_valid.set((!matches!(self.policy, Some(Err(_)))).into());
        match (self.policy.clone(), self.revision.clone()) {
            (Some(Ok(Loaded { policy, .. })), _) => {
                telemetry::set_verbosity(
                    policy.resource.as_ref().map_or(0, |resource| resource.verbosity()).max(self.flags.verbosity),
                );
                self.health.metrics.dry_run.set((!self.writes(&policy)).into());
                tracing::info!("policy loaded");
                policy.problems.log_warnings();
                let earlier = self.smoother.take();
                self.smoother =
                    policy.needs.measured_usage.then(|| earlier.unwrap_or_else(|| Smoother::start(&self.api)));
                let sources = sources::watched(Some(&policy));
                if self
                    .cache
                    .as_ref()
                    .is_none_or(|cache| cache.sources != sources || !cache.needs.keep_the_same(&policy.needs))
                {
                    self.cache = Some(Arc::new(Cache::start(&self.api, sources, policy.needs.clone())));
                }
            }
            (Some(Err(problems)), _) => self.refuse(&problems),
            (None, Some(Revision::Standby(why))) => tracing::info!("{}", printable(&why)),
            (None, _) => {}
        }
        self.health.watch(self.caches());
    }

    fn refuse(&mut self, problems: &Problems) {
        self.health.metrics.policy_valid.set(0);
        for line in problems.to_string().lines().filter(|line| self.warned.insert((*line).to_owned())) {
            tracing::error!("evicting nothing until the policy is mended: {line}");
        }
    }

    /// Does whatever is due. The result is what a single run ends with.
    async fn act(&mut self) -> Option<Result<Outcome>> {
        let scheduler = self.cache.as_ref().and_then(|cache| {
            cache.with_store(|store| store.get(&SCHEDULER.kind(), &Key::new("", SCHEDULER.name)).cloned())
        });
        if std::mem::replace(&mut self.scheduler, scheduler.clone()) == scheduler && Instant::now() < self.next_cycle {
            return None;
        }
        let started = Instant::now();
        self.next_cycle = started + self.flags.descheduling_interval.unwrap_or(RETRY).min(RETRY);
        let (loaded, cache) = match (self.policy.clone(), self.cache.clone()) {
            (Some(Ok(loaded)), Some(cache)) => (loaded, cache),
            (Some(Err(problems)), _) => {
                self.tell_active(&status::refused(&problems)).await;
                return Some(Err(problems.into()));
            }
            _ => {
                // The taints go with the resource, but are the operator's while it runs.
                if self.source.resources().is_some_and(|resources| resources.operator_deployment(&self.own).is_none()) {
                    self.clear_taints().await;
                }
                return Some(Ok(Outcome::Done));
            }
        };
        let state = loaded.policy.resource.as_ref().map(|resource| resource.management_state());
        if let Some(state @ (ManagementState::Unmanaged | ManagementState::Removed)) = state {
            self.warn_once(format!("evicting nothing, as managementState is {state:?}"));
            if state == ManagementState::Removed {
                self.clear_taints().await;
            }
            self.tell_active(&Status::default()).await;
            return Some(Ok(Outcome::Done));
        }
        Some(match self.cycle(&loaded, &cache).instrument(tracing::info_span!("cycle")).await {
            Ok(summary) => {
                self.health.metrics.policy_valid.set(1);
                self.warned.retain(|warning| !warning.contains(reseat_engine::policy::operator::SCHEDULER_CONFLICT));
                let wait = interval(&self.flags, Some(&loaded));
                // After an overlong cycle the next starts at once, as upstream's does.
                self.next_cycle = started + if wait.is_zero() { RETRY } else { wait };
                self.tell_active(&status::after_cycle(&summary, !self.writes(&loaded.policy))).await;
                Ok(Outcome::failed_if(!summary.failures.is_empty() && !self.stop.is_cancelled()))
            }
            Err(NotRun::Refused(problems)) => {
                self.refuse(&problems);
                self.tell_active(&status::refused(&problems)).await;
                Err(problems.into())
            }
            Err(NotRun::Unavailable(error)) => {
                tracing::warn!("no cycle: {error:#}");
                Err(error)
            }
        })
    }

    async fn clear_taints(&mut self) {
        if let Some(cache) = self.cache.clone().filter(|_| !self.flags.dry_run) {
            self.taint(None, &cache.with_store(|store| Snapshot::new(store, Default::default()))).await;
        }
    }

    /// False in a dry run, by flag or by a resource's Predictive mode.
    fn writes(&self, policy: &Policy) -> bool {
        !self.flags.dry_run && policy.resource.as_ref().is_none_or(|resource| resource.mode() == Mode::Automatic)
    }

    /// Why nothing more may be written in this cycle. The lease comes last, nearest to the request.
    fn interruption(&self) -> Option<String> {
        (self.revision != Some(self.source.revision(&self.own)))
            .then(|| "the policy has changed".into())
            .or_else(|| self.health.staleness())
            .or_else(|| self.stop.is_cancelled().then(|| "asked to stop".into()))
            .or_else(|| (!self.leads()).then(|| "the lease is lost".into()))
    }

    /// Without the lease nothing is written: no eviction, and no event, history or status either.
    fn leads(&self) -> bool {
        self.leadership.as_ref().is_none_or(Leadership::is_held)
    }

    fn warn_once(&mut self, warning: String) {
        const MAX_REMEMBERED: usize = 1000;
        if self.warned.len() > MAX_REMEMBERED {
            self.warned.clear();
        }
        if self.warned.insert(warning.clone()) {
            tracing::warn!("{}", printable(&warning));
        }
    }
}
