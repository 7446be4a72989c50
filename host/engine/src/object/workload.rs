//! The owners of pods: how many replicas they want, and of what size.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    meta::{Meta, Wire, below},
    sizing::{Lifetime, Requirements, SizedContainer, Sizing},
};
use crate::base::text::{Shared, Text};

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
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// What a Deployment, StatefulSet or ReplicaSet asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Desired {
    /// How many pods.
    pub replicas: u32,
    /// The requests in its pod template.
    pub sizing: Shared<Sizing>,
    /// Only for a Deployment.
    pub rollout: Option<Box<Rollout>>,
}

/// How a Deployment replaces its pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// The Deployment's.
    pub uid: Text,
    /// Changes with its pod template. Empty until its controller has seen it.
    pub revision: Text,
    /// Whether its strategy allows one pod more than it wants.
    pub may_surge: bool,
    /// Whether it is being deleted, or its controller has yet to see its spec.
    pub is_changing: bool,
    /// How long a pod must be Ready to count as available.
    pub min_ready_seconds: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireWorkload<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: Text,
    resources: Requirements,
    restart_policy: Text,
}

impl Container {
    fn sized(self, is_init: bool) -> SizedContainer {
        let is_brief = is_init && self.restart_policy != "Always";
        SizedContainer {
            name: self.name,
            lifetime: if is_brief {
                Lifetime::Start
            } else {
                Lifetime::Whole
            },
            requests: self.resources.defaulted().into_iter().collect(),
        }
    }
}

pub(super) fn kept() -> Vec<String> {
    let containers = [
        "/spec/template/spec/initContainers/*",
        "/spec/template/spec/containers/*",
    ];
    [
        below(&["/spec"], "replicas template/spec/resources"),
        below(&containers, "name resources restartPolicy"),
    ]
    .concat()
}

impl Wire for WireWorkload<'_> {
    type Reduced = Desired;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Desired {
        let pod = self.spec.template.spec;
        let init = pod
            .init_containers
            .into_iter()
            .map(|container| container.sized(true));
        let app = pod
            .containers
            .into_iter()
            .map(|container| container.sized(false));
        Desired {
            replicas: self.spec.replicas.unwrap_or(1),
            rollout: None,
            sizing: Shared::new(Sizing {
                containers: init.chain(app).collect(),
                pod_level: pod.resources.requests,
                ..Sizing::default()
            }),
        }
    }
}
