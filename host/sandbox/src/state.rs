//! What the host holds during one call into a plugin, and the limits that it holds the plugin to.

use std::time::Instant;

use reseat_engine::{
    base::text::one_line,
    gate::GateView,
    object::needs::{Need, Needs},
    plan::Run,
    policy::{Configured, Slot, settings::Limits},
    snapshot::{NamespaceId, NodeId, PodId, Snapshot},
};
use wasmtime::{ResourceLimiter, Result, bail, ensure};

use crate::{output::Output, wasi_state::Wasi};

pub enum Phase {
    Describing,
    Configuring(Configured),
    Planning(GateView),
}

pub struct State {
    pub phase: Phase,
    pub limits: Limits,
    pub deadline: Instant,
    pub run: Run,
    pub proposals: u32,
    pub output: Output,
    pub wasi: Wasi,
}

impl State {
    pub fn new(name: &str, phase: Phase, limits: Limits) -> Self {
        let deadline = Instant::now() + limits.time;
        let run = Run::default();
        let now = match &phase {
            Phase::Planning(gate) => gate.now(),
            Phase::Describing | Phase::Configuring(_) => 0,
        };
        Self {
            phase,
            limits,
            deadline,
            run,
            proposals: 0,
            output: Output::new(name, limits.log),
            wasi: Wasi::new(now),
        }
    }

    /// Epochs interrupt only the guest, so a host call that can be long asks here as it goes.
    pub fn check_time(&self) -> Result<()> {
        ensure!(
            Instant::now() < self.deadline,
            "it ran past its time limit of {:?} (limits.time)",
            self.limits.time
        );
        Ok(())
    }

    pub fn gate(&self) -> Result<&GateView> {
        match &self.phase {
            Phase::Planning(gate) => Ok(gate),
            _ => bail!("it read the cluster outside `run` and `screen`"),
        }
    }

    pub fn gate_mut(&mut self) -> Result<&mut GateView> {
        match &mut self.phase {
            Phase::Planning(gate) => Ok(gate),
            _ => bail!("it read the cluster outside `run` and `screen`"),
        }
    }

    pub fn slot(&self) -> Result<&Slot> {
        Ok(self.gate()?.slot())
    }

    /// The gate, for reading something that `configure` must have asked for.
    pub fn asked(
        &self,
        was_asked: impl FnOnce(&Needs) -> bool,
        need: Need<'_>,
    ) -> Result<&GateView> {
        ensure!(
            was_asked(&self.slot()?.needs),
            "it read {}, which it did not ask for and was not granted",
            one_line(&need.to_string(), 200)
        );
        self.gate()
    }

    pub fn snapshot(&self) -> Result<&Snapshot> {
        Ok(self.gate()?.snapshot())
    }

    /// A plugin's numbers become ids only through these checks.
    pub fn pod_ids(&self, numbers: Vec<u32>) -> Result<Vec<PodId>> {
        read_ids("pod", numbers, self.snapshot()?.pods.len())
    }

    pub fn node_ids(&self, numbers: Vec<u32>) -> Result<Vec<NodeId>> {
        read_ids("node", numbers, self.snapshot()?.nodes.len())
    }

    pub fn namespace_ids(&self, numbers: Vec<u32>) -> Result<Vec<NamespaceId>> {
        read_ids("namespace", numbers, self.snapshot()?.namespaces.len())
    }

    pub fn pod_id(&self, number: u32) -> Result<PodId> {
        read_id("pod", number, self.snapshot()?.pods.len())
    }

    pub fn node_id(&self, number: u32) -> Result<NodeId> {
        read_id("node", number, self.snapshot()?.nodes.len())
    }

    /// Copies texts for a reply, but never more than the plugin could hold.
    pub fn reply<'a>(
        &self,
        texts: impl Iterator<Item = Option<&'a str>> + Clone,
    ) -> Result<Vec<Option<String>>> {
        let bytes: usize = texts.clone().flatten().map(str::len).sum();
        ensure!(
            bytes <= self.limits.memory,
            "it asked for {bytes} bytes at once, more than its memory limit (limits.memory)"
        );
        Ok(texts.map(|text| text.map(String::from)).collect())
    }

    fn grow(&mut self, bytes: usize) -> Result<bool> {
        let total = self.run.memory.saturating_add(bytes);
        ensure!(
            total <= self.limits.memory,
            "it passed its memory limit of {} MiB (limits.memory)",
            self.limits.memory as f64 / f64::from(1 << 20)
        );
        self.run.memory = total;
        Ok(true)
    }
}

fn read_id<Id: From<usize>>(kind: &str, number: u32, count: usize) -> Result<Id> {
    ensure!(
        (number as usize) < count,
        "it used the {kind} id {number}, which the host did not hand out"
    );
    Ok((number as usize).into())
}

fn read_ids<Id: From<usize>>(kind: &str, numbers: Vec<u32>, count: usize) -> Result<Vec<Id>> {
    ensure!(
        numbers.len() <= count,
        "it passed a list of {} {kind} ids, and the snapshot has {count}",
        numbers.len()
    );
    if let Some(highest) = numbers.iter().max() {
        read_id::<Id>(kind, *highest, count)?;
    }
    Ok(numbers
        .into_iter()
        .map(|number| (number as usize).into())
        .collect())
}

/// Ids as the numbers that a plugin gets.
pub fn write_ids(ids: impl IntoIterator<Item = impl Into<usize>>) -> Vec<u32> {
    ids.into_iter().map(|id| id.into() as u32).collect()
}

/// One budget for all of an instance's memories and tables together.
impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        200
    }

    fn tables(&self) -> usize {
        50
    }

    fn memories(&self) -> usize {
        4
    }
}
