//! Requests to the API server: one client, one rate limit, and no hidden retries.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Context;
use http::{Method, Request, header};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use reseat_engine::{gate::Identity, policy::v1alpha2::SecretReference, text::one_line};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout};

use crate::credentials::{self, Credentials};

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach the cluster.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Requests a second; zero means 50, and a negative number no limit.
    pub qps: f64,
    /// Zero means 100.
    pub burst: u32,
}

/// A request that did not succeed.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The server answered with an error.
    Status { code: u16, message: String },
    /// No usable answer came, so the request may or may not have taken effect.
    Unanswered(String),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::Unanswered(_) => None,
        }
    }

    /// Whether asking again soon may help.
    pub(crate) fn is_passing(&self) -> bool {
        self.code().is_none_or(|code| code == 429 || code >= 500)
    }

    pub(crate) fn unanswered(error: impl Into<anyhow::Error>) -> Self {
        Self::Unanswered(one_line(&error.into().root_cause().to_string(), 300))
    }

    /// From the Status object of an error reply or a watch.
    pub(crate) fn from_status(code: u16, body: &[u8]) -> Self {
        let status: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
        Self::Status {
            code: status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(code),
            message: one_line(message.trim(), 500),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status { code, message } => write!(f, "{message} ({code})"),
            Self::Unanswered(cause) => write!(f, "no answer from the API server: {cause}"),
        }
    }
}

impl std::error::Error for Failure {}

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub(crate) credentials: Arc<Credentials>,
    /// When the next request may go if the burst is used up.
    next_turn: Arc<Mutex<Instant>>,
    spacing: Duration,
    burst: u32,
}

impl Api {
    /// Finds the cluster as kubectl does.
    pub async fn connect(connection: &Connection) -> anyhow::Result<Self> {
        let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match &connection.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            // A kubeconfig that is named and broken must not fall back to another cluster.
            None if options.context.is_some()
                || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty()) =>
            {
                Config::from_kubeconfig(&options).await?
            }
            None => {
                Config::infer().await.ok().context("found no cluster; pass --kubeconfig, or a file with --snapshot")?
            }
        };
        // kube would retry a 429, and that is how a disruption budget says no.
        config.default_retry = false;
        config.headers.push((
            header::USER_AGENT,
            header::HeaderValue::from_static(concat!("reseat/", env!("CARGO_PKG_VERSION"))),
        ));
        let qps = if connection.qps == 0.0 { 50.0 } else { connection.qps };
        Ok(Self {
            credentials: Arc::new(Credentials::of(&config)),
            client: Client::try_from(config)?,
            next_turn: Arc::new(Mutex::new(Instant::now())),
            spacing: Duration::try_from_secs_f64(1.0 / qps).unwrap_or_default().min(Duration::from_secs(3600)),
            burst: if connection.burst == 0 { 100 } else { connection.burst },
        })
    }

    /// What the environment and the token say about who is running.
    pub fn identity(&self) -> Identity {
        credentials::identity(self.credentials.token().as_deref())
    }

    /// Waits until the rate limit allows a request.
    pub async fn turn(&self) {
        let wait = {
            let (mut next, now) = (self.next_turn.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            *next = (*next).max(now) + self.spacing;
            (*next - now).saturating_sub(self.spacing.saturating_mul(self.burst))
        };
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }

    /// Sends at once, outside the rate limit, and returns the body of a successful reply unread.
    pub(crate) async fn open(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Body, Failure> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, content_type);
        let response = self
            .client
            .send(request.body(Body::from(body)).map_err(Failure::unanswered)?)
            .await
            .map_err(Failure::unanswered)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(Failure::from_status(status.as_u16(), &response.into_body().collect_bytes().await.unwrap_or_default()))
    }

    /// As [`Self::open`], reading the whole reply within `limit`.
    pub(crate) async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        limit: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.exchange_into(&mut bytes, method, path, body, limit).await.map(|()| bytes)
    }

    /// As `exchange`, with the reply replacing what `bytes` holds.
    pub(crate) async fn exchange_into(
        &self,
        bytes: &mut Vec<u8>,
        method: Method,
        path: &str,
        body: Vec<u8>,
        limit: Duration,
    ) -> Result<(), Failure> {
        bytes.clear();
        let exchange = async {
            let mut body = self.open(method, path, body).await?;
            while let Some(frame) = http_body_util::BodyExt::frame(&mut body).await {
                bytes.extend_from_slice(frame.map_err(Failure::unanswered)?.data_ref().map_or(&[], |data| data));
            }
            Ok(())
        };
        timeout(limit, exchange)
            .await
            .unwrap_or_else(|_| Err(Failure::Unanswered(format!("timed out after {limit:?}"))))
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.turn().await;
        serde_json::from_slice(&self.exchange(Method::GET, path, Vec::new(), REQUEST_TIMEOUT).await?)
            .map_err(Failure::unanswered)
    }

    /// A PATCH is a JSON merge patch.
    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        object: &impl Serialize,
    ) -> Result<T, Failure> {
        self.turn().await;
        let body = serde_json::to_vec(object).map_err(Failure::unanswered)?;
        serde_json::from_slice(&self.exchange(method, path, body, REQUEST_TIMEOUT).await?).map_err(Failure::unanswered)
    }

    /// One key of a Secret that the policy names.
    pub async fn secret(&self, secret: &SecretReference, key: &str) -> anyhow::Result<Vec<u8>> {
        let SecretReference { namespace, name } = secret;
        let found: k8s_openapi::api::core::v1::Secret = self
            .get(&format!("/api/v1/namespaces/{}/secrets/{}", segment(namespace), segment(name)))
            .await
            .with_context(|| format!("cannot read Secret {namespace}/{name}"))?;
        Ok(found
            .data
            .and_then(|mut data| data.remove(key))
            .with_context(|| format!("Secret {namespace}/{name} has no key {key}"))?
            .0)
    }
}

/// Text as one part of a path or query.
pub(crate) fn segment(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The RBAC rule to quote in a warning.
pub(crate) fn rule(group: &str, resource: &str, verbs: &str) -> String {
    format!("grant {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}")
}
