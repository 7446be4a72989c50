//! The pods that evictions would bring about, and the cluster with them in it.

use std::sync::Arc;

use super::{NodeId, PodId, Row, Snapshot};
use crate::{
    base::text::{Shared, Text},
    object::{Conditions, ContainerStatus, Pod},
};

impl Snapshot {
    /// A new pod of the same name, created at `now`: Ready at once on a node, or Pending without one.
    pub fn successor(&self, pod: PodId, node: Option<NodeId>, now: i64) -> Pod {
        let old = self.pod(pod);
        let running = |status: &ContainerStatus| ContainerStatus {
            restarts: 0,
            state: "running",
            reason: Text::default(),
            exit_code: None,
            ..status.clone()
        };
        let ready = node.is_some();
        Pod {
            uid: format!("{}@{now}", old.name).into(),
            node: node
                .map(|node| self.node(node).name.clone())
                .unwrap_or_default(),
            nominated: Text::default(),
            template: self.group(pod).successor.clone(),
            created: now,
            started: ready.then_some(now),
            phase: if ready { "Running" } else { "Pending" }.into(),
            reason: Text::default(),
            ready,
            finished: false,
            terminating: false,
            awaits_steering: false,
            conditions: Conditions::of_readiness(ready, now),
            statuses: Shared::new(old.statuses.iter().map(running).collect()),
            ..old.clone()
        }
    }

    /// The cluster once each of these pods has a successor on the node given. Pods and nodes keep
    /// their ids, so a pod without a node stays as a finished one.
    pub fn after(
        &self,
        moves: impl IntoIterator<Item = (PodId, Option<NodeId>)>,
        now: i64,
    ) -> Self {
        let mut next = Self {
            pods: self.pods.clone(),
            nodes: self.nodes.clone(),
            budgets: self.budgets.clone(),
            priority_classes: self.priority_classes.clone(),
            inventory: self.inventory.clone(),
            node_usage: self.node_usage.clone(),
            pod_usage: self.pod_usage.clone(),
            series: self.series.clone(),
            header: self.header.clone(),
            extracts: self.extracts.clone(),
            ..Self::default()
        };
        let mut rows = self.rows.clone();
        let mut keeps_groups = true;
        for (pod, node) in moves {
            next.pods[pod] = Arc::new(Pod {
                finished: node.is_none(),
                ..self.successor(pod, node, now)
            });
            if let Some(usage) = self.usage_carried_by(pod, now) {
                for (node, by) in [(&self.pods[pod].node, -1), (&next.pods[pod].node, 1)] {
                    if let Some(own) = next.node_usage.get_mut(node) {
                        *own = own.plus(usage, by);
                    }
                }
            }
            rows[pod] = Row::of(&next.pods[pod], rows[pod].group, node);
            keeps_groups &= next.pods[pod].template == self.pods[pod].template;
        }
        if !keeps_groups {
            next.index(self.namespaces.iter().cloned().collect());
            return next;
        }
        next = Self {
            rows,
            groups: self.groups.clone(),
            namespaces: self.namespaces.clone(),
            node_ids: self.node_ids.clone(),
            by_group: self.by_group.clone(),
            by_family: self.by_family.clone(),
            label_index: self.label_index.clone(),
            ..next
        };
        next.index_nodes();
        next
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::*;

    #[test]
    fn the_indexes_follow_a_move_whether_or_not_the_successor_is_of_another_template() {
        for cores in [1, 2] {
            let given = json!({"name": "main", "resources": {"requests": {"cpu": cores}}});
            let resized = json!({"status": {"containerStatuses": [given]}});
            let pods = ["web-0", "web-1"].map(|name| with(pod(name, "n1", 1), resized.clone()));
            let before = snapshot(&[&[node("n1", 4), node("n2", 4)], &pods[..]].concat());
            let after = before.after([(PodId(1), Some(NodeId(1)))], NOW);
            assert_eq!(
                [after.pods_on(NodeId(0)), after.pods_on(NodeId(1))],
                [[PodId(0)], [PodId(1)]]
            );
            assert_eq!(after.row(PodId(1)).created, NOW);
            assert_eq!(after.groups_of(0).len(), cores);
            let traits = &after.template(PodId(1)).traits;
            assert_eq!(traits.requests, traits.held);
        }
    }
}
