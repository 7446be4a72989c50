//! All that a plugin can see of the gate, and do to it.

use super::{
    Gate, Past, Shortage,
    emptying::{self, OwedRoom},
    ledger::Leaving,
};
use crate::{
    base::text::Text,
    decision::{Aim, Cause, Intent, Refusal, Stage, Verdict},
    object::annotation,
    placement::{Occupancy, Placement, Rival, Search},
    policy::{Policy, Profile, Slot, Trait},
    snapshot::{ById, GroupId, NamespaceId, NodeId, PodId, Snapshot},
};

/// The gate during one call into one plugin. It can only be asked as that plugin, and nothing here
/// changes the plan but an accepted proposal.
#[derive(Debug)]
pub struct GateView {
    gate: Box<Gate>,
    slot: usize,
    owed: OwedRoom,
}

impl GateView {
    pub(crate) fn new(gate: Box<Gate>, slot: usize) -> Self {
        let owed = OwedRoom::default();
        Self { gate, slot, owed }
    }

    /// For a strategy that empties nodes without groups.
    fn hold_owed_room_before(&mut self, pod: PodId) {
        if let Some(node) = self.snapshot().row(pod).node
            && self.slot().has(Trait::Packs)
            && !self.slot().has(Trait::ProposesGroups)
            && self.checks_fit()
        {
            self.owed.hold(&mut self.gate, node);
        }
    }

    pub(crate) fn into_gate(mut self) -> Box<Gate> {
        self.gate.abandon_group();
        self.owed.release(&mut self.gate);
        self.gate
    }

    /// The cluster.
    #[inline]
    pub fn snapshot(&self) -> &Snapshot {
        self.gate.snapshot()
    }

    /// The plugin that is being called, as the policy enables it.
    pub fn slot(&self) -> &Slot {
        &self.gate.conditions.policy.slots[self.slot]
    }

    /// The whole policy.
    pub fn policy(&self) -> &Policy {
        &self.gate.conditions.policy
    }

    /// The profile that it is called for.
    pub fn profile(&self) -> &Profile {
        self.gate.conditions.policy.profile(self.slot())
    }

    /// In seconds since the epoch.
    pub fn now(&self) -> i64 {
        self.gate.conditions.now
    }

    /// What it may learn of earlier cycles.
    pub fn past(&self) -> &Past {
        &self.gate.conditions.past
    }

    /// The nodes' contents, as the plan so far would leave them.
    pub fn occupancy(&self) -> &Occupancy {
        self.gate.placement.occupancy()
    }

    /// The same, with their usage and devices.
    pub fn placement(&self) -> &Placement {
        &self.gate.placement
    }

    /// Whether the pod is in the plan, or on its way out for an earlier one.
    #[inline]
    pub fn is_planned(&self, pod: PodId) -> bool {
        self.gate.is_planned(pod)
    }

    /// The planned pods, and whether each counts against the plugin's own limits.
    pub fn departures(&self) -> impl Iterator<Item = (PodId, bool)> {
        let is_own =
            |leaving: Leaving| leaving.slot() == Some(self.slot) || leaving == Leaving::Migrating;
        self.gate
            .departures
            .iter()
            .map(move |(pod, leaving)| (*pod, is_own(*leaving)))
    }

    /// Whether the node is Ready and selected by the policy.
    pub fn node_in_scope(&self, node: NodeId) -> bool {
        self.gate.conditions.nodes_in_scope[node]
    }

    /// The pods that the plugin should look at, in order.
    pub fn pods_in_scope(&self) -> Vec<PodId> {
        let snapshot = self.snapshot();
        let scope = &self.slot().scope;
        let namespaces: ById<NamespaceId, _> = (snapshot.namespaces.iter())
            .map(|(name, _)| scope.admits_namespace(name))
            .collect();
        let admits_all = scope.selector.0.is_empty() && !namespaces.contains(&false);
        // Siblings mostly follow one another.
        let mut last = None;
        let mut admits = |id: GroupId| match last {
            Some((known, admits)) if known == id => admits,
            _ => {
                let group = &snapshot.groups[id];
                let admits = namespaces[group.namespace]
                    && (scope.selector.0.is_empty()
                        || scope.selector.matches(&group.template.labels));
                last.insert((id, admits)).1
            }
        };
        let conditions = &self.gate.conditions;
        let mut pods = match &self.gate.sole_pods {
            Some(pods) => (pods.iter().copied())
                .filter(|pod| conditions.is_on_node_in_scope(*pod))
                .collect(),
            None => conditions.pods_on_nodes_in_scope().to_vec(),
        };
        if !self.gate.departures.is_empty() {
            let planned = &self.gate.planned;
            pods.retain(|pod| !planned[*pod]);
        }
        if !admits_all {
            pods.retain(|pod| admits(snapshot.row(*pod).group));
        }
        pods
    }

    /// For each pod, another in scope that runs where one of its required anti-affinity terms forbids it.
    pub fn rivals(&mut self, pods: &[PodId]) -> Vec<Option<Rival>> {
        let Gate {
            conditions,
            placement,
            planned,
            ..
        } = &mut *self.gate;
        let scope = &conditions.policy.slots[self.slot].scope;
        placement.rivals(pods, |pod| {
            !planned[pod] && conditions.is_on_node_in_scope(pod) && {
                let template = conditions.snapshot.template(pod);
                scope.admits_namespace(&template.namespace)
                    && scope.selector.matches(&template.labels)
            }
        })
    }

    /// Keeps those that are spread more unevenly than a constraint of theirs, of one of these kinds, allows.
    pub fn keep_skewed(&mut self, pods: &mut Vec<PodId>, kinds: &[Text]) {
        self.gate.placement.keep_skewed(pods, kinds);
    }

    /// Whether the profile has `nodeFit` on.
    pub fn checks_fit(&self) -> bool {
        self.gate.checks_fit(self.slot)
    }

    /// Whether the pod passes the `filter` stage and is not planned yet.
    pub fn is_evictable(&self, pod: PodId) -> bool {
        !self.is_planned(pod) && self.gate.passes(Stage::Filter, self.slot, pod)
    }

    /// Whether the pod passes the `preEvictionFilter` stage.
    pub fn is_movable(&mut self, pod: PodId) -> bool {
        self.hold_owed_room_before(pod);
        self.gate.passes(Stage::PreEviction, self.slot, pod)
            && self.gate.fits_elsewhere(self.slot, pod)
    }

    /// Lowest priority, then QoS, then pods that do not ask to stay, then name.
    pub fn cheapest_first(&self, pods: &mut [PodId]) {
        let snapshot = self.snapshot();
        pods.sort_by_cached_key(|pod| {
            let group = snapshot.group(*pod);
            (
                group.priority,
                group.qos,
                snapshot.pod(*pod).has(annotation::PREFER_NO_EVICTION),
                *pod,
            )
        });
    }

    /// Equal for pods whose node rules give the same answers on every node.
    pub fn node_class(&mut self, pod: PodId) -> u32 {
        self.gate.placement.class(pod).id
    }

    /// Why the pod's replacement could not run on the node, as in "lacks memory".
    pub fn misfit(&mut self, pod: PodId, node: NodeId) -> Option<Text> {
        let rule = self.gate.usage_rule(self.slot, Intent::to(&[node]));
        let misfit = self.gate.placement.probe(pod).unsuitable(node, rule)?;
        Some(misfit.phrase(self.occupancy(), false).into())
    }

    /// Whether the pod's replacement fits one of the nodes, other than the pod's own.
    pub fn fits_one_of(&mut self, pod: PodId, nodes: &[NodeId]) -> bool {
        let search = Search {
            usage: self.gate.usage_rule(self.slot, Intent::to(nodes)),
            ..Search::any_of(nodes)
        };
        self.gate.placement.find(pod, search).is_ok()
    }

    /// Runs every check in order. An accepted pod is in the plan at once, so later proposals are
    /// judged with it gone. A refusal is recorded with its cause.
    pub fn propose(&mut self, pod: PodId, intent: Intent<'_>, reason: &str) -> Verdict {
        self.hold_owed_room_before(pod);
        self.gate.propose(self.slot, pod, intent, false, reason)
    }

    /// As a move to this one node, which may be one that reseat has emptied.
    pub fn propose_reopening(&mut self, pod: PodId, node: NodeId, reason: &str) -> Verdict {
        (self.gate).propose(self.slot, pod, Intent::to(&[node]), true, reason)
    }

    /// Whether reseat has emptied the node, and still has it tainted.
    pub fn is_emptied(&self, node: NodeId) -> bool {
        self.gate.is_emptied(node)
    }

    /// What the pod's gang lacks, if it has one.
    pub fn shortage(&self, pod: PodId) -> Option<Shortage> {
        self.gate.shortage(pod)
    }

    /// Why the pod's last proposal in this call was refused, if it was.
    pub fn refusal_of(&self, pod: PodId) -> Option<&Refusal> {
        self.gate.refusal_of(pod)
    }

    /// The first check, fit aside, that would refuse the pod now. It records nothing.
    pub fn first_guard(&self, pod: PodId) -> Option<(Cause, Text)> {
        self.gate
            .first_guards(self.slot, pod, None, &self.gate.surge_check(pod).surge(), 1)
            .pop()
    }

    /// How many pods the pod's workload wants, and how many are Ready in the snapshot.
    pub fn replicas(&self, pod: PodId) -> Option<(u32, u32)> {
        let census = &self.gate.conditions.census;
        let (_, replicas) = census.workload(pod)?;
        Some((census.wanted(replicas), replicas.ready))
    }

    /// The pods that wait for a node, and have no claim on one.
    pub fn pending(&self) -> Vec<PodId> {
        self.gate.placement.waiting()
    }

    /// The pods that keep the node in use, and are not in the plan.
    pub fn holders(&self, node: NodeId) -> Vec<PodId> {
        self.gate.holders(node).collect()
    }

    /// Why no autoscaler would remove the node once it is empty.
    pub fn why_kept(&self, node: NodeId) -> Option<String> {
        emptying::why_kept(self.snapshot(), node, self.now())
    }

    /// Whether steering the pod to the node would bring all replicas of its workload together.
    pub fn gathers(&self, pod: PodId, node: NodeId) -> bool {
        self.gate.gathers(pod, node)
    }

    /// Keeps those of `nodes` that would take the pod if they had the room.
    pub fn keep_fitting_but_for_room(&mut self, pod: PodId, nodes: &mut Vec<NodeId>) {
        if self.gate.placement.may_lack_more_than_room(pod) {
            return nodes.clear();
        }
        let probe = self.gate.placement.probe(pod);
        nodes.retain(|node| probe.fits_but_for_room(*node));
    }

    /// Whether a group has been begun, and neither committed nor abandoned.
    pub fn has_open_group(&self) -> bool {
        self.gate.open_group.is_some()
    }

    /// Proposals belong to this group until it is committed or abandoned. None may be open.
    pub fn begin_group(&mut self, aim: Aim) -> Result<(), Text> {
        if let Aim::Empties(node, _) = aim {
            self.owed.hold(&mut self.gate, node);
        }
        self.gate.begin_group(self.slot, aim)
    }

    /// Lets the open group's further moves wait for the replacements of its earlier ones.
    pub fn take_turns(&mut self) {
        self.gate.take_turns();
    }

    /// Takes back the open group's last move. False if it has none.
    pub fn take_back_last(&mut self) -> bool {
        self.gate.take_back_last()
    }

    /// Keeps the open group if it reaches its aim. Otherwise nothing is left of it.
    pub fn commit_group(&mut self) -> Result<(), Text> {
        self.gate.commit_group().map_err(|(why, refusals)| {
            self.gate.record_refusals(refusals);
            why
        })
    }

    /// Leaves nothing of the open group.
    pub fn abandon_group(&mut self) {
        self.gate.abandon_group();
    }

    /// Takes back the plugin's last group, and all that came after. None may be open.
    pub fn revoke_group(&mut self) -> bool {
        self.gate.revoke_group(self.slot)
    }
}
