//! Moves, beside the scripted controllers.

mod drains;
mod finishing;
mod groups;
mod last_ready;
mod pace;
mod placeholders;
mod property;
mod savings;
mod steering;
mod undoing;
mod usage;

use crate::harness::*;

const TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/reseat";
const PROTECTED: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";

fn policy_of(point: &str, strategy: &str, args: Value, moves: Value) -> Value {
    let config = json!([{"name": "DefaultEvictor", "args": {"noEvictionPolicy": "Mandatory", "nodeSelector": "kubernetes.io/hostname!=n2"}}, {"name": strategy, "args": args}]);
    let profile =
        json!({"name": "p", "pluginConfig": config, "plugins": {point: {"enabled": [strategy]}}});
    let moves = with(
        json!({"steer": true, "surge": true, "timeout": "2m"}),
        moves,
    );
    json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], "reseat": {"moves": moves, "minAvailable": 0}})
}

/// Moves every pod off a tainted node.
fn moving(moves: Value) -> Value {
    policy_of(
        "deschedule",
        "RemovePodsViolatingNodeTaints",
        json!({}),
        moves,
    )
}

fn deployment(app: &str, replicas: usize) -> Value {
    workload("Deployment", app, replicas, 1)
}

fn taints(keys: &[&str]) -> Value {
    json!({"spec": {"taints": Vec::from_iter(keys.iter().map(|key| json!({"key": key, "effect": "NoSchedule"})))}})
}

impl World {
    /// With its controllers running, and the node n1.
    fn running(policy: &Value, cores: u32) -> Self {
        let world = World::new(
            policy,
            [objects::namespace("shop"), objects::node("n1", "a", cores)],
        );
        tokio::task::spawn_local(world.server.clone().run_cluster(world.clock.now()));
        world
    }

    /// Returns once the workloads are Ready, and from then on counts their fewest Ready pods.
    async fn deploy(&self, workloads: &[Value]) {
        for workload in workloads {
            self.server.objects().put(workload.clone());
        }
        pass(10).await;
        let mut objects = self.server.objects();
        for app in workloads
            .iter()
            .map(|workload| text(&workload["metadata"]["name"]))
        {
            let ready = objects.ready(app);
            objects.least_ready.insert(app.into(), ready);
        }
    }

    /// These workloads on the tainted n1, with their new pods held back. The scheduler would choose n2, and a plan only n3.
    async fn to_move(policy: &Value, workloads: &[Value]) -> Self {
        let world = Self::running(policy, 64);
        world.deploy(workloads).await;
        let mut objects = world.server.objects();
        objects.put(objects::node("n2", "a", 8));
        objects.put(objects::node("n3", "a", 640));
        objects.patch("nodes", "n1", taints(&["retiring"]));
        objects.quirks.held = objects.least_ready.keys().cloned().collect();
        drop(objects);
        world
    }

    /// Starts a process, and returns once its moves wait for their replacements.
    async fn halfway(&self, config: reseat_controller::Config) -> Instance {
        let instance = self.start(steering(config)).await;
        pass(5).await;
        assert!(
            self.pods("").iter().any(is_detached),
            "{}",
            json!(self.pods(""))
        );
        instance
    }

    fn let_pods_start(&self) {
        self.server.objects().quirks.held.clear();
    }

    fn patch(&self, resource: &str, key: &str, patch: Value) {
        self.server.objects().patch(resource, key, patch).unwrap();
    }

    /// The live pods of one app, or of all.
    fn pods(&self, app: &str) -> Vec<Value> {
        let objects = self.server.objects();
        let all = objects.all("pods").filter(|pod| {
            is_live(pod) && (app.is_empty() || pod["metadata"]["labels"]["app"] == app)
        });
        all.cloned().collect()
    }

    fn names(&self, app: &str) -> Vec<String> {
        self.pods(app).iter().map(key_of).collect()
    }

    fn replacement(&self, app: &str) -> String {
        key_of(
            self.pods(app)
                .iter()
                .find(|pod| pod["spec"]["nodeName"] != "n1")
                .unwrap(),
        )
    }

    /// The nodes of the app's pods, once no trace of a move is left anywhere.
    #[track_caller]
    fn at_rest(&self, app: &str) -> Vec<String> {
        for pod in self.pods("") {
            let [owner] = &pod["metadata"]["ownerReferences"].as_array().unwrap()[..] else {
                panic!("{pod}")
            };
            let is_marked = ["reseat.dev/move", "reseat.dev/move-request"]
                .iter()
                .any(|key| pod["metadata"]["annotations"][key].is_string());
            assert!(
                owner["controller"] == true
                    && !is_detached(&pod)
                    && !is_marked
                    && pod["spec"]["schedulingGates"].is_null(),
                "{pod}"
            );
        }
        assert_eq!(
            self.server
                .objects()
                .get("configmaps", "kube-system/history-moves"),
            None
        );
        let mut nodes = Vec::from_iter(
            self.pods(app)
                .iter()
                .map(|pod| text(&pod["spec"]["nodeName"]).to_owned()),
        );
        nodes.sort();
        nodes
    }

    fn least_ready(&self, app: &str) -> usize {
        self.server.objects().least_ready[app]
    }

    /// Of the evictions on record, as `Outcome/EndReason`.
    async fn outcomes(&self) -> Vec<String> {
        let mut stored = self.stored().await;
        stored.log.extend(stored.history.evictions);
        let records = stored.log.evictions.iter();
        Vec::from_iter(records.map(|record| {
            format!(
                "{:?}/{}",
                record.outcome,
                record.end_reason.map_or("", Into::into)
            )
        }))
    }
}

fn is_detached(pod: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment"
}
