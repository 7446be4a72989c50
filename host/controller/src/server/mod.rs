//! HTTPS for probes, metrics and the webhooks.

mod admission;
mod config;
mod gating;
mod holding;
mod tls;

use std::{net::SocketAddr, sync::Arc, time::Duration};

pub use admission::Webhooks;
use anyhow::{Context, Result};
pub use config::{CertificateFiles, ServerConfig};
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
pub use tls::Tls;
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime,
    sync::Semaphore,
    task::{JoinError, spawn_blocking},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use crate::Health;

/// The port is open to the whole pod network, so connections are limited and do not last.
/// The API server opens one for each eviction that it has in hand.
const MAX_CONNECTIONS: u32 = 900;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// More than the API server takes for one object.
const MAX_REVIEW_BYTES: usize = 4 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

fn answer(health: &Health, path: &str, serves_metrics: bool) -> Response<String> {
    let (status, body) = match (path, health.check_caches()) {
        ("/healthz" | "/livez" | "/readyz", _) if health.is_stuck() => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the control loop or the reconciler has stopped".into(),
        ),
        ("/healthz" | "/livez", _) | ("/readyz", Ok(())) => (StatusCode::OK, "ok".into()),
        ("/readyz", Err(staleness)) => (StatusCode::SERVICE_UNAVAILABLE, staleness.to_string()),
        ("/metrics", _) if serves_metrics => (StatusCode::OK, health.metrics_text()),
        _ => (StatusCode::NOT_FOUND, "not found".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let text = http::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}

/// Whatever goes wrong here, the API server then admits the object as it is.
async fn admit(webhooks: &Webhooks, request: Request<Incoming>) -> Response<String> {
    let path = request.uri().path().to_owned();
    let body = timeout(
        HANDSHAKE_TIMEOUT,
        Limited::new(request.into_body(), MAX_REVIEW_BYTES).collect(),
    )
    .await;
    let review = match body {
        Ok(Ok(body)) => serde_json::from_slice(&body.to_bytes()).ok(),
        _ => None,
    };
    let Some(review) = review else {
        let mut response = Response::new("not an AdmissionReview of at most 4 MiB".into());
        *response.status_mut() = StatusCode::BAD_REQUEST;
        return response;
    };
    let mut response = Response::new(webhooks.review(&path, &review).await.to_string());
    response.headers_mut().insert(
        CONTENT_TYPE,
        http::HeaderValue::from_static("application/json"),
    );
    response
}

/// Binds now, and serves in the background. With `webhooks`, any POST is for them.
///
/// It has a thread of its own, since the runtime's threads wait for the cache while a snapshot is taken.
pub fn start(
    config: &ServerConfig,
    tls: Arc<Tls>,
    health: Arc<Health>,
    webhooks: Option<Webhooks>,
) -> Result<()> {
    let address = config.address;
    let listen = |address: SocketAddr| {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(config.shares_port)?;
        socket.bind(address)?;
        socket.listen(MAX_CONNECTIONS)?.into_std()
    };
    // As in Go, the unspecified address means both families, which probes need in an IPv6 cluster.
    let both = SocketAddr::new(std::net::Ipv6Addr::UNSPECIFIED.into(), address.port());
    let listener = if address.ip().is_unspecified() {
        listen(both).or_else(|_| listen(address))
    } else {
        listen(address)
    };
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .max_concurrent_streams(config.http2_max_streams);
    let http = Arc::new(if config.serves_http2 {
        http
    } else {
        http.http1_only()
    });
    let serves_metrics = config.serves_metrics;
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    tracing::info!("serving on https://{address}");
    let serving = async move {
        let listener = TcpListener::from_std(listener)?;
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let acceptor = TlsAcceptor::from(tls.config());
            let http = http.clone();
            let health = health.clone();
            let webhooks = webhooks.clone();
            // The creation of a pod waits for the answer. A socket that refuses this is only slower.
            let _ = stream.set_nodelay(true);
            tokio::spawn(async move {
                let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await
                else {
                    return;
                };
                let service = service_fn(move |request: Request<Incoming>| {
                    let health = health.clone();
                    let webhooks = webhooks.clone();
                    async move {
                        Ok::<_, JoinError>(match webhooks {
                            Some(webhooks) if request.method() == Method::POST => {
                                admit(&webhooks, request).await
                            }
                            // Thousands of series take longer than an eviction should wait.
                            _ if request.uri().path() == "/metrics" => {
                                let encode = move || answer(&health, "/metrics", serves_metrics);
                                spawn_blocking(encode).await?
                            }
                            _ => answer(&health, request.uri().path(), serves_metrics),
                        })
                    }
                });
                if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
                    tracing::trace!("a connection ended: {error}");
                }
                drop(place);
            });
        }
        std::io::Result::Ok(())
    };
    std::thread::Builder::new().name("https".into()).spawn(|| {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serving)) {
            tracing::error!("cannot serve: {error}");
        }
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_loop_that_overstays_its_step_fails_the_probe() {
        let health = Health::default();
        health.beat(Duration::from_secs(100));
        for (seconds, status) in [(159, StatusCode::OK), (2, StatusCode::SERVICE_UNAVAILABLE)] {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            assert_eq!(answer(&health, "/healthz", true).status(), status);
        }
    }
}
