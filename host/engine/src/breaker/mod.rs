//! The history during one plan. The loop breaker judges what became of earlier moves, and holds
//! back a workload whose moves do not help.

mod baseline;
mod promises;
mod siblings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use baseline::Baseline;
use foldhash::{HashMap, HashSet};
pub(crate) use promises::{Promise, TAKES_EFFECT_WITHIN};
use siblings::Siblings;

use crate::{
    base::text::Text,
    object::{Pod, Workload},
    policy::BreakerTimes,
    record::{History, Hold, Miss, Move},
    snapshot::{PodId, Snapshot},
};

/// A move whose replacement has not shown up by then is forgotten.
const MOVE_LIFETIME: i64 = 3600;

/// A workload, and a strategy that moves it.
type Pairing = (Workload, Text);

/// A move whose replacements all run. It has helped, unless its strategy wants them gone again.
#[derive(Debug, Default)]
struct Landing {
    moves: Vec<Move>,
    nodes: HashSet<Text>,
}

/// The hold for one more miss. `None` if the breaker is off, or the earlier hold is still in force.
pub(crate) fn next_hold(
    earlier: Option<&Hold>,
    (workload, strategy): Pairing,
    miss: Miss,
    times: BreakerTimes,
    now: i64,
) -> Option<Hold> {
    if !times.enabled || earlier.is_some_and(|hold| hold.until > now) {
        return None;
    }
    let strikes = earlier.map_or(0, |hold| hold.strikes);
    let length = times
        .backoff
        .saturating_mul(1 << strikes.min(40))
        .min(times.max_backoff);
    Some(Hold {
        workload,
        strategy,
        miss,
        strikes: strikes.saturating_add(1),
        until: now + length,
    })
}

#[derive(Debug)]
pub(crate) struct Breaker {
    times: BreakerTimes,
    now: i64,
    /// What is to be kept, but for the holds and the landings.
    kept: History,
    holds: BTreeMap<Pairing, Hold>,
    new_holds: Vec<Hold>,
    landings: BTreeMap<Pairing, Landing>,
    replicas_before: HashMap<Workload, u32>,
    /// Workloads with a replacement that has a node and is not Ready, and its name.
    starting: HashMap<Workload, Text>,
}

impl Breaker {
    /// Judges the moves whose replacements can be seen, and finds what earlier evictions still claim.
    /// Within a cycle, replacements that came after its `baseline` are not judged yet, and `restored`
    /// has the pods that it has evicted.
    pub fn settle(
        history: &History,
        snapshot: &Snapshot,
        baseline: Option<&Baseline>,
        restored: &HashSet<PodId>,
        times: BreakerTimes,
        now: i64,
    ) -> (Self, Vec<Promise>) {
        let siblings = Siblings::new(history, snapshot);
        let (departures, promises) =
            promises::settle(&history.departures, &siblings, restored, now);
        let mut this = Self {
            times,
            now,
            kept: History {
                recent: history.recent.clone(),
                departures,
                ..History::default()
            },
            holds: BTreeMap::new(),
            new_holds: Vec::new(),
            landings: BTreeMap::new(),
            replicas_before: HashMap::default(),
            starting: HashMap::default(),
        };
        for hold in &history.holds {
            if times.enabled && now.saturating_sub(hold.until) < times.max_backoff {
                this.holds
                    .insert((hold.workload.clone(), hold.strategy.clone()), hold.clone());
            }
        }
        let mut expected = HashMap::<_, usize>::default();
        for step in &history.moves {
            *expected
                .entry((&step.workload.namespace, &step.controller, step.newest))
                .or_default() += step.pods as usize;
        }
        for step in &history.moves {
            let namespace = &step.workload.namespace;
            let expected = expected[&(namespace, &step.controller, step.newest)];
            let newer = siblings.created_after(namespace, &step.controller, step.newest);
            // Any beyond those expected come from scaling up.
            let replacements = newer
                .into_iter()
                .take(expected)
                .map(|pod| snapshot.pod(pod));
            let judged: Vec<_> = replacements
                .filter(|pod| baseline.is_none_or(|baseline| baseline.had(pod)))
                .collect();
            this.judge(step, &judged, expected);
        }
        (this, promises)
    }

    fn judge(&mut self, step: &Move, replacements: &[&Pod], expected: usize) {
        let pairing = (step.workload.clone(), step.strategy.clone());
        let now = self.now;
        let patience = self.times.pending_after;
        let is_overdue = |pod: &Pod| now.saturating_sub(pod.created) >= patience;
        let came_back = replacements
            .iter()
            .any(|pod| step.origins.contains(&pod.node));
        if let Some(pod) = replacements
            .iter()
            .find(|pod| !pod.node.is_empty() && !pod.ready)
        {
            let has_failed = is_overdue(pod) || pod.fails_to_start();
            if came_back && !has_failed {
                self.strike(pairing, Miss::CameBack);
            } else if has_failed
                && self
                    .holds
                    .get(&pairing)
                    .is_none_or(|hold| hold.miss != Miss::NotReady)
            {
                self.strike(pairing, Miss::NotReady);
            }
            // Open for as long as it takes: the next replacement would fare no better.
            self.starting
                .insert(step.workload.clone(), (*pod.name).into());
            return self.keep_open(step);
        }
        if let Some(hold) = self
            .holds
            .get_mut(&pairing)
            .filter(|hold| hold.miss == Miss::NotReady && hold.until > now)
        {
            // It was only slow to start.
            hold.until = now;
            hold.strikes = hold.strikes.saturating_sub(1);
        }
        if came_back {
            self.strike(pairing, Miss::CameBack);
        } else if replacements
            .iter()
            .any(|pod| pod.node.is_empty() && is_overdue(pod))
        {
            self.strike(pairing, Miss::Pending);
        } else if replacements.len() == expected
            && replacements.iter().all(|pod| !pod.node.is_empty())
        {
            let landing = self.landings.entry(pairing).or_default();
            if !step.origins.is_empty() {
                landing.moves.push(step.clone());
                landing
                    .nodes
                    .extend(replacements.iter().map(|pod| pod.node.clone()));
            }
        } else if self.is_recent(step) {
            self.keep_open(step);
        }
    }

    fn is_recent(&self, step: &Move) -> bool {
        self.now.abs_diff(step.at)
            < MOVE_LIFETIME
                .saturating_add(self.times.pending_after)
                .unsigned_abs()
    }

    fn keep_open(&mut self, step: &Move) {
        let before = self
            .replicas_before
            .entry(step.workload.clone())
            .or_default();
        *before = step.replicas.max(*before);
        self.kept.moves.push(step.clone());
    }

    fn strike(&mut self, pairing: Pairing, miss: Miss) {
        if let Some(hold) = next_hold(
            self.holds.get(&pairing),
            pairing.clone(),
            miss,
            self.times,
            self.now,
        ) {
            self.new_holds.push(hold.clone());
            self.holds.insert(pairing, hold);
        }
    }

    /// Whether there is nothing to look up, which is nearly always.
    pub fn is_idle(&self) -> bool {
        !self.times.enabled
            || (self.holds.is_empty() && self.landings.is_empty() && self.starting.is_empty())
    }

    /// Notes that `strategy` wants a pod of the workload off `node`.
    pub fn moving_again(&mut self, workload: &Workload, strategy: &Text, node: &Text) {
        let pairing = (workload.clone(), strategy.clone());
        if self
            .landings
            .get(&pairing)
            .is_some_and(|landing| landing.nodes.contains(node))
        {
            self.strike(pairing, Miss::NoBetter);
        }
    }

    /// Why `strategy` must leave a pod of the workload alone, if it must.
    pub fn objection(
        &self,
        workload: &Workload,
        strategy: &Text,
        pod_is_ready: bool,
    ) -> Option<String> {
        let hold = self.holds.get(&(workload.clone(), strategy.clone()));
        if let Some(hold) = hold.filter(|hold| hold.until > self.now && hold.miss != Miss::NotReady)
        {
            return Some(hold.to_string());
        }
        let replacement = self.starting.get(workload)?;
        pod_is_ready.then(|| {
            format!(
                "the replacement {replacement} is not Ready, so the Ready pods of {workload} stay"
            )
        })
    }

    /// The workload's live pods before a move that is still open.
    pub fn replicas_before(&self, workload: &Workload) -> u32 {
        self.replicas_before.get(workload).copied().unwrap_or(0)
    }

    /// The history to keep, and the holds that began in this plan. A move that helped clears the
    /// strikes, but only a strategy that `has_seen_all` its pods can tell that it did.
    pub fn finish(mut self, has_seen_all: impl Fn(&Text) -> bool) -> (History, Vec<Hold>) {
        for (pairing, mut landing) in std::mem::take(&mut self.landings) {
            if self
                .holds
                .get(&pairing)
                .is_some_and(|hold| hold.until > self.now)
            {
                continue;
            }
            if landing.moves.is_empty() || has_seen_all(&pairing.1) {
                self.holds.remove(&pairing);
            } else {
                landing.moves.retain(|step| self.is_recent(step));
                self.kept.moves.extend(landing.moves);
            }
        }
        let mut history = History {
            holds: self.holds.into_values().collect(),
            ..self.kept
        };
        history.moves.sort_by_key(|step| step.at);
        history.shrink_to_fit(self.now);
        (history, self.new_holds)
    }
}
