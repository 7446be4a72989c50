//! The host's side of `wit/plugin.wit`, one file for each larger interface. Every function checks
//! the ids that it is given before it uses them.

mod evictions;
mod nodes;
mod placement;
mod pods;

use reseat_engine::{
    needs::{Need, ObjectNeed},
    object::{self, Key, Kind, Native},
    plan,
    selector::{Labels, Operator, Requirement, Selector},
    text::{Text, one_line},
};
use wasmtime::{Result, bail, ensure};

use crate::{
    bindings::reseat::plugin::{cluster, log, metrics, needs, report, types},
    state::{Phase, State},
};

/// Of the values in a selector, the words in a list, and a plugin's needs and gauges.
const MAX_TERMS: usize = 1000;

fn pairs(labels: &Labels) -> Vec<(String, String)> {
    labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn words(words: Vec<String>) -> Result<Vec<Text>> {
    ensure!(words.len() <= MAX_TERMS, "it passed a list of more than {MAX_TERMS} words");
    Ok(words.into_iter().map(Text::from).collect())
}

fn read_selector(selector: types::Selector) -> Result<Selector> {
    ensure!(
        selector.iter().map(|rule| rule.values.len() + 1).sum::<usize>() <= MAX_TERMS,
        "it passed a selector of more than {MAX_TERMS} terms"
    );
    let requirements = selector.into_iter().map(|rule| {
        let operator = match rule.operator.as_str() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            other => bail!("it passed a selector with the operator {:?}", one_line(other, 40)),
        };
        Ok(Requirement { key: rule.key.into(), operator, values: words(rule.values)?.into() })
    });
    Ok(Selector(requirements.collect::<Result<_>>()?))
}

fn write_selector(selector: &Selector) -> types::Selector {
    Vec::from_iter(selector.0.iter().map(|rule| types::Requirement {
        key: rule.key.to_string(),
        operator: format!("{:?}", rule.operator),
        values: rule.values.iter().map(Text::to_string).collect(),
    }))
}

fn write_conditions(conditions: &[object::Condition]) -> Vec<types::Condition> {
    Vec::from_iter(conditions.iter().map(|condition| types::Condition {
        kind: condition.kind().into(),
        status: condition.status().into(),
        reason: condition.reason().into(),
        last_transition: condition.since(),
    }))
}

impl types::Host for State {}

impl log::Host for State {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.log(level, &message);
        Ok(())
    }
}

impl State {
    fn need(&mut self, need: Need<'_>, pointers: &[String]) -> Result<()> {
        let Phase::Configuring(needs) = &mut self.phase else { bail!("it asked for data outside `configure`") };
        let size = need.to_string().len() + pointers.iter().map(String::len).sum::<usize>();
        ensure!(
            size <= 16 << 10 && needs.iter().count() < MAX_TERMS,
            "it asked for too much: {}",
            one_line(&need.to_string(), 80)
        );
        let is_pointer = |pointer: &String| {
            pointer.starts_with('/') && pointer.matches('/').count() <= reseat_engine::document::MAX_DEPTH
        };
        if let Some(pointer) = pointers.iter().find(|pointer| !is_pointer(pointer)) {
            bail!("it asked for {:?}, which is no JSON Pointer such as /spec/hostname", one_line(pointer, 80));
        }
        needs.add(need);
        Ok(())
    }

    fn usage(
        &self,
        native: Native,
        keys: impl Iterator<Item = Key>,
        resource: String,
    ) -> Result<Result<Vec<Option<i64>>, String>> {
        let (snapshot, resource) =
            (&self.asked(|needs| needs.measured_usage, Need::MeasuredUsage)?.snapshot, Text::from(resource));
        let mut keys = keys.peekable();
        let readable = if keys.peek().is_some() { snapshot.measured(native) } else { Ok(()) };
        Ok(readable.map(|()| keys.map(|key| snapshot.usage.get(&key)?.get(&resource)).collect()))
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
        let snapshot = &self.namespaces(&namespaces)?.snapshot;
        Ok(namespaces.iter().map(|namespace| snapshot.namespaces[*namespace as usize].0.to_string()).collect())
    }

    fn namespace_labels(&mut self, namespace: u32) -> Result<Vec<(String, String)>> {
        Ok(pairs(&self.namespaces(&[namespace])?.snapshot.namespaces[namespace as usize].1.labels))
    }

    fn objects(&mut self, api_version: String, kind: String) -> Result<Result<Vec<String>, String>> {
        let need = ObjectNeed { kind: Kind { api_version, kind }, pointers: Default::default() };
        let gate = self.asked(|needs| needs.pointers(&need.kind).is_some(), Need::Objects(&need))?;
        match gate.snapshot.objects(&need.kind) {
            Ok(objects) => {
                Ok(Ok(self.reply(objects.iter().map(|json| Some(&**json)))?.into_iter().flatten().collect()))
            }
            Err(why) => Ok(Err(why)),
        }
    }
}

impl metrics::Host for State {
    fn node_usage(&mut self, nodes: Vec<u32>, resource: String) -> Result<Result<Vec<Option<i64>>, String>> {
        let snapshot = &self.nodes(&nodes)?.snapshot;
        self.usage(Native::NodeMetrics, nodes.iter().map(|node| Key::new("", &snapshot.node(*node).name)), resource)
    }

    fn pod_usage(&mut self, pods: Vec<u32>, resource: String) -> Result<Result<Vec<Option<i64>>, String>> {
        let snapshot = &self.pods(&pods)?.snapshot;
        self.usage(Native::PodMetrics, pods.iter().map(|pod| snapshot.pod(*pod).key()), resource)
    }

    fn prometheus(&mut self, query: String) -> Result<Result<Vec<metrics::Sample>, String>> {
        let samples = self.asked(|needs| needs.queries.contains(&query), Need::Query(&query))?.snapshot.samples(&query);
        Ok(samples.map(|samples| {
            let labels = |sample: &reseat_engine::snapshot::Sample| sample.labels.clone().into_iter().collect();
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
        let note = self.admit_line(&text);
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
        self.nodes(&nodes)?;
        let aligned = loads.len() == nodes.len() && gauges.iter().all(|gauge| gauge.usage.len() == nodes.len());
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
        self.run.utilization =
            Some(plan::Utilization { nodes, loads: loads.collect(), gauges: gauges.collect(), relative });
        Ok(())
    }
}
