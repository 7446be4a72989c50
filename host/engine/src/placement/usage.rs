//! Each node's expected usage as a plan changes it, and the rule that keeps a destination under `maxUsage`.

use std::sync::Arc;

use foldhash::HashMap;

use super::Misfit;
use crate::{
    policy::MaxUsage,
    snapshot::{Day, Evidence, Forecast, NodeForecast, NodeId, PodId, Snapshot},
};

/// What usage means for a search. The scheduler itself ignores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UsageRule {
    /// Nothing.
    Ignored,
    /// A node must stay under the limits, if it is measured.
    WhereKnown,
    /// It must, and both it and the pod must be measured.
    Required,
}

/// The forecast, with the moves so far.
#[derive(Debug)]
pub struct NodeUsage {
    /// Of the snapshot.
    pub forecast: Arc<Forecast>,
    /// For a destination.
    pub most: MaxUsage,
    /// Those that the plan has touched.
    changed: HashMap<NodeId, NodeForecast>,
}

impl NodeUsage {
    pub(super) fn new(forecast: Arc<Forecast>, most: MaxUsage) -> Self {
        Self {
            forecast,
            most,
            changed: HashMap::default(),
        }
    }

    /// As the plan so far leaves it.
    pub fn of(&self, node: NodeId) -> &NodeForecast {
        (self.changed.get(&node)).unwrap_or(&self.forecast.nodes[node])
    }

    fn edit(&mut self, node: NodeId) -> &mut NodeForecast {
        (self.changed.entry(node)).or_insert_with(|| self.forecast.nodes[node].clone())
    }

    /// Adds a pod like this one to the node, or with `by` of -1 takes it away.
    pub(super) fn add_pod(&mut self, pod: PodId, node: NodeId, by: i32) {
        let day = self.forecast.of_pod(pod);
        let lasts = self.forecast.pods[pod].evidence == Evidence::Series;
        let node = self.edit(node);
        node.expected.add(&day, by.into());
        node.lasting.add(&day, i64::from(by) * i64::from(lasts));
    }

    pub(super) fn add(&mut self, day: &Day, node: NodeId) {
        self.edit(node).expected += day;
    }

    /// Why the pod's replacement may not go to the node.
    pub(super) fn misfit(
        &self,
        snapshot: &Snapshot,
        pod: PodId,
        node: NodeId,
        rule: UsageRule,
    ) -> Option<Misfit> {
        let own = self.of(node);
        match rule {
            UsageRule::Ignored => return None,
            UsageRule::WhereKnown if !own.is_measured => return None,
            UsageRule::Required if self.forecast.pods[pod].is_doubtful => {
                return Some(Misfit::PodUnmeasured);
            }
            UsageRule::Required if own.is_doubtful => return Some(Misfit::Unmeasured),
            _ => {}
        }
        let mut sum = self.forecast.of_pod(pod);
        sum += &own.expected;
        let room = snapshot.allocatable_day(node);
        if MaxUsage::is_passed(self.most.cpu, sum.cpu_peak(), room.cpu_now) {
            Some(Misfit::CpuUsage)
        } else {
            MaxUsage::is_passed(self.most.memory, sum.memory_peak, room.memory_now)
                .then_some(Misfit::MemoryUsage)
        }
    }
}
