//! Counts what the history's records still claim: pods that have yet to go, and room for their replacements.

use foldhash::{HashMap, HashSet};

use super::{Gate, Spent, ledger::Leaving};
use crate::{
    decision::Aim,
    eviction::TAKES_EFFECT_WITHIN,
    object::annotation,
    placement::Occupant,
    record::{EndReason, History, Mark, Outcome, Phase, Record},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
    workload::Controller,
};

/// How long room is reserved for a replacement that has not been created.
const CREATED_WITHIN: u64 = 5 * 60;
/// How long it is reserved while the old pod terminates, or the replacement waits for a node.
const PLACED_WITHIN: u64 = 60 * 60;

fn slot(record: &Record) -> Option<usize> {
    let basis = record.basis.as_ref()?;
    (record.end_reason != Some(EndReason::AlreadyGone)).then_some(basis.slot)
}

/// The pods of the record's controller are like its replacement.
fn sibling(snapshot: &Snapshot, record: &Record) -> Option<GroupId> {
    let namespace = snapshot.find_namespace(&record.workload.namespace)?;
    snapshot.groups_in(namespace).find(|group| {
        let controller = snapshot.groups[*group].template.controller();
        controller.is_some_and(|owner| owner.name == record.controller)
    })
}

impl Gate {
    /// Lends the records to `count`, which needs the rest of the gate.
    fn with_records(&mut self, count: impl FnOnce(&mut Self, &[Record])) {
        let records = std::mem::take(&mut self.judge.history.evictions);
        count(self, &records);
        self.judge.history.evictions = records;
    }

    pub(super) fn count_sent(&mut self) {
        self.with_records(|gate, records| {
            for (record, replacement) in records.iter().zip(gate.judge.replacements.clone()) {
                if record.phase != Phase::Planned
                    && !record.is_surge()
                    && record.outcome != Outcome::Undone
                {
                    gate.count_one_sent(record, replacement);
                }
            }
        });
    }

    /// A move or a migration that is still open counts against every cycle's limits as it is.
    pub(super) fn count_spent(&mut self, spent: &[Spent], history: &History) {
        let open =
            (history.evictions.iter()).filter(|record| record.is_surge() || record.is_migration());
        let open: HashSet<_> = open.map(|record| &record.uid).collect();
        for spent in spent.iter().filter(|spent| !open.contains(&spent.uid)) {
            self.ledger.carry_over(&self.conditions.snapshot, spent);
        }
    }

    fn count_one_sent(&mut self, record: &Record, replacement: Option<PodId>) {
        let snapshot = self.snapshot().clone();
        let age = record.at.abs_diff(self.conditions.now);
        let old = snapshot.pod_of(record);
        let lifetime = match old.or(replacement) {
            Some(_) => PLACED_WITHIN,
            None => CREATED_WITHIN,
        };
        let has_landed = record.phase >= Phase::Landed
            || replacement.is_some_and(|pod| snapshot.row(pod).node.is_some());
        let reserved =
            (snapshot.find_node(&record.destination)).filter(|_| !has_landed && age <= lifetime);
        let is_own = record.basis.is_some();
        let Some(pod) = old.filter(|pod| !snapshot.row(*pod).terminating) else {
            let like = replacement.or(old).map(|pod| snapshot.row(pod).group);
            if let Some(node) = reserved {
                match like.or_else(|| sibling(&snapshot, record)) {
                    Some(group) => self
                        .placement
                        .reserve(Occupant::replacement(group), node, 1),
                    None => self.placement.reserve_room(node, &record.requests),
                }
            }
            return;
        };
        let (leaving, keeps_room) = match record.phase {
            _ if self.is_planned(pod) => return,
            Phase::Intended if is_own => (Leaving::InDoubt(slot(record)), true),
            Phase::Intended if record.is_migration() => (Leaving::Migrating, true),
            Phase::Intended => {
                self.doubted.insert(pod, reserved);
                return self.weigh_doubt(pod, 1);
            }
            // A move may need its room at once, where an evicted pod's replacement can wait for it.
            _ if is_own || age <= TAKES_EFFECT_WITHIN => (
                Leaving::Gone(slot(record)),
                self.conditions.policy.moves.are_on() && !snapshot.deleted.contains(&pod),
            ),
            _ => return,
        };
        self.depart(pod, leaving, reserved);
        if keeps_room {
            self.placement.keep_room_of(pod, 1);
        }
    }

    /// Those that somebody else has started.
    pub(super) fn count_migrations(&mut self) {
        for id in self.snapshot().pod_ids() {
            let pod = self.snapshot().pod(id);
            if !pod.finished
                && pod.migrates()
                && pod.has(annotation::EVICTION_IN_PROGRESS)
                && !self.is_planned(id)
            {
                self.depart(id, Leaving::Migrating, None);
                self.placement.keep_room_of(id, 1);
            }
        }
    }

    /// Counts a doubted pod as leaving, or with `by` of -1 stops doing so.
    pub(super) fn weigh_doubt(&mut self, pod: PodId, by: i32) {
        let Some(destination) = self.doubted.get(&pod).copied() else {
            return;
        };
        self.ledger
            .charge(&self.conditions, pod, Leaving::InDoubt(None), by);
        if let Some(node) = destination {
            let group = self.snapshot().row(pod).group;
            self.placement
                .reserve(Occupant::replacement(group), node, by);
        }
    }

    /// Those on record, and those that only a pod's mark tells of, as in a snapshot from kubectl.
    pub fn count_surges(&mut self) {
        let snapshot = self.snapshot().clone();
        let records = self.judge.history.evictions.iter();
        let on_record: HashMap<_, _> = records
            .filter(|record| record.is_surge() && record.phase != Phase::Planned)
            .filter_map(|record| Some((snapshot.pod_of(record)?, record)))
            .collect();
        let groups = snapshot
            .groups
            .iter_enumerated()
            .filter(|(_, group)| group.controller == Some(Controller::Deployment));
        let detached = groups.flat_map(|(group, _)| snapshot.pods_of(group));
        let mut pods = Vec::from_iter(detached.chain(on_record.keys()).copied());
        pods.sort_unstable();
        pods.dedup();
        let surges = pods
            .into_iter()
            .filter_map(|pod| match on_record.get(&pod) {
                Some(record) if record.phase == Phase::Undoing => None,
                Some(record) => Some((pod, slot(record), record.destination.clone())),
                None => Some((pod, None, Mark::of(snapshot.pod(pod))?.destination)),
            });
        for (pod, slot, destination) in Vec::from_iter(surges) {
            if snapshot.pod(pod).is_live() && !self.is_planned(pod) {
                self.count_surge(pod, slot, snapshot.find_node(&destination));
            }
        }
    }

    /// The pod keeps its room, and so does its replacement until that has a node.
    fn count_surge(&mut self, pod: PodId, slot: Option<usize>, destination: Option<NodeId>) {
        let census = &self.conditions.census;
        let has_landed = census.workload(pod).is_some_and(|(number, replicas)| {
            let absent = replicas.unbound + self.ledger.of_workload(number).gone;
            replicas.live.saturating_sub(absent) > census.wanted(replicas)
        });
        self.depart(
            pod,
            Leaving::Surging(slot),
            destination.filter(|_| !has_landed),
        );
        self.placement.keep_room_of(pod, 1);
    }

    /// The rest of an earlier plan's groups, and the room that they are making.
    pub(super) fn count_planned(&mut self) {
        let snapshot = self.snapshot().clone();
        self.with_records(|gate, records| {
            for record in records {
                let is_planned = record.phase == Phase::Planned;
                if let Some(group) = &record.group
                    && let Some(node) = snapshot.find_node(&group.node)
                    && (is_planned || snapshot.node(node).handover.is_some())
                {
                    let pending = group.room_for.iter();
                    for pod in
                        pending.filter_map(|(namespace, name)| snapshot.find_pod(namespace, name))
                    {
                        gate.pursue(Aim::RoomFor(pod, node));
                    }
                }
                if let Some((pod, slot)) = snapshot.pod_of(record).zip(slot(record))
                    && is_planned
                    && !snapshot.row(pod).terminating
                    && !gate.is_planned(pod)
                {
                    let destination = snapshot.find_node(&record.destination);
                    gate.depart(pod, Leaving::Planned(slot, record.is_surge()), destination);
                }
            }
        });
    }
}
