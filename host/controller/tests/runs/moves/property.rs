//! Seeded runs under random taints, cordons, rollouts, scalings, pauses, refusals, lost answers, stops and kills.
//!
//! `RESEAT_PROPERTY_SEEDS` sets how many clusters are tried.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

/// So many reach every reason for which a move ends.
const SEEDS: u64 = 12;
const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];
/// Only reseat touches `calm` and `lone`. A rollout may cost `rolled` no pod. Anything happens to `rough`.
const WHOLE: [(&str, usize); 3] = [("calm", 3), ("lone", 1), ("rolled", 2)];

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
    let seeds =
        std::env::var("RESEAT_PROPERTY_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let mut seen = BTreeSet::new();
    for seed in 0..seeds {
        let mut dice = Rng::with_seed(seed);
        let policy = with(
            moving(json!({"timeout": "12s"})),
            json!({"reseat": {"loopBreaker": {"backoff": "5s", "maxBackoff": "5s"}, "minAvailable": 1}}),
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
            3 if call.is_eviction() => Action::Throttle(429, 1),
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
        pass(70).await;
        for (app, replicas) in WHOLE {
            assert_eq!(
                (world.least_ready(app), world.at_rest(app).len()),
                (replicas, replicas),
                "seed {seed}, {app}"
            );
        }
        assert!(world.least_ready("db") >= 1, "seed {seed}");
        seen.extend(
            world
                .outcomes()
                .await
                .iter()
                .filter_map(|outcome| Some(outcome.split_once('/')?.1.to_owned())),
        );
    }
    for reason in [
        "Moved",
        "NodeClosed",
        "Paused",
        "Refused",
        "Rollout",
        "Stopped",
        "TimedOut",
    ] {
        assert!(
            seeds < SEEDS || seen.contains(reason),
            "the seeds must reach {reason}, and not only {seen:?}"
        );
    }
}
