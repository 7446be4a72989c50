//! The plan so far, and taking it back.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    Context,
    conditions::Conditions,
    ledger::{Leaving, Ledger},
    vetoes::{Earmarks, Vetoes},
};
use crate::{
    base::text::Text,
    decision::{Eviction, MoveGroup, Objection, Purpose, Refusal},
    eviction::Judge,
    placement::Placement,
    policy::Policy,
    snapshot::{ById, NodeId, PodId, Snapshot},
};

/// A point in the plan to roll back to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint {
    pub(super) evictions: usize,
    pub(super) groups: usize,
}

impl Checkpoint {
    /// Before the first proposal.
    pub const START: Self = Self {
        evictions: 0,
        groups: 0,
    };
}

#[derive(Debug)]
pub(crate) struct Gate {
    pub(super) conditions: Conditions,
    pub(super) placement: Placement,
    pub(super) ledger: Ledger,
    pub(super) judge: Judge,
    pub(super) focus: HashSet<PodId>,
    /// What each slot last asked for a pod in focus, and the nodes that it named.
    pub(super) asked_in_focus: HashMap<(usize, PodId), (Purpose, Vec<NodeId>)>,
    pub(super) planned: ById<PodId, bool>,
    /// Every planned pod, in the order that they became so.
    pub(super) departures: Vec<(PodId, Leaving)>,
    /// Pods that an earlier cycle may have evicted, each with the room promised to it. They weigh on
    /// other pods as if they were leaving, and may themselves be proposed again.
    pub(super) doubted: HashMap<PodId, Option<NodeId>>,
    pub(super) accepted: Vec<Eviction>,
    /// The last may still be open.
    pub groups: Vec<MoveGroup>,
    /// Where the open group began.
    pub(super) open_group: Option<Checkpoint>,
    /// Set before any strategy runs.
    pub vetoes: Vetoes,
    /// The same.
    pub earmarks: Option<Earmarks>,
    /// If set, no other pod is in a plugin's scope. In order.
    pub sole_pods: Option<Arc<[PodId]>>,
    /// Only the last for each pod, so that no plugin can make them outgrow the cluster.
    pub(super) refused: BTreeMap<PodId, Refusal>,
    /// Strategies that a limit has told to look no further.
    pub(super) cut_short: HashSet<Text>,
}

impl Gate {
    pub fn new(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: &Context) -> Self {
        let mut gate = Self::of_sent(snapshot, policy, context);
        gate.count_surges();
        gate.count_planned();
        gate
    }

    /// Counts only the pods whose eviction has been sent, so that filters still judge the others.
    pub fn of_sent(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: &Context) -> Self {
        let conditions = Conditions::new(snapshot.clone(), policy.clone(), context);
        let mut gate = Self {
            placement: Placement::new(snapshot.clone()),
            ledger: Ledger::new(
                &snapshot,
                context.history.evictions_in_last_minute(conditions.now),
            ),
            judge: Judge::new(&context.history, &snapshot, policy.breaker, conditions.now),
            focus: context.focus.clone(),
            asked_in_focus: HashMap::default(),
            planned: vec![false; snapshot.pods.len()].into(),
            departures: Vec::new(),
            doubted: HashMap::default(),
            accepted: Vec::new(),
            groups: Vec::new(),
            open_group: None,
            vetoes: Vetoes::default(),
            earmarks: None,
            sole_pods: (policy.manual.iter().flat_map(|manual| &manual.pod))
                .map(|(key, uid)| {
                    let named = snapshot.pods_named(&key.namespace, &key.name);
                    named.filter(|pod| snapshot.pod(*pod).uid == *uid).collect()
                })
                .next(),
            refused: BTreeMap::new(),
            cut_short: HashSet::default(),
            conditions,
        };
        gate.placement.follow_usage(&policy, gate.conditions.now);
        if policy.moves.steer {
            gate.placement.avoid_starting_nodes(gate.conditions.now);
        }
        gate.count_sent();
        gate.count_spent(&context.spent, &context.history);
        if context.in_background {
            gate.count_migrations();
        }
        gate
    }

    /// Where the next search for a node starts. Setting it back hides that there were searches.
    pub fn cursor(&mut self) -> &mut usize {
        &mut self.placement.cursor
    }

    #[inline]
    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.conditions.snapshot
    }

    pub(super) fn depart(&mut self, pod: PodId, leaving: Leaving, destination: Option<NodeId>) {
        self.planned[pod] = true;
        self.departures.push((pod, leaving));
        self.ledger.charge(&self.conditions, pod, leaving, 1);
        self.placement.relocate(pod, destination);
        self.placement.offer_room_of(pod);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            evictions: self.accepted.len(),
            groups: self.groups.len(),
        }
    }

    /// Takes back every proposal accepted since the checkpoint, and returns them.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) -> Vec<Eviction> {
        let withdrawn = self.accepted.split_off(checkpoint.evictions);
        for eviction in withdrawn.iter().rev() {
            self.planned[eviction.pod] = false;
            self.departures.pop();
            self.ledger
                .charge(&self.conditions, eviction.pod, Leaving::of(eviction), -1);
            self.placement.restore(eviction.pod);
            self.weigh_doubt(eviction.pod, 1);
        }
        for group in self.groups.split_off(checkpoint.groups) {
            self.give_up(group.aim);
        }
        withdrawn
    }

    /// Nothing replaces a finished pod or a bare one.
    pub fn is_replaced(&self, pod: PodId) -> bool {
        !self.snapshot().row(pod).finished
            && !self.snapshot().template(pod).traits.owners.is_empty()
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

    #[inline]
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

    /// From now on, a workload's last Ready pod is refused.
    pub fn hold_last_ready(&mut self) {
        self.conditions.holds_last_ready = true;
    }

    /// From now on, no budget runs out of disruptions.
    pub fn refill_budgets(&mut self) {
        self.conditions.are_budgets_refilled = true;
    }

    /// Has a planned pod hold its room, as it does while its move is under way.
    pub fn keep_room_of(&mut self, pod: PodId) {
        self.placement.keep_room_of(pod, 1);
    }

    /// Why the pod's last proposal in this call was refused, if it was.
    pub fn refusal_of(&self, pod: PodId) -> Option<&Refusal> {
        self.refused.get(&pod)
    }

    pub(super) fn record_refusals(&mut self, refusals: Vec<Refusal>) {
        self.refused
            .extend(refusals.into_iter().map(|refusal| (refusal.pod, refusal)));
    }

    /// The refusals since the last call, by pod.
    pub fn take_refusals(&mut self) -> Vec<Refusal> {
        std::mem::take(&mut self.refused).into_values().collect()
    }
}
