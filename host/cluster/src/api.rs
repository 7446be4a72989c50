//! Requests to the API server: one client and one rate limit. Outside this crate it can only read.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use http::{HeaderMap, HeaderValue, Response, header};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, client::Body};
use parking_lot::Mutex;
use reseat_engine::{gate::Identity, policy::settings::SecretReference};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::{
    Failure,
    credentials::{self, Credentials},
    failure::{retry_while_throttled, within},
    kubeconfig,
    request::{Endpoint, Request},
};

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach the cluster.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// The file. `None` finds one as kubectl does.
    pub kubeconfig: Option<PathBuf>,
    /// `None` for the current one.
    pub context: Option<String>,
    /// Requests a second; zero means 50, and a negative number no limit.
    pub qps: f64,
    /// Zero means 100.
    pub burst: u32,
}

/// A connection to one API server. Clones share its rate limit.
#[derive(Clone)]
pub struct Api {
    client: Client,
    name: Arc<str>,
    pub(crate) credentials: Arc<Credentials>,
    /// When the next request may go if the burst is used up.
    next_request: Arc<Mutex<Instant>>,
    spacing: Duration,
    burst: u32,
}

impl Api {
    /// Finds the cluster as kubectl does.
    pub async fn connect(connection: &Connection) -> anyhow::Result<Self> {
        let (mut config, name) = kubeconfig::find(
            connection.kubeconfig.as_deref(),
            connection.context.as_deref(),
        )?;
        // kube would retry every 429, and that is how a disruption budget says no.
        config.default_retry = false;
        config.headers.push((
            header::USER_AGENT,
            HeaderValue::from_static(concat!("reseat/", env!("CARGO_PKG_VERSION"))),
        ));
        let credentials = Arc::new(Credentials::take_from(&mut config)?);
        Ok(Self {
            credentials,
            name: name.into(),
            ..Self::with_client(Client::try_from(config)?, connection)
        })
    }

    /// Over a client that is set up already. Of `connection` only the rate limit counts.
    pub fn with_client(client: Client, connection: &Connection) -> Self {
        let qps = if connection.qps == 0.0 {
            50.0
        } else {
            connection.qps
        };
        Self {
            client,
            name: Arc::default(),
            credentials: Arc::default(),
            next_request: Arc::new(Mutex::new(Instant::now())),
            spacing: Duration::try_from_secs_f64(1.0 / qps)
                .unwrap_or_default()
                .min(Duration::from_secs(3600)),
            burst: if connection.burst == 0 {
                100
            } else {
                connection.burst
            },
        }
    }

    /// What a person would call the cluster, such as `context prod`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// That of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// What the environment and the token say about who is running.
    pub fn identity(&self) -> Identity {
        credentials::identity(self.credentials.token().as_deref())
    }

    /// Takes a place under the rate limit, and says how long to wait for it.
    pub(crate) fn reserve_request(&self) -> Duration {
        let mut next = self.next_request.lock();
        let now = Instant::now();
        *next = (*next).max(now) + self.spacing;
        (*next - now).saturating_sub(self.spacing.saturating_mul(self.burst))
    }

    pub(crate) async fn wait_for_rate_limit(&self) {
        let wait = self.reserve_request();
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }

    /// Sends once, outside the rate limit, and returns a successful reply with its body unread.
    pub(crate) async fn open(&self, mut request: Request) -> Result<Response<Body>, Failure> {
        request
            .headers_mut()
            .entry(header::ACCEPT)
            .or_insert(HeaderValue::from_static("application/json"));
        if let Some(bearer) = self.credentials.bearer_from_file() {
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
        }
        let response = self
            .client
            .send(request.map(Body::from))
            .await
            .map_err(Failure::unanswered)?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(Response::from_parts(head, body));
        }
        Err(Failure::from_status(
            head.status.as_u16(),
            &head.headers,
            &body.collect_bytes().await.unwrap_or_default(),
        ))
    }

    /// As [`Self::open`], reading the whole reply within `limit`.
    pub(crate) async fn exchange(
        &self,
        request: Request,
        limit: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.exchange_into(&mut bytes, request, limit).await?;
        Ok(bytes)
    }

    /// As [`Self::exchange`], with the reply replacing what `bytes` holds. Returns its headers.
    pub(crate) async fn exchange_into(
        &self,
        bytes: &mut Vec<u8>,
        request: Request,
        limit: Duration,
    ) -> Result<HeaderMap, Failure> {
        bytes.clear();
        let exchange = async {
            let (head, mut body) = self.open(request).await?.into_parts();
            while let Some(frame) = body.frame().await {
                bytes.extend_from_slice(
                    frame
                        .map_err(Failure::unanswered)?
                        .data_ref()
                        .map_or(&[], |data| data),
                );
            }
            Ok(head.headers)
        };
        within(limit, exchange).await?
    }

    /// Under the rate limit, and again while the server throttles.
    pub(crate) async fn read<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        let attempt = || async {
            self.wait_for_rate_limit().await;
            self.exchange(request.clone(), REQUEST_TIMEOUT).await
        };
        serde_json::from_slice(&retry_while_throttled(attempt, Failure::retry_after).await?)
            .map_err(Failure::unanswered)
    }

    /// One key of a Secret that the policy names.
    pub async fn secret(&self, secret: &SecretReference, key: &str) -> anyhow::Result<Vec<u8>> {
        let SecretReference { namespace, name } = secret;
        let request = Endpoint::new("v1", "secrets", Some(namespace)).get(name)?;
        let found: Secret = self
            .read(request)
            .await
            .with_context(|| format!("cannot read Secret {namespace}/{name}"))?;
        let value = found.data.and_then(|mut data| data.remove(key));
        Ok(value
            .with_context(|| format!("Secret {namespace}/{name} has no key {key}"))?
            .0)
    }
}
