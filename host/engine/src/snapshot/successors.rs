//! The pods that evictions would bring about, and the cluster with them in it.

use std::sync::{Arc, OnceLock};

use super::{NodeId, PodId, Row, Snapshot, indexing::Edit};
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

    /// The cluster once each of these distinct pods has a successor on the node given. Pods and nodes keep
    /// their ids, so a pod without a node stays as a finished one.
    pub fn after(
        &self,
        moves: impl IntoIterator<Item = (PodId, Option<NodeId>)>,
        now: i64,
    ) -> Self {
        let mut next = Self {
            forecast: OnceLock::new(),
            deleted: Default::default(),
            ..self.clone()
        };
        let mut regrouped = Vec::new();
        for (pod, node) in moves {
            let successor = Arc::new(Pod {
                finished: node.is_none(),
                ..self.successor(pod, node, now)
            });
            if let Some(usage) = self.usage_carried_by(pod, now) {
                for (node, by) in [(&self.pods[pod].node, -1), (&successor.node, 1)] {
                    if let Some(own) = next.node_usage.get_mut(node) {
                        *own = own.plus(usage, by);
                    }
                }
            }
            if successor.template == self.pods[pod].template {
                Arc::make_mut(&mut next.rows)[pod] = Row::of(&successor, self.row(pod).group, node);
                Arc::make_mut(&mut next.pods)[pod] = successor;
            } else {
                regrouped.push(Edit {
                    at: pod.into(),
                    removes: true,
                    pod: Some(successor),
                });
            }
        }
        if regrouped.is_empty() {
            next.index_nodes();
        } else {
            regrouped.sort_unstable_by_key(|edit| edit.at);
            next.edit_pods(regrouped, 0);
        }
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
