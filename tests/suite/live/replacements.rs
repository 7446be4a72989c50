//! What Kubernetes' own controllers make of reseat's evictions, under policies with no safety settings.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reseat_rig::{
    free_port,
    kubelet::{Kubelet, is_serving},
};

use crate::support::*;

const PODS: &str = "/api/v1/pods";

/// A control plane with every controller that replaces a pod, or refuses to.
struct Company {
    _kubelet: Kubelet,
    plane: ControlPlane,
    /// For each app, the fewest pods that have served since this was last cleared.
    least: Arc<Mutex<BTreeMap<String, usize>>>,
}

fn serving(pods: &[Value]) -> BTreeMap<String, usize> {
    let mut apps = BTreeMap::new();
    for pod in pods {
        *apps
            .entry(text(&pod["metadata"]["labels"]["app"]).into())
            .or_default() += usize::from(is_serving(pod));
    }
    apps
}

fn of_kind(api_version: &str, kind: &str, workload: Value, spec: Value) -> Value {
    with(
        workload,
        json!({"apiVersion": api_version, "kind": kind, "spec": spec}),
    )
}

impl Company {
    /// With these workloads on n1, and a pod Ready only after it has been passed over a few times.
    fn start(workloads: &[Value], pods: usize) -> Result<Self> {
        let mut plane = ControlPlane::start([
            objects::namespace("shop"),
            objects::namespace("team"),
            objects::node("n1", "a", 16),
        ])?;
        plane.start_scheduler(&json!([]))?;
        plane.start_controllers_and(",job,resourcequota,garbagecollector")?;
        let least = Arc::new(Mutex::new(BTreeMap::<String, usize>::new()));
        let (seen, rounds) = (least.clone(), Mutex::new(BTreeMap::<String, u32>::new()));
        let observe = move |pods: &[Value]| {
            let now = serving(pods);
            for (app, least) in seen.lock().iter_mut() {
                *least = now.get(app).copied().unwrap_or(0).min(*least);
            }
        };
        let may_start = move |pod: &Value| {
            let mut rounds = rounds.lock();
            let waited = rounds
                .entry(text(&pod["metadata"]["uid"]).into())
                .or_default();
            *waited += 1;
            *waited > 10
        };
        let _kubelet =
            Kubelet::start_choosy(&plane.admin, Duration::from_millis(100), observe, may_start);
        plane.apply(&list(workloads).to_string())?;
        let company = Self {
            _kubelet,
            plane,
            least,
        };
        *company.least.lock() = serving(&company.settled(pods)?);
        Ok(company)
    }

    /// Admission taints a new node until its kubelet reports.
    fn add_node(&self, name: &str) -> Result<()> {
        self.plane
            .apply(&objects::node(name, "a", 16).to_string())?;
        self.set_taints(name, Value::Null)
    }

    fn set_taints(&self, node: &str, taints: Value) -> Result<()> {
        let path = format!("/api/v1/nodes/{node}");
        let patch = json!({"spec": {"taints": taints}});
        self.plane.admin.patch(&path, &patch).map(drop)
    }

    fn settled(&self, count: usize) -> Result<Vec<Value>> {
        reseat_rig::wait_within(Duration::from_secs(120), "every pod to be Ready", || {
            let pods = self.plane.admin.list(PODS).ok()?;
            (pods.len() == count && pods.iter().all(is_serving)).then_some(pods)
        })
    }

    fn run(&self, policy: &Value) -> Result<Ran> {
        let port = free_port();
        let flags = format!("--secure-port={port} --webhook-url=https://127.0.0.1:{port}");
        Ok(Ran::of(&mut self.plane.run_command(policy, &flags)?)?.ends(0, &[]))
    }

    /// The apps that have lost a pod to reseat.
    fn evicted_apps(&self) -> Vec<String> {
        let app = |pod: String| pod.split(['/', '-']).nth(1).map(String::from);
        let mut apps = Vec::from_iter(self.plane.evicted().into_iter().filter_map(app));
        apps.sort();
        apps.dedup();
        apps
    }
}

#[test]
fn three_old_pods_are_renewed_and_one_is_always_ready() -> Result<()> {
    let company = Company::start(&[deployment("web", 3, 100, json!({}))], 3)?;
    company.add_node("n2")?;
    wait("the pods to be old", || {
        let ran = company
            .plane
            .run_command(&policy(&[lifetime(1, json!({}))], json!({})), "--dry-run");
        ran.and_then(|mut command| Ran::of(&mut command))
            .is_ok_and(|ran| ran.err.matches("Evicted pod in dry run").count() == 3)
    })?;
    company.run(&policy(&[lifetime(1, json!({}))], json!({})))?;
    company.settled(3)?;
    assert_eq!(
        (company.plane.evicted().len(), company.least.lock()["web"]),
        (3, 1)
    );
    Ok(())
}

#[test]
fn the_charts_policy_and_packing_fail_no_job_and_lose_no_pod() -> Result<()> {
    let app = |name, replicas, spec| deployment(name, replicas, 500, spec);
    let mut job = of_kind(
        "batch/v1",
        "Job",
        app("etl", 2, json!({"restartPolicy": "Never"})),
        json!({"parallelism": 2, "backoffLimit": 0}),
    );
    for key in ["replicas", "selector"] {
        job["spec"].as_object_mut().map(|spec| spec.remove(key));
    }
    let host_path = json!({"volumes": [{"name": "h", "hostPath": {"path": "/var/lib/cache"}}]});
    let in_team = json!({"metadata": {"namespace": "team"}});
    let workloads = [
        job,
        app("web", 4, json!({})),
        app("lone", 1, json!({})),
        app("cache", 2, host_path),
        of_kind("apps/v1", "StatefulSet", app("db", 3, json!({})), json!({})),
        with(app("stats", 2, json!({})), in_team.clone()),
    ];
    let company = Company::start(&workloads, 14)?;
    let plane = &company.plane;
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "late"}, "spec": {"hard": {"pods": 1}}});
    plane.apply(&with(quota, in_team).to_string())?;
    wait("the quota to be overdrawn", || {
        let quota = plane
            .admin
            .get("/api/v1/namespaces/team/resourcequotas/late");
        quota.is_ok_and(|quota| quota["status"]["used"]["pods"] == "2")
    })?;
    for node in ["n2", "n3", "n4"] {
        company.add_node(node)?;
    }
    company.set_taints("n1", json!([{"key": "retiring", "effect": "NoSchedule"}]))?;

    let manifests: Vec<Value> =
        serde_saphyr::from_multiple(&chart("--show-only templates/policy.yaml")?)?;
    let charts_policy = serde_saphyr::from_str(text(&manifests[0]["data"]["policy.yaml"]))?;
    for _ in 0..4 {
        company.run(&charts_policy)?;
        company.settled(14)?;
    }
    assert_eq!(company.evicted_apps(), ["db", "web"]);

    company.set_taints("n1", Value::Null)?;
    let before = plane.evicted().len();
    let packing = profile(
        "p",
        "balance",
        "ConsolidateNodes",
        json!({"cost": "Count", "maxNodes": "100%"}),
        json!({}),
    );
    let moves = json!({"reseat": {"moves": {"steer": true, "surge": true}}});
    let packing = policy(&[packing], moves);
    // minAvailable leaves the StatefulSet's last pod to a second cycle.
    company.run(&packing)?;
    company.settled(14)?;
    company.run(&packing)?;
    let pods = company.settled(14)?;
    let nodes = Vec::from_iter(pods.iter().map(|pod| text(&pod["spec"]["nodeName"])));
    assert_eq!(nodes, ["n1"; 14]);
    assert!(plane.evicted().len() > before);
    assert_eq!(company.evicted_apps(), ["db", "web"]);
    assert!(company.least.lock().values().all(|least| *least > 0));
    let status = &plane.admin.get("/apis/batch/v1/namespaces/shop/jobs/etl")?["status"];
    assert!(
        status["active"] == 2 && status["failed"].is_null(),
        "{status}"
    );
    Ok(())
}
