//! The KubeDescheduler resources of one namespace: which is active, and their status.

use http::Method;
use reseat_engine::{
    gate::Identity,
    needs::{Needs, ObjectNeed},
    object::{Kind, Native},
    policy::operator::{API_VERSION, KIND},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    Api, Failure,
    api::{rule, segment},
    cache::Cache,
    sources::Source,
};

const DEGRADED: &str = "TargetConfigControllerDegraded";
/// The operator's own bookkeeping, kept for whoever waits on it.
const NEVER_DEGRADED: [&str; 2] = ["ConfigObservationDegraded", "ResourceSyncControllerDegraded"];

pub struct Resources {
    api: Api,
    pub namespace: String,
    pub cache: std::sync::Arc<Cache>,
}

/// What a resource's status should say.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// A CamelCase reason, and a message with the mend.
    pub refusal: Option<(&'static str, String)>,
    /// Left as it is if `None`.
    pub last_cycle: Option<Value>,
}

impl Resources {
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
        let needs = Needs { objects: wanted.iter().map(need).collect(), ..Needs::default() };
        let sources =
            wanted.map(|(kind, _, loss)| Source { kind, namespace: Some(namespace.into()), name: None, loss });
        Self { api: api.clone(), namespace: namespace.into(), cache: Cache::start(api, sources.into(), needs).into() }
    }

    fn all(&self, kind: &Kind) -> Vec<Value> {
        self.cache.with_store(|store| {
            store
                .kind_mut(kind)
                .values()
                .filter_map(|reduced| serde_json::from_str(reduced.extract.as_ref()?).ok())
                .collect()
        })
    }

    /// The oldest first, which is the active one.
    pub fn list(&self) -> Vec<Value> {
        let mut resources = self.all(&Kind::new(API_VERSION, KIND));
        resources.sort_by_key(|resource| resource["metadata"]["creationTimestamp"].as_str().map(String::from));
        resources
            .iter_mut()
            .for_each(|resource| (resource["apiVersion"], resource["kind"]) = (API_VERSION.into(), KIND.into()));
        resources
    }

    /// The name of the operator's own descheduler Deployment, while it has replicas.
    pub fn operator_deployment(&self, own: &Identity) -> Option<String> {
        self.all(&Native::Deployment.kind()).into_iter().find_map(|deployment| {
            let name = deployment["metadata"]["name"].as_str()?;
            let is_owned = deployment["metadata"]["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|owner| owner["kind"] == KIND);
            // A Deployment's pods add two parts to its name.
            let is_own = own.pod_names.iter().any(|pod| pod.rsplitn(3, '-').nth(2) == Some(name));
            let has_replicas =
                [&deployment["spec"], &deployment["status"]].iter().any(|part| part["replicas"].as_u64() > Some(0));
            ((name == "descheduler" || (is_owned && name != "softtainter")) && has_replicas && !is_own)
                .then(|| name.to_owned())
        })
    }

    /// Writes the status unless it says this already.
    pub async fn report(&self, resource: &Value, status: &Status) -> Result<(), String> {
        let (known, generation) = (&resource["status"], &resource["metadata"]["generation"]);
        let condition = |kind: &str, refusal: &Option<(&str, String)>| {
            let (holds, (reason, message)) = (
                if refusal.is_some() { "True" } else { "False" },
                refusal.clone().unwrap_or(("AsExpected", String::new())),
            );
            let earlier = known["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|earlier| earlier["type"] == kind && earlier["status"] == holds);
            let since = earlier.map_or_else(
                || format!("{:.0}", jiff::Timestamp::now()).into(),
                |earlier| earlier["lastTransitionTime"].clone(),
            );
            json!({"type": kind, "status": holds, "reason": reason, "message": message, "lastTransitionTime": since})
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
        let path = format!(
            "/apis/{API_VERSION}/namespaces/{}/kubedeschedulers/{}/status",
            segment(&self.namespace),
            segment(name)
        );
        match self.api.write::<IgnoredAny>(Method::PATCH, &path, &patch).await {
            Ok(_) | Err(Failure::Status { code: 404, .. }) => Ok(()),
            Err(Failure::Status { code: 403, .. }) => Err(format!(
                "may not write status; {}",
                rule("operator.openshift.io", "kubedeschedulers/status", "patch")
            )),
            Err(failure) => Err(format!("the status of {name} was not written: {failure}")),
        }
    }
}
