//! The webhook on evictions of a large cluster, while cycles run without a pause.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use reseat_engine::base::document;
use reseat_rig::{
    control_plane::{Admin, ControlPlane},
    free_port,
    generate::{Recipe, Shape, objects::with},
    wait_within,
};
use serde_json::{Value, json};

use crate::{
    cost::reseat,
    running::{CYCLE_DONE, start, wait},
};

const SURGES: usize = 20;
const REVIEWS: usize = 3000;
const BURST: usize = 500;
const HOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

#[derive(Clone)]
pub struct Pod {
    namespace: String,
    name: String,
    app: String,
}

impl Pod {
    fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    fn eviction(&self) -> Value {
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": self.namespace, "name": self.name}})
    }

    pub fn is_held(&self, admin: &Admin) -> bool {
        let answer = admin.create(&format!("{}/eviction", self.path()), &self.eviction());
        answer.is_err_and(|error| error.to_string().contains("drains.reseat.dev"))
    }
}

/// The cluster's Deployments' pods, handed out node by node.
#[derive(Default)]
pub struct Nodes(BTreeMap<String, Vec<Pod>>);

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Nodes {
    pub fn add(&mut self, object: &Value) {
        let metadata = &object["metadata"];
        if object["kind"] == "Pod" && metadata["ownerReferences"][0]["kind"] == "ReplicaSet" {
            let on_its_node = self.0.entry(text(&object["spec"]["nodeName"]));
            on_its_node.or_default().push(Pod {
                namespace: text(&metadata["namespace"]),
                name: text(&metadata["name"]),
                app: text(&metadata["labels"]["app"]),
            });
        }
    }

    /// Cordons as many further nodes as have so many pods.
    pub fn cordon_for(&mut self, admin: &Admin, count: usize) -> Result<Vec<Pod>> {
        let mut pods = Vec::new();
        while pods.len() < count {
            let (node, on_it) = self.0.pop_first().context("the cluster is too small")?;
            let cordon = json!({"spec": {"unschedulable": true}});
            admin.patch(&format!("/api/v1/nodes/{node}"), &cordon)?;
            pods.extend(on_it);
        }
        pods.truncate(count);
        Ok(pods)
    }
}

fn print(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [median, p99, most] =
        [50, 99, 100].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    println!(
        "  {what}, {} times: median {median:.1?}, 99th percentile {p99:.1?}, most {most:.1?}",
        times.len()
    );
}

/// From an eviction just after its node's cordon, until the pod is detached.
fn surges(admin: &Admin, nodes: &mut Nodes) -> Result<()> {
    let (mut times, mut apps) = (Vec::new(), BTreeSet::new());
    while times.len() < SURGES {
        let pod = nodes.cordon_for(admin, 1)?.remove(0);
        // No controller makes replacements here, so a workload's second move would wait for good.
        if !apps.insert(pod.app.clone()) {
            continue;
        }
        let began = Instant::now();
        ensure!(pod.is_held(admin), "{} was let through", pod.name);
        while admin.get(&pod.path())?["metadata"]["annotations"]["reseat.dev/move"].is_null() {
            ensure!(
                began.elapsed().as_secs() < 60,
                "{} was not surged",
                pod.name
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        times.push(began.elapsed());
        // So that each meets the cycle at another point.
        std::thread::sleep(Duration::from_millis(737));
    }
    print("from an eviction to its surge", times);
    Ok(())
}

/// Asks the webhook as the API server would, for the pods of nodes that are being drained.
fn answers(admin: &Admin, nodes: &mut Nodes, url: &str) -> Result<()> {
    let (client, pods) = (reseat_rig::client()?, nodes.cordon_for(admin, 100)?);
    let mut times = Vec::new();
    for pod in pods.iter().cycle().take(REVIEWS) {
        let request = json!({"uid": "1", "kind": {"kind": "Eviction"}, "namespace": pod.namespace, "name": pod.name, "object": pod.eviction()});
        let began = Instant::now();
        let review: Value = client
            .post(url)
            .json(&json!({"request": request}))
            .send()?
            .json()?;
        times.push(began.elapsed());
        ensure!(review["response"]["status"]["code"] == 429, "{review}");
        std::thread::sleep(Duration::from_millis(10));
    }
    print("the webhook's answer", times);
    Ok(())
}

fn burst(admin: &Admin, nodes: &mut Nodes) -> Result<()> {
    let pods = nodes.cordon_for(admin, BURST)?;
    let began = Instant::now();
    let held = std::thread::scope(|scope| {
        let senders = Vec::from_iter(pods.iter().map(|pod| scope.spawn(|| pod.is_held(admin))));
        let answers = senders.into_iter().filter_map(|sender| sender.join().ok());
        answers.filter(|is_held| *is_held).count()
    });
    println!(
        "  of {BURST} evictions at once, {held} were held, all within {:.1?}",
        began.elapsed()
    );
    Ok(())
}

/// Writes the policy with these settings under `reseat`.
pub fn policy_with(plane: &ControlPlane, policy: &Path, settings: &Value) -> Result<PathBuf> {
    let written = document::read("the policy", std::fs::File::open(policy)?)?.remove(0);
    let policy = with(written, json!({"reseat": settings}));
    plane.write("policy.json", &policy.to_string())
}

pub fn measure(nodes: usize, policy: &Path) -> Result<()> {
    let recipe = Recipe {
        shape: Shape::Deployments,
        lean: true,
        ..Recipe::new(nodes)
    };
    let mut drained = Nodes::default();
    let plane = ControlPlane::start(recipe.objects().inspect(|object| drained.add(object)))?;
    // A pause leaves every strategy to run, and evicts nothing.
    let settings = json!({"paused": true, "moves": {"steer": true, "surge": true}, "drains": {"enabled": true, "timeout": "10m"}});
    let policy = policy_with(&plane, policy, &settings)?;
    let port = free_port();
    let flags = format!(
        "--descheduling-interval=1ms --secure-port={port} --webhook-url=https://127.0.0.1:{port}"
    );
    let mut process = start(
        &reseat()?,
        &plane,
        &plane.path("kubeconfig"),
        &policy,
        &flags,
    )?;
    wait(&mut process, CYCLE_DONE, 2)?;
    let url = wait_within(Duration::from_secs(60), "the webhook", || {
        let hooks = plane.admin.list(HOOKS).ok()?;
        Some(text(&hooks.first()?["webhooks"][0]["clientConfig"]["url"]))
    })?;
    println!("{nodes} nodes");
    let (began, cycles) = (Instant::now(), process.count(CYCLE_DONE));
    surges(&plane.admin, &mut drained)?;
    answers(&plane.admin, &mut drained, &url)?;
    burst(&plane.admin, &mut drained)?;
    println!(
        "  meanwhile {} cycles in {:.0?}, and a peak of {:.0} MiB",
        process.count(CYCLE_DONE) - cycles,
        began.elapsed(),
        process.memory("VmHWM")?
    );
    Ok(())
}
