//! The one way to change the cluster: wait for the rate limit, check the lease and the stop signal, send.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use tokio_util::sync::CancellationToken;

use crate::{
    Api, Failure,
    api::REQUEST_TIMEOUT,
    failure::retry_while_throttled,
    lease::{Leadership, Term},
    request::{Endpoint, Request},
};

/// Why nothing more may be written.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// The process has had SIGTERM or SIGINT.
    #[error("asked to stop")]
    Stopping,
    /// The term has ended, even if the lease has been won again since.
    #[error("the lease is lost")]
    LeaseLost,
}

/// A write that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// It was not sent, or not waited for.
    #[error(transparent)]
    Halted(#[from] Halt),
    /// It was sent.
    #[error(transparent)]
    Failed(#[from] Failure),
}

impl WriteError {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Halted(_) => None,
            Self::Failed(failure) => failure.code(),
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Halted(_) => None,
            Self::Failed(failure) => failure.retry_after(),
        }
    }
}

/// Writes for one term of the lease. Only the lease itself is written without one.
#[derive(Clone)]
pub struct Writer {
    api: Api,
    lease: Option<(Leadership, Term)>,
    stop: CancellationToken,
}

/// Leave to send one request without a further wait, so that the caller's last checks can come after it.
pub struct Permit<'a>(&'a Writer);

impl Writer {
    /// `None` while another process leads. Without an election, `leadership` is `None`.
    pub fn for_this_term(
        api: &Api,
        leadership: Option<&Leadership>,
        stop: &CancellationToken,
    ) -> Option<Self> {
        let lease = match leadership {
            Some(leadership) => Some((leadership.clone(), leadership.term()?)),
            None => None,
        };
        Some(Self {
            api: api.clone(),
            lease,
            stop: stop.clone(),
        })
    }

    /// A writer that needs no lease, for changes that no leader could object to.
    pub fn without_lease(api: &Api) -> Self {
        Self {
            api: api.clone(),
            lease: None,
            stop: CancellationToken::new(),
        }
    }

    /// A writer that the stop signal does not halt, for putting on record what has been done.
    pub fn winding_up(&self) -> Self {
        Self {
            stop: CancellationToken::new(),
            ..self.clone()
        }
    }

    /// Whether no other process can have led between the two.
    pub fn has_term_of(&self, other: &Self) -> bool {
        let term = |writer: &Self| writer.lease.as_ref().map(|(_, term)| *term);
        term(self) == term(other)
    }

    /// Waits for the rate limit.
    pub async fn permit(&self) -> Result<Permit<'_>, Halt> {
        self.check()?;
        self.wait(self.api.reserve_request()).await?;
        Ok(Permit(self))
    }

    /// Outside the rate limit, for a write that answers somebody else's request.
    pub fn permit_at_once(&self) -> Result<Permit<'_>, Halt> {
        self.check().map(|()| Permit(self))
    }

    /// Sleeps, and fails if writing has been halted by then.
    pub async fn wait(&self, time: Duration) -> Result<(), Halt> {
        if !time.is_zero() {
            self.stop
                .run_until_cancelled(tokio::time::sleep(time))
                .await;
        }
        self.check()
    }

    fn check(&self) -> Result<(), Halt> {
        if self.stop.is_cancelled() {
            return Err(Halt::Stopping);
        }
        match &self.lease {
            Some((leadership, term)) if leadership.term() != Some(*term) => Err(Halt::LeaseLost),
            _ => Ok(()),
        }
    }

    /// For the read that a write is based on. The stop signal ends it.
    pub(crate) async fn read<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<T, WriteError> {
        self.check()?;
        Ok(self
            .stop
            .run_until_cancelled(self.api.read(request))
            .await
            .ok_or(Halt::Stopping)??)
    }

    /// Succeeds also if there is no such object.
    pub(crate) async fn delete(&self, endpoint: &Endpoint, name: &str) -> Result<(), WriteError> {
        match self.write::<IgnoredAny>(endpoint.delete(name, None)?).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Sends again while the server throttles, with the checks before each attempt.
    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<T, WriteError> {
        let attempt = || async {
            self.permit()
                .await?
                .send(request.clone(), REQUEST_TIMEOUT)
                .await
        };
        let attempts = retry_while_throttled(attempt, WriteError::retry_after);
        let reply = self
            .stop
            .run_until_cancelled(attempts)
            .await
            .ok_or(Halt::Stopping)??;
        Ok(serde_json::from_slice(&reply).map_err(Failure::unanswered)?)
    }
}

impl Permit<'_> {
    /// Sends once, and waits for the answer even through a stop signal.
    pub(crate) async fn send(
        self,
        request: Request,
        limit: Duration,
    ) -> Result<Vec<u8>, WriteError> {
        self.0.check()?;
        Ok(self.0.api.exchange(request, limit).await?)
    }
}
