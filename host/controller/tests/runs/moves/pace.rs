//! How soon moves begin, how many are under way at once, and when they have to wait.

use super::*;

fn cycles(instance: &Instance) -> u32 {
    let metrics = instance.health.metrics_text();
    let mut counts = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("descheduler_loop_duration_seconds_count "));
    counts.next().unwrap().parse().unwrap()
}

/// Nothing is amiss at the first cycle, and the next is an hour away.
async fn at_ease(policy: &Value, workloads: &[Value]) -> (World, Instance) {
    let world = World::running(policy, 64);
    world.deploy(workloads).await;
    world.server.objects().put(objects::node("n3", "a", 640));
    let instance = world.start(steering(every(3600))).await;
    pass(5).await;
    (world, instance)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn thirty_replicas_move_as_many_at_once_as_max_surge_and_each_to_its_own_node() {
    let policy = with(moving(json!({})), json!({"maxNoOfPodsToEvictTotal": 10}));
    let world = World::to_move(&policy, &[deployment("web", 30)]).await;
    world.server.objects().put(objects::node("n4", "a", 640));
    let mut instance = world.halfway(once()).await;
    assert_eq!(world.pods("web").len(), 30 + 8);
    world.let_pods_start();
    pass(10).await;
    assert_eq!(world.evicted().len(), 10);
    instance.end().await.unwrap();
    assert_eq!(
        (world.at_rest("web").len(), world.least_ready("web")),
        (30, 30)
    );
    let records = world.stored().await.history.evictions;
    assert!(
        records.len() == 10
            && records
                .iter()
                .all(|record| record.landed_on == record.destination)
    );
    assert!(
        ["n3", "n4"]
            .iter()
            .all(|node| records.iter().any(|record| record.landed_on == *node))
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn several_surges_of_one_workload_are_undone_without_the_loss_of_an_old_pod() {
    let web = with(
        deployment("web", 12),
        json!({"spec": {"minReadySeconds": 20}}),
    );
    for ready in 0..=3 {
        let world = World::to_move(&moving(json!({})), std::slice::from_ref(&web)).await;
        pass(20).await;
        let old = world.names("web");
        let _instance = world.halfway(every(3600)).await;
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": world.clock.now()}]});
        for new in world
            .names("web")
            .iter()
            .filter(|pod| !old.contains(pod))
            .take(ready)
        {
            world.patch("pods", new, json!({"status": status}));
        }
        world.patch(
            "namespaces",
            "shop",
            json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}}),
        );
        pass(10).await;
        assert_eq!(
            (world.at_rest("web").len(), world.names("web")),
            (12, old),
            "{ready} were Ready"
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_taint_brings_a_cycle_within_seconds_and_a_burst_of_changes_only_one() {
    let (world, instance) = at_ease(&moving(json!({})), &[deployment("web", 1)]).await;
    world.patch("nodes", "n1", taints(&["retiring"]));
    for node in ["n4", "n5", "n6"] {
        pass(2).await;
        world.server.objects().put(objects::node(node, "a", 1));
    }
    assert_eq!(cycles(&instance), 1);
    pass(12).await;
    assert_eq!(
        (world.at_rest("web"), cycles(&instance)),
        (vec!["n3".into()], 2)
    );
    pass(600).await;
    assert_eq!(cycles(&instance), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_a_node_that_joins_returns_or_changes_brings_a_cycle() {
    let (world, instance) = at_ease(&moving(json!({})), &[]).await;
    let ready =
        |status: &str| json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    let soft = json!({"key": "nodeutilization.descheduler.openshift.io/overutilized", "effect": "PreferNoSchedule"});
    for (change, more) in [
        (json!({"metadata": {"annotations": {"heartbeat": "1"}}}), 0),
        (json!({"spec": {"taints": [soft]}}), 0),
        (taints(&[TAINT]), 0),
        (json!({"spec": {"unschedulable": true}}), 0),
        (json!({"spec": {"unschedulable": false}}), 1),
        (ready("False"), 0),
        (ready("True"), 1),
        (json!({"metadata": {"labels": {"pool": "old"}}}), 1),
    ] {
        let before = cycles(&instance);
        world.patch("nodes", "n3", change.clone());
        pass(30).await;
        assert_eq!(cycles(&instance) - before, more, "{change}");
    }
    let before = cycles(&instance);
    for second in 0..120 {
        world.patch("nodes", "n3", taints(&[&format!("flapping-{second}")]));
        pass(1).await;
    }
    assert!((3..=6).contains(&(cycles(&instance) - before)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_node_brings_another_cycle_once_its_daemons_are_ready() {
    let (world, instance) = at_ease(&moving(json!({})), &[]).await;
    let owner =
        json!({"kind": "DaemonSet", "name": "network", "uid": "network", "controller": true});
    let starting = json!({"metadata": {"ownerReferences": [owner]}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    world.server.objects().put(objects::node("n4", "a", 8));
    world
        .server
        .objects()
        .put(with(pod("shop", "network-4", "n4", 1), starting));
    pass(60).await;
    assert_eq!(cycles(&instance), 2);
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    world.patch("pods", "shop/network-4", ready);
    pass(10).await;
    assert_eq!(cycles(&instance), 3);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn early_cycles_share_the_limits_of_the_last_that_came_on_time() {
    for limit in [
        "maxNoOfPodsToEvictTotal",
        "maxNoOfPodsToEvictPerNode",
        "maxNoOfPodsToEvictPerNamespace",
    ] {
        let policy = with(moving(json!({})), json!({limit: 2}));
        let (world, instance) = at_ease(&policy, &[deployment("web", 5)]).await;
        for taint in ["first", "second", "third"] {
            world.patch("nodes", "n1", taints(&[taint]));
            pass(200).await;
        }
        assert_eq!(
            (cycles(&instance), world.evicted().len()),
            (4, 2),
            "{limit}"
        );
        pass(3100).await;
        assert_eq!(world.evicted().len(), 4, "{limit}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_namespaces_window_undoes_a_surge_as_it_closes_and_lets_it_begin_as_it_opens() {
    let world = World::to_move(&moving(json!({})), &[deployment("web", 1)]).await;
    let windows = "forbid: [{from: '00:01', to: '00:05'}]";
    world.patch(
        "namespaces",
        "shop",
        json!({"metadata": {"annotations": {"reseat.dev/windows": windows}}}),
    );
    let _instance = world.halfway(every(30)).await;
    pass(60).await;
    world.let_pods_start();
    pass(200).await;
    assert_eq!(world.at_rest("web"), ["n1"]);
    pass(70).await;
    assert_eq!(world.at_rest("web"), ["n3"]);
}
