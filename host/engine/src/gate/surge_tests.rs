use serde_json::{Value, json};

use crate::{
    decision::{Cause, Surge},
    plan::Plan,
    testing::*,
};

fn plan(objects: &[Vec<Value>], settings: Value, pods: &[&str]) -> Plan {
    let nodes = [node("n1", 8), node("n2", 4)];
    drain(
        &[&nodes[..], &objects.concat()].concat(),
        moving(settings),
        &context(),
        pods,
    )
}

fn why_not(objects: &[Vec<Value>]) -> String {
    match &plan(objects, json!({}), &["web-0"]).evictions[0].surge {
        Surge::Impossible(why) => why.to_string(),
        other => format!("{other:?}"),
    }
}

fn changed(mut objects: Vec<Value>, at: usize, patch: Value) -> Vec<Value> {
    objects[at] = with(objects[at].take(), patch);
    objects
}

fn in_shop(api_version: &str, kind: &str, rest: Value) -> Vec<Value> {
    vec![with(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "shop", "name": "x"}}),
        rest,
    )]
}

fn quota(resource: &str, hard: &str, used: &str) -> Vec<Value> {
    in_shop(
        "v1",
        "ResourceQuota",
        json!({"status": {"hard": {resource: hard}, "used": {resource: used}}}),
    )
}

#[test]
fn the_plan_says_why_a_pod_cannot_be_surged() {
    let web = || deployment(1, json!({}));
    let limited = changed(
        web(),
        0,
        json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "2"}}}]}}),
    );
    let mounting = changed(
        web(),
        0,
        json!({"spec": {"volumes": [{"name": "x", "persistentVolumeClaim": {"claimName": "x"}}]}}),
    );
    let claim = |mode| {
        in_shop(
            "v1",
            "PersistentVolumeClaim",
            json!({"spec": {"accessModes": [mode]}}),
        )
    };
    let set = json!({"metadata": {"ownerReferences": [{"kind": "StatefulSet", "name": "web", "controller": true}]}});
    let cases = [
        (vec![web()], "On"),
        (
            vec![deployment(1, json!({"strategy": {"type": "Recreate"}}))],
            "Recreate",
        ),
        (
            vec![deployment(
                1,
                json!({"strategy": {"rollingUpdate": {"maxSurge": 0}}}),
            )],
            "maxSurge 0",
        ),
        (
            vec![deployment(
                1,
                json!({"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}),
            )],
            "maxSurge 0",
        ),
        (
            vec![deployment(
                1,
                json!({"strategy": {"rollingUpdate": {"maxSurge": "10%"}}}),
            )],
            "On",
        ),
        (vec![changed(web(), 0, set)], "StatefulSet"),
        (
            vec![changed(web(), 0, json!({"status": {"conditions": []}}))],
            "not Ready",
        ),
        (vec![mounting.clone(), claim("ReadWriteOnce")], "claim x"),
        (vec![mounting.clone(), claim("ReadWriteOncePod")], "claim x"),
        (vec![mounting, claim("ReadWriteMany")], "On"),
        (vec![web(), quota("pods", "1", "1")], "quota of pods"),
        (
            vec![web(), quota("requests.cpu", "1900m", "1")],
            "quota of requests.cpu",
        ),
        (vec![web(), quota("cpu", "2", "1")], "On"),
        (vec![web(), quota("services", "1", "1")], "On"),
        (
            vec![limited, quota("limits.cpu", "3", "2")],
            "quota of limits.cpu",
        ),
    ];
    for (objects, expected) in cases {
        let why = why_not(&objects);
        assert!(why.contains(expected), "{why:?} lacks {expected:?}");
    }
}

#[test]
fn a_surge_keeps_the_minimum_the_cap_and_the_budget_which_a_plain_eviction_would_pass() {
    let budget = |spec: Value| {
        let selected = with(json!({"selector": {"matchLabels": {"app": "web"}}}), spec);
        in_shop(
            "policy/v1",
            "PodDisruptionBudget",
            json!({"spec": selected, "status": {"currentHealthy": 3, "desiredHealthy": 3}}),
        )
    };
    let all = ["web-0", "web-1", "web-2"];
    let cases = [
        (json!({"minAvailable": 2}), vec![], 1, Cause::MinAvailable),
        (
            json!({"minAvailable": "100%"}),
            vec![],
            0,
            Cause::MinAvailable,
        ),
        (json!({"maxUnavailable": 2}), vec![], 2, Cause::WorkloadCap),
        (
            json!({}),
            budget(json!({"minAvailable": 3})),
            0,
            Cause::DisruptionBudget,
        ),
    ];
    for (settings, budget, plain, cause) in cases {
        let surged = plan(
            &[deployment(3, json!({})), budget.clone()],
            settings.clone(),
            &all,
        );
        assert_eq!(evicted(&surged), all);
        let recreated = plan(
            &[
                deployment(3, json!({"strategy": {"type": "Recreate"}})),
                budget,
            ],
            settings,
            &all,
        );
        assert_eq!(
            (evicted(&recreated).len(), refused(&recreated)[0].1),
            (plain, cause)
        );
    }
    for nothing in [
        json!({"maxUnavailable": 0}),
        json!({"maxUnavailable": "0%"}),
        json!({"minAvailable": "100%"}),
    ] {
        let kept = plan(
            &[deployment(3, json!({})), budget(nothing)],
            json!({}),
            &["web-0"],
        );
        assert_eq!(refused(&kept), [("web-0", Cause::DisruptionBudget)]);
    }
}

#[test]
fn a_deployment_that_is_not_settled_is_left_alone() {
    let other_revision = json!({"metadata": {"labels": {"pod-template-hash": "def"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-def"}]}});
    let changes = [
        (1, json!({"status": {"conditions": []}})),
        (1, other_revision),
        (2, json!({"spec": {"replicas": 3}})),
        (
            2,
            json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}),
        ),
    ];
    for (at, change) in changes {
        let kept = plan(
            &[changed(deployment(2, json!({})), at, change)],
            json!({}),
            &["web-0"],
        );
        assert_eq!(refused(&kept), [("web-0", Cause::Unsettled)]);
    }
}

#[test]
fn a_pod_that_is_still_starting_stays_and_one_that_has_not_made_it_goes_first() {
    for (age, stays) in [(5, true), (500, false)] {
        let unready =
            json!({"metadata": {"creationTimestamp": time(age)}, "status": {"conditions": []}});
        let planned = plan(
            &[changed(deployment(1, json!({})), 0, unready)],
            json!({}),
            &["web-0"],
        );
        assert_eq!(refused(&planned) == [("web-0", Cause::Unsettled)], stays);
        assert_eq!(planned.evictions.is_empty(), stays);
    }
}

#[test]
fn a_replacement_that_comes_first_must_fit_beside_its_pod() {
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}});
    let aloof = json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    let zoned = |name, zone| {
        with(
            node(name, 8),
            json!({"metadata": {"labels": {"zone": zone}}}),
        )
    };
    let mut cluster = changed(deployment(1, json!({})), 0, aloof);
    cluster.extend([zoned("n1", "a"), zoned("n2", "a")]);
    let alone = drain(&cluster, moving(json!({})), &context(), &["web-0"]);
    assert_eq!(
        alone.evictions[0].surge,
        Surge::Impossible("its replacement fits only once it has gone".into())
    );
    let kept = drain(
        &cluster,
        moving(json!({"minAvailable": 1})),
        &context(),
        &["web-0"],
    );
    assert_eq!(refused(&kept), [("web-0", Cause::MinAvailable)]);
    cluster.push(zoned("n3", "b"));
    let surged = drain(&cluster, moving(json!({})), &context(), &["web-0"]);
    let entry = surged.eviction(&surged.evictions[0]);
    assert_eq!(
        (entry.destination, surged.evictions[0].is_surged()),
        (Some("n3"), true)
    );
}

#[test]
fn an_open_move_keeps_its_room_and_its_place_under_the_limits() {
    let mut open = deployment(1, json!({}));
    open[0] = detached("web-0");
    let others = vec![pod("big-0", "n1", 4), pod("small-0", "n1", 3)];
    let all = ["web-0", "big-0", "small-0"];
    let beside = plan(&[open.clone(), others.clone()], json!({}), &all);
    assert_eq!(
        (evicted(&beside), refused(&beside)),
        (vec!["small-0"], vec![("big-0", Cause::NoFit)])
    );
    let paced = plan(
        &[open.clone(), others.clone()],
        json!({"maxEvictionsPerMinute": 1}),
        &["small-0"],
    );
    assert_eq!(refused(&paced), [("small-0", Cause::RateLimit)]);
    // Once the replacement has landed, its room is not counted twice.
    let landed = plan(
        &[open, others, vec![replica("web-1", "n2")]],
        json!({}),
        &all,
    );
    assert_eq!(evicted(&landed), ["small-0"]);
}

#[test]
fn a_gated_pod_holds_room_only_once_it_is_nominated() {
    let gated = |node| {
        let status = json!({"phase": "Pending", "nominatedNodeName": node, "conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]});
        vec![
            with(pod("new-0", "", 4), json!({"status": status})),
            pod("old-0", "n1", 1),
        ]
    };
    assert_eq!(
        evicted(&plan(&[gated("")], json!({}), &["old-0"])),
        ["old-0"]
    );
    assert_eq!(
        refused(&plan(&[gated("n2")], json!({}), &["old-0"])),
        [("old-0", Cause::NoFit)]
    );
}
