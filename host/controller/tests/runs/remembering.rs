//! The log and the workloads' events, through refusals and kills.

use crate::harness::*;

async fn on_record(world: &World) -> Vec<String> {
    let mut stored = world.stored().await;
    stored.log.extend(stored.history.evictions);
    let mut names = Vec::from_iter(
        stored
            .log
            .evictions
            .iter()
            .map(|record| record.name.to_string()),
    );
    names.sort();
    names
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn after_a_kill_at_any_write_the_log_has_just_the_pods_that_went() {
    for fatal in 0..10 {
        let world = World::new(&renew(json!({}), json!({})), shop(3));
        world.run_and_kill_at_write(once(), fatal).await;
        pass(70).await;
        world.set_policy(&renew(json!({}), json!({"reseat": {"paused": true}})));
        world.run_once().await.unwrap();
        assert_eq!(
            on_record(&world).await,
            world.evicted(),
            "killed at write {fatal}"
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_refused_eviction_is_not_on_record_and_a_damaged_log_stops_nothing() {
    let world = World::new(
        &renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 1})),
        shop(3),
    );
    world.on_eviction(|pod, _| {
        if pod == "web-0" {
            Action::Fail(429)
        } else {
            Action::Serve
        }
    });
    world.run_once().await.unwrap();
    assert_eq!(on_record(&world).await, ["web-1"]);

    let damaged = json!({"binaryData": {"evictions.json.gz": "AAAA"}});
    world
        .server
        .objects()
        .patch("configmaps", "kube-system/history", damaged.clone());
    world.run_once().await.unwrap();
    let objects = world.server.objects();
    let stored = objects.get("configmaps", "kube-system/history").unwrap();
    assert_eq!(stored["binaryData"], damaged["binaryData"]);
    assert!(text(&stored["data"]["history.json"]).contains("web-2"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_the_right_to_patch_each_cycle_has_a_series_of_its_own() {
    for (answer, expected) in [
        (Action::Serve, json!([4])),
        (Action::Fail(403), json!([2, 2])),
    ] {
        let world = World::new(
            &renew(json!({}), json!({"maxNoOfPodsToEvictTotal": 2})),
            shop(5),
        );
        world.server.script(move |call, _| {
            if call.verb == "patch" {
                answer.clone()
            } else {
                Action::Serve
            }
        });
        for _ in 0..2 {
            world.run_once().await.unwrap();
        }
        let objects = world.server.objects();
        let series = objects
            .all("events")
            .filter(|event| event["regarding"]["kind"] == "ReplicaSet");
        assert_eq!(
            Value::from_iter(series.map(|event| event["series"]["count"].clone())),
            expected
        );
    }
}
