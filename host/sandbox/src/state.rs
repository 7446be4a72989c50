//! What the host holds during one call into a plugin, and the limits that it holds the plugin to.

use std::time::Instant;

use reseat_engine::{
    gate::Gate,
    needs::{Need, Needs},
    plan::Run,
    policy::{Slot, settings::Limits},
    text::one_line,
};
use wasmtime::{ResourceLimiter, Result, bail, ensure, format_err};

use crate::bindings::reseat::plugin::log::Level;

/// Of a log line, a note or a reason.
pub const MAX_LINE_BYTES: usize = 500;

pub enum Phase {
    Describing,
    Configuring(Needs),
    Planning(Box<Gate>),
}

pub struct State {
    pub name: String,
    pub phase: Phase,
    pub limits: Limits,
    pub deadline: Instant,
    pub run: Run,
    pub proposals: u32,
    pub last_error: Option<String>,
    logged_bytes: usize,
}

impl State {
    pub fn new(name: &str, phase: Phase, limits: Limits, slot: usize) -> Self {
        let (deadline, run) = (Instant::now() + limits.time, Run { slot, ..Run::default() });
        Self { name: name.into(), phase, limits, deadline, run, proposals: 0, last_error: None, logged_bytes: 0 }
    }

    /// Epochs interrupt only the guest, so a host call that can be long asks here as it goes.
    pub fn check_time(&self) -> Result<()> {
        ensure!(Instant::now() < self.deadline, "it ran past its time limit of {:?} (limits.time)", self.limits.time);
        Ok(())
    }

    pub fn gate(&self) -> Result<&Gate> {
        match &self.phase {
            Phase::Planning(gate) => Ok(gate),
            _ => bail!("it read the cluster outside `run` and `screen`"),
        }
    }

    pub fn gate_mut(&mut self) -> Result<&mut Gate> {
        match &mut self.phase {
            Phase::Planning(gate) => Ok(gate),
            _ => bail!("it read the cluster outside `run` and `screen`"),
        }
    }

    pub fn slot(&self) -> Result<&Slot> {
        Ok(&self.gate()?.policy.slots[self.run.slot])
    }

    /// The gate, for reading something that `configure` must have asked for.
    pub fn asked(&self, was_asked: impl FnOnce(&Needs) -> bool, need: Need<'_>) -> Result<&Gate> {
        ensure!(
            was_asked(&self.slot()?.needs),
            "it read {}, which it did not ask for and was not granted",
            one_line(&need.to_string(), 200)
        );
        self.gate()
    }

    /// The gate, once these pod ids have been checked.
    pub fn pods(&self, ids: &[u32]) -> Result<&Gate> {
        check_ids("pod", ids, self.gate()?.snapshot.pods.len())?;
        self.gate()
    }

    pub fn nodes(&self, ids: &[u32]) -> Result<&Gate> {
        check_ids("node", ids, self.gate()?.snapshot.nodes.len())?;
        self.gate()
    }

    pub fn namespaces(&self, ids: &[u32]) -> Result<&Gate> {
        check_ids("namespace", ids, self.gate()?.snapshot.namespaces.len())?;
        self.gate()
    }

    /// Copies texts for a reply, but never more than the plugin could hold.
    pub fn reply<'a>(&self, texts: impl Iterator<Item = Option<&'a str>> + Clone) -> Result<Vec<Option<String>>> {
        let bytes: usize = texts.clone().flatten().map(str::len).sum();
        ensure!(
            bytes <= self.limits.memory,
            "it asked for {bytes} bytes at once, more than its memory limit (limits.memory)"
        );
        Ok(texts.map(|text| text.map(String::from)).collect())
    }

    /// The line made safe, or `None` once the log limit is used up.
    pub fn admit_line(&mut self, text: &str) -> Option<String> {
        const LINE_COST: usize = 64;
        if self.logged_bytes > self.limits.log {
            return None;
        }
        let line = one_line(text, MAX_LINE_BYTES);
        self.logged_bytes += line.len() + LINE_COST;
        if self.logged_bytes <= self.limits.log {
            return Some(line);
        }
        let notice =
            format!("its log passed the limit of {} bytes (limits.log), and the rest is dropped", self.limits.log);
        tracing::warn!(plugin = %self.name, "{notice}");
        self.run.log.push(notice);
        None
    }

    pub fn log(&mut self, level: Level, message: &str) {
        if level == Level::Error {
            self.last_error = Some(one_line(message, MAX_LINE_BYTES));
        }
        let Some(line) = self.admit_line(message) else { return };
        match level {
            Level::Debug => tracing::debug!(plugin = %self.name, "{line}"),
            Level::Info => tracing::info!(plugin = %self.name, "{line}"),
            Level::Warn | Level::Error => tracing::warn!(plugin = %self.name, "{line}"),
        }
        self.run.log.push(line);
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

fn check_ids(kind: &str, ids: &[u32], count: usize) -> Result<()> {
    ensure!(ids.len() <= count, "it passed a list of {} {kind} ids, and the snapshot has {count}", ids.len());
    match ids.iter().max().filter(|id| **id as usize >= count) {
        Some(id) => Err(format_err!("it used the {kind} id {id}, which the host did not hand out")),
        None => Ok(()),
    }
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
