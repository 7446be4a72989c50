//! A small HTTP server on loopback, for webhooks and other stand-ins.

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Bytes, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{runtime::Runtime, sync::Notify};
use tokio_rustls::TlsAcceptor;

/// What a handler answers.
pub type Reply = Response<reqwest::Body>;

/// With a JSON content type.
pub fn reply(code: u16, body: impl ToString) -> Reply {
    let mut reply = Response::new(body.to_string().into());
    *reply.status_mut() = http::StatusCode::from_u16(code).unwrap_or_default();
    reply.headers_mut().insert(
        "content-type",
        http::HeaderValue::from_static("application/json"),
    );
    reply
}

/// Stops when dropped.
pub struct Server {
    /// With its scheme and port.
    pub url: String,
    cut: Arc<Notify>,
    _runtime: Runtime,
}

impl Server {
    /// With a certificate and key in PEM, it serves TLS.
    pub fn start<F>(
        tls: Option<&(String, String)>,
        handler: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let acceptor = tls.map(|(cert, key)| {
            let cert = CertificateDer::from_pem_slice(cert.as_bytes())?;
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes())?;
            anyhow::Ok(TlsAcceptor::from(Arc::new(
                rustls::ServerConfig::builder_with_provider(
                    rustls::crypto::aws_lc_rs::default_provider().into(),
                )
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![cert], key)?,
            )))
        });
        let acceptor = acceptor.transpose()?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr()?
        );
        let handler = Arc::new(handler);
        let cut = Arc::new(Notify::new());
        let server = Self {
            url,
            cut: cut.clone(),
            _runtime: runtime,
        };
        server._runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handler = handler.clone();
                let acceptor = acceptor.clone();
                let cut = cut.clone();
                let service = service_fn(move |request: Request<hyper::body::Incoming>| {
                    let handler = handler.clone();
                    let (head, body) = request.into_parts();
                    async move {
                        Ok::<_, Infallible>(
                            handler(Request::from_parts(
                                head,
                                body.collect().await.unwrap_or_default().to_bytes(),
                            ))
                            .await,
                        )
                    }
                });
                let serve = async move {
                    let http = auto::Builder::new(TokioExecutor::new());
                    stream.set_nodelay(true)?;
                    match acceptor {
                        Some(acceptor) => {
                            http.serve_connection(
                                TokioIo::new(acceptor.accept(stream).await?),
                                service,
                            )
                            .await
                        }
                        None => http.serve_connection(TokioIo::new(stream), service).await,
                    }
                };
                tokio::spawn(async move {
                    tokio::select! { _ = serve => {}, () = cut.notified() => {} }
                });
            }
        });
        Ok(server)
    }

    /// Drops every open connection.
    pub fn cut(&self) {
        self.cut.notify_waiters();
    }
}
