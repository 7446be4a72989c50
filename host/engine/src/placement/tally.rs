//! How many pods of some groups run in each topology domain, kept current as pods move.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Occupancy, Occupant, Presence, node_sets::Cells};
use crate::snapshot::{ById, GroupId, NodeId, PodId, Snapshot};

/// The nodes that count for a rule, and the domain of each.
#[derive(Debug)]
pub struct Topology {
    domains: Arc<Cells>,
    counted: ById<NodeId, bool>,
    pub domain_count: usize,
}

impl Topology {
    pub fn new(domains: Arc<Cells>, counted: ById<NodeId, bool>) -> Self {
        let mut seen = vec![false; counted.len()];
        for (node, is_counted) in counted.iter_enumerated() {
            seen[domains.of(node) as usize] |= is_counted;
        }
        Self {
            domains,
            counted,
            domain_count: seen.into_iter().filter(|seen| *seen).count(),
        }
    }

    pub fn domain(&self, node: NodeId) -> Option<u32> {
        self.counted[node].then(|| self.domains.of(node))
    }
}

/// A count for each domain.
#[derive(Debug)]
enum ByDomain {
    /// For pods that may well be in most domains.
    Dense(Box<[u32]>),
    Sparse(HashMap<u32, u32>),
}

impl ByDomain {
    fn new(domains: usize, pods: usize) -> Self {
        if domains <= 8 + 4 * pods {
            Self::Dense(vec![0; domains].into())
        } else {
            Self::Sparse(HashMap::default())
        }
    }

    fn get(&self, domain: u32) -> u32 {
        match self {
            Self::Dense(counts) => counts[domain as usize],
            Self::Sparse(counts) => counts.get(&domain).copied().unwrap_or(0),
        }
    }

    fn get_mut(&mut self, domain: u32) -> &mut u32 {
        match self {
            Self::Dense(counts) => &mut counts[domain as usize],
            Self::Sparse(counts) => counts.entry(domain).or_default(),
        }
    }

    fn clear(&mut self) {
        match self {
            Self::Dense(counts) => counts.fill(0),
            Self::Sparse(counts) => counts.clear(),
        }
    }
}

#[derive(Debug)]
pub struct Tally {
    /// In order.
    groups: Vec<GroupId>,
    topology: Arc<Topology>,
    /// The occupants that its rule does not see.
    unseen: Option<Presence>,
    size: usize,
    by_domain: ByDomain,
    /// How many domains hold more than 0 pods, more than 1, and so on. It never rises.
    fuller_than: Vec<u32>,
    total: u32,
    /// How much of the occupancy's log is counted.
    seen: Option<usize>,
}

impl Tally {
    pub fn new(
        snapshot: &Snapshot,
        groups: Vec<GroupId>,
        topology: Arc<Topology>,
        unseen: Option<Presence>,
    ) -> Self {
        let size = groups
            .iter()
            .map(|group| snapshot.pods_of(*group).len())
            .sum();
        Self {
            by_domain: ByDomain::new(topology.domains.count(), size),
            groups,
            topology,
            unseen,
            size,
            fuller_than: Vec::new(),
            total: 0,
            seen: None,
        }
    }

    /// Replays the moves since the last call, or counts again if that is less work.
    pub fn catch_up(&mut self, snapshot: &Snapshot, occupancy: &Occupancy) {
        let missed = self
            .seen
            .map(|seen| &occupancy.log[seen..])
            .filter(|missed| missed.len() <= self.size);
        if let Some(missed) = missed {
            for change in missed {
                if self.includes(change.occupant) {
                    self.change(change.node, change.by);
                }
            }
        } else {
            self.by_domain.clear();
            self.fuller_than.clear();
            self.total = 0;
            for at in 0..self.groups.len() {
                for (node, presence) in occupancy.occupants(snapshot, self.groups[at], None) {
                    if Some(presence) != self.unseen {
                        self.change(node, 1);
                    }
                }
            }
        }
        self.seen = Some(occupancy.log.len());
    }

    fn includes(&self, occupant: Occupant) -> bool {
        Some(occupant.presence) != self.unseen && self.groups.binary_search(&occupant.group).is_ok()
    }

    fn change(&mut self, node: NodeId, by: i32) {
        let Some(domain) = self.topology.domain(node) else {
            return;
        };
        let count = self.by_domain.get_mut(domain);
        let after = count.saturating_add_signed(by);
        let before = std::mem::replace(count, after);
        if self.fuller_than.len() < after as usize {
            self.fuller_than.resize(after as usize, 0);
        }
        for domains in &mut self.fuller_than[before.min(after) as usize..before.max(after) as usize]
        {
            *domains = domains.saturating_add_signed(by.signum());
        }
        self.total = self.total.saturating_add_signed(by);
    }

    /// The counts as they are.
    pub fn whole(&self) -> Counts<'_> {
        Counts {
            tally: self,
            own: None,
        }
    }

    /// The counts as they will be once `pod` has gone.
    pub fn without(&self, snapshot: &Snapshot, occupancy: &Occupancy, pod: PodId) -> Counts<'_> {
        let own = match occupancy.location(pod) {
            Some(node) if self.includes(occupancy.occupant(snapshot, pod)) => {
                self.topology.domain(node)
            }
            _ => None,
        };
        Counts { tally: self, own }
    }
}

#[derive(Clone, Copy)]
pub struct Counts<'a> {
    tally: &'a Tally,
    own: Option<u32>,
}

impl Counts<'_> {
    /// `None` if the node is in no domain.
    pub fn at(&self, node: NodeId) -> Option<u32> {
        self.tally
            .topology
            .domain(node)
            .map(|domain| self.of(domain))
    }

    /// Whether the pod that is left out was among them.
    pub fn leaves_one_out(&self) -> bool {
        self.own.is_some()
    }

    /// The counts while that pod still terminates.
    pub fn with_it(self) -> Self {
        Self { own: None, ..self }
    }

    fn of(&self, domain: u32) -> u32 {
        self.tally
            .by_domain
            .get(domain)
            .saturating_sub(u32::from(self.own == Some(domain)))
    }

    pub fn is_empty(&self) -> bool {
        self.tally.total == u32::from(self.own.is_some())
    }

    /// The emptiest domain's count; zero while there are fewer than `min_domains`.
    pub fn least(&self, min_domains: u32) -> u32 {
        let domains = self.tally.topology.domain_count;
        if domains < min_domains as usize {
            return 0;
        }
        let least = self
            .tally
            .fuller_than
            .partition_point(|fuller| *fuller as usize == domains) as u32;
        self.own.map_or(least, |own| least.min(self.of(own)))
    }
}
