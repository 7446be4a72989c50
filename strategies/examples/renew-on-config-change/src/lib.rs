//! Renews pods whose ConfigMap or Secret has changed since they were made.
//!
//! Kubernetes does not say when an object changed, so the store has each one's resource version, and
//! when that was first seen. A change of its labels counts too. The plugin never sees any data.

use std::collections::{BTreeMap, BTreeSet};

use reseat_sdk::{Cluster, Plan, Pods, Result, Setup, Strategy, Trait};
use serde::Deserialize;
use serde_json::Value;

/// Where a pod names one, by kind.
const REFERENCES: [(&str, [&str; 4]); 2] = [
    (
        "ConfigMap",
        [
            "/spec/volumes/*/configMap/name",
            "/spec/volumes/*/projected/sources/*/configMap/name",
            "/spec/containers/*/envFrom/*/configMapRef/name",
            "/spec/containers/*/env/*/valueFrom/configMapKeyRef/name",
        ],
    ),
    (
        "Secret",
        [
            "/spec/volumes/*/secret/secretName",
            "/spec/volumes/*/projected/sources/*/secret/name",
            "/spec/containers/*/envFrom/*/secretRef/name",
            "/spec/containers/*/env/*/valueFrom/secretKeyRef/name",
        ],
    ),
];

#[derive(Deserialize, schemars::JsonSchema)]
struct RenewOnConfigChange {
    /// Only pods with this label are followed. The store has room for some 400 of their objects.
    label: String,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    #[serde(default)]
    resource_version: String,
}

/// For each pod, the objects that it names, as `Kind namespace/name`.
fn references(pods: &Pods) -> Result<Vec<BTreeSet<String>>> {
    let mut all = vec![BTreeSet::new(); pods.len()];
    for (kind, pointers) in REFERENCES {
        for pointer in pointers {
            let found = pods.field::<Vec<Value>>(pointer)?;
            for ((pod, names), own) in pods.iter().zip(found).zip(&mut all) {
                let names = names.iter().flatten().filter_map(Value::as_str);
                own.extend(names.map(|name| format!("{kind} {}/{name}", pod.namespace().name())));
            }
        }
    }
    Ok(all)
}

/// When each of the `wanted` objects was seen to change. A first sight is no change.
fn changes(cluster: &Cluster, wanted: &BTreeSet<&String>) -> Result<BTreeMap<String, i64>> {
    let stored = cluster.stored();
    let (mut seen, mut changes) = (BTreeMap::new(), BTreeMap::new());
    for (kind, _) in REFERENCES {
        for Object { metadata } in cluster.objects("v1", kind)? {
            let key = format!("{kind} {}/{}", metadata.namespace, metadata.name);
            if !wanted.contains(&key) {
                continue;
            }
            let since = match stored.get(&key).and_then(|entry| entry.split_once(' ')) {
                None => 0,
                Some((version, since)) if version == metadata.resource_version => since.parse()?,
                Some(_) => cluster.now(),
            };
            seen.insert(
                key.clone(),
                format!("{} {since}", metadata.resource_version),
            );
            changes.insert(key, since);
        }
    }
    cluster.store(seen);
    Ok(changes)
}

impl Strategy for RenewOnConfigChange {
    const NAME: &str = "RenewOnConfigChange";
    const SUMMARY: &str = "Renews pods whose ConfigMap or Secret has changed";
    const TRAITS: &[Trait] = &[Trait::IgnoresFit];

    fn configure(&self, setup: &mut Setup) {
        setup.need_store();
        for (kind, pointers) in REFERENCES {
            setup.need_objects("v1", kind, &["/metadata/resourceVersion"]);
            for pointer in pointers {
                setup.need_pod_field(pointer);
            }
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        // Not only those in scope: what is known of an object must outlast a moment in which its pods are all planned.
        let labelled = cluster.all_pods().labelled(&self.label);
        let followed = Pods::from_iter(labelled.into_iter().map(|(pod, _)| pod));
        let references = references(&followed)?;
        let changes = changes(cluster, &references.iter().flatten().collect())?;
        let in_scope = BTreeSet::from_iter(cluster.pods().iter().map(|pod| pod.index()));
        for (pod, own) in followed.iter().zip(&references) {
            let created = cluster.now() - pod.age();
            let changed = own.iter().find(|key| changes.get(*key) > Some(&created));
            if let Some(key) = changed.filter(|_| pod.is_live() && in_scope.contains(&pod.index()))
            {
                plan.renew(pod, format!("its {key} has changed"));
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(RenewOnConfigChange);
