//! All that a plugin can see of the gate, and do to it.

use super::{Gate, ledger::Leaving};
use crate::{
    base::text::Text,
    decision::{Intent, Stage, Verdict},
    object::annotation,
    placement::{Occupancy, Search},
    policy::{Profile, Slot},
    snapshot::{ById, GroupId, NamespaceId, NodeId, PodId, Snapshot},
};

/// The gate during one call into one plugin. It can only be asked as that plugin, and nothing here
/// changes the plan but an accepted proposal.
#[derive(Debug)]
pub struct GateView {
    gate: Box<Gate>,
    slot: usize,
}

impl GateView {
    pub(crate) fn new(gate: Box<Gate>, slot: usize) -> Self {
        Self { gate, slot }
    }

    pub(crate) fn into_gate(self) -> Box<Gate> {
        self.gate
    }

    /// The cluster.
    pub fn snapshot(&self) -> &Snapshot {
        self.gate.snapshot()
    }

    /// The plugin that is being called, as the policy enables it.
    pub fn slot(&self) -> &Slot {
        &self.gate.conditions.policy.slots[self.slot]
    }

    /// The profile that it is called for.
    pub fn profile(&self) -> &Profile {
        self.gate.conditions.policy.profile(self.slot())
    }

    /// In seconds since the epoch.
    pub fn now(&self) -> i64 {
        self.gate.conditions.now
    }

    /// The nodes' contents, as the plan so far would leave them.
    pub fn occupancy(&self) -> &Occupancy {
        self.gate.placement.occupancy()
    }

    /// Whether the pod is in the plan, or on its way out for an earlier one.
    pub fn is_planned(&self, pod: PodId) -> bool {
        self.gate.is_planned(pod)
    }

    /// The planned pods, and whether each counts against the plugin's own limits.
    pub fn departures(&self) -> impl Iterator<Item = (PodId, bool)> {
        let is_own = |leaving: Leaving| {
            leaving.slot() == Some(self.slot) || leaving == Leaving::InBackground
        };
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
        let namespaces: ById<NamespaceId, _> = snapshot
            .namespaces
            .iter()
            .map(|(name, _)| scope.admits_namespace(name))
            .collect();
        let groups: ById<GroupId, _> = snapshot
            .groups
            .iter()
            .map(|group| {
                namespaces[group.namespace]
                    && (scope.selector.0.is_empty()
                        || scope.selector.matches(&group.template.labels))
            })
            .collect();
        let is_in_scope = |pod: &PodId| {
            groups[snapshot.row(*pod).group]
                && !self.is_planned(*pod)
                && self.gate.conditions.is_on_node_in_scope(*pod)
        };
        snapshot.pod_ids().filter(is_in_scope).collect()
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
        self.gate.passes(Stage::PreEviction, self.slot, pod)
            && self.gate.fits_elsewhere(self.slot, pod)
    }

    /// Lowest priority, then QoS, then pods that do not ask to stay, then name.
    pub fn cheapest_first(&self, pods: &mut [PodId]) {
        let snapshot = self.snapshot();
        pods.sort_by_cached_key(|pod| {
            let template = snapshot.template(*pod);
            (
                template.priority,
                template.qos,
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
        let misfit = self.gate.placement.probe(pod).misfit(node)?;
        Some(misfit.phrase(self.occupancy(), false).into())
    }

    /// Whether the pod's replacement fits one of the nodes, other than the pod's own.
    pub fn fits_one_of(&mut self, pod: PodId, nodes: &[NodeId]) -> bool {
        self.gate.placement.find(pod, Search::any_of(nodes)).is_ok()
    }

    /// Runs every check in order. An accepted pod is in the plan at once, so later proposals are
    /// judged with it gone. A refusal is recorded with its cause.
    pub fn propose(&mut self, pod: PodId, intent: Intent<'_>, reason: &str) -> Verdict {
        self.gate.propose(self.slot, pod, intent, reason)
    }
}
