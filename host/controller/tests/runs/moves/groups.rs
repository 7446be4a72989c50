//! Nodes that are emptied, and their taints.

use super::*;

pub fn emptying() -> Value {
    let args = json!({"nodeSelector": "kubernetes.io/hostname in (n1, n2)", "maxNodes": "100%"});
    policy_of("balance", "ConsolidateNodes", args, json!({}))
}

/// `web` on n1 and `api` on n2 both fit n3, which they fill. The new pods of `web` are held back.
pub async fn two_nodes_to_empty() -> World {
    let world = World::running(&emptying(), 2);
    world.deploy(&[deployment("web", 2)]).await;
    for (node, cores, workload) in [
        ("n2", 1, deployment("api", 1)),
        ("n3", 4, deployment("base", 1)),
    ] {
        world.server.objects().put(objects::node(node, "a", cores));
        world.deploy(&[workload]).await;
    }
    world.server.objects().quirks.held.insert("web".into());
    world
}

pub fn tainted(world: &World) -> Vec<String> {
    let objects = world.server.objects();
    objects
        .all("nodes")
        .filter(|node| node["spec"]["taints"].to_string().contains(TAINT))
        .map(key_of)
        .collect()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_node_is_emptied_whole_however_many_cycles_pass_meanwhile() {
    let world = two_nodes_to_empty().await;
    let _instance = world.halfway(every(2)).await;
    pass(20).await;
    world.let_pods_start();
    pass(8).await;
    assert_eq!(
        (world.at_rest(""), world.least_ready("web")),
        (vec!["n3".to_owned(); 4], 2)
    );
    assert_eq!(tainted(&world), ["n1", "n2"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pending_pod_gets_an_emptied_node_within_seconds_while_another_move_waits() {
    let world = two_nodes_to_empty().await;
    let _instance = world.halfway(every(3600)).await;
    pass(5).await;
    assert_eq!(tainted(&world), ["n1", "n2"]);
    world.patch("deployments", "shop/base", json!({"spec": {"replicas": 3}}));
    pass(6).await;
    assert_eq!(tainted(&world), ["n1"]);
    assert_eq!(world.server.objects().ready("base"), 3);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_node_whose_move_is_undone_loses_its_taint_and_keeps_its_other_pods() {
    for loses_journal in [false, true] {
        let world = two_nodes_to_empty().await;
        let mut instance = world.halfway(once()).await;
        if loses_journal {
            world
                .server
                .objects()
                .remove("configmaps", "kube-system/history-moves");
        }
        instance.end().await.unwrap();
        pass(1).await;
        assert_eq!(
            (world.at_rest("web"), tainted(&world)),
            (vec!["n1".to_owned(); 2], vec!["n2".into()])
        );
    }
}

/// A write finds the journal gone before a sweep finds the pods, which meanwhile look like another's moves.
#[tokio::test(flavor = "local", start_paused = true)]
async fn a_taint_is_lifted_within_seconds_whenever_the_loss_of_the_journal_is_noticed() {
    for tenths in [0, 5] {
        let world = two_nodes_to_empty().await;
        world.server.objects().quirks.held.insert("api".into());
        let _instance = world.halfway(once()).await;
        tokio::time::sleep(std::time::Duration::from_millis(100 * tenths)).await;
        world
            .server
            .objects()
            .remove("configmaps", "kube-system/history-moves");
        world.server.objects().quirks.held.remove("api");
        pass(6).await;
        // The cycle plans again afterwards, and may taint the node anew.
        let is_lifted = world
            .server
            .calls()
            .iter()
            .any(|call| call.name == "n1" && call.body["spec"]["taints"] == json!([]));
        assert!(is_lifted, "after {tenths} tenths of a second");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_next_process_finishes_a_drain_and_one_that_does_not_pack_lifts_its_taints() {
    let world = two_nodes_to_empty().await;
    drop(world.halfway(once()).await);
    world.let_pods_start();
    world.start(steering(once())).await.end().await.unwrap();
    assert_eq!(
        (world.at_rest(""), tainted(&world).len()),
        (vec!["n3".to_owned(); 4], 2)
    );
    world.set_policy(&renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 0})));
    world.run_once().await.unwrap();
    assert_eq!(tainted(&world), [""; 0]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn pods_that_share_a_budget_of_one_leave_their_node_in_turns() {
    let without_moves = json!({"reseat": {"moves": null}});
    for (policy, config) in [
        (emptying(), every(2)),
        (with(emptying(), without_moves), once()),
    ] {
        let world = World::running(&policy, 2);
        world.deploy(&[workload("StatefulSet", "db", 2, 1)]).await;
        world.server.objects().put(objects::node("n3", "a", 8));
        world.deploy(&[deployment("base", 1)]).await;
        world.patch(
            "statefulsets",
            "shop/db",
            json!({"spec": {"replicas": 3, "podManagementPolicy": "Parallel"}}),
        );
        let budget = with(
            objects::budget("shop", "db", 3),
            json!({"spec": {"minAvailable": 2, "maxUnavailable": null}}),
        );
        world.server.objects().put(budget);
        pass(10).await;
        world.server.objects().least_ready.insert("db".into(), 3);
        world.server.objects().quirks.held.insert("db".into());
        let _instance = world.start(steering(config)).await;
        pass(60).await;
        assert_eq!(
            (world.evicted().len(), tainted(&world)),
            (1, vec!["n1".into()])
        );
        world.let_pods_start();
        pass(10).await;
        assert_eq!(
            (world.at_rest("db"), world.least_ready("db")),
            (vec!["n3".into(); 3], 2)
        );
        assert_eq!(
            (world.eviction_calls().len(), tainted(&world)),
            (2, vec!["n1".into()])
        );
    }
}
