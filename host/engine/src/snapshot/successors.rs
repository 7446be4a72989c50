//! The pods that evictions would bring about, and the cluster with them in it.

use std::sync::Arc;

use super::{NodeId, PodId, Snapshot};
use crate::{
    base::text::{Shared, Text},
    object::{Condition, ContainerStatus, Pod},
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
            conditions: [Condition::new(
                "Ready",
                if ready { "True" } else { "False" },
                now,
            )]
            .into(),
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
            usage: self.usage.clone(),
            header: self.header.clone(),
            extracts: self.extracts.clone(),
            ..Self::default()
        };
        for (pod, node) in moves {
            next.pods[pod] = Arc::new(Pod {
                finished: node.is_none(),
                ..self.successor(pod, node, now)
            });
        }
        next.index(self.namespaces.iter().cloned().collect());
        next
    }
}
