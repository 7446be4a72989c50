//! The usage of a case's nodes and pods, as the objects that a snapshot would hold.

use reseat_engine::object::{Native, UsageSeries};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::quantity::{Quantity, quantity};

/// What metrics.k8s.io gives now.
#[derive(Deserialize, JsonSchema)]
pub struct Sample {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
}

/// The last value is the present one, and `null` is a gap.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    #[schemars(range(min = 1))]
    step_seconds: Option<u32>,
    cpu_millicores: Vec<Option<u32>>,
    #[serde(default)]
    memory_mebibytes: Vec<Option<u32>>,
}

fn object(kind: Native, metadata: Value) -> Value {
    let names = kind.names();
    json!({"apiVersion": names.api_version, "kind": names.kind, "metadata": metadata})
}

impl Sample {
    /// Of the node or the pod.
    pub fn object(&self, of: &Value) -> Value {
        let usage = json!({"cpu": self.cpu.as_ref().map(quantity), "memory": self.memory.as_ref().map(quantity)});
        let metadata =
            json!({"namespace": of["metadata"]["namespace"], "name": of["metadata"]["name"]});
        let (mut sample, key, value) = match of["kind"] == "Node" {
            true => (object(Native::NodeMetrics, metadata), "usage", usage),
            false => (
                object(Native::PodMetrics, metadata),
                "containers",
                json!([{"usage": usage}]),
            ),
        };
        sample[key] = value;
        sample
    }
}

impl Series {
    /// Of the workload with this kind and name.
    pub fn object(&self, namespace: &str, [kind, name]: [&str; 2], now: jiff::Timestamp) -> Value {
        let metadata = json!({"namespace": namespace, "name": format!("{kind}.{name}")});
        let mut series = object(Native::UsageSeries, metadata);
        series["workload"] = json!({"kind": kind, "name": name});
        series["end"] = json!(now);
        series["stepSeconds"] = json!(self.step_seconds.map_or(UsageSeries::STEP, i64::from));
        series["cpuMillicores"] = json!(self.cpu_millicores);
        series["memoryMebibytes"] = json!(self.memory_mebibytes);
        series
    }
}
