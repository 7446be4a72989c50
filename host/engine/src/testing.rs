//! Small clusters and policies for the unit tests, and a strategy that needs no sandbox.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    decision::{Cause, Intent},
    gate::{Context, GateView},
    object::needs::Needs,
    plan::{self, Plan, Plugins, Run},
    policy::{self, Catalog, Configured, Description, Draft, Point, Policy, settings::Limits},
    record::{Backoff, Outcome, Phase, Record},
    snapshot::{self, Header, Snapshot, Store},
    workload::Workload,
};

pub const NOW: i64 = 1_767_225_600;
const STRATEGY: &str = "Drain";

fn workload(name: &str) -> Workload {
    Workload {
        namespace: "shop".into(),
        kind: "ReplicaSet".into(),
        name: name.into(),
    }
}

/// One pod of three left `origin` five minutes ago. Pods younger than half an hour are replacements.
pub fn record_of(app: &str, origin: &str) -> Record {
    Record {
        at: NOW - 300,
        name: format!("{app}-gone").into(),
        uid: format!("{app}-gone").into(),
        workload: workload(app),
        controller: app.into(),
        strategy: STRATEGY.into(),
        node: origin.into(),
        newest: NOW - 1800,
        replicas: 3,
        phase: Phase::Expecting,
        outcome: Outcome::Evicted,
        ..Record::default()
    }
}

pub fn backoff_of(app: &str, until: i64) -> Backoff {
    Backoff {
        workload: workload(app),
        strategy: STRATEGY.into(),
        outcome: Outcome::CameBack,
        failures: 1,
        until,
    }
}

pub fn time(seconds_ago: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(NOW - seconds_ago).unwrap()
}

/// A JSON merge patch.
pub fn with(mut base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else {
        return patch;
    };
    for (key, value) in patch {
        base[&key] = with(base[&key].take(), value);
    }
    base
}

pub fn node(name: &str, cores: u32) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": {"cpu": cores, "pods": 110}},
    })
}

/// Ready and an hour old. `web-0` has the label `app: web`, and belongs to the ReplicaSet `web`.
pub fn pod(name: &str, node: &str, cores: u32) -> Value {
    let app = name.split('-').next();
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "shop", "name": name, "uid": name, "labels": {"app": app}, "creationTimestamp": time(3600),
            "ownerReferences": [{"kind": "ReplicaSet", "name": app, "controller": true}],
        },
        "spec": {"nodeName": node, "containers": [{"name": "main", "resources": {"requests": {"cpu": cores}}}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub fn store(objects: &[Value]) -> Store {
    let list = json!({"kind": "List", "items": objects}).to_string();
    snapshot::read("test", list.as_bytes(), &Needs::default())
        .unwrap()
        .0
}

pub fn snapshot(objects: &[Value]) -> Arc<Snapshot> {
    Arc::new(Snapshot::new(&store(objects), Header::default()))
}

/// Asks that these pods leave their nodes, in this order. The name `fail` makes it fail there.
pub struct Drain<'a>(pub &'a [&'a str]);

impl Plugins for Drain<'_> {
    fn run(&self, mut view: GateView) -> (GateView, Run) {
        for name in self.0 {
            if *name == "fail" {
                return (
                    view,
                    Run {
                        failure: Some("it failed".into()),
                        ..Run::default()
                    },
                );
            }
            if let Some(pod) = view.snapshot().find_pod("shop", name) {
                view.propose(pod, Intent::Leave, "the test says so");
            }
        }
        (view, Run::default())
    }
}

impl Catalog for Description {
    fn descriptions(&self) -> Vec<&Description> {
        vec![self]
    }

    fn configure(&self, _: &str, _: &str, _: Limits) -> Result<Configured, String> {
        Ok(Configured::default())
    }
}

/// Enables [`Drain`] under `nodeFit`, with these further keys.
pub fn policy(top: Value) -> Arc<Policy> {
    let profile = json!({"name": "p", "pluginConfig": [{"name": STRATEGY}], "plugins": {"deschedule": {"enabled": [STRATEGY]}}});
    let written = json!({"apiVersion": policy::API_VERSION, "kind": "DeschedulerPolicy", "profiles": [profile], "reseat": {"nodeFit": true}});
    let catalog = Description {
        name: STRATEGY.into(),
        version: String::new(),
        summary: String::new(),
        points: vec![Point::Deschedule],
        args_schema: json!({}),
        built_in: true,
    };
    Arc::new(
        Draft::among("test", vec![with(written, top)])
            .unwrap()
            .compile(&catalog)
            .unwrap(),
    )
}

pub fn context() -> Context {
    Context {
        now: time(0),
        ..Context::default()
    }
}

pub fn drain(objects: &[Value], top: Value, context: &Context, pods: &[&str]) -> Plan {
    plan::plan(&snapshot(objects), &policy(top), context, &Drain(pods))
}

pub fn evicted(plan: &Plan) -> Vec<&str> {
    plan.evictions
        .iter()
        .map(|eviction| &*plan.snapshot.pod(eviction.pod).name)
        .collect()
}

pub fn refused(plan: &Plan) -> Vec<(&str, Cause)> {
    plan.refused
        .iter()
        .map(|refusal| (&*plan.snapshot.pod(refusal.pod).name, refusal.cause))
        .collect()
}

/// A Deployment `web` with these settings, and its pods `web-0`, `web-1`... of one core on n1.
pub fn deployment(replicas: usize, spec: Value) -> Vec<Value> {
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "spec": with(json!({"replicas": replicas}), spec),
        "metadata": {"namespace": "shop", "name": "web", "uid": "web", "annotations": {"deployment.kubernetes.io/revision": "1"}},
    });
    let pods = (0..replicas).map(|index| replica(&format!("web-{index}"), "n1"));
    pods.chain([owner]).collect()
}

/// A pod of that Deployment.
pub fn replica(name: &str, node: &str) -> Value {
    let owner =
        json!({"kind": "ReplicaSet", "name": "web-abc", "uid": "web-abc", "controller": true});
    with(
        pod(name, node, 1),
        json!({"metadata": {"labels": {"pod-template-hash": "abc"}, "ownerReferences": [owner]}}),
    )
}

/// That pod once a move to n2 has detached it.
pub fn detached(name: &str) -> Value {
    let mark = json!({"journal": "home/moves", "source": "n1", "destination": "n2", "deadline": time(-600), "started": time(0)});
    let owner = json!({"kind": "Deployment", "name": "web", "uid": "web", "controller": true});
    let kept =
        json!({"kind": "ReplicaSet", "name": "web-abc", "uid": "web-abc", "controller": false});
    with(
        replica(name, "n1"),
        json!({"metadata": {"annotations": {"reseat.dev/move": mark.to_string()}, "ownerReferences": [owner, kept]}}),
    )
}

/// The top-level keys of a policy that steers and surges and lets a lone replica go, with these further settings.
pub fn moving(settings: Value) -> Value {
    json!({"reseat": with(json!({"moves": {"steer": true, "surge": true}, "minAvailable": 0}), settings)})
}
