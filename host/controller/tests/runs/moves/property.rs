//! Seeded runs under random taints, cordons, drains, rollouts, scalings, pauses, refusals, lost answers, stops and kills.
//!
//! `RESEAT_PROPERTY_SEEDS` sets how many clusters are tried.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 12;
const END_REASONS: [&str; 8] = [
    "Moved",
    "NodeClosed",
    "Paused",
    "Refused",
    "Rollout",
    "Stopped",
    "TimedOut",
    "Withdrawn",
];
const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];
/// Only reseat touches `calm` and `lone`. A rollout may cost `rolled` no pod. Anything happens to `rough`.
const WHOLE: [(&str, usize); 3] = [("calm", 5), ("lone", 1), ("rolled", 2)];

fn disturb(world: &World, dice: &mut Rng) {
    let chosen = NODES[dice.usize(..NODES.len())];
    let mut objects = world.server.objects();
    match dice.u8(..8) {
        0..=2 => {
            for node in NODES {
                objects.patch(
                    "nodes",
                    node,
                    taints(if node == chosen { &["retiring"] } else { &[] }),
                );
            }
        }
        3 => {
            for node in NODES {
                objects.patch(
                    "nodes",
                    node,
                    json!({"spec": {"unschedulable": node == chosen}}),
                );
            }
            // What the webhook does for a drainer that tries once. Only reseat can then make a workload short.
            let drained = objects
                .all("pods")
                .filter(|pod| pod["spec"]["nodeName"] == chosen);
            let (since, until) = (
                world.clock.now(),
                world.clock.now() + std::time::Duration::from_secs(5),
            );
            for pod in Vec::from_iter(drained.cloned()) {
                let request = json!({"version": 1, "uid": pod["metadata"]["uid"], "journal": "kube-system/history-moves", "trigger": "Drain", "since": since, "until": until});
                let annotations = json!({"reseat.dev/move-request": request.to_string()});
                objects.patch(
                    "pods",
                    &key_of(&pod),
                    json!({"metadata": {"annotations": annotations}}),
                );
            }
        }
        4 => objects.roll_out(
            ["shop/rolled", "shop/rough"][dice.usize(..2)],
            &dice.u32(..).to_string(),
        ),
        5 => drop(objects.patch(
            "deployments",
            "shop/rough",
            json!({"spec": {"replicas": dice.usize(..4)}}),
        )),
        6 => {
            objects.quirks.held = dice
                .choose_multiple(["calm", "lone", "rough"].map(String::from), 1)
                .into_iter()
                .collect()
        }
        _ => {
            let annotations = json!({"reseat.dev/paused": (dice.u8(..3) == 0).to_string()});
            objects.patch(
                "namespaces",
                "shop",
                json!({"metadata": {"annotations": annotations}}),
            );
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_workload_is_ever_short_and_nothing_is_left_behind() {
    let mut unreached = Vec::from(END_REASONS);
    for seed in 0.. {
        if !tries_another_seed(seed, SEEDS, &unreached) {
            break;
        }
        let mut dice = Rng::with_seed(seed);
        let policy = with(
            moving(json!({"timeout": "12s"})),
            json!({"reseat": {"loopBreaker": {"backoff": "5s", "maxBackoff": "5s"}, "minAvailable": 1, "drains": {"enabled": true}}}),
        );
        let mut workloads = Vec::from(WHOLE.map(|(app, replicas)| deployment(app, replicas)));
        workloads.extend([deployment("rough", 2), workload("StatefulSet", "db", 2, 1)]);
        let world = World::to_move(&policy, &workloads).await;
        world.server.objects().put(objects::node("n4", "a", 64));
        world.let_pods_start();
        let mut faults = dice.fork();
        world.server.script(move |call, _| match faults.u8(..24) {
            0 if call.is_write() => Action::Fail(500),
            1 if call.is_write() => Action::ServeAndFail,
            2 if call.is_eviction() => Action::Fail(403),
            3..=5 if call.is_eviction() && !call.is_dry_run() => Action::Fail(403),
            6 if call.is_eviction() => Action::Throttle(429, 1),
            _ => Action::Serve,
        });
        let mut instance = world.start(steering(every(3))).await;
        for _ in 0..25 {
            tokio::time::sleep(std::time::Duration::from_millis(dice.u64(..4000))).await;
            disturb(&world, &mut dice);
            let fate = dice.u8(..10);
            if fate == 0 {
                instance.stop.cancel();
                instance.end().await.unwrap();
            }
            if fate < 2 {
                drop(instance);
                instance = world.start(steering(every(3))).await;
            }
        }
        world.server.script(|_, _| Action::Serve);
        world.let_pods_start();
        world.patch(
            "namespaces",
            "shop",
            json!({"metadata": {"annotations": {"reseat.dev/paused": "false"}}}),
        );
        for node in NODES {
            world.patch("nodes", node, json!({"spec": {"unschedulable": false}}));
        }
        pass(70).await;
        for (app, replicas) in WHOLE {
            assert_eq!(
                (world.least_ready(app), world.at_rest(app).len()),
                (replicas, replicas),
                "seed {seed}, {app}"
            );
        }
        assert!(world.least_ready("db") >= 1, "seed {seed}");
        let outcomes = world.outcomes().await;
        unreached.retain(|reason| !outcomes.iter().any(|outcome| outcome.ends_with(reason)));
    }
}
