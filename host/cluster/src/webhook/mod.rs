//! The objects that make the API server call reseat's webhooks.

mod certificate;
mod evictions;
mod steering;

use base64::{Engine, engine::general_purpose::STANDARD};
use kube::core::ObjectMeta;
use reseat_engine::object::Key;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Failure, WriteError, Writer,
    request::{Endpoint, rule},
    state::MANAGED_BY,
};

/// Marks a dry run by which reseat learns whether its webhook is called.
pub const PROBE: &str = "reseat.dev/probe";
/// A request goes on without the webhook after so many seconds.
const TIMEOUT_SECONDS: u32 = 3;

/// Where the API server reaches the webhook.
#[derive(Clone, Debug)]
pub enum Address {
    /// With the scheme `https` and a host.
    Url(url::Url),
    /// A Service, and its port.
    Service(Key, u16),
}

impl Address {
    /// The name or IP address that the certificate must have.
    pub fn host(&self) -> String {
        match self {
            Self::Url(url) => url
                .host_str()
                .unwrap_or_default()
                .trim_matches(['[', ']'])
                .into(),
            Self::Service(service, _) => format!("{}.{}.svc", service.name, service.namespace),
        }
    }
}

/// A certificate and its key, as PEM.
#[derive(Clone, PartialEq)]
pub struct Certificate {
    /// It is self-signed, and so its own authority.
    pub public: Vec<u8>,
    /// Its key.
    pub private: Vec<u8>,
}

impl Certificate {
    /// The end of the path at which evictions are reviewed. Only a reader of the configuration or of the key knows it.
    pub fn secret_path(&self) -> String {
        let hash = Sha256::new()
            .chain_update("path")
            .chain_update(&self.private);
        let digits = hash
            .finalize()
            .into_iter()
            .map(|byte| format!("{byte:02x}"));
        format!("/evictions/{}", String::from_iter(digits.take(16)))
    }
}

/// The webhook's objects for one journal of moves.
#[derive(Clone)]
pub struct Registration {
    journal: Key,
}

/// An installation has one of each, with the same name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Configuration {
    /// For steering.
    Mutating,
    /// For drains.
    Validating,
}

impl Configuration {
    fn resource(self) -> &'static str {
        match self {
            Self::Mutating => "mutatingwebhookconfigurations",
            Self::Validating => "validatingwebhookconfigurations",
        }
    }

    fn endpoint(self) -> Endpoint {
        Endpoint::new("admissionregistration.k8s.io/v1", self.resource(), None)
    }

    /// What to grant if a request for it is refused.
    pub fn rights_needed(self) -> String {
        let verbs = "get, create, update, delete";
        format!(
            "{}, and with --leader-elect in its namespace {}",
            rule("admissionregistration.k8s.io", self.resource(), verbs),
            rule("", "secrets", "get, create, update")
        )
    }
}

fn webhook(name: &str, resource: &str, address: &Address, certificate: &Certificate) -> Value {
    let mut client = match address {
        Address::Url(url) => json!({"url": url.as_str()}),
        Address::Service(service, port) => {
            json!({"service": {"namespace": service.namespace, "name": service.name, "port": port}})
        }
    };
    client["caBundle"] = STANDARD.encode(&certificate.public).into();
    json!({
        "name": name, "clientConfig": client, "admissionReviewVersions": ["v1"],
        "failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": TIMEOUT_SECONDS,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
    })
}

/// Whether `stored` has all that `wanted` has. The server and others add defaults.
fn includes(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (_, Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, value)| includes(&stored[key], value)),
        (Value::Array(stored), Value::Array(wanted)) => {
            stored.len() == wanted.len()
                && stored
                    .iter()
                    .zip(wanted)
                    .all(|(stored, wanted)| includes(stored, wanted))
        }
        _ => stored == wanted,
    }
}

impl Registration {
    /// `journal` is the namespace and name of the moves' ConfigMap.
    pub fn new(journal: Key) -> Self {
        Self { journal }
    }

    fn name(&self) -> String {
        format!("{}.{}", self.journal.name, self.journal.namespace)
    }

    /// Creates the configuration, or puts right whatever has been changed in it.
    async fn keep(
        &self,
        writer: &Writer,
        configuration: Configuration,
        webhooks: Value,
    ) -> Result<(), WriteError> {
        let (endpoint, name) = (configuration.endpoint(), self.name());
        let (stored, exists) = match writer.read::<Value>(endpoint.get(&name)?).await {
            Err(error) if error.code() == Some(404) => {
                let labels = json!({MANAGED_BY.0: MANAGED_BY.1});
                (json!({"metadata": {"name": name, "labels": labels}}), false)
            }
            stored => (stored?, true),
        };
        // Without this annotation AKS keeps a webhook out of kube-system, and so from a probe there.
        let (key, value) = ("admissions.enforcer/disabled", "true");
        if includes(&stored["webhooks"], &webhooks)
            && stored["metadata"]["annotations"][key] == value
        {
            return Ok(());
        }
        let mut metadata =
            ObjectMeta::deserialize(&stored["metadata"]).map_err(Failure::unanswered)?;
        metadata
            .annotations
            .get_or_insert_default()
            .insert(key.into(), value.into());
        let wanted = json!({"metadata": metadata, "webhooks": webhooks});
        let request = match exists {
            true => endpoint.replace(&name, &wanted),
            false => endpoint.create(&wanted),
        };
        writer.write::<IgnoredAny>(request?).await.map(drop)
    }

    /// Removes the configuration, if there is one. One that reseat may only update, as the chart's, is emptied.
    pub async fn withdraw(
        &self,
        writer: &Writer,
        configuration: Configuration,
    ) -> Result<(), WriteError> {
        let (endpoint, name) = (configuration.endpoint(), self.name());
        match writer.delete(&endpoint, &name).await {
            Err(refusal)
                if refusal.code() == Some(403) && configuration == Configuration::Validating =>
            {
                let stored: Value = writer.read(endpoint.get(&name)?).await?;
                let emptied = json!({"metadata": stored["metadata"]});
                writer
                    .write::<IgnoredAny>(endpoint.replace(&name, &emptied)?)
                    .await
                    .map(drop)
            }
            deleted => deleted,
        }
    }
}
