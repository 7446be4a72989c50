//! The KubeDescheduler resources of one namespace: which is active, and their status.

use reseat_engine::{
    gate::Identity,
    object::{
        Kind, Native,
        needs::{Needs, ObjectNeed},
    },
    policy::operator::{API_VERSION, KIND},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Api, Clock, Failure, WriteError, Writer,
    cache::Cache,
    collections::Collection,
    request::{Endpoint, rule},
};

const DEGRADED: &str = "TargetConfigControllerDegraded";
/// The operator's own bookkeeping, kept for whoever waits on it.
const NEVER_DEGRADED: [&str; 2] = [
    "ConfigObservationDegraded",
    "ResourceSyncControllerDegraded",
];

/// The KubeDescheduler resources of one namespace, as they change.
pub struct Resources {
    /// Where they live.
    pub namespace: String,
    /// Has them, and the namespace's Deployments.
    pub cache: std::sync::Arc<Cache>,
}

/// What a resource's status should say.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// A CamelCase reason, and a message with the fix.
    pub refusal: Option<(&'static str, String)>,
    /// Left as it is if `None`.
    pub last_cycle: Option<Value>,
}

/// Why a resource's status was not written.
#[derive(Debug, thiserror::Error)]
pub enum StatusUnwritten {
    /// A permission is missing.
    #[error(
        "may not write status; {}",
        rule("operator.openshift.io", "kubedeschedulers/status", "patch")
    )]
    Forbidden,
    /// The request for the resource of this name has failed.
    #[error("the status of {0} was not written: {1}")]
    Failed(String, Failure),
}

impl Resources {
    /// Begins to watch them.
    pub fn watch(api: &Api, namespace: &str) -> Self {
        let wanted = [
            (
                Kind::new(API_VERSION, KIND),
                "/metadata/uid /metadata/generation /metadata/creationTimestamp /spec /status",
                None,
            ),
            (
                Native::Deployment.kind(),
                "/metadata/ownerReferences /spec/replicas /status/replicas",
                Some("a running operator goes unnoticed"),
            ),
        ];
        let need = |(kind, pointers, _): &(Kind, &str, _)| ObjectNeed {
            kind: kind.clone(),
            pointers: pointers.split(' ').map(String::from).collect(),
        };
        let needs = Needs {
            objects: wanted.iter().map(need).collect(),
            ..Needs::default()
        };
        let collections = wanted.map(|(kind, _, without_it)| Collection {
            kind,
            namespace: Some(namespace.into()),
            name: None,
            without_it,
            only_metadata: false,
            is_optional: false,
            is_for_plugins: false,
            at_version: None,
        });
        Self {
            namespace: namespace.into(),
            cache: Cache::start(api, collections.into(), needs, None).into(),
        }
    }

    fn all(&self, kind: &Kind) -> Vec<Value> {
        self.cache.peek(|store| {
            store
                .all(kind)
                .filter_map(|reduced| serde_json::from_str(reduced.extract.as_ref()?).ok())
                .collect()
        })
    }

    /// The oldest first, which is the active one.
    pub fn list(&self) -> Vec<Value> {
        let mut resources = self.all(&Kind::new(API_VERSION, KIND));
        resources.sort_by_key(|resource| {
            resource["metadata"]["creationTimestamp"]
                .as_str()
                .map(String::from)
        });
        for resource in &mut resources {
            resource["apiVersion"] = API_VERSION.into();
            resource["kind"] = KIND.into();
        }
        resources
    }

    /// The name of the operator's own descheduler Deployment, while it has replicas.
    pub fn operator_deployment(&self, own: &Identity) -> Option<String> {
        self.all(&Native::Deployment.kind())
            .into_iter()
            .find_map(|deployment| {
                let name = deployment["metadata"]["name"].as_str()?;
                let is_owned = deployment["metadata"]["ownerReferences"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|owner| owner["kind"] == KIND);
                // A Deployment's pods add two parts to its name.
                let is_own = own
                    .pod_names
                    .iter()
                    .any(|pod| pod.rsplitn(3, '-').nth(2) == Some(name));
                let has_replicas = [&deployment["spec"], &deployment["status"]]
                    .iter()
                    .any(|part| part["replicas"].as_u64() > Some(0));
                ((name == "descheduler" || (is_owned && name != "softtainter"))
                    && has_replicas
                    && !is_own)
                    .then(|| name.to_owned())
            })
    }

    /// Writes the status unless it says this already.
    pub async fn report(
        &self,
        writer: &Writer,
        clock: Clock,
        resource: &Value,
        status: &Status,
    ) -> Result<(), StatusUnwritten> {
        let known = &resource["status"];
        let generation = &resource["metadata"]["generation"];
        let condition = |kind: &str, refusal: &Option<(&str, String)>| {
            let state = if refusal.is_some() { "True" } else { "False" };
            let (reason, message) = refusal.clone().unwrap_or(("AsExpected", String::new()));
            let earlier = known["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|earlier| earlier["type"] == kind && earlier["status"] == state);
            let since = earlier.map_or_else(
                || format!("{:.0}", clock.now()).into(),
                |earlier| earlier["lastTransitionTime"].clone(),
            );
            json!({"type": kind, "status": state, "reason": reason, "message": message, "lastTransitionTime": since})
        };
        let conditions: Value = [condition(DEGRADED, &status.refusal)]
            .into_iter()
            .chain(NEVER_DEGRADED.map(|kind| condition(kind, &None)))
            .collect();
        if status.last_cycle.is_none()
            && known["conditions"] == conditions
            && known["observedGeneration"] == *generation
        {
            return Ok(());
        }
        let mut patch = json!({"status": {"conditions": conditions, "observedGeneration": generation, "readyReplicas": u8::from(status.refusal.is_none())}});
        if let Some(last_cycle) = &status.last_cycle {
            patch["status"]["lastCycle"] = last_cycle.clone();
        }
        let name = resource["metadata"]["name"].as_str().unwrap_or_default();
        let resources = Endpoint::new(API_VERSION, "kubedeschedulers", Some(&self.namespace));
        let written = async {
            writer
                .write::<IgnoredAny>(resources.merge_status(name, &patch)?)
                .await
        };
        match written.await {
            Ok(_) | Err(WriteError::Halted(_)) => Ok(()),
            Err(WriteError::Failed(failure)) => match failure.code() {
                Some(404) => Ok(()),
                Some(403) => Err(StatusUnwritten::Forbidden),
                _ => Err(StatusUnwritten::Failed(name.into(), failure)),
            },
        }
    }
}
