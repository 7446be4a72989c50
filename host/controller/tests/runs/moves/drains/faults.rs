//! Drains while reseat is refused, killed, stopped or away.

use super::*;

fn is_detachment(call: &Call) -> bool {
    call.body["metadata"]["ownerReferences"].is_array()
}

async fn lone_replica() -> World {
    let world = World::on_one_node(&draining(json!({})), &[deployment("web", 1)]).await;
    world.add_node("n3", 640);
    world
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_webhook_that_is_dead_or_hangs_leaves_the_drain_as_it_would_be() {
    for hangs in [false, true] {
        let world = lone_replica().await;
        drop(world.serve(daemon()).await);
        if hangs {
            (world.server)
                .set_webhook(std::sync::Arc::new(|_, _| Box::pin(std::future::pending())));
        }
        assert_eq!(world.drain("n1").await, Some(if hangs { 3 } else { 0 }));
        assert_eq!(world.at_rest("web"), ["n3"]);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_webhook_that_is_not_called_shows_in_the_metrics() {
    let world = lone_replica().await;
    let instance = world.serve(daemon()).await;
    assert_metric(&instance, "reseat_drains_unprotected 0");
    (world.server).set_webhook(std::sync::Arc::new(|_, _| Box::pin(async { Value::Null })));
    pass(70).await;
    assert_metric(&instance, "reseat_drains_unprotected 1");
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn after_a_death_during_the_surge_only_a_budget_keeps_the_pod() {
    for has_budget in [false, true] {
        let world = lone_replica().await;
        has_budget.then(|| world.put(budget("web", json!({"minAvailable": 1}))));
        let instance = world.serve(daemon()).await;
        world.hold_back("web");
        let drain = world.begin_drain("n1");
        pass(3).await;
        drop(instance);
        pass(5).await;
        world.let_pods_start();
        drain.await.unwrap().unwrap();
        let _next = world.serve(daemon()).await;
        pass(5).await;
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec!["n3".into()], has_budget.into())
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_kill_of_the_leader_at_any_write_leaves_the_workload_whole() {
    for fatal in 0.. {
        let world = World::on_one_node(&draining(json!({})), &[deployment("web", 2)]).await;
        world.add_node("n3", 640);
        world.set_policy(&draining(json!({"drains": {"timeout": null}})));
        let leader = world.serve(elected("first", daemon())).await;
        let _standby = world.serve(elected("second", daemon())).await;
        let (reached, is_reached) = tokio::sync::oneshot::channel();
        let (mut reached, mut writes) = (Some(reached), 0..);
        world.server.script(move |call, _| {
            let is_drainers = call.is_eviction() && call.body["kind"].is_null();
            let counts = call.is_write() && !is_drainers && call.resource != "leases";
            match reached.take_if(|_| counts && writes.next() == Some(fatal)) {
                Some(reached) => reached
                    .send(())
                    .map_or(Action::Serve, |()| Action::ServeAndHang),
                None => Action::Serve,
            }
        });
        let drain = world.begin_drain("n1");
        if tokio::time::timeout(Duration::from_secs(20), is_reached)
            .await
            .is_err()
        {
            assert!(fatal > 15, "only {fatal} writes");
            return;
        }
        drop(leader);
        let seconds = drain.await.unwrap().unwrap();
        pass(40).await;
        assert!(seconds < 60, "write {fatal}: {seconds} s");
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec!["n3".into(); 2], 2),
            "write {fatal}"
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn with_a_lease_a_stop_leaves_the_moves_and_the_webhook_to_the_next_leader() {
    let world = lone_replica().await;
    let mut leader = world.serve(elected("first", daemon())).await;
    let standby = world.serve(elected("second", daemon())).await;
    world.hold_back("web");
    let drain = world.begin_drain("n1");
    pass(3).await;
    let replacement = world.replacement("web");
    // The Service is slow to drop it.
    world.route_webhook_to(&leader);
    leader.stop.cancel();
    pass(3).await;
    world.route_webhook_to(&standby);
    leader.end().await.unwrap();
    assert!(world.is_registered() && !drain.is_finished());
    world.let_pods_start();
    assert!(drain.await.unwrap().unwrap() <= 12);
    pass(5).await;
    assert_eq!(world.at_rest("web"), ["n3"]);
    assert_eq!(
        (world.names("web"), world.least_ready("web")),
        (vec![replacement], 1)
    );
    assert_eq!(world.endings().await, ["drains/Moved"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn without_a_lease_a_stop_leaves_no_move_no_request_and_no_webhook() {
    let (world, mut instance) =
        World::to_drain(&draining(json!({})), &[deployment("web", 2)]).await;
    world.hold_back("web");
    let drain = world.begin_drain("n1");
    pass(3).await;
    drain.abort();
    instance.stop.cancel();
    instance.end().await.unwrap();
    pass(3).await;
    assert_eq!(
        (world.is_registered(), world.at_rest("web")),
        (false, vec!["n1".into(); 2])
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn without_a_leader_a_standby_lets_the_pod_go_once_its_replacement_is_ready() {
    let world = lone_replica().await;
    let leader = world.serve(elected("first", daemon())).await;
    let _standby = world.serve(elected("second", daemon())).await;
    world.hold_back("web");
    let drain = world.begin_drain("n1");
    pass(2).await;
    drop(leader);
    world.let_pods_start();
    assert!(drain.await.unwrap().unwrap() <= 8);
    assert_eq!(world.least_ready("web"), 1);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_refusal_of_any_step_delays_the_drain_by_seconds_at_most() {
    type IsOfStep = fn(&Call) -> bool;
    let steps: [(&str, IsOfStep); 5] = [
        ("request", |call| {
            call.verb == "patch" && call.resource == "pods"
        }),
        ("dry run", |call| {
            call.is_dry_run() && call.resource == "pods/eviction"
        }),
        ("journal", |call| {
            call.is_write() && call.body["data"]["moves.json"].is_string()
        }),
        ("detachment", is_detachment),
        ("eviction", |call| {
            call.is_eviction() && call.body["kind"].is_string()
        }),
    ];
    for ((step, is_it), code) in steps
        .into_iter()
        .flat_map(|step| [(step, 403), (step, 500)])
    {
        let world = lone_replica().await;
        let _instance = world.serve(daemon()).await;
        (world.server).script(move |call, _| {
            if is_it(call) {
                Action::Fail(code)
            } else {
                Action::Serve
            }
        });
        let seconds = world.drain("n1").await.unwrap();
        // Only the cache can tell whether a detachment that was answered with an error took effect.
        let limit = if (step, code) == ("detachment", 500) {
            TIMEOUT + 2
        } else {
            10
        };
        assert!(seconds <= limit, "{code} for the {step}: {seconds} s");
        assert_eq!(world.at_rest("web"), ["n3"], "{code} for the {step}");
        assert_eq!(
            world.least_ready("web"),
            usize::from(step == "eviction"),
            "{code} for the {step}"
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_failure_that_passes_costs_no_replica() {
    for failing in 0..12 {
        let world = lone_replica().await;
        let _instance = world.serve(daemon()).await;
        world.patch("nodes", "n1", cordon(true));
        pass(1).await;
        let mut calls = 0..;
        world.server.script(move |call, _| {
            let is_drainers = call.is_eviction() && call.body["kind"].is_null();
            match call.verb != "watch" && !is_drainers && calls.next() == Some(failing) {
                true => Action::Fail(503),
                false => Action::Serve,
            }
        });
        world.drain("n1").await.unwrap();
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec!["n3".into()], 1),
            "call {failing}"
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_replacement_that_cannot_be_steered_is_surged_all_the_same() {
    let (world, _instance) = World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await;
    world
        .server
        .script(|call, _| match call.resource.starts_with("mutating") {
            true => Action::Fail(403),
            false => Action::Serve,
        });
    assert!(world.drain("n1").await.unwrap() <= 6);
    assert_eq!(
        (world.at_rest("web"), world.least_ready("web")),
        (vec!["n2".into()], 1)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn evictions_are_held_while_a_new_policys_cache_is_listed() {
    let (world, _instance) = World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await;
    (world.server).script(|call, _| {
        if call.is_whole_list() {
            slowly()
        } else {
            Action::Serve
        }
    });
    let named = json!({"priorityThreshold": {"name": "high"}});
    world.set_policy(&renew(
        named,
        json!({"reseat": draining(json!({}))["reseat"]}),
    ));
    pass(2).await;
    assert!(world.drain("n1").await.unwrap() < TIMEOUT);
    assert_eq!(world.least_ready("web"), 1);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_stale_cache_begins_no_hold_and_ends_none() {
    let workloads = [deployment("web", 1), deployment("api", 1)];
    let (world, _instance) = World::to_drain(&draining(json!({})), &workloads).await;
    world.hold_back("web");
    world.patch("nodes", "n1", cordon(true));
    let (web, api) = (world.names("web").remove(0), world.names("api").remove(0));
    assert_eq!(world.try_once(&web).await, 429);
    pass(3).await;
    (world.server).script(|call, _| {
        if call.verb == "watch" {
            Action::Fail(503)
        } else {
            Action::Serve
        }
    });
    world.server.objects().end_watches();
    pass(3).await;
    assert_eq!(
        (world.try_once(&web).await, world.try_once(&api).await),
        (429, 201)
    );
}
