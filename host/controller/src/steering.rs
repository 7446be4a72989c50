//! Keeps the webhook reachable: its certificate, its configuration, and the proof that it is called.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use reseat_cluster::{
    Api, Halt, WriteError, Writer,
    state::State,
    webhook::{Address, Certificate, Registration},
};
use reseat_engine::{base::text::Text, record::Phase};
use tokio::{sync::Mutex, time::Instant};

use crate::{Config, Dependencies, server::Tls};

/// How long the configuration, and an answered probe, are taken to hold.
const HOLDS_FOR: Duration = Duration::from_secs(5);
const BETWEEN_PROBES: Duration = Duration::from_millis(100);

/// Their UIDs make one expression, whose length the API server limits.
const MOST_OWNERS: usize = 1000;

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
struct Registered {
    certificate: Option<Certificate>,
    /// Whether a configuration may exist that this process should remove.
    may_exist: bool,
    /// Whether a probe has been answered. Until then the webhook is called for no pod.
    is_reachable: bool,
    /// The UIDs of the controllers whose new pods it is called for.
    owners: BTreeSet<Text>,
    checked: Option<Instant>,
    /// When a configuration with all of `owners` last answered.
    answered: Option<Instant>,
}

/// Shared by the control loop and the reconciler.
pub struct Steering {
    api: Api,
    registration: Registration,
    /// `None` without an address, or in a dry run.
    served: Option<(Address, Arc<Tls>)>,
    /// Replicas must all have the certificate that the configuration trusts.
    has_replicas: bool,
    records: Arc<parking_lot::Mutex<State>>,
    state: Mutex<Registered>,
}

fn holds(since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() < HOLDS_FOR)
}

impl Steering {
    pub fn new(
        config: &Config,
        dependencies: &Dependencies,
        records: Arc<parking_lot::Mutex<State>>,
    ) -> Self {
        let served = config.webhook.clone().zip(dependencies.tls.clone());
        Self {
            api: dependencies.api.clone(),
            registration: Registration::new(dependencies.pending.journal().clone()),
            served: if config.dry_run { None } else { served },
            has_replicas: config.election.is_some(),
            records,
            state: Mutex::default(),
        }
    }

    /// The controllers of the open moves, and of the next planned ones.
    fn wanted_owners(&self) -> BTreeSet<Text> {
        let records = &self.records.lock().history.evictions;
        let steered = records
            .iter()
            .filter(|record| record.is_steered && record.phase < Phase::Starting);
        steered
            .take(MOST_OWNERS)
            .map(|record| record.controller_uid.clone())
            .collect()
    }

    /// Serves the certificate, and with a `writer` keeps the configuration current. Cheap to call often.
    pub async fn keep_current(&self, writer: Option<&Writer>) -> Result<(), NotSteering> {
        // Whoever has the lock is doing the same.
        let Ok(mut state) = self.state.try_lock() else {
            return Ok(());
        };
        let wanted = self.wanted_owners();
        if holds(state.checked) && (state.owners.is_empty() || !wanted.is_empty()) {
            return Ok(());
        }
        let mut result = self.refresh(&mut state, writer, &wanted).await;
        // Another leader's moves may still expect their replacements.
        if let Some(writer) =
            writer.filter(|_| result.is_ok() && !state.is_reachable && !wanted.is_empty())
        {
            let answered = self.registration.is_called(writer, &state.owners).await;
            state.is_reachable = answered.unwrap_or(false);
            result = self.refresh(&mut state, Some(writer), &wanted).await;
        }
        // A replica that waits for the leader's certificate looks again soon.
        if state.certificate.is_some() || result.is_err() {
            state.checked = Some(Instant::now());
        }
        result
    }

    async fn refresh(
        &self,
        state: &mut Registered,
        writer: Option<&Writer>,
        wanted: &BTreeSet<Text>,
    ) -> Result<(), NotSteering> {
        let (address, tls) = self.served.as_ref().ok_or(NotSteering::NoAddress)?;
        let host = address.host();
        state.may_exist = true;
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
        let owners = if state.is_reachable {
            wanted.clone()
        } else {
            BTreeSet::new()
        };
        if !owners.is_subset(&state.owners) {
            state.answered = None;
        }
        state.owners = owners;
        if let Some(writer) = writer {
            self.registration
                .keep_current(writer, address, certificate, &state.owners)
                .await?;
        }
        Ok(())
    }

    /// Succeeds only once the API server has been seen to call the webhook for this controller's pods,
    /// which may take `patience`.
    pub async fn confirm(
        &self,
        writer: &Writer,
        owner: &Text,
        patience: Duration,
    ) -> Result<(), NotSteering> {
        let mut state = self.state.lock().await;
        let mut wanted = self.wanted_owners();
        wanted.insert(owner.clone());
        let began = Instant::now();
        while !holds(state.answered) || !state.owners.contains(owner) {
            self.refresh(&mut state, Some(writer), &wanted).await?;
            while !self.registration.is_called(writer, &state.owners).await? {
                if began.elapsed() > patience {
                    state.is_reachable = false;
                    self.refresh(&mut state, Some(writer), &wanted).await?;
                    let host = self.served.as_ref().map(|(address, _)| address.host());
                    return Err(NotSteering::NotCalled(host.unwrap_or_default()));
                }
                writer.wait(BETWEEN_PROBES.max(began.elapsed() / 8)).await?;
            }
            (state.is_reachable, state.answered) = (true, Some(Instant::now()));
        }
        Ok(())
    }

    /// Removes the configuration, if this process has steered, or has found moves that were. After a
    /// failure, a later call tries again.
    pub async fn withdraw(&self, writer: &Writer) -> Result<(), NotSteering> {
        let mut state = self.state.lock().await;
        state.may_exist |= self
            .records
            .lock()
            .history
            .evictions
            .iter()
            .any(|record| record.is_steered);
        if state.may_exist {
            (state.checked, state.answered) = (None, None);
            self.registration.withdraw(writer).await?;
            state.may_exist = false;
        }
        Ok(())
    }
}
