//! Seeded clusters of any size, in which every strategy finds something to do.

mod by_node;
pub mod objects;
mod owners;
pub mod tight;
pub mod usage;

use std::io::Write;

use clap::builder::RangedU64ValueParser;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use objects::{HOST, ZONE, with};
use serde_json::{Value, json};

const APPS: [&str; 8] = [
    "api", "web", "cart", "search", "billing", "mailer", "worker", "gateway",
];

/// What a generated cluster is hard in.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// Many small Deployments, and a few percent of pods with something wrong.
    Typical,
    /// Healthy Deployments with their ReplicaSets, which real controllers can keep up.
    Deployments,
    /// Every pod has labels and placement rules of its own.
    UniquePods,
    /// One Deployment with a replica for each node, host anti-affinity and spread.
    OneDeployment,
    /// Two namespaces for every five nodes, and a budget for each workload.
    ManyBudgets,
    /// Every pod is too old, and none fits another node.
    Full,
    /// As typical, with every pod on one half of the nodes.
    Lopsided,
    /// As typical, with a Pending pod for every twenty nodes that needs nearly a whole one.
    Fragmented,
    /// Each node belongs to a tenant, whose pods repel those of all the others.
    Tenants,
    /// The StatefulSet `team-0/store` has a replica on each node, with a local volume.
    LocalVolumes,
}

/// The same recipe gives the same cluster.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Recipe {
    /// How many nodes.
    #[arg(long, default_value_t = 100, value_parser = within(1, 100_000))]
    pub nodes: usize,
    /// How many pods a node has on average.
    #[arg(long, default_value_t = 30, value_parser = within(1, 500))]
    pub pods_per_node: usize,
    /// What the cluster is hard in.
    #[arg(long, value_enum, default_value_t = Shape::Typical)]
    pub shape: Shape,
    /// The seed of every random choice.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// The snapshot's time, from which ages count back.
    #[arg(long, value_name = "RFC3339", default_value_t = Recipe::NOW)]
    pub now: Timestamp,
    /// Leave out the fields that planning does not read.
    #[arg(long)]
    pub lean: bool,
    /// Add two days of each workload's usage.
    #[arg(long)]
    pub usage: bool,
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

impl Recipe {
    /// The time of a cluster that is printed, so that one seed gives the same bytes.
    pub const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

    /// A typical cluster of this size.
    pub fn new(nodes: usize) -> Self {
        Self {
            nodes,
            pods_per_node: 30,
            shape: Shape::Typical,
            seed: 1,
            now: Timestamp::now(),
            lean: false,
            usage: false,
        }
    }

    /// Made one workload at a time, so that a large cluster need not fit in memory.
    pub fn objects(self) -> impl Iterator<Item = Value> {
        let namespaces = if self.shape == Shape::ManyBudgets {
            self.nodes * 2 / 5
        } else {
            self.nodes / 20
        }
        .max(3);
        let mut maker = Maker {
            recipe: self,
            rng: Rng::with_seed(self.seed),
            namespaces,
            pods: 0,
            workloads: 0,
        };
        let nodes = (0..self.nodes).map(move |index| self.node(index));
        let namespaces = (0..namespaces).map(|index| objects::namespace(&format!("team-{index}")));
        namespaces
            .chain(nodes)
            .chain(std::iter::from_fn(move || maker.workload()).flatten())
            .chain((0..self.nodes).flat_map(move |index| {
                by_node::objects(self.shape, index, &node_name(index), self.pods_per_node)
            }))
    }

    /// As a snapshot file, one object on each line.
    pub fn write(self, out: impl Write) -> std::io::Result<()> {
        self.write_objects(self.objects(), out)
    }

    /// The same for objects that were made from its own.
    pub fn write_objects(
        self,
        objects: impl Iterator<Item = Value>,
        out: impl Write,
    ) -> std::io::Result<()> {
        let mut out = std::io::BufWriter::new(out);
        write!(
            out,
            r#"{{"apiVersion":"v1","kind":"List","reseat":{{"version":1,"takenAt":"{:.0}"}},"items":["#,
            self.now
        )?;
        for (index, object) in objects.enumerate() {
            write!(out, "{}\n{object}", if index == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }

    fn node(self, index: usize) -> Value {
        let cores = (self.pods_per_node as u32 * 3).div_ceil(5);
        let mut node = objects::node(&node_name(index), ["a", "b", "c"][index % 3], cores);
        node["metadata"]["labels"]["pool"] = if index.is_multiple_of(4) {
            "batch"
        } else {
            "general"
        }
        .into();
        if self.shape == Shape::Full {
            node["status"]["allocatable"]["cpu"] =
                format!("{}m", 250 * self.pods_per_node + 100).into();
        } else if index % 100 == 4 {
            node["spec"]["taints"] = json!([{"key": "maintenance", "effect": "NoSchedule"}]);
        }
        node
    }
}

fn node_name(index: usize) -> String {
    format!("node-{index:04}")
}

struct Maker {
    recipe: Recipe,
    rng: Rng,
    namespaces: usize,
    pods: usize,
    workloads: usize,
}

impl Maker {
    fn workload(&mut self) -> Option<Vec<Value>> {
        let Recipe {
            nodes,
            pods_per_node,
            shape,
            ..
        } = self.recipe;
        let total = match shape {
            Shape::Tenants | Shape::LocalVolumes => 0,
            Shape::OneDeployment => nodes,
            _ => nodes * pods_per_node,
        };
        let left = (total - self.pods).checked_sub(1)? + 1;
        let replicas = if shape == Shape::OneDeployment {
            left
        } else {
            self.rng.usize(1..=9).min(left)
        };
        let namespace = format!("team-{}", self.workloads % self.namespaces);
        let app = format!("{}-{}", APPS[self.rng.usize(..APPS.len())], self.workloads);
        self.workloads += 1;
        let spec = self.spec(&app);
        let kind = if self.rng.u8(..50) == 0 {
            "DaemonSet"
        } else {
            "ReplicaSet"
        };
        let mut objects: Vec<Value> = Vec::new();
        for replica in 0..replicas {
            let odds = if shape == Shape::OneDeployment {
                10
            } else {
                150
            };
            let is_duplicate =
                !objects.is_empty() && shape != Shape::Full && self.rng.u8(..odds) == 0;
            let beside_sibling = if is_duplicate { objects.last() } else { None };
            let node = beside_sibling
                .and_then(|pod| pod["spec"]["nodeName"].as_str().map(String::from))
                .unwrap_or_else(|| node_name(self.place(replica, &spec)));
            let mut pod = with(
                objects::pod(&namespace, &app, &format!("{app}-{replica}"), &node),
                json!({"spec": spec}),
            );
            pod["metadata"]["ownerReferences"][0]["kind"] = if shape == Shape::OneDeployment {
                "ReplicaSet"
            } else {
                kind
            }
            .into();
            objects.push(self.finish(pod, &app));
            self.pods += 1;
        }
        if shape == Shape::Deployments {
            owners::add_deployment(&mut objects, &namespace, &app, &spec);
        }
        if self.recipe.usage {
            let pod = objects.iter().find(|object| object["kind"] == "Pod")?;
            objects.push(usage::Rhythm::of(pod).series(pod, self.recipe.now));
        }
        let has_some_budgets = matches!(shape, Shape::Typical | Shape::Deployments);
        if shape == Shape::ManyBudgets || (has_some_budgets && self.rng.u8(..3) == 0) {
            objects.push(objects::budget(&namespace, &app, replicas));
        }
        Some(objects)
    }

    fn spec(&mut self, app: &str) -> Value {
        let millicores = if self.recipe.shape == Shape::Full {
            250
        } else {
            [100, 200, 250, 500][self.rng.usize(..4)]
        };
        let rules = match (self.recipe.shape, self.rng.u8(..20)) {
            (Shape::OneDeployment, _) => {
                json!({"affinity": objects::anti_affinity(app), "topologySpreadConstraints": [objects::spread(app, ZONE), objects::spread(app, HOST)]})
            }
            (_, 0..3) => json!({"affinity": objects::anti_affinity(app)}),
            (_, 3..6) => json!({"topologySpreadConstraints": [objects::spread(app, ZONE)]}),
            (_, 6..8) => json!({"affinity": objects::node_affinity("pool", "In", "general")}),
            (Shape::Typical, 8) => json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}),
            (Shape::Typical, 9) => json!({"priority": 2_000_000_000}),
            _ => json!({}),
        };
        // Admission refuses a new pod with a priority that no class gives it.
        let step = if self.recipe.shape == Shape::Deployments {
            0
        } else {
            1000
        };
        with(
            json!({"priority": step * self.rng.u32(..3), "containers": objects::containers(millicores, self.rng.u32(64..1500))}),
            rules,
        )
    }

    /// Every twentieth node is nearly idle, and every twentieth is crowded. Most pods keep their rules.
    fn place(&mut self, replica: usize, spec: &Value) -> usize {
        let Recipe { nodes, shape, .. } = self.recipe;
        if matches!(shape, Shape::Full | Shape::OneDeployment) {
            return self.pods % nodes;
        }
        let used = if shape == Shape::Lopsided {
            nodes.div_ceil(2)
        } else {
            nodes
        };
        loop {
            let node = self.rng.usize(..used);
            let breaks_spread =
                spec["topologySpreadConstraints"].is_array() && node % 3 != replica % 3;
            let breaks_affinity =
                spec["affinity"]["nodeAffinity"].is_object() && node.is_multiple_of(4);
            let chance = if breaks_spread || breaks_affinity {
                2
            } else {
                [(1, 8), (2, 100)]
                    .iter()
                    .find(|(at, _)| node % 20 == *at)
                    .map_or(55, |(_, chance)| *chance)
            };
            if self.rng.u8(..100) < chance {
                return node;
            }
        }
    }

    fn finish(&mut self, pod: Value, app: &str) -> Value {
        let fate = if self.recipe.shape == Shape::Full {
            0
        } else {
            self.rng.u16(..300)
        };
        let number = self.pods;
        let age = SignedDuration::from_secs(
            if fate == 0 { 40 * 86_400 } else { 0 } + self.rng.i64(7200..20 * 86_400),
        );
        let created = format!("{:.0}", self.recipe.now - age);
        let container = json!({"name": "main", "restartCount": if fate == 1 { self.rng.u32(100..900) } else { 0 }, "state": {"running": {}}});
        let mut pod = with(
            pod,
            json!({"metadata": {"creationTimestamp": created}, "status": {"startTime": created, "containerStatuses": [container]}}),
        );
        if fate == 2 && self.recipe.shape != Shape::Deployments {
            pod["status"] = with(
                pod["status"].take(),
                json!({"phase": "Failed", "reason": "Evicted", "conditions": []}),
            );
        }
        if self.recipe.shape == Shape::UniquePods {
            let own = format!("pod-{number}");
            let mut spread = objects::spread(app, ZONE);
            spread["labelSelector"]["matchExpressions"] =
                json!([{"key": "own", "operator": "NotIn", "values": [format!("not-{own}")]}]);
            let mut affinity = with(
                objects::node_affinity("pool", "NotIn", &own),
                objects::anti_affinity(app),
            );
            affinity["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]["labelSelector"] =
                spread["labelSelector"].clone();
            spread["maxSkew"] = 3.into();
            let spec = json!({"affinity": affinity, "tolerations": [{"key": own, "operator": "Exists"}], "topologySpreadConstraints": [spread]});
            pod = with(
                pod,
                json!({"metadata": {"labels": {"own": own}}, "spec": spec}),
            );
        }
        if self.recipe.lean {
            pod
        } else {
            objects::with_ballast(pod, self.rng.u64(..))
        }
    }
}
