//! From a plan to evictions on a real API server.

use std::time::Duration;

use reseat_rig::{
    generate::Recipe,
    kubelet::{Kubelet, is_serving},
};

use crate::support::*;

#[test]
fn run_evicts_what_plan_printed_and_a_dry_run_writes_nothing() -> Result<()> {
    let plane = ControlPlane::start(Recipe::new(20).objects())?;
    let written = with(
        serde_saphyr::from_slice(&std::fs::read(repo("examples/policy.yaml"))?)?,
        json!({"gracePeriodSeconds": 7}),
    );
    let dry = plane.run_once(&written, "--dry-run")?.ends(0, &[]);
    let plan = Ran::of(&mut plane.reseat("plan --policy policy -o json"))?
        .ends(0, &[])
        .json()?;
    let planned = names(&plan["evictions"]);
    assert!(planned.len() > 20);
    assert_eq!(
        dry.err.matches("Evicted pod in dry run mode").count(),
        planned.len()
    );

    let snapshot = Ran::of(&mut plane.reseat("snapshot --policy policy"))?
        .ends(0, &[])
        .out;
    assert!(!snapshot.contains("secret-") && !snapshot.contains("managedFields"));
    plane.write("cluster", &snapshot)?;
    let from_file =
        Ran::of(&mut plane.reseat("plan --policy policy --snapshot cluster -o json"))?.json()?;
    assert_eq!(
        (names(&from_file["evictions"]), names(&from_file["refused"])),
        (planned.clone(), names(&plan["refused"]))
    );
    assert!(
        plane
            .requests()
            .iter()
            .all(|request| ["get", "list", "watch"].contains(&text(&request["verb"])))
    );

    plane.run_once(&written, "")?.ends(0, &[]);
    assert_eq!(plane.evicted(), planned);
    let first = &plan["evictions"][0];
    let request = plane
        .requests()
        .into_iter()
        .find(|request| request["objectRef"]["subresource"] == "eviction")
        .unwrap()["requestObject"]
        .take();
    assert_eq!(
        request["deleteOptions"]["preconditions"]["uid"],
        format!("Pod-{}-{}", text(&first["namespace"]), text(&first["name"]))
    );
    assert_eq!(request["deleteOptions"]["gracePeriodSeconds"], 7);
    assert_eq!(
        request["metadata"]["annotations"]["requested-by"],
        "sigs.k8s.io/descheduler"
    );
    assert!(
        text(&request["metadata"]["annotations"]["reason"])
            .starts_with(&format!("triggered by tidy/{}: ", text(&first["strategy"])))
    );
    let events = plane.admin.list("/apis/events.k8s.io/v1/events")?;
    let (on_pods, on_workloads): (Vec<_>, Vec<_>) = events
        .iter()
        .filter(|event| event["action"] == "Descheduled")
        .partition(|event| event["regarding"]["kind"] == "Pod");
    let in_series = on_workloads
        .iter()
        .map(|event| event["series"]["count"].as_u64().unwrap_or(1) as usize);
    assert_eq!(
        (on_pods.len(), in_series.sum()),
        (planned.len(), planned.len())
    );
    Ok(())
}

#[test]
fn evicted_pods_are_replaced_and_their_budget_is_never_broken() -> Result<()> {
    let mut plane = ControlPlane::start(shop(0))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    let (counts, seen) = std::sync::mpsc::channel();
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_millis(500), move |pods| {
        _ = counts.send(pods.iter().filter(|pod| is_serving(pod)).count())
    });
    plane.apply(&deployment("web", 4, 100, json!({})).to_string())?;
    plane.kubectl("create pdb web -n shop --selector=app=web --min-available=3")?;
    settled(&plane, 4)?;
    let mut reseat = plane.run_for_good(&policy(&[lifetime(1, json!({}))], json!({})), "")?;
    reseat.wait_for("Evicted pod", 6)?;
    drop(reseat);
    settled(&plane, 4)?;
    assert_eq!(
        seen.try_iter().skip_while(|serving| *serving < 4).min(),
        Some(3)
    );
    Ok(())
}

#[test]
fn limits_hold_across_profiles_and_the_priority_threshold_protects() -> Result<()> {
    let mut cluster = shop(6);
    cluster[3]["spec"]["priority"] = 500.into();
    cluster[5]["status"]["phase"] = "Failed".into();
    for pod in cluster[7..].iter_mut() {
        pod["spec"]["nodeName"] = "n2".into();
    }
    cluster.push(with(
        objects::object("scheduling.k8s.io/v1", "PriorityClass", "", "high"),
        json!({"value": 500}),
    ));
    let plane = ControlPlane::start(cluster)?;
    let limits = json!({"maxNoOfPodsToEvictPerNode": 2, "maxNoOfPodsToEvictTotal": 3});
    let written = |class: &str| {
        policy(
            &[
                profile(
                    "failed",
                    "deschedule",
                    "RemoveFailedPods",
                    json!({}),
                    json!({}),
                ),
                lifetime(60, json!({"priorityThreshold": {"name": class}})),
            ],
            limits.clone(),
        )
    };
    plane
        .run_once(&written("absent"), "")?
        .ends(2, &["no PriorityClass"]);
    plane.run_once(&written("high"), "")?.ends(0, &[]);
    assert_eq!(
        plane.evicted(),
        ["shop/web-02", "shop/web-01", "shop/web-04"]
    );
    Ok(())
}

#[test]
fn a_refused_eviction_frees_its_slot_and_a_timed_out_one_keeps_it() -> Result<()> {
    let plane = ControlPlane::start(shop(6))?;
    let _webhook = eviction_webhook(&plane, |pod| match pod {
        "web-00" => Admission::Deny(403, "not this one"),
        "web-01" => Admission::Deny(429, "not now"),
        "web-03" => Admission::Hang,
        _ => Admission::Allow,
    })?;
    let one =
        evict_old(json!({"maxNoOfPodsToEvictTotal": 1, "evictionFailureEventNotification": true}));
    plane
        .run_once(&one, "")?
        .ends(0, &["its slot is free again", "not this one"]);
    assert_eq!(plane.evicted(), ["shop/web-02"]);
    assert_eq!(
        plane
            .requests()
            .iter()
            .filter(|request| request["objectRef"]["name"] == "web-01")
            .count(),
        1,
        "a 429 is not retried"
    );
    assert!(
        plane
            .kubectl("get events -n shop --field-selector reason=EvictionFailed")?
            .contains("not this one")
    );
    plane
        .run_once(&one, "--eviction-timeout=3s")?
        .ends(0, &["it keeps its slot"]);
    assert_eq!(plane.evicted(), ["shop/web-02"]);
    Ok(())
}

#[test]
fn reseat_spares_its_own_pod_and_its_siblings() -> Result<()> {
    let own = |owner: &str, hash: &str, name: &str| {
        let metadata = json!({"labels": {"pod-template-hash": hash}, "annotations": {"descheduler.alpha.kubernetes.io/evict": "true"}});
        with(
            objects::pod("shop", owner, name, "n1"),
            json!({"metadata": metadata, "spec": {"serviceAccountName": "default"}}),
        )
    };
    let mut cluster = shop(1);
    cluster.extend([
        own("ds-new", "new", "ds-new-a"),
        own("ds-new", "new", "ds-new-b"),
        own("ds-old", "old", "ds-old-a"),
    ]);
    cluster.push(objects::object("v1", "ServiceAccount", "shop", "default"));
    let plane = ControlPlane::start(cluster)?;
    let everything = policy(
        &[lifetime(
            1,
            json!({"evictSystemCriticalPods": true, "evictDaemonSetPods": true}),
        )],
        json!({}),
    );
    plane
        .run_once(&everything, "--dry-run")?
        .ends(0, &["evicted=4"]);
    // Upstream's manifests pass no pod name: there is only the host name, and the token.
    Ran::of(
        plane
            .run_command(&everything, "--dry-run")?
            .env("HOSTNAME", "ds-new-a"),
    )?
    .ends(0, &["evicted=1"]);
    plane.kubectl(
        "create clusterrolebinding own --clusterrole=cluster-admin --serviceaccount=shop:default",
    )?;
    act_as(
        &plane,
        "shop",
        "default",
        "--bound-object-kind=Pod --bound-object-name=ds-new-a",
    )?;
    plane.run_once(&everything, "")?.ends(0, &[]);
    assert_eq!(plane.evicted(), ["shop/web-00"]);
    Ok(())
}

#[test]
fn a_v1alpha1_config_map_gives_the_plan_of_its_v1alpha2_form() -> Result<()> {
    let plane = ControlPlane::start(Recipe::new(20).objects())?;
    let old = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nevictLocalStoragePods: true\nmaxNoOfPodsToEvictPerNode: 2\nstrategies:
  RemoveDuplicates: {enabled: true, params: {nodeFit: true, namespaces: {exclude: [team-0]}}}
  PodLifeTime: {enabled: true, params: {thresholdPriority: 1000, podLifeTime: {maxPodLifeTimeSeconds: 1500000, podStatusPhases: [Running]}}}
  RemoveFailedPods: {enabled: false}";
    plane.write("policy.yaml", old)?;
    plane.kubectl("create configmap old --from-file=policy.yaml")?;
    plane.write("old", &plane.kubectl("get configmap old -o yaml")?)?;
    let age = json!({"maxPodLifeTimeSeconds": 1_500_000, "states": ["Running"]});
    let profiles = [
        profile(
            "strategy-PodLifeTime-profile",
            "deschedule",
            "PodLifeTime",
            age,
            json!({"evictLocalStoragePods": true, "priorityThreshold": {"value": 1000}}),
        ),
        profile(
            "strategy-RemoveDuplicates-profile",
            "balance",
            "RemoveDuplicates",
            json!({"namespaces": {"exclude": ["team-0"]}}),
            json!({"evictLocalStoragePods": true, "nodeFit": true}),
        ),
    ];
    plane.write(
        "new",
        &policy(&profiles, json!({"maxNoOfPodsToEvictPerNode": 2})).to_string(),
    )?;
    let now = jiff::Timestamp::now();
    let plan = |file: &str| {
        Ran::of(&mut plane.reseat(&format!("plan --policy {file} --now {now} -o json")))
    };
    assert_eq!(
        plan("old")?
            .ends(0, &["PriorityThreshold", "even share"])
            .out,
        plan("new")?.out
    );
    Ok(())
}

#[test]
fn an_event_refused_in_a_terminating_namespace_is_no_missing_permission() -> Result<()> {
    static STEP: std::sync::Barrier = std::sync::Barrier::new(2);
    let plane = ControlPlane::start(shop(1))?;
    let _webhook = eviction_webhook(&plane, |_| {
        STEP.wait();
        STEP.wait();
        Admission::Allow
    })?;
    let mut running = plane.spawn(&mut plane.run_command(&evict_old(json!({})), "")?)?;
    STEP.wait();
    plane.admin.delete("/api/v1/namespaces/shop")?;
    // Admission learns of it through a cache of its own.
    wait("the namespace to close", || {
        plane
            .kubectl("create configmap probe -n shop --dry-run=server")
            .is_err()
    })?;
    STEP.wait();
    assert_eq!(running.exit_code()?, Some(0));
    let is_refused_event = |request: &Value| {
        request["objectRef"]["resource"] == "events" && request["responseStatus"]["code"] == 403
    };
    assert!(plane.requests().iter().any(is_refused_event));
    assert_eq!(running.count("may not write events"), 0);
    Ok(())
}
