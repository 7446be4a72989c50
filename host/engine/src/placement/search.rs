//! The search for a node that would take a pod's replacement.

use foldhash::HashMap;

use super::{Misfit, Placement, UsageRule, misfit::Misfits, occupancy::Demand, state::Likeness};
use crate::{
    base::text::Text,
    snapshot::{NodeId, PodId},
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
    /// Whether the replacement comes while the pod still runs.
    pub surges: bool,
    /// What expected usage means for it.
    pub usage: UsageRule,
}

impl<'a> Search<'a> {
    /// For any one of these nodes.
    pub fn any_of(nodes: &'a [NodeId]) -> Self {
        Self {
            nodes,
            list_id: None,
            sample: 1,
            thorough: false,
            surges: false,
            usage: UsageRule::Ignored,
        }
    }
}

impl Placement {
    /// Up to `most` nodes that would take the pod's replacement, its own too.
    pub fn sample_fitting(&mut self, pod: PodId, most: usize) -> Vec<NodeId> {
        let count = self.snapshot.nodes.len();
        let first = if count > most { self.cursor } else { 0 };
        let probe = self.probe(pod);
        let mut fitting = Vec::new();
        let mut tried = 0;
        while tried < count && fitting.len() < most {
            let node = NodeId::from((first + tried) % count);
            if probe.misfit(node).is_none() {
                fitting.push(node);
            }
            tried += 1;
        }
        self.cursor += tried;
        fitting
    }

    /// A node other than the pod's own that would take its replacement, or why there is none.
    pub fn find(&mut self, pod: PodId, search: Search<'_>) -> Result<NodeId, Text> {
        self.find_several(pod, search).map(|nodes| nodes[0])
    }

    /// As [`Self::find`], with all of the sample, the emptiest first. It is never empty.
    pub fn find_several(&mut self, pod: PodId, search: Search<'_>) -> Result<Vec<NodeId>, Text> {
        let own = self.snapshot.row(pod).node;
        self.queue
            .put_before(&self.snapshot, &mut self.occupancy, pod);
        let demand = self.demand(pod);
        let may_skip = !search.thorough && search.nodes.len() > SMALL_SEARCH;
        if may_skip && let Some(column) = self.occupancy.all_lack(&demand) {
            return Err(format!(
                "all {}",
                Misfit::Lacks(column).phrase(&self.occupancy, true)
            )
            .into());
        }
        if may_skip && self.is_pinned(pod) {
            return Err(format!("all {}", Misfit::Volume.phrase(&self.occupancy, true)).into());
        }
        let key = match search.list_id {
            Some(list) if may_skip => Some((list, self.newcomers_class(pod).id, demand)),
            _ => None,
        };
        if let Some(why) = key.as_ref().and_then(|key| self.still_hopeless(key)) {
            return Err(why);
        }
        let likeness = key
            .as_ref()
            .and_then(|(list, ..)| self.likeness(*list, pod, search));
        if let Some(why) = likeness.and_then(|likeness| self.stuck().get(&likeness)) {
            return Err(why.clone());
        }
        let (before, from_cursor) = search
            .nodes
            .split_at(self.cursor % search.nodes.len().max(1));
        let probe = self.probe_for(pod, search.surges);
        let mut misfits = Misfits::default();
        let mut fitting = Vec::new();
        let mut tried = 0;
        for node in from_cursor
            .iter()
            .chain(before)
            .filter(|node| Some(**node) != own)
        {
            tried += 1;
            match probe.unsuitable(*node, search.usage) {
                Some(misfit) => misfits.add(misfit),
                None => fitting.push((probe.load(*node), *node)),
            }
            if fitting.len() >= search.sample
                || (!fitting.is_empty() && tried > SMALL_SEARCH.max(search.sample))
            {
                break;
            }
        }
        // Another pod of the class could use this pod's node, unless that is as full as the rest.
        let own_is_full = own.is_none_or(|own| {
            probe.misfit(own).is_some_and(Misfit::is_shared_by_class)
                || probe.occupancy.lacks(own, &probe.demand).is_some()
        });
        if !fitting.is_empty() {
            self.cursor += tried;
            fitting.sort_unstable();
            return Ok(fitting.into_iter().map(|(_, node)| node).collect());
        }
        let shared = own_is_full && misfits.are_shared_by_class();
        let why = Text::from(misfits.summary(&self.occupancy));
        if shared && let Some(key) = key {
            self.occupancy.measure_free();
            self.hopeless
                .insert(key, (why.clone(), self.occupancy.log.len()));
        } else if let Some(likeness) = likeness {
            self.stuck().insert(likeness, why.clone());
        }
        Err(why)
    }

    /// `None` if a sibling on the same node may fare otherwise, through a claim of its own.
    fn likeness(&self, list: usize, pod: PodId, search: Search<'_>) -> Option<Likeness> {
        let template = self.snapshot.template(pod);
        let row = self.snapshot.row(pod);
        let is_plain = template.mounts.is_empty() && template.traits.device_claims.is_empty();
        (is_plain && !row.terminating && self.occupancy.is_at_home(pod)).then_some((
            list,
            row.group,
            row.node,
            search.surges,
            search.usage,
        ))
    }

    /// Any change may open a node, by a rule between pods.
    fn stuck(&mut self) -> &mut HashMap<Likeness, Text> {
        if self.stuck.1 != self.occupancy.log.len() {
            self.stuck = (HashMap::default(), self.occupancy.log.len());
        }
        &mut self.stuck.0
    }

    /// Whether one of the pod's volumes can be reached from its own node alone, as a local one.
    fn is_pinned(&mut self, pod: PodId) -> bool {
        let snapshot = &*self.snapshot;
        let template = snapshot.template(pod);
        let Some(own) = snapshot.row(pod).node else {
            return false;
        };
        let claims = template
            .mounts
            .claims
            .iter()
            .filter_map(|name| snapshot.inventory.claim(template, name));
        let mut labels =
            claims.filter_map(|claim| snapshot.inventory.volume(claim)?.required_label());
        labels.any(|(key, value)| {
            snapshot.node(own).labels.get(key) == Some(value)
                && self.sets.domains(snapshot, key).around(own) == [own]
        })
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
}
