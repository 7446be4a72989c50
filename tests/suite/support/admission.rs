//! A webhook that allows, denies or stalls evictions.

use reseat_rig::server::{Server, reply};

use super::{ControlPlane, Result, Value, json, text, wait, with};

pub enum Admission {
    Allow,
    Deny(u16, &'static str),
    Hang,
}

/// A real admission webhook on evictions, which decides by the pod's name.
pub fn eviction_webhook(plane: &ControlPlane, decide: fn(&str) -> Admission) -> Result<Server> {
    use base64::Engine;
    const PROBE: &str = "webhook-probe";
    let pair = reseat_rig::certificate()?;
    let server = Server::start(Some(&pair), move |request| async move {
        let review: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let name = text(&review["request"]["name"]);
        let response = match if name == PROBE {
            Admission::Deny(403, PROBE)
        } else {
            decide(name)
        } {
            Admission::Allow => json!({"allowed": true}),
            Admission::Deny(code, message) => {
                json!({"allowed": false, "status": {"code": code, "message": message}})
            }
            Admission::Hang => std::future::pending().await,
        };
        reply(
            200,
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": with(response, json!({"uid": review["request"]["uid"]}))}),
        )
    })?;
    let webhook = json!({
        "name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": server.url, "caBundle": base64::engine::general_purpose::STANDARD.encode(&pair.0)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
    });
    plane.admin.create(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &json!({"metadata": {"name": "test"}, "webhooks": [webhook]}),
    )?;
    let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": PROBE}});
    let evict = || {
        plane.admin.create(
            &format!("/api/v1/namespaces/default/pods/{PROBE}/eviction"),
            &probe,
        )
    };
    wait("the webhook", || {
        evict().is_err_and(|error| error.to_string().contains("denied the request"))
    })?;
    Ok(server)
}
