//! The Secret through which replicas share the webhook's certificate.

use k8s_openapi::api::core::v1::Secret;
use serde::de::IgnoredAny;

use super::{Certificate, Registration};
use crate::{Api, Failure, WriteError, Writer, request::Endpoint};

impl Registration {
    fn secrets(&self) -> Endpoint {
        Endpoint::new("v1", "secrets", Some(&self.journal.namespace))
    }

    async fn secret(&self, api: &Api) -> Result<Secret, Failure> {
        match api.read(self.secrets().get(&self.journal.name)?).await {
            Err(failure) if failure.code() == Some(404) => Ok(Secret::default()),
            found => found,
        }
    }

    /// The certificate that a leader has shared for this host, if one has.
    pub async fn shared_certificate(
        &self,
        api: &Api,
        host: &str,
    ) -> Result<Option<Certificate>, Failure> {
        let mut data = self.secret(api).await?.data.unwrap_or_default();
        let mut take = |key: &str| data.remove(key).map(|value| value.0);
        Ok(match (take("host"), take("tls.crt"), take("tls.key")) {
            (Some(stored), Some(public), Some(private)) if stored == host.as_bytes() => {
                Some(Certificate { public, private })
            }
            _ => None,
        })
    }

    /// Stores the certificate for the other replicas.
    pub async fn share_certificate(
        &self,
        api: &Api,
        writer: &Writer,
        host: &str,
        certificate: &Certificate,
    ) -> Result<(), WriteError> {
        let mut secret = self.secret(api).await?;
        let exists = secret
            .metadata
            .name
            .replace(self.journal.name.to_string())
            .is_some();
        let data = [
            ("host", host.as_bytes()),
            ("tls.crt", &certificate.public),
            ("tls.key", &certificate.private),
        ];
        secret.data = Some(
            data.map(|(key, value)| (key.into(), k8s_openapi::ByteString(value.into())))
                .into(),
        );
        let request = if exists {
            self.secrets().replace(&self.journal.name, &secret)
        } else {
            self.secrets().create(&secret)
        };
        writer.write::<IgnoredAny>(request?).await.map(drop)
    }
}
