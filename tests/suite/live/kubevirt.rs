//! The KubeVirt profile. Its resources and a webhook play KubeVirt's part; Prometheus is real.

use reseat_rig::server::{Server, reply};

use super::profiles::{RESOURCES, edit, resource, status, watch};
use crate::support::*;

#[test]
fn load_from_prometheus_sets_soft_taints_and_starts_migrations_within_the_limits() -> Result<()> {
    let mut cluster = shop(6);
    cluster.splice(
        3..3,
        ["n3", "silent"].map(|name| objects::node(name, "a", 4)),
    );
    for object in &mut cluster[1..] {
        let annotations = json!({"kubevirt.io/domain": object["metadata"]["name"], "descheduler.alpha.kubernetes.io/request-evict-only": ""});
        *object = with(
            object.take(),
            json!({"metadata": {"labels": {"kubevirt.io/schedulable": "true"}, "annotations": annotations}}),
        );
    }
    let foreign = json!({"key": "foreign", "effect": "PreferNoSchedule"});
    cluster[1]["spec"]["taints"] = json!([foreign]);
    let plane = ControlPlane::start(cluster)?;
    for kind in ["VirtualMachineInstance", "VirtualMachineInstanceMigration"] {
        define_kind(&plane, "kubevirt.io", kind, "Namespaced")?;
    }
    let now = jiff::Timestamp::now();
    for (name, state) in [
        ("web-00", json!({"startTimestamp": now})),
        (
            "web-01",
            json!({"startTimestamp": now, "endTimestamp": now}),
        ),
    ] {
        let machine = with(
            objects::object("kubevirt.io/v1", "VirtualMachineInstance", "shop", name),
            json!({"status": {"migrationState": state}}),
        );
        plane.admin.create(
            "/apis/kubevirt.io/v1/namespaces/shop/virtualmachineinstances",
            &machine,
        )?;
    }
    let _webhook = eviction_webhook(&plane, |_| {
        Admission::Deny(429, "Eviction triggered evacuation of VMI")
    })?;
    let exporter = Server::start(None, |_| async {
        let mut metrics = reply(
            200,
            "load{instance=\"n1\"} 0.9\nload{instance=\"n2\"} 0.1\nload{instance=\"n3\"} 0.55\n",
        );
        metrics.headers_mut().insert(
            "content-type",
            http::HeaderValue::from_static("text/plain; version=0.0.4"),
        );
        metrics
    })?;
    let (_prometheus, url) = prometheus(&plane, &exporter.url)?;

    let mut reseat = watch(&plane, "--set kubeDescheduler.kubeVirt=true")?;
    let spec = json!({
        "profiles": ["KubeVirtRelieveAndMigrate"],
        "profileCustomizations": {"devActualUtilizationProfile": "query:load"},
        "unsupportedConfigOverrides": {"reseat": {"prometheus": {"url": url}}},
    });
    plane.admin.create(RESOURCES, &resource("cluster", spec))?;
    reseat.wait_for(CYCLE, 3)?;
    let asked = || {
        Vec::from_iter(
            plane
                .requests()
                .iter()
                .filter(|request| request["objectRef"]["subresource"] == "eviction")
                .map(|request| request["objectRef"]["name"].clone()),
        )
    };
    assert_eq!(
        asked(),
        ["web-02", "web-03"],
        "two pending migrations fill the node's limit:\n{}",
        reseat.log()
    );
    assert!(
        reseat
            .log()
            .contains("left out 1 of 4 nodes that have no sample, such as silent")
    );
    for reason in ["migration_in_progress", "cooldown"] {
        assert!(
            metric(
                &mut reseat,
                &["descheduler_kubevirt_eviction_blocks_total", reason]
            )? >= 1.0
        );
    }
    assert_eq!(
        metric(
            &mut reseat,
            &["descheduler_pods_evicted_total", "background"]
        )?,
        2.0
    );
    let taints = |node: &str| {
        let node = plane
            .admin
            .get(&format!("/api/v1/nodes/{node}"))
            .unwrap_or_default();
        Vec::from_iter(
            items(&node["spec"]["taints"])
                .iter()
                .filter_map(|taint| text(&taint["key"]).rsplit('/').next()),
        )
        .join(" ")
    };
    assert_eq!(
        ["n1", "n2", "n3", "silent"].map(taints),
        ["foreign appropriate overutilized", "", "appropriate", ""]
    );

    plane.admin.delete("/api/v1/namespaces/shop/pods/web-02")?;
    wait("the next migration", || asked().len() == 3)?;
    assert_eq!(
        metric(&mut reseat, &["descheduler_pods_evicted_total", "success"])?,
        1.0
    );
    edit(
        &plane,
        "cluster",
        json!({"profileCustomizations": {"devActualUtilizationProfile": "query:load{"}}),
    )?;
    assert!(
        text(&status(&plane, "cluster", "PluginFailed")?["conditions"][0]["message"])
            .contains("parse error")
    );
    assert_eq!(taints("n3"), "appropriate");
    edit(
        &plane,
        "cluster",
        json!({"profiles": ["TopologyAndDuplicates"], "profileCustomizations": null}),
    )?;
    status(&plane, "cluster", "AsExpected")?;
    assert_eq!(["n1", "n3"].map(taints), ["foreign", ""]);
    Ok(())
}

#[test]
fn a_filter_whose_kind_is_not_served_stops_its_profile() -> Result<()> {
    let mut cluster = shop(3);
    for pod in cluster.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["metadata"]["annotations"] = json!({"kubevirt.io/domain": pod["metadata"]["name"]});
    }
    let plane = ControlPlane::start(cluster)?;
    let mut filtered = lifetime(86_400, json!({}));
    filtered["pluginConfig"][0] = json!({"name": "KubevirtMigrationAware"});
    filtered["plugins"]["filter"] = json!({"enabled": ["KubevirtMigrationAware"]});
    plane
        .run_once(&policy(&[filtered], json!({})), "")?
        .ends(1, &["the cluster does not serve kubevirt.io/v1"]);
    assert!(plane.evicted().is_empty());
    Ok(())
}
