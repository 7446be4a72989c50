//! The certificate that the webhooks are served with, and that their configurations trust.

use std::sync::Arc;

use reseat_cluster::{
    Api, WriteError, Writer,
    webhook::{Address, Certificate, Registration},
};
use tokio::sync::Mutex;

use super::Unregistered;
use crate::{Config, Dependencies, server::Tls};

pub struct Served {
    pub registration: Registration,
    api: Api,
    /// `None` without an address, or in a dry run.
    listener: Option<(Address, Arc<Tls>)>,
    /// Replicas must all have the same certificate.
    has_replicas: bool,
    certificate: Mutex<Option<Certificate>>,
}

impl Served {
    pub fn new(config: &Config, dependencies: &Dependencies) -> Self {
        let listener = config.webhook.clone().zip(dependencies.tls.clone());
        Self {
            registration: Registration::new(dependencies.webhooks.pending.journal().clone()),
            api: dependencies.api.clone(),
            listener: listener.filter(|_| !config.dry_run),
            has_replicas: config.election.is_some(),
            certificate: Mutex::default(),
        }
    }

    /// `key` is the one in the policy that needs a webhook.
    pub fn address(&self, key: &'static str) -> Result<&Address, Unregistered> {
        let listener = self.listener.as_ref();
        Ok(&listener.ok_or(Unregistered::NoAddress(key))?.0)
    }

    /// Serves the certificate. `None` while a replica without a `writer` waits for the leader to make one.
    pub async fn certificate(
        &self,
        writer: Option<&Writer>,
    ) -> Result<Option<Certificate>, Unregistered> {
        let Some((address, tls)) = &self.listener else {
            return Ok(None);
        };
        let (host, mut own) = (address.host(), self.certificate.lock().await);
        let known = if self.has_replicas {
            let shared = self.registration.shared_certificate(&self.api, &host);
            shared.await.map_err(WriteError::from)?
        } else {
            own.clone()
        };
        let certificate = match (known, writer) {
            (Some(certificate), _) => certificate,
            (None, None) => return Ok(None),
            (None, Some(writer)) => {
                let certificate = own.clone().map_or_else(|| tls.certificate_for(&host), Ok)?;
                if self.has_replicas {
                    self.registration
                        .share_certificate(&self.api, writer, &host, &certificate)
                        .await?;
                }
                certificate
            }
        };
        if own.as_ref() != Some(&certificate) {
            tls.serve_webhook(&host, &certificate)?;
        }
        Ok(Some(own.insert(certificate).clone()))
    }
}
