//! A stand-in for the kubelets, which need a container runtime: it marks bound pods Ready and
//! finishes deleting terminating ones.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use serde_json::{Value, json};

use crate::control_plane::Admin;

/// A list from the server's cache.
pub const PENDING_PODS: &str =
    "/api/v1/pods?resourceVersion=0&fieldSelector=status.phase%3DPending";

/// Stops when dropped.
pub struct Kubelet {
    _running: mpsc::Sender<()>,
    _thread: JoinHandle<()>,
}

impl Kubelet {
    /// Goes round every `pace`, and shows `observe` all pods before it changes any.
    pub fn start(
        admin: &Admin,
        pace: Duration,
        observe: impl FnMut(&[Value]) + Send + 'static,
    ) -> Self {
        Self::start_choosy(admin, pace, observe, |_| true)
    }

    /// As [`Self::start`], and a pod stays Pending for as long as `may_start` says no.
    pub fn start_choosy(
        admin: &Admin,
        pace: Duration,
        observe: impl FnMut(&[Value]) + Send + 'static,
        may_start: impl Fn(&Value) -> bool + Send + 'static,
    ) -> Self {
        Self::start_on("/api/v1/pods", admin, pace, observe, may_start)
    }

    /// For a cluster too large to list again and again. It finishes no deletion.
    pub fn start_for_pending(admin: &Admin, pace: Duration) -> Self {
        Self::start_on(PENDING_PODS, admin, pace, |_| (), |_| true)
    }

    fn start_on(
        list: &'static str,
        admin: &Admin,
        pace: Duration,
        mut observe: impl FnMut(&[Value]) + Send + 'static,
        may_start: impl Fn(&Value) -> bool + Send + 'static,
    ) -> Self {
        let admin = admin.clone();
        let (running, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(pace) == Err(RecvTimeoutError::Timeout) {
                let Ok(pods) = admin.list(list) else {
                    continue;
                };
                observe(&pods);
                for pod in pods
                    .iter()
                    .filter(|pod| pod["spec"]["nodeName"].is_string())
                {
                    let text = |key: &str| pod["metadata"][key].as_str().unwrap_or_default();
                    let path = format!(
                        "/api/v1/namespaces/{}/pods/{}",
                        text("namespace"),
                        text("name")
                    );
                    // Whatever fails is tried again in the next round.
                    if !text("deletionTimestamp").is_empty() {
                        let _ = admin.delete(&path);
                    } else if pod["status"]["phase"] == "Pending" && may_start(pod) {
                        let now = format!("{:.0}", jiff::Timestamp::now());
                        let status = json!({"phase": "Running", "startTime": now, "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}]});
                        let _ = admin.patch(&format!("{path}/status"), &json!({"status": status}));
                    }
                }
            }
        });
        Self {
            _running: running,
            _thread: thread,
        }
    }
}

/// Ready, and not on its way out.
pub fn is_serving(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
}
