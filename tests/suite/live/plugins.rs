//! What an external plugin keeps, reads and leaves behind in a real cluster.

use std::fs;

use reseat_rig::proxy::{Proxy, failure};

use crate::support::*;

const HISTORY: &str = "/api/v1/namespaces/kube-system/configmaps/reseat-history";

fn stores(plane: &ControlPlane) -> Value {
    let map = plane.admin.get(HISTORY).unwrap_or_default();
    let json = map["data"]["plugins.json"].as_str().unwrap_or("{}");
    serde_json::from_str::<Value>(json).unwrap_or_default()["stores"].take()
}

fn behind_a_proxy(plane: &ControlPlane) -> Result<Proxy> {
    let proxy = Proxy::start(plane)?;
    let own: Value = serde_json::from_str(&fs::read_to_string(plane.path("kubeconfig"))?)?;
    plane.kubeconfig_as("proxied", &proxy.server.url, &own["users"][0]["user"])?;
    Ok(proxy)
}

#[test]
fn only_an_armed_run_writes_the_store_and_a_snapshot_has_it() -> Result<()> {
    let plane = ControlPlane::start(shop(2))?;
    let remembering = |entry: Value| {
        let grants = json!({"grants": {"store": true, "pastEvictions": true}});
        anyhow::Ok(probe(&component("probe")?, "remember", with(grants, entry)))
    };
    let armed = remembering(json!({"maxEvictions": 1}))?;
    plane.run_once(&armed, "--dry-run")?.ends(0, &["in run 1"]);
    Ran::of(&mut plane.reseat("plan --policy policy"))?.ends(0, &["in run 1"]);
    plane
        .run_once(&remembering(json!({"observe": true}))?, "")?
        .ends(0, &[]);
    assert_eq!(stores(&plane), Value::Null);

    plane.run_once(&armed, "")?.ends(0, &["in run 1"]);
    assert_eq!(stores(&plane), json!({"p/Probe": {"runs": "1"}}));
    plane.run_once(&armed, "")?.ends(0, &[]);
    assert_eq!(
        plane.evicted(),
        ["shop/web-00"],
        "it has seen that eviction"
    );
    assert_eq!(stores(&plane), json!({"p/Probe": {"runs": "2"}}));

    let snapshot = Ran::of(&mut plane.reseat("snapshot --policy policy"))?;
    assert_eq!(
        snapshot.json()?["reseat"]["pluginStores"]["stores"],
        stores(&plane)
    );
    plane.write("cluster", &snapshot.out)?;
    Ran::of(&mut plane.reseat("plan --policy policy --snapshot cluster"))?
        .ends(0, &["web-00 left n1 by Probe"]);

    // Another's change stands, and a later reseat's format is left as it is and not taken for an empty store.
    let put = |json: Value| {
        plane.admin.patch(
            HISTORY,
            &json!({"data": {"plugins.json": json.to_string()}}),
        )
    };
    put(json!({"version": 1, "stores": {"p/Probe": {"runs": "40"}}}))?;
    plane.run_once(&armed, "")?.ends(0, &[]);
    assert_eq!(stores(&plane)["p/Probe"]["runs"], "41");
    put(json!({"version": 2, "stores": "other"}))?;
    plane.run_once(&armed, "")?.ends(
        1,
        &["Probe (profile p): what reseat has stored cannot be used"],
    );
    assert_eq!(stores(&plane), "other");
    Ok(())
}

/// The example's policy beside a built-in, over `web-00`, which mounts a Secret, and two others.
fn with_a_secret() -> Result<(ControlPlane, Value)> {
    let mut cluster = shop(3);
    cluster[3]["metadata"]["labels"]["reload"] = "true".into();
    cluster[3]["spec"]["volumes"] = json!([{"name": "login", "secret": {"secretName": "login"}}]);
    let plane = ControlPlane::start(cluster)?;
    plane.apply(r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": "login", "annotations": {"copy": "hunter2"}}, "stringData": {"password": "hunter2"}}"#)?;
    let example = fs::read_to_string(repo(
        "strategies/examples/renew-on-config-change/policy.yaml",
    ))?;
    let mut written: Value = serde_saphyr::from_str(&example)?;
    written["reseat"]["plugins"][0]["source"] =
        json!(component("examples/renew-on-config-change")?);
    written["reseat"]["maxUnavailable"] = Value::Null;
    let failed = profile(
        "failed",
        "deschedule",
        "RemoveFailedPods",
        json!({}),
        json!({}),
    );
    written["profiles"] = json!([written["profiles"][0], failed]);
    Ok((plane, written))
}

#[test]
fn a_changed_secret_renews_its_pods_through_a_refusal_and_a_kill_and_its_data_stays_unread()
-> Result<()> {
    let (plane, written) = with_a_secret()?;
    let proxy = behind_a_proxy(&plane)?;
    let mut reseat = plane.run_for_good(&written, "--kubeconfig proxied")?;
    reseat.wait_for(CYCLE, 2)?;
    assert!(plane.evicted().is_empty());
    let seen = stores(&plane);
    assert!(seen["default/RenewOnConfigChange"]["Secret shop/login"].is_string());

    // Nothing is evicted while the store cannot be written, and a kill then loses no change.
    proxy.set_rule(|request| request.starts_with("PUT").then(|| failure(500)).flatten());
    let created =
        plane.admin.get("/api/v1/namespaces/shop/pods/web-00")?["metadata"]["creationTimestamp"]
            .take();
    let created: jiff::Timestamp = serde_json::from_value(created)?;
    wait("the pod to be older than the change", || {
        jiff::Timestamp::now().as_second() > created.as_second()
    })?;
    let change = json!({"stringData": {"password": "hunter3"}});
    plane
        .admin
        .patch("/api/v1/namespaces/shop/secrets/login", &change)?;
    reseat.wait_for("injected by the test", 1)?;
    drop(reseat);
    assert_eq!((stores(&plane), plane.evicted().len()), (seen, 0));
    plane
        .run_once(&written, "")?
        .ends(0, &["its Secret shop/login has changed"]);
    assert_eq!(plane.evicted(), ["shop/web-00"]);

    let snapshot =
        Ran::of(&mut plane.reseat("snapshot --policy policy"))?.ends(0, &[r#""kind":"Secret""#]);
    assert!(!snapshot.out.contains("hunter") && !snapshot.out.contains("aHVudGVy"));
    Ok(())
}

#[test]
fn a_broken_watch_stops_only_the_plugin_that_reads_it() -> Result<()> {
    let (plane, written) = with_a_secret()?;
    let proxy = behind_a_proxy(&plane)?;
    proxy.set_rule(|request| request.contains("/secrets").then(|| failure(500)).flatten());
    let status = json!({"status": {"phase": "Failed"}});
    plane
        .admin
        .patch("/api/v1/namespaces/shop/pods/web-02/status", &status)?;
    let mut reseat = plane.run_for_good(&written, "--kubeconfig proxied")?;
    reseat.wait_for("the cache of Secret objects is not current", 1)?;
    wait("the other strategy's eviction", || {
        plane.evicted() == ["shop/web-02"]
    })?;
    assert_eq!(stores(&plane), Value::Null);
    Ran::of(&mut plane.reseat("plan --policy policy --kubeconfig proxied"))?.ends(
        1,
        &["RenewOnConfigChange (profile default): cannot list Secret objects"],
    );

    proxy.set_rule(|_| None);
    wait("the plugin to run again", || stores(&plane).is_object())
}

#[test]
fn the_snapshot_of_a_failed_cycle_is_that_of_its_plan() -> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    let proxy = behind_a_proxy(&plane)?;
    let mut written = probe(&component("probe")?, "crash", json!({}));
    written["profiles"] = json!([written["profiles"][0], lifetime(86_400, json!({}))]);
    // The other strategy's evictions come first.
    let mut evictions = 0;
    proxy.set_rule(move |request| {
        evictions += usize::from(request.contains("/eviction"));
        let is_early = evictions == 0 && request.contains("/pods?") && request.contains("Exact");
        is_early.then(|| failure(500)).flatten()
    });
    let flags = "--kubeconfig proxied --keep-failed-cycle failed.json";
    plane
        .run_once(&written, flags)?
        .ends(1, &["--snapshot failed.json"]);
    assert!(plane.evicted().contains(&"shop/web-00".into()));

    let replayed =
        Ran::of(&mut plane.reseat("plan --policy policy --snapshot failed.json -o json"))?;
    let replayed = replayed.ends(1, &["boom", "at probe::explode"]).json()?;
    assert_eq!(
        names(&replayed["evictions"]),
        ["shop/web-00", "shop/web-01", "shop/web-02"]
    );
    Ok(())
}

#[test]
fn a_snapshot_says_if_its_usage_is_only_for_an_observed_strategy() -> Result<()> {
    let plane = ControlPlane::start(shop(1))?;
    for observe in [true, false] {
        let relief = profile("p", "balance", "RelieveHotNodes", json!({}), json!({}));
        let top = json!({"reseat": {"plugins": [{"name": "RelieveHotNodes", "observe": observe}]}});
        plane.write("policy", &policy(&[relief], top).to_string())?;
        let snapshot = Ran::of(&mut plane.reseat("snapshot --policy policy"))?.json()?;
        assert_eq!(snapshot["reseat"]["isUsageForObserving"] == true, observe);
    }
    Ok(())
}
