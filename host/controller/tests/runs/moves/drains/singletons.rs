//! Workloads whose replacement is Ready only once the old pod has let go of a lock.

use super::*;

async fn singleton(reseat: Value) -> (World, Instance) {
    let (world, instance) = World::to_drain(&draining(reseat), &[deployment("web", 1)]).await;
    world
        .server
        .objects()
        .quirks
        .singletons
        .insert("web".into());
    (world, instance)
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn at_the_timeout_the_pod_goes_and_the_replacement_that_has_started_is_kept() {
    let (world, _instance) = singleton(json!({})).await;
    let drain = world.begin_drain("n1");
    pass(5).await;
    let replacement = world.replacement("web");
    let seconds = drain.await.unwrap().unwrap();
    assert!((TIMEOUT..=TIMEOUT + 2).contains(&seconds), "{seconds} s");
    pass(1).await;
    assert_eq!(
        (world.names("web"), world.server.objects().ready("web")),
        (vec![replacement], 1)
    );
    pass(5).await;
    assert_eq!(world.at_rest("web"), ["n3"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_workload_that_has_missed_its_timeout_is_not_held_again_by_any_later_process() {
    let (world, instance) = singleton(json!({"loopBreaker": {"enabled": false}})).await;
    world.drain("n1").await.unwrap();
    drop(instance);
    let _instance = world.serve(steering(every(2))).await;
    assert_eq!(world.drain("n3").await, Some(0));
    assert_eq!(world.at_rest("web"), ["n2"]);
    assert_eq!(world.endings().await, ["drains/TimedOut"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn under_a_budget_the_move_is_undone_once_and_says_why() {
    let (world, _instance) = singleton(json!({})).await;
    world.put(budget("web", json!({"minAvailable": 1})));
    pass(3).await;
    let old = world.names("web");
    let drain = world.begin_drain("n1");
    pass(TIMEOUT + 8).await;
    assert_eq!(world.names("web"), old);
    let declined = world.request_on(&old[0])["declined"].clone();
    assert!(
        text(&declined).contains("the disruption budget keeps the pod"),
        "{declined}"
    );
    assert_eq!(drain.await.unwrap(), None);
    // The request has lapsed by then, and the back-off has not.
    pass(600).await;
    assert_eq!(world.at_rest("web"), ["n1"]);
    assert_eq!(world.drain("n1").await, None);
    assert_eq!(world.endings().await, ["drains/BudgetHolds"]);
    assert_eq!((world.names("web"), world.least_ready("web")), (old, 1));
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_move_of_an_abandoned_drain_is_undone_in_the_end() {
    let (world, _instance) = singleton(json!({"moves": {"timeout": "10s"}})).await;
    world.patch("nodes", "n1", cordon(true));
    let old = world.names("web");
    world.try_once(&old[0]).await;
    pass(TIMEOUT + 30).await;
    assert_eq!(world.pods("web").len(), 2);
    pass(40).await;
    assert_eq!((world.names("web"), world.least_ready("web")), (old, 1));
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn without_the_webhook_the_replacement_starts_only_once_the_pod_has_gone() {
    let (world, _instance) = singleton(json!({"drains": null})).await;
    assert_eq!(world.begin_drain("n1").await.unwrap(), Some(0));
    pass(1).await;
    assert_eq!(world.server.objects().ready("web"), 0);
}
