//! The old pod goes when its replacement really serves, and nothing else holds a move up.

use std::time::Duration;

use reseat_controller::RunError;

use super::*;

fn unready() -> Value {
    json!({"status": {"conditions": []}})
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_replica_lands_where_planned_and_the_workload_is_never_short() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 3)]).await;
    world.let_pods_start();
    world.start(steering(once())).await.end().await.unwrap();
    assert_eq!(
        (world.at_rest("web"), world.least_ready("web")),
        (vec!["n3".to_owned(); 3], 3)
    );
    assert_eq!(
        world
            .server
            .objects()
            .all("mutatingwebhookconfigurations")
            .count(),
        0
    );
    world.start(steering(once())).await.end().await.unwrap();
    assert_eq!(world.outcomes().await, ["Helped/Moved"; 3]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_eviction_holds_no_other_move_up() {
    let world = World::to_move(
        &moving(json!({})),
        &[deployment("api", 1), deployment("web", 1)],
    )
    .await;
    world.on_eviction(|_, _| Action::Delay(Duration::from_secs(15)));
    let _instance = world.halfway(once()).await;
    world.let_pods_start();
    pass(3).await;
    assert_eq!(world.eviction_calls().len(), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_old_pod_stays_if_a_lagging_watch_hides_that_its_replacement_has_failed() {
    for (resource, change) in [
        ("pods", unready()),
        ("nodes", taints(&["ToBeDeletedByClusterAutoscaler"])),
    ] {
        let slow = with(
            deployment("web", 1),
            json!({"spec": {"minReadySeconds": 10}}),
        );
        let world = World::to_move(&moving(json!({})), &[slow]).await;
        let _instance = world.halfway(once()).await;
        world.let_pods_start();
        pass(3).await;
        world.server.objects().lag(true);
        let key = if resource == "pods" {
            world.replacement("web")
        } else {
            "n3".into()
        };
        world.patch(resource, &key, change);
        pass(15).await;
        assert_eq!(world.evicted(), [""; 0], "{resource}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn after_a_freeze_nothing_is_evicted_until_the_watches_have_caught_up() {
    let world = World::new(&renew(json!({}), json!({})), shop(2));
    world.on_eviction(|_, _| slowly());
    let mut instance = world.start(once()).await;
    pass(1).await;
    world.server.objects().lag(true);
    world.patch(
        "namespaces",
        "shop",
        json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}}),
    );
    tokio::time::advance(Duration::from_secs(10)).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    world.server.objects().lag(false);
    instance.end().await.unwrap();
    assert_eq!(world.eviction_calls().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_autoscaler_that_counts_the_old_pod_is_not_waited_for() {
    let slow = with(
        deployment("web", 2),
        json!({"spec": {"minReadySeconds": 20}}),
    );
    let policy = with(moving(json!({})), json!({"maxNoOfPodsToEvictTotal": 1}));
    let world = World::to_move(&policy, &[slow]).await;
    let autoscaler = objects::object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "web");
    world
        .server
        .objects()
        .put(with(autoscaler, json!({"spec": {"maxReplicas": 30}})));
    let _instance = world.halfway(once()).await;
    world.let_pods_start();
    pass(23).await;
    assert_eq!((world.evicted().len(), world.least_ready("web")), (1, 2));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_move_outlasts_an_edit_of_the_policy() {
    for config in [once(), every(3600)] {
        let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
        let _instance = world.halfway(config).await;
        world.set_policy(&moving(json!({"maxInFlight": 7})));
        pass(2).await;
        world.let_pods_start();
        pass(5).await;
        assert_eq!(world.at_rest("web"), ["n3"]);
        assert_eq!(world.stored().await.history.backoffs, []);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_step_waits_for_an_event() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 3)]).await;
    world.server.script(|call, _| {
        if call.resource == "events" {
            Action::ServeAndHang
        } else {
            Action::Serve
        }
    });
    world.let_pods_start();
    let _instance = world.start(steering(once())).await;
    pass(15).await;
    assert_eq!(world.at_rest("web"), ["n3"; 3]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pod_that_admission_will_not_have_changed_stops_no_other() {
    let world = World::to_move(
        &moving(json!({})),
        &[deployment("api", 1), deployment("web", 1)],
    )
    .await;
    world.server.script(|call, _| {
        if call.verb == "patch" && call.name.starts_with("api") {
            Action::Fail(403)
        } else {
            Action::Serve
        }
    });
    world.let_pods_start();
    world.start(steering(once())).await.end().await.unwrap();
    assert_eq!(
        [world.at_rest("api"), world.at_rest("web")],
        [["n1"], ["n3"]]
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_slow_move_holds_no_cycle_up_and_more_cycles_mean_no_more_moves() {
    let policy = with(moving(json!({})), json!({"maxNoOfPodsToEvictTotal": 1}));
    let world = World::to_move(&policy, &[deployment("api", 1), deployment("web", 1)]).await;
    let instance = world.halfway(every(2)).await;
    pass(20).await;
    let metrics = instance.health.metrics_text();
    let cycles = metrics
        .lines()
        .find_map(|line| line.strip_prefix("descheduler_loop_duration_seconds_count "));
    assert!(cycles.unwrap().parse::<u32>().unwrap() >= 10, "{cycles:?}");
    assert_eq!(
        world.pods("").iter().filter(|pod| is_detached(pod)).count(),
        1
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_second_process_that_stops_leaves_the_first_ones_move_alone() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let mut first = world.halfway(once()).await;
    let mut second = world.halfway(once()).await;
    second.stop.cancel();
    second.end().await.unwrap();
    world.let_pods_start();
    first.end().await.unwrap();
    assert_eq!(world.at_rest("web"), ["n3"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_kill_at_any_write_costs_no_ready_pod_and_the_next_process_finishes() {
    for fatal in 0..14 {
        let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
        world.let_pods_start();
        world.run_and_kill_at_write(steering(once()), fatal).await;
        for _ in 0..2 {
            world.start(steering(once())).await.end().await.unwrap();
        }
        assert_ne!(world.at_rest("web"), ["n1"], "killed at write {fatal}");
        assert_eq!(
            (world.least_ready("web"), world.evicted().len()),
            (1, 1),
            "killed at write {fatal}"
        );
        assert_eq!(world.outcomes().await.len(), 1, "killed at write {fatal}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn if_the_reconciler_dies_the_probe_fails_and_the_lease_is_given_up() {
    let world = World::new(&renew(json!({}), json!({})), shop(1));
    // The scripted server runs in its caller's task.
    world.on_eviction(|_, _| panic!("a bug"));
    let mut instance = world.start(elected("only", every(3))).await;
    assert!(matches!(
        instance.end().await,
        Err(RunError::ReconcilerDied)
    ));
    assert!(instance.health.is_stuck());
    let objects = world.server.objects();
    assert_eq!(
        text(&objects.get("leases", "kube-system/lock").unwrap()["spec"]["holderIdentity"]),
        ""
    );
}
