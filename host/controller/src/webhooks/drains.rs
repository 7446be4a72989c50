//! Keeps the API server calling the webhook on evictions, and finds out whether it does.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{Writer, webhook::Configuration};
use tokio::time::Instant;

use super::{Served, Unregistered};
use crate::{Dependencies, Health, server::Webhooks};

/// How long the configuration is taken to hold.
const HOLDS_FOR: Duration = Duration::from_secs(5);
/// How long an answered probe is. One that goes unanswered is sent again with each check.
const PROBED_EVERY: Duration = Duration::from_secs(60);
/// For a Service to have endpoints, and the API server to load the configuration.
const CALLED_WITHIN: Duration = Duration::from_secs(20);

pub struct DrainRegistration {
    served: Arc<Served>,
    webhooks: Webhooks,
    health: Arc<Health>,
    /// Whether a configuration may exist that this process should remove.
    may_exist: bool,
    checked: Option<Instant>,
    answered: Option<Instant>,
    unanswered_since: Option<Instant>,
}

fn is_within(time: Duration, since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() < time)
}

impl DrainRegistration {
    pub fn new(served: Arc<Served>, dependencies: &Dependencies) -> Self {
        Self {
            served,
            webhooks: dependencies.webhooks.clone(),
            health: dependencies.health.clone(),
            may_exist: false,
            checked: None,
            answered: None,
            unanswered_since: None,
        }
    }

    /// Serves the certificate, and with a `writer` keeps the configuration current. Cheap to call often.
    pub async fn keep_current(&mut self, writer: Option<&Writer>) -> Result<(), Unregistered> {
        if is_within(HOLDS_FOR, self.checked) {
            return Ok(());
        }
        self.checked = Some(Instant::now());
        let kept = self.check(writer).await.map_err(Unregistered::of_drains);
        let is_called = kept.is_ok() && self.answered.is_some();
        (self.health.metrics.drains.unprotected).set((writer.is_some() && !is_called).into());
        kept
    }

    async fn check(&mut self, writer: Option<&Writer>) -> Result<(), Unregistered> {
        let address = self.served.address("drains.enabled")?;
        let Some(certificate) = self.served.certificate(writer).await? else {
            // The leader is about to share it.
            self.checked = None;
            return Ok(());
        };
        self.webhooks
            .held
            .expect_calls_at(certificate.secret_path());
        self.may_exist = true;
        let Some(writer) = writer else {
            (self.answered, self.unanswered_since) = (None, None);
            return Ok(());
        };
        let registration = &self.served.registration;
        registration
            .hold_evictions(writer, address, &certificate)
            .await?;
        if is_within(PROBED_EVERY, self.answered) {
            return Ok(());
        }
        if registration.is_called_for_evictions(writer).await? {
            if self.answered.replace(Instant::now()).is_none() {
                tracing::info!("drains now wait for replacements");
            }
            self.unanswered_since = None;
            return Ok(());
        }
        self.answered = None;
        match self
            .unanswered_since
            .get_or_insert_with(Instant::now)
            .elapsed()
        {
            time if time > CALLED_WITHIN => Err(Unregistered::NotCalled(address.host())),
            _ => Ok(()),
        }
    }

    /// Removes the configuration, if this process has kept it or is called through one that another has left.
    pub async fn withdraw(&mut self, writer: Option<&Writer>) -> Result<(), Unregistered> {
        self.health.metrics.drains.unprotected.set(0);
        (self.checked, self.answered, self.unanswered_since) = (None, None, None);
        self.may_exist |= self.webhooks.held.was_called_in_vain();
        if let Some(writer) = writer.filter(|_| self.may_exist) {
            let registration = &self.served.registration;
            let withdrawn = registration
                .withdraw(writer, Configuration::Validating)
                .await;
            // The chart takes the object and the right away together.
            self.may_exist = withdrawn
                .as_ref()
                .is_err_and(|error| error.code() != Some(403));
            withdrawn.map_err(Unregistered::of_drains)?;
        }
        Ok(())
    }
}
