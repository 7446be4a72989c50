//! What a strategy that fills idle nodes has found of each. That is ten series a node, so they are made at each
//! scrape, and only the figures are kept.

use std::{collections::BTreeMap, fmt, sync::Arc};

use parking_lot::RwLock;
use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder},
    metrics::MetricType,
    registry::Registry,
};
use reseat_engine::{
    base::text::Text,
    plan::{Load, Utilization},
    snapshot::Snapshot,
};

/// One resource on one node, from 0 to 1.
#[derive(Debug)]
struct Reading {
    resource: Text,
    usage: f64,
    low: f64,
    high: f64,
}

#[derive(Debug, Default)]
struct NodeLoad {
    class: i64,
    readings: Vec<Reading>,
}

/// By the node's name.
#[derive(Clone, Debug, Default)]
pub(super) struct NodeLoads(Arc<RwLock<BTreeMap<Text, NodeLoad>>>);

/// One metric of those figures.
#[derive(Debug)]
struct View {
    loads: NodeLoads,
    encode_node: fn(&str, &NodeLoad, &mut MetricEncoder<'_>) -> fmt::Result,
}

impl NodeLoads {
    pub fn register(registry: &mut Registry) -> Self {
        let loads = Self::default();
        let view = |encode_node| View {
            loads: loads.clone(),
            encode_node,
        };
        registry.register(
            "descheduler_lownodeutilization_node_utilization_value",
            "A node's usage, from 0 to 1",
            view(encode_usage),
        );
        registry.register(
            "descheduler_lownodeutilization_node_utilization_threshold",
            "The marks that a node is held against",
            view(encode_marks),
        );
        registry.register(
            "descheduler_lownodeutilization_node_classification",
            "0 under, 1 between, 2 over",
            view(encode_class),
        );
        loads
    }

    /// Where two runs have found the same node and resource, the later stands.
    pub fn replace(&self, snapshot: &Snapshot, runs: &[&Utilization]) {
        let mut loads = BTreeMap::<Text, NodeLoad>::new();
        for found in runs {
            let resources = found.gauges.iter().map(|gauge| gauge.resource.as_str());
            let resources = Vec::from_iter(resources.map(Text::from));
            for (at, node) in found.nodes.iter().enumerate() {
                let load = loads.entry(snapshot.node(*node).name.clone()).or_default();
                load.class = match found.loads[at] {
                    Load::Under => 0,
                    Load::Between => 1,
                    Load::Over => 2,
                };
                for (gauge, resource) in found.gauges.iter().zip(resources.iter().cloned()) {
                    load.readings.retain(|known| known.resource != resource);
                    load.readings.push(Reading {
                        resource,
                        usage: gauge.usage[at] / 100.0,
                        low: gauge.low / 100.0,
                        high: gauge.high / 100.0,
                    });
                }
            }
        }
        *self.0.write() = loads;
    }
}

fn encode_usage(node: &str, load: &NodeLoad, encoder: &mut MetricEncoder<'_>) -> fmt::Result {
    for reading in &load.readings {
        let labels = [("node", node), ("resource", &reading.resource)];
        encoder
            .encode_family(&labels)?
            .encode_gauge(&reading.usage)?;
    }
    Ok(())
}

fn encode_marks(node: &str, load: &NodeLoad, encoder: &mut MetricEncoder<'_>) -> fmt::Result {
    for reading in &load.readings {
        for (kind, mark) in [("low", reading.low), ("high", reading.high)] {
            let labels = [
                ("node", node),
                ("resource", &reading.resource),
                ("threshold_type", kind),
            ];
            encoder.encode_family(&labels)?.encode_gauge(&mark)?;
        }
    }
    Ok(())
}

fn encode_class(node: &str, load: &NodeLoad, encoder: &mut MetricEncoder<'_>) -> fmt::Result {
    encoder
        .encode_family(&[("node", node)])?
        .encode_gauge(&load.class)
}

impl EncodeMetric for View {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        for (node, load) in self.loads.0.read().iter() {
            (self.encode_node)(node, load, &mut encoder)?;
        }
        Ok(())
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }

    fn is_empty(&self) -> bool {
        self.loads.0.read().is_empty()
    }
}
