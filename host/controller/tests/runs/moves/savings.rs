//! What emptied nodes save, once they have gone.

use super::{
    groups::{emptying, two_nodes_to_empty},
    *,
};

const HISTORY: &str = "kube-system/history";

async fn priced() -> World {
    let world = two_nodes_to_empty().await;
    let prices = json!({"currency": "EUR", "table": [{"perHour": 0.5}]});
    world.set_policy(&with(emptying(), json!({"reseat": {"prices": prices}})));
    world.let_pods_start();
    world
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_node_is_saved_from_when_it_has_gone_until_the_cluster_grows_whichever_process_runs() {
    let world = priced().await;
    let first = world.start(steering(every(60))).await;
    pass(600).await;
    assert_eq!(world.at_rest(""), ["n3"; 4]);
    assert_eq!(world.stored().await.savings.saved(None).nodes, 0);
    drop(first);
    world.server.objects().remove("nodes", "n1");
    let second = world.start(steering(every(60))).await;
    pass(7230).await;
    let saved = world.stored().await.savings.saved(None);
    assert_eq!((saved.nodes_now, saved.per_hour), (1, 0.5));
    assert!((0.98..=1.01).contains(&saved.amount), "{saved:?}");
    let metrics = second.health.metrics_text();
    assert!(metrics.contains("reseat_savings_rate 0.5\n"), "{metrics}");
    world.server.objects().put(objects::node("n4", "a", 2));
    pass(3600).await;
    let later = world.stored().await.savings.saved(None);
    assert_eq!((later.nodes, later.nodes_now), (1, 0));
    assert!(later.amount < saved.amount + 0.02, "{later:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn savings_of_a_newer_format_are_left_as_they_are() {
    let world = priced().await;
    let newer = json!({"history.json": r#"{"version":2}"#, "savings.json": r#"{"version":2}"#});
    let history = objects::object("v1", "ConfigMap", "kube-system", "history");
    (world.server.objects()).put(with(history, json!({"data": newer})));
    world.start(steering(once())).await.end().await.unwrap();
    assert_eq!(world.at_rest(""), ["n3"; 4]);
    let objects = world.server.objects();
    let data = &objects.get("configmaps", HISTORY).unwrap()["data"];
    assert_eq!(data["savings.json"], newer["savings.json"]);
    assert_ne!(data["history.json"], newer["history.json"]);
}
