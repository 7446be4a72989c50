//! The webhook stands in the way of no pod but the replacements, and not of those for long.

use super::*;

fn database() -> Value {
    workload("StatefulSet", "db", 1, 1)
}

fn is_called_for(world: &World, app: &str) -> bool {
    let owned = world
        .pods(app)
        .into_iter()
        .find(|pod| !is_detached(pod))
        .unwrap();
    world.server.objects().calls_webhook_for("pods", &owned)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_is_called_only_for_the_owners_that_move_and_only_once_it_answers() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 2)]).await;
    world.deploy(&[deployment("bystander", 1)]).await;
    let _instance = world.halfway(every(3600)).await;
    assert!(is_called_for(&world, "web") && !is_called_for(&world, "bystander"));
    world.let_pods_start();
    pass(15).await;
    assert!(!is_called_for(&world, "web"));

    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let mut unreachable = world.start(steering(once())).await;
    world
        .server
        .set_webhook(std::sync::Arc::new(|_, _| Box::pin(async { Value::Null })));
    for _ in 0..25 {
        pass(1).await;
        assert!(!is_called_for(&world, "web"));
    }
    assert!(
        unreachable
            .end()
            .await
            .is_err_and(|error| error.to_string().contains("does not call the webhook"))
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn where_gates_are_forbidden_no_pod_goes_or_else_its_replacement_comes_ungated() {
    for (may_try, node) in [(true, "n1"), (false, "n2")] {
        let world = World::to_move(&moving(json!({})), &[database()]).await;
        world.server.objects().quirks.forbids_gates = true;
        world.server.script(move |call, _| {
            if (call.verb, &*call.resource) == ("create", "pods") && !may_try {
                Action::Fail(403)
            } else {
                Action::Serve
            }
        });
        let ended = world.start(steering(once())).await.end().await;
        assert_eq!(
            ended.is_err_and(|error| error.to_string().contains("scheduling gate is refused")),
            may_try
        );
        assert_eq!(world.at_rest("db"), [node]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_that_gates_a_pod_releases_it_if_the_leader_has_died() {
    let world = World::to_move(&moving(json!({})), &[database()]).await;
    world.server.objects().quirks.lingering.insert("db".into());
    let leader = world.start(steering(elected("leader", every(3600)))).await;
    pass(3).await;
    let _standby = world.start(steering(elected("standby", every(3600)))).await;
    pass(1).await;
    drop(leader);
    world.server.objects().quirks.lingering.clear();
    pass(8).await;
    let objects = world.server.objects();
    assert_eq!(
        objects.get("leases", "kube-system/lock").unwrap()["spec"]["holderIdentity"],
        "leader"
    );
    assert_eq!(
        objects.get("pods", "shop/db-0").unwrap()["spec"]["nodeName"],
        "n3"
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_process_that_could_not_see_the_pod_does_not_gate_it() {
    let world = World::to_move(&moving(json!({})), &[database()]).await;
    world.server.objects().quirks.lingering.insert("db".into());
    let _instance = world.start(steering(every(3600))).await;
    pass(3).await;
    world.server.script(|call, _| {
        if call.resource == "pods" {
            Action::Fail(500)
        } else {
            Action::Serve
        }
    });
    world.server.objects().end_watches();
    pass(1).await;
    world.server.objects().quirks.lingering.clear();
    pass(5).await;
    assert_eq!(world.pods("db")[0]["spec"]["nodeName"], "n2");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_failed_removal_is_tried_again() {
    for is_stopping in [false, true] {
        let world = World::running(&moving(json!({})), 1);
        let instance = world.start(steering(every(3600))).await;
        pass(2).await;
        let configurations = || {
            world
                .server
                .objects()
                .all("mutatingwebhookconfigurations")
                .count()
        };
        assert_eq!(configurations(), 1);
        let mut failures = 0..2;
        world.server.script(move |call, _| {
            if call.verb == "delete" && failures.next().is_some() {
                Action::Fail(500)
            } else {
                Action::Serve
            }
        });
        if is_stopping {
            instance.stop.cancel();
        } else {
            world.set_policy(&moving(json!({"steer": false})));
        }
        pass(5).await;
        assert_eq!(configurations(), 0);
    }
}
