//! An API server in memory, for tests of failure that must not sleep.
//!
//! It runs on tokio's clock and uses no socket, so a test can pause time. It lists, watches, writes
//! with version checks, and evicts. A script can fail, delay or precede any request. For moves it has
//! controllers, a scheduler and kubelets too.

mod admission;
mod controllers;
mod nodes;
mod objects;
mod patch;
mod routes;

use std::{sync::Arc, time::Duration};

pub use admission::Webhook;
pub use controllers::workload;
use http::{Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
pub use nodes::{Quirks, is_live, is_ready, key_of, text};
pub use objects::Objects;
use parking_lot::{Mutex, MutexGuard};
pub use routes::Call;
use routes::{Reply, status};
use serde_json::{Value, json};

/// What the server does with one request.
#[derive(Clone, Debug)]
pub enum Action {
    /// Serves it.
    Serve,
    /// Waits, and then serves it.
    Delay(Duration),
    /// Answers with this status, and does nothing.
    Fail(u16),
    /// Answers with this status and `Retry-After` in seconds, and does nothing.
    Throttle(u16, u64),
    /// Serves it, and answers 500 all the same.
    ServeAndFail,
    /// Serves it, and never answers.
    ServeAndHang,
    /// Serves it, and sends only the start of the answer.
    CutShort,
    /// Drops the connection, and does nothing.
    Disconnect,
}

/// Sees each request first, and may change the objects.
type Script = Box<dyn FnMut(&Call, &mut Objects) -> Action + Send>;

/// Clones share one server.
#[derive(Clone)]
pub struct ScriptedApi {
    objects: Arc<Mutex<Objects>>,
    script: Arc<Mutex<Script>>,
    calls: Arc<Mutex<Vec<Call>>>,
    webhook: Arc<Mutex<Option<Webhook>>>,
}

impl ScriptedApi {
    /// Serves every request until it is given a script.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let mut stored = Objects::default();
        for object in objects {
            stored.put(object);
        }
        Self {
            objects: Arc::new(Mutex::new(stored)),
            script: Arc::new(Mutex::new(Box::new(|_, _| Action::Serve))),
            calls: Arc::default(),
            webhook: Arc::default(),
        }
    }

    /// Replaces the script.
    pub fn script(&self, script: impl FnMut(&Call, &mut Objects) -> Action + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    /// To read, or to change as another client would.
    pub fn objects(&self) -> MutexGuard<'_, Objects> {
        self.objects.lock()
    }

    /// Every request so far, served or not.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    /// A real client whose requests come here.
    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(
            tower::service_fn(move |request| server.clone().answer(request)),
            "default",
        )
    }

    /// Evicts as another client would, and gives the code and the message of the answer.
    pub async fn evict(&self, pod: &str, options: Value) -> (u16, String) {
        let (namespace, name) = pod.split_once('/').unwrap_or_default();
        let eviction =
            json!({"metadata": {"namespace": namespace, "name": name}, "deleteOptions": options});
        let request = Request::post(format!(
            "/api/v1/namespaces/{namespace}/pods/{name}/eviction"
        ));
        let Ok(request) = request.body(Body::from(eviction.to_string().into_bytes())) else {
            return (400, String::new());
        };
        let Ok(reply) = self.clone().answer(request).await else {
            return (503, String::new());
        };
        let code = reply.status().as_u16();
        let Ok(body) = reply.into_body().collect().await;
        let status: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
        (code, text(&status["message"]).into())
    }

    async fn answer(self, request: Request<Body>) -> std::io::Result<Reply> {
        let (head, body) = request.into_parts();
        let mut call = Call::new(
            &head,
            &body.collect_bytes().await.map_err(std::io::Error::other)?,
        );
        self.calls.lock().push(call.clone());
        let action = (self.script.lock())(&call, &mut self.objects());
        if let Action::Delay(time) = action {
            tokio::time::sleep(time).await;
        }
        if call.is_dry_run() && call.resource == "configmaps" {
            call.body = self.admit("configmaps", "ConfigMap", call.body).await;
        }
        let refusal = match call.resource.as_str() {
            "pods/eviction" => self.validate(&call.body, call.is_dry_run()).await,
            _ => None,
        };
        let serve = || match &refusal {
            Some(status) => routes::reply(status["code"].as_u64().unwrap_or(500) as u16, status),
            None => routes::serve(&call, &mut self.objects()),
        };
        match action {
            Action::Serve | Action::Delay(_) => Ok(serve()),
            Action::Fail(code) => Ok(status(code, "scripted")),
            Action::Throttle(code, seconds) => {
                let (mut head, body) = status(code, "throttled").into_parts();
                head.headers
                    .insert(http::header::RETRY_AFTER, seconds.into());
                Ok(Response::from_parts(head, body))
            }
            Action::ServeAndFail => {
                serve();
                Ok(status(500, "scripted"))
            }
            Action::ServeAndHang => {
                serve();
                std::future::pending().await
            }
            Action::CutShort => Ok(routes::cut_short(serve()).await),
            Action::Disconnect => Err(std::io::ErrorKind::ConnectionReset.into()),
        }
    }
}
