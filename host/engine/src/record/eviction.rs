//! The one record of an eviction, from its plan to its verdict.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{EndReason, Outcome, Phase, Request};
use crate::{
    base::text::Text,
    object::{Key, Node, Pod, Resources},
    workload::{PLACEHOLDER, Workload},
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One pod that is to go, is going or has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// When its first request was sent, or its surge ended. While it is planned, when it last had to wait.
    pub at: i64,
    /// The pod's. Empty if a history of version 1 did not keep it.
    pub name: Box<str>,
    /// The pod's.
    pub uid: Box<str>,
    /// With the pod's namespace. A pod without an owner is its own, of the kind `Pod`.
    pub workload: Workload,
    /// The name of the owner that replaces the pod. Empty if none does.
    pub controller: Text,
    /// That owner's.
    #[serde(skip_serializing_if = "is_default")]
    pub controller_uid: Text,
    /// When that owner's newest pod was created. Later ones are new, so no two clocks are compared.
    pub newest: i64,
    /// The pods of that second, if it was so recent that a new one may share it.
    #[serde(skip_serializing_if = "is_default")]
    pub newest_uids: Vec<Box<str>>,
    /// The workload's live pods before the eviction.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: u32,
    /// Where the pod was.
    pub node: Text,
    /// The strategy's.
    pub profile: Text,
    /// The plugin that proposed it.
    pub strategy: Text,
    /// The strategy's, cut to [`Self::LONGEST_REASON`].
    pub reason: Text,
    /// Whether any new pod will do, even one on the same node.
    pub is_renewal: bool,
    /// Set if somebody else has asked for it. No limit, window or protection then holds it back.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<Box<Request>>,
    /// The group of moves that it stands or falls with.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<Membership>,
    /// Where room is reserved for the replacement. Empty if the plan named no node.
    #[serde(skip_serializing_if = "is_default")]
    pub destination: Text,
    /// How much room, for when no pod of the owner is left to tell.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Resources,
    /// What is left to do about the pod. A surge or a migration that is over is an eviction like any other.
    #[serde(skip_serializing_if = "is_default")]
    pub method: Method,
    /// Whether the replacement has yet to be steered to a node.
    #[serde(skip_serializing_if = "is_default")]
    pub is_steered: bool,
    /// When a move is given up. It also tells two moves of one pod apart.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: i64,
    /// The new pod's name, once one has been seen.
    #[serde(skip_serializing_if = "is_default")]
    pub replacement: Box<str>,
    /// Its node, once it has one.
    #[serde(skip_serializing_if = "is_default")]
    pub landed_on: Text,
    /// For a requested move, whether the workload could spare the pod at the last look.
    #[serde(skip_serializing_if = "is_default")]
    pub was_spare: bool,
    /// What it waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// As of the last look.
    pub outcome: Outcome,
    /// Set once a move is over, or being undone.
    #[serde(rename = "ending", skip_serializing_if = "is_default")]
    pub end_reason: Option<EndReason>,
    /// Set while it counts against the limits of the current cycle.
    #[serde(skip)]
    pub basis: Option<Box<Basis>>,
}

/// How a pod goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Method {
    /// By one request.
    #[default]
    Evict,
    /// Once its replacement is Ready.
    Surge {
        /// The Deployment's. Empty in a simulation of a snapshot that lacks it.
        uid: Text,
        /// Another one means a rollout.
        revision: Text,
    },
    /// By the migration that its eviction has started.
    Migrate {
        /// Whether the pod has said so.
        has_begun: bool,
    },
}

impl Method {
    /// A surge that has yet to begin.
    pub fn surge() -> Self {
        Self::Surge {
            uid: Text::default(),
            revision: Text::default(),
        }
    }
}

/// A record's part in a group of moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// The group's first pod, as `namespace/name`. The groups that make room for one gang share an id.
    pub id: Text,
    /// The node that is tainted for the group. Empty if none is.
    pub node: Text,
    /// The namespaces and names of the Pending pods that the room there is for. With none, the node is emptied.
    pub room_for: Vec<(Text, Text)>,
}

/// What a plan knew, against which its eviction is checked again. It is never stored.
#[derive(Clone, Debug)]
pub struct Basis {
    /// The position in the policy's slots of the strategy.
    pub slot: usize,
    /// As it was planned.
    pub pod: Arc<Pod>,
    /// As they were then, by name.
    pub nodes: Arc<[Arc<Node>]>,
    /// Whether the strategy named the nodes that would do.
    pub has_targets: bool,
    /// The strategy's, whole.
    pub reason: Text,
    /// Whether it waits for the replacements of its group's earlier pods.
    pub is_in_turn: bool,
    /// Whether its destination has been emptied, and must lose its taint first.
    pub reopens: bool,
    /// Up to this time a planned record is stored as intended, and so may be sent.
    pub announced_until: Option<i64>,
}

impl Record {
    /// In bytes. It lets the least number of records fit, whatever a plugin writes.
    pub const LONGEST_REASON: usize = 200;

    /// For the pod as it is, in the phase that it has before its first request.
    pub fn planned(pod: &Pod, now: i64) -> Self {
        let controller = pod.replacer().cloned().unwrap_or_default();
        Self {
            at: now,
            name: (*pod.name).into(),
            uid: pod.uid.clone(),
            workload: pod.workload_or_self(),
            controller: controller.name,
            controller_uid: controller.uid,
            newest: pod.created,
            node: pod.node.clone(),
            phase: Phase::Planned,
            ..Self::default()
        }
    }

    /// Its request, if somebody's eviction is being held for it.
    pub fn held(&self) -> Option<&Request> {
        (self.request.as_deref()).filter(|request| request.trigger.holds_an_eviction())
    }

    /// The pod's.
    pub fn key(&self) -> Key {
        Key::new(&self.workload.namespace, &self.name)
    }

    /// The Deployment that controls its pod during a surge: the pod's own, or a placeholder.
    pub fn holder(&self) -> Key {
        match self.workload.needs_a_placeholder() {
            true => Key::new(
                &self.workload.namespace,
                &format!("{PLACEHOLDER}{}", self.uid),
            ),
            false => Key::new(&self.workload.namespace, &self.workload.name),
        }
    }

    /// Tells its pod from every other.
    pub fn id(&self) -> (&str, &str, &str) {
        (&self.uid, &self.name, &self.workload.namespace)
    }

    /// Tells it from the other records that its pod has had. Only an undone move is followed by another.
    pub fn attempt(&self) -> ((&str, &str, &str), i64) {
        (self.id(), self.deadline)
    }

    /// Whether the pod goes only once its replacement is Ready, and has yet to.
    pub fn is_surge(&self) -> bool {
        matches!(self.method, Method::Surge { .. }) && self.phase != Phase::Done
    }

    /// Whether it takes more than one request, and so belongs in the journal of moves.
    pub fn is_move(&self) -> bool {
        self.is_surge() || (self.is_steered && self.phase != Phase::Done)
    }

    /// Whether it is a move that has begun and not ended.
    pub fn is_open_move(&self) -> bool {
        self.is_move() && self.phase != Phase::Planned
    }

    /// Whether it is a migration that has not ended.
    pub fn is_migration(&self) -> bool {
        matches!(self.method, Method::Migrate { .. }) && self.phase != Phase::Done
    }

    /// Whether the reconciler takes it through its steps. Plans follow the others.
    pub fn takes_steps(&self) -> bool {
        self.is_open_move() || self.is_migration()
    }

    /// The node that is tainted for its group.
    pub fn tainted_node(&self) -> Option<&Text> {
        Some(&self.group.as_ref()?.node).filter(|node| !node.is_empty())
    }

    /// Whether the webhook should gate a new pod with this controller and name.
    pub fn expects(&self, controller_uid: &str, name: &str, now: i64) -> bool {
        self.is_steered
            && matches!(self.phase, Phase::Intended | Phase::Expecting)
            && now < self.deadline
            && self.controller_uid == controller_uid
            && self.may_be_replaced_by(name)
    }

    /// A StatefulSet's replacement has the old pod's name.
    pub fn may_be_replaced_by(&self, name: &str) -> bool {
        !self.workload.keeps_names() || self.name.is_empty() || *self.name == *name
    }

    /// Notes that the pod is going, or has gone.
    pub fn confirm(&mut self) {
        self.method = Method::Evict;
        (self.phase, self.outcome) = if self.controller.is_empty() {
            (Phase::Done, Outcome::NotReplaced)
        } else {
            (Phase::Expecting, Outcome::Evicted)
        };
    }

    /// Ends a move or a migration whose pod has gone. Its replacement is followed as any other is.
    pub fn finish(&mut self, reason: EndReason, now: i64) {
        if self.is_surge() {
            self.at = now;
        }
        if self.outcome == Outcome::Unconfirmed {
            self.confirm();
        }
        // Where a pod goes that reseat did not choose to evict says nothing of a strategy.
        self.is_renewal |= reason == EndReason::AlreadyGone || self.request.is_some();
        self.is_steered = false;
        self.end_reason = Some(reason);
    }

    /// Turns a surge back. The first reason stands.
    pub fn undo(&mut self, reason: EndReason) {
        self.phase = Phase::Undoing;
        self.end_reason.get_or_insert(reason);
    }

    /// Ends it with the pod where it was.
    pub fn abandon(&mut self, reason: EndReason, now: i64) {
        self.end_reason.get_or_insert(reason);
        (self.at, self.phase, self.outcome) = (now, Phase::Done, Outcome::Undone);
        self.replacement = "".into();
        self.basis = None;
    }

    /// Whether `reseat history` tells of it: reseat has evicted the pod, may have, or has undone a surge.
    pub fn is_worth_telling(&self) -> bool {
        let did_nothing = matches!(
            self.end_reason,
            Some(EndReason::NotStarted | EndReason::AlreadyGone)
        ) || (self.outcome == Outcome::Undone
            && matches!(self.method, Method::Migrate { .. }));
        !did_nothing && self.phase != Phase::Planned && !self.is_surge()
    }

    /// What is stored of it. Of a planned one that is nothing, until it is announced.
    pub fn as_stored(&self) -> Option<Self> {
        let mut stored = Self {
            basis: None,
            ..self.clone()
        };
        if self.phase == Phase::Planned {
            stored.at = self.basis.as_ref()?.announced_until?;
            stored.phase = Phase::Intended;
        }
        Some(stored)
    }
}

/// Nothing else in it ever changes.
impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        self.announced_until == other.announced_until
    }
}
