//! The pods that wait for a node, and the room that they have a claim on.
//!
//! The scheduler serves them before any new pod of their own priority or a lower one. So a claim
//! counts, or does not, by the priority of the pod that is being judged.

use std::cmp::Reverse;

use super::{
    Occupancy, Occupant, Presence,
    occupancy::{Change, Demand},
};
use crate::snapshot::{NodeId, PodId, Snapshot};

/// The waiting pods of one group that have no claim yet, the oldest last.
#[derive(Debug)]
struct Line {
    pods: Vec<PodId>,
    demand: Demand,
}

#[derive(Debug)]
pub struct Claim {
    pub pod: PodId,
    node: NodeId,
    /// The line that the pod left, and the pod whose room it takes. `None` if the scheduler nominated it.
    origin: Option<(usize, PodId)>,
}

#[derive(Debug)]
pub struct Queue {
    /// The highest priority first.
    lines: Vec<Line>,
    claims: Vec<Claim>,
    /// Claims of at least this priority are in the occupancy.
    least_counted: i32,
}

pub fn priority(snapshot: &Snapshot, pod: PodId) -> i32 {
    snapshot.template(pod).traits.priority.unwrap_or(0)
}

impl Claim {
    fn weigh(&self, snapshot: &Snapshot, occupancy: &mut Occupancy, by: i32) {
        let occupant = Occupant {
            group: snapshot.row(self.pod).group,
            presence: Presence::Nominated,
        };
        occupancy.reserve(
            snapshot,
            Change {
                occupant,
                node: self.node,
                by,
            },
        );
    }
}

impl Queue {
    pub fn new(snapshot: &Snapshot, occupancy: &mut Occupancy) -> Self {
        let mut queue = Self {
            lines: Vec::new(),
            claims: Vec::new(),
            least_counted: i32::MIN,
        };
        let mut waiting = Vec::new();
        for id in snapshot
            .pod_ids()
            .filter(|pod| snapshot.row(*pod).node.is_none())
        {
            let pod = snapshot.pod(id);
            if !pod.node.is_empty() || !pod.is_live() {
                continue;
            }
            match snapshot.find_node(&pod.nominated) {
                Some(node) => queue.add(
                    snapshot,
                    occupancy,
                    Claim {
                        pod: id,
                        node,
                        origin: None,
                    },
                ),
                None if pod.is_gated() => {}
                None => waiting.push(id),
            }
        }
        let group = |pod: &PodId| snapshot.row(*pod).group;
        waiting.sort_by_key(|pod| {
            (
                Reverse(priority(snapshot, *pod)),
                group(pod),
                Reverse(snapshot.row(*pod).created),
            )
        });
        for pods in waiting.chunk_by(|a, b| group(a) == group(b)) {
            let demand = occupancy.demand(snapshot, &snapshot.template(pods[0]).traits.requests);
            queue.lines.push(Line {
                pods: pods.to_vec(),
                demand,
            });
        }
        queue
    }

    fn add(&mut self, snapshot: &Snapshot, occupancy: &mut Occupancy, claim: Claim) {
        if priority(snapshot, claim.pod) >= self.least_counted {
            claim.weigh(snapshot, occupancy, 1);
        }
        self.claims.push(claim);
    }

    /// Lets the claims count that come before `pod`, and no others.
    pub fn put_before(&mut self, snapshot: &Snapshot, occupancy: &mut Occupancy, pod: PodId) {
        let least = priority(snapshot, pod);
        let before = std::mem::replace(&mut self.least_counted, least);
        if before == least {
            return;
        }
        for claim in &self.claims {
            let own = priority(snapshot, claim.pod);
            let by = i32::from(own >= least) - i32::from(own >= before);
            if by != 0 {
                claim.weigh(snapshot, occupancy, by);
            }
        }
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// The pods without a claim.
    pub fn waiting(&self) -> impl Iterator<Item = PodId> {
        self.lines.iter().flat_map(|line| &line.pods).copied()
    }

    /// The first pod of a line, and what it needs.
    pub fn head(&self, line: usize) -> Option<(PodId, &Demand)> {
        let line = &self.lines[line];
        Some((*line.pods.last()?, &line.demand))
    }

    /// Gives the first pod of a line a claim on the node that `freed_by` has left.
    pub fn grant(
        &mut self,
        snapshot: &Snapshot,
        occupancy: &mut Occupancy,
        line: usize,
        node: NodeId,
        freed_by: PodId,
    ) {
        if let Some(pod) = self.lines[line].pods.pop() {
            self.add(
                snapshot,
                occupancy,
                Claim {
                    pod,
                    node,
                    origin: Some((line, freed_by)),
                },
            );
        }
    }

    /// Gives a waiting pod a claim on the node. False if it does not wait, or has one.
    pub fn nominate(
        &mut self,
        snapshot: &Snapshot,
        occupancy: &mut Occupancy,
        pod: PodId,
        node: NodeId,
    ) -> bool {
        let mut lines = self.lines.iter().enumerate();
        let Some((line, at)) = lines.find_map(|(line, pods)| {
            Some((line, pods.pods.iter().position(|other| *other == pod)?))
        }) else {
            return false;
        };
        self.lines[line].pods.remove(at);
        // No other pod's return ends this claim, so it stands as its own cause.
        self.add(
            snapshot,
            occupancy,
            Claim {
                pod,
                node,
                origin: Some((line, pod)),
            },
        );
        true
    }

    /// Ends the claims on the room that a pod would have freed.
    pub fn revoke(&mut self, snapshot: &Snapshot, occupancy: &mut Occupancy, freed_by: PodId) {
        self.end_claims(snapshot, occupancy, |claim| {
            claim.origin.is_some_and(|(_, pod)| pod == freed_by)
        });
    }

    pub fn end_claims(
        &mut self,
        snapshot: &Snapshot,
        occupancy: &mut Occupancy,
        is_ended: impl FnMut(&mut Claim) -> bool,
    ) {
        for claim in self.claims.extract_if(.., is_ended) {
            if priority(snapshot, claim.pod) >= self.least_counted {
                claim.weigh(snapshot, occupancy, -1);
            }
            if let Some((line, _)) = claim.origin {
                self.lines[line].pods.push(claim.pod);
            }
        }
    }
}
