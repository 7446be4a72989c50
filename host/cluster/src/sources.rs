//! Which kinds a policy needs from the cluster, and what is lost if one may not be read.

use reseat_engine::{
    needs::Needs,
    object::{Kind, Native},
    policy::{
        Policy,
        operator::{ROUTE, SCHEDULER},
    },
};

use crate::{
    Api, Failure,
    api::{rule, segment},
};

/// The objects of one kind, or of one namespace or name within it.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// What stops working without it. `None` if nothing works without it.
    pub loss: Option<&'static str>,
}

impl Source {
    pub fn native(native: Native, loss: Option<&'static str>) -> Self {
        Self { kind: native.kind(), namespace: None, name: None, loss }
    }

    /// The path to list and watch, ending in `?` or `&`. `None` if the cluster does not serve the kind.
    pub(crate) async fn locate(&self, api: &Api) -> Result<Option<Located>, Failure> {
        let (group, version) = self.kind.api_version.rsplit_once('/').unwrap_or(("", &self.kind.api_version));
        let root = if group.is_empty() {
            format!("/api/{}", segment(version))
        } else {
            format!("/apis/{}/{}", segment(group), segment(version))
        };
        let resource = match Native::of(&self.kind) {
            Some(native) => native.names().2.to_owned(),
            None => {
                let served: k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList = match api.get(&root).await
                {
                    Err(failure) if failure.code() == Some(404) => return Ok(None),
                    reply => reply?,
                };
                let found = served
                    .resources
                    .into_iter()
                    .find(|resource| resource.kind == self.kind.kind && !resource.name.contains('/'));
                let Some(found) = found else { return Ok(None) };
                found.name
            }
        };
        let namespace =
            self.namespace.as_ref().map(|namespace| format!("/namespaces/{}", segment(namespace))).unwrap_or_default();
        let name = self
            .name
            .as_ref()
            .map(|name| format!("fieldSelector=metadata.name%3D{}&", segment(name)))
            .unwrap_or_default();
        let verbs = if group == "metrics.k8s.io" { "list" } else { "list, watch" };
        Ok(Some(Located { path: format!("{root}{namespace}/{resource}?{name}"), rule: rule(group, &resource, verbs) }))
    }

    /// The warning for a kind that may not be read, if reseat can go on without it.
    pub(crate) fn forbidden(&self, located: &Located, failure: &Failure) -> Option<String> {
        let loss = self.loss.filter(|_| failure.code() == Some(403))?;
        Some(format!("may not read {} objects, so {loss}; {}", self.kind.kind, located.rule))
    }
}

pub(crate) struct Located {
    pub path: String,
    pub rule: String,
}

/// What to watch for a policy, or for any policy without plugins' needs if there is none.
pub fn watched(policy: Option<&Policy>) -> Vec<Source> {
    let mut sources = vec![
        Source::native(Native::Pod, None),
        Source::native(Native::Node, None),
        Source::native(Native::Namespace, None),
        Source::native(Native::PriorityClass, Some("a priority threshold by name is refused")),
        Source::native(
            Native::Budget,
            Some("only the API server applies budgets, and PodsWithoutPDB protects every pod"),
        ),
        Source::native(Native::Claim, Some("fit ignores volumes, and every storage class counts as protected")),
        Source::native(Native::Volume, Some("fit ignores the node affinity of volumes")),
    ];
    if policy.is_none_or(|policy| policy.max_unavailable.is_some()) {
        let loss = Some("reseat.maxUnavailable infers replica counts from pods");
        sources.extend([Native::Deployment, Native::StatefulSet].map(|native| Source::native(native, loss)));
    }
    let Some(policy) = policy else { return sources };
    for need in &policy.needs.objects {
        let for_plugin = policy.slots.iter().any(|slot| slot.needs.pointers(&need.kind).is_some());
        let single = [(SCHEDULER, "conflicts with it go unnoticed"), (ROUTE, "the Prometheus URL must be set")];
        let source = match single.into_iter().find(|(single, _)| single.kind() == need.kind && !for_plugin) {
            Some((single, loss)) => Source {
                kind: need.kind.clone(),
                namespace: single.namespace.map(Into::into),
                name: Some(single.name.into()),
                loss: Some(loss),
            },
            None => Source {
                kind: need.kind.clone(),
                namespace: None,
                name: None,
                loss: Some("plugins that read them fail"),
            },
        };
        if !sources.iter().any(|known| known.kind == source.kind) {
            sources.push(source);
        }
    }
    sources
}

/// What cannot be watched, and is listed for each cycle.
pub fn polled(needs: &Needs) -> Vec<Source> {
    let kinds = [Native::NodeMetrics, Native::PodMetrics].into_iter().filter(|_| needs.measured_usage);
    kinds.map(measured).collect()
}

pub(crate) fn measured(native: Native) -> Source {
    Source::native(native, Some("strategies that use measured usage fail"))
}
