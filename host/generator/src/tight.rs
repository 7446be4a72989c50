//! Seeded clusters of a few well-filled nodes, whose pods have rules and stand where chance put them.
//!
//! Each has a namespace, nodes and volumes of its own, so many can share one control plane.

use fastrand::Rng;
use serde_json::{Value, json};

use super::objects::{self, HOST, ZONE, with};

const CORES: u32 = 4;
const ZONES: [&str; 3] = ["a", "b", "c"];
const DRIVER: &str = "disk.example.com";

/// One cluster, and a policy of several strategies under `nodeFit`.
pub struct Tight {
    /// Its namespace. The names of its nodes and volumes start with this and a dash.
    pub name: String,
    /// All of it.
    pub objects: Vec<Value>,
    /// Whether the policy empties nodes, and so is meant for a packing scheduler.
    pub packs: bool,
    /// A DeschedulerPolicy.
    pub policy: Value,
    dice: Rng,
    /// The millicores that each node has left.
    free: Vec<u32>,
}

impl Tight {
    /// The same seed gives the same cluster.
    pub fn new(seed: u64) -> Self {
        let name = format!("c{seed}");
        let mut dice = Rng::with_seed(seed);
        let mut tight = Self {
            objects: vec![objects::namespace(&name)],
            free: vec![CORES * 1000; dice.usize(4..10)],
            packs: dice.u8(..5) == 0,
            policy: Value::Null,
            name,
            dice,
        };
        for index in 0..tight.free.len() {
            tight.add_node(index);
        }
        for index in 0..tight.dice.usize(4..9) {
            tight.add_app(index);
        }
        for index in 0..tight.dice.usize(..3) {
            tight.add_waiting_pod(index);
        }
        tight.policy = tight.draw_policy();
        tight
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.dice.usize(..options.len())]
    }

    fn node_name(&self, index: usize) -> String {
        format!("{}-n{index}", self.name)
    }

    fn add_node(&mut self, index: usize) {
        let name = self.node_name(index);
        let labels = json!({"cluster": self.name, "disk": self.pick(&["ssd", "hdd"])});
        let mut node = with(
            objects::node(&name, ZONES[index % 3], CORES),
            json!({"metadata": {"labels": labels}}),
        );
        if index == 0 && self.dice.bool() {
            node["spec"]["taints"] = json!([{"key": "retiring", "effect": "NoSchedule"}]);
        }
        let driver =
            json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": self.dice.u8(1..3)}});
        let limits = with(
            objects::object("storage.k8s.io/v1", "CSINode", "", &name),
            json!({"spec": {"drivers": [driver]}}),
        );
        self.objects.extend([node, limits]);
    }

    /// A bound claim of the app's name, whose volume is in one zone or in all.
    fn add_claim(&mut self, app: &str) -> Value {
        let name = format!("{}-{app}", self.name);
        let storage = json!({"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "csi": {"driver": DRIVER, "volumeHandle": name}});
        let zones = self.pick(&["a__b", "b__c", "a", "a__b__c"]);
        let volume = json!({"metadata": {"labels": {ZONE: zones}}, "spec": storage});
        let claim = json!({
            "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": name}, "status": {"phase": "Bound"},
        });
        self.objects.push(with(
            objects::object("v1", "PersistentVolume", "", &name),
            volume,
        ));
        self.objects.push(with(
            objects::object("v1", "PersistentVolumeClaim", &self.name, app),
            claim,
        ));
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": app}}]})
    }

    fn draw_rule(&mut self, app: &str) -> Value {
        let soft = |key| {
            with(
                objects::spread(app, key),
                json!({"whenUnsatisfiable": "ScheduleAnyway"}),
            )
        };
        match self.dice.u8(..12) {
            0 => {
                json!({"topologySpreadConstraints": [objects::spread(app, self.pick(&[ZONE, HOST]))]})
            }
            1 | 2 => {
                json!({"topologySpreadConstraints": [objects::spread(app, ZONE), objects::spread(app, HOST)]})
            }
            3 => json!({"topologySpreadConstraints": [soft(ZONE), soft(HOST)]}),
            4 => json!({"affinity": objects::anti_affinity(self.pick(&[app, "app0"]))}),
            5 => {
                let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": self.pick(&[app, "app0"])}}});
                json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
            }
            6 => json!({"affinity": objects::node_affinity("disk", "In", "ssd")}),
            7 => {
                let preference = json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]});
                json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 10, "preference": preference}]}}})
            }
            8 | 9 => self.add_claim(app),
            _ => json!({}),
        }
    }

    fn spec(&self, millicores: u32) -> Value {
        json!({"nodeSelector": {"cluster": self.name}, "containers": objects::containers(millicores, 64)})
    }

    fn add_app(&mut self, index: usize) {
        let app = format!("app{index}");
        let millicores = self.pick(&[200, 400, 700, 1100, 1900]);
        let spec = with(self.spec(millicores), self.draw_rule(&app));
        let mut replicas = 0;
        for _ in 0..self.dice.usize(1..8) {
            // The lower of two draws, so that the first nodes fill up.
            let node = self
                .dice
                .usize(..self.free.len())
                .min(self.dice.usize(..self.free.len()));
            let Some(left) = self.free[node].checked_sub(millicores) else {
                continue;
            };
            self.free[node] = left;
            let pod = objects::pod(
                &self.name,
                &app,
                &format!("{app}-{replicas}"),
                &self.node_name(node),
            );
            self.objects.push(with(pod, json!({"spec": spec})));
            replicas += 1;
        }
        let labels = json!({"app": app});
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let wanted = json!({"spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}});
        self.objects.push(with(
            objects::object("apps/v1", "ReplicaSet", &self.name, &app),
            wanted,
        ));
    }

    /// A bare pod of high priority, which needs a little more than the node that it selects has free.
    fn add_waiting_pod(&mut self, index: usize) {
        let node = self.dice.usize(..self.free.len());
        let more = json!({"nodeSelector": {HOST: self.node_name(node)}, "priority": 1000, "preemptionPolicy": "Never"});
        let spec = with(self.spec(self.free[node] + 100), more);
        let status = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
        let pod = objects::object("v1", "Pod", &self.name, &format!("waiting-{index}"));
        self.objects
            .push(with(pod, json!({"spec": spec, "status": status})));
    }

    fn draw_policy(&mut self) -> Value {
        let affinities = [
            "requiredDuringSchedulingIgnoredDuringExecution",
            "preferredDuringSchedulingIgnoredDuringExecution",
        ];
        let mut deschedule = vec![
            ("RemovePodsViolatingNodeTaints", json!({})),
            ("RemovePodsViolatingInterPodAntiAffinity", json!({})),
            (
                "RemovePodsViolatingNodeAffinity",
                json!({"nodeAffinityType": affinities}),
            ),
        ];
        let load = if self.packs {
            ("HighNodeUtilization", json!({"thresholds": {"cpu": 40}}))
        } else {
            (
                "LowNodeUtilization",
                json!({"thresholds": {"cpu": 35}, "targetThresholds": {"cpu": 65}}),
            )
        };
        let mut balance = vec![
            ("RemoveDuplicates", json!({})),
            (
                "RemovePodsViolatingTopologySpreadConstraint",
                json!({"constraints": ["DoNotSchedule", "ScheduleAnyway"]}),
            ),
            load,
        ];
        for strategies in [&mut deschedule, &mut balance] {
            self.dice.shuffle(strategies);
            strategies.truncate(self.dice.usize(2..4));
        }
        self.packs &= balance
            .iter()
            .any(|(name, _)| *name == "HighNodeUtilization");
        let names = |strategies: &[(&'static str, Value)]| {
            Vec::from_iter(strategies.iter().map(|(name, _)| *name))
        };
        let evictor = [("DefaultEvictor", json!({"nodeFit": true}))];
        let config = evictor
            .iter()
            .chain(&deschedule)
            .chain(&balance)
            .map(|(name, args)| json!({"name": name, "args": args}));
        let profile = json!({
            "name": "p", "pluginConfig": config.collect::<Vec<_>>(),
            "plugins": {"deschedule": {"enabled": names(&deschedule)}, "balance": {"enabled": names(&balance)}},
        });
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]})
    }
}
