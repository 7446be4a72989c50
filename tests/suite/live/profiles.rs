//! KubeDescheduler resources, watched in a real cluster by the chart's account.

use std::time::Duration;

use reseat_rig::kubelet::Kubelet;

use crate::support::*;

pub const RESOURCES: &str = "/apis/operator.openshift.io/v1/namespaces/reseat/kubedeschedulers";

pub fn resource(name: &str, spec: Value) -> Value {
    let spec = with(
        json!({"mode": "Automatic", "deschedulingIntervalSeconds": 1, "profiles": ["LifecycleAndUtilization"]}),
        spec,
    );
    json!({"apiVersion": "operator.openshift.io/v1", "kind": "KubeDescheduler", "metadata": {"name": name}, "spec": spec})
}

pub fn watch(plane: &ControlPlane, chart_flags: &str) -> Result<Process> {
    install_chart(
        plane,
        &format!("--set kubeDescheduler.enabled=true {chart_flags}"),
    )?;
    let port = reseat_rig::free_port();
    plane.spawn(&mut plane.reseat(&format!(
        "run --watch-resource --history-name=reseat-history --bind-address=127.0.0.1 --secure-port={port}"
    )))
}

pub fn edit(plane: &ControlPlane, name: &str, spec: Value) -> Result<Value> {
    plane
        .admin
        .patch(&format!("{RESOURCES}/{name}"), &json!({"spec": spec}))
}

/// Waits until the status is of the current spec and has this reason, and returns it.
pub fn status(plane: &ControlPlane, name: &str, reason: &str) -> Result<Value> {
    reseat_rig::wait_within(Duration::from_secs(120), reason, || {
        let mut found = plane.admin.get(&format!("{RESOURCES}/{name}")).ok()?;
        let (status, condition) = (&found["status"], &found["status"]["conditions"][0]);
        let is_degraded =
            condition["type"] == "TargetConfigControllerDegraded" && condition["status"] == "True";
        (status["observedGeneration"] == found["metadata"]["generation"]
            && condition["reason"] == reason
            && is_degraded == (reason != "AsExpected"))
            .then(|| found["status"].take())
    })
}

fn aged(namespace: &str, name: &str, minutes: i64) -> Value {
    let created = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
    with(
        objects::pod(namespace, name, name, "n1"),
        json!({"metadata": {"creationTimestamp": format!("{created:.0}")}}),
    )
}

fn lifetime_of(value: Value) -> Value {
    json!({"profileCustomizations": {"podLifetime": value}})
}

#[test]
fn a_resource_of_any_name_predicts_then_evicts_and_follows_its_edits() -> Result<()> {
    let pods = [
        aged("shop", "old", 90),
        aged("shop", "middle", 30),
        aged("shop", "young", 1),
        aged("openshift-new", "old", 90),
        aged("reseat", "old", 90),
    ];
    let plane = ControlPlane::start(shop(0).into_iter().chain(pods))?;
    let mut reseat = watch(&plane, "")?;
    plane.admin.create(
        RESOURCES,
        &resource(
            "cluster-test",
            with(lifetime_of("50m".into()), json!({"mode": "Predictive"})),
        ),
    )?;
    assert_eq!(
        status(&plane, "cluster-test", "AsExpected")?["lastCycle"]["evicted"],
        1
    );
    assert!(
        metric(
            &mut reseat,
            &["descheduler_pods_evicted_total", "result=\"success\""]
        )? >= 1.0
    );
    assert!(plane.evicted().is_empty());
    let columns = plane.kubectl("get kubedeschedulers -n reseat")?;
    assert!(
        ["MODE", "Predictive", "DEGRADED", "False", "LAST CYCLE"]
            .iter()
            .all(|word| columns.contains(word)),
        "{columns}"
    );

    edit(&plane, "cluster-test", json!({"mode": "Automatic"}))?;
    status(&plane, "cluster-test", "AsExpected")?;
    more_cycles(&mut reseat, 2)?;
    assert_eq!(plane.evicted(), ["shop/old"]);
    edit(&plane, "cluster-test", lifetime_of("20m".into()))?;
    status(&plane, "cluster-test", "AsExpected")?;
    assert_eq!(plane.evicted(), ["shop/old", "shop/middle"]);

    edit(&plane, "cluster-test", lifetime_of(20.into()))?;
    assert!(
        text(&status(&plane, "cluster-test", "InvalidConfiguration")?["conditions"][0]["message"])
            .contains("such as 20s")
    );
    let cycles = reseat.count(CYCLE);
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!(reseat.count(CYCLE), cycles, "the older policy has stopped");
    assert_eq!(reseat.count("may not"), 0, "{}", reseat.log());
    Ok(())
}

#[test]
fn a_packing_scheduler_stops_a_spreading_profile_until_it_is_set_back() -> Result<()> {
    let plane = ControlPlane::start(shop(1))?;
    define_kind(&plane, "config.openshift.io", "Scheduler", "Cluster")?;
    let scheduler = |profile: &str| {
        plane.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "Scheduler", "metadata": {"name": "cluster"}, "spec": {"profile": profile}}).to_string())
    };
    scheduler("LowNodeUtilization")?;
    let _reseat = watch(&plane, "")?;
    plane.admin.create(
        RESOURCES,
        &resource("cluster", lifetime_of("876000h".into())),
    )?;
    status(&plane, "cluster", "AsExpected")?;
    scheduler("HighNodeUtilization")?;
    status(&plane, "cluster", "SchedulerConflict")?;
    edit(&plane, "cluster", lifetime_of("1h".into()))?;
    assert!(
        text(&status(&plane, "cluster", "SchedulerConflict")?["conditions"][0]["message"])
            .contains("HighNodeUtilization puts back")
    );
    assert!(plane.evicted().is_empty());
    scheduler("LowNodeUtilization")?;
    status(&plane, "cluster", "AsExpected")?;
    assert_eq!(plane.evicted(), ["shop/web-00"]);
    Ok(())
}

#[test]
fn reseat_ignores_other_namespaces_and_stands_down_for_the_operator() -> Result<()> {
    let plane = ControlPlane::start(shop(1))?;
    let mut reseat = watch(&plane, "")?;
    plane.admin.create(
        &RESOURCES.replace("/reseat/", "/shop/"),
        &resource("cluster", json!({})),
    )?;
    reseat.wait_for("there is no KubeDescheduler in namespace reseat", 1)?;
    plane.apply(
        &with(
            deployment("descheduler", 1, 100, json!({})),
            json!({"metadata": {"namespace": "reseat"}}),
        )
        .to_string(),
    )?;
    reseat.wait_for("standing down", 1)?;
    plane
        .admin
        .create(RESOURCES, &resource("first", json!({})))?;
    std::thread::sleep(Duration::from_secs(2));
    plane
        .admin
        .create(RESOURCES, &resource("a-later-one", json!({})))?;
    assert!(
        plane.evicted().is_empty()
            && plane.admin.get(&format!("{RESOURCES}/first"))?["status"].is_null()
    );
    plane.kubectl("scale deployment descheduler -n reseat --replicas=0")?;
    status(&plane, "first", "AsExpected")?;
    assert_eq!(plane.evicted(), ["shop/web-00"]);
    assert!(
        text(&status(&plane, "a-later-one", "NotActive")?["conditions"][0]["message"])
            .contains("first")
    );
    Ok(())
}

#[test]
fn three_profiles_move_restricted_deployments_and_the_replacements_are_admitted() -> Result<()> {
    let mut plane = ControlPlane::start(shop(0).into_iter().chain([objects::node("n3", "a", 4)]))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_millis(200), |_| {});
    restricted_namespace(&plane, "shop")?;
    let bound = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": "data", "resources": {"requests": {"storage": "1Gi"}}}});
    let storage = json!({"spec": {"accessModes": ["ReadWriteMany"]}});
    let volume = json!({"spec": {"capacity": {"storage": "1Gi"}, "csi": {"driver": "example.com", "volumeHandle": "data"}}});
    plane.admin.create(
        "/api/v1/persistentvolumes",
        &with(
            with(
                objects::object("v1", "PersistentVolume", "", "data"),
                storage.clone(),
            ),
            volume,
        ),
    )?;
    plane.admin.create(
        "/api/v1/namespaces/shop/persistentvolumeclaims",
        &with(
            with(
                objects::object("v1", "PersistentVolumeClaim", "shop", "data"),
                storage,
            ),
            bound,
        ),
    )?;
    plane.kubectl("cordon n2 n3")?;
    let volumes = json!({"volumes": [{"name": "scratch", "emptyDir": {}}, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let tolerant = with(
        volumes.clone(),
        json!({"tolerations": [{"key": "drain", "operator": "Exists"}]}),
    );
    for (app, replicas, spec) in [
        ("tainted", 1, volumes),
        ("twins", 2, tolerant.clone()),
        ("crashing", 1, tolerant),
    ] {
        plane.apply(&deployment(app, replicas, 100, spec).to_string())?;
    }
    let crashing = settled(&plane, 4)?[0]["metadata"]["name"].clone();
    let restarts = json!({"status": {"containerStatuses": [{"name": "main", "image": "app:1", "imageID": "", "ready": true, "restartCount": 150}]}});
    plane.admin.patch(
        &format!("/api/v1/namespaces/shop/pods/{}/status", text(&crashing)),
        &restarts,
    )?;
    plane.kubectl("uncordon n2 n3")?;
    plane.kubectl("taint node n1 drain:NoSchedule")?;

    let reseat = watch(&plane, "")?;
    let profiles = [
        "AffinityAndTaints",
        "TopologyAndDuplicates",
        "LifecycleAndUtilization",
        "EvictPodsWithPVC",
        "EvictPodsWithLocalStorage",
    ];
    plane.admin.create(
        RESOURCES,
        &resource(
            "cluster",
            json!({"profiles": profiles, "deschedulingIntervalSeconds": 3600}),
        ),
    )?;
    assert_eq!(
        status(&plane, "cluster", "AsExpected")?["lastCycle"]["evicted"],
        3,
        "{}",
        reseat.log()
    );
    for strategy in [
        "RemovePodsViolatingNodeTaints",
        "RemoveDuplicates",
        "RemovePodsHavingTooManyRestarts",
    ] {
        assert_eq!(reseat.count(&format!("strategy=\"{strategy}\"")), 1);
    }
    let pods = settled(&plane, 4)?;
    assert!(pods.iter().all(
        |pod| pod["spec"]["nodeName"] != "n1" || pod["metadata"]["labels"]["app"] != "tainted"
    ));
    assert_ne!(pods[2]["spec"]["nodeName"], pods[3]["spec"]["nodeName"]);
    Ok(())
}
