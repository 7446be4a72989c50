//! Passes an AdmissionReview to the webhook that it is for.

use std::sync::Arc;

use reseat_cluster::{Api, Clock};
use reseat_engine::object::Key;
use serde_json::{Value, json};

use super::{gating, holding};
use crate::{Health, HeldEvictions, PendingReplacements};

/// What the webhooks answer from.
#[derive(Clone)]
pub struct Webhooks {
    pub(crate) pending: Arc<PendingReplacements>,
    pub(crate) held: Arc<HeldEvictions>,
    health: Arc<Health>,
}

impl Webhooks {
    /// For the journal of this namespace and name.
    pub fn new(api: &Api, journal: Key, clock: Clock, health: Arc<Health>) -> Self {
        Self {
            pending: PendingReplacements::new(api, journal.clone(), clock, health.clone()).into(),
            held: HeldEvictions::new(api, journal, clock, health.clone()).into(),
            health,
        }
    }

    /// The answer to an AdmissionReview that was sent to this path.
    pub async fn review(&self, path: &str, review: &Value) -> Value {
        let request = &review["request"];
        let mut response = match request["kind"]["kind"].as_str() {
            Some("Eviction") if self.held.is_called_by_the_api_server(path) => {
                holding::respond(&self.held, &self.health, request).await
            }
            _ => gating::respond(&self.pending, request).await,
        };
        response["uid"] = request["uid"].clone();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
