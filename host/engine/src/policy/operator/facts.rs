//! What a KubeDescheduler depends on in the cluster, and the refusals that follow from it.

use serde_json::Value;

use super::{KUBEVIRT_NODES, Resource, spec::ProfileName};
use crate::{
    base::problem::Problems,
    object::{
        Kind,
        needs::{Needs, ObjectNeed},
    },
    snapshot::Snapshot,
};

/// One object, which most clusters lack.
pub struct Singleton {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub namespace: Option<&'static str>,
    pub name: &'static str,
    pointer: &'static str,
}

/// OpenShift's settings for the scheduler.
pub const SCHEDULER: Singleton = Singleton {
    api_version: "config.openshift.io/v1",
    kind: "Scheduler",
    namespace: None,
    name: "cluster",
    pointer: "/spec/profile",
};
/// The Route to OpenShift's Prometheus.
pub const ROUTE: Singleton = Singleton {
    api_version: "route.openshift.io/v1",
    kind: "Route",
    namespace: Some("openshift-monitoring"),
    name: "prometheus-k8s",
    pointer: "/status/ingress/0/host",
};

impl Singleton {
    pub fn kind(&self) -> Kind {
        Kind::new(self.api_version, self.kind)
    }

    pub fn need(&self) -> ObjectNeed {
        ObjectNeed {
            kind: self.kind(),
            pointers: [self.pointer.to_owned()].into(),
        }
    }

    /// The text at the pointer; empty if the object lacks it, `None` without the object.
    fn read(&self, snapshot: &Snapshot) -> Option<String> {
        let mut objects = snapshot
            .objects(&self.kind())
            .ok()?
            .iter()
            .filter_map(|json| serde_json::from_str::<Value>(json).ok());
        let object = objects.find(|object| {
            object["metadata"]["name"] == self.name
                && object["metadata"]["namespace"].as_str() == self.namespace
        })?;
        Some(
            object
                .pointer(self.pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .into(),
        )
    }
}

/// What a KubeDescheduler depends on in the cluster.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub(super) namespaces: Vec<String>,
    scheduler_profile: Option<String>,
    /// Of OpenShift's Prometheus, if it has a Route.
    pub route_url: Option<String>,
    has_kubevirt_node: bool,
}

impl Facts {
    /// Whether OpenShift's Scheduler object says that the scheduler packs.
    pub fn scheduler_packs(&self) -> bool {
        self.scheduler_profile.as_deref() == Some("HighNodeUtilization")
    }

    /// What is missing from the snapshot counts as absent.
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            namespaces: snapshot
                .namespaces
                .iter()
                .map(|(name, _)| name.to_string())
                .collect(),
            scheduler_profile: SCHEDULER.read(snapshot),
            route_url: ROUTE
                .read(snapshot)
                .filter(|host| !host.is_empty())
                .map(|host| format!("https://{host}")),
            has_kubevirt_node: snapshot
                .nodes
                .iter()
                .any(|node| Resource::runs_kubevirt(node)),
        }
    }
}

impl Resource {
    pub(super) fn runs_kubevirt(node: &crate::object::Node) -> bool {
        node.labels
            .find(KUBEVIRT_NODES.0)
            .is_some_and(|value| *value == KUBEVIRT_NODES.1)
    }

    fn needs_route(&self) -> bool {
        self.needs_prometheus() && self.settings()["prometheus"]["url"].is_null()
    }

    pub(in crate::policy) fn add_needs(&self, needs: &mut Needs) {
        for wanted in [SCHEDULER]
            .into_iter()
            .chain(self.needs_route().then_some(ROUTE))
        {
            needs.objects.insert(wanted.need());
        }
    }

    pub(in crate::policy) fn check(&self, facts: &Facts, problems: &mut Problems) {
        if self.needs_route() && facts.route_url.is_none() {
            let cause = "Prometheus is needed, and there is no Route prometheus-k8s in openshift-monitoring";
            problems.error(
                "spec.unsupportedConfigOverrides.reseat.prometheus.url",
                cause,
                "set the URL here",
            );
        }
        if self.is_kubevirt() && !facts.has_kubevirt_node {
            let cause = format!(
                "KubeVirtRelieveAndMigrate needs a node with the label {}={}",
                KUBEVIRT_NODES.0, KUBEVIRT_NODES.1
            );
            problems.error(
                "spec.profiles",
                cause,
                "install KubeVirt, or remove the profile",
            );
        }
        let Some(scheduler) = facts.scheduler_profile.as_deref() else {
            return;
        };
        for profile in &self.spec.profiles {
            let packs = *profile == ProfileName::CompactAndScale;
            let fix = format!(
                "remove {profile:?}, or change spec.profile of the Scheduler named cluster"
            );
            if (scheduler == "HighNodeUtilization" && profile.spreads_load())
                || (scheduler == "LowNodeUtilization" && packs)
            {
                let cause = format!(
                    "conflicts with the Scheduler: its profile {scheduler} puts back the pods that {profile:?} evicts"
                );
                problems.conflict("spec.profiles", cause, fix);
            } else if scheduler.is_empty() && packs {
                problems.warn(
                    "spec.profiles",
                    "the Scheduler has no profile, so it spreads the pods that CompactAndScale packs",
                    fix,
                );
            }
        }
    }
}
