//! The top owner of a pod, which is told from the pod alone.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    base::text::Text,
    object::{Pod, Template},
};

/// The owners that make a ReplicaSet for each revision, and name it after themselves and this label.
const HASH_LABELS: [(&str, &str); 2] = [
    ("Deployment", "pod-template-hash"),
    ("Rollout", "rollouts-pod-template-hash"),
];

/// Begins the name of a paused Deployment without replicas, which controls a detached pod that has no
/// Deployment of its own. A budget counts no pods for it, and it claims none.
pub const PLACEHOLDER: &str = "reseat-placeholder-";

/// A Deployment, StatefulSet, Job or other owner of pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Workload {
    /// That of its pods.
    pub namespace: Text,
    /// Such as `Deployment`.
    pub kind: Text,
    /// Unique among its kind in the namespace.
    pub name: Text,
}

impl Workload {
    /// Such as `Deployment/web`.
    pub fn kind_and_name(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    /// Whether a replacement has the name of the pod before it.
    pub fn keeps_names(&self) -> bool {
        self.kind == "StatefulSet"
    }

    /// Whether it is of a kind that can have one pod more than it wants.
    pub fn can_be_surged(&self) -> bool {
        self.kind == "Deployment"
    }

    /// Whether it can have one pod more through a [`PLACEHOLDER`].
    pub fn needs_a_placeholder(&self) -> bool {
        self.kind == "ReplicaSet" || self.kind == "Rollout"
    }

    /// Whether its pods belong to ReplicaSets of its own.
    pub fn has_replica_sets(&self) -> bool {
        HASH_LABELS.iter().any(|(kind, _)| self.kind == *kind)
    }

    /// Whether it could be the part of a ReplicaSet's name that stands for its revision. Those have no vowels.
    pub fn is_template_hash(text: &str) -> bool {
        (5..=10).contains(&text.len())
            && text
                .chars()
                .all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c))
    }

    /// Its API, if it is not its pods' own controller, and so is not named in them.
    pub fn api_version(&self) -> Option<&'static str> {
        match self.kind.as_str() {
            "Deployment" => Some("apps/v1"),
            "Rollout" => Some("argoproj.io/v1alpha1"),
            "DeploymentConfig" => Some("apps.openshift.io/v1"),
            _ => None,
        }
    }

    /// Itself, or one name for all Jobs of a CronJob. They differ in a suffix of minutes since 1970.
    pub fn lineage(mut self) -> Self {
        if self.kind == "Job"
            && let Some((cron_job, minutes)) = self.name.rsplit_once('-')
            && minutes.len() >= 8
            && minutes.bytes().all(|byte| byte.is_ascii_digit())
        {
            self.name = cron_job.into();
        }
        self
    }
}

/// As `explain` and `history` take it.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.namespace, self.kind, self.name)
    }
}

impl Template {
    /// The controller, or the owner behind it. No ReplicaSet need be read for that.
    pub fn workload(&self) -> Option<Workload> {
        let mut owner = self.controller()?;
        if owner.name.starts_with(PLACEHOLDER) {
            let mut owners = self.traits.owners.iter();
            owner = owners
                .find(|kept| kept.kind == "ReplicaSet")
                .unwrap_or(owner);
        }
        let above = match owner.kind.as_str() {
            "ReplicaSet" => HASH_LABELS.iter().find_map(|(kind, label)| {
                let name = owner.name.strip_suffix(self.labels.find(label)?.as_str())?;
                Some((*kind, name.strip_suffix('-')?))
            }),
            "ReplicationController" => (self.labels.find("deploymentconfig"))
                .filter(|name| {
                    owner
                        .name
                        .rsplit_once('-')
                        .is_some_and(|(own, _)| **name == own)
                })
                .map(|name| ("DeploymentConfig", name.as_str())),
            _ => None,
        };
        let (kind, name) = match above {
            Some((kind, name)) => (kind.into(), name.into()),
            None => (owner.kind.clone(), owner.name.clone()),
        };
        Some(Workload {
            namespace: self.namespace.clone(),
            kind,
            name,
        })
    }

    /// Whether its controller is the ReplicaSet of one revision, whose template never changes.
    pub(super) fn is_of_a_revision(&self) -> bool {
        self.workload()
            .is_some_and(|workload| workload.has_replica_sets())
    }
}

impl Pod {
    /// Its workload, or for a bare pod itself, with the kind `Pod`.
    pub fn workload_or_self(&self) -> Workload {
        self.template.workload().unwrap_or_else(|| Workload {
            namespace: self.template.namespace.clone(),
            kind: "Pod".into(),
            name: (*self.name).into(),
        })
    }

    /// The name of the ReplicaSet that a detached pod came from, even if that has gone.
    pub fn kept_owners_name(&self) -> Text {
        let hash = self.template.labels.find(HASH_LABELS[0].1);
        let named = || {
            format!(
                "{}-{}",
                self.workload_or_self().name,
                hash.cloned().unwrap_or_default()
            )
        };
        self.kept_owner()
            .map_or_else(|| named().into(), |owner| owner.name.clone())
    }
}
