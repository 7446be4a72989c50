//! A cluster whose node n1 is to be left, and the checks that every test of a move ends with.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, BufReader},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use reseat_rig::{
    free_port,
    kubelet::{Kubelet, is_serving},
    wait_within,
};

use crate::support::*;

pub const PODS: &str = "/api/v1/namespaces/shop/pods";
pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
pub const ELECTION: &str = "--leader-elect --leader-elect-lease-duration=6s --leader-elect-renew-deadline=4s --leader-elect-retry-period=500ms";

/// Moves every pod off a tainted node. Nothing else would choose n3, so a pod that lands there was steered.
pub fn moving(settings: Value) -> Value {
    let evictor = json!({"nodeSelector": "kubernetes.io/hostname=n3"});
    let strategy = profile(
        "p",
        "deschedule",
        "RemovePodsViolatingNodeTaints",
        json!({}),
        evictor,
    );
    let base = json!({"moves": {"steer": true, "surge": true}, "minAvailable": 0, "loopBreaker": {"enabled": false}});
    policy(&[strategy], json!({"reseat": with(base, settings)}))
}

/// Those of a workload of the chart, for a process outside the cluster.
pub fn arguments(pod_owner: &Value) -> String {
    let args = items(&pod_owner["spec"]["template"]["spec"]["containers"][0]["args"]);
    Vec::from_iter(args.iter().map(text))
        .join(" ")
        .replace("/policy-dir/policy.yaml", "policy")
}

#[derive(Default)]
struct Serving {
    /// The app of each pod that serves.
    apps: BTreeMap<String, String>,
    /// The fewest that an app has had since it lost a pod.
    least: BTreeMap<String, usize>,
}

pub struct Yard {
    _kubelet: Kubelet,
    pub plane: ControlPlane,
    is_holding: Arc<AtomicBool>,
    serving: Arc<Mutex<Serving>>,
}

impl Serving {
    fn note(&mut self, event: &Value) {
        let metadata = &event["object"]["metadata"];
        let app = text(&metadata["labels"]["app"]).to_owned();
        if event["type"] != "DELETED" && is_serving(&event["object"]) {
            self.apps.insert(text(&metadata["uid"]).into(), app);
        } else if self.apps.remove(text(&metadata["uid"])).is_some() {
            let left = self.apps.values().filter(|other| **other == app).count();
            let least = self.least.entry(app).or_insert(left);
            *least = left.min(*least);
        }
    }
}

/// Follows every change, so that no gap is too short to be seen.
fn watch_serving(plane: &ControlPlane) -> Result<Arc<Mutex<Serving>>> {
    let admin = plane.admin.clone();
    let mut version = text(&admin.get(PODS)?["metadata"]["resourceVersion"]).to_owned();
    let serving = Arc::new(Mutex::new(Serving::default()));
    let shared = Arc::downgrade(&serving);
    // The API server ends a watch that falls behind a burst. Short ones make every test resume.
    std::thread::spawn(move || {
        while let Some(serving) = shared.upgrade() {
            let path = format!("{PODS}?watch=1&timeoutSeconds=5&resourceVersion={version}");
            let answer = admin.request(reqwest::Method::GET, &path).send();
            let lines = answer
                .into_iter()
                .flat_map(|body| BufReader::new(body).lines());
            for event in lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
                let Some(reached) = event["object"]["metadata"]["resourceVersion"].as_str() else {
                    eprintln!("the watch failed: {event}");
                    break;
                };
                version = reached.into();
                serving.lock().note(&event);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    Ok(serving)
}

impl Yard {
    pub fn start() -> Result<Self> {
        let mut plane = ControlPlane::start([
            objects::namespace("shop"),
            objects::node("n1", "a", 64),
            objects::node("n2", "a", 64),
            objects::node("n3", "a", 2),
        ])?;
        plane.start_scheduler(&json!([]))?;
        plane.start_controllers_and(",garbagecollector")?;
        let is_holding = Arc::new(AtomicBool::new(false));
        let holds = is_holding.clone();
        let kubelet = Kubelet::start_choosy(
            &plane.admin,
            Duration::from_millis(100),
            |_| {},
            move |_| !holds.load(Ordering::Relaxed),
        );
        Ok(Self {
            _kubelet: kubelet,
            serving: watch_serving(&plane)?,
            plane,
            is_holding,
        })
    }

    /// While this is on, no new pod becomes Ready.
    pub fn hold_new_pods(&self, holds: bool) {
        self.is_holding.store(holds, Ordering::Relaxed);
    }

    pub fn set_node(&self, name: &str, spec: Value) -> Result<()> {
        self.plane
            .admin
            .patch(&format!("/api/v1/nodes/{name}"), &json!({"spec": spec}))
            .map(drop)
    }

    /// Replaces whatever runs with this workload, all on n1, and then taints n1.
    pub fn deploy(&self, workload: &Value) -> Result<()> {
        self.hold_new_pods(false);
        self.plane.kubectl(
            "delete deployments,statefulsets,replicasets,pdb --all -n shop --wait=false",
        )?;
        wait("an empty namespace", || {
            // That is quicker than the garbage collector.
            let _ = self
                .plane
                .admin
                .delete("/apis/apps/v1/namespaces/shop/replicasets");
            self.plane
                .admin
                .delete(PODS)
                .is_ok_and(|gone| items(&gone["items"]).is_empty())
        })?;
        self.set_node("n1", json!({"taints": null}))?;
        for node in ["n2", "n3"] {
            self.set_node(node, json!({"unschedulable": true}))?;
        }
        self.plane.apply(&workload.to_string())?;
        let pods = settled(
            &self.plane,
            workload["spec"]["replicas"]
                .as_u64()
                .context("no replicas")? as usize,
        )?;
        self.set_node(
            "n1",
            json!({"taints": [{"key": "retiring", "effect": "NoSchedule"}]}),
        )?;
        for node in ["n2", "n3"] {
            self.set_node(node, json!({"unschedulable": false}))?;
        }
        wait("the watch to catch up", || {
            let uids = pods.iter().map(|pod| text(&pod["metadata"]["uid"]));
            self.serving
                .lock()
                .apps
                .keys()
                .map(String::as_str)
                .collect::<BTreeSet<_>>()
                == uids.collect()
        })?;
        self.serving.lock().least.clear();
        Ok(())
    }

    /// A Deployment `web` of small pods.
    pub fn deploy_web(&self, replicas: u32) -> Result<()> {
        self.deploy(&deployment("web", replicas, 100, json!({})))
    }

    /// `reseat run` with its webhook on a free port.
    pub fn command(&self, policy: &Value, flags: &str) -> Result<Command> {
        let port = free_port();
        self.plane.run_command(
            policy,
            &format!("--secure-port={port} --webhook-url=https://127.0.0.1:{port} {flags}"),
        )
    }

    pub fn run(&self, policy: &Value, flags: &str) -> Result<Ran> {
        Ran::of(&mut self.command(policy, flags)?)
    }

    pub fn spawn(&self, policy: &Value, flags: &str) -> Result<Process> {
        self.plane.spawn(&mut self.command(policy, flags)?)
    }

    /// Waits until an old pod is detached and its replacement has a node, and returns the replacement.
    pub fn replacement(&self) -> Result<Value> {
        wait_within(
            Duration::from_secs(120),
            "a replacement with a node",
            || {
                let pods = self.plane.admin.list(PODS).ok()?;
                let is_detached =
                    |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment";
                let waiting = pods
                    .iter()
                    .find(|pod| pod["spec"]["nodeName"].is_string() && !is_serving(pod))?;
                pods.iter().any(is_detached).then(|| waiting.clone())
            },
        )
    }

    /// The fewest pods that `web` has had serving, since it was deployed with this many.
    pub fn least_serving(&self, replicas: usize) -> usize {
        self.serving
            .lock()
            .least
            .get("web")
            .map_or(replicas, |least| replicas.min(*least))
    }

    /// Waits until there are just this many pods, all Ready, owned and unmarked. Returns their nodes in order.
    pub fn clean(&self, replicas: usize) -> Result<Vec<String>> {
        let is_clean = |pod: &Value| {
            is_serving(pod)
                && pod["metadata"]["annotations"]["reseat.dev/move"].is_null()
                && pod["metadata"]["annotations"]["reseat.dev/move-request"].is_null()
                && pod["spec"]["schedulingGates"].is_null()
                && matches!(
                    text(&pod["metadata"]["ownerReferences"][0]["kind"]),
                    "ReplicaSet" | "StatefulSet"
                )
        };
        let mut pods = Vec::new();
        let waited = wait("clean pods", || {
            pods = self.plane.admin.list(PODS).unwrap_or_default();
            pods.len() == replicas && pods.iter().all(is_clean)
        });
        waited.with_context(|| json!(pods).to_string())?;
        wait("the watch to catch up", || {
            self.serving.lock().apps.len() == replicas
        })?;
        let mut nodes = Vec::from_iter(
            pods.iter()
                .map(|pod| text(&pod["spec"]["nodeName"]).to_owned()),
        );
        nodes.sort();
        Ok(nodes)
    }

    #[track_caller]
    pub fn assert_no_webhook_or_journal(&self) -> Result<()> {
        assert_eq!(json!(self.plane.admin.list(WEBHOOKS)?), json!([]));
        assert!(
            self.plane
                .admin
                .list("/api/v1/configmaps?fieldSelector=metadata.name=reseat-moves")?
                .is_empty()
        );
        Ok(())
    }
}
