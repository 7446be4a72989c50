//! A store that has been changed, and planned on in between, gives the plan of one that is read afresh.

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;
use reseat_cluster::list::upsert;
use reseat_engine::{
    base::document,
    consequences::{Consequences, PlanJson},
    gate::Context,
    object::{Encoded, Key, Kind, Reducer},
    plan::plan,
    policy::{Draft, Policy},
    snapshot::{self, Snapshot, Store},
};
use reseat_rig::generate::{Recipe, Shape};
use reseat_sandbox::Sandbox;

use crate::support::*;

const ROUNDS: usize = 12;

/// The objects as a server has them, and a store that follows it.
struct Cluster {
    objects: BTreeMap<(Kind, Key), Value>,
    store: Store,
    policy: Arc<Policy>,
    rng: Rng,
}

fn identity(object: &Value) -> (Kind, Key) {
    let text = |at: &str| (object.pointer(at).and_then(Value::as_str)).unwrap_or_default();
    (
        Kind::new(text("/apiVersion"), text("/kind")),
        Key::new(text("/metadata/namespace"), text("/metadata/name")),
    )
}

impl Cluster {
    fn put(&mut self, object: Value) {
        let (kind, key) = identity(&object);
        let reducer = Reducer::new(&kind, &self.policy.needs).expect("it is native");
        let json = object.to_string();
        upsert(&mut self.store, &kind, &reducer, Encoded::Json(&json)).expect("it is valid");
        self.objects.insert((kind, key), object);
    }

    fn any(&mut self, kind: &str) -> Option<Value> {
        let all = self.objects.values().filter(|one| one["kind"] == kind);
        self.rng.choice(Vec::from_iter(all)).cloned()
    }

    fn patch(&mut self, kind: &str, patch: Value) -> Option<()> {
        let patched = with(self.any(kind)?, patch);
        self.put(patched);
        Some(())
    }

    /// As a watch does, or as a list that no longer has it.
    fn delete(&mut self, kind: &str) -> Option<()> {
        let (kind, key) = identity(&self.any(kind)?);
        match self.rng.bool() {
            true => drop(self.store.remove(&kind, &key)),
            false => self.store.retain(&kind, |other| *other != key),
        }
        self.objects.remove(&(kind, key)).map(drop)
    }

    fn change(&mut self) -> Option<()> {
        let number = self.rng.u32(..24);
        let (node, namespace) = (format!("node-{number:04}"), format!("team-{}", number % 5));
        let name = format!("{}-{number}", self.rng.lowercase());
        let template = json!({"spec": {"containers": objects::containers(300 * number, 100)}});
        match self.rng.u8(..17) {
            0 => self.delete("Pod"),
            1 => self.patch("Pod", json!({"metadata": {"name": name, "uid": name}})),
            2 => self.patch("Pod", json!({"metadata": {"namespace": namespace}})),
            3 => self.patch("Pod", json!({"metadata": {"labels": {"app": "web-1"}}})),
            4 => self.patch("Pod", json!({"metadata": {"ownerReferences": []}})),
            5 => self.patch("Pod", json!({"spec": {"nodeName": node}})),
            6 => self.patch("Pod", json!({"status": {"phase": "Failed"}})),
            7 => self.patch(
                "Pod",
                json!({"status": {"containerStatuses": [{"name": "main", "restartCount": 500}]}}),
            ),
            8 => self.patch("Node", json!({"metadata": {"name": node}})),
            9 => self.patch(
                "Node",
                json!({"metadata": {"labels": {"pool": name, objects::ZONE: "b"}}}),
            ),
            10 => self.patch(
                "Node",
                json!({"spec": {"taints": [{"key": name, "effect": "NoSchedule"}]}}),
            ),
            11 => self.patch("ReplicaSet", json!({"spec": {"template": template}})),
            12 => self.patch(
                "PodDisruptionBudget",
                json!({"spec": {"selector": {"matchLabels": {"app": null}}}}),
            ),
            13 => self.patch(
                "Namespace",
                json!({"metadata": {"name": namespace, "labels": {"tier": name}}}),
            ),
            14 => {
                let limits =
                    json!([{"type": "Container", "defaultRequest": {"ephemeral-storage": number}}]);
                let range = objects::object("v1", "LimitRange", &namespace, "limits");
                self.put(with(range, json!({"spec": {"limits": limits}})));
                Some(())
            }
            _ => {
                let kinds = [
                    "Node",
                    "Namespace",
                    "ReplicaSet",
                    "LimitRange",
                    "PodDisruptionBudget",
                ];
                let kind = self.rng.choice(kinds)?;
                self.delete(kind)
            }
        }
    }

    fn read_afresh(&self) -> Result<Snapshot> {
        let list = json!({"kind": "List", "items": Vec::from_iter(self.objects.values())});
        let (store, _) =
            snapshot::read("cluster", list.to_string().as_bytes(), &self.policy.needs)?;
        Ok(Snapshot::new(&store, Default::default()))
    }
}

/// Everything that a plugin can tell of the ids, whether or not this plan depends on it.
fn assert_same_indexes(warm: &Snapshot, cold: &Snapshot, at: &str) {
    assert_eq!(warm.pods, cold.pods, "{at}");
    assert_eq!(warm.rows, cold.rows, "{at}");
    assert_eq!(warm.groups, cold.groups, "{at}");
    assert_eq!(warm.workloads, cold.workloads, "{at}");
    assert_eq!(warm.namespaces, cold.namespaces, "{at}");
    assert_eq!(warm.budgets, cold.budgets, "{at}");
    assert_eq!(warm.nodes, cold.nodes, "{at}");
    for node in cold.node_ids() {
        assert_eq!(warm.pods_on(node), cold.pods_on(node), "{at}");
    }
}

/// `RESEAT_WARM_CLUSTERS` sets how many are tried.
#[test]
fn a_warm_plan_has_the_bytes_of_a_cold_one() -> Result<()> {
    let sandbox = Sandbox::new(None)?;
    let file = std::fs::File::open(repo("examples/policy.yaml"))?;
    // Steered replacements need no rehearsal, which takes most of an unoptimized plan.
    let steering = json!({"reseat": {"moves": {"steer": true}}});
    let written = with(document::read("policy", file)?.remove(0), steering);
    let policy = Arc::new(Draft::among("policy", vec![written])?.compile(&sandbox)?);
    let context = Context {
        now: Recipe::NOW,
        ..Context::default()
    };
    let plan_of = |snapshot: &Arc<Snapshot>| {
        let made = plan(snapshot, &policy, &context, &sandbox);
        assert!(made.failures().is_empty());
        json!(PlanJson(made.excerpt(None), &Consequences::of(&made, None))).to_string()
    };
    for seed in seeds("RESEAT_WARM_CLUSTERS", 6)? {
        let recipe = Recipe {
            shape: [Shape::Deployments, Shape::Typical, Shape::UniquePods][seed as usize % 3],
            pods_per_node: 10,
            seed,
            now: Recipe::NOW,
            lean: true,
            ..Recipe::new(20)
        };
        let mut cluster = Cluster {
            objects: BTreeMap::new(),
            store: Store::default(),
            policy: policy.clone(),
            rng: Rng::with_seed(seed),
        };
        for object in recipe.objects() {
            cluster.put(object);
        }
        let (mut plans, mut earlier) = (Vec::new(), None);
        for round in 0..ROUNDS {
            let at = format!("seed {seed}, round {round}");
            let warm = Arc::new(Snapshot::new(&cluster.store, Default::default()));
            let cold = Arc::new(cluster.read_afresh()?);
            assert_same_indexes(&warm, &cold, &at);
            plans.push(plan_of(&warm));
            assert_eq!(plans[round], plan_of(&cold), "{at}");
            // A snapshot that is still in use must not change with the next.
            if let Some((warm, cold)) = earlier.take() {
                let [warm, cold]: [Arc<Snapshot>; 2] = [warm, cold];
                assert_same_indexes(&warm, &cold, &at);
            }
            earlier = cluster.rng.bool().then_some((warm, cold));
            for _ in 0..[1, 2, 10][round % 3] {
                cluster.change();
            }
        }
        plans.dedup();
        assert!(plans.len() > 2, "the changes of seed {seed} did nothing");
    }
    Ok(())
}
