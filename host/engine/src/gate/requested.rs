//! Finds room for the replacement of a pod that somebody else has decided must go. No other check applies.

use super::{Gate, destination::PLACES_SCORED, ledger::Leaving};
use crate::{
    base::text::Text,
    placement::{Scheduler, Search},
    snapshot::{NodeId, PodId},
};

/// A quota takes a moment to count a pod as gone.
const RECOUNTED_WITHIN: u64 = 5;

/// Whether a replacement can run, and for a surge beside its pod.
pub(crate) enum Room {
    /// Here.
    On(NodeId),
    /// On no node, for this reason. An autoscaler may add one.
    Lacking(Text),
    /// Perhaps once other pods have gone.
    Later,
    /// Not while the pod runs, for this reason.
    Never(String),
}

impl Gate {
    /// Looks on the `only` node, or on all that nobody drains. The pod may tolerate a cordon.
    pub fn room_for(&mut self, pod: PodId, only: Option<NodeId>, surges: bool) -> Room {
        let snapshot = self.snapshot().clone();
        if snapshot.is_pinned(pod) {
            return Room::Never("its template names its node".into());
        }
        if let Some(why) = self.surge_check(pod).lack_of_quota().filter(|_| surges) {
            return self.never_unless_room_is_freed(pod, why);
        }
        let open = (snapshot.node_ids()).filter(|node| !snapshot.node(*node).is_being_drained());
        let nodes = Vec::from_iter(open.filter(|node| only.is_none_or(|only| only == *node)));
        let search = Search {
            sample: PLACES_SCORED,
            surges,
            usage: self.usage_rule_for(self.conditions.policy.usage.reliance, false),
            ..Search::any_of(&nodes)
        };
        let why = match self.find_cool_or_any(pod, search) {
            Ok(found) => {
                let nodes = self.apart(pod, search, found);
                let scheduler = Scheduler::suiting(&self.conditions.policy);
                let best = scheduler.best_of(&snapshot, &mut self.placement, pod, &nodes);
                return best.map_or(Room::Later, Room::On);
            }
            Err(why) => why,
        };
        // Nothing is steered to a node that is starting, but the scheduler may well use it.
        let occupancy = self.placement.occupancy();
        let is_one_coming = nodes.iter().any(|node| occupancy.is_starting(*node));
        if is_one_coming || self.placement.find(pod, Search::any_of(&nodes)).is_err() {
            return Room::Lacking(why);
        }
        Room::Never("its replacement fits only once it has gone".into())
    }

    fn never_unless_room_is_freed(&self, pod: PodId, why: String) -> Room {
        let snapshot = self.snapshot();
        let namespace = &snapshot.template(pod).namespace;
        let mut records = self.judge.history.evictions.iter();
        let is_freed = self.surge_check(pod).others_leaving().next().is_some()
            || records.any(|record| {
                record.workload.namespace == *namespace
                    && record.is_worth_telling()
                    && (record.at.abs_diff(self.conditions.now) <= RECOUNTED_WITHIN
                        || snapshot.pod_of(record).is_some())
            });
        if is_freed {
            Room::Later
        } else {
            Room::Never(why)
        }
    }

    /// Counts the pod as on its way, for the pods that are judged after it.
    pub fn begin_move(&mut self, pod: PodId, destination: Option<NodeId>, surges: bool) {
        let leaving = match surges {
            true => Leaving::Surging(None),
            false => Leaving::InDoubt(None),
        };
        self.depart(pod, leaving, destination);
        self.placement.keep_room_of(pod, 1);
    }
}
