//! Keeps the webhook reachable: its certificate, its configuration, and the proof that it is called.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{
    Api, Halt, WriteError, Writer,
    webhook::{Address, Certificate, Registration},
};
use tokio::{sync::Mutex, time::Instant};

use crate::{Config, Surroundings, server::Tls};

/// How long the configuration, and an answered probe, are taken to hold.
const HOLDS_FOR: Duration = Duration::from_secs(5);
const BETWEEN_PROBES: Duration = Duration::from_millis(100);

/// Why no replacement can be steered.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotSteering {
    #[error("the policy has moves.steer, which needs --webhook-url or --webhook-service")]
    NoAddress,
    #[error("the webhook cannot be registered: {0}; {rights}", rights = Registration::rights_needed())]
    Forbidden(String),
    #[error("the webhook cannot be registered: {0}")]
    Failed(String),
    #[error(
        "the API server does not call the webhook at {0}; check the address, and any firewall or NetworkPolicy"
    )]
    NotCalled(String),
    #[error(transparent)]
    Halted(#[from] Halt),
}

impl From<WriteError> for NotSteering {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Halted(halt) => Self::Halted(halt),
            WriteError::Failed(failure) if failure.code() == Some(403) => {
                Self::Forbidden(failure.to_string())
            }
            WriteError::Failed(failure) => Self::Failed(failure.to_string()),
        }
    }
}

impl From<anyhow::Error> for NotSteering {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

#[derive(Default)]
struct State {
    certificate: Option<Certificate>,
    /// Whether a configuration may exist that this process should remove.
    is_wanted: bool,
    checked: Option<Instant>,
    answered: Option<Instant>,
}

/// Shared by the control loop and the executor.
pub struct Steering {
    api: Api,
    registration: Registration,
    /// `None` without an address, or in a dry run.
    served: Option<(Address, Arc<Tls>)>,
    /// Replicas must all have the certificate that the configuration trusts.
    has_replicas: bool,
    state: Mutex<State>,
}

fn holds(since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() < HOLDS_FOR)
}

impl Steering {
    pub fn new(config: &Config, surroundings: &Surroundings) -> Self {
        let served = config.webhook.clone().zip(surroundings.tls.clone());
        Self {
            api: surroundings.api.clone(),
            registration: Registration::new(surroundings.expectations.journal().clone()),
            served: if config.dry_run { None } else { served },
            has_replicas: config.election.is_some(),
            state: Mutex::default(),
        }
    }

    /// Serves the certificate, and with a `writer` keeps the configuration current. Cheap to call often.
    pub async fn keep_current(&self, writer: Option<&Writer>) -> Result<(), NotSteering> {
        let mut state = self.state.lock().await;
        if holds(state.checked) {
            return Ok(());
        }
        let result = self.refresh(&mut state, writer).await;
        // A replica that waits for the leader's certificate looks again soon.
        if state.certificate.is_some() || result.is_err() {
            state.checked = Some(Instant::now());
        }
        result
    }

    async fn refresh(&self, state: &mut State, writer: Option<&Writer>) -> Result<(), NotSteering> {
        let (address, tls) = self.served.as_ref().ok_or(NotSteering::NoAddress)?;
        let host = address.host();
        state.is_wanted = true;
        let known = if self.has_replicas {
            self.registration
                .shared_certificate(&self.api, &host)
                .await
                .map_err(WriteError::from)?
        } else {
            state.certificate.clone()
        };
        let certificate = match (known, writer) {
            (Some(certificate), _) => certificate,
            (None, None) => return Ok(()),
            (None, Some(writer)) => {
                let certificate = state
                    .certificate
                    .clone()
                    .map_or_else(|| tls.certificate_for(&host), Ok)?;
                if self.has_replicas {
                    self.registration
                        .share_certificate(&self.api, writer, &host, &certificate)
                        .await?;
                }
                certificate
            }
        };
        if state.certificate.as_ref() != Some(&certificate) {
            tls.serve_webhook(&host, &certificate)?;
        }
        let certificate = state.certificate.insert(certificate);
        if let Some(writer) = writer {
            self.registration
                .keep_current(writer, address, certificate)
                .await?;
        }
        Ok(())
    }

    /// Succeeds only once the API server has been seen to call the webhook, which may take `patience`.
    pub async fn confirm(&self, writer: &Writer, patience: Duration) -> Result<(), NotSteering> {
        let mut state = self.state.lock().await;
        if holds(state.answered) {
            return Ok(());
        }
        self.refresh(&mut state, Some(writer)).await?;
        let began = Instant::now();
        while !self.registration.is_called(writer).await? {
            if began.elapsed() > patience {
                let host = self.served.as_ref().map(|(address, _)| address.host());
                return Err(NotSteering::NotCalled(host.unwrap_or_default()));
            }
            writer.wait(BETWEEN_PROBES.max(began.elapsed() / 8)).await?;
        }
        state.answered = Some(Instant::now());
        Ok(())
    }

    /// Removes the configuration, if this process has had a policy that steers.
    pub async fn withdraw(&self, writer: &Writer) -> Result<(), NotSteering> {
        let mut state = self.state.lock().await;
        if std::mem::take(&mut state.is_wanted) {
            state.checked = None;
            state.answered = None;
            self.registration.withdraw(writer).await?;
        }
        Ok(())
    }
}
