//! Nothing is evicted that the plan promised to keep, whatever happens after the plan.

use crate::harness::*;

fn fit() -> Value {
    json!({"nodeFit": true})
}

/// `a/first-0` only takes time. `c/b-0` fits only n2, which `b/a-0` must leave for n3.
fn chain() -> Vec<Value> {
    let nodes =
        [("n1", 3), ("n2", 3), ("n3", 2)].map(|(name, cores)| objects::node(name, "a", cores));
    let pods = [
        pod("a", "first-0", "n1", 0),
        pod("b", "a-0", "n2", 2),
        pod("c", "b-0", "n1", 3),
    ];
    [&nodes[..], &pods, &[objects::namespace("b")]].concat()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pod_that_needs_anothers_room_goes_only_if_that_one_does() {
    for (answer, expected) in [
        (Action::Serve, &["first-0", "a-0", "b-0"][..]),
        (Action::Fail(429), &["first-0"]),
        (Action::Fail(403), &["first-0"]),
        (Action::Fail(500), &["first-0"]),
    ] {
        let world = World::new(&renew(fit(), json!({})), chain());
        world.on_eviction(move |pod, _| {
            if pod == "a-0" {
                answer.clone()
            } else {
                Action::Serve
            }
        });
        world.run_once().await.unwrap();
        assert_eq!(world.evicted(), expected);
    }
    let world = World::new(&renew(fit(), json!({})), chain());
    world.on_eviction(|_, objects| {
        objects.patch(
            "namespaces",
            "b",
            json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}}),
        );
        slowly()
    });
    world.run_once().await.unwrap();
    assert_eq!(world.evicted(), ["first-0"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pod_that_had_gone_keeps_its_sibling_and_frees_its_slot() {
    for code in [404, 409] {
        let limits = json!({"maxNoOfPodsToEvictTotal": 1, "reseat": {"maxUnavailable": 1}});
        let world = World::new(
            &renew(json!({}), limits),
            shop(2).into_iter().chain([pod("shop", "zed-0", "n1", 1)]),
        );
        world.on_eviction(move |pod, _| {
            if pod == "web-0" {
                Action::Fail(code)
            } else {
                Action::Serve
            }
        });
        world.run_once().await.unwrap();
        assert_eq!(world.evicted(), ["zed-0"]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_change_during_an_earlier_eviction_keeps_the_pod() {
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let changes = [
        ("nodes", "n2", json!({}), true),
        (
            "nodes",
            "n2",
            json!({"spec": {"unschedulable": true}}),
            false,
        ),
        (
            "nodes",
            "n2",
            json!({"status": {"allocatable": {"cpu": "0"}}}),
            false,
        ),
        (
            "pods",
            "shop/web-1",
            json!({"status": {"conditions": []}}),
            false,
        ),
        (
            "pods",
            "shop/web-1",
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
            false,
        ),
        (
            "pods",
            "shop/web-0",
            annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""),
            false,
        ),
        (
            "pods",
            "shop/web-0",
            json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}}),
            false,
        ),
        (
            "namespaces",
            "shop",
            annotated("reseat.dev/paused", "true"),
            false,
        ),
        ("machines", "", json!({}), false),
    ];
    for (resource, key, patch, goes) in changes {
        let mut policy = renew(
            json!({"nodeFit": true, "noEvictionPolicy": "Mandatory"}),
            json!({"reseat": {"maxUnavailable": 1}}),
        );
        policy["profiles"][0]["pluginConfig"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "KubevirtMigrationAware"}));
        policy["profiles"][0]["plugins"]["filter"] = json!({"enabled": ["KubevirtMigrationAware"]});
        let mut cluster = shop(2);
        cluster[3] = with(cluster[3].take(), annotated("kubevirt.io/domain", "vm"));
        cluster.push(pod("a", "first-0", "n1", 0));
        let kind = json!({"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance"});
        cluster.push(with(
            objects::object("v1", "CustomResourceDefinition", "", "machines"),
            json!({"spec": kind}),
        ));
        let world = World::new(&policy, cluster);
        world.on_eviction(move |_, objects| {
            if objects.patch(resource, key, patch.clone()).is_none() {
                let machine = objects::object("kubevirt.io/v1", "VirtualMachineInstance", "shop", "vm");
                objects.put(with(
                    machine,
                    json!({"status": {"migrationState": {"startTimestamp": "2026-01-01T00:00:00Z"}}}),
                ));
            }
            slowly()
        });
        world.run_once().await.unwrap();
        assert_eq!(
            world.evicted().contains(&"web-0".into()),
            goes,
            "{resource} {key}"
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_window_that_closes_or_a_policy_that_changes_ends_the_evictions() {
    let world = World::new(
        &renew(
            json!({}),
            json!({"reseat": {"windows": {"allow": [{"to": "00:01"}]}}}),
        ),
        shop(20),
    );
    world.on_eviction(|_, _| Action::Delay(std::time::Duration::from_secs(18)));
    world.run_once().await.unwrap();
    assert_eq!(world.evicted().len(), 4);

    let world = World::new(&renew(json!({}), json!({})), shop(20));
    world.on_eviction(|_, _| slowly());
    let _instance = world.start(every(3)).await;
    pass(7).await;
    world.set_policy(&renew(json!({}), json!({"reseat": {"paused": true}})));
    pass(60).await;
    assert_eq!(world.evicted().len(), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_free_slot_is_promised_once_across_cycles_and_processes() {
    let cluster = [
        objects::node("n1", "a", 4),
        objects::node("n2", "a", 2),
        pod("shop", "a-0", "n1", 2),
        pod("shop", "b-0", "n1", 2),
    ];
    let world = World::new(&renew(fit(), json!({})), cluster);
    let instance = world.start(every(3)).await;
    pass(10).await;
    world.server.objects().remove("pods", "shop/a-0");
    pass(10).await;
    drop(instance);
    world.run_once().await.unwrap();
    assert_eq!(world.evicted(), ["a-0"]);
    let replacement = json!({"metadata": {"creationTimestamp": world.clock.now()}});
    world
        .server
        .objects()
        .put(with(pod("shop", "a-1", "n1", 2), replacement));
    world.run_once().await.unwrap();
    assert_eq!(
        world.evicted(),
        ["a-0", "b-0"],
        "the replacement went elsewhere, so the slot is free"
    );
}

fn three_a_minute() -> World {
    World::new(
        &renew(json!({}), json!({"reseat": {"maxEvictionsPerMinute": 3}})),
        shop(9),
    )
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_kill_at_any_write_forgets_no_eviction() {
    for fatal in 0..8 {
        let world = three_a_minute();
        world.run_and_kill_at_write(once(), fatal).await;
        world.run_once().await.unwrap();
        let before = world.evicted().len();
        assert!(before <= 3, "killed at write {fatal}");
        pass(70).await;
        world.run_once().await.unwrap();
        assert_eq!(world.evicted().len(), before + 3);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_lost_lease_forgets_no_eviction_and_ends_every_write() {
    let world = three_a_minute();
    world
        .server
        .script(|call, objects| match call.name.as_str() {
            "web-2" if call.is_eviction() => Action::Delay(std::time::Duration::from_secs(19)),
            _ if call.body["spec"]["holderIdentity"] == "first" && !objects.evicted.is_empty() => {
                Action::Disconnect
            }
            _ => Action::Serve,
        });
    let _first = world.start(elected("first", every(3))).await;
    pass(25).await;
    let _second = world.start(elected("second", every(3))).await;
    pass(30).await;
    assert_eq!(world.evicted().len(), 3);
    assert_eq!(
        world.server.objects().all("events").count(),
        2,
        "the third answer came after the term"
    );
    pass(40).await;
    assert_eq!(world.evicted().len(), 6);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nothing_is_evicted_that_the_history_cannot_announce() {
    let world = three_a_minute();
    world.server.script(|call, _| {
        if call.is_write() && call.resource == "configmaps" {
            Action::Fail(500)
        } else {
            Action::Serve
        }
    });
    assert!(
        world
            .run_once()
            .await
            .is_err_and(|error| error.to_string().contains("the history cannot be written"))
    );
    assert!(world.eviction_calls().is_empty());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn another_writers_evictions_count_against_the_rate() {
    let world = three_a_minute();
    let history = json!({"version": 1, "moves": [], "holds": [], "recent": [[world.clock.now().as_second(), 2]]});
    let mut theirs = Some(with(
        objects::object("v1", "ConfigMap", "kube-system", "history"),
        json!({"data": {"history.json": history.to_string()}}),
    ));
    world.server.script(move |call, objects| {
        if let Some(map) = theirs.take_if(|_| call.is_write()) {
            objects.put(map);
        }
        Action::Serve
    });
    world.run_once().await.unwrap();
    assert_eq!(world.evicted().len(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn after_a_stop_signal_only_the_history_is_written() {
    let world = World::new(
        &renew(
            json!({}),
            json!({"evictionFailureEventNotification": true, "maxNoOfPodsToEvictTotal": 3}),
        ),
        shop(5),
    );
    world.on_eviction(|_, _| slowly());
    let mut instance = world.start(every(3)).await;
    pass(2).await;
    instance.stop.cancel();
    let before = world.server.calls().len();
    instance.end().await.unwrap();
    let writes = Vec::from_iter(
        world
            .server
            .calls()
            .into_iter()
            .skip(before)
            .filter(Call::is_write),
    );
    assert_eq!(
        Vec::from_iter(writes.iter().map(|call| &call.resource)),
        ["configmaps"]
    );
    let history: Value =
        serde_json::from_str(text(&writes[0].body["data"]["history.json"])).unwrap();
    assert_eq!(
        (
            world.evicted().len(),
            history["evictions"].as_array().map(Vec::len)
        ),
        (1, Some(1))
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_soft_taint_is_written_after_a_stop_signal_or_the_lease() {
    for loses_the_lease in [false, true] {
        let resource = json!({"apiVersion": "operator.openshift.io/v1", "kind": "KubeDescheduler", "spec": {"mode": "Automatic", "profiles": ["AffinityAndTaints"]}});
        let taint = json!({"spec": {"taints": [{"key": "nodeutilization.descheduler.openshift.io/appropriate", "effect": "PreferNoSchedule"}]}});
        let world = World::new(
            &resource,
            (0..30).map(|index| with(objects::node(&format!("n{index}"), "a", 4), taint.clone())),
        );
        world
            .server
            .script(move |call, _| match (call.verb, call.resource.as_str()) {
                ("get", "nodes") => Action::Delay(std::time::Duration::from_secs(14)),
                ("update", "leases") if loses_the_lease => Action::Disconnect,
                _ => Action::Serve,
            });
        let instance = world.start(elected("only", every(3600))).await;
        pass(5).await;
        if !loses_the_lease {
            instance.stop.cancel();
        }
        pass(60).await;
        let verbs = Vec::from_iter(
            world
                .server
                .calls()
                .into_iter()
                .filter(|call| call.resource == "nodes")
                .map(|call| call.verb),
        );
        assert!(
            verbs.contains(&"get") && !verbs.contains(&"patch"),
            "{verbs:?}"
        );
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_negative_grace_period_means_the_pods_own() {
    for (written, sent) in [(-1, Value::Null), (0, json!(0))] {
        let world = World::new(
            &renew(json!({}), json!({"gracePeriodSeconds": written})),
            shop(1),
        );
        world.run_once().await.unwrap();
        assert_eq!(
            world.eviction_calls()[0].body["deleteOptions"]["gracePeriodSeconds"],
            sent
        );
    }
}
