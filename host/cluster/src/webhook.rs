//! The objects that make the API server call reseat's webhook: its configuration, and the Secret
//! through which replicas share a certificate.

use std::{collections::BTreeSet, hash::BuildHasher};

use base64::{Engine, engine::general_purpose::STANDARD};
use foldhash::fast::FixedState;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use reseat_engine::{base::text::Text, object::Key};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Api, Failure, WriteError, Writer,
    request::{Endpoint, dry_run, rule},
    state::MANAGED_BY,
};

/// A ConfigMap with this label is only ever a dry run. The webhook annotates it with the same key.
pub const PROBE: &str = "reseat.dev/probe";
/// A pod is created without the webhook after so many seconds.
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

/// The webhook's objects for one journal of moves.
#[derive(Clone)]
pub struct Registration {
    journal: Key,
}

fn configurations() -> Endpoint {
    Endpoint::new(
        "admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations",
        None,
    )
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

    /// What to grant if a request here is refused.
    pub fn rights_needed() -> String {
        let configuration = rule(
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations",
            "get, create, update, delete",
        );
        format!(
            "{configuration}, and with --leader-elect in its namespace {}",
            rule("", "secrets", "get, create, update")
        )
    }

    fn name(&self) -> String {
        format!("{}.{}", self.journal.name, self.journal.namespace)
    }

    /// The probe's labels tell which pods the configuration that answers it is called for.
    fn probe_labels(&self, owners: &BTreeSet<Text>) -> Value {
        let hash = FixedState::default().hash_one(Vec::from_iter(owners.iter().map(Text::as_str)));
        json!({PROBE: self.journal.name, "reseat.dev/owners": format!("{hash:x}")})
    }

    fn webhooks(
        &self,
        address: &Address,
        certificate: &Certificate,
        owners: &BTreeSet<Text>,
    ) -> Value {
        let mut client = match address {
            Address::Url(url) => json!({"url": url.as_str()}),
            Address::Service(service, port) => {
                json!({"service": {"namespace": service.namespace, "name": service.name, "port": port}})
            }
        };
        client["caBundle"] = STANDARD.encode(&certificate.public).into();
        let webhook = |name: &str, resource: &str| {
            json!({
                "name": name, "clientConfig": client, "admissionReviewVersions": ["v1"],
                "failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": TIMEOUT_SECONDS,
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
            })
        };
        let mut probe = webhook("probe.reseat.dev", "configmaps");
        probe["objectSelector"] = json!({"matchLabels": self.probe_labels(owners)});
        probe["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": self.journal.namespace}});
        if owners.is_empty() {
            return json!([probe]);
        }
        // A list of strings in JSON is one in CEL too.
        let is_wanted = format!(
            "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid in {})",
            json!(owners)
        );
        let mut steer = webhook("steer.reseat.dev", "pods");
        steer["matchConditions"] = json!([{"name": "is-being-moved", "expression": is_wanted}]);
        json!([probe, steer])
    }

    /// Creates the configuration, or puts right whatever has been changed in it. The webhook is
    /// called only for its probe, and for the new pods of the owners with these UIDs.
    pub async fn keep_current(
        &self,
        writer: &Writer,
        address: &Address,
        certificate: &Certificate,
        owners: &BTreeSet<Text>,
    ) -> Result<(), WriteError> {
        let name = self.name();
        // Without this annotation AKS keeps a webhook out of kube-system, and so from a probe there.
        let annotations = json!({"admissions.enforcer/disabled": "true"});
        let mut wanted = json!({
            "metadata": {"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}, "annotations": annotations},
            "webhooks": self.webhooks(address, certificate, owners),
        });
        let request = match writer.read::<Value>(configurations().get(&name)?).await {
            Ok(stored) if includes(&stored, &wanted) => return Ok(()),
            Ok(stored) => {
                wanted["metadata"]["resourceVersion"] =
                    stored["metadata"]["resourceVersion"].clone();
                configurations().replace(&name, &wanted)
            }
            Err(error) if error.code() == Some(404) => configurations().create(&wanted),
            Err(error) => return Err(error),
        };
        writer.write::<IgnoredAny>(request?).await.map(drop)
    }

    /// Removes the configuration, if there is one.
    pub async fn withdraw(&self, writer: &Writer) -> Result<(), WriteError> {
        writer.delete(&configurations(), &self.name()).await
    }

    /// Whether the API server calls the webhook now, for these owners. It fails open, so nothing else would tell.
    pub async fn is_called(
        &self,
        writer: &Writer,
        owners: &BTreeSet<Text>,
    ) -> Result<bool, WriteError> {
        let probe = json!({"metadata": {"generateName": "reseat-probe-", "labels": self.probe_labels(owners)}});
        let maps = Endpoint::new("v1", "configmaps", Some(&self.journal.namespace));
        let admitted: ConfigMap = writer.write(dry_run(maps.create(&probe)?)?).await?;
        Ok(admitted
            .metadata
            .annotations
            .is_some_and(|annotations| annotations.contains_key(PROBE)))
    }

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
