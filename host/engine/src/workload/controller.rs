//! What a pod's controller does once the pod has gone.

use crate::object::{Owner, Pod, Template, annotation};

/// The kinds of controller whose ways reseat knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// Or a ReplicationController. It makes a new pod at once.
    ReplicaSet,
    /// It owns a pod only while a move has that detached.
    Deployment,
    /// It makes a pod of the same name, once the old one has gone.
    StatefulSet,
    /// It makes one on the same node.
    DaemonSet,
    /// It counts the pod as failed, and may or may not try again.
    Job,
    /// A static pod's.
    Node,
    /// Any other.
    Unknown,
}

impl Controller {
    fn of(owner: &Owner) -> Self {
        match owner.kind.as_str() {
            "ReplicaSet" | "ReplicationController" => Self::ReplicaSet,
            "Deployment" => Self::Deployment,
            "StatefulSet" => Self::StatefulSet,
            "DaemonSet" => Self::DaemonSet,
            "Job" => Self::Job,
            "Node" => Self::Node,
            _ => Self::Unknown,
        }
    }
}

impl Template {
    /// `None` for a bare pod.
    pub fn controller_kind(&self) -> Option<Controller> {
        self.controller().map(Controller::of)
    }

    /// Whether any of its owners is of this kind.
    pub fn is_owned_by(&self, kind: Controller) -> bool {
        (self.traits.owners.iter()).any(|owner| Controller::of(owner) == kind)
    }
}

impl Pod {
    /// The owner that will make a new pod once this one is evicted.
    pub fn replacer(&self) -> Option<&Owner> {
        self.template.controller().filter(|_| !self.finished)
    }

    /// Whether its eviction only starts the migration of a virtual machine.
    pub fn migrates(&self) -> bool {
        self.has(annotation::REQUEST_EVICT_ONLY)
    }

    /// Whether it has work under way that an eviction would end, and that no replacement goes on with.
    pub fn runs_to_completion(&self) -> bool {
        self.template.traits.restarts_always == Some(false) && !self.finished && !self.migrates()
    }

    /// The same, or it is a Job's and the snapshot lacks its `restartPolicy`.
    pub fn may_lose_work(&self) -> bool {
        let is_a_jobs = self.template.controller_kind() == Some(Controller::Job);
        self.runs_to_completion() || (is_a_jobs && !self.finished)
    }

    /// Whether it is one of pods that serve side by side, so that another can cover for it.
    pub fn is_a_replica(&self) -> bool {
        self.replacer().is_some() && !self.migrates() && !self.may_lose_work()
    }

    /// Whether it is a static pod or a DaemonSet's, which can run on no other node.
    pub fn goes_with_its_node(&self) -> bool {
        self.is_static()
            || self.template.is_owned_by(Controller::DaemonSet)
            || self.template.is_owned_by(Controller::Node)
    }

    /// Whether it keeps its node in use. One that goes with the node, or has ended, does not.
    pub fn holds_its_node(&self) -> bool {
        self.is_live() && !self.goes_with_its_node()
    }

    /// Whether a move has taken it from its ReplicaSet, which then makes a replacement.
    pub fn is_detached(&self) -> bool {
        self.has(annotation::MOVE)
            && self.template.controller_kind() == Some(Controller::Deployment)
    }

    /// The ReplicaSet that a detached pod came from. The garbage collector drops it once that has gone.
    pub fn kept_owner(&self) -> Option<&Owner> {
        let mut owners = self.template.traits.owners.iter();
        owners.find(|owner| Controller::of(owner) == Controller::ReplicaSet && !owner.controller)
    }
}
