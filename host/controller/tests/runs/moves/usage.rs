//! Usage that a repeating run samples, and the moves that it leads to.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use reseat_rig::generate::usage::sample;

use super::{
    groups::{tainted, two_nodes_to_empty},
    *,
};

const MINUTE: u64 = 60;
const COOL: u32 = 500;
const HOT: u32 = 1800;

fn put_samples(objects: &mut Objects, each: u32) {
    let (mut samples, mut counts) = (Vec::new(), BTreeMap::<_, u32>::new());
    for pod in objects.all("pods").filter(|pod| is_ready(pod)) {
        samples.push(sample(pod, each, 1));
        *counts.entry(text(&pod["spec"]["nodeName"])).or_default() += 1;
    }
    samples.extend(objects.all("nodes").map(|node| {
        let count = counts.get(text(&node["metadata"]["name"]));
        sample(node, each * count.unwrap_or(&0), 1)
    }));
    for sample in samples {
        objects.put(sample);
    }
}

/// Stands in for metrics-server. Each pod uses as many millicores as the result says.
fn measure(world: &World) -> Arc<AtomicU32> {
    let load = Arc::new(AtomicU32::new(COOL));
    let (server, each) = (world.server.clone(), load.clone());
    tokio::task::spawn_local(async move {
        loop {
            put_samples(&mut server.objects(), each.load(Ordering::Relaxed));
            pass(20).await;
        }
    });
    load
}

/// Two replicas of `web` on n1, which has four cores, and twenty minutes of cool samples.
async fn sampled(interval: u64) -> (World, Instance, Arc<AtomicU32>) {
    let policy = policy_of("balance", "RelieveHotNodes", json!({}), json!({}));
    let packing = json!({"name": "pack", "pluginConfig": [{"name": "ConsolidateNodes", "args": {}}], "plugins": {"balance": {"enabled": ["ConsolidateNodes"]}}});
    let profiles = json!({"profiles": [policy["profiles"][0], packing]});
    let world = World::running(&with(policy, profiles), 4);
    world.deploy(&[deployment("web", 2)]).await;
    world.server.objects().put(objects::node("n2", "a", 1));
    world.patch("nodes", "n2", taints(&["reserved"]));
    let load = measure(&world);
    let instance = world.start(steering(every(interval))).await;
    pass(20 * MINUTE).await;
    (world, instance, load)
}

/// Adds n3, as if reseat had just emptied it.
fn add_emptied_node(world: &World) {
    let value = format!("empty-{}", world.clock.now().as_second());
    let taint =
        json!({"spec": {"taints": [{"key": TAINT, "value": value, "effect": "NoSchedule"}]}});
    (world.server.objects()).put(with(objects::node("n3", "a", 4), taint));
}

fn nodes_of_web(world: &World) -> Vec<String> {
    let mut nodes = world.at_rest("web");
    nodes.sort();
    assert_eq!(world.least_ready("web"), 2);
    nodes
}

fn lifts_the_taint(call: &Call) -> bool {
    call.is_write() && call.resource == "nodes" && call.name == "n3"
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_spike_moves_nothing_and_load_that_lasts_takes_an_emptied_node_back() {
    let (world, _instance, load) = sampled(MINUTE).await;
    add_emptied_node(&world);
    load.store(HOT, Ordering::Relaxed);
    pass(4 * MINUTE).await;
    load.store(COOL, Ordering::Relaxed);
    pass(11 * MINUTE).await;
    assert_eq!((world.evicted().len(), tainted(&world).len()), (0, 1));
    load.store(HOT, Ordering::Relaxed);
    pass(12 * MINUTE).await;
    assert_eq!(nodes_of_web(&world), ["n1", "n3"]);
    assert_eq!(tainted(&world), [""; 0]);
    pass(120 * MINUTE).await;
    assert_eq!(world.evicted().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn usage_is_sampled_between_cycles_that_are_far_apart() {
    let (world, _instance, load) = sampled(60 * MINUTE).await;
    add_emptied_node(&world);
    load.store(HOT, Ordering::Relaxed);
    pass(42 * MINUTE).await;
    assert_eq!(nodes_of_web(&world), ["n1", "n3"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_pod_goes_if_the_taint_cannot_be_lifted_or_its_node_has_just_gone() {
    for has_gone in [false, true] {
        let (world, _instance, load) = sampled(MINUTE).await;
        add_emptied_node(&world);
        world.server.script(move |call, objects| {
            if lifts_the_taint(call) && has_gone {
                objects.remove("nodes", "n3");
            } else if lifts_the_taint(call) {
                return Action::Fail(403);
            }
            Action::Serve
        });
        load.store(HOT, Ordering::Relaxed);
        pass(20 * MINUTE).await;
        assert!(world.server.calls().iter().any(lifts_the_taint));
        assert_eq!(nodes_of_web(&world), ["n1", "n1"]);
        assert_eq!(world.evicted(), [""; 0]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_kill_as_the_taint_is_lifted_loses_no_pod_and_the_next_process_samples_anew() {
    let (world, instance, load) = sampled(MINUTE).await;
    add_emptied_node(&world);
    (world.server).script(|call, _| match lifts_the_taint(call) {
        true => Action::ServeAndHang,
        false => Action::Serve,
    });
    load.store(HOT, Ordering::Relaxed);
    for _ in 0..20 * MINUTE {
        if !tainted(&world).is_empty() {
            pass(1).await;
        }
    }
    drop(instance);
    world.server.script(|_, _| Action::Serve);
    assert_eq!((world.evicted().len(), tainted(&world).len()), (0, 0));
    let _next = world.start(steering(every(MINUTE))).await;
    pass(20 * MINUTE).await;
    assert_eq!(nodes_of_web(&world), ["n1", "n3"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn packing_goes_by_requests_where_usage_is_not_offered_and_stops_where_it_fails() {
    for (code, evictions) in [(403, 3), (404, 3), (500, 0), (503, 0)] {
        let world = two_nodes_to_empty().await;
        world.let_pods_start();
        (world.server).script(move |call, _| match call.resource.ends_with("metricses") {
            true => Action::Fail(code),
            false => Action::Serve,
        });
        let ended = world.start(steering(once())).await.end().await;
        assert_eq!(
            (world.evicted().len(), ended.is_ok()),
            (evictions, evictions > 0),
            "{code}"
        );
    }
}
