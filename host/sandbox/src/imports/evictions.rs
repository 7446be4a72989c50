//! The `evictions` interface: a strategy's only way to the gate.

use std::time::Instant;

use reseat_engine::{
    base::text::one_line,
    decision::{Intent, Verdict},
    gate::GateView,
    snapshot::PodId,
};
use wasmtime::{Result, ensure};

use crate::{
    bindings::reseat::plugin::evictions,
    output::MAX_LINE_BYTES,
    state::{State, write_ids},
};

impl State {
    pub(super) fn check_is_strategy(&self) -> Result<()> {
        ensure!(
            !self.slot()?.point.is_filter(),
            "a filter called the `evictions` interface or `groups`, which are for strategies"
        );
        Ok(())
    }

    /// Those of `pods` that pass a test which may be slow.
    pub(super) fn those_in_time(
        &mut self,
        pods: Vec<u32>,
        mut passes: impl FnMut(&mut GateView, PodId) -> bool,
    ) -> Result<Vec<u32>> {
        let started = Instant::now();
        let mut kept = Vec::new();
        for chunk in self.pod_ids(pods)?.chunks(64) {
            self.check_time()?;
            let gate = self.gate_mut()?;
            kept.extend(
                chunk
                    .iter()
                    .filter(|pod| passes(gate, **pod))
                    .map(|pod| pod.0),
            );
        }
        self.run.gate_time += started.elapsed();
        Ok(kept)
    }

    pub(super) fn count_proposal(&mut self) -> Result<()> {
        ensure!(
            self.proposals < self.limits.proposals,
            "it passed its limit of {} proposals (limits.proposals)",
            self.limits.proposals
        );
        self.proposals += 1;
        Ok(())
    }

    fn submit(&mut self, pod: u32, intent: Intent<'_>, reason: &str) -> Result<evictions::Verdict> {
        self.submit_by(pod, reason, |gate, pod, reason| {
            gate.propose(pod, intent, reason)
        })
    }

    fn submit_by(
        &mut self,
        pod: u32,
        reason: &str,
        propose: impl FnOnce(&mut GateView, PodId, &str) -> Verdict,
    ) -> Result<evictions::Verdict> {
        self.check_turn(false)?;
        self.count_proposal()?;
        let pod = self.pod_id(pod)?;
        let started = Instant::now();
        let verdict = propose(self.gate_mut()?, pod, &one_line(reason, MAX_LINE_BYTES));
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
        self.check_is_strategy()?;
        self.those_in_time(pods, |gate, pod| gate.is_evictable(pod))
    }

    fn movable(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        self.check_is_strategy()?;
        self.those_in_time(pods, |gate, pod| gate.is_movable(pod))
    }

    fn checks_fit(&mut self) -> Result<bool> {
        self.check_is_strategy()?;
        Ok(self.gate()?.checks_fit())
    }

    fn cheapest_first(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        self.check_is_strategy()?;
        let mut pods = self.pod_ids(pods)?;
        self.gate()?.cheapest_first(&mut pods);
        Ok(write_ids(pods))
    }

    fn planned(&mut self) -> Result<Vec<evictions::Departure>> {
        self.check_is_strategy()?;
        let gate = self.gate()?;
        Ok(gate
            .departures()
            .filter_map(|(pod, is_own)| {
                Some(evictions::Departure {
                    pod: pod.0,
                    origin: gate.snapshot().row(pod).node?.0,
                    is_own,
                })
            })
            .collect())
    }

    fn propose(&mut self, pod: u32, reason: String) -> Result<evictions::Verdict> {
        self.submit(pod, Intent::Renew, &reason)
    }

    fn propose_leave(&mut self, pod: u32, reason: String) -> Result<evictions::Verdict> {
        self.submit(pod, Intent::Leave, &reason)
    }

    fn propose_reopening(
        &mut self,
        pod: u32,
        target: u32,
        reason: String,
    ) -> Result<evictions::Verdict> {
        self.check_may_ask_about_fit()?;
        let target = self.node_id(target)?;
        self.submit_by(pod, &reason, |gate, pod, reason| {
            gate.propose_reopening(pod, target, reason)
        })
    }

    fn propose_move(
        &mut self,
        pod: u32,
        targets: Vec<u32>,
        must_fit: bool,
        reason: String,
    ) -> Result<evictions::Verdict> {
        if must_fit {
            self.check_may_ask_about_fit()?;
        }
        let targets = self.node_ids(targets)?;
        self.submit(
            pod,
            Intent::Move {
                targets: &targets,
                must_fit,
            },
            &reason,
        )
    }
}
