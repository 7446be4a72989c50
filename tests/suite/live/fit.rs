//! Seeded pods before a real kube-scheduler, which must agree with reseat on every node that each fits.
//!
//! `RESEAT_FIT_CLUSTERS` sets how many clusters are tried, with 80 pods each. The default is 1.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use fastrand::Rng;
use objects::{HOST, ZONE};
use parking_lot::Mutex;
use reseat_rig::server::{Server, reply};

use crate::support::*;

const NODES: usize = 6;
const PODS: usize = 80;
const GPU: &str = "example.com/gpu";
const DRIVER: &str = "driver.example.com";
const DEVICES: &str = "resource.k8s.io/v1";
const CLAIMS: [&str; 9] = [
    "a", "b", "c", "labelled", "listed", "shared", "spare", "solo", "deleted",
];
const CLAIM_TEMPLATES: [&str; 4] = ["one", "two", "big", "all"];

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
            5 => {
                pod["status"]["containerStatuses"] =
                    json!([{"name": "main", "resources": {"requests": {"cpu": "2500m"}}}])
            }
            _ => {}
        }
        if namespace == "shop" {
            pod["spec"]["volumes"] = json!([self.volume(&["shared", "spare", "solo"])]);
        }
        pod
    }

    fn volume(&mut self, claims: &[&str]) -> Value {
        if self.one_in(4) {
            let target = json!({"targetPortal": "127.0.0.1", "iqn": "iqn.2020-01.com.example:disk", "lun": 0, "readOnly": self.one_in(2)});
            json!({"name": "data", "iscsi": target})
        } else {
            json!({"name": "data", "persistentVolumeClaim": {"claimName": self.pick(claims)}})
        }
    }

    /// A limit on the node's attached volumes, its devices, and maybe a claim that holds the first.
    fn equipment(&mut self, index: usize) -> Vec<Value> {
        let node = format!("n{index}");
        let driver =
            json!({"name": DRIVER, "nodeID": node, "allocatable": {"count": self.0.u8(..3)}});
        let devices = Vec::from_iter((0..self.0.u8(1..4)).map(|at| json!({"name": format!("d{at}"), "capacity": {"memory": {"value": self.pick(&["16Gi", "80Gi"])}}})));
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        let mut equipment = vec![
            with(
                objects::object("storage.k8s.io/v1", "CSINode", "", &node),
                json!({"spec": {"drivers": [driver]}}),
            ),
            with(
                objects::object(DEVICES, "ResourceSlice", "", &node),
                json!({"spec": {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}}),
            ),
        ];
        if self.one_in(2) {
            let results =
                json!([{"request": "gpu", "driver": DRIVER, "pool": node, "device": "d0"}]);
            let held = json!({"spec": claim_spec("one"), "status": {"allocation": {"devices": {"results": results}}}});
            equipment.push(with(
                objects::object(DEVICES, "ResourceClaim", "other", &node),
                held,
            ));
        }
        equipment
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
            let rule = match self.0.u8(..17) {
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
                10..13 => json!({"volumes": [self.volume(&CLAIMS)]}),
                13 | 14 => {
                    json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": self.pick(&CLAIM_TEMPLATES)}]})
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

fn storage(name: &str) -> [Value; 2] {
    let attached = json!({"spec": {"csi": {"driver": DRIVER, "volumeHandle": name}}});
    let labelled = |key: &str, zones: &str| {
        with(
            attached.clone(),
            json!({"metadata": {"labels": {key: zones}}}),
        )
    };
    let source = match name {
        "a" | "b" | "c" => {
            let reach = objects::node_affinity(ZONE, "In", name)["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].take();
            json!({"spec": {"hostPath": {"path": "/data"}, "nodeAffinity": {"required": reach}}})
        }
        "labelled" => labelled("failure-domain.beta.kubernetes.io/zone", "b"),
        "listed" => labelled(ZONE, "a__c"),
        _ => attached,
    };
    let modes = [if name == "solo" {
        "ReadWriteOncePod"
    } else {
        "ReadWriteMany"
    }];
    let volume = with(
        source,
        json!({"spec": {"accessModes": modes, "capacity": {"storage": "1Gi"}}}),
    );
    let mut claim = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": name, "accessModes": modes}, "status": {"phase": "Bound"}});
    if name == "deleted" {
        claim["metadata"]["deletionTimestamp"] = "2020-01-02T00:00:00Z".into();
    }
    [
        with(objects::object("v1", "PersistentVolume", "", name), volume),
        with(
            objects::object("v1", "PersistentVolumeClaim", "shop", name),
            claim,
        ),
    ]
}

fn claim_spec(template: &str) -> Value {
    let big = format!("device.capacity['{DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0");
    let wanted = match template {
        "two" => json!({"count": 2}),
        "big" => json!({"selectors": [{"cel": {"expression": big}}]}),
        "all" => json!({"allocationMode": "All"}),
        _ => json!({}),
    };
    json!({"devices": {"requests": [{"name": "gpu", "exactly": with(json!({"deviceClassName": "gpu"}), wanted)}]}})
}

/// The class, and for each template a claim that stands for one made from it.
fn device_claims() -> Vec<Value> {
    let selector = json!({"cel": {"expression": format!("device.driver == '{DRIVER}'")}});
    let mut all = vec![with(
        objects::object(DEVICES, "DeviceClass", "", "gpu"),
        json!({"spec": {"selectors": [selector]}}),
    )];
    for name in CLAIM_TEMPLATES {
        all.push(with(
            objects::object(DEVICES, "ResourceClaimTemplate", "shop", name),
            json!({"spec": {"spec": claim_spec(name)}}),
        ));
        all.push(with(
            objects::object(DEVICES, "ResourceClaim", "shop", name),
            json!({"spec": claim_spec(name)}),
        ));
    }
    all
}

/// A scheduler whose extender sees the nodes that pass every filter, and takes none, so nothing is bound.
struct Judge {
    plane: ControlPlane,
    passed: Arc<Mutex<Vec<Value>>>,
    _extender: Server,
}

impl Judge {
    fn start(cluster: Vec<Value>) -> Result<Self> {
        let passed = Arc::new(Mutex::new(Vec::new()));
        let seen = passed.clone();
        let extender = Server::start(None, move |request| {
            seen.lock()
                .extend(serde_json::from_slice::<Value>(request.body()));
            std::future::ready(reply(200, json!({"NodeNames": []})))
        })?;
        let mut plane = ControlPlane::start(cluster)?;
        plane.admin.create(
            "/apis/node.k8s.io/v1/runtimeclasses",
            &json!({"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "1200m"}}}),
        )?;
        plane.start_scheduler_with(json!({"extenders": [{"urlPrefix": extender.url, "filterVerb": "filter", "nodeCacheCapable": true}]}))?;
        Ok(Self {
            plane,
            passed,
            _extender: extender,
        })
    }

    /// The pod as the API server admits it, and the nodes that it fits.
    fn ask(&self, mut pod: Value) -> Result<(Value, BTreeSet<String>)> {
        let admin = &self.plane.admin;
        let pods = "/api/v1/namespaces/shop/pods";
        let name = text(&pod["metadata"]["name"]).to_owned();
        // No controller is there to make a claim from the template.
        let claims = pod["spec"]["resourceClaims"].take();
        if let Some(template) = claims.pointer("/0/resourceClaimTemplateName") {
            pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": template}]);
        }
        let mut admitted = admin.create(pods, &pod)?;
        admitted["spec"]["resourceClaims"] = claims;
        reseat_rig::wait_within(Duration::from_secs(120), "the scheduler", || {
            admin
                .get(&format!("{pods}/{name}"))
                .ok()
                .filter(|pod| pod["status"]["conditions"][0]["type"] == "PodScheduled")
        })?;
        admin.delete(&format!("{pods}/{name}"))?;
        let passed = self.passed.lock();
        let asked = passed
            .iter()
            .filter(|asked| asked["Pod"]["metadata"]["name"] == name);
        Ok((
            admitted,
            asked
                .flat_map(|asked| items(&asked["NodeNames"]))
                .map(|node| text(node).to_owned())
                .collect(),
        ))
    }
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
    let mut answers = [0, 0];
    for seed in seeds("RESEAT_FIT_CLUSTERS", 1)? {
        let mut dice = Dice(Rng::with_seed(seed));
        let mut cluster = Vec::from(["shop", "other"].map(objects::namespace));
        cluster.extend((0..NODES).map(|index| dice.node(index)));
        cluster.extend((0..NODES).flat_map(|index| dice.equipment(index)));
        cluster.extend((0..14).map(|index| dice.resident(index)));
        cluster.extend(CLAIMS.into_iter().flat_map(storage).chain(device_claims()));
        let judge = Judge::start(cluster.clone())?;
        for index in 0..PODS {
            let (pod, passed) = judge.ask(dice.probe(&format!("probe-{index}")))?;
            for node in (0..NODES).map(|index| format!("n{index}")) {
                let (fits, refusal) = fits(&cluster, &pod, &format!("{HOST}={node}"))?;
                assert_eq!(
                    fits,
                    passed.contains(&node),
                    "seed {seed}, {node}: {}\n{refusal}",
                    pod["spec"]
                );
                answers[usize::from(fits)] += 1;
            }
        }
    }
    println!("agreed on all: {} fit, {} do not", answers[1], answers[0]);
    assert!(
        answers
            .iter()
            .all(|count| *count * 10 >= answers[0] + answers[1]),
        "both answers must be common: {answers:?}"
    );
    Ok(())
}
