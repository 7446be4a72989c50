//! Counts what has been begun before this plan: evictions, migrations and moves.

use foldhash::HashSet;

use super::{Gate, ledger::Leaving};
use crate::{
    base::text::Text,
    breaker::Promise,
    decision::{Fate, Sent},
    object::annotation,
    placement::Occupant,
    record::Mark,
    snapshot::PodId,
};

impl Gate {
    pub(super) fn count_sent(&mut self, pod: PodId, sent: &Sent) {
        let leaving = Leaving::Sent(sent.slot, sent.fate);
        if sent.fate == Fate::Surging {
            return self.count_surge(pod, leaving, &sent.destination);
        }
        self.depart(pod, leaving, None);
        if matches!(sent.fate, Fate::InDoubt | Fate::Terminating) {
            self.placement.keep_room_of(pod, 1);
        }
    }

    pub(super) fn count_migrations(&mut self, migrating: &HashSet<Box<str>>) {
        for id in self.snapshot().pod_ids() {
            let pod = self.snapshot().pod(id);
            let takes_part =
                !pod.finished && pod.has(annotation::REQUEST_EVICT_ONLY) && !self.is_planned(id);
            if takes_part
                && (pod.has(annotation::EVICTION_IN_PROGRESS) || migrating.contains(&pod.uid))
            {
                self.depart(id, Leaving::InBackground, None);
                self.placement.keep_room_of(id, 1);
            }
        }
    }

    pub(super) fn keep_promise(&mut self, promise: Promise) {
        match (promise.live_pod, promise.destination) {
            (Some(pod), destination) if self.is_planned(pod) => {
                self.placement.relocate(pod, destination)
            }
            (Some(pod), destination) if promise.confirmed => {
                self.depart(pod, Leaving::Earlier, destination)
            }
            (Some(pod), destination) => {
                self.doubted.insert(pod, destination);
                self.weigh_doubt(pod, 1);
            }
            (None, Some(node)) => match promise.group {
                Some(group) => self
                    .placement
                    .reserve(Occupant::replacement(group), node, 1),
                None => self.placement.reserve_room(node, &promise.requests),
            },
            (None, None) => {}
        }
    }

    /// Counts a doubted pod as leaving, or with `by` of -1 stops doing so.
    pub(super) fn weigh_doubt(&mut self, pod: PodId, by: i32) {
        let Some(destination) = self.doubted.get(&pod).copied() else {
            return;
        };
        self.ledger
            .charge(&self.conditions, pod, Leaving::Doubted, by);
        if let Some(node) = destination {
            let group = self.snapshot().row(pod).group;
            self.placement
                .reserve(Occupant::replacement(group), node, by);
        }
    }

    pub(super) fn count_detached(&mut self) {
        let snapshot = self.snapshot().clone();
        for (id, group) in snapshot.groups.iter_enumerated() {
            if group
                .template
                .controller()
                .is_none_or(|owner| owner.kind != "Deployment")
            {
                continue;
            }
            for pod in snapshot.pods_of(id) {
                if let Some(mark) = Mark::of(snapshot.pod(*pod))
                    && snapshot.pod(*pod).is_live()
                    && !self.is_planned(*pod)
                {
                    self.count_surge(*pod, Leaving::Detached, &mark.destination);
                }
            }
        }
    }

    /// The pod keeps its room, and so does its replacement until that has a node.
    fn count_surge(&mut self, pod: PodId, leaving: Leaving, destination: &Text) {
        let snapshot = self.snapshot();
        let has_landed = self
            .conditions
            .census
            .workload(pod)
            .is_some_and(|(number, replicas)| {
                let bound = replicas
                    .live
                    .saturating_sub(replicas.unbound + self.ledger.of_workload(number).gone);
                snapshot
                    .inventory
                    .owners
                    .get(&replicas.workload)
                    .is_some_and(|desired| bound > desired.replicas)
            });
        let destination = if has_landed {
            None
        } else {
            snapshot.find_node(destination)
        };
        self.depart(pod, leaving, destination);
        self.placement.keep_room_of(pod, 1);
    }
}
