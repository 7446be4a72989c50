//! Whether a pod fits a node, as kube-scheduler's filters judge it, in a cluster that changes as
//! the plan grows. Every strategy, the gate and the simulation ask here.

mod misfit;
mod neighbours;
mod node_sets;
mod occupancy;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
pub use misfit::Misfit;
use misfit::Misfits;
use neighbours::Neighbours;
pub use node_sets::NodeClass;
use node_sets::NodeSets;
use occupancy::{Change, Demand};
pub use occupancy::{Occupancy, Occupant};

use crate::{
    base::text::{Shared, Text},
    object::{Key, NodeRules, Resources},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

/// Up to this many nodes are always all tried, so that the summary of a failure is exact.
const SMALL_SEARCH: usize = 64;

/// Which nodes a search may use.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The candidates. The pod's own node is passed over.
    pub nodes: &'a [NodeId],
    /// Names `nodes` if the same list is searched again, so that a failure can be remembered.
    pub list_id: Option<usize>,
    /// Stop after finding this many that fit, and take the emptiest of them.
    pub sample: usize,
    /// Try every node even if the answer is known, for an exact summary.
    pub thorough: bool,
}

/// The cluster as a plan changes it, with what has been learnt of where pods fit.
#[derive(Debug)]
pub struct Placement {
    snapshot: Arc<Snapshot>,
    occupancy: Occupancy,
    sets: NodeSets,
    neighbours: Neighbours,
    /// Searches that found no node, with the log position up to which that is still true.
    hopeless: HashMap<(usize, u32, Demand), (Text, usize)>,
    /// Searches start where the last one ended, as the scheduler's do.
    cursor: usize,
}

/// One pod's rules, ready to judge nodes.
pub struct Probe<'a> {
    snapshot: &'a Snapshot,
    occupancy: &'a Occupancy,
    pod: PodId,
    class: NodeClass,
    demand: Demand,
    volumes: Vec<&'a Shared<NodeRules>>,
    neighbours: neighbours::View<'a>,
}

impl Probe<'_> {
    /// The first filter that the node fails, or `None` if the pod fits.
    pub fn misfit(&self, id: NodeId) -> Option<Misfit> {
        let node = self.snapshot.node(id);
        let ports = &self.snapshot.template(self.pod).host_ports;
        let clashes = |other: &&GroupId| {
            let in_use = &self.snapshot.groups[**other].template.host_ports;
            in_use
                .iter()
                .any(|used| ports.iter().any(|port| port.clashes(used)))
        };
        let is_own = self.occupancy.location(self.pod) == Some(id);
        if !node.ready {
            Some(Misfit::NotReady)
        } else if node.unschedulable && !self.class.tolerates_cordon {
            Some(Misfit::Cordoned)
        } else if !self.class.tolerated.contains(id) {
            Some(Misfit::Taint)
        } else if !self.class.allowed.contains(id) {
            Some(Misfit::NodeRules)
        } else if !ports.is_empty()
            && self.occupancy.listeners(id).iter().filter(clashes).count() > usize::from(is_own)
        {
            Some(Misfit::HostPort)
        } else if !is_own && let Some(column) = self.occupancy.lacks(id, &self.demand) {
            Some(Misfit::Lacks(column))
        } else if !self.volumes.iter().all(|volume| volume.allow(node)) {
            Some(Misfit::Volume)
        } else {
            self.neighbours.misfit(id)
        }
    }

    /// How full the node would be with the pod, in millionths.
    pub fn load(&self, node: NodeId) -> i64 {
        self.occupancy.load(node, &self.demand)
    }
}

impl Placement {
    /// With every pod where the snapshot has it.
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let occupancy = Occupancy::new(&snapshot);
        let sets = NodeSets::new(&snapshot);
        Self {
            snapshot,
            occupancy,
            sets,
            neighbours: Neighbours::default(),
            hopeless: HashMap::default(),
            cursor: 0,
        }
    }

    /// How the pod's node rules see the cluster.
    pub fn class(&mut self, pod: PodId) -> NodeClass {
        self.sets
            .class(&self.snapshot, &self.snapshot.template(pod).node_rules)
    }

    /// Moves the pod, or its replacement, to a node or out of the cluster.
    pub fn relocate(&mut self, pod: PodId, to: Option<NodeId>) {
        self.occupancy.relocate(&self.snapshot, pod, to);
    }

    /// Adds a pod that the snapshot lacks, or with `by` of -1 takes it away again.
    pub fn reserve(&mut self, occupant: Occupant, node: NodeId, by: i32) {
        self.occupancy
            .reserve(&self.snapshot, Change { occupant, node, by });
    }

    /// Keeps room for a pod of which only the requests are known.
    pub fn reserve_room(&mut self, node: NodeId, requests: &Resources) {
        self.occupancy.reserve_room(&self.snapshot, node, requests);
    }

    /// Lets nothing count on the room that a relocated pod has left, as it may not go.
    pub fn keep_room_of(&mut self, pod: PodId) {
        let row = *self.snapshot.row(pod);
        if let Some(node) = row.node
            && !row.finished
        {
            self.reserve(
                Occupant {
                    group: row.group,
                    terminating: true,
                },
                node,
                1,
            );
        }
    }

    /// The nodes' contents as they stand.
    pub fn occupancy(&self) -> &Occupancy {
        &self.occupancy
    }

    /// Readies the pod's rules to judge nodes for its replacement.
    pub fn probe(&mut self, pod: PodId) -> Probe<'_> {
        let class = self.class(pod);
        let snapshot = &*self.snapshot;
        let template = snapshot.template(pod);
        let demand = self.occupancy.demand(snapshot, &template.requests);
        let checks = self.neighbours.checks(
            snapshot,
            &mut self.sets,
            &self.occupancy,
            snapshot.row(pod).group,
        );
        let neighbours = self
            .neighbours
            .view(snapshot, &self.occupancy, &checks, pod);
        let volumes = template
            .claims
            .iter()
            .filter_map(|claim| volume(snapshot, &template.namespace, claim))
            .collect();
        Probe {
            snapshot,
            occupancy: &self.occupancy,
            pod,
            class,
            demand,
            volumes,
            neighbours,
        }
    }

    /// A node other than the pod's own that would take its replacement, or why there is none.
    pub fn find(&mut self, pod: PodId, search: Search<'_>) -> Result<NodeId, Text> {
        let own = self.snapshot.row(pod).node;
        let demand = self
            .occupancy
            .demand(&self.snapshot, &self.snapshot.template(pod).requests);
        let may_skip = !search.thorough && search.nodes.len() > SMALL_SEARCH;
        if may_skip && let Some(column) = self.occupancy.all_lack(&demand) {
            return Err(format!(
                "all {}",
                Misfit::Lacks(column).phrase(&self.occupancy, true)
            )
            .into());
        }
        let key = match search.list_id {
            Some(list) if may_skip => Some((list, self.class(pod).id, demand)),
            _ => None,
        };
        if let Some(why) = key.as_ref().and_then(|key| self.still_hopeless(key)) {
            return Err(why);
        }
        let (before, from_cursor) = search
            .nodes
            .split_at(self.cursor % search.nodes.len().max(1));
        let probe = self.probe(pod);
        let mut misfits = Misfits::default();
        let mut fitting = Vec::new();
        let mut tried = 0;
        for node in from_cursor
            .iter()
            .chain(before)
            .filter(|node| Some(**node) != own)
        {
            tried += 1;
            match probe.misfit(*node) {
                Some(misfit) => misfits.add(misfit),
                None => fitting.push((probe.load(*node), *node)),
            }
            if fitting.len() >= search.sample || (!fitting.is_empty() && tried > SMALL_SEARCH) {
                break;
            }
        }
        // Another pod of the class could use this pod's node, unless that is as full as the rest.
        let own_is_full = own.is_none_or(|own| {
            probe.misfit(own).is_some_and(Misfit::is_shared_by_class)
                || probe.occupancy.lacks(own, &probe.demand).is_some()
        });
        if let Some((_, node)) = fitting.into_iter().min() {
            self.cursor += tried;
            return Ok(node);
        }
        let shared = own_is_full && misfits.are_shared_by_class();
        let why = Text::from(misfits.summary(&self.occupancy));
        if shared && let Some(key) = key {
            self.occupancy.measure_free();
            self.hopeless
                .insert(key, (why.clone(), self.occupancy.log.len()));
        }
        Err(why)
    }

    /// Only a node that has lost a pod since can have become a place to go.
    fn still_hopeless(&mut self, key: &(usize, u32, Demand)) -> Option<Text> {
        let (why, seen) = self.hopeless.get_mut(key)?;
        let mut freed = self.occupancy.log[*seen..]
            .iter()
            .filter(|change| change.by < 0)
            .map(|change| change.node);
        freed
            .all(|node| self.occupancy.lacks(node, &key.2).is_some())
            .then(|| {
                *seen = self.occupancy.log.len();
                why.clone()
            })
    }

    /// What the scheduler will weigh for this pod and the fit check cannot.
    pub fn unmodelled(&self, pod: PodId) -> Vec<String> {
        let template = self.snapshot.template(pod);
        let unknown = template
            .claims
            .iter()
            .filter(|claim| volume(&self.snapshot, &template.namespace, claim).is_none());
        let foreign = !template.scheduler.is_empty() && template.scheduler != "default-scheduler";
        (template
            .resource_claims
            .then(|| "resource claims".to_owned())
            .into_iter())
        .chain(foreign.then(|| format!("the rules of scheduler {}", template.scheduler)))
        .chain(unknown.map(|claim| format!("the volume of claim {claim}")))
        .collect()
    }
}

fn volume<'a>(
    snapshot: &'a Snapshot,
    namespace: &Text,
    claim: &str,
) -> Option<&'a Shared<NodeRules>> {
    let claim = snapshot.claims.get(&Key {
        namespace: namespace.clone(),
        name: claim.into(),
    })?;
    snapshot.volumes.get(claim.volume.as_str())
}
