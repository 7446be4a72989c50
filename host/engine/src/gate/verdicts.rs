//! Ends a plan, and with it the judgement of the evictions whose replacements its strategies have left alone.

use foldhash::HashSet;

use super::Gate;
use crate::{
    base::text::Text,
    decision::{Eviction, MoveGroup},
    record::{Backoff, History, Outcome},
    snapshot::NodeId,
};

/// What the gate leaves when planning ends.
pub(crate) struct Decided {
    pub evictions: Vec<Eviction>,
    pub groups: Vec<MoveGroup>,
    pub lifts: Vec<NodeId>,
    pub history: History,
    pub new_backoffs: Vec<Backoff>,
}

impl Gate {
    /// `has_run` says whether a strategy ran to its end, wherever it is enabled. `overloaded` has the
    /// nodes that each found above its marks.
    pub fn finish(
        mut self,
        has_run: impl Fn(&Text) -> bool,
        overloaded: &HashSet<(Text, NodeId)>,
    ) -> Decided {
        let lifts = self.due_to_lift();
        let snapshot = &self.conditions.snapshot;
        let departures = self.departures.iter();
        let being_relieved: HashSet<_> = departures
            .filter_map(|(pod, _)| snapshot.row(*pod).node)
            .collect();
        let (history, new_backoffs) = self.judge.finish(|record| {
            let is_over = |node: NodeId| overloaded.contains(&(record.strategy.clone(), node));
            let was_to_be_emptied = (record.group.as_ref())
                .is_some_and(|group| group.node == record.node && group.room_for.is_empty());
            let is_held = |node: NodeId| was_to_be_emptied && snapshot.is_held(node);
            // Only a strategy that has seen all of its pods can tell.
            if !has_run(&record.strategy) || self.cut_short.contains(&record.strategy) {
                return None;
            }
            if snapshot.find_node(&record.landed_on).is_some_and(is_over) {
                return Some(Outcome::NoBetter);
            }
            match snapshot
                .find_node(&record.node)
                .filter(|node| is_over(*node) || is_held(*node))
            {
                Some(source) if being_relieved.contains(&source) => None,
                Some(_) => Some(Outcome::NotEnough),
                None => Some(Outcome::Helped),
            }
        });
        Decided {
            evictions: self.accepted,
            groups: self.groups,
            lifts,
            history,
            new_backoffs,
        }
    }
}
