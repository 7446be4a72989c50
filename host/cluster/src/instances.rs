//! Finds the instances of reseat in a cluster, by their workloads and their histories.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use kube::api::ListParams;
use reseat_engine::object::Key;
use serde_json::Value;

use crate::{Api, Failure, installation::Installation, request::Endpoint, state};

/// The labels that the charts and manifests of reseat and of upstream give their workloads.
const USUAL_NAMES: &str = "app.kubernetes.io/name in (reseat,descheduler)";
const WORKLOADS: [(&str, &str, &str); 3] = [
    ("apps/v1", "deployments", "Deployment"),
    ("batch/v1", "cronjobs", "CronJob"),
    ("batch/v1", "jobs", "Job"),
];

/// One descheduler.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The namespace and name of its history's ConfigMap, which may not exist yet.
    pub history: Key,
    /// `None` for one that runs outside the cluster, or has been uninstalled.
    pub installation: Option<Installation>,
}

/// What a search has found.
#[derive(Debug, Default)]
pub struct Instances {
    /// In the order of their histories.
    pub found: Vec<Instance>,
    /// A request that failed, so that more may exist.
    pub failure: Option<Failure>,
}

impl Instances {
    /// Looks at the usual labels everywhere, and at every workload in `likely` namespaces and in those with a history.
    pub async fn search(api: &Api, likely: &[&str]) -> Self {
        let mut search = Self::default();
        let histories = match histories_in(api, None).await {
            Ok(everywhere) => everywhere,
            Err(failure) => {
                search.failure = Some(failure);
                let in_each = join_all(
                    likely
                        .iter()
                        .map(|namespace| histories_in(api, Some(namespace))),
                )
                .await;
                in_each.into_iter().flatten().flatten().collect()
            }
        };
        let namespaces = BTreeSet::from_iter(
            histories
                .iter()
                .map(|key| key.namespace.as_str())
                .chain(likely.iter().copied()),
        );
        let scopes = [None].into_iter().chain(namespaces.into_iter().map(Some));
        let lists =
            scopes.flat_map(|namespace| WORKLOADS.map(|kind| installations(api, kind, namespace)));
        let mut by_history = BTreeMap::from_iter(
            histories
                .iter()
                .map(|key| (key.clone(), None::<Installation>)),
        );
        for listed in join_all(lists).await {
            search.failure = search.failure.or(listed.as_ref().err().cloned());
            for installation in listed.into_iter().flatten() {
                let namespace = installation
                    .value("own-namespace")
                    .unwrap_or(&installation.workload.namespace);
                let history = Key::new(
                    namespace,
                    installation
                        .value("history-name")
                        .unwrap_or(state::DEFAULT_NAME),
                );
                let known = by_history.entry(history).or_default();
                if known.as_ref().is_none_or(|known| known.is_stopped) {
                    *known = Some(installation);
                }
            }
        }
        search.found = by_history
            .into_iter()
            .map(|(history, installation)| Instance {
                history,
                installation,
            })
            .collect();
        search
    }
}

async fn list(api: &Api, endpoint: &Endpoint, labels: Option<&str>) -> Result<Vec<Value>, Failure> {
    let params = ListParams {
        label_selector: labels.map(String::from),
        ..ListParams::default()
    };
    let mut list: Value = api.read(endpoint.list(&params)?).await?;
    Ok(list["items"]
        .as_array_mut()
        .map(std::mem::take)
        .unwrap_or_default())
}

async fn histories_in(api: &Api, namespace: Option<&str>) -> Result<Vec<Key>, Failure> {
    let (label, value) = state::MANAGED_BY;
    let maps = list(
        api,
        &Endpoint::new("v1", "configmaps", namespace),
        Some(&format!("{label}={value}")),
    )
    .await?;
    let histories = maps
        .iter()
        .filter(|map| map["data"].get(state::HISTORY_KEY).is_some());
    Ok(histories
        .filter_map(|map| {
            Some(Key::new(
                map["metadata"]["namespace"].as_str()?,
                map["metadata"]["name"].as_str()?,
            ))
        })
        .collect())
}

async fn installations(
    api: &Api,
    (version, resource, kind): (&str, &str, &str),
    namespace: Option<&str>,
) -> Result<Vec<Installation>, Failure> {
    let labels = if namespace.is_none() {
        Some(USUAL_NAMES)
    } else {
        None
    };
    let objects = list(api, &Endpoint::new(version, resource, namespace), labels).await?;
    let own = objects
        .iter()
        .filter(|object| object["metadata"]["ownerReferences"][0]["kind"] != "CronJob");
    Ok(own
        .filter_map(|object| Installation::of(kind, object))
        .filter(|installation| !installation.is_on("check"))
        .collect())
}
