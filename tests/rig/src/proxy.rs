//! Stands between reseat and the API server, to inject faults and to count traffic.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::Result;
use futures::TryStreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    control_plane::ControlPlane,
    server::{Server, reply},
};

/// Takes `METHOD path?query`. An answer replaces the API server's.
type Rule = Box<dyn FnMut(&str) -> Option<(u16, Value)> + Send>;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Rule>>,
    requests: Mutex<Vec<String>>,
    bytes: AtomicUsize,
}

/// Passes every request on until it is given a rule.
pub struct Proxy {
    /// What a kubeconfig points at.
    pub server: Server,
    shared: Arc<Shared>,
}

/// A Status reply.
pub fn failure(code: u16) -> Option<(u16, Value)> {
    Some((
        code,
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected by the test"}),
    ))
}

impl Proxy {
    /// It has the API server's certificate, so a kubeconfig only needs its address.
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let pair = (
            std::fs::read_to_string(plane.path("tls.crt"))?,
            std::fs::read_to_string(plane.path("tls.key"))?,
        );
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true)
            .build()?;
        let target = plane.admin.url.clone();
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let server = Server::start(Some(&pair), move |request| {
            let line = format!("{} {}", request.method(), request.uri());
            let state = state.clone();
            let injected = state.rule.lock().as_mut().and_then(|rule| rule(&line));
            state.requests.lock().push(line);
            let (head, body) = request.into_parts();
            let forward = client
                .request(head.method, format!("{target}{}", head.uri))
                .headers(head.headers)
                .body(body);
            async move {
                if let Some((code, body)) = injected {
                    return reply(code, body);
                }
                let Ok(answer) = forward.send().await else {
                    return reply(502, "the API server is down");
                };
                let code = answer.status().as_u16();
                let headers = answer.headers().clone();
                let counted = answer.bytes_stream().inspect_ok(move |chunk| {
                    _ = state.bytes.fetch_add(chunk.len(), Ordering::Relaxed)
                });
                let mut passed = reply(code, "").map(|_| reqwest::Body::wrap_stream(counted));
                *passed.headers_mut() = headers;
                passed
            }
        })?;
        Ok(Self { server, shared })
    }

    /// Replaces the rule.
    pub fn set_rule(&self, rule: impl FnMut(&str) -> Option<(u16, Value)> + Send + 'static) {
        *self.shared.rule.lock() = Some(Box::new(rule));
    }

    /// Ends the pod watch, and answers its resumption with a 410.
    pub fn expire_pod_watch(&self) {
        let mut pending = true;
        self.set_rule(move |request| {
            if request.contains("/pods?&watch") && std::mem::take(&mut pending) {
                failure(410)
            } else {
                None
            }
        });
        self.server.cut();
    }

    /// The requests, and the bytes of their answers, since the last call.
    pub fn take_traffic(&self) -> (Vec<String>, usize) {
        (
            std::mem::take(&mut self.shared.requests.lock()),
            self.shared.bytes.swap(0, Ordering::Relaxed),
        )
    }
}
