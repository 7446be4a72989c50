//! What the drainer and the cluster may do to a move that a drain has asked for.

use super::*;

async fn lone_replica() -> (World, Instance) {
    World::to_drain(&draining(json!({})), &[deployment("web", 1)]).await
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_pod_that_is_deleted_past_the_webhook_leaves_its_replacement_and_no_trace() {
    let (world, _instance) = lone_replica().await;
    world.hold_back("web");
    let old = world.names("web").remove(0);
    let _drain = world.begin_drain("n1");
    pass(3).await;
    world.server.objects().remove("pods", &old);
    pass(1).await;
    world.let_pods_start();
    pass(10).await;
    assert_eq!(world.at_rest("web"), ["n3"]);
    assert_eq!(world.endings().await, ["drains/Overtaken"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_move_finishes_for_a_caller_that_tries_only_once() {
    let (world, _instance) = lone_replica().await;
    world.patch("nodes", "n1", cordon(true));
    assert_eq!(world.try_once(&world.names("web")[0]).await, 429);
    pass(10).await;
    assert_eq!(
        (world.at_rest("web"), world.least_ready("web")),
        (vec!["n3".into()], 1)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn an_uncordon_keeps_the_old_pods_whether_or_not_their_replacements_are_ready() {
    for is_ready in [false, true] {
        let slow = json!({"spec": {"minReadySeconds": 20}});
        let web = [surging_by(json!(2), with(deployment("web", 3), slow))];
        let (world, _instance) = World::to_drain(&draining(json!({})), &web).await;
        pass(20).await;
        let old = world.names("web");
        if !is_ready {
            world.hold_back("web");
        }
        let drain = world.begin_drain("n1");
        pass(8).await;
        assert_eq!(
            world.server.objects().ready("web"),
            if is_ready { 5 } else { 3 }
        );
        drain.abort();
        world.patch("nodes", "n1", cordon(false));
        pass(15).await;
        assert_eq!(world.at_rest("web"), ["n1"; 3]);
        assert_eq!((world.names("web"), world.least_ready("web")), (old, 3));
        assert_eq!(world.endings().await, ["drains/Withdrawn"; 2]);
        world.let_pods_start();
        world.patch(
            "deployments",
            "shop/web",
            json!({"spec": {"minReadySeconds": 0}}),
        );
        world.drain("n1").await.unwrap();
        assert_eq!(world.least_ready("web"), 3, "the next drain was not held");
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn without_room_the_replacement_waits_for_an_autoscalers_node() {
    let world = World::on_one_node(&draining(json!({})), &[deployment("web", 1)]).await;
    let _instance = world.serve(daemon()).await;
    let drain = world.begin_drain("n1");
    pass(12).await;
    assert_eq!(world.pods("web").len(), 2);
    world.add_node("n2", 8);
    assert!(drain.await.unwrap().unwrap() <= 17);
    assert_eq!(world.least_ready("web"), 1);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn with_no_room_ever_the_pod_goes_at_the_timeout_and_is_held_again_only_if_room_has_come() {
    let world = World::on_one_node(&draining(json!({})), &[deployment("web", 1)]).await;
    let instance = world.serve(daemon()).await;
    let seconds = world.drain("n1").await.unwrap();
    assert!((TIMEOUT..=TIMEOUT + 2).contains(&seconds), "{seconds} s");
    assert_eq!(world.at_rest("web"), [""]);
    assert_eq!(world.endings().await, ["drains/TimedOut"]);
    assert_metric(
        &instance,
        "reseat_drain_answers_total{answer=\"TimedOut\"} 1",
    );
    world.add_node("n2", 8);
    pass(10).await;
    assert!(world.drain("n2").await.unwrap() <= 2);
    world.add_node("n3", 8);
    pass(10).await;
    world.add_node("n4", 8);
    world.server.objects().least_ready.insert("web".into(), 1);
    world.drain("n3").await.unwrap();
    assert_eq!(
        (world.at_rest("web"), world.least_ready("web")),
        (vec!["n4".into()], 1)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn under_a_budget_a_replacement_without_room_waits_past_the_timeout() {
    let world = World::on_one_node(&draining(json!({})), &[deployment("web", 1)]).await;
    world.put(budget("web", json!({"minAvailable": 1})));
    let _instance = world.serve(daemon()).await;
    let drain = world.begin_drain("n1");
    pass(4 * TIMEOUT).await;
    assert!(!drain.is_finished());
    world.add_node("n2", 8);
    drain.await.unwrap().unwrap();
    assert_eq!(world.least_ready("web"), 1);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_pod_whose_replacement_fits_only_once_it_has_gone_is_let_through() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "topology.kubernetes.io/zone"});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let one_to_a_zone = with(
        deployment("web", 1),
        json!({"spec": {"template": {"spec": apart}}}),
    );
    let quota = objects::object("v1", "ResourceQuota", "shop", "all");
    let full = with(
        quota,
        json!({"spec": {"hard": {"pods": "1"}}, "status": {"hard": {"pods": "1"}, "used": {"pods": "1"}}}),
    );
    for (web, quota, why) in [
        (
            one_to_a_zone,
            None,
            "its replacement fits only once it has gone",
        ),
        (
            deployment("web", 1),
            Some(full),
            "its namespace's quota of pods is full",
        ),
    ] {
        let (world, _instance) = World::to_drain(&draining(json!({})), &[web]).await;
        if let Some(quota) = quota {
            world.put(quota);
        }
        world.patch("nodes", "n1", cordon(true));
        let old = world.names("web");
        assert_eq!(world.try_once(&old[0]).await, 429);
        pass(1).await;
        assert_eq!(world.request_on(&old[0])["declined"], why);
        assert_eq!(world.names("web"), old);
        assert_eq!(world.try_once(&old[0]).await, 201);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_pod_that_tolerates_the_cordon_is_steered_to_a_node_that_nobody_drains() {
    let tolerant =
        json!({"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}});
    let web = [with(deployment("web", 1), tolerant)];
    let (world, _instance) = World::to_drain(&draining(json!({})), &web).await;
    world.hold_back("web");
    world.patch("nodes", "n3", cordon(true));
    let _drain = world.begin_drain("n1");
    pass(3).await;
    assert_eq!(world.stored().await.history.evictions[0].destination, "n2");
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_workload_stays_whole_if_the_replacements_node_is_drained_too() {
    for seconds_later in 1..=5 {
        let (world, _instance) = lone_replica().await;
        let first = world.begin_drain("n1");
        pass(seconds_later).await;
        world.drain("n3").await.unwrap();
        first.await.unwrap().unwrap();
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec!["n2".into()], 1)
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_workload_stays_whole_through_a_rollout() {
    for rolls_out_first in [true, false] {
        let (world, _instance) =
            World::to_drain(&draining(json!({})), &[deployment("web", 2)]).await;
        world.hold_back("web");
        world.patch("nodes", "n1", cordon(true));
        let roll_out = || world.server.objects().roll_out("shop/web", "2");
        rolls_out_first.then(roll_out);
        pass(3).await;
        let drain = world.begin_drain("n1");
        pass(3).await;
        (!rolls_out_first).then(roll_out);
        pass(3).await;
        world.let_pods_start();
        assert!(drain.await.unwrap().unwrap() < 20);
        pass(10).await;
        assert_eq!(
            (world.at_rest("web").len(), world.least_ready("web")),
            (2, 2)
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_workload_that_is_short_already_waits_only_for_as_many_as_it_had() {
    let (world, _instance) = World::to_drain(&draining(json!({})), &[deployment("web", 3)]).await;
    let broken = json!({"spec": {"nodeName": "n2"}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    world.patch("pods", &world.names("web")[0], broken);
    assert!(world.drain("n1").await.unwrap() <= 10);
    assert_eq!(world.least_ready("web"), 2);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_scale_to_zero_takes_the_old_pod_too() {
    let (world, _instance) = lone_replica().await;
    world.hold_back("web");
    world.patch("nodes", "n1", cordon(true));
    world.try_once(&world.names("web")[0]).await;
    pass(3).await;
    world.patch("deployments", "shop/web", json!({"spec": {"replicas": 0}}));
    pass(10).await;
    assert_eq!(world.at_rest("web"), [] as [&str; 0]);
}
