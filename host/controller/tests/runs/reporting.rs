//! What a run says of itself: its result, its probe and its metrics.

use crate::harness::*;

fn world(replicas: usize) -> World {
    World::new(&renew(json!({}), json!({})), shop(replicas))
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_single_run_fails_if_it_achieves_nothing_through_a_fault() {
    for (answer, fails) in [
        (Action::Fail(403), true),
        (Action::Fail(500), true),
        (Action::ServeAndHang, true),
        (Action::Fail(429), false),
        (Action::Fail(404), false),
    ] {
        let world = world(3);
        let scripted = answer.clone();
        world.on_eviction(move |_, _| scripted.clone());
        assert_eq!(world.run_once().await.is_err(), fails, "{answer:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_single_run_fails_if_the_server_goes_away_in_mid_cycle() {
    for answer in [Action::Disconnect, Action::Fail(503)] {
        let world = world(3);
        world.server.script(move |_, objects| {
            if objects.evicted.is_empty() {
                Action::Serve
            } else {
                answer.clone()
            }
        });
        assert!(
            world
                .run_once()
                .await
                .is_err_and(|error| error.to_string().contains("ended early"))
        );
        assert_eq!(world.evicted().len(), 1);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_budgets_refusal_is_no_failure_and_is_not_sent_again() {
    let world = World::new(
        &renew(json!({}), json!({})),
        shop(3)
            .into_iter()
            .chain([objects::budget("shop", "web", 3)]),
    );
    world.on_eviction(|_, objects| {
        objects.patch(
            "poddisruptionbudgets",
            "shop/web",
            json!({"status": {"disruptionsAllowed": 0}}),
        );
        Action::Serve
    });
    world.run_once().await.unwrap();
    assert_eq!(
        (world.eviction_calls().len(), world.evicted().len()),
        (1, 0)
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_throttled_request_is_sent_again_after_the_wait() {
    for code in [429, 503] {
        let world = World::new(
            &renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 1})),
            shop(20),
        );
        let mut seen = std::collections::BTreeSet::new();
        world.server.script(move |call, _| {
            if seen.insert((call.verb, call.resource.clone())) {
                Action::Throttle(code, 3)
            } else {
                Action::Serve
            }
        });
        world.run_once().await.unwrap();
        let calls = world.eviction_calls();
        assert_eq!(
            Vec::from_iter(calls.iter().map(|call| &call.name)),
            ["web-0"; 2]
        );
        assert!((calls[1].at - calls[0].at).as_secs() >= 3);
        assert_eq!(world.server.objects().all("events").count(), 2);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_server_that_goes_on_throttling_ends_the_cycle_and_a_retry_is_checked_again() {
    let endless = world(20);
    endless.on_eviction(|_, _| Action::Throttle(429, 1));
    assert!(
        endless
            .run_once()
            .await
            .is_err_and(|error| error.to_string().contains("throttling"))
    );
    assert_eq!(
        Vec::from_iter(endless.eviction_calls().into_iter().map(|call| call.name)),
        ["web-0"; 11]
    );

    let paused = world(1);
    paused.on_eviction(|_, objects| {
        objects.patch(
            "namespaces",
            "shop",
            json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}}),
        );
        Action::Throttle(429, 1)
    });
    paused.run_once().await.unwrap();
    assert_eq!(paused.eviction_calls().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_history_flooded_with_recent_entries_is_cut_down() {
    let world = World::new(
        &renew(json!({}), json!({"reseat": {"maxEvictionsPerMinute": 1}})),
        shop(2),
    );
    let recent = vec![(world.clock.now().as_second() + 86_400, 1); 65_000];
    let history = json!({"version": 1, "moves": [], "holds": [], "recent": recent}).to_string();
    let map = objects::object("v1", "ConfigMap", "kube-system", "history");
    world
        .server
        .objects()
        .put(with(map, json!({"data": {"history.json": history}})));
    world.run_once().await.unwrap();
    assert_eq!(world.evicted(), ["web-0"]);
    assert!(
        world
            .server
            .objects()
            .get("configmaps", "kube-system/history")
            .unwrap()
            .to_string()
            .len()
            < 2000
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_a_loop_that_has_stopped_counts_as_stuck() {
    let world = world(30);
    world.on_eviction(|_, _| Action::Delay(std::time::Duration::from_secs(19)));
    let instance = world.start(every(3600)).await;
    for _ in 0..100 {
        pass(10).await;
        assert!(!instance.health.is_stuck());
    }
    let health = instance.health.clone();
    drop(instance);
    pass(61).await;
    assert!(health.is_stuck());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_series_of_a_node_or_namespace_go_with_it() {
    let mut cluster = shop(1);
    cluster.extend([
        objects::node("brief", "a", 4),
        pod("shop", "api-0", "brief", 1),
        pod("passing", "job-0", "n1", 1),
    ]);
    let world = World::new(&renew(json!({}), json!({})), cluster);
    let instance = world.start(every(3)).await;
    pass(5).await;
    let shows = |label: &str| instance.health.metrics_text().contains(label);
    assert!(shows("node=\"brief\"") && shows("namespace=\"passing\""));
    world.server.objects().remove("nodes", "brief");
    world.server.objects().remove("pods", "passing/job-0");
    pass(5).await;
    assert!(!shows("node=\"brief\"") && !shows("namespace=\"passing\""));
    assert!(shows("namespace=\"shop\",node=\"n1\""));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_nodes_load_is_one_series_however_many_profiles_find_it_and_goes_with_the_node() {
    let profile = |name: &str, high: u32| {
        let args = json!({"thresholds": {"cpu": 10}, "targetThresholds": {"cpu": high}});
        let config = json!([{"name": "LowNodeUtilization", "args": args}]);
        json!({"name": name, "pluginConfig": config, "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}}})
    };
    let profiles = [profile("first", 80), profile("second", 50)];
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": profiles});
    let mut cluster = shop(16);
    cluster.push(objects::node("brief", "a", 4));
    let world = World::new(&policy, cluster);
    let instance = world.start(every(3)).await;
    pass(5).await;
    let series_of = |node: &str| {
        let text = instance.health.metrics_text();
        let lines = text
            .lines()
            .filter_map(|line| line.strip_prefix("descheduler_lownodeutilization_node_"));
        let own = lines.filter(|line| line.contains(node) && !line.contains("resource=\"pods\""));
        Vec::from_iter(
            own.filter(|line| !line.contains("memory"))
                .map(String::from),
        )
    };
    assert_eq!(
        series_of("n1"),
        [
            r#"utilization_value{node="n1",resource="cpu"} 0.25"#,
            r#"utilization_threshold{node="n1",resource="cpu",threshold_type="low"} 0.1"#,
            r#"utilization_threshold{node="n1",resource="cpu",threshold_type="high"} 0.5"#,
            r#"classification{node="n1"} 1"#,
        ]
    );
    assert_eq!(series_of("brief").len(), 4);
    world.server.objects().remove("nodes", "brief");
    pass(5).await;
    assert!(series_of("brief").is_empty());
}
