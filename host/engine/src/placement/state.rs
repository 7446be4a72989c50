//! The cluster as a plan changes it.

use std::{cell::OnceCell, sync::Arc};

use foldhash::HashMap;

use super::{
    NodeClass, NodeUsage, Occupancy, Occupant, Presence, Probe, UsageRule,
    devices::Devices,
    neighbours::Neighbours,
    node_sets::NodeSets,
    occupancy::{Change, Demand},
    platform::{self, Platform},
    queue::Queue,
    volumes::Volumes,
};
use crate::{
    base::text::Text,
    object::Resources,
    policy::{Policy, UsageSource},
    snapshot::{GroupId, NodeId, PodId, Snapshot, flat_day},
    workload::Controller,
};

/// A list of nodes, a pod's group and location, and how it is searched for.
pub(super) type Likeness = (usize, GroupId, Option<NodeId>, bool, UsageRule);

/// The cluster as a plan changes it, with what has been learnt of where pods fit.
#[derive(Debug)]
pub struct Placement {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) occupancy: Occupancy,
    pub(super) queue: Queue,
    pub(super) sets: NodeSets,
    pub(super) neighbours: Neighbours,
    volumes: Arc<Volumes>,
    pub(super) devices: Devices,
    /// `None` unless usage is at hand, and has been asked for.
    usage: Option<NodeUsage>,
    pub(super) has_soft_taints: bool,
    /// The nodes with reseat's own taint.
    pub(super) handed_over: OnceCell<Vec<NodeId>>,
    /// Searches that found no node, with the log position up to which that is still true.
    pub(super) hopeless: HashMap<(usize, u32, Demand), (Text, usize)>,
    /// Searches that found no node for a pod like this one, when the log was so long.
    pub(super) stuck: (HashMap<Likeness, Text>, usize),
    /// Searches start where the last one ended, as the scheduler's do.
    pub(crate) cursor: usize,
}

impl Placement {
    /// With every pod where the snapshot has it.
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let mut occupancy = Occupancy::new(&snapshot);
        let sets = NodeSets::new(&snapshot);
        let mut taints = snapshot.nodes.iter().flat_map(|node| &node.taints);
        Self {
            queue: Queue::new(&snapshot, &mut occupancy),
            has_soft_taints: taints.any(|taint| taint.effect == "PreferNoSchedule"),
            volumes: snapshot.of_groups.get(Volumes::default),
            handed_over: OnceCell::new(),
            devices: Devices::default(),
            usage: None,
            snapshot,
            occupancy,
            sets,
            neighbours: Neighbours::default(),
            hopeless: HashMap::default(),
            stuck: Default::default(),
            cursor: 0,
        }
    }

    /// How the pod's node rules see the cluster.
    pub fn class(&mut self, pod: PodId) -> NodeClass {
        self.sets
            .class(&self.snapshot, &self.snapshot.template(pod).node_rules)
    }

    /// How those of its replacement do.
    pub(super) fn newcomers_class(&mut self, pod: PodId) -> NodeClass {
        (self.sets).class(&self.snapshot, &self.snapshot.newcomer(pod).node_rules)
    }

    /// Keeps replacements off the nodes that are too new at `now`, since a steered pod cannot go elsewhere.
    pub fn avoid_starting_nodes(&mut self, now: i64) {
        self.occupancy.starting = platform::starting_nodes(&self.snapshot, now);
    }

    /// Follows the expected usage too, if there is any. No pod may have been moved yet.
    pub fn follow_usage(&mut self, policy: &Policy, now: i64) {
        if policy.usage.source != UsageSource::None {
            let forecast = self.snapshot.forecast(now);
            self.usage = forecast.map(|forecast| NodeUsage::new(forecast, policy.usage.most));
        }
    }

    /// The expected usage, as it stands.
    pub fn usage(&self) -> Option<&NodeUsage> {
        self.usage.as_ref()
    }

    /// Counts the pod's usage where it is, or with `by` of -1 stops doing so.
    fn weigh_usage(&mut self, pod: PodId, by: i32) {
        if let Some((usage, node)) = self.usage.as_mut().zip(self.occupancy.location(pod))
            && self.occupancy.occupant(&self.snapshot, pod).presence != Presence::Terminating
        {
            usage.add_pod(pod, node, by);
        }
    }

    /// Takes the pod away, and puts its replacement on a node if one is given.
    pub fn relocate(&mut self, pod: PodId, to: Option<NodeId>) {
        self.weigh_usage(pod, -1);
        self.occupancy.relocate(&self.snapshot, pod, to);
        self.weigh_usage(pod, 1);
    }

    /// Lets waiting pods claim the room that a relocated pod has left.
    pub fn offer_room_of(&mut self, freed_by: PodId) {
        let row = *self.snapshot.row(freed_by);
        let (Some(node), false) = (row.node, row.finished) else {
            return;
        };
        if self.occupancy.is_closed(node) {
            return;
        }
        for line in 0..self.queue.line_count() {
            while let Some((pod, demand)) = self.queue.head(line)
                && self.occupancy.lacks_even_unreserved(node, demand).is_none()
                && self.class(pod).allowed.contains(node)
                && self.probe(pod).misfit(node).is_none()
            {
                self.queue
                    .grant(&self.snapshot, &mut self.occupancy, line, node, freed_by);
            }
        }
    }

    /// Keeps replacements off the node, or with `by` of -1 stops doing so.
    pub fn close(&mut self, node: NodeId, by: i32) {
        self.occupancy.close(node, by);
        self.neighbours.note_closure();
        self.stuck.0.clear();
        if by < 0 {
            self.hopeless.clear();
        }
    }

    /// The pods that wait for a node, and have no claim on one.
    pub fn waiting(&self) -> Vec<PodId> {
        let mut waiting: Vec<_> = self.queue.waiting().collect();
        waiting.sort_unstable();
        waiting
    }

    /// Ends a waiting pod's own claim for good, so that it can be given a node.
    pub fn release_claim_of(&mut self, pod: PodId) {
        self.queue
            .end_claims(&self.snapshot, &mut self.occupancy, |claim| {
                claim.pod == pod
            });
    }

    /// Holds room on the node for one of those, until it is restored. False for any other pod.
    pub fn nominate(&mut self, pod: PodId, node: NodeId) -> bool {
        self.queue
            .nominate(&self.snapshot, &mut self.occupancy, pod, node)
    }

    /// Puts the pod back where the snapshot has it, and ends the claims on its room.
    pub fn restore(&mut self, pod: PodId) {
        self.queue.revoke(&self.snapshot, &mut self.occupancy, pod);
        self.weigh_usage(pod, -1);
        self.occupancy.restore(&self.snapshot, pod);
        self.weigh_usage(pod, 1);
    }

    /// Adds a pod that the snapshot lacks, or with `by` of -1 takes it away again.
    pub fn reserve(&mut self, occupant: Occupant, node: NodeId, by: i32) {
        self.occupancy
            .reserve(&self.snapshot, Change { occupant, node, by });
        if let Some(usage) = &mut self.usage
            && occupant.presence == Presence::Replacement
        {
            let siblings = self.snapshot.pods_of(occupant.group).iter();
            if let Some(busiest) = siblings.max_by_key(|pod| usage.forecast.pods[**pod].scale) {
                usage.add_pod(*busiest, node, by);
            }
        }
    }

    /// Keeps room for a pod of which only the requests are known.
    pub fn reserve_room(&mut self, node: NodeId, requests: &Resources) {
        self.occupancy.reserve_room(&self.snapshot, node, requests);
        if let Some(usage) = &mut self.usage {
            usage.add(&flat_day(requests), node);
        }
    }

    /// Has a relocated pod terminate on its node, or with `by` of -1 end.
    pub fn keep_room_of(&mut self, pod: PodId, by: i32) {
        let row = *self.snapshot.row(pod);
        if let Some(node) = row.node
            && !row.finished
        {
            self.reserve(
                Occupant {
                    group: row.group,
                    presence: Presence::Terminating,
                },
                node,
                by,
            );
        }
    }

    /// The nodes' contents as they stand.
    pub fn occupancy(&self) -> &Occupancy {
        &self.occupancy
    }

    /// What the pod's replacement needs, or the pod itself if it waits for a node.
    pub(super) fn demand(&mut self, pod: PodId) -> Demand {
        let requests = &self.snapshot.newcomer(pod).traits.requests;
        self.occupancy.demand(&self.snapshot, requests)
    }

    /// Readies the pod's rules to judge nodes for its replacement.
    pub fn probe(&mut self, pod: PodId) -> Probe<'_> {
        self.probe_for(pod, false)
    }

    /// As [`Self::probe`], for a replacement that comes while the pod runs if it `surges`.
    pub fn probe_for(&mut self, pod: PodId, surges: bool) -> Probe<'_> {
        self.queue
            .put_before(&self.snapshot, &mut self.occupancy, pod);
        let class = self.newcomers_class(pod);
        let demand = self.demand(pod);
        let Self {
            snapshot,
            occupancy,
            sets,
            neighbours,
            volumes,
            devices,
            usage,
            ..
        } = self;
        let group = snapshot.row(pod).group;
        let checks = neighbours.checks(snapshot, sets, occupancy, group);
        let surge_neighbours =
            surges.then(|| neighbours.view(snapshot, occupancy, &checks, group, None));
        let neighbours = neighbours.view(snapshot, occupancy, &checks, group, Some(pod));
        let overlaps = occupancy.is_at_home(pod) && snapshot.groups[group].is_replaced_at_once();
        Probe {
            snapshot,
            occupancy,
            pod,
            class,
            platform: Platform::of(snapshot, pod),
            growth: occupancy.beyond(
                &demand,
                occupancy.occupant(snapshot, pod).requests(snapshot),
            ),
            demand,
            volumes: volumes.view(snapshot, occupancy, pod),
            devices: devices.view(snapshot, occupancy, pod),
            early_neighbours: if overlaps {
                neighbours.while_terminating()
            } else {
                None
            },
            neighbours,
            surge_neighbours,
            usage: usage.as_ref(),
            lands_early: OnceCell::new(),
        }
    }

    /// Whether a pod that waits has an obstacle which no node shows: a scheduler
    /// that has not tried it, or a claim that nothing is known to bind.
    pub fn may_lack_more_than_room(&self, id: PodId) -> bool {
        let (pod, inventory) = (self.snapshot.pod(id), &self.snapshot.inventory);
        let can_be_bound = |name: &Text| {
            inventory.claim(&pod.template, name).is_some_and(|claim| {
                let class = inventory.storage_class(Some(&claim.storage_class));
                !claim.volume.is_empty() || class.is_some_and(|class| class.driver.is_some())
            })
        };
        pod.node.is_empty()
            && ((pod.template.other_scheduler().is_some() && !pod.is_unschedulable())
                || !pod.template.mounts.claims.iter().all(can_be_bound))
    }

    /// What the scheduler will weigh for this pod and the fit check cannot.
    pub fn unmodelled(&self, pod: PodId, destination: NodeId) -> Vec<String> {
        let snapshot = &*self.snapshot;
        let template = snapshot.template(pod);
        let mut unknown = Vec::new();
        if self
            .devices
            .view(snapshot, &self.occupancy, pod)
            .is_some_and(|devices| devices.is_unknown)
        {
            unknown.push("resource claims".into());
        }
        unknown.extend(
            (template.other_scheduler()).map(|name| format!("the rules of scheduler {name}")),
        );
        let owner = snapshot.inventory.owners.of_controller(template);
        if template.traits.held != template.traits.requests && owner.is_none() {
            unknown.push("the requests in its owner's template".into());
        }
        if let Some(owner) = template.controller()
            && template.controller_kind() == Some(Controller::Unknown)
            && !snapshot.pod(pod).migrates()
        {
            unknown.push(format!("the pod that a {} makes next", owner.kind));
        }
        unknown.extend(Platform::of(snapshot, pod).unmodelled(snapshot.node(destination)));
        unknown.extend(self.volumes.unmodelled(snapshot, pod));
        unknown
    }
}
