//! The only way to an eviction. The gate answers each proposal at once, and keeps the plan so far.

mod cause;
mod census;
mod checks;
mod ledger;
mod own;

use std::sync::Arc;

pub use cause::{Cause, Verdict};
use census::Census;
use foldhash::HashMap;
use ledger::{Leaving, Ledger};
pub use own::Identity;

use crate::{
    history::Breaker,
    object::annotation,
    placement::{Placement, Search},
    plan::{Context, Eviction, Objection, Refusal},
    policy::{Point, Policy},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
    text::Text,
};

/// How many fitting nodes are compared for a replacement's place.
const PLACES_COMPARED: usize = 8;

/// What an eviction is for.
#[derive(Clone, Copy, Debug)]
pub enum Intent<'a> {
    /// A new pod, wherever it lands.
    Renew,
    /// Any other node.
    Leave,
    /// One of these nodes.
    Move { targets: &'a [NodeId], must_fit: bool },
}

/// What one profile makes of this snapshot and clock.
#[derive(Debug)]
struct ProfileState {
    threshold: i32,
    closed: Option<String>,
    /// The nodes that `nodeFit` may count on, in order.
    fit_nodes: Arc<[NodeId]>,
    /// By pod, and whether from the `preEvictionFilter` point.
    objections: HashMap<(PodId, bool), Objection>,
}

#[derive(Debug)]
pub struct Gate {
    pub snapshot: Arc<Snapshot>,
    pub policy: Arc<Policy>,
    pub placement: Placement,
    context: Context,
    census: Census,
    ledger: Ledger,
    pub(crate) breaker: Breaker,
    profiles: Vec<ProfileState>,
    nodes_in_scope: Vec<bool>,
    own_groups: Vec<bool>,
    protected_namespaces: Vec<bool>,
    home_is_paused: bool,
    planned: Vec<bool>,
    departures: Vec<(PodId, Leaving)>,
    pub(crate) accepted: Vec<Eviction>,
    pub(crate) refused: Vec<Refusal>,
}

impl Gate {
    pub(crate) fn new(snapshot: Arc<Snapshot>, policy: Arc<Policy>, context: Context) -> Self {
        let profiles = policy.profiles.iter().map(|profile| ProfileState {
            // `Policy::check` refuses an unknown class. Should it be skipped, every pod is protected.
            threshold: profile.evictor.threshold(&snapshot).unwrap_or(i32::MIN),
            closed: [&policy.schedule]
                .into_iter()
                .chain(&profile.schedule)
                .find_map(|schedule| schedule.closed(context.now)),
            fit_nodes: snapshot
                .node_ids()
                .filter(|node| profile.evictor.fit_nodes.matches(&snapshot.node(*node).labels))
                .collect(),
            objections: HashMap::default(),
        });
        let gate = &policy.namespaces;
        let protected = snapshot.namespaces.iter().map(|(name, _)| {
            let listed = |names: &[String]| names.iter().any(|listed| *name == listed.as_str());
            listed(&gate.exclude)
                || (!gate.include.is_empty() && !listed(&gate.include))
                || gate.exclude_prefixes.iter().any(|prefix| name.starts_with(prefix))
                || (gate.exclude_own && *name == context.own.home())
        });
        let breaker = Breaker::settle(&context.history, &snapshot, policy.breaker, context.now.as_second());
        let mut gate = Self {
            placement: Placement::new(snapshot.clone()),
            census: Census::new(snapshot.clone()),
            ledger: Ledger::new(&snapshot, context.history.evictions_in_last_minute(context.now.as_second())),
            breaker,
            profiles: profiles.collect(),
            nodes_in_scope: snapshot
                .nodes
                .iter()
                .map(|node| node.ready && policy.node_selector.matches(&node.labels))
                .collect(),
            own_groups: context.own.own_groups(&snapshot),
            protected_namespaces: protected.collect(),
            home_is_paused: snapshot
                .find_namespace(context.own.home())
                .is_some_and(|home| snapshot.namespaces[home as usize].1.paused),
            planned: vec![false; snapshot.pods.len()],
            departures: Vec::new(),
            accepted: Vec::new(),
            refused: Vec::new(),
            context,
            snapshot,
            policy,
        };
        gate.count_those_leaving();
        gate
    }

    fn count_those_leaving(&mut self) {
        for sent in std::mem::take(&mut self.context.sent) {
            self.depart(sent.pod, Leaving::Proposed(sent.slot), sent.destination);
        }
        if !self.context.in_background && self.context.evicted.is_empty() {
            return;
        }
        for id in self.snapshot.pod_ids() {
            let pod = self.snapshot.pod(id);
            let takes_part = self.context.in_background && !pod.finished && pod.has(annotation::REQUEST_EVICT_ONLY);
            if self.is_planned(id) {
                continue;
            } else if takes_part
                && (pod.has(annotation::EVICTION_IN_PROGRESS) || self.context.migrating.contains(&pod.uid))
            {
                self.depart(id, Leaving::InBackground, None);
            } else if !pod.terminating && self.context.evicted.contains(&pod.uid) {
                self.depart(id, Leaving::Earlier, None);
            }
        }
    }

    fn depart(&mut self, pod: PodId, leaving: Leaving, destination: Option<NodeId>) {
        self.planned[pod as usize] = true;
        self.departures.push((pod, leaving));
        self.charge(pod, leaving, 1);
        self.placement.relocate(pod, destination);
    }

    /// Takes back all but the first `keep` accepted proposals, and returns them.
    pub(crate) fn withdraw(&mut self, keep: usize) -> Vec<Eviction> {
        let withdrawn = self.accepted.split_off(keep);
        for eviction in withdrawn.iter().rev() {
            let row = *self.snapshot.row(eviction.pod);
            self.planned[eviction.pod as usize] = false;
            self.departures.pop();
            self.charge(eviction.pod, Leaving::Proposed(eviction.slot), -1);
            self.placement.relocate(eviction.pod, row.node.filter(|_| !row.finished));
        }
        withdrawn
    }

    pub fn now(&self) -> i64 {
        self.context.now.as_second()
    }

    pub fn is_planned(&self, pod: PodId) -> bool {
        self.planned[pod as usize]
    }

    /// The pods on their way out, and whether each counts against the own limits of `slot`.
    pub fn departures(&self, slot: usize) -> impl Iterator<Item = (PodId, bool)> {
        self.departures
            .iter()
            .map(move |(pod, leaving)| (*pod, [Leaving::Proposed(slot), Leaving::InBackground].contains(leaving)))
    }

    pub fn node_in_scope(&self, node: NodeId) -> bool {
        self.nodes_in_scope[node as usize]
    }

    fn group_in_scope(&self, slot: usize, group: GroupId) -> bool {
        let (scope, template) = (&self.policy.slots[slot].scope, &self.snapshot.groups[group as usize].template);
        scope.admits_namespace(&template.namespace) && scope.selector.matches(&template.labels)
    }

    /// The pods that the plugin in `slot` should look at, in order.
    pub fn pods_in_scope(&self, slot: usize) -> Vec<PodId> {
        let (snapshot, scope) = (&*self.snapshot, &self.policy.slots[slot].scope);
        let namespaces = Vec::from_iter(snapshot.namespaces.iter().map(|(name, _)| scope.admits_namespace(name)));
        let groups = Vec::from_iter(snapshot.groups.iter().map(|group| {
            namespaces[group.namespace as usize]
                && (scope.selector.0.is_empty() || scope.selector.matches(&group.template.labels))
        }));
        let is_in_scope = |pod: &PodId| {
            let row = snapshot.row(*pod);
            groups[row.group as usize]
                && !self.is_planned(*pod)
                && row.node.is_some_and(|node| self.node_in_scope(node))
        };
        snapshot.pod_ids().filter(is_in_scope).collect()
    }

    pub(crate) fn add_objections(&mut self, slot: usize, objections: Vec<Objection>) {
        let slot = &self.policy.slots[slot];
        for objection in objections {
            self.profiles[slot.profile]
                .objections
                .entry((objection.pod, slot.point == Point::PreEvictionFilter))
                .or_insert(objection);
        }
    }

    fn objection(&self, profile: usize, point: Point, pod: PodId) -> Option<&Objection> {
        self.profiles[profile].objections.get(&(pod, point == Point::PreEvictionFilter))
    }

    pub fn checks_fit(&self, slot: usize) -> bool {
        self.policy.profile(&self.policy.slots[slot]).evictor.node_fit
    }

    /// Whether the pod passes the `filter` stage and is not planned yet.
    pub fn is_evictable(&self, slot: usize, pod: PodId) -> bool {
        !self.is_planned(pod) && !Cause::FILTER_STAGE.iter().any(|cause| self.holds(*cause, slot, pod))
    }

    /// Whether the pod passes the `preEvictionFilter` stage.
    pub fn is_movable(&mut self, slot: usize, pod: PodId) -> bool {
        !Cause::PRE_EVICTION_STAGE.iter().any(|cause| self.holds(*cause, slot, pod))
            && self.place(slot, pod, Intent::Leave, 1).is_ok()
    }

    fn causes(&self, slot: usize, pod: PodId) -> impl Iterator<Item = Cause> {
        let all = [Cause::OutOfScope]
            .into_iter()
            .chain(Cause::FILTER_STAGE)
            .chain(Cause::PRE_EVICTION_STAGE)
            .chain(Cause::ADMISSION);
        all.filter(move |cause| self.holds(*cause, slot, pod))
    }

    /// Where the replacement is expected, if fit is checked.
    fn place(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        sample: usize,
    ) -> Result<Option<NodeId>, (Cause, Text)> {
        let (node_fit, profile) = (self.checks_fit(slot), self.policy.slots[slot].profile);
        let (fit_nodes, thorough) = (self.profiles[profile].fit_nodes.clone(), self.context.focus.contains(&pod));
        let narrowed: Vec<_>;
        let (cause, nodes, list_id) = match intent {
            Intent::Move { targets, .. } if node_fit && fit_nodes.len() < self.snapshot.nodes.len() => {
                narrowed = targets.iter().copied().filter(|node| fit_nodes.binary_search(node).is_ok()).collect();
                (Cause::NoBetterNode, &narrowed[..], None)
            }
            Intent::Move { targets, must_fit } if node_fit || must_fit => (Cause::NoBetterNode, targets, None),
            _ if node_fit => (Cause::NoFit, &fit_nodes[..], Some(profile)),
            _ => return Ok(None),
        };
        let found = self.placement.find(pod, Search { nodes, list_id, sample, thorough });
        found.map(Some).map_err(|why| (cause, format!("{}: {why}", self.detail(cause, slot, pod)).into()))
    }

    pub fn propose(&mut self, slot: usize, pod: PodId, intent: Intent<'_>, reason: String) -> Verdict {
        if self.is_planned(pod) {
            return Verdict::SkipPod;
        }
        let renews = matches!(intent, Intent::Renew);
        if !renews
            && !self.breaker.is_idle()
            && let Some((_, replicas)) = self.census.workload(pod)
        {
            self.breaker.moving_again(
                &replicas.workload,
                &self.policy.slots[slot].plugin,
                &self.snapshot.pod(pod).node,
            );
        }
        let held = self.causes(slot, pod).next().map(|cause| (cause, self.detail(cause, slot, pod)));
        match held.map_or_else(|| self.place(slot, pod, intent, PLACES_COMPARED), Err) {
            Ok(place) => {
                // Nothing replaces a finished pod or a bare one, so it needs no room.
                let destination = place
                    .filter(|_| !self.snapshot.row(pod).finished && !self.snapshot.template(pod).owners.is_empty());
                let unmodelled = if place.is_some() { self.placement.unmodelled(pod) } else { Vec::new() };
                self.depart(pod, Leaving::Proposed(slot), destination);
                self.accepted.push(Eviction { pod, slot, reason: reason.into(), destination, renews, unmodelled });
                Verdict::Accepted
            }
            Err((cause, detail)) => {
                let point = [(Cause::Filter, Point::Filter), (Cause::PreEvictionFilter, Point::PreEvictionFilter)]
                    .into_iter()
                    .find(|(of, _)| *of == cause);
                let objection = point
                    .and_then(|(_, point)| self.objection(self.policy.slots[slot].profile, point, pod))
                    .cloned()
                    .map(Box::new);
                self.refused.push(Refusal { pod, slot, reason: reason.into(), cause, detail, objection });
                cause.verdict()
            }
        }
    }

    /// Every cause that holds the pod now, where `propose` stops at the first.
    pub(crate) fn guards(&mut self, slot: usize, pod: PodId) -> Vec<(Cause, Text)> {
        let mut guards: Vec<_> = self.causes(slot, pod).map(|cause| (cause, self.detail(cause, slot, pod))).collect();
        guards.extend(self.place(slot, pod, Intent::Leave, 1).err());
        guards
    }

    /// Lowest priority, then QoS, then pods that do not ask to stay, then name.
    pub fn cheapest_first(&self, pods: &mut [PodId]) {
        pods.sort_by_cached_key(|pod| {
            let template = self.snapshot.template(*pod);
            (template.priority, template.qos, self.snapshot.pod(*pod).has(annotation::PREFER_NO_EVICTION), *pod)
        });
    }
}
