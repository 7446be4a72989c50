//! The host's side of `wit/plugin.wit`, one file for each larger interface. Every function checks
//! the ids that it is given before it uses them.

mod convert;
mod costs;
mod devices;
mod evictions;
mod groups;
mod nodes;
mod past;
mod placement;
mod pods;
mod survey;
mod traits;
mod usage;
mod views;
pub mod wasi;

use convert::{MAX_TERMS, pairs};
use reseat_engine::{
    base::text::one_line,
    object::{
        Kind, Native, Usage,
        needs::{Need, ObjectNeed},
    },
    plan,
    policy::Configured,
};
use wasmtime::{Result, bail, ensure};

use crate::{
    bindings::reseat::plugin::{cluster, log, metrics, needs, report, types},
    state::{Phase, State},
};

impl types::Host for State {}

impl log::Host for State {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.output.log(level, &message);
        Ok(())
    }
}

impl State {
    fn need(&mut self, need: Need<'_>, pointers: &[String]) -> Result<()> {
        let Phase::Configuring(Configured { needs, .. }) = &mut self.phase else {
            bail!("it asked for data outside `configure`")
        };
        let size = need.to_string().len() + pointers.iter().map(String::len).sum::<usize>();
        ensure!(
            size <= 16 << 10 && needs.iter().count() < MAX_TERMS,
            "it asked for too much: {}",
            one_line(&need.to_string(), 80)
        );
        let is_pointer = |pointer: &String| {
            pointer.starts_with('/')
                && pointer.matches('/').count() <= reseat_engine::base::document::MAX_DEPTH
        };
        if let Some(pointer) = pointers.iter().find(|pointer| !is_pointer(pointer)) {
            bail!(
                "it asked for {:?}, which is no JSON Pointer such as /spec/hostname",
                one_line(pointer, 80)
            );
        }
        needs.add(need);
        Ok(())
    }

    fn usage(
        &self,
        native: Native,
        samples: impl Iterator<Item = Option<Usage>>,
        resource: String,
    ) -> Result<Result<Vec<Option<i64>>, String>> {
        let gate = self.asked(|needs| needs.measured_usage, Need::MeasuredUsage)?;
        let mut samples = samples.peekable();
        let readable = if samples.peek().is_some() {
            gate.snapshot().measured(native)
        } else {
            Ok(())
        };
        Ok(readable.map(|()| samples.map(|usage| usage?.get(&resource)).collect()))
    }
}

impl needs::Host for State {
    fn pod_field(&mut self, pointer: String) -> Result<()> {
        self.need(Need::PodField(&pointer), std::slice::from_ref(&pointer))
    }

    fn node_field(&mut self, pointer: String) -> Result<()> {
        self.need(Need::NodeField(&pointer), std::slice::from_ref(&pointer))
    }

    fn pod_annotation(&mut self, key: String) -> Result<()> {
        self.need(Need::PodAnnotation(&key), &[])
    }

    fn objects(&mut self, api_version: String, kind: String, pointers: Vec<String>) -> Result<()> {
        self.need(
            Need::Objects(&ObjectNeed {
                kind: Kind { api_version, kind },
                pointers: pointers.iter().cloned().collect(),
            }),
            &pointers,
        )
    }

    fn measured_usage(&mut self) -> Result<()> {
        self.need(Need::MeasuredUsage, &[])
    }

    fn prometheus(&mut self, query: String) -> Result<()> {
        self.need(Need::Query(&query), &[])
    }
}

impl cluster::Host for State {
    fn now(&mut self) -> Result<i64> {
        Ok(self.gate()?.now())
    }

    fn namespace_names(&mut self, namespaces: Vec<u32>) -> Result<Vec<String>> {
        let snapshot = self.snapshot()?;
        Ok(self
            .namespace_ids(namespaces)?
            .iter()
            .map(|namespace| snapshot.namespaces[*namespace].0.to_string())
            .collect())
    }

    fn namespace_labels(&mut self, namespace: u32) -> Result<Vec<(String, String)>> {
        let namespace = self.namespace_ids(vec![namespace])?[0];
        Ok(pairs(&self.snapshot()?.namespaces[namespace].1.labels))
    }

    fn objects(
        &mut self,
        api_version: String,
        kind: String,
    ) -> Result<Result<Vec<String>, String>> {
        let need = ObjectNeed {
            kind: Kind { api_version, kind },
            pointers: Default::default(),
        };
        let gate = self.asked(
            |needs| needs.pointers(&need.kind).is_some(),
            Need::Objects(&need),
        )?;
        match gate.snapshot().objects(&need.kind) {
            Ok(objects) => Ok(Ok(self
                .reply(objects.iter().map(|json| Some(&**json)))?
                .into_iter()
                .flatten()
                .collect())),
            Err(why) => Ok(Err(why)),
        }
    }
}

impl metrics::Host for State {
    fn node_usage(
        &mut self,
        nodes: Vec<u32>,
        resource: String,
    ) -> Result<Result<Vec<Option<i64>>, String>> {
        let (snapshot, now) = (self.snapshot()?, self.gate()?.now());
        let nodes = self.node_ids(nodes)?;
        self.usage(
            Native::NodeMetrics,
            nodes.iter().map(|node| snapshot.usage_of_node(*node, now)),
            resource,
        )
    }

    fn pod_usage(
        &mut self,
        pods: Vec<u32>,
        resource: String,
    ) -> Result<Result<Vec<Option<i64>>, String>> {
        let (snapshot, now) = (self.snapshot()?, self.gate()?.now());
        let pods = self.pod_ids(pods)?;
        self.usage(
            Native::PodMetrics,
            pods.iter().map(|pod| snapshot.usage_of_pod(*pod, now)),
            resource,
        )
    }

    fn prometheus(&mut self, query: String) -> Result<Result<Vec<metrics::Sample>, String>> {
        let samples = self
            .asked(|needs| needs.queries.contains(&query), Need::Query(&query))?
            .snapshot()
            .samples(&query);
        Ok(samples.map(|samples| {
            let labels = |sample: &reseat_engine::snapshot::Sample| {
                sample.labels.clone().into_iter().collect()
            };
            samples
                .iter()
                .map(|sample| metrics::Sample {
                    labels: labels(sample),
                    value: sample.value.parse().unwrap_or(f64::NAN),
                })
                .collect()
        }))
    }
}

impl report::Host for State {
    fn note(&mut self, text: String) -> Result<()> {
        self.gate()?;
        let note = self.output.admit(&text);
        self.run.notes.extend(note);
        Ok(())
    }

    fn utilization(
        &mut self,
        nodes: Vec<u32>,
        loads: Vec<report::Load>,
        gauges: Vec<report::Gauge>,
        relative: bool,
    ) -> Result<()> {
        let nodes = self.node_ids(nodes)?;
        let aligned = loads.len() == nodes.len()
            && gauges.iter().all(|gauge| gauge.usage.len() == nodes.len());
        ensure!(
            aligned && gauges.len() <= 32,
            "it reported utilization with lists of different lengths, or more than 32 gauges"
        );
        let loads = loads.into_iter().map(|load| match load {
            report::Load::Under => plan::Load::Under,
            report::Load::Between => plan::Load::Between,
            report::Load::Over => plan::Load::Over,
        });
        let gauges = gauges.into_iter().map(|gauge| plan::Gauge {
            resource: one_line(&gauge.resource_name, 317),
            low: gauge.low,
            high: gauge.high,
            usage: gauge.usage,
        });
        self.run.utilization = Some(plan::Utilization {
            nodes,
            loads: loads.collect(),
            gauges: gauges.collect(),
            relative,
        });
        Ok(())
    }
}
