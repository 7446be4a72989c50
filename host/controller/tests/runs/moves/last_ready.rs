//! Under a policy that only evicts, a workload of several replicas keeps a Ready pod.

use super::*;

fn evicting(top: Value) -> Value {
    let profile = json!({"name": "p", "pluginConfig": [{"name": "RemovePodsViolatingNodeTaints"}], "plugins": {"deschedule": {"enabled": ["RemovePodsViolatingNodeTaints"]}}});
    with(renew(json!({}), top), json!({"profiles": [profile]}))
}

fn left_on_n1(world: &World, app: &str) -> usize {
    let pods = world.pods(app);
    pods.iter()
        .filter(|pod| pod["spec"]["nodeName"] == "n1")
        .count()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_last_ready_pod_waits_for_a_replacement_and_holds_up_no_other_workload() {
    let workloads = [deployment("api", 3), deployment("web", 1)];
    let world = World::to_move(&evicting(json!({})), &workloads).await;
    let mut instance = world.start(once()).await;
    pass(60).await;
    assert_eq!(
        [left_on_n1(&world, "api"), left_on_n1(&world, "web")],
        [1, 0]
    );
    world.let_pods_start();
    instance.end().await.unwrap();
    assert_eq!(
        (left_on_n1(&world, "api"), world.least_ready("api")),
        (0, 1)
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn if_none_becomes_ready_it_stays_through_later_runs_and_kills() {
    let world = World::to_move(&evicting(json!({})), &[deployment("web", 2)]).await;
    let killed = world.start(once()).await;
    pass(5).await;
    drop(killed);
    for _ in 0..2 {
        world.run_once().await.unwrap();
    }
    assert_eq!((world.evicted().len(), world.least_ready("web")), (1, 1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_that_stays_leaves_its_place_under_the_limits_to_another() {
    let policy = evicting(
        json!({"maxNoOfPodsToEvictTotal": 1, "reseat": {"loopBreaker": {"enabled": false}}}),
    );
    let world = World::to_move(&policy, &[deployment("api", 2), deployment("web", 2)]).await;
    for _ in 0..2 {
        world.run_once().await.unwrap();
    }
    assert_eq!(
        [left_on_n1(&world, "api"), left_on_n1(&world, "web")],
        [1, 1]
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_ordered_stateful_set_loses_one_pod_at_a_time() {
    let world = World::to_move(&evicting(json!({})), &[workload("StatefulSet", "db", 3, 1)]).await;
    let mut instance = world.start(once()).await;
    pass(60).await;
    assert_eq!(world.evicted(), ["db-0"]);
    world.let_pods_start();
    instance.end().await.unwrap();
    assert_eq!((left_on_n1(&world, "db"), world.least_ready("db")), (0, 2));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_opt_out_that_comes_while_a_pod_waits_keeps_it() {
    let opted_out = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    for policy in [evicting(json!({})), moving(json!({}))] {
        let world = World::to_move(&policy, &[deployment("web", 2)]).await;
        let old = world.names("web");
        let mut instance = world.start(steering(once())).await;
        pass(10).await;
        let waiting = Vec::from_iter(
            world
                .names("web")
                .into_iter()
                .filter(|pod| old.contains(pod)),
        );
        for pod in &waiting {
            world.patch("pods", pod, opted_out.clone());
        }
        world.let_pods_start();
        let _ = instance.end().await;
        pass(10).await;
        assert!(!waiting.is_empty());
        assert_eq!(left_on_n1(&world, "web"), waiting.len());
    }
}
