//! Whole plans before a real kube-scheduler, which must find a node for every replacement.
//!
//! `RESEAT_ARRIVAL_CLUSTERS` sets how many clusters are tried. The default is 20.

use std::time::Duration;

use reseat_rig::{generate::tight::Tight, kubelet::Kubelet, wait_within};

use crate::support::*;

/// The objects of one cluster, out of a snapshot of all.
fn part_of(snapshot: &Value, cluster: &Tight) -> Vec<Value> {
    let prefix = format!("{}-", cluster.name);
    let belongs = |object: &&Value| {
        let name = text(&object["metadata"]["name"]);
        object["metadata"]["namespace"] == cluster.name
            || name == cluster.name
            || name.starts_with(&prefix)
    };
    items(&snapshot["items"])
        .iter()
        .filter(belongs)
        .cloned()
        .collect()
}

/// The pods that the ReplicaSet controller has made.
fn replacements(plane: &ControlPlane) -> Vec<Value> {
    let mut pods = plane.admin.list("/api/v1/pods").unwrap_or_default();
    pods.retain(|pod| pod["metadata"]["generateName"].is_string());
    pods
}

#[test]
fn no_replacement_stays_pending_when_all_come_after_the_last_eviction() -> Result<()> {
    let clusters: Vec<_> = seeds("RESEAT_ARRIVAL_CLUSTERS", 20)?
        .map(Tight::new)
        .collect();
    let mut plane =
        ControlPlane::start(clusters.iter().flat_map(|cluster| cluster.objects.clone()))?;
    plane.start_scheduler(&json!([]))?;
    let snapshot = Ran::of(&mut plane.reseat("snapshot"))?
        .ends(0, &[])
        .json()?;
    let mut evicted = 0;
    for (index, cluster) in clusters.iter().enumerate() {
        let plan = Scratch::with(&cluster.policy, &part_of(&snapshot, cluster))?
            .plan("")?
            .ends(0, &[])
            .json()?;
        for eviction in items(&plan["evictions"]) {
            let name = text(&eviction["name"]);
            // In every other cluster the evicted pods still terminate when their replacements come.
            let options = json!({"gracePeriodSeconds": if index % 2 == 0 { 0 } else { 30 }});
            plane.admin.create(
                &format!("/api/v1/namespaces/{}/pods/{name}/eviction", cluster.name),
                &json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}),
            )?;
            evicted += 1;
        }
    }
    assert!(evicted >= 2 * clusters.len(), "only {evicted} evictions");
    plane.start_controllers()?;
    wait("the scheduler to try every replacement", || {
        let pods = replacements(&plane);
        pods.len() == evicted
            && pods
                .iter()
                .all(|pod| pod["status"]["conditions"].is_array())
    })?;
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_millis(500), |_| {});
    let mut pending = Vec::new();
    let landed = wait_within(Duration::from_secs(90), "every replacement to land", || {
        let pods = replacements(&plane);
        let unbound = pods.iter().filter(|pod| pod["spec"]["nodeName"].is_null());
        pending = unbound
            .map(|pod| {
                format!(
                    "{}/{}: {}",
                    pod["metadata"]["namespace"],
                    pod["metadata"]["name"],
                    pod["status"]["conditions"][0]["message"]
                )
            })
            .collect();
        (pods.len() == evicted && pending.is_empty()).then_some(())
    });
    println!("{} of {evicted} replacements stay Pending", pending.len());
    assert!(landed.is_ok(), "{pending:#?}");
    Ok(())
}
