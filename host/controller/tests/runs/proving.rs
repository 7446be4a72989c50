//! A single run beside a server whose cache of pods has stopped following etcd.

use crate::harness::*;

/// More than a page of pods, of which only those labelled `doomed` may go.
fn world(doomed: &str) -> World {
    let only = json!({"labelSelector": {"matchLabels": {"doomed": "yes"}}});
    let world = World::new(&renew(only, json!({})), shop(1100));
    label(&world, doomed, "yes");
    world.server.objects().stall_cache();
    world.server.objects().put(objects::namespace("later"));
    world.server.script(|call, _| match call.asks_the_cache() {
        true => Action::ServeAndHang,
        false => Action::Serve,
    });
    world
}

fn label(world: &World, pod: &str, value: &str) {
    let patch = json!({"metadata": {"labels": {"doomed": value}}});
    (world.server.objects()).patch("pods", &format!("shop/{pod}"), patch);
}

fn has_paged(world: &World) -> bool {
    let calls = world.server.calls();
    calls.iter().any(Call::is_later_page)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn with_nothing_to_do_it_spares_etcd() {
    let world = world("none");
    world.run_once().await.unwrap();
    assert!(!has_paged(&world) && world.eviction_calls().is_empty());
    assert!(world.stored().await.last_cycle.is_some());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_acts_only_on_what_etcd_has() {
    let world = world("web-990");
    label(&world, "web-990", "no");
    label(&world, "web-991", "yes");
    world.run_once().await.unwrap();
    assert_eq!(world.evicted(), ["web-991"]);
    assert_eq!(world.eviction_calls().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_evicts_nothing_if_the_proof_fails() {
    let world = world("web-990");
    world.server.script(|call, _| match call {
        _ if call.asks_the_cache() => Action::ServeAndHang,
        _ if call.is_later_page() => Action::Fail(500),
        _ => Action::Serve,
    });
    let error = world.run_once().await.unwrap_err().to_string();
    assert!(error.starts_with("evicted nothing"), "{error}");
    assert!(world.eviction_calls().is_empty());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_an_earlier_run_has_left_is_touched_only_after_the_proof() {
    let world = world("none");
    let gated = json!({"spec": {"schedulingGates": [{"name": "reseat.dev/steer"}]}});
    world
        .server
        .objects()
        .put(with(pod("shop", "web-x", "", 1), gated));
    world.server.objects().stall_cache();
    world.server.objects().put(objects::namespace("latest"));
    world.run_once().await.unwrap();
    let calls = world.server.calls();
    let mut before_proof = calls.iter().take_while(|call| !call.is_later_page());
    assert!(has_paged(&world) && !before_proof.any(Call::is_write));
}
