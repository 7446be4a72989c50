//! Stand-ins for the controllers that a move depends on. Each workload's pods have its name as their label `app`.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{
    Objects,
    nodes::{is_live, is_ready, key_of, text},
};
use crate::generate::objects::{self, with};

const REVISION: &str = "deployment.kubernetes.io/revision";

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn controller(object: &Value) -> Option<&Value> {
    owners(object)
        .iter()
        .find(|owner| owner["controller"] == true)
}

fn reference(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true})
}

fn replicas(workload: &Value) -> usize {
    workload["spec"]["replicas"].as_u64().unwrap_or(0) as usize
}

fn matches(selector: &Value, pod: &Value) -> bool {
    let mut wanted = selector["matchLabels"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| pod["metadata"]["labels"][key] == *value)
}

/// A Deployment, ReplicaSet or StatefulSet in `shop`, whose pods ask for so many cores.
pub fn workload(kind: &str, app: &str, replicas: usize, cores: u32) -> Value {
    let labels = json!({"app": app});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": objects::containers(1000 * cores, 1)}});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    with(
        objects::object("apps/v1", kind, "shop", app),
        json!({"metadata": {"annotations": {REVISION: "1"}}, "spec": spec}),
    )
}

impl Objects {
    fn every(&self, resource: &str) -> Vec<Value> {
        self.all(resource).cloned().collect()
    }

    fn owned_by(&self, resource: &str, owner: &Value) -> Vec<Value> {
        let is_owned = |object: &&Value| {
            controller(object).is_some_and(|found| found["uid"] == owner["metadata"]["uid"])
        };
        self.all(resource).filter(is_owned).cloned().collect()
    }

    fn scale(&mut self, resource: &str, workload: &Value, count: usize) {
        if replicas(workload) != count {
            self.patch(
                resource,
                &key_of(workload),
                json!({"spec": {"replicas": count}}),
            );
        }
    }

    fn delete_pod(&mut self, pod: &Value) {
        self.deleted.push(pod.clone());
        self.patch(
            "pods",
            &key_of(pod),
            json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}),
        );
    }

    /// Starts a rollout. Once the new ReplicaSet is Ready the old one is scaled to zero, and then deleted.
    pub fn roll_out(&mut self, key: &str, revision: &str) {
        self.patch(
            "deployments",
            key,
            json!({"metadata": {"annotations": {REVISION: revision}}}),
        );
    }

    /// One round of every controller. Returns the pods that they want created.
    pub(super) fn reconcile(&mut self) -> Vec<Value> {
        self.autoscale();
        self.sync_deployments();
        self.collect_garbage();
        self.sync_budgets();
        let mut wanted = Vec::from_iter(
            self.every("replicasets")
                .iter()
                .flat_map(|set| self.sync_replica_set(set)),
        );
        for set in self.every("statefulsets") {
            let pods = (0..replicas(&set)).map(|ordinal| pod_of(&set, &ordinal.to_string()));
            wanted.extend(pods.filter(|pod| self.get("pods", &key_of(pod)).is_none()));
        }
        wanted
    }

    /// A HorizontalPodAutoscaler whose metric stays a little over its target, so that it wants as many
    /// replicas as there are Ready pods, a detached one too. It never scales down.
    fn autoscale(&mut self) {
        for autoscaler in self.every("horizontalpodautoscalers") {
            if let Some(target) = self.get("deployments", &key_of(&autoscaler)).cloned() {
                let ready = self
                    .all("pods")
                    .filter(|pod| is_ready(pod) && matches(&target["spec"]["selector"], pod));
                let most = autoscaler["spec"]["maxReplicas"].as_u64().unwrap_or(0) as usize;
                self.scale(
                    "deployments",
                    &target,
                    ready.count().min(most).max(replicas(&target)),
                );
            }
        }
    }

    fn sync_deployments(&mut self) {
        let mut deployments = self.every("deployments");
        deployments.retain(|deployment| deployment["spec"]["paused"] != true);
        for deployment in deployments {
            let metadata = &deployment["metadata"];
            let hash = format!("r{}", text(&metadata["annotations"][REVISION]));
            let name = format!("{}-{hash}", text(&metadata["name"]));
            let labels = json!({"pod-template-hash": hash});
            let spec = with(
                deployment["spec"].clone(),
                json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
            );
            let wanted = with(
                objects::object("apps/v1", "ReplicaSet", text(&metadata["namespace"]), &name),
                json!({"metadata": {"ownerReferences": [reference(&deployment)]}, "spec": spec}),
            );
            let current = self
                .get("replicasets", &key_of(&wanted))
                .cloned()
                .unwrap_or_else(|| self.put(wanted));
            self.scale("replicasets", &current, replicas(&deployment));
            let is_rolled_out = self
                .owned_by("pods", &current)
                .iter()
                .filter(|pod| is_ready(pod))
                .count()
                >= replicas(&deployment);
            let sets = self.owned_by("replicasets", &deployment);
            for old in sets
                .iter()
                .filter(|set| is_rolled_out && set["metadata"]["name"] != name)
            {
                if replicas(old) == 0 && self.owned_by("pods", old).is_empty() {
                    self.remove("replicasets", &key_of(old));
                } else {
                    self.scale("replicasets", old, 0);
                }
            }
        }
    }

    fn sync_replica_set(&mut self, set: &Value) -> Vec<Value> {
        let is_orphan = |pod: &&Value| {
            controller(pod).is_none() && is_live(pod) && matches(&set["spec"]["selector"], pod)
        };
        for orphan in Vec::from_iter(self.all("pods").filter(is_orphan).map(key_of)) {
            self.patch(
                "pods",
                &orphan,
                json!({"metadata": {"ownerReferences": [reference(set)]}}),
            );
        }
        let mut pods = self.owned_by("pods", set);
        pods.retain(is_live);
        let all = pods.clone();
        // Kubernetes' order: unassigned, unready, cheap, crowded, young.
        pods.sort_by_cached_key(|pod| {
            let node = &pod["spec"]["nodeName"];
            let cost =
                text(&pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"]);
            let crowd = all
                .iter()
                .filter(|other| other["spec"]["nodeName"] == *node)
                .count();
            let created = text(&pod["metadata"]["creationTimestamp"]).to_owned();
            (
                node.is_string(),
                is_ready(pod),
                cost.parse().unwrap_or(0),
                Reverse(crowd),
                Reverse(created),
            )
        });
        for surplus in &pods[..pods.len().saturating_sub(replicas(set))] {
            self.delete_pod(surplus);
        }
        let missing = pods.len()..replicas(set);
        missing
            .map(|index| pod_of(set, &format!("{}x{index}", self.version())))
            .collect()
    }

    /// Deletes what has lost all of its owners, and drops the references to those that have gone.
    fn collect_garbage(&mut self) {
        for resource in ["deployments", "replicasets", "pods"] {
            for object in self.every(resource).iter().filter(|object| is_live(object)) {
                let exists = |owner: &&Value| {
                    let mut all = ["deployments", "replicasets", "statefulsets"]
                        .into_iter()
                        .flat_map(|kind| self.all(kind));
                    // Other kinds of owner are not stored here.
                    ["Rollout", "DaemonSet"].contains(&text(&owner["kind"]))
                        || all.any(|found| found["metadata"]["uid"] == owner["uid"])
                };
                let solid = Vec::from_iter(owners(object).iter().filter(exists));
                match (resource, &solid[..]) {
                    _ if solid.len() == owners(object).len() => {}
                    ("pods", []) => self.delete_pod(object),
                    (_, []) => self.remove(resource, &key_of(object)),
                    _ => drop(self.patch(
                        resource,
                        &key_of(object),
                        json!({"metadata": {"ownerReferences": solid}}),
                    )),
                }
            }
        }
    }

    /// Only those with a whole-number `minAvailable`.
    fn sync_budgets(&mut self) {
        for budget in self.every("poddisruptionbudgets") {
            let Some(least) = budget["spec"]["minAvailable"].as_u64() else {
                continue;
            };
            let healthy = self
                .all("pods")
                .filter(|pod| is_ready(pod) && matches(&budget["spec"]["selector"], pod))
                .count() as u64;
            let status = json!({"currentHealthy": healthy, "desiredHealthy": least, "disruptionsAllowed": healthy.saturating_sub(least)});
            if budget["status"] != status {
                self.patch(
                    "poddisruptionbudgets",
                    &key_of(&budget),
                    json!({"status": status}),
                );
            }
        }
    }
}

fn pod_of(owner: &Value, suffix: &str) -> Value {
    let metadata = &owner["metadata"];
    let name = format!("{}-{suffix}", text(&metadata["name"]));
    let identity = json!({"name": name, "namespace": metadata["namespace"], "ownerReferences": [reference(owner)]});
    with(
        owner["spec"]["template"].clone(),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": identity, "status": {"phase": "Pending"}}),
    )
}
