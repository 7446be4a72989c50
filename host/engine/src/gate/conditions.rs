//! What the policy makes of this snapshot and clock. No proposal changes any of it.

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use foldhash::HashMap;

use super::{Context, Past, census::Census};
use crate::{
    base::text::Text,
    decision::Objection,
    policy::{Point, Policy, Profile},
    record::Request,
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
        let mut schedules = policy.schedules(profile).into_iter();
        let only = (policy.manual.as_ref()).and_then(|manual| manual.destination.as_ref());
        let is_fit_node = |node: &NodeId| {
            let node = snapshot.node(*node);
            profile.evictor.fit_nodes.matches(&node.labels)
                && only.is_none_or(|only| *only == node.name)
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
    pub past: Past,
    pub census: Census,
    pub profiles: Vec<ProfileConditions>,
    pub nodes_in_scope: ById<NodeId, bool>,
    pods_on_those: OnceCell<Vec<PodId>>,
    pub own_groups: ById<GroupId, bool>,
    pub protected_namespaces: ById<NamespaceId, bool>,
    /// reseat's own namespace, if it is paused.
    pub paused_home: Option<NamespaceId>,
    /// Those whose own windows allow no eviction now, and why.
    pub closed_namespaces: HashMap<NamespaceId, String>,
    pub api_refusals: HashMap<PodId, Text>,
    pub baseline: Option<Arc<Snapshot>>,
    /// Whether a workload's last Ready pod is refused. A cycle's first plan lists it, and it waits its turn.
    pub holds_last_ready: bool,
    /// Whether a budget allows any number of disruptions, as it will over time.
    pub are_budgets_refilled: bool,
    in_background: bool,
}

impl Conditions {
    pub fn new(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: &Context) -> Self {
        let home = context.own.home();
        let refusals = context.api_refusals.iter();
        Self {
            now: context.now.as_second(),
            past: context.past.clone(),
            in_background: context.in_background,
            census: Census::new(snapshot.clone()),
            profiles: Vec::from_iter(
                policy.profiles.iter().map(|profile| {
                    ProfileConditions::new(&snapshot, &policy, profile, context.now)
                }),
            ),
            nodes_in_scope: snapshot
                .nodes
                .iter()
                .map(|node| {
                    policy.manual.is_some()
                        || (node.ready && policy.node_selector.matches(&node.labels))
                })
                .collect(),
            pods_on_those: OnceCell::new(),
            own_groups: context.own.own_groups(&snapshot),
            protected_namespaces: snapshot
                .namespaces
                .iter()
                .map(|(name, _)| policy.namespaces.protects(name, home))
                .collect(),
            paused_home: snapshot
                .find_namespace(home)
                .filter(|home| snapshot.namespaces[*home].1.paused),
            closed_namespaces: (snapshot.namespaces.iter_enumerated())
                .filter_map(|(id, (name, namespace))| {
                    Some((id, policy.schedule.closed_in(name, namespace, context.now)?))
                })
                .collect(),
            api_refusals: refusals
                .filter_map(|(pod, why)| {
                    Some((snapshot.find_pod(&pod.namespace, &pod.name)?, why.clone()))
                })
                .collect(),
            holds_last_ready: context.baseline.is_some(),
            are_budgets_refilled: false,
            baseline: context.baseline.clone(),
            snapshot,
            policy,
        }
    }

    pub fn profile(&self, slot: usize) -> &ProfileConditions {
        &self.profiles[self.policy.slots[slot].profile]
    }

    /// The budgets that stand between the pod and its eviction.
    ///
    /// KubeVirt up to 1.5 gives each virtual machine a budget that allows no disruption. Its webhook
    /// sees the request before any budget does, and starts the migration.
    pub fn charged_budgets(&self, pod: PodId) -> Cow<'_, [usize]> {
        let migrates = self.in_background && self.snapshot.pod(pod).migrates();
        let is_one_machines = |budget: usize| {
            let mut rules = self.snapshot.budgets[budget]
                .1
                .selector
                .iter()
                .flat_map(|selector| &selector.0);
            rules.any(|rule| rule.key == "kubevirt.io/created-by")
        };
        let charged = self.census.charged_budgets(pod);
        if !migrates {
            return charged.into();
        }
        charged
            .iter()
            .copied()
            .filter(|budget| !is_one_machines(*budget))
            .collect()
    }

    /// For a person's command, its own request for the pod if the leader has declined that.
    pub fn declined(&self, pod: PodId) -> Option<Request> {
        self.policy.manual.as_ref()?;
        Request::of(self.snapshot.pod(pod))
            .filter(|request| !request.declined.is_empty() && !request.trigger.holds_an_eviction())
    }

    /// In order.
    pub fn pods_on_nodes_in_scope(&self) -> &[PodId] {
        self.pods_on_those.get_or_init(|| {
            let mut pods = Vec::from_iter(self.snapshot.pod_ids());
            pods.retain(|pod| self.is_on_node_in_scope(*pod));
            pods
        })
    }

    #[inline]
    pub fn is_on_node_in_scope(&self, pod: PodId) -> bool {
        self.snapshot
            .row(pod)
            .node
            .is_some_and(|node| self.nodes_in_scope[node])
    }
}
