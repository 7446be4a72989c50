//! Leader election on a Lease, by the rules that client-go follows, so that each excludes the other.
//!
//! A lease has run out when it has not changed for its own duration on the observer's clock; the
//! times in it are never compared with that clock. Every write names the version that it replaces.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Api, Clock, Failure,
    failure::{retry_while_throttled, within},
    request::{Endpoint, Request},
};

const RESIGN_TIMEOUT: Duration = Duration::from_secs(5);

/// Which Lease to hold, and at what pace.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The Lease's.
    pub namespace: String,
    /// The Lease's.
    pub name: String,
    /// Unique to this process.
    pub holder: String,
    /// How long the others wait after the last renewal.
    pub duration: Duration,
    /// How long this process acts after the last renewal. Shorter than `duration`.
    pub renew_deadline: Duration,
    /// Between attempts to take or renew it.
    pub retry_period: Duration,
}

/// A stretch in which nobody else has held the lease. What was decided in one is void in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term(u64);

#[derive(Clone, Copy)]
struct Grant {
    term: Term,
    until: Instant,
}

/// Tells whether this process leads.
#[derive(Clone)]
pub struct Leadership(watch::Receiver<Option<Grant>>);

impl Leadership {
    /// `None` unless it leads. Judged by the clock at this instant, so a process that was frozen knows at once.
    pub fn term(&self) -> Option<Term> {
        self.0
            .borrow()
            .filter(|grant| Instant::now() < grant.until)
            .map(|grant| grant.term)
    }
}

/// Bids for the lease and renews it, until it resigns or is dropped.
pub struct Election {
    /// The result so far.
    pub leadership: Leadership,
    stop: CancellationToken,
    task: JoinSet<()>,
}

impl Election {
    /// While `is_able` says no, the lease is given up and not asked for.
    pub fn start(
        api: &Api,
        settings: Settings,
        clock: Clock,
        is_able: impl Fn() -> bool + Send + 'static,
    ) -> Self {
        let (grant, leadership) = watch::channel(None);
        let stop = CancellationToken::new();
        let endpoint = Endpoint::new(
            "coordination.k8s.io/v1",
            "leases",
            Some(&settings.namespace),
        );
        let contender = Contender {
            api: api.clone(),
            endpoint,
            settings,
            clock,
            grant,
            term: Term(0),
            observed: None,
        };
        let mut task = JoinSet::new();
        task.spawn(contender.run(stop.clone(), is_able));
        Self {
            leadership: Leadership(leadership),
            stop,
            task,
        }
    }

    /// Gives the lease up, so that the next leader need not wait for it to run out.
    pub async fn resign(mut self) {
        self.stop.cancel();
        if timeout(RESIGN_TIMEOUT, self.task.join_next())
            .await
            .is_err()
        {
            tracing::warn!("could not release the lease in time; it will run out by itself");
        }
    }
}

/// Who holds a Lease, and when it was last renewed. `None` if nobody does.
pub async fn holder(
    api: &Api,
    namespace: &str,
    name: &str,
) -> Result<Option<(String, Option<jiff::Timestamp>)>, Failure> {
    let leases = Endpoint::new("coordination.k8s.io/v1", "leases", Some(namespace));
    let spec = api
        .read::<Lease>(leases.get(name)?)
        .await?
        .spec
        .unwrap_or_default();
    let holder = spec.holder_identity.filter(|holder| !holder.is_empty());
    Ok(holder.map(|holder| (holder, spec.renew_time.map(|time| time.0))))
}

struct Contender {
    api: Api,
    endpoint: Endpoint,
    settings: Settings,
    clock: Clock,
    grant: watch::Sender<Option<Grant>>,
    term: Term,
    /// The lease as last seen, and since when it has been like that.
    observed: Option<(LeaseSpec, Instant)>,
}

impl Contender {
    async fn run(mut self, stop: CancellationToken, is_able: impl Fn() -> bool) {
        let leadership = Leadership(self.grant.subscribe());
        let mut led = false;
        let mut last_failure = None;
        while !stop.is_cancelled() {
            let result = if is_able() {
                self.claim().await
            } else {
                self.release().await
            };
            if let Err(failure) = result
                && failure.code() != Some(409)
                && last_failure.replace(failure.clone()).as_ref() != Some(&failure)
            {
                tracing::warn!("cannot take or renew the lease: {failure}");
            }
            let leads = leadership.term().is_some();
            if leads && !led {
                tracing::info!("leading as {}", self.settings.holder);
            } else if led && !leads {
                tracing::warn!("lost the lease, and evicts nothing until it is regained");
            }
            led = leads;
            stop.run_until_cancelled(sleep(self.settings.retry_period))
                .await;
        }
        if let Err(failure) = self.release().await {
            tracing::warn!("could not release the lease: {failure}");
        }
    }

    /// Outside the rate limit: a burst of evictions must not cost the lease.
    async fn exchange(&self, request: Request) -> Result<Lease, Failure> {
        let limit = self.settings.renew_deadline / 2;
        let attempts = retry_while_throttled(
            || self.api.exchange(request.clone(), limit),
            Failure::retry_after,
        );
        let reply = within(limit, attempts).await??;
        serde_json::from_slice(&reply).map_err(Failure::unanswered)
    }

    async fn claim(&mut self) -> Result<(), Failure> {
        // Counted from before the request: the others may have seen the write that early.
        let until = Instant::now() + self.settings.renew_deadline;
        let mut lease = match self.exchange(self.endpoint.get(&self.settings.name)?).await {
            Err(failure) if failure.code() == Some(404) => Lease::default(),
            found => found?,
        };
        let spec = lease.spec.take().unwrap_or_default();
        let is_own = spec.holder_identity.as_ref() == Some(&self.settings.holder);
        if !is_own {
            self.grant.send_replace(None);
            self.term.0 += 1;
            if !self.is_vacant(&spec) {
                return Ok(());
            }
        }
        let now = Some(MicroTime(self.clock.now()));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.settings.holder.clone()),
            lease_duration_seconds: Some(self.settings.duration.as_secs_f64().ceil() as i32),
            acquire_time: if is_own {
                spec.acquire_time.clone()
            } else {
                now.clone()
            },
            renew_time: now,
            lease_transitions: Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add((!is_own).into())),
            ),
            ..spec
        });
        let request = match lease.metadata.name.replace(self.settings.name.clone()) {
            Some(name) => self.endpoint.replace(&name, &lease),
            None => self.endpoint.create(&lease),
        };
        self.exchange(request?).await?;
        self.grant.send_replace(Some(Grant {
            term: self.term,
            until,
        }));
        Ok(())
    }

    fn is_vacant(&mut self, spec: &LeaseSpec) -> bool {
        self.observed.take_if(|(seen, _)| seen != spec);
        let (_, unchanged_since) = self
            .observed
            .get_or_insert_with(|| (spec.clone(), Instant::now()));
        let valid_for = Duration::from_secs(
            spec.lease_duration_seconds
                .unwrap_or(0)
                .unsigned_abs()
                .into(),
        );
        spec.holder_identity.as_ref().is_none_or(String::is_empty)
            || unchanged_since.elapsed() >= valid_for
    }

    async fn release(&self) -> Result<(), Failure> {
        self.grant.send_replace(None);
        let mut lease = self
            .exchange(self.endpoint.get(&self.settings.name)?)
            .await?;
        if let Some(spec) = &mut lease.spec
            && spec.holder_identity.as_ref() == Some(&self.settings.holder)
        {
            spec.holder_identity = Some(String::new());
            spec.lease_duration_seconds = Some(1);
            spec.renew_time = Some(MicroTime(self.clock.now()));
            self.exchange(self.endpoint.replace(&self.settings.name, &lease)?)
                .await?;
        }
        Ok(())
    }
}
