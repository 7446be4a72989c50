//! A Deployment, CronJob or Job that runs a descheduler, and what its manifest says of it.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::{policy::operator::API_VERSION, workload::Workload};
use serde_json::Value;

use crate::{Api, request::Endpoint};

/// The workload of one instance.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Its namespace, kind and name.
    pub workload: Workload,
    /// Whether it is scaled to zero, or suspended.
    pub is_stopped: bool,
    pod: Value,
    container: Value,
}

/// A policy, with the files beside it.
pub struct PolicyFiles {
    /// Where it was found, such as `ConfigMap reseat/reseat`.
    pub origin: String,
    /// The policy's, among the files.
    pub path: PathBuf,
    /// By relative paths that lead only down.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Installation {
    /// `None` unless one of its containers is given a descheduler's policy.
    pub(crate) fn of(kind: &str, object: &Value) -> Option<Self> {
        let spec = &object["spec"];
        let pod = &spec.pointer("/jobTemplate/spec").unwrap_or(spec)["template"]["spec"];
        let metadata = &object["metadata"];
        let mut candidates = items(&pod["containers"]).map(|container| Self {
            workload: Workload {
                namespace: text(&metadata["namespace"]).into(),
                kind: kind.into(),
                name: text(&metadata["name"]).into(),
            },
            is_stopped: spec["replicas"] == 0 || spec["suspend"] == true,
            pod: pod.clone(),
            container: container.clone(),
        });
        // kube-scheduler once had a flag of the same name.
        candidates.find(|candidate| {
            let names_itself = candidate
                .words()
                .chain([text(&candidate.container["image"])])
                .any(|word| word.contains("reseat") || word.contains("descheduler"));
            names_itself && (candidate.policy_path().is_some() || candidate.is_on("watch-resource"))
        })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        items(&self.container["command"])
            .chain(items(&self.container["args"]))
            .map(text)
    }

    /// Each value of a flag, given as `--name=value` or `--name value`.
    pub fn values(&self, name: &str) -> Vec<&str> {
        let words = Vec::from_iter(self.words());
        let values = words.iter().enumerate().filter_map(|(at, word)| {
            match word.strip_prefix("--")?.strip_prefix(name)? {
                "" => words.get(at + 1).copied(),
                rest => rest.strip_prefix('='),
            }
        });
        values.collect()
    }

    /// The last of those.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    /// Whether a switch is on.
    pub fn is_on(&self, name: &str) -> bool {
        let settings = self
            .words()
            .filter_map(|word| word.strip_prefix("--")?.strip_prefix(name));
        matches!(settings.last(), Some("" | "=true"))
    }

    /// The name of the account that it runs as.
    pub fn service_account(&self) -> &str {
        self.pod["serviceAccountName"].as_str().unwrap_or("default")
    }

    fn policy_path(&self) -> Option<&Path> {
        self.value("policy-config-file")
            .or(self.value("policy"))
            .map(Path::new)
    }

    /// The policy as the instance would load it now.
    pub async fn policy(&self, api: &Api) -> Result<PolicyFiles> {
        let Some(path) = self.policy_path() else {
            return self.resource(api).await;
        };
        let path = Path::new(text(&self.container["workingDir"])).join(path);
        let mounts = items(&self.container["volumeMounts"])
            .filter_map(|mount| Some((mount, path.strip_prefix(text(&mount["mountPath"])).ok()?)));
        let (mount, below) = mounts
            .min_by_key(|(_, below)| below.as_os_str().len())
            .with_context(|| format!("{} is in no volume", path.display()))?;
        let wanted = PathBuf::from_iter(Path::new(text(&mount["subPath"])).iter().chain(below));
        let volume = items(&self.pod["volumes"])
            .find(|volume| volume["name"] == mount["name"])
            .unwrap_or(&Value::Null);
        let sources = items(&volume["projected"]["sources"])
            .chain([volume])
            .filter_map(|source| source.get("configMap"));
        let mut files = BTreeMap::new();
        let mut origin = None;
        for source in sources {
            let found = self.files_of(api, source).await?;
            if found.contains_key(&wanted) {
                origin = Some(format!(
                    "ConfigMap {}/{}",
                    self.workload.namespace,
                    text(&source["name"])
                ));
            }
            files.extend(found);
        }
        let origin = origin.with_context(|| format!("{} is in no ConfigMap", path.display()))?;
        Ok(PolicyFiles {
            origin,
            path: wanted,
            files,
        })
    }

    /// The files that one ConfigMap gives a volume.
    async fn files_of(&self, api: &Api, source: &Value) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let name = text(&source["name"]);
        let maps = Endpoint::new("v1", "configmaps", Some(&self.workload.namespace));
        let map: ConfigMap = api
            .read(maps.get(name)?)
            .await
            .with_context(|| format!("cannot read ConfigMap {name}"))?;
        let texts = map
            .data
            .into_iter()
            .flatten()
            .map(|(key, text)| (key, text.into_bytes()));
        let binaries = map
            .binary_data
            .into_iter()
            .flatten()
            .map(|(key, bytes)| (key, bytes.0));
        let files = texts.chain(binaries).filter_map(|(key, bytes)| {
            let path = match source.get("items") {
                Some(listed) => Path::new(text(
                    &items(listed).find(|item| item["key"] == key)?["path"],
                )),
                None => Path::new(&key),
            };
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
                .then(|| (path.to_owned(), bytes))
        });
        Ok(files.collect())
    }

    /// The oldest KubeDescheduler, which is the active one.
    async fn resource(&self, api: &Api) -> Result<PolicyFiles> {
        let namespace = self
            .value("resource-namespace")
            .unwrap_or(&self.workload.namespace);
        let resources = Endpoint::new(API_VERSION, "kubedeschedulers", Some(namespace));
        let list: Value = api
            .read(resources.list(&Default::default())?)
            .await
            .context("cannot list KubeDeschedulers")?;
        let Some(active) = items(&list["items"])
            .min_by_key(|resource| text(&resource["metadata"]["creationTimestamp"]))
        else {
            bail!("there is no KubeDescheduler in namespace {namespace}");
        };
        Ok(PolicyFiles::of_document(
            format!(
                "KubeDescheduler {namespace}/{}",
                text(&active["metadata"]["name"])
            ),
            active,
        ))
    }
}

impl PolicyFiles {
    /// A policy with nothing beside it.
    pub fn of_document(origin: String, document: &Value) -> Self {
        let path = PathBuf::from("policy.json");
        Self {
            origin,
            files: [(path.clone(), document.to_string().into_bytes())].into(),
            path,
        }
    }
}
