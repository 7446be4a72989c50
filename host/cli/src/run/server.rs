//! HTTPS for probes and metrics.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use http::{Response, StatusCode, header::CONTENT_TYPE};
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use reseat_cluster::cache::Cache;
use tokio::{net::TcpSocket, sync::Semaphore, time::timeout};
use tokio_rustls::TlsAcceptor;

use super::{flags::ServingFlags, metrics::Metrics, tls::Tls};

/// The port is open to the whole pod network, so connections are few and do not last.
const MAX_CONNECTIONS: usize = 256;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

/// What the server reports on.
#[derive(Default)]
pub struct Health {
    pub metrics: Metrics,
    caches: Mutex<Vec<Arc<Cache>>>,
}

impl Health {
    pub fn watch(&self, caches: Vec<Arc<Cache>>) {
        *self.caches.lock().unwrap_or_else(PoisonError::into_inner) = caches;
    }

    /// Why no cycle may start, if any cache is stale.
    pub fn staleness(&self) -> Option<String> {
        let caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let (ages, reasons): (Vec<_>, Vec<_>) = caches.iter().map(|cache| cache.health()).unzip();
        let stale = reasons.into_iter().flatten().next().or(caches.is_empty().then(|| "starting".into()));
        self.metrics.cache(ages.into_iter().max().unwrap_or_default(), stale.is_none());
        stale
    }

    fn answer(&self, path: &str, serves_metrics: bool) -> Response<String> {
        let (status, body) = match (path, self.staleness()) {
            ("/healthz" | "/livez", _) | ("/readyz", None) => (StatusCode::OK, "ok".into()),
            ("/readyz", Some(why)) => (StatusCode::SERVICE_UNAVAILABLE, why),
            ("/metrics", _) if serves_metrics => (StatusCode::OK, self.metrics.encode()),
            _ => (StatusCode::NOT_FOUND, "not found".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, http::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
        response
    }
}

/// Binds now, and serves in the background.
pub fn start(flags: &ServingFlags, tls: Arc<Tls>, health: Arc<Health>) -> Result<()> {
    let address = SocketAddr::new(flags.bind_address, flags.secure_port);
    let listen = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(flags.permit_port_sharing)?;
        socket.bind(address)?;
        socket.listen(128)
    };
    // As in Go, the unspecified address means both families, which probes need in an IPv6 cluster.
    let both = Some(SocketAddr::new(std::net::Ipv6Addr::UNSPECIFIED.into(), address.port()))
        .filter(|_| address.ip().is_unspecified());
    let listener = both
        .and_then(|both| listen(both).ok())
        .map_or_else(|| listen(address), Ok)
        .with_context(|| format!("cannot listen on {address}"))?;
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .max_concurrent_streams(Some(flags.http2_max_streams_per_connection).filter(|most| *most > 0).or(Some(250)));
    let (http, serves_metrics) =
        (Arc::new(if flags.serves_http2() { http } else { http.http1_only() }), !flags.disable_metrics);
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    tracing::info!("serving on https://{address}");
    tokio::spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (acceptor, http, health) = (TlsAcceptor::from(tls.config()), http.clone(), health.clone());
            tokio::spawn(async move {
                let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };
                let service = service_fn(move |request| {
                    std::future::ready(Ok::<_, Infallible>(health.answer(request.uri().path(), serves_metrics)))
                });
                if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
                    tracing::trace!("a connection ended: {error}");
                }
                drop(place);
            });
        }
    });
    Ok(())
}
