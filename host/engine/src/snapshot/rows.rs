//! What is asked of every pod and every group, kept side by side so that a pass over all follows no pointer.

use super::{GroupId, NamespaceId, NodeId};
use crate::{
    base::text::{Shared, Text},
    object::{Pod, Qos, Resources, Rule, Template},
    workload::Controller,
};

/// One pod's most used facts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// The pods of the same template.
    pub group: GroupId,
    /// `None` while unscheduled, or on a node that the snapshot lacks.
    pub node: Option<NodeId>,
    /// As [`Pod::created`].
    pub created: i64,
    /// As [`Pod::ready`].
    pub ready: bool,
    /// As [`Pod::finished`].
    pub finished: bool,
    /// As [`Pod::terminating`].
    pub terminating: bool,
    /// Whether any of its containers has.
    pub has_restarted: bool,
}

impl Row {
    /// As [`Pod::is_live`].
    #[inline]
    pub fn is_live(&self) -> bool {
        !self.finished && !self.terminating
    }

    pub(super) fn of(pod: &Pod, group: GroupId, node: Option<NodeId>) -> Self {
        Self {
            group,
            node,
            created: pod.created,
            ready: pod.ready,
            finished: pod.finished,
            terminating: pod.terminating,
            has_restarted: pod.statuses.iter().any(|status| status.restarts > 0),
        }
    }
}

/// The pods that are alike in all that placement reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// What they share.
    pub template: Shared<Template>,
    /// What their replacements will share.
    pub successor: Shared<Template>,
    /// The template's.
    pub namespace: NamespaceId,
    /// Equal for groups with the same namespace and owners.
    pub family: Option<u32>,
    /// Its position in [`super::Snapshot::workloads`].
    pub workload: Option<u32>,
    /// The kind of its controller, if it has one.
    pub controller: Option<Controller>,
    /// The template's.
    pub priority: Option<i32>,
    /// The same.
    pub qos: Qos,
    /// The same.
    pub held: Shared<Resources>,
    /// Whether it has host ports, volumes or devices.
    pub is_equipped: bool,
    /// A bit for each [`Rule`].
    pub(super) rules: u8,
}

impl Group {
    /// What depends on other objects is left for the index to fill in.
    pub(super) fn of(template: &Shared<Template>) -> Self {
        let traits = &template.traits;
        Self {
            template: template.clone(),
            successor: template.clone(),
            namespace: NamespaceId(0),
            family: None,
            workload: None,
            controller: template.controller_kind(),
            priority: traits.priority,
            qos: traits.qos,
            held: traits.held.clone(),
            is_equipped: !(traits.host_ports.is_empty()
                && template.mounts.is_empty()
                && traits.device_claims.is_empty()),
            rules: template.rules().fold(0, |all, rule| all | 1 << rule as u8),
        }
    }

    /// Whether a replacement is created while the pod still terminates. One of the same name, or
    /// for the same node, has to wait.
    pub fn is_replaced_at_once(&self) -> bool {
        (self.controller)
            .is_some_and(|kind| !matches!(kind, Controller::StatefulSet | Controller::DaemonSet))
    }

    /// Whether the template has a rule of this kind.
    #[inline]
    pub fn has(&self, rule: Rule) -> bool {
        self.rules >> rule as u8 & 1 == 1
    }
}

/// A namespace, and the kind and name of each owner. Nearly always there is one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Family(Text, (Text, Text), Box<[(Text, Text)]>);

impl Family {
    pub fn of(template: &Template) -> Option<Self> {
        let owners = template.traits.owners.iter();
        let mut owners = Vec::from_iter(owners.map(|one| (one.kind.clone(), one.name.clone())));
        owners.sort_unstable();
        let last = owners.pop()?;
        Some(Self(template.namespace.clone(), last, owners.into()))
    }
}
