//! Whether a pod fits a node, as kube-scheduler's filters judge it, in a cluster that changes as
//! the plan grows. Every strategy, the gate and the simulation ask here.

mod misfit;
mod neighbours;
mod node_sets;
mod occupancy;
mod tally;

use std::sync::Arc;

use foldhash::HashMap;
pub use misfit::{Misfit, Misfits};
use neighbours::Neighbours;
pub use node_sets::NodeClass;
use node_sets::NodeSets;
use occupancy::Demand;
pub use occupancy::Occupancy;

use crate::{
    object::{Key, NodeRules},
    snapshot::{NodeId, PodId, Snapshot},
    text::{Shared, Text},
};

/// Up to this many nodes are always all tried, so that the summary of a failure is exact.
const SMALL_SEARCH: usize = 64;

/// Which nodes a search may use.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub nodes: &'a [NodeId],
    /// Names `nodes` if the same list is searched again, so that a failure can be remembered.
    pub list_id: Option<usize>,
    /// Stop after finding this many that fit, and take the emptiest of them.
    pub sample: usize,
    /// Try every node even if the answer is known, for an exact summary.
    pub thorough: bool,
}

#[derive(Debug)]
pub struct Placement {
    snapshot: Arc<Snapshot>,
    pub occupancy: Occupancy,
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
    pub fn misfit(&self, id: NodeId) -> Option<Misfit> {
        let (node, ports) = (self.snapshot.node(id), &self.snapshot.template(self.pod).host_ports);
        let clashes = |other: &PodId| {
            *other != self.pod
                && self
                    .snapshot
                    .template(*other)
                    .host_ports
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
        } else if !ports.is_empty() && self.occupancy.listeners(id).iter().any(clashes) {
            Some(Misfit::HostPort)
        } else if let Some(column) = self.occupancy.lacks(id, &self.demand).filter(|_| !is_own) {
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
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let (occupancy, sets) = (Occupancy::new(&snapshot), NodeSets::new(&snapshot));
        Self { snapshot, occupancy, sets, neighbours: Neighbours::default(), hopeless: HashMap::default(), cursor: 0 }
    }

    pub fn class(&mut self, pod: PodId) -> NodeClass {
        self.sets.class(&self.snapshot, &self.snapshot.template(pod).node_rules)
    }

    pub fn relocate(&mut self, pod: PodId, to: Option<NodeId>) {
        self.occupancy.relocate(&self.snapshot, pod, to);
    }

    pub fn probe(&mut self, pod: PodId) -> Probe<'_> {
        let class = self.class(pod);
        let snapshot = &*self.snapshot;
        let template = snapshot.template(pod);
        let demand = self.occupancy.demand(snapshot, template);
        let checks = self.neighbours.checks(snapshot, &mut self.sets, &self.occupancy, snapshot.row(pod).group);
        let neighbours = self.neighbours.view(snapshot, &self.occupancy, &checks, pod);
        let volumes = template.claims.iter().filter_map(|claim| volume(snapshot, &template.namespace, claim)).collect();
        Probe { snapshot, occupancy: &self.occupancy, pod, class, demand, volumes, neighbours }
    }

    /// A node other than the pod's own that would take its replacement, or why there is none.
    pub fn find(&mut self, pod: PodId, search: Search<'_>) -> Result<NodeId, Text> {
        let (own, demand) =
            (self.snapshot.row(pod).node, self.occupancy.demand(&self.snapshot, self.snapshot.template(pod)));
        let may_skip = !search.thorough && search.nodes.len() > SMALL_SEARCH;
        if let Some(column) = self.occupancy.all_lack(&demand).filter(|_| may_skip) {
            return Err(format!("all {}", Misfit::Lacks(column).phrase(&self.occupancy, true)).into());
        }
        let key = search.list_id.filter(|_| may_skip).map(|list| (list, self.class(pod).id, demand));
        if let Some(why) = key.as_ref().and_then(|key| self.still_hopeless(key)) {
            return Err(why);
        }
        let (before, from_cursor) = search.nodes.split_at(self.cursor % search.nodes.len().max(1));
        let probe = self.probe(pod);
        let (mut misfits, mut fitting, mut tried) = (Misfits::default(), Vec::new(), 0);
        for node in from_cursor.iter().chain(before).filter(|node| Some(**node) != own) {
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
        if let Some(key) = key.filter(|_| shared) {
            self.occupancy.measure_free();
            self.hopeless.insert(key, (why.clone(), self.occupancy.log.len()));
        }
        Err(why)
    }

    /// Only a node that has lost a pod since can have become a place to go.
    fn still_hopeless(&mut self, key: &(usize, u32, Demand)) -> Option<Text> {
        let (why, seen) = self.hopeless.get_mut(key)?;
        let mut freed = self.occupancy.log[*seen..].iter().filter_map(|step| step.from);
        freed.all(|node| self.occupancy.lacks(node, &key.2).is_some()).then(|| {
            *seen = self.occupancy.log.len();
            why.clone()
        })
    }

    /// What the scheduler will weigh for this pod and the fit check cannot.
    pub fn unmodelled(&self, pod: PodId) -> Vec<String> {
        let template = self.snapshot.template(pod);
        let unknown =
            template.claims.iter().filter(|claim| volume(&self.snapshot, &template.namespace, claim).is_none());
        let foreign = !template.scheduler.is_empty() && template.scheduler != "default-scheduler";
        (template.resource_claims.then(|| "resource claims".to_owned()).into_iter())
            .chain(foreign.then(|| format!("the rules of scheduler {}", template.scheduler)))
            .chain(unknown.map(|claim| format!("the volume of claim {claim}")))
            .collect()
    }
}

fn volume<'a>(snapshot: &'a Snapshot, namespace: &Text, claim: &str) -> Option<&'a Shared<NodeRules>> {
    let claim = snapshot.claims.get(&Key { namespace: namespace.clone(), name: claim.into() })?;
    snapshot.volumes.get(claim.volume.as_str())
}
