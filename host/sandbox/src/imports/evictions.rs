//! The `evictions` interface: a strategy's only way to the gate.

use std::time::Instant;

use reseat_engine::{
    gate::{Gate, Intent, Verdict},
    text::one_line,
};
use wasmtime::{Result, ensure};

use crate::{
    bindings::reseat::plugin::evictions,
    state::{MAX_LINE_BYTES, State},
};

impl State {
    /// The slot, if it is a strategy's and these pod ids are sound.
    fn strategy(&self, pods: &[u32]) -> Result<usize> {
        ensure!(!self.slot()?.point.is_filter(), "a filter called the `evictions` interface, which is for strategies");
        self.pods(pods).map(|_| self.run.slot)
    }

    /// Those of `pods` that pass a test which may be slow.
    pub(super) fn those_in_time(
        &mut self,
        pods: Vec<u32>,
        mut passes: impl FnMut(&mut Gate, u32) -> bool,
    ) -> Result<Vec<u32>> {
        let (started, mut kept) = (Instant::now(), Vec::new());
        for chunk in pods.chunks(64) {
            self.check_time()?;
            let gate = self.gate_mut()?;
            kept.extend(chunk.iter().filter(|pod| passes(gate, **pod)));
        }
        self.run.gate_time += started.elapsed();
        Ok(kept)
    }

    fn submit(&mut self, pod: u32, intent: Intent<'_>, reason: &str) -> Result<evictions::Verdict> {
        let (slot, started) = (self.strategy(&[pod])?, Instant::now());
        ensure!(
            self.proposals < self.limits.proposals,
            "it passed its limit of {} proposals (limits.proposals)",
            self.limits.proposals
        );
        self.proposals += 1;
        let verdict = self.gate_mut()?.propose(slot, pod, intent, one_line(reason, MAX_LINE_BYTES));
        self.run.gate_time += started.elapsed();
        Ok(match verdict {
            Verdict::Accepted => evictions::Verdict::Accepted,
            Verdict::SkipPod => evictions::Verdict::SkipPod,
            Verdict::SkipNode => evictions::Verdict::SkipNode,
            Verdict::Stop => evictions::Verdict::Stop,
        })
    }
}

impl evictions::Host for State {
    fn evictable(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        let slot = self.strategy(&pods)?;
        self.those_in_time(pods, |gate, pod| gate.is_evictable(slot, pod))
    }

    fn movable(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        let slot = self.strategy(&pods)?;
        self.those_in_time(pods, |gate, pod| gate.is_movable(slot, pod))
    }

    fn checks_fit(&mut self) -> Result<bool> {
        Ok(self.gate()?.checks_fit(self.strategy(&[])?))
    }

    fn cheapest_first(&mut self, mut pods: Vec<u32>) -> Result<Vec<u32>> {
        self.strategy(&pods)?;
        self.gate()?.cheapest_first(&mut pods);
        Ok(pods)
    }

    fn planned(&mut self) -> Result<Vec<evictions::Departure>> {
        let (gate, slot) = (self.gate()?, self.strategy(&[])?);
        Ok(gate
            .departures(slot)
            .filter_map(|(pod, is_own)| {
                Some(evictions::Departure { pod, origin: gate.snapshot.row(pod).node?, is_own })
            })
            .collect())
    }

    fn propose(&mut self, pod: u32, reason: String) -> Result<evictions::Verdict> {
        self.submit(pod, Intent::Renew, &reason)
    }

    fn propose_leave(&mut self, pod: u32, reason: String) -> Result<evictions::Verdict> {
        self.submit(pod, Intent::Leave, &reason)
    }

    fn propose_move(
        &mut self,
        pod: u32,
        targets: Vec<u32>,
        must_fit: bool,
        reason: String,
    ) -> Result<evictions::Verdict> {
        self.nodes(&targets)?;
        self.submit(pod, Intent::Move { targets: &targets, must_fit }, &reason)
    }
}
