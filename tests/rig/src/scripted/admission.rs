//! Calls a mutating webhook for what its stored configuration selects.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{Objects, ScriptedApi};
use crate::generate::objects::with;

/// Answers an AdmissionReview. Null stands for a call that failed, which admits the object as it is.
pub type Webhook = Arc<dyn Fn(Value) -> BoxFuture<'static, Value> + Send + Sync>;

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

    pub(super) async fn admit(&self, resource: &str, kind: &str, mut object: Value) -> Value {
        let webhook = self.webhook.lock().clone();
        let Some(webhook) = webhook.filter(|_| self.objects().calls_webhook_for(resource, &object))
        else {
            return object;
        };
        let answer = webhook(json!({"request": {"kind": {"kind": kind}, "object": object}})).await;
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
