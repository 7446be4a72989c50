//! What the scripted server does with a request that it serves.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use futures::StreamExt;
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Frame};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    objects::{Objects, key},
    patch,
};
use crate::generate::objects::{resource_of, with};

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// One request, as the server reads it.
#[derive(Clone, Debug)]
pub struct Call {
    /// As in RBAC: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: &'static str,
    /// As in RBAC, such as `pods` or `pods/eviction`. Empty for discovery. Those of metrics.k8s.io are named by their kind.
    pub resource: String,
    /// Empty for a whole collection.
    pub name: String,
    /// Null for a read.
    pub body: Value,
    /// When it came.
    pub at: Instant,
    is_strategic: bool,
    api_version: String,
    namespace: Option<String>,
    query: BTreeMap<String, String>,
}

impl Call {
    pub(super) fn new(head: &http::request::Parts, body: &[u8]) -> Self {
        let query: BTreeMap<_, _> =
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect();
        let parts: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let (root, rest) = parts.split_at(parts.len().min(if parts[0] == "api" { 2 } else { 3 }));
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => {
                (Some((*namespace).to_owned()), rest)
            }
            _ => (None, rest),
        };
        let (resource, name) = match rest {
            [resource, name, subresource] => (format!("{resource}/{subresource}"), *name),
            [resource, name] => ((*resource).into(), *name),
            _ => (rest.concat(), ""),
        };
        let resource = match (root.get(1), resource.as_str()) {
            (Some(&"metrics.k8s.io"), "nodes") => "nodemetricses".into(),
            (Some(&"metrics.k8s.io"), "pods") => "podmetricses".into(),
            _ => resource,
        };
        let verb = match head.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if query.contains_key("watch") => "watch",
            _ if name.is_empty() => "list",
            _ => "get",
        };
        let body = serde_json::from_slice(body).unwrap_or_default();
        Self {
            verb,
            resource,
            name: name.into(),
            body,
            at: Instant::now(),
            is_strategic: head
                .headers
                .get(http::header::CONTENT_TYPE)
                .is_some_and(|kind| kind == "application/strategic-merge-patch+json"),
            api_version: root[1..].join("/"),
            namespace,
            query,
        }
    }

    /// Whether it asks for a pod's eviction.
    pub fn is_eviction(&self) -> bool {
        self.resource == "pods/eviction" && !self.is_dry_run()
    }

    /// Whether it asks only whether a write would succeed.
    pub fn is_dry_run(&self) -> bool {
        self.query.contains_key("dryRun")
    }

    /// Whether it asks for a change.
    pub fn is_write(&self) -> bool {
        matches!(self.verb, "create" | "update" | "patch" | "delete") && !self.is_dry_run()
    }

    /// Whether it lists every object of its resource.
    pub fn is_whole_list(&self) -> bool {
        self.verb == "list" && self.query.contains_key("limit")
    }

    /// Whether it asks for a page after the first.
    pub fn is_later_page(&self) -> bool {
        self.number("continue") > 0
    }

    /// Whether it is a watch that begins with every object.
    pub fn is_streaming_list(&self) -> bool {
        self.query.contains_key("sendInitialEvents")
    }

    /// Whether it asks the watch cache for nothing older than some version.
    pub fn asks_the_cache(&self) -> bool {
        self.query
            .get("resourceVersionMatch")
            .is_some_and(|rule| rule == "NotOlderThan")
            && self.number("resourceVersion") > 0
    }

    /// Whether it lists one name only.
    pub fn is_narrowed(&self) -> bool {
        self.query.contains_key("fieldSelector")
    }

    fn number(&self, parameter: &str) -> u64 {
        self.query
            .get(parameter)
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)
    }
}

pub(super) fn reply(code: u16, body: &Value) -> Reply {
    let mut reply = Response::new(Full::new(Bytes::from(body.to_string())).boxed_unsync());
    *reply.status_mut() = StatusCode::from_u16(code).unwrap_or_default();
    reply
}

pub(super) fn status(code: u16, message: &str) -> Reply {
    reply(
        code,
        &json!({"kind": "Status", "code": code, "message": message}),
    )
}

/// Ends a reply after its first thousand bytes, as if that were all.
pub(super) async fn cut_short(reply: Reply) -> Reply {
    let (head, mut body) = reply.into_parts();
    let first = body
        .frame()
        .await
        .and_then(|frame| frame.ok()?.into_data().ok())
        .unwrap_or_default();
    Response::from_parts(
        head,
        Full::new(first.slice(..first.len().min(1000))).boxed_unsync(),
    )
}

pub(super) fn serve(call: &Call, objects: &mut Objects) -> Reply {
    let resource = call.resource.split('/').next().unwrap_or_default();
    let name = call.body["metadata"]["name"].as_str().unwrap_or(&call.name);
    let key = key(call.namespace.as_deref(), name);
    let stored = objects.get(resource, &key).cloned();
    let named_version = &call.body[if call.verb == "delete" {
        "preconditions"
    } else {
        "metadata"
    }]["resourceVersion"];
    let written = with(
        call.body.clone(),
        json!({"metadata": {"namespace": call.namespace}}),
    );
    let version = (call.query.get("resourceVersion")).and_then(|text| text.parse().ok());
    match (call.verb, stored) {
        _ if resource.is_empty() => discover(call, objects),
        // Without samples there is no metrics-server.
        ("list", _) if resource.ends_with("metricses") && objects.all(resource).count() == 0 => {
            status(404, "not found")
        }
        ("list", _) => list(call, objects.as_of(version)),
        ("watch", _) => watch(call, objects.as_of(version)),
        ("create", Some(pod)) if call.resource == "pods/eviction" => {
            evict(call, &key, pod, objects)
        }
        ("create", None) if call.resource == "pods/eviction" => status(404, "not found"),
        ("create", _) if objects.refuses(&written) => status(422, "no gates"),
        ("create", None) | (_, Some(_)) if call.is_dry_run() => reply(200, &written),
        ("create", Some(_)) => status(409, "it exists"),
        ("create", None) => {
            let uid = json!({"metadata": {"uid": format!("{key}@{}", objects.version())}});
            reply(201, &objects.put_in(resource, with(written, uid)))
        }
        (_, None) => status(404, "not found"),
        ("get", Some(object)) => reply(200, &object),
        (_, Some(object))
            if named_version.is_string()
                && *named_version != object["metadata"]["resourceVersion"] =>
        {
            status(409, "it has changed")
        }
        ("patch", Some(object)) => {
            let patched = patch::apply(object.clone(), &call.body, call.is_strategic);
            let metadata = &patched["metadata"];
            let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
            if metadata["uid"] != object["metadata"]["uid"]
                || owners.any(|owner| owner["kind"].is_null())
            {
                return status(422, "it is invalid");
            }
            reply(200, &objects.put_in(resource, patched))
        }
        ("delete", Some(object)) => {
            objects.remove(resource, &key);
            reply(200, &object)
        }
        (_, Some(_)) => reply(200, &objects.put_in(resource, written)),
    }
}

fn discover(call: &Call, objects: &Objects) -> Reply {
    let served = objects
        .all("customresourcedefinitions")
        .filter(|definition| definition["spec"]["apiVersion"] == call.api_version);
    let resources = Vec::from_iter(served.map(|definition| {
        let kind = &definition["spec"];
        json!({"name": resource_of(kind), "kind": kind["kind"], "namespaced": true, "singularName": "", "verbs": []})
    }));
    if resources.is_empty() {
        status(404, "not found")
    } else {
        reply(
            200,
            &json!({"groupVersion": call.api_version, "resources": resources}),
        )
    }
}

fn list(call: &Call, objects: &Objects) -> Reply {
    let wanted = call
        .query
        .get("fieldSelector")
        .and_then(|selector| selector.strip_prefix("metadata.name="));
    let items = Vec::from_iter(
        objects
            .all(&call.resource)
            .filter(|object| wanted.is_none_or(|name| object["metadata"]["name"] == name)),
    );
    let first = (call.number("continue") as usize).min(items.len());
    let end = match call.number("limit") as usize {
        0 => items.len(),
        limit => items.len().min(first + limit),
    };
    let next = if end < items.len() {
        end.to_string()
    } else {
        String::new()
    };
    reply(
        200,
        &json!({"metadata": {"resourceVersion": objects.version().to_string(), "continue": next}, "items": items[first..end]}),
    )
}

fn watch(call: &Call, objects: &mut Objects) -> Reply {
    let mut after = call.number("resourceVersion");
    let mut first = Vec::new();
    if call.is_streaming_list() {
        after = objects.version();
        let end = json!({"resourceVersion": after.to_string(), "annotations": {"k8s.io/initial-events-end": "true"}});
        first.extend(
            objects
                .all(&call.resource)
                .map(|object| json!({"type": "ADDED", "object": object})),
        );
        first.push(json!({"type": "BOOKMARK", "object": {"metadata": end}}));
    }
    let mut lines = objects.watch(&call.resource, after);
    let frames = futures::stream::iter(first)
        .map(|event| format!("{event}\n"))
        .chain(futures::stream::poll_fn(move |context| {
            lines.poll_recv(context)
        }))
        .map(|line| Ok(Frame::data(Bytes::from(line))));
    let end = tokio::time::sleep(Duration::from_secs(call.number("timeoutSeconds")));
    Response::new(StreamBody::new(frames.take_until(end)).boxed_unsync())
}

/// A budget guards the pods whose label `app` is its name.
fn evict(call: &Call, pod_key: &str, pod: Value, objects: &mut Objects) -> Reply {
    let options = &call.body["deleteOptions"];
    let uid = &options["preconditions"]["uid"];
    if uid.is_string() && *uid != pod["metadata"]["uid"] {
        return status(409, "the UID is another");
    }
    if pod["metadata"]["deletionTimestamp"].is_null() {
        let budget = key(
            call.namespace.as_deref(),
            pod["metadata"]["labels"]["app"]
                .as_str()
                .unwrap_or_default(),
        );
        match objects
            .get("poddisruptionbudgets", &budget)
            .and_then(|budget| budget["status"]["disruptionsAllowed"].as_u64())
        {
            Some(0) => {
                let mut refusal = reply(
                    429,
                    &json!({"message": "the budget is spent", "details": {"causes": [{"reason": "DisruptionBudget"}]}}),
                );
                refusal
                    .headers_mut()
                    .insert(http::header::RETRY_AFTER, 10.into());
                return refusal;
            }
            _ if call.is_dry_run() || options["dryRun"].is_array() => {
                return status(201, "it would be evicted");
            }
            Some(allowed) => {
                objects.patch(
                    "poddisruptionbudgets",
                    &budget,
                    json!({"status": {"disruptionsAllowed": allowed - 1}}),
                );
            }
            None => {}
        }
        objects.patch(
            "pods",
            pod_key,
            json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}),
        );
        objects.evicted.push((pod, Instant::now()));
    }
    status(201, "evicted")
}
