//! An undo removes only the replacement, and leaves nothing behind.

use super::*;

fn pause(world: &World) {
    world.patch(
        "namespaces",
        "shop",
        json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}}),
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pods_that_gain_a_protection_stay_even_if_a_webhook_keeps_the_replacement_from_eviction() {
    for answer in [Action::Serve, Action::Fail(403)] {
        let world = World::to_move(&moving(json!({})), &[deployment("web", 3)]).await;
        let before = world.names("web");
        let mut instance = world.halfway(once()).await;
        for pod in &before {
            world.patch(
                "pods",
                pod,
                json!({"metadata": {"annotations": {PROTECTED: "true"}}}),
            );
        }
        world.on_eviction(move |_, _| answer.clone());
        world.let_pods_start();
        instance.end().await.unwrap();
        pass(1).await;
        assert_eq!(world.at_rest("web"), ["n1"; 3]);
        assert_eq!((world.names("web"), world.least_ready("web")), (before, 3));
        assert_eq!(world.outcomes().await, ["Undone/Refused"]);
        assert!(
            world
                .server
                .objects()
                .all("events")
                .any(|event| event["reason"] == "EvictionLoop")
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn both_pods_stay_until_the_budget_can_spare_one() {
    let slow = with(
        deployment("web", 1),
        json!({"spec": {"minReadySeconds": 60}}),
    );
    let world = World::to_move(&moving(json!({})), &[slow]).await;
    let before = world.names("web");
    let _instance = world.halfway(every(3600)).await;
    world.let_pods_start();
    let budget = objects::object("policy/v1", "PodDisruptionBudget", "shop", "web");
    world.server.objects().put(with(
        budget,
        json!({"spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}}),
    ));
    pass(3).await;
    pause(&world);
    pass(300).await;
    assert_eq!(world.server.objects().ready("web"), 2);
    world.patch(
        "poddisruptionbudgets",
        "shop/web",
        json!({"spec": {"minAvailable": 1}}),
    );
    pass(3).await;
    assert_eq!(
        (world.at_rest("web"), world.names("web")),
        (vec!["n1".into()], before)
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_other_replica_set_gets_to_adopt_the_pod() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let before = world.names("web");
    let mut instance = world.halfway(once()).await;
    let overlapping = json!({"spec": {"replicas": 0, "selector": {"matchLabels": {"app": "web"}}}});
    world.server.objects().put(with(
        objects::object("apps/v1", "ReplicaSet", "shop", "another"),
        overlapping,
    ));
    pause(&world);
    instance.end().await.unwrap();
    pass(1).await;
    assert_eq!(
        (world.at_rest("web"), world.names("web")),
        (vec!["n1".into()], before)
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_deleted_deployment_takes_its_detached_pod_along() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let mut instance = world.halfway(once()).await;
    world.server.objects().remove("deployments", "shop/web");
    instance.end().await.unwrap();
    pass(1).await;
    assert_eq!(world.at_rest("web"), [""; 0]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pod_whose_replica_set_a_rollout_has_removed_is_evicted() {
    for policy in [
        moving(json!({})),
        moving(json!({"steer": false, "surge": false})),
    ] {
        let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
        drop(world.halfway(once()).await);
        world.server.objects().roll_out("shop/web", "2");
        world.let_pods_start();
        pass(10).await;
        world.set_policy(&with(policy, json!({"maxNoOfPodsToEvictTotal": 0})));
        world.start(steering(once())).await.end().await.unwrap();
        assert_eq!(
            (
                world.at_rest("web"),
                world.evicted().len(),
                world.least_ready("web")
            ),
            (vec!["n2".into()], 1, 1)
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn with_moves_off_what_a_kill_left_is_undone_with_or_without_its_journal() {
    for (loses_journal, is_of_version_1) in [(false, false), (true, false), (true, true)] {
        let world = World::to_move(&moving(json!({})), &[deployment("web", 2)]).await;
        let before = world.names("web");
        drop(world.halfway(once()).await);
        if loses_journal {
            world
                .server
                .objects()
                .remove("configmaps", "kube-system/history-moves");
        }
        if is_of_version_1 {
            let pod = world.pods("web").into_iter().find(is_detached).unwrap();
            let mark = json!({"journal": "kube-system/history-moves", "source": "n1", "destination": "n3", "deadline": "2026-01-01T01:00:00Z"});
            let metadata = json!({"annotations": {"reseat.dev/move": mark.to_string()}, "ownerReferences": [pod["metadata"]["ownerReferences"][0]]});
            world.patch("pods", &key_of(&pod), json!({"metadata": metadata}));
        }
        world.let_pods_start();
        pass(3).await;
        world.set_policy(&renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 0})));
        world.run_once().await.unwrap();
        pass(1).await;
        assert_eq!(world.at_rest("web"), ["n1"; 2]);
        assert_eq!((world.names("web"), world.least_ready("web")), (before, 2));
        assert_eq!(
            world.outcomes().await,
            [if loses_journal {
                "Undone/RecordLost"
            } else {
                "Undone/Stopped"
            }]
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_undo_by_another_process_is_not_held_against_the_workload() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let mut first = world.halfway(once()).await;
    let other = world.with_policy(&renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 0})));
    other.run_once().await.unwrap();
    first.end().await.unwrap();
    assert_eq!(world.outcomes().await, ["Undone/Stopped"]);
    assert_eq!(world.stored().await.history.backoffs, []);
}
