//! Notices the changes of nodes that are worth a cycle, and waits for them to end.

use std::{sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use reseat_engine::{
    base::text::Text,
    object::{Node, Taint},
    policy::operator::soft_taints,
    snapshot::Store,
    workload::Controller,
};
use tokio::time::Instant;

/// The nodes of a zone come back one by one, and a plan should see them all...
const QUIET_FOR: Duration = Duration::from_secs(5);
/// ...unless the changes never end.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A node that flaps gets no more cycles than one in this time.
const LEAST_APART: Duration = Duration::from_secs(20);
/// For the DaemonSets' pods of a new node to be Ready. No replacement is steered there before.
const STARTS_WITHIN: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct NodeEvents {
    /// As the last cycle or look found them. `None` before the first cycle.
    known: Option<HashMap<Text, Arc<Node>>>,
    /// The first and the last change that no cycle has seen.
    unseen: Option<(Instant, Instant)>,
    last_early: Option<Instant>,
    /// The nodes that have joined and may be starting, and since when.
    starting: HashMap<Text, Instant>,
    starting_checked: Option<Instant>,
}

/// reseat and cluster-autoscaler set these all the time.
fn is_telling(taint: &&Taint) -> bool {
    !soft_taints::KEYS.contains(&&*taint.key) && taint.key != "DeletionCandidateOfClusterAutoscaler"
}

/// A node that is not Ready has no pod in scope, and one that is being drained has a drainer of its own.
fn is_worth_a_cycle(before: Option<&Node>, now: &Node) -> bool {
    fn states(node: &Node) -> impl Iterator<Item = (&str, bool)> {
        (node.conditions.iter()).map(|condition| (condition.kind, condition.is_true()))
    }
    let has_changed = |before: &Node| {
        before.is_being_drained()
            || before.labels != now.labels
            || !states(before).eq(states(now))
            || !(before.taints.iter().filter(is_telling)).eq(now.taints.iter().filter(is_telling))
    };
    now.ready && !now.is_being_drained() && before.is_none_or(has_changed)
}

impl NodeEvents {
    /// Takes in the nodes as they are now. Cheap enough for each tick.
    pub fn look(&mut self, store: &Store) {
        let Some(known) = &mut self.known else { return };
        let mut has_changed = false;
        for node in store.nodes() {
            let before = known.get(&node.name);
            if before.is_some_and(|before| Arc::ptr_eq(before, node)) {
                continue;
            }
            has_changed |= is_worth_a_cycle(before.map(Arc::as_ref), node);
            if known.insert(node.name.clone(), node.clone()).is_none() {
                self.starting.insert(node.name.clone(), Instant::now());
            }
        }
        if has_changed | self.has_one_started(store) {
            let first = self.unseen.map_or(Instant::now(), |(first, _)| first);
            self.unseen = Some((first, Instant::now()));
        }
    }

    /// Whether a node that was starting at an earlier check no longer is.
    fn has_one_started(&mut self, store: &Store) -> bool {
        let is_recent = |checked: Instant| checked.elapsed() < QUIET_FOR / 2;
        if self.starting.is_empty() || self.starting_checked.is_some_and(is_recent) {
            return false;
        }
        self.starting_checked = Some(Instant::now());
        let awaited = store.pods().filter(|pod| {
            !pod.ready && pod.is_live() && pod.template.is_owned_by(Controller::DaemonSet)
        });
        let awaited: HashSet<_> = awaited.map(|pod| &pod.node).collect();
        let mut has_started = false;
        self.starting.retain(|node, since| {
            let is_awaited = awaited.contains(node);
            // Its DaemonSets take a moment to make their pods, and its joining brings a cycle anyway.
            let is_young = since.elapsed() < QUIET_FOR / 2;
            has_started |= !is_awaited && since.elapsed() > QUIET_FOR;
            is_young || (is_awaited && since.elapsed() < STARTS_WITHIN)
        });
        has_started
    }

    pub fn is_due(&self) -> bool {
        self.last_early
            .is_none_or(|last| last.elapsed() >= LEAST_APART)
            && self.unseen.is_some_and(|(first, last)| {
                last.elapsed() >= QUIET_FOR || first.elapsed() >= LONGEST_WAIT
            })
    }

    /// Notes that a cycle is about to see the nodes as they are.
    pub fn begin_cycle(&mut self, store: &Store, is_early: bool) {
        let all = store.nodes().map(|node| (node.name.clone(), node.clone()));
        (self.known, self.unseen) = (Some(all.collect()), None);
        self.last_early = self.last_early.max(is_early.then(Instant::now));
    }
}
