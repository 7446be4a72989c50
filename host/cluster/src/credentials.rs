//! Who the process is, and what it may pass on to Prometheus.

use std::{env, fs, path::PathBuf};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reseat_engine::gate::Identity;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub(crate) const MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub(crate) struct Credentials {
    token: Option<SecretString>,
    token_file: Option<PathBuf>,
    /// The cluster's CA, as DER.
    pub roots: Vec<Vec<u8>>,
}

impl Credentials {
    pub fn of(config: &kube::Config) -> Self {
        let auth = &config.auth_info;
        Self {
            token: auth.token.clone(),
            token_file: auth.token_file.as_ref().map(PathBuf::from),
            roots: config.root_cert.clone().unwrap_or_default(),
        }
    }

    /// The current token, if it is a service account's. A person's is never passed on.
    pub fn token(&self) -> Option<String> {
        let inline = self
            .token
            .as_ref()
            .map(|token| token.expose_secret().to_owned());
        let token = inline
            .or_else(|| fs::read_to_string(self.token_file.as_ref()?).ok())?
            .trim()
            .to_owned();
        account(&claims(&token)).map(|_| token)
    }
}

fn claims(token: &str) -> Value {
    let payload = token
        .split('.')
        .nth(1)
        .and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
    payload
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default()
}

fn account(claims: &Value) -> Option<(String, String)> {
    let (namespace, name) = claims["sub"]
        .as_str()?
        .strip_prefix("system:serviceaccount:")?
        .split_once(':')?;
    Some((namespace.into(), name.into()))
}

/// What the environment alone says about who is running.
pub fn local_identity() -> Identity {
    identity(None)
}

/// A pod's token names the pod, which works also where the host name is the node's.
pub(crate) fn identity(token: Option<&str>) -> Identity {
    let claims = token.map(claims).unwrap_or_default();
    let variable = |name| env::var(name).ok();
    let file = |path: &str| {
        fs::read_to_string(path)
            .ok()
            .map(|text| text.trim().to_owned())
    };
    let service_account = account(&claims);
    let namespaces = [
        variable("POD_NAMESPACE"),
        service_account.clone().map(|(namespace, _)| namespace),
        file(&format!("{MOUNT}/namespace")),
    ];
    let from_token = claims["kubernetes.io"]["pod"]["name"]
        .as_str()
        .map(String::from);
    let names = [
        variable("POD_NAME"),
        from_token,
        variable("HOSTNAME"),
        file("/proc/sys/kernel/hostname"),
    ];
    Identity {
        namespace: namespaces
            .into_iter()
            .flatten()
            .find(|namespace| !namespace.is_empty()),
        pod_names: names
            .into_iter()
            .flatten()
            .filter(|name| !name.is_empty())
            .collect(),
        service_account,
    }
}
