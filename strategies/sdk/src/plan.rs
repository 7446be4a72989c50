//! Proposing evictions, and objecting to them.

use std::collections::BTreeSet;

pub use host::evictions::Verdict;

use crate::{Node, Nodes, Pod, Pods, export::Objection, host, host::evictions};

/// Takes a strategy's proposals to the gate, which applies protections, fit, budgets and limits.
///
/// Once a limit is reached, further proposals that it covers return at once, so a simple
/// strategy can ignore the verdicts. A reason should give its figures: "restarted 212 times, limit 100".
#[derive(Default)]
pub struct Plan {
    stopped: bool,
    full_nodes: BTreeSet<Option<Node>>,
}

/// A pod that is already on its way out.
#[derive(Clone, Copy, Debug)]
pub struct Departure {
    /// Its `node` is where the replacement is expected.
    pub pod: Pod,
    /// The node that it leaves.
    pub origin: Node,
    /// Whether it counts against this strategy's own limits.
    pub is_own: bool,
}

impl Plan {
    /// Proposes a pod that should be replaced, wherever the new one lands.
    pub fn renew(&mut self, pod: Pod, reason: impl AsRef<str>) -> Verdict {
        self.propose(pod, |id| evictions::propose(id, reason.as_ref()))
    }

    /// Proposes a pod that should leave its node. The loop breaker steps in if it comes back.
    pub fn move_away(&mut self, pod: Pod, reason: impl AsRef<str>) -> Verdict {
        self.propose(pod, |id| evictions::propose_leave(id, reason.as_ref()))
    }

    /// Proposes a move that helps only if it ends on one of `targets`. Under `nodeFit`, one must have room.
    pub fn move_to(&mut self, pod: Pod, targets: &Nodes, reason: impl AsRef<str>) -> Verdict {
        self.propose(pod, |id| {
            evictions::propose_move(id, &targets.0, false, reason.as_ref())
        })
    }

    /// As [`move_to`](Self::move_to), but one of `targets` must have room even without `nodeFit`.
    pub fn move_if_fits(&mut self, pod: Pod, targets: &Nodes, reason: impl AsRef<str>) -> Verdict {
        self.propose(pod, |id| {
            evictions::propose_move(id, &targets.0, true, reason.as_ref())
        })
    }

    /// As [`move_if_fits`](Self::move_if_fits), to a node that may be one of [`Nodes::emptied`], which then loses its taint.
    pub fn move_reopening(&mut self, pod: Pod, target: Node, reason: impl AsRef<str>) -> Verdict {
        self.propose(pod, |id| {
            evictions::propose_reopening(id, target.0, reason.as_ref())
        })
    }

    fn propose(&mut self, pod: Pod, send: impl FnOnce(u32) -> Verdict) -> Verdict {
        if self.stopped {
            return Verdict::Stop;
        }
        if self.full_nodes.contains(&pod.node()) {
            return Verdict::SkipNode;
        }
        let verdict = send(pod.0.id);
        self.stopped = verdict == Verdict::Stop;
        self.full_nodes
            .extend((verdict == Verdict::SkipNode).then_some(pod.node()));
        verdict
    }

    /// Whether a limit has ended this cycle's evictions.
    pub fn is_full(&self) -> bool {
        self.stopped
    }

    /// Whether the profile has `nodeFit` on.
    pub fn checks_fit(&self) -> bool {
        evictions::checks_fit()
    }

    /// The plan so far, from all strategies. It can hold this strategy's own work, since reseat
    /// plans the rest of a cycle again when the API server refuses an eviction.
    pub fn departures(&self) -> Vec<Departure> {
        let planned = evictions::planned();
        let pods = Pods(planned.iter().map(|departure| departure.pod).collect());
        pods.iter()
            .zip(&planned)
            .map(|(pod, departure)| Departure {
                pod,
                origin: Node(departure.origin),
                is_own: departure.is_own,
            })
            .collect()
    }
}

/// The pods that a filter keeps.
pub struct Objections(pub(crate) Vec<Objection>);

impl Objections {
    /// Keeps a pod.
    pub fn keep(&mut self, pod: Pod, reason: impl Into<String>) {
        self.keep_as(pod, "", None, reason);
    }

    /// Keeps a pod, with a fixed word for the kind of objection and the length of the hold, for metrics.
    pub fn keep_as(
        &mut self,
        pod: Pod,
        code: &str,
        hold_seconds: Option<u32>,
        reason: impl Into<String>,
    ) {
        self.0.push(Objection {
            pod: pod.0.id,
            reason: reason.into(),
            code: code.into(),
            hold_seconds,
        });
    }
}
