//! Surges of ReplicaSets that have no Deployment.

use super::*;

fn with_placeholders() -> Value {
    moving(json!({"surgeReplicaSets": true}))
}

/// One revision of the Rollout `web`.
fn revision(number: u32, replicas: usize) -> Value {
    let labels = json!({"rollouts-pod-template-hash": format!("r{number}")});
    let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "uid": "web", "controller": true});
    let name = format!("web-r{number}");
    let metadata = json!({"name": name, "uid": name, "ownerReferences": [rollout], "annotations": {"rollout.argoproj.io/revision": number.to_string()}});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    with(
        workload("ReplicaSet", "web", replicas, 1),
        json!({"metadata": metadata, "spec": spec}),
    )
}

async fn to_move(policy: &Value, sets: &[Value]) -> World {
    let world = World::to_move(policy, sets).await;
    let mut objects = world.server.objects();
    let ready = objects.ready("web");
    objects.least_ready.insert("web".into(), ready);
    objects.quirks.held.insert("web".into());
    drop(objects);
    world
}

fn placeholders(world: &World) -> usize {
    world.server.objects().all("deployments").count()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_bare_replica_set_and_a_promoted_rollout_stay_whole_and_keep_no_placeholder() {
    for sets in [
        vec![workload("ReplicaSet", "web", 2, 1)],
        vec![revision(1, 0), revision(2, 2)],
    ] {
        let world = to_move(&with_placeholders(), &sets).await;
        let mut instance = world.halfway(once()).await;
        assert_eq!((placeholders(&world), world.pods("web").len()), (1, 3));
        world.let_pods_start();
        instance.end().await.unwrap();
        assert_eq!(
            (world.at_rest("web"), world.least_ready("web")),
            (vec!["n3".into(); 2], 2)
        );
        assert_eq!(placeholders(&world), 0);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nothing_is_made_unless_the_policy_asks_and_the_rollout_is_fully_promoted() {
    let asks_not = with(moving(json!({})), json!({"reseat": {"minAvailable": 1}}));
    for (policy, sets) in [
        (asks_not, vec![revision(1, 1)]),
        (with_placeholders(), vec![revision(1, 1), revision(2, 1)]),
        (with_placeholders(), vec![revision(1, 1), revision(2, 0)]),
    ] {
        let world = to_move(&policy, &sets).await;
        let old = world.names("web");
        world.start(steering(once())).await.end().await.unwrap();
        assert_eq!(world.names("web"), old);
        assert!(
            !(world.server.calls().iter())
                .any(|call| call.is_write() && call.resource == "deployments")
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_rollout_a_scale_to_zero_or_a_deletion_leaves_no_old_pod_and_no_placeholder() {
    type Change = fn(&mut Objects);
    let changes: [(Change, usize); 3] = [
        (|objects| drop(objects.put(revision(2, 0))), 1),
        (|objects| drop(objects.put(revision(1, 0))), 0),
        (|objects| objects.remove("replicasets", "shop/web-r1"), 0),
    ];
    for (change, left) in changes {
        let world = to_move(&with_placeholders(), &[revision(1, 1)]).await;
        let mut instance = world.halfway(once()).await;
        change(&mut world.server.objects());
        instance.end().await.unwrap();
        pass(2).await;
        assert_eq!(
            (world.at_rest("web"), placeholders(&world)),
            (vec!["n1".into(); left], 0)
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_placeholder_or_a_detachment_that_is_refused_leaves_the_pod_and_nothing_else() {
    let steps: [fn(&Call) -> bool; 2] = [
        |call| call.verb == "create" && call.resource == "deployments",
        |call| call.verb == "patch" && call.body["metadata"]["ownerReferences"].is_array(),
    ];
    for is_it in steps {
        let world = to_move(&with_placeholders(), &[revision(1, 1)]).await;
        (world.server).script(move |call, _| {
            if is_it(call) {
                Action::Fail(403)
            } else {
                Action::Serve
            }
        });
        assert!(world.start(steering(once())).await.end().await.is_err());
        assert_eq!(
            (world.at_rest("web"), placeholders(&world)),
            (vec!["n1".into()], 0)
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn after_a_kill_at_any_write_the_next_process_leaves_no_placeholder() {
    for fatal in 0..12 {
        let world = to_move(&with_placeholders(), &[revision(1, 1)]).await;
        world.let_pods_start();
        world.run_and_kill_at_write(steering(once()), fatal).await;
        let _next = world.start(steering(every(30))).await;
        pass(60).await;
        let ended = (
            world.at_rest("web").len(),
            world.least_ready("web"),
            placeholders(&world),
        );
        assert_eq!(ended, (1, 1, 0), "write {fatal}");
    }
}
