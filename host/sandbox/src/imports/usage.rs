//! The `usage` interface.

use reseat_engine::{
    gate::GateView,
    object::{Track, UsageSeries, needs::Need},
    placement::NodeUsage,
    policy::UsageSource,
    snapshot::{Day, Evidence, Numbering, PodForecast},
};
use wasmtime::{Result, format_err};

use crate::{bindings::reseat::plugin::usage, state::State};

fn write_day(day: &Day) -> usage::Day {
    usage::Day {
        cpu_now: day.cpu_now,
        cpu: day.cpu.into(),
        memory_now: day.memory_now,
        memory_peak: day.memory_peak,
    }
}

impl State {
    fn gate_for_usage(&self) -> Result<&GateView> {
        self.asked(|needs| needs.expected_usage, Need::ExpectedUsage)
    }

    fn node_usage(&self) -> Result<&NodeUsage> {
        let usage = self.gate_for_usage()?.placement().usage();
        usage.ok_or_else(|| format_err!("it read a forecast, and `max-usage` says there is none"))
    }
}

impl usage::Host for State {
    fn need(&mut self) -> Result<()> {
        self.need(Need::ExpectedUsage, &[])
    }

    fn max_usage(&mut self) -> Result<Result<Option<usage::Limits>, String>> {
        let gate = self.gate_for_usage()?;
        let is_read = gate.policy().usage.source != UsageSource::None;
        if let Some(why) = gate.snapshot().usage_failure().filter(|_| is_read) {
            return Ok(Err(why));
        }
        Ok(Ok(gate.placement().usage().map(|usage| usage::Limits {
            cpu: usage.most.cpu,
            memory: usage.most.memory,
        })))
    }

    fn of_nodes(&mut self, nodes: Vec<u32>) -> Result<Vec<usage::NodeForecast>> {
        let all = self.node_usage()?;
        let nodes = self.node_ids(nodes)?.into_iter().map(|node| all.of(node));
        Ok(Vec::from_iter(nodes.map(|node| usage::NodeForecast {
            expected: write_day(&node.expected),
            lasting: write_day(&node.lasting),
            doubtful: node.is_doubtful,
        })))
    }

    fn of_pods(&mut self, pods: Vec<u32>) -> Result<usage::PodForecasts> {
        let (forecast, pods) = (&self.node_usage()?.forecast, self.pod_ids(pods)?);
        let each = || pods.iter().map(|pod| &forecast.pods[*pod]);
        let column = |of: fn(&PodForecast) -> u32| each().map(of).collect();
        let (mut numbering, mut shapes) = (Numbering::default(), Vec::new());
        let positions = Vec::from_iter(each().map(|pod| {
            let (position, shape) = (numbering.of(pod.shape), forecast.shapes[pod.shape as usize]);
            if position as usize * shape.len() == shapes.len() {
                shapes.extend(shape);
            }
            position
        }));
        let state = |pod: &PodForecast| {
            u8::from(pod.evidence == Evidence::Series) | u8::from(pod.is_doubtful) << 1
        };
        Ok(usage::PodForecasts {
            shapes,
            positions,
            scales: column(|pod| pod.scale),
            cpu_now: column(|pod| pod.cpu_now),
            memory_now: column(|pod| pod.memory_now),
            memory_peak: column(|pod| pod.memory_peak),
            states: each().map(state).collect(),
        })
    }

    fn history(&mut self, pod: u32) -> Result<Option<usage::Hours>> {
        let gate = self.gate_for_usage()?;
        let present = Track::hour_of(UsageSeries::step_of(gate.now()));
        let hours = |track: &Track| {
            Vec::from_iter(
                (0..=48)
                    .rev()
                    .map(|back| track.hour(present.checked_sub(back)?)),
            )
        };
        let series = gate.snapshot().series_of(self.pod_id(pod)?);
        Ok(series.map(|series| usage::Hours {
            cpu: hours(&series.cpu),
            memory: hours(&series.memory),
        }))
    }
}
