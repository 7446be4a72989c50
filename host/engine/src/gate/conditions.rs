//! What the policy makes of this snapshot and clock. No proposal changes any of it.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Context, census::Census};
use crate::{
    base::text::Text,
    breaker::Baseline,
    decision::Objection,
    policy::{Point, Policy, Profile},
    snapshot::{ById, GroupId, NamespaceId, NodeId, PodId, Snapshot},
};

#[derive(Debug)]
pub(super) struct ProfileConditions {
    pub threshold: i32,
    /// Why its windows allow no eviction now.
    pub closed: Option<String>,
    /// The nodes that `nodeFit` may count on, in order.
    pub fit_nodes: Arc<[NodeId]>,
    /// Filled in as the filters run, before any strategy does.
    pub objections: HashMap<(PodId, Point), Objection>,
}

impl ProfileConditions {
    fn new(snapshot: &Snapshot, policy: &Policy, profile: &Profile, now: jiff::Timestamp) -> Self {
        let mut schedules = [&policy.schedule].into_iter().chain(&profile.schedule);
        let is_fit_node = |node: &NodeId| {
            profile
                .evictor
                .fit_nodes
                .matches(&snapshot.node(*node).labels)
        };
        Self {
            // `Policy::check` refuses an unknown class. Should it be skipped, every pod is protected.
            threshold: profile.evictor.threshold(snapshot).unwrap_or(i32::MIN),
            closed: schedules.find_map(|schedule| schedule.closed(now)),
            fit_nodes: snapshot.node_ids().filter(is_fit_node).collect(),
            objections: HashMap::default(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Conditions {
    pub snapshot: Arc<Snapshot>,
    pub policy: Arc<Policy>,
    pub now: i64,
    pub census: Census,
    pub profiles: Vec<ProfileConditions>,
    pub nodes_in_scope: ById<NodeId, bool>,
    pub own_groups: ById<GroupId, bool>,
    pub protected_namespaces: ById<NamespaceId, bool>,
    /// reseat's own namespace, if it is paused.
    pub paused_home: Option<NamespaceId>,
    pub api_refusals: HashMap<PodId, Text>,
    pub baseline: Option<Arc<Baseline>>,
}

impl Conditions {
    pub fn new(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: &Context) -> Self {
        let home = context.own.home();
        let refusals = context.api_refusals.iter();
        Self {
            now: context.now.as_second(),
            census: Census::new(snapshot.clone()),
            profiles: Vec::from_iter(
                policy.profiles.iter().map(|profile| {
                    ProfileConditions::new(&snapshot, &policy, profile, context.now)
                }),
            ),
            nodes_in_scope: snapshot
                .nodes
                .iter()
                .map(|node| node.ready && policy.node_selector.matches(&node.labels))
                .collect(),
            own_groups: context.own.own_groups(&snapshot),
            protected_namespaces: snapshot
                .namespaces
                .iter()
                .map(|(name, _)| policy.namespaces.protects(name, home))
                .collect(),
            paused_home: snapshot
                .find_namespace(home)
                .filter(|home| snapshot.namespaces[*home].1.paused),
            api_refusals: refusals
                .filter_map(|(pod, why)| {
                    Some((snapshot.find_pod(&pod.namespace, &pod.name)?, why.clone()))
                })
                .collect(),
            baseline: context
                .progress
                .as_ref()
                .map(|progress| progress.baseline.clone()),
            snapshot,
            policy,
        }
    }

    pub fn profile(&self, slot: usize) -> &ProfileConditions {
        &self.profiles[self.policy.slots[slot].profile]
    }

    pub fn is_on_node_in_scope(&self, pod: PodId) -> bool {
        self.snapshot
            .row(pod)
            .node
            .is_some_and(|node| self.nodes_in_scope[node])
    }
}
