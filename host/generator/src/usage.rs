//! Usage with a daily rhythm, as a snapshot and as metrics-server would give it.

use std::f64::consts::TAU;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::objects::{object, with};

/// The seconds between two values of a series.
pub const STEP: i64 = 300;
/// Two days of them.
pub const STEPS: i64 = 576;

/// What each pod of one workload uses.
#[derive(Clone, Copy, Debug)]
pub struct Rhythm {
    /// On average.
    pub millicores: f64,
    /// The share by which the day's peak is above that.
    pub swing: f64,
    /// In UTC.
    pub peak_hour: f64,
    /// At all times.
    pub mebibytes: u32,
    /// Of the noise.
    pub seed: u64,
}

fn request(pod: &Value, resource: &str) -> f64 {
    let text = pod["spec"]["containers"][0]["resources"]["requests"][resource].as_str();
    let digits = text.unwrap_or_default().trim_end_matches(['m', 'M', 'i']);
    digits.parse().unwrap_or_default()
}

impl Rhythm {
    /// By the pod's label `app`. About half of all workloads use more than they request.
    pub fn of(pod: &Value) -> Self {
        let app = pod["metadata"]["labels"]["app"].as_str();
        let seed = (app.unwrap_or_default().bytes()).fold(0, |seed: u64, byte| {
            Rng::with_seed(seed ^ u64::from(byte)).u64(..)
        });
        let mut rng = Rng::with_seed(seed);
        Self {
            millicores: request(pod, "cpu") * (0.3 + 1.4 * rng.f64()),
            swing: 0.1 + 0.4 * rng.f64(),
            peak_hour: 10.0 + 8.0 * rng.f64(),
            mebibytes: (request(pod, "memory") * (0.5 + 0.5 * rng.f64())) as u32,
            seed,
        }
    }

    /// In millicores. It wavers by a tenth, and about once a day it doubles for one step.
    pub fn cpu(&self, time: i64) -> u32 {
        let step = time / STEP;
        let mut rng = Rng::with_seed(self.seed.wrapping_add(step as u64));
        let day = ((step * STEP) as f64 / 3600.0 - self.peak_hour) / 24.0;
        let spike = if rng.u16(..300) == 0 { 2.0 } else { 1.0 };
        let noise = spike * (0.9 + 0.2 * rng.f64());
        (self.millicores * (1.0 + self.swing * (TAU * day).cos()) * noise) as u32
    }

    /// The UsageSeries of the pod's workload.
    pub fn series(&self, pod: &Value, end: Timestamp) -> Value {
        let metadata = &pod["metadata"];
        let (owner, app) = (&metadata["ownerReferences"][0], &metadata["labels"]["app"]);
        let workload = match metadata["labels"]["pod-template-hash"].is_string() {
            true => json!({"kind": "Deployment", "name": app}),
            false => json!({"kind": owner["kind"], "name": owner["name"]}),
        };
        let times = (1 - STEPS..=0).map(|back| end.as_second() + back * STEP);
        json!({
            "apiVersion": "reseat.dev/v1", "kind": "UsageSeries",
            "metadata": {"namespace": metadata["namespace"], "name": app},
            "workload": workload, "end": format!("{end:.0}"), "stepSeconds": STEP,
            "cpuMillicores": Vec::from_iter(times.map(|time| self.cpu(time))),
            "memoryMebibytes": vec![self.mebibytes; STEPS as usize],
        })
    }
}

/// The NodeMetrics or PodMetrics of a node or a pod. Without a time, it never grows old.
pub fn sample(of: &Value, millicores: u32, mebibytes: u32) -> Value {
    let text = |key: &str| of["metadata"][key].as_str().unwrap_or_default();
    let usage = json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")});
    let (kind, body) = match of["kind"] == "Node" {
        true => ("NodeMetrics", json!({"usage": usage})),
        false => (
            "PodMetrics",
            json!({"containers": [{"name": "main", "usage": usage}]}),
        ),
    };
    let version = "metrics.k8s.io/v1beta1";
    with(object(version, kind, text("namespace"), text("name")), body)
}
