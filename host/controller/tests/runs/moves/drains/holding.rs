//! Which evictions are held, and what is then done for them.

use super::*;

#[tokio::test(start_paused = true, flavor = "local")]
async fn each_deployment_stays_whole_whatever_its_budget() {
    for (replicas, least) in [
        (1, None),
        (1, Some(1)),
        (3, None),
        (3, Some(2)),
        (3, Some(3)),
    ] {
        let web = [deployment("web", replicas)];
        let (world, instance) = World::to_drain(&draining(json!({})), &web).await;
        if let Some(least) = least {
            world.put(budget("web", json!({"minAvailable": least})));
            pass(3).await;
        }
        let seconds = world.drain("n1").await.unwrap();
        assert!(
            seconds <= 5 * replicas as u64,
            "{replicas} took {seconds} s"
        );
        assert_eq!(world.least_ready("web"), replicas);
        let nodes = world.at_rest("web");
        assert!(
            nodes.len() == replicas && !nodes.contains(&"n1".into()),
            "{nodes:?}"
        );
        assert_eq!(world.endings().await, vec!["drains/Moved"; replicas]);
        assert_eq!(world.server.objects().deleted, [] as [Value; 0]);
        assert_metric(&instance, "reseat_drains_unprotected 0");
        assert_metric(&instance, "reseat_drain_pods_waiting 0");
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_replacement_is_steered_if_the_policy_steers_and_surged_in_any_case() {
    for (steers, node) in [(true, "n3"), (false, "n2")] {
        let policy = draining(json!({"moves": {"steer": steers, "surge": false}}));
        let (world, _instance) = World::to_drain(&policy, &[deployment("web", 1)]).await;
        world.drain("n1").await.unwrap();
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec![node.into()], 1)
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_workload_has_as_many_moves_at_once_as_its_max_surge() {
    for (most, at_once) in [
        (json!(1), 1),
        (json!("25%"), 2),
        (json!(4), 4),
        (json!("100%"), 6),
    ] {
        let web = [surging_by(most, deployment("web", 6))];
        let (world, _instance) = World::to_drain(&draining(json!({})), &web).await;
        world.put(budget("web", json!({"minAvailable": 6})));
        world.hold_back("web");
        pass(3).await;
        let drain = world.begin_drain("n1");
        pass(5).await;
        assert_eq!(world.pods("web").len(), 6 + at_once);
        world.let_pods_start();
        drain.await.unwrap().unwrap();
        pass(10).await;
        assert_eq!(
            (world.at_rest("web").len(), world.least_ready("web")),
            (6, 6)
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn of_several_old_pods_only_as_many_go_as_have_been_replaced() {
    let web = [surging_by(json!(3), deployment("web", 3))];
    let (world, _instance) = World::to_drain(&draining(json!({})), &web).await;
    world.hold_back("web");
    let _drain = world.begin_drain("n1");
    pass(5).await;
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    world.patch("pods", &world.replacement("web"), ready);
    pass(10).await;
    assert_eq!(
        (world.pods_on("n1").len(), world.least_ready("web")),
        (2, 3)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn what_cannot_be_surged_is_let_through_at_once() {
    let opt_out = json!({"metadata": {"annotations": {"reseat.dev/surge": "false"}}});
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let workloads = [
        workload("StatefulSet", "db", 1, 1),
        with(deployment("own", 1), opt_out.clone()),
        with(
            deployment("template", 1),
            json!({"spec": {"template": opt_out}}),
        ),
        with(deployment("recreate", 1), recreate),
        surging_by(json!("0%"), deployment("none", 1)),
        deployment("unready", 1),
    ];
    let (world, instance) = World::to_drain(&draining(json!({})), &workloads).await;
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    world.patch("pods", &world.names("unready")[0], unready);
    world.patch("nodes", "n1", cordon(true));
    pass(1).await;
    assert_eq!(world.drain("n1").await, Some(0));
    assert_metric(
        &instance,
        "reseat_drain_answers_total{answer=\"CannotSurge\"} 5",
    );
    assert_metric(
        &instance,
        "reseat_drain_answers_total{answer=\"NotReady\"} 1",
    );
    assert_eq!(world.endings().await, [] as [&str; 0]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_budget_that_allows_nothing_keeps_the_last_word() {
    let second = with(
        budget("web", json!({"minAvailable": 1})),
        json!({"metadata": {"name": "second"}}),
    );
    let spent = json!({"status": {"disruptionsAllowed": 0}});
    for budgets in [
        vec![with(
            budget("web", json!({"maxUnavailable": 0})),
            spent.clone(),
        )],
        vec![with(budget("web", json!({"minAvailable": "100%"})), spent)],
        vec![budget("web", json!({"minAvailable": 1})), second],
    ] {
        let (world, _instance) =
            World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await;
        for budget in budgets {
            world.put(budget);
        }
        world.patch("nodes", "n1", cordon(true));
        pass(3).await;
        let answer = world.server.evict(&world.names("web")[0], json!({})).await;
        assert_eq!(answer, (429, "the budget is spent".into()));
        pass(10).await;
        assert_eq!(world.at_rest("web"), ["n1"]);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_dry_run_is_allowed_and_moves_nothing() {
    let (world, _instance) = World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await;
    world.put(budget("web", json!({"minAvailable": 0})));
    world.patch("nodes", "n1", cordon(true));
    pass(3).await;
    let options = json!({"dryRun": ["All"]});
    assert_eq!(
        world.server.evict(&world.names("web")[0], options).await.0,
        201
    );
    pass(10).await;
    assert_eq!(world.at_rest("web"), ["n1"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn an_eviction_from_an_open_node_is_held_only_if_the_policy_asks() {
    for (holds_all, code, least) in [(false, 201, 0), (true, 429, 1)] {
        let policy = draining(json!({"drains": {"allEvictions": holds_all}}));
        let (world, _instance) = World::to_drain(&policy, &[deployment("web", 1)]).await;
        let old = world.names("web");
        assert_eq!(world.try_once(&old[0]).await, code);
        pass(15).await;
        assert_eq!(
            (world.at_rest("web").len(), world.least_ready("web")),
            (1, least)
        );
        assert_ne!(world.names("web"), old);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_drainer_that_taints_and_evicts_a_hundred_at_once_is_known_before_the_cache_sees_it() {
    for taint in ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"] {
        let apps = Vec::from_iter((0..4).map(|number| format!("app{number}")));
        let workloads = Vec::from_iter(
            apps.iter()
                .map(|app| surging_by(json!("100%"), deployment(app, 25))),
        );
        let policy = draining(json!({"drains": {"timeout": null}}));
        let (world, _instance) = World::to_drain(&policy, &workloads).await;
        world.server.objects().lag(true);
        world.patch("nodes", "n1", taints(&[taint]));
        let calls = world.server.calls().len();
        let pods = world.pods_on("n1");
        let codes = join_all(pods.iter().map(|pod| world.try_once(pod))).await;
        assert_eq!(codes, [429; 100]);
        let reads = world.server.calls().split_off(calls);
        assert_eq!(
            reads.iter().filter(|call| call.resource == "nodes").count(),
            1
        );
        world.server.objects().lag(false);
        let seconds = world.begin_evicting("n1", 10).await.unwrap().unwrap();
        assert!(seconds <= 30, "{seconds} s");
        assert!(apps.iter().all(|app| world.least_ready(app) == 25));
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn no_pause_window_limit_or_protection_holds_a_drain_back() {
    let mut policy = moving(json!({"maxInFlight": 1}));
    let night = json!({"allow": [{"from": "03:00", "to": "04:00"}]});
    let strict = json!({"drains": {"enabled": true}, "paused": true, "windows": night, "maxEvictionsPerMinute": 1, "namespaces": {"exclude": ["shop"]}});
    policy = with(
        policy,
        json!({"reseat": strict, "maxNoOfPodsToEvictTotal": 0}),
    );
    let protected = json!({"spec": {"template": {"metadata": {"annotations": {PROTECTED: "true", "reseat.dev/paused": "true"}}}}});
    let workloads = ["web", "api", "mail"].map(|app| with(deployment(app, 1), protected.clone()));
    let (world, _instance) = World::to_drain(&policy, &workloads).await;
    assert!(world.drain("n1").await.unwrap() <= 5);
    assert_eq!(
        ["web", "api", "mail"].map(|app| world.least_ready(app)),
        [1; 3]
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_pause_does_not_undo_a_strategys_move_once_a_drain_waits_for_it() {
    let policy = with(
        moving(json!({})),
        json!({"reseat": {"drains": {"enabled": true}}}),
    );
    let world = World::to_move(&policy, &[deployment("web", 1)]).await;
    let _instance = world.halfway(every(3600)).await;
    let drain = world.begin_drain("n1");
    pass(2).await;
    let pause = json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}});
    world.patch("namespaces", "shop", pause);
    pass(5).await;
    let replacement = world.replacement("web");
    world.let_pods_start();
    assert!(drain.await.unwrap().unwrap() <= 12);
    assert_eq!(
        (world.names("web"), world.least_ready("web")),
        (vec![replacement], 1)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_strategy_does_not_evict_a_pod_that_waits_for_its_turn() {
    let evicting = moving(json!({"steer": false, "surge": false, "timeout": null}));
    let policy = with(evicting, json!({"reseat": {"drains": {"enabled": true}}}));
    let world = World::on_one_node(&policy, &[deployment("web", 3)]).await;
    world.add_node("n3", 640);
    let _instance = world.serve(steering(every(2))).await;
    world.hold_back("web");
    let drain = world.begin_drain("n1");
    pass(1).await;
    world.patch("nodes", "n1", taints(&["retiring"]));
    pass(10).await;
    world.let_pods_start();
    drain.await.unwrap().unwrap();
    assert_eq!(world.least_ready("web"), 3);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_pod_gets_the_callers_grace_period_and_not_the_policys() {
    for grace in [json!(7), Value::Null] {
        let policy = with(draining(json!({})), json!({"gracePeriodSeconds": 1}));
        let (world, _instance) = World::to_drain(&policy, &[deployment("web", 1)]).await;
        world.patch("nodes", "n1", cordon(true));
        let options = json!({"gracePeriodSeconds": grace});
        let (code, message) = world.server.evict(&world.names("web")[0], options).await;
        assert!(
            code == 429 && message.contains("starting its replacement first"),
            "{message}"
        );
        pass(10).await;
        let [_, own] = &world.eviction_calls()[..] else {
            panic!("not two evictions")
        };
        assert_eq!(own.body["deleteOptions"]["gracePeriodSeconds"], grace);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn only_the_api_server_and_the_pods_own_annotation_can_ask_for_a_move() {
    let request = json!({"version": 1, "uid": "another", "journal": "kube-system/history-moves", "trigger": "MoveCommand", "since": "2026-01-01T00:00:00Z", "until": "2026-01-01T01:00:00Z"});
    let copied =
        json!({"metadata": {"annotations": {"reseat.dev/move-request": request.to_string()}}});
    let web = [with(
        deployment("web", 1),
        json!({"spec": {"template": copied}}),
    )];
    let (world, instance) =
        World::to_drain(&draining(json!({"drains": {"allEvictions": true}})), &web).await;
    let old = world.names("web");
    let name = old[0].strip_prefix("shop/");
    let review = json!({"request": {"kind": {"kind": "Eviction"}, "namespace": "shop", "name": name, "object": {}}});
    for path in [
        "/",
        "/evictions/",
        "/evictions/00000000000000000000000000000000",
    ] {
        assert_eq!(
            instance.webhooks.review(path, &review).await["response"]["allowed"],
            true
        );
    }
    pass(15).await;
    assert_eq!(world.names("web"), old);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_webhook_is_registered_only_while_a_repeating_run_has_drains() {
    let (world, instance) = World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await;
    assert!(world.is_registered());
    world.hold_back("web");
    world.patch("nodes", "n1", cordon(true));
    assert_eq!(world.try_once(&world.names("web")[0]).await, 429);
    pass(3).await;
    world.set_policy(&draining(json!({"drains": null})));
    pass(10).await;
    assert_eq!(
        (world.is_registered(), world.at_rest("web")),
        (false, vec!["n1".into()])
    );
    drop(instance);
    world.set_policy(&draining(json!({})));
    let calls = world.server.calls().len();
    world.start(steering(once())).await.end().await.unwrap();
    let _dry = world
        .serve(reseat_controller::Config {
            dry_run: true,
            ..daemon()
        })
        .await;
    let calls = world.server.calls().split_off(calls);
    assert!(
        !calls
            .iter()
            .any(|call| call.resource.starts_with("validating"))
    );
}
