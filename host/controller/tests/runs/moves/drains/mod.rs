//! Other people's evictions, held by the webhook and turned into moves.

mod commands;
mod faults;
mod holding;
mod mishaps;
mod singletons;

use std::time::Duration;

use futures::future::join_all;
use tokio::{task::JoinHandle, time::Instant};

use super::*;

const TIMEOUT: u64 = 30;

fn draining(reseat: Value) -> Value {
    let usual = json!({"moves": {"steer": true, "surge": true}, "drains": {"enabled": true, "timeout": format!("{TIMEOUT}s")}});
    json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [], "reseat": with(usual, reseat)})
}

fn budget(app: &str, spec: Value) -> Value {
    let spec = with(json!({"selector": {"matchLabels": {"app": app}}}), spec);
    let budget = objects::object("policy/v1", "PodDisruptionBudget", "shop", app);
    with(budget, json!({"spec": spec}))
}

fn surging_by(most: Value, deployment: Value) -> Value {
    let strategy = json!({"rollingUpdate": {"maxSurge": most}});
    with(deployment, json!({"spec": {"strategy": strategy}}))
}

fn cordon(is_on: bool) -> Value {
    json!({"spec": {"unschedulable": is_on}})
}

fn daemon() -> reseat_controller::Config {
    steering(every(3600))
}

impl World {
    /// These workloads on n1, and nowhere to go.
    async fn on_one_node(policy: &Value, workloads: &[Value]) -> Self {
        let world = Self::running(policy, 640);
        world.deploy(workloads).await;
        world
    }

    /// The same beside the empty n2 and n3, with reseat running.
    async fn to_drain(policy: &Value, workloads: &[Value]) -> (Self, Instance) {
        let world = Self::on_one_node(policy, workloads).await;
        world.add_node("n2", 8);
        world.add_node("n3", 640);
        let instance = world.serve(daemon()).await;
        (world, instance)
    }

    async fn serve(&self, config: reseat_controller::Config) -> Instance {
        let instance = self.start(config).await;
        pass(3).await;
        instance
    }

    fn add_node(&self, name: &str, cores: u32) {
        self.server.objects().put(objects::node(name, "a", cores));
    }

    fn put(&self, object: Value) {
        self.server.objects().put(object);
    }

    fn hold_back(&self, app: &str) {
        self.server.objects().quirks.held.insert(app.into());
    }

    fn pods_on(&self, node: &str) -> Vec<String> {
        let pods = self.pods("").into_iter();
        Vec::from_iter((pods.filter(|pod| pod["spec"]["nodeName"] == node)).map(|pod| key_of(&pod)))
    }

    /// The code of the answer.
    async fn try_once(&self, pod: &str) -> u16 {
        self.server.evict(pod, json!({})).await.0
    }

    /// As kubectl does, for five minutes at most. Ends with the seconds that it took, if it finished.
    fn begin_drain(&self, node: &str) -> JoinHandle<Option<u64>> {
        self.patch("nodes", node, cordon(true));
        self.begin_evicting(node, 1)
    }

    fn begin_evicting(&self, node: &str, seconds_between_tries: u64) -> JoinHandle<Option<u64>> {
        let (server, pods, began) = (self.server.clone(), self.pods_on(node), Instant::now());
        tokio::task::spawn_local(async move {
            let evictions = join_all(pods.iter().map(async |pod| {
                while !matches!(server.evict(pod, json!({})).await.0, 201 | 404) {
                    pass(seconds_between_tries).await;
                }
            }));
            let finished = tokio::time::timeout(Duration::from_secs(300), evictions).await;
            finished.ok().map(|_| began.elapsed().as_secs())
        })
    }

    /// Returns once the cluster has settled.
    async fn drain(&self, node: &str) -> Option<u64> {
        let seconds = self.begin_drain(node).await.unwrap();
        pass(10).await;
        seconds
    }

    fn request_on(&self, pod: &str) -> Value {
        let objects = self.server.objects();
        let annotations = &objects.get("pods", pod).unwrap()["metadata"]["annotations"];
        serde_json::from_str(text(&annotations["reseat.dev/move-request"])).unwrap_or_default()
    }

    fn is_registered(&self) -> bool {
        let objects = self.server.objects();
        objects.all("validatingwebhookconfigurations").count() == 1
    }

    /// As `Strategy/EndReason`, for each pod that reseat has on record.
    async fn endings(&self) -> Vec<String> {
        let mut stored = self.stored().await;
        stored.log.extend(stored.history.evictions);
        Vec::from_iter(stored.log.evictions.iter().map(|record| {
            format!(
                "{}/{}",
                record.strategy,
                record.end_reason.map_or("", Into::into)
            )
        }))
    }
}

#[track_caller]
fn assert_metric(instance: &Instance, line: &str) {
    let metrics = instance.health.metrics_text();
    let of_drains = Vec::from_iter(
        metrics
            .lines()
            .filter(|line| line.starts_with("reseat_drain")),
    );
    assert!(of_drains.contains(&line), "{line} is not in {of_drains:#?}");
}
