//! Calls the webhooks for what their stored configurations select.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Objects, ScriptedApi};
use crate::generate::objects::with;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(3);

/// Answers an AdmissionReview that is sent to a URL. Null stands for a call that failed, which admits the object as it is.
pub type Webhook = Arc<dyn Fn(String, Value) -> BoxFuture<'static, Value> + Send + Sync>;

impl Objects {
    /// Whether a webhook is configured for a new object of this kind. A match condition is taken to list owners' UIDs.
    pub fn calls_webhook_for(&self, resource: &str, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let configurations = self.all("mutatingwebhookconfigurations");
        let mut webhooks = configurations
            .filter_map(|stored| stored["webhooks"].as_array())
            .flatten();
        webhooks.any(|webhook| {
            let labels = &webhook["objectSelector"]["matchLabels"];
            let condition = webhook["matchConditions"][0]["expression"].as_str();
            webhook["rules"][0]["resources"][0] == resource
                && (labels.is_null() || *labels == metadata["labels"])
                && condition.is_none_or(|condition| {
                    condition.contains(&metadata["ownerReferences"][0]["uid"].to_string())
                })
        })
    }
}

impl ScriptedApi {
    /// Replaces the webhook.
    pub fn set_webhook(&self, webhook: Webhook) {
        *self.webhook.lock() = Some(webhook);
    }

    /// The Status with which the webhook refuses an eviction, if it does.
    pub(super) async fn validate(&self, eviction: &Value, is_dry_run: bool) -> Option<Value> {
        let url = (self.objects().all("validatingwebhookconfigurations")).find_map(|stored| {
            Some(
                stored["webhooks"][0]["clientConfig"]["url"]
                    .as_str()?
                    .to_owned(),
            )
        })?;
        let webhook = self.webhook.lock().clone()?;
        let metadata = &eviction["metadata"];
        let review = json!({"request": {
            "kind": {"kind": "Eviction"}, "namespace": metadata["namespace"], "name": metadata["name"],
            "userInfo": {"username": "admin"}, "dryRun": is_dry_run, "object": eviction,
        }});
        let mut answer = timeout(WEBHOOK_TIMEOUT, webhook(url, review)).await.ok()?;
        (answer["response"]["allowed"] == false).then(|| answer["response"]["status"].take())
    }

    pub(super) async fn admit(&self, resource: &str, kind: &str, mut object: Value) -> Value {
        let webhook = self.webhook.lock().clone();
        let Some(webhook) = webhook.filter(|_| self.objects().calls_webhook_for(resource, &object))
        else {
            return object;
        };
        let answer = webhook(
            String::new(),
            json!({"request": {"kind": {"kind": kind}, "object": object}}),
        )
        .await;
        let patch = STANDARD.decode(answer["response"]["patch"].as_str().unwrap_or_default());
        let operations: Vec<Value> =
            serde_json::from_slice(&patch.unwrap_or_default()).unwrap_or_default();
        for operation in operations {
            let path = operation["path"].as_str().unwrap_or_default().rsplit('/');
            let added = path
                .filter(|key| !key.is_empty())
                .fold(operation["value"].clone(), |value, key| json!({key: value}));
            object = with(object, added);
        }
        object
    }
}
