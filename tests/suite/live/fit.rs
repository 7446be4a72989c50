//! Seeded pods before a real kube-scheduler, which must agree with reseat on whether each fits.
//!
//! `RESEAT_FIT_CLUSTERS` sets how many clusters are tried, with 80 pods each. The default is 1.

use std::time::Duration;

use fastrand::Rng;
use objects::{HOST, ZONE};

use crate::support::*;

const NODES: usize = 6;
const PODS: usize = 80;
const GPU: &str = "example.com/gpu";

struct Dice(Rng);

impl Dice {
    fn one_in(&mut self, times: u8) -> bool {
        self.0.u8(..times) == 0
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())].clone()
    }

    fn app(&mut self) -> &'static str {
        self.pick(&["red", "green", "blue", "lonely"])
    }

    fn key(&mut self) -> &'static str {
        self.pick(&[HOST, ZONE, ZONE, "rack"])
    }

    fn node(&mut self, index: usize) -> Value {
        let mut node = objects::node(&format!("n{index}"), ["a", "b", "c"][index % 3], 4);
        node["metadata"]["labels"]["gen"] = (index % 4).to_string().into();
        if index != 2 {
            node["metadata"]["labels"]["rack"] = format!("r{}", index / 2).into();
        }
        node["status"]["allocatable"]["pods"] = self.pick(&["3", "110", "110"]).into();
        node["status"]["allocatable"][GPU] = self.pick(&["0", "1"]).into();
        node["spec"] = match index {
            0 => {
                json!({"taints": [{"key": "team", "value": "x", "effect": self.pick(&["NoSchedule", "NoExecute"])}]})
            }
            1 => json!({"taints": [{"key": "soft", "effect": "PreferNoSchedule"}]}),
            5 => json!({"unschedulable": true}),
            _ => json!({}),
        };
        node
    }

    fn term(&mut self) -> Value {
        let selector = if self.one_in(4) {
            json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [self.app()]}]})
        } else {
            json!({"matchLabels": {"app": self.app()}})
        };
        let reach = [
            json!({}),
            json!({}),
            json!({"namespaces": ["other"]}),
            json!({"namespaceSelector": {}}),
            json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}),
        ];
        with(
            json!({"topologyKey": self.key(), "labelSelector": selector}),
            self.pick(&reach),
        )
    }

    fn required(&mut self, most: usize) -> Value {
        json!({"requiredDuringSchedulingIgnoredDuringExecution": Vec::from_iter((0..self.0.usize(1..=most)).map(|_| self.term()))})
    }

    fn container(&mut self, name: &str) -> Value {
        let mut container = with(
            objects::containers(
                self.pick(&[100, 100, 700, 1500, 2600]),
                self.pick(&[64, 64, 7000]),
            )[0]
            .take(),
            json!({"name": name}),
        );
        if self.one_in(8) {
            container["resources"]["limits"] = json!({GPU: "1"});
            container["resources"]["requests"][GPU] = "1".into();
        }
        if name == "main" && self.one_in(3) {
            container["ports"] = json!([{"containerPort": 80, "hostPort": 80, "protocol": self.pick(&["TCP", "TCP", "UDP"]), "hostIP": self.pick(&["", "127.0.0.2", "127.0.0.3"])}]);
        }
        container
    }

    fn pod(&mut self, namespace: &str, app: &str, name: &str, node: &str) -> Value {
        with(
            objects::pod(namespace, app, name, node),
            json!({"metadata": {"labels": {"version": self.pick(&["1", "2"])}}, "spec": {"containers": [self.container("main")]}}),
        )
    }

    fn resident(&mut self, index: usize) -> Value {
        let namespace = self.pick(&["shop", "shop", "other"]);
        let app = self.pick(&["red", "green", "blue"]);
        let node = self.0.usize(..NODES);
        let mut pod = self.pod(
            namespace,
            app,
            &format!("resident-{index}"),
            &format!("n{node}"),
        );
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
            self.pick(&["200m", "900m"]).into();
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "3Gi".into();
        match self.0.u8(..10) {
            0..3 => pod["spec"]["affinity"] = json!({"podAntiAffinity": self.required(1)}),
            3 => pod["metadata"]["deletionTimestamp"] = "2020-01-02T00:00:00Z".into(),
            4 => pod["status"]["phase"] = "Succeeded".into(),
            _ => {}
        }
        pod
    }

    fn spread(&mut self, app: &str, key: &str) -> Value {
        let policies = json!({"nodeAffinityPolicy": self.pick(&["Honor", "Ignore"]), "nodeTaintsPolicy": self.pick(&["Honor", "Ignore"])});
        let extras = [
            json!({}),
            json!({"minDomains": 4}),
            json!({"matchLabelKeys": ["version"]}),
            json!({"maxSkew": 2}),
        ];
        with(
            with(
                objects::spread(if self.one_in(4) { self.app() } else { app }, key),
                policies,
            ),
            self.pick(&extras),
        )
    }

    fn probe(&mut self, name: &str) -> Value {
        let app = self.app();
        let mut pod = self.pod("shop", app, name, "");
        for _ in 0..self.0.usize(1..5) {
            let rule = match self.0.u8(..13) {
                0 => {
                    json!({"initContainers": [with(self.container("sidecar"), json!({"restartPolicy": "Always"})), self.container("init")]})
                }
                1 => json!({"initContainers": [self.container("init")]}),
                2 => json!({"runtimeClassName": "heavy"}),
                3 => {
                    json!({"resources": {"requests": {"cpu": self.pick(&["3", "3700m"])}}, "containers": objects::containers(100, 64)})
                }
                4 => json!({"nodeSelector": {ZONE: self.pick(&["a", "b", "c"])}}),
                5 => {
                    json!({"affinity": objects::node_affinity("gen", self.pick(&["In", "NotIn", "Gt", "Lt"]), self.pick(&["1", "2"]))})
                }
                6 => {
                    json!({"tolerations": [self.pick(&[json!({"operator": "Exists"}), json!({"key": "team", "value": "x"}), json!({"key": "team", "value": "y"})])]})
                }
                7 => json!({"affinity": {"podAffinity": self.required(2)}}),
                8 | 9 => json!({"affinity": {"podAntiAffinity": self.required(2)}}),
                10 => {
                    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": self.pick(&["a", "b", "c"])}}]})
                }
                _ => {
                    json!({"topologySpreadConstraints": Vec::from_iter(self.pick(&[&[ZONE][..], &[HOST], &["rack", HOST]]).iter().map(|key| self.spread(app, key)))})
                }
            };
            pod = with(pod, json!({"spec": rule}));
        }
        if pod["spec"]["resources"].is_object() {
            pod["spec"]["initContainers"] = json!([]);
        }
        pod
    }
}

fn storage(zone: &str) -> [Value; 2] {
    let reach =
        objects::node_affinity(ZONE, "In", zone)["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .take();
    let volume = json!({"spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}, "nodeAffinity": {"required": reach}}});
    let claim = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": zone}, "status": {"phase": "Bound"}});
    [
        with(objects::object("v1", "PersistentVolume", "", zone), volume),
        with(
            objects::object("v1", "PersistentVolumeClaim", "shop", zone),
            claim,
        ),
    ]
}

/// Whether reseat would move the pod, from a node that is in no domain, to one that `nodes` selects.
fn fits(cluster: &[Value], pod: &Value, nodes: &str) -> Result<(bool, Value)> {
    let origin = with(
        objects::object("v1", "Node", "", "origin"),
        json!({"metadata": {"labels": {"origin": ""}}}),
    );
    let pod = with(
        pod.clone(),
        json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "spec": {"nodeName": "origin"}}),
    );
    let written = policy(
        &[lifetime(
            60,
            json!({"nodeFit": true, "nodeSelector": nodes}),
        )],
        json!({"nodeSelector": "origin"}),
    );
    let plan = Scratch::with(&written, &[cluster, &[origin, pod]].concat())?
        .plan("")?
        .ends(0, &[])
        .json()?;
    Ok((
        items(&plan["evictions"]).len() == 1,
        plan["refused"].clone(),
    ))
}

#[test]
fn reseat_and_the_scheduler_agree_on_every_pod() -> Result<()> {
    let clusters: u64 =
        std::env::var("RESEAT_FIT_CLUSTERS").map_or(Ok(1), |count| count.parse())?;
    let mut answers = [0, 0];
    for seed in 0..clusters {
        let mut dice = Dice(Rng::with_seed(seed));
        let mut cluster = Vec::from(["shop", "other"].map(objects::namespace));
        cluster.extend((0..NODES).map(|index| dice.node(index)));
        cluster.extend((0..14).map(|index| dice.resident(index)));
        cluster.extend(["a", "b", "c"].into_iter().flat_map(storage));
        let mut plane = ControlPlane::start(cluster.clone())?;
        plane.admin.create(
            "/apis/node.k8s.io/v1/runtimeclasses",
            &json!({"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "1200m"}}}),
        )?;
        plane.start_scheduler(&json!([]))?;
        for index in 0..PODS {
            let name = format!("probe-{index}");
            let pods = "/api/v1/namespaces/shop/pods";
            let pod = plane.admin.create(pods, &dice.probe(&name))?;
            let judged =
                reseat_rig::wait_within(Duration::from_secs(120), "the scheduler", || {
                    plane
                        .admin
                        .get(&format!("{pods}/{name}"))
                        .ok()
                        .filter(|pod| pod["status"]["conditions"][0]["type"] == "PodScheduled")
                })?;
            plane.admin.delete(&format!("{pods}/{name}"))?;
            // If the scheduler found a node, reseat must accept that very one.
            let chosen = judged["spec"]["nodeName"].as_str();
            let (fits, refusal) = fits(
                &cluster,
                &pod,
                &chosen
                    .map(|node| format!("{HOST}={node}"))
                    .unwrap_or_default(),
            )?;
            assert_eq!(fits, chosen.is_some(), "seed {seed}: {judged}\n{refusal}");
            answers[usize::from(fits)] += 1;
        }
    }
    println!("agreed on all: {} fit, {} do not", answers[1], answers[0]);
    assert!(
        answers
            .iter()
            .all(|count| *count * 4 >= answers[0] + answers[1]),
        "both answers must be common: {answers:?}"
    );
    Ok(())
}
