//! Accepts and refuses proposals, and takes accepted ones back.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    Context,
    checks::Candidate,
    conditions::Conditions,
    ledger::{Leaving, Ledger},
    vetoes::Vetoes,
};
use crate::{
    base::text::Text,
    breaker::{Breaker, Promise},
    decision::{Cause, Eviction, Fate, Intent, Objection, Purpose, Refusal, Sent, Stage, Verdict},
    object::annotation,
    placement::{Occupant, Placement, Search},
    policy::Policy,
    record::{History, Hold},
    snapshot::{ById, NodeId, PodId, Snapshot},
};

/// How many fitting nodes are compared for a replacement's place.
const PLACES_COMPARED: usize = 8;

/// A point in the plan to roll back to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint(usize);

impl Checkpoint {
    /// Before the first proposal.
    pub const START: Self = Self(0);
}

/// What the gate leaves when planning ends.
pub(crate) struct Decided {
    pub evictions: Vec<Eviction>,
    pub history: History,
    pub new_holds: Vec<Hold>,
}

#[derive(Debug)]
pub(crate) struct Gate {
    pub(super) conditions: Conditions,
    pub(super) placement: Placement,
    ledger: Ledger,
    breaker: Breaker,
    focus: HashSet<PodId>,
    planned: ById<PodId, bool>,
    /// Every planned pod, in the order that they became so.
    pub(super) departures: Vec<(PodId, Leaving)>,
    /// Pods that an earlier cycle may have evicted, each with the room promised to it. They weigh on
    /// other pods as if they were leaving, and may themselves be proposed again.
    doubted: HashMap<PodId, Option<NodeId>>,
    pub(super) accepted: Vec<Eviction>,
    /// Set before any strategy runs.
    pub vetoes: Vetoes,
    /// Only the last for each pod, so that no plugin can make them outgrow the cluster.
    refused: BTreeMap<PodId, Refusal>,
    /// Strategies that a limit has told to look no further.
    cut_short: HashSet<Text>,
}

impl Gate {
    pub fn new(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: &Context) -> Self {
        let conditions = Conditions::new(snapshot.clone(), policy.clone(), context);
        let baseline = conditions.baseline.as_deref();
        let sent = context.progress.iter().flat_map(|progress| &progress.sent);
        let sent: Vec<_> = sent
            .filter_map(|sent| Some((snapshot.find_same(&sent.pod)?, sent)))
            .collect();
        let restored = sent.iter().map(|(pod, _)| *pod).collect();
        let (breaker, promises) = Breaker::settle(
            &context.history,
            &snapshot,
            baseline,
            &restored,
            policy.breaker,
            conditions.now,
        );
        let mut gate = Self {
            placement: Placement::new(snapshot.clone()),
            ledger: Ledger::new(
                &snapshot,
                context.history.evictions_in_last_minute(conditions.now),
            ),
            breaker,
            focus: context.focus.clone(),
            planned: vec![false; snapshot.pods.len()].into(),
            departures: Vec::new(),
            doubted: HashMap::default(),
            accepted: Vec::new(),
            vetoes: Vetoes::default(),
            refused: BTreeMap::new(),
            cut_short: HashSet::default(),
            conditions,
        };
        for (pod, sent) in sent {
            gate.count_sent(pod, sent);
        }
        if context.in_background {
            gate.count_migrations(&context.migrating);
        }
        for promise in promises {
            gate.keep_promise(promise);
        }
        gate
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.conditions.snapshot
    }

    fn count_sent(&mut self, pod: PodId, sent: &Sent) {
        self.depart(pod, Leaving::Sent(sent.slot, sent.fate), None);
        if sent.fate == Fate::InDoubt {
            self.placement.keep_room_of(pod, 1);
        }
    }

    fn count_migrations(&mut self, migrating: &HashSet<Box<str>>) {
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

    fn keep_promise(&mut self, promise: Promise) {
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
    fn weigh_doubt(&mut self, pod: PodId, by: i32) {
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

    fn depart(&mut self, pod: PodId, leaving: Leaving, destination: Option<NodeId>) {
        self.planned[pod] = true;
        self.departures.push((pod, leaving));
        self.ledger.charge(&self.conditions, pod, leaving, 1);
        self.placement.relocate(pod, destination);
        self.placement.offer_room_of(pod);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.accepted.len())
    }

    /// Takes back every proposal accepted since the checkpoint, and returns them.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) -> Vec<Eviction> {
        let withdrawn = self.accepted.split_off(checkpoint.0);
        for eviction in withdrawn.iter().rev() {
            self.planned[eviction.pod] = false;
            self.departures.pop();
            self.ledger.charge(
                &self.conditions,
                eviction.pod,
                Leaving::Proposed(eviction.slot),
                -1,
            );
            self.placement.restore(eviction.pod);
            self.weigh_doubt(eviction.pod, 1);
        }
        withdrawn
    }

    /// Nothing replaces a finished pod or a bare one.
    pub fn is_replaced(&self, pod: PodId) -> bool {
        !self.snapshot().row(pod).finished && !self.snapshot().template(pod).owners.is_empty()
    }

    /// Every pod that is on its way out, and where its replacement is expected.
    pub fn planned_moves(&self) -> impl Iterator<Item = (PodId, Option<NodeId>)> {
        self.departures
            .iter()
            .map(|(pod, _)| (*pod, self.placement.occupancy().location(*pod)))
    }

    /// The proposals that stand, in order.
    pub fn accepted(&self) -> &[Eviction] {
        &self.accepted
    }

    pub fn is_planned(&self, pod: PodId) -> bool {
        self.planned[pod]
    }

    pub fn add_objections(&mut self, slot: usize, objections: Vec<Objection>) {
        let slot = &self.conditions.policy.slots[slot];
        let known = &mut self.conditions.profiles[slot.profile].objections;
        for objection in objections {
            known
                .entry((objection.pod, slot.point))
                .or_insert(objection);
        }
    }

    pub(super) fn checks_fit(&self, slot: usize) -> bool {
        let policy = &self.conditions.policy;
        policy.profile(&policy.slots[slot]).evictor.node_fit
    }

    fn candidate(&self, slot: usize, pod: PodId) -> Candidate<'_> {
        Candidate {
            conditions: &self.conditions,
            ledger: &self.ledger,
            breaker: &self.breaker,
            slot,
            pod,
        }
    }

    pub(super) fn passes(&self, stage: Stage, slot: usize, pod: PodId) -> bool {
        self.candidate(slot, pod).passes(stage)
    }

    pub(super) fn fits_elsewhere(&mut self, slot: usize, pod: PodId) -> bool {
        self.weigh_doubt(pod, -1);
        let fits = self.place(slot, pod, Intent::Leave, 1).is_ok();
        self.weigh_doubt(pod, 1);
        fits
    }

    /// Where the replacement is expected, if fit is checked.
    pub(super) fn place(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        sample: usize,
    ) -> Result<Option<NodeId>, (Cause, Text)> {
        // A finished pod has been replaced already, if it ever will be.
        if self.snapshot().row(pod).finished {
            return Ok(None);
        }
        let node_fit = self.checks_fit(slot);
        let fit_nodes = self.conditions.profile(slot).fit_nodes.clone();
        let narrowed: Vec<_>;
        let (cause, nodes, list_id) = match intent {
            Intent::Move { targets, .. }
                if node_fit && fit_nodes.len() < self.snapshot().nodes.len() =>
            {
                narrowed = targets
                    .iter()
                    .copied()
                    .filter(|node| fit_nodes.binary_search(node).is_ok())
                    .collect();
                (Cause::NoBetterNode, &narrowed[..], None)
            }
            Intent::Move { targets, must_fit } if node_fit || must_fit => {
                (Cause::NoBetterNode, targets, None)
            }
            _ if node_fit => (
                Cause::NoFit,
                &fit_nodes[..],
                Some(self.conditions.policy.slots[slot].profile),
            ),
            _ => return Ok(None),
        };
        match self.placement.find(
            pod,
            Search {
                nodes,
                list_id,
                sample,
                thorough: self.focus.contains(&pod),
            },
        ) {
            Ok(node) => Ok(Some(node)),
            Err(why) => Err((
                cause,
                format!("{}: {why}", self.candidate(slot, pod).detail(cause)).into(),
            )),
        }
    }

    /// Runs every check in order. An accepted pod is in the plan at once, with its replacement's room
    /// and its share of each limit, so later proposals are judged with it gone.
    pub fn propose(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        reason: &str,
    ) -> Verdict {
        if self.is_planned(pod) {
            return Verdict::SkipPod;
        }
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = &self.conditions;
        let plugin = policy.slots[slot].plugin.clone();
        if intent.purpose() != Purpose::Renew
            && !self.breaker.is_idle()
            && let Some((_, replicas)) = census.workload(pod)
        {
            self.breaker
                .moving_again(&replicas.workload, &plugin, &snapshot.pod(pod).node);
        }
        match self.admit_if_lasting(slot, pod, intent, reason) {
            Ok(()) => {
                self.refused.remove(&pod);
                Verdict::Accepted
            }
            Err(refusal) => {
                let verdict = refusal.cause.verdict();
                if verdict != Verdict::SkipPod {
                    self.cut_short.insert(plugin);
                }
                self.refused.insert(pod, refusal);
                verdict
            }
        }
    }

    pub(super) fn detail(&self, slot: usize, pod: PodId, cause: Cause) -> Text {
        self.candidate(slot, pod).detail(cause)
    }

    /// As [`Self::propose`], for a pod that is not planned, and keeping no record of a refusal.
    pub fn admit(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        reason: &str,
    ) -> Result<&mut Eviction, Refusal> {
        self.weigh_doubt(pod, -1);
        let first_guard = self.candidate(slot, pod).guards().next();
        let judged = match first_guard {
            Some(guard) => Err(guard),
            None => self.place(slot, pod, intent, PLACES_COMPARED),
        };
        let place = match judged {
            Ok(place) => place,
            Err((cause, detail)) => {
                self.weigh_doubt(pod, 1);
                let objection = self
                    .candidate(slot, pod)
                    .objection(cause)
                    .cloned()
                    .map(Box::new);
                return Err(Refusal {
                    pod,
                    slot,
                    reason: reason.into(),
                    cause,
                    detail,
                    objection,
                });
            }
        };
        let destination = if self.is_replaced(pod) { place } else { None };
        let unmodelled = if place.is_some() {
            self.placement.unmodelled(pod)
        } else {
            Vec::new()
        };
        self.depart(pod, Leaving::Proposed(slot), destination);
        let purpose = intent.purpose();
        Ok(self.accepted.push_mut(Eviction {
            pod,
            slot,
            reason: reason.into(),
            destination,
            purpose,
            unmodelled,
        }))
    }

    /// The refusals since the last call, by pod.
    pub fn take_refusals(&mut self) -> Vec<Refusal> {
        std::mem::take(&mut self.refused).into_values().collect()
    }

    /// Every cause that keeps the pod now, where `propose` stops at the first.
    pub fn guards(&mut self, slot: usize, pod: PodId) -> Vec<(Cause, Text)> {
        self.weigh_doubt(pod, -1);
        let mut guards: Vec<_> = self.candidate(slot, pod).guards().collect();
        guards.extend(self.place(slot, pod, Intent::Leave, 1).err());
        self.weigh_doubt(pod, 1);
        guards
    }

    /// `has_run` says whether a strategy ran to its end, wherever it is enabled.
    pub fn finish(self, has_run: impl Fn(&Text) -> bool) -> Decided {
        let (history, new_holds) = self
            .breaker
            .finish(|plugin| has_run(plugin) && !self.cut_short.contains(plugin));
        Decided {
            evictions: self.accepted,
            history,
            new_holds,
        }
    }
}
