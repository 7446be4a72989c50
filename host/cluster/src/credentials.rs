//! Who the process is, and what it may pass on to Prometheus.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::HeaderValue;
use parking_lot::Mutex;
use reseat_engine::gate::Identity;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub(crate) const MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub(crate) struct Credentials {
    /// With a file, what that last held.
    token: Mutex<Option<SecretString>>,
    token_file: Option<PathBuf>,
    /// The cluster's CA, as DER.
    pub roots: Vec<Vec<u8>>,
}

impl Credentials {
    /// Takes a token file over from kube, which would send its last newline too.
    pub fn take_from(config: &mut kube::Config) -> anyhow::Result<Self> {
        let auth = &mut config.auth_info;
        let token_file = auth
            .token_file
            .take()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let mut token = auth.token.clone();
        if let Some(path) = &token_file {
            auth.token = None;
            auth.exec = None;
            if token.is_none() {
                token = Some(
                    read_token(path)
                        .with_context(|| format!("cannot read a token from {}", path.display()))?,
                );
            }
        }
        Ok(Self {
            token: Mutex::new(token),
            token_file,
            roots: config.root_cert.clone().unwrap_or_default(),
        })
    }

    /// A file is read each time, since the kubelet rotates it.
    fn current(&self) -> Option<SecretString> {
        let mut token = self.token.lock();
        if let Some(Ok(fresh)) = self.token_file.as_deref().map(read_token) {
            *token = Some(fresh);
        }
        token.clone()
    }

    /// The `Authorization` header, where kube does not set it.
    pub fn bearer_from_file(&self) -> Option<HeaderValue> {
        self.token_file.as_ref()?;
        let mut bearer =
            HeaderValue::try_from(format!("Bearer {}", self.current()?.expose_secret())).ok()?;
        bearer.set_sensitive(true);
        Some(bearer)
    }

    /// The current token, if it is a service account's. A person's is never passed on.
    pub fn token(&self) -> Option<String> {
        let token = self.current()?.expose_secret().trim().to_owned();
        account(&claims(&token)).map(|_| token)
    }
}

fn read_token(path: &Path) -> anyhow::Result<SecretString> {
    let text = fs::read_to_string(path)?;
    anyhow::ensure!(!text.trim().is_empty(), "the file is empty");
    Ok(text.trim().into())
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
