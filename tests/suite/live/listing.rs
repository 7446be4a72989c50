//! How reseat reads a cluster: as protobuf, from the server's cache, and no more than it needs.

use std::collections::BTreeSet;

use fastrand::Rng;
use reqwest::Method;
use reseat_engine::{
    base::protobuf::{self, Fields, Payload},
    object::{Encoded, Native, Reducer, needs::Needs},
};
use reseat_rig::proxy::Proxy;

use crate::support::*;

const KINDS: [Native; 17] = [
    Native::Pod,
    Native::Node,
    Native::Namespace,
    Native::PriorityClass,
    Native::Budget,
    Native::Claim,
    Native::Volume,
    Native::Deployment,
    Native::StatefulSet,
    Native::ReplicaSet,
    Native::Quota,
    Native::CsiNode,
    Native::StorageClass,
    Native::DeviceClass,
    Native::ResourceSlice,
    Native::ResourceClaim,
    Native::ResourceClaimTemplate,
];

fn root_of(api_version: &str) -> String {
    format!(
        "/{}/{api_version}",
        if api_version == "v1" { "api" } else { "apis" }
    )
}

/// Makes values of any type in the server's OpenAPI document, with fields absent, zero or set at random.
struct Inventor {
    schemas: Value,
    rng: Rng,
}

impl Inventor {
    fn pick(&mut self, choices: Value) -> Value {
        choices[self.rng.usize(..items(&choices).len())].clone()
    }

    fn named(&mut self, name: &str) -> Value {
        match name.rsplit('.').next() {
            Some("Time") => self.pick(json!(["1969-07-20T20:17:00Z", "2026-01-01T00:00:00Z"])),
            Some("Quantity") => self.pick(json!(["0", "250m", "3Gi"])),
            Some("IntOrString") => self.pick(json!([0, 7, "25%"])),
            Some("RawExtension" | "ManagedFieldsEntry") => Value::Null,
            // A stored one always has a time. Without one, each read would give it the time of that read.
            Some("DeviceTaint") => {
                let mut taint = self.value("", &self.schemas[name].clone());
                taint["timeAdded"] = self.named("Time");
                taint
            }
            _ => self.value("", &self.schemas[name].clone()),
        }
    }

    fn value(&mut self, key: &str, schema: &Value) -> Value {
        if let Some(reference) = schema["allOf"][0]["$ref"]
            .as_str()
            .or(schema["$ref"].as_str())
        {
            return self.named(reference.trim_start_matches("#/components/schemas/"));
        }
        match text(&schema["type"]) {
            _ if schema["enum"].is_array() => self.pick(schema["enum"].clone()),
            "string" if key == "operator" => self.pick(json!(["In", "NotIn", "Exists"])),
            "string" => self.pick(json!(["", "a", "cpu", "Ready", "True", "ünï \"code\""])),
            "integer" => self.pick(json!([
                0,
                0,
                1,
                3,
                300,
                if key == "priority" { -5 } else { 2 }
            ])),
            "boolean" => self.rng.bool().into(),
            "array" => (0..self.rng.u8(..3))
                .map(|_| self.value(key, &schema["items"]))
                .filter(|item| !item.is_null())
                .collect(),
            _ if let Some(value) = schema.get("additionalProperties") => ["cpu", "a/b"]
                [self.rng.usize(..2)..]
                .iter()
                .map(|key| (*key, self.value("", value)))
                .collect(),
            _ => {
                let mut object = json!({});
                for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                    if self.rng.u8(..3) > 0 || items(&schema["required"]).contains(&json!(key)) {
                        object[key] = self.value(key, field);
                    }
                }
                object
            }
        }
    }
}

fn invented_objects(seeds: std::ops::Range<u64>) -> Result<Vec<Value>> {
    let empty = ControlPlane::start([])?;
    let mut objects = Vec::new();
    for names in KINDS.map(Native::names) {
        let schemas = empty
            .admin
            .get(&format!("/openapi/v3{}", root_of(names.api_version)))?["components"]["schemas"]
            .take();
        let is_it =
            |schema: &Value| schema["x-kubernetes-group-version-kind"][0]["kind"] == names.kind;
        let schema = schemas
            .as_object()
            .into_iter()
            .flat_map(|all| all.values())
            .find(|schema| is_it(schema))
            .cloned()
            .unwrap_or_default();
        let mut inventor = Inventor {
            schemas,
            rng: Rng::new(),
        };
        for seed in seeds.clone() {
            inventor.rng.seed(seed);
            let namespace = if names.namespaced { "shop" } else { "" };
            let mut object = with(
                inventor.value("", &schema),
                objects::object(
                    names.api_version,
                    names.kind,
                    namespace,
                    &format!("x{seed}"),
                ),
            );
            object["metadata"]["resourceVersion"].take();
            objects.push(object);
        }
    }
    Ok(objects)
}

/// Where two forms of an object differ. An empty list is as good as none, the table leaves
/// `managedFields` out, and protobuf does not say the type of an object within another.
fn differences(path: &str, ours: &Value, json: &Value) -> Vec<String> {
    match (ours, json) {
        (Value::Null, _)
            if path.ends_with("volumeClaimTemplates.apiVersion")
                || path.ends_with("volumeClaimTemplates.kind") =>
        {
            Vec::new()
        }
        (Value::Object(left), Value::Object(right)) => {
            let keys = BTreeSet::from_iter(
                left.keys()
                    .chain(right.keys())
                    .filter(|key| *key != "managedFields"),
            );
            keys.into_iter()
                .flat_map(|key| differences(&format!("{path}.{key}"), &ours[key], &json[key]))
                .collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => left
            .iter()
            .zip(right)
            .flat_map(|(ours, json)| differences(path, ours, json))
            .collect(),
        (Value::Null, Value::Array(empty)) if empty.is_empty() => Vec::new(),
        _ if ours == json => Vec::new(),
        _ => vec![format!("{path}: {ours} for {json}")],
    }
}

/// `RESEAT_PROTOBUF_OBJECTS` sets how many of each kind are tried.
#[test]
fn protobuf_and_json_give_the_same_objects() -> Result<()> {
    let seeds = seeds("RESEAT_PROTOBUF_OBJECTS", 25)?;
    let plane = ControlPlane::start(invented_objects(seeds.clone())?)?;
    for native in KINDS {
        let reducer = Reducer::new(&native.kind(), &Needs::default()).expect("it is native");
        let message = reducer.message().expect("it is in the table");
        let path = format!(
            "{}/{}",
            root_of(native.names().api_version),
            native.names().resource
        );
        let request = plane
            .admin
            .request(Method::GET, &path)
            .header("accept", "application/vnd.kubernetes.protobuf");
        let reply = request.send()?.bytes()?;
        let mut fields = Fields(protobuf::unwrap_envelope(&reply)?);
        fields.take()?;
        let mut reduced = 0;
        for object in plane.admin.list(&path)? {
            let Some((_, Payload::Bytes(bytes))) = fields.take()? else {
                anyhow::bail!("{path} lacks {object}")
            };
            assert_eq!(
                differences(&path, &message.decode(bytes)?, &object),
                [""; 0]
            );
            let from_json = reducer.reduce(Encoded::Json(&object.to_string())).ok();
            assert_eq!(
                reducer.reduce(Encoded::Protobuf(message, bytes)).ok(),
                from_json,
                "{object}"
            );
            reduced += u64::from(from_json.is_some());
        }
        assert!(
            5 * reduced > seeds.end,
            "only {reduced} of {path} were valid"
        );
    }
    Ok(())
}

#[test]
fn a_pod_changed_just_before_the_start_is_seen_changed() -> Result<()> {
    let plane = ControlPlane::start(shop(1100))?;
    let proxy = Proxy::start(&plane)?;
    plane.kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    let marked = json!({"labelSelector": {"matchLabels": {"marked": "yes"}}});
    let policy = policy(&[lifetime(1, marked)], json!({}));
    let mut served_by_the_cache = false;
    // The server's own lease may be renewed between the change and the list, and then the cache lags too.
    for attempt in 0..8 {
        let name = format!("web-99{attempt}");
        plane.kubectl(&format!("label pod {name} -n shop marked=yes"))?;
        // This etcd tells the cache of pods nothing about a change to another kind.
        let lags = attempt == 0;
        if lags {
            plane.kubectl("label node n2 touched=yes")?;
        }
        plane
            .run_once(&policy, "--dry-run")?
            .ends(0, &[&format!("shop/{name}")]);
        let requests = proxy.take_traffic().0;
        let was_paged = requests.iter().any(|request| request.contains("continue="));
        assert!(was_paged || !lags, "{requests:?}");
        assert!(
            !requests
                .iter()
                .any(|request| request.contains("persistentvolumes?")
                    || request.contains("priorityclasses"))
        );
        served_by_the_cache = !was_paged;
        if served_by_the_cache {
            break;
        }
    }
    assert!(served_by_the_cache);
    Ok(())
}

#[test]
fn a_run_with_nothing_to_do_takes_a_lagging_cache_and_says_so() -> Result<()> {
    let plane = ControlPlane::start(shop(1100))?;
    let proxy = Proxy::start(&plane)?;
    plane.kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    plane.kubectl("label node n2 touched=yes")?;
    let policy = policy(&[lifetime(2_000_000_000, json!({}))], json!({}));
    (plane.run_once(&policy, "-v=1")?).ends(0, &["not proven current", "Cycle finished"]);
    let requests = proxy.take_traffic().0;
    assert!(!requests.iter().any(|request| request.contains("continue=")));
    Ok(())
}

#[test]
fn near_its_memory_limit_a_run_names_the_limit_to_set() -> Result<()> {
    let plane = ControlPlane::start(shop(2))?;
    for (limit, is_short) in [(20 << 20, true), (64_u64 << 30, false)] {
        let mut command = plane.run_command(&evict_old(json!({})), "--dry-run")?;
        let mut process = plane.spawn(command.env("RESEAT_MEMORY_LIMIT", limit.to_string()))?;
        assert_eq!(process.exit_code()?, Some(0));
        let advice = "of 20 are in use; raise the limit (in the chart, resources.limits.memory) to";
        assert_eq!(process.log().contains(advice), is_short);
        assert_eq!(process.log().contains("running short"), is_short);
    }
    Ok(())
}

#[test]
fn metadata_alone_shows_that_a_claim_is_being_deleted() -> Result<()> {
    let mut cluster = shop(0);
    for name in ["early", "late", "lasting"] {
        let mounts = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}});
        cluster.push(with(objects::pod("shop", name, name, "n1"), mounts));
        cluster.push(with(
            objects::object("v1", "PersistentVolumeClaim", "shop", name),
            json!({"metadata": {"finalizers": ["example.com/kept"]}}),
        ));
    }
    let plane = ControlPlane::start(cluster)?;
    plane
        .admin
        .delete("/api/v1/namespaces/shop/persistentvolumeclaims/early")?;
    let mut running = plane.run_for_good(&evict_old(json!({})), "--dry-run")?;
    running.wait_for("evicted=2", 1)?;
    plane
        .admin
        .delete("/api/v1/namespaces/shop/persistentvolumeclaims/late")?;
    running.wait_for("evicted=1", 1)
}
