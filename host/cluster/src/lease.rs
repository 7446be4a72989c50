//! Leader election on a Lease, by the rules that client-go follows, so that each excludes the other.
//!
//! A lease has run out when it has not changed for its own duration on the observer's clock; the
//! times in it are never compared with that clock. Every write names the version that it replaces.

use std::time::{Duration, Instant};

use http::Method;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{Api, Failure, api::segment};

#[derive(Clone, Debug)]
pub struct Settings {
    pub namespace: String,
    pub name: String,
    pub holder: String,
    pub duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

/// Tells whether this process leads.
#[derive(Clone)]
pub struct Leadership(watch::Receiver<Option<Instant>>);

impl Leadership {
    /// Judged by the clock at this instant, so a process that was frozen knows at once.
    pub fn is_held(&self) -> bool {
        self.0.borrow().is_some_and(|until| Instant::now() < until)
    }
}

pub struct Election {
    pub leadership: Leadership,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Election {
    pub fn start(api: &Api, settings: Settings) -> Self {
        let ((until, leadership), stop) = (watch::channel(None), CancellationToken::new());
        let candidate = Candidate { api: api.clone(), settings, until, observed: None };
        Self { leadership: Leadership(leadership), task: tokio::spawn(candidate.run(stop.clone())), stop }
    }

    /// Gives the lease up, so that the next leader need not wait for it to run out.
    pub async fn resign(self) {
        self.stop.cancel();
        if tokio::time::timeout(Duration::from_secs(5), self.task).await.is_err() {
            tracing::warn!("could not release the lease in time; it will run out by itself");
        }
    }
}

struct Candidate {
    api: Api,
    settings: Settings,
    until: watch::Sender<Option<Instant>>,
    /// The lease as last seen, and since when it has been like that.
    observed: Option<(LeaseSpec, Instant)>,
}

fn now() -> Option<MicroTime> {
    Some(MicroTime(jiff::Timestamp::now()))
}

impl Candidate {
    async fn run(mut self, stop: CancellationToken) {
        let (mut led, mut last_failure) = (false, String::new());
        while !stop.is_cancelled() {
            // Counted from before the request: the others may have seen the write that early.
            let until = Instant::now() + self.settings.renew_deadline;
            match self.claim().await {
                Ok(won) => drop(self.until.send_replace(won.then_some(until))),
                Err(failure) if failure.code() == Some(409) => {}
                Err(failure) if failure.to_string() == last_failure => {}
                Err(failure) => {
                    last_failure = failure.to_string();
                    tracing::warn!("cannot take or renew the lease: {failure}");
                }
            }
            let leads = Leadership(self.until.subscribe()).is_held();
            match (std::mem::replace(&mut led, leads), leads) {
                (false, true) => tracing::info!("leading as {}", self.settings.holder),
                (true, false) => tracing::warn!("lost the lease, and evicts nothing until it is regained"),
                _ => {}
            }
            stop.run_until_cancelled(tokio::time::sleep(self.settings.retry_period)).await;
        }
        self.until.send_replace(None);
        if let Err(failure) = self.release().await {
            tracing::warn!("could not release the lease: {failure}");
        }
    }

    /// Outside the rate limit: a burst of evictions must not cost the lease.
    async fn request(&self, method: Method, lease: Option<&Lease>) -> Result<Lease, Failure> {
        let collection =
            format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", segment(&self.settings.namespace));
        let path =
            if method == Method::POST { collection } else { format!("{collection}/{}", segment(&self.settings.name)) };
        let body = lease.map(serde_json::to_vec).transpose().map_err(Failure::unanswered)?.unwrap_or_default();
        serde_json::from_slice(&self.api.exchange(method, &path, body, self.settings.renew_deadline / 2).await?)
            .map_err(Failure::unanswered)
    }

    async fn claim(&mut self) -> Result<bool, Failure> {
        let (method, mut lease) = match self.request(Method::GET, None).await {
            Err(failure) if failure.code() == Some(404) => (Method::POST, Lease::default()),
            found => (Method::PUT, found?),
        };
        let spec = lease.spec.take().unwrap_or_default();
        let unchanged_since =
            self.observed.take().filter(|(seen, _)| *seen == spec).map_or_else(Instant::now, |(_, since)| since);
        self.observed = Some((spec.clone(), unchanged_since));
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let is_own = holder == self.settings.holder;
        let valid_for = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
        if !is_own && !holder.is_empty() && unchanged_since.elapsed() < valid_for {
            return Ok(false);
        }
        lease.metadata.name = Some(self.settings.name.clone());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.settings.holder.clone()),
            lease_duration_seconds: Some(self.settings.duration.as_secs_f64().ceil() as i32),
            acquire_time: if is_own { spec.acquire_time.clone() } else { now() },
            renew_time: now(),
            lease_transitions: Some(
                spec.lease_transitions.map_or(0, |transitions| transitions.saturating_add(i32::from(!is_own))),
            ),
            ..spec
        });
        self.request(method, Some(&lease)).await.map(|_| true)
    }

    async fn release(&self) -> Result<(), Failure> {
        let mut lease = self.request(Method::GET, None).await?;
        let Some(spec) =
            lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(&self.settings.holder))
        else {
            return Ok(());
        };
        (spec.holder_identity, spec.lease_duration_seconds, spec.renew_time) = (Some(String::new()), Some(1), now());
        self.request(Method::PUT, Some(&lease)).await.map(drop)
    }
}
