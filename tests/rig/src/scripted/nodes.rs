//! Stand-ins for the scheduler and the kubelets, and the loop that runs them with the controllers.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Objects, ScriptedApi, objects::key};
use crate::generate::objects::with;

const ROUND: Duration = Duration::from_millis(100);

/// What a test can have the kubelets and admission do.
#[derive(Default)]
pub struct Quirks {
    /// The apps whose new pods do not become Ready.
    pub held: BTreeSet<String>,
    /// The apps whose new pods become Ready only once no other of theirs runs, as with a lock.
    pub singletons: BTreeSet<String>,
    /// The apps whose pods stay Terminating.
    pub lingering: BTreeSet<String>,
    /// Whether a pod with a scheduling gate is refused.
    pub forbids_gates: bool,
}

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// As [`Objects::get`] takes it.
pub fn key_of(object: &Value) -> String {
    key(
        object["metadata"]["namespace"].as_str(),
        text(&object["metadata"]["name"]),
    )
}

/// Whether its deletion has yet to begin.
pub fn is_live(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether the pod is live and Ready.
pub fn is_ready(pod: &Value) -> bool {
    is_live(pod) && pod["status"]["conditions"][0]["status"] == "True"
}

fn millicores(pod: &Value) -> u64 {
    let cpu = text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
    cpu.trim_end_matches('m').parse().unwrap_or(0)
}

impl Objects {
    /// The nominated node if it has room, or else the first that has.
    fn choose_node(&self, pod: &Value) -> Option<Value> {
        let fits = |node: &&Value| {
            let residents = self
                .all("pods")
                .filter(|other| other["spec"]["nodeName"] == node["metadata"]["name"]);
            let cores: u64 = text(&node["status"]["allocatable"]["cpu"])
                .parse()
                .unwrap_or(0);
            node["spec"]["unschedulable"] != true
                && node["spec"]["taints"][0].is_null()
                && residents.chain([pod]).map(millicores).sum::<u64>() <= 1000 * cores
        };
        let names = self
            .all("nodes")
            .filter(fits)
            .map(|node| &node["metadata"]["name"]);
        names
            .min_by_key(|name| **name != pod["status"]["nominatedNodeName"])
            .cloned()
    }

    fn is_locked(&self, app: &str) -> bool {
        self.quirks.singletons.contains(app) && self.ready(app) > 0
    }

    /// Takes each pod one step further. True if one is starting.
    fn run_pods(&mut self, now: Timestamp) -> bool {
        let mut is_starting = false;
        for pod in Vec::from_iter(self.all("pods").cloned()) {
            let app = text(&pod["metadata"]["labels"]["app"]);
            let created = text(&pod["metadata"]["creationTimestamp"])
                .parse()
                .unwrap_or(now);
            let change = if !is_live(&pod) {
                if !self.quirks.lingering.contains(app) {
                    self.remove("pods", &key_of(&pod));
                }
                continue;
            } else if pod["status"]["phase"] != "Pending"
                || pod["spec"]["schedulingGates"].is_array()
            {
                continue;
            } else if pod["spec"]["nodeName"].is_null() {
                match self.choose_node(&pod) {
                    Some(node) => json!({"spec": {"nodeName": node}, "status": {"conditions": []}}),
                    None => {
                        json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}})
                    }
                }
            } else if self.quirks.held.contains(app)
                || self.is_locked(app)
                || now.duration_since(created).as_secs() < 2
            {
                is_starting = true;
                continue;
            } else {
                let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now});
                json!({"status": {"phase": "Running", "startTime": now, "conditions": [ready]}})
            };
            if with(pod.clone(), change.clone()) != pod {
                self.patch("pods", &key_of(&pod), change);
            }
        }
        is_starting
    }
}

impl ScriptedApi {
    /// Runs the controllers, the scheduler and the kubelets for ever. A pod takes two seconds to start.
    pub async fn run_cluster(self, start: Timestamp) {
        let began = Instant::now();
        let mut seen = 0;
        let mut is_starting = false;
        for round in 0_u64.. {
            sleep(ROUND).await;
            // Time and quirks change no object, so they get a look only now and then.
            if std::mem::replace(&mut seen, self.objects().version()) == seen
                && round % if is_starting { 5 } else { 20 } != 0
            {
                continue;
            }
            let now = Timestamp::from_second(start.as_second() + began.elapsed().as_secs() as i64)
                .unwrap_or(start);
            is_starting = self.objects().run_pods(now);
            let wanted = self.objects().reconcile();
            for pod in wanted {
                let uid = format!("{}-{round}", key_of(&pod).replace('/', "-"));
                let pod = with(
                    pod,
                    json!({"metadata": {"uid": uid, "creationTimestamp": now}}),
                );
                let pod = self.admit("pods", "Pod", pod).await;
                let mut objects = self.objects();
                if !objects.refuses(&pod) {
                    objects.put(pod);
                }
            }
        }
    }
}

impl Objects {
    pub(super) fn refuses(&self, pod: &Value) -> bool {
        self.quirks.forbids_gates && pod["spec"]["schedulingGates"].is_array()
    }
}
