//! What `plan`, `diff`, `explain` and `validate` say of a change, and how they fail a pipeline.

use crate::support::*;

/// Three replicas of `web` and a lone `db` in `shop`, and a lone `cache` in `ops`, all on n1.
fn cluster() -> Vec<Value> {
    let others = [
        objects::pod("shop", "db", "db-0", "n1"),
        objects::pod("ops", "cache", "cache-0", "n1"),
    ];
    [&shop(3)[..], &others].concat()
}

fn ready(plan: &Value) -> Vec<(&str, u64, u64)> {
    let count = |workload: &Value, key: &str| workload[key].as_u64().unwrap_or(u64::MAX);
    Vec::from_iter(items(&plan["workloads"]).iter().map(|loss| {
        (
            text(&loss["name"]),
            count(loss, "ready"),
            count(loss, "readyLeast"),
        )
    }))
}

#[test]
fn a_plan_opens_with_the_workloads_that_go_down() -> Result<()> {
    let scratch = Scratch::with(
        &evict_old(json!({"reseat": {"maxUnavailable": 1}})),
        &cluster(),
    )?;
    assert_eq!(
        ready(&scratch.plan("")?.json()?),
        [("cache", 1, 0), ("db", 1, 0), ("web", 3, 2)]
    );
    let table = scratch.run(&format!("plan {INPUTS}"))?.ends(0, &[]).out;
    assert!(
        table.starts_with(
            "2 workloads drop to no Ready pod: ops/ReplicaSet/cache, shop/ReplicaSet/db."
        ),
        "{table}"
    );
    assert!(table.find("Totals by strategy") < table.find("shop/web-00"));

    scratch
        .plan("--fail-on-outage")?
        .ends(1, &["2 workloads would have no Ready pod"])
        .json()?;
    scratch
        .plan("--max-evictions 2")?
        .ends(1, &["found 3 evictions"])
        .json()?;
    scratch.plan("--max-evictions 3")?.ends(0, &[]);
    let narrowed = scratch
        .plan("-n ops --max-evictions 1")?
        .ends(0, &[])
        .json()?;
    assert_eq!(
        (names(&narrowed["evictions"]), ready(&narrowed)),
        (vec!["ops/cache-0".into()], vec![("cache", 1, 0)])
    );
    scratch.plan("-n opps")?.ends(2, &["there is no namespace"]);
    Ok(())
}

#[test]
fn a_surged_pod_and_one_that_is_down_already_are_no_outage() -> Result<()> {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "api-abc", "uid": "rs", "controller": true});
    let api =
        json!({"metadata": {"labels": {"pod-template-hash": "abc"}, "ownerReferences": [owner]}});
    let pods = [
        with(objects::pod("shop", "api", "api-0", "n1"), api),
        deployment("api", 1, 100, json!({})),
        with(
            objects::pod("shop", "sick", "sick-0", "n1"),
            json!({"status": {"conditions": []}}),
        ),
    ];
    let scratch = Scratch::with(
        &evict_old(json!({"reseat": {"moves": {"surge": true}}})),
        &[&shop(0)[..], &pods].concat(),
    )?;
    assert_eq!(
        ready(&scratch.plan("--fail-on-outage")?.ends(0, &[]).json()?),
        [("api", 1, 1), ("sick", 0, 0)]
    );
    Ok(())
}

#[test]
fn tainted_nodes_do_not_set_the_range_of_the_others() -> Result<()> {
    let tainted = |name| {
        with(
            objects::node(name, "b", 4),
            json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}),
        )
    };
    let mut cluster = [
        shop(0),
        vec![
            tainted("g1"),
            tainted("g2"),
            sized_pod("train", "train-0", "g1", 3800),
        ],
    ]
    .concat();
    cluster.extend((0..3).map(|index| sized_pod("web", &format!("web-{index}"), "n1", 1000)));
    let scratch = Scratch::with(&policy(&[relieve()], json!({})), &cluster)?;
    let pools = |flags| {
        let plan = scratch.plan(flags)?.json()?;
        let ends = |pool: &Value| {
            json!([
                pool["name"],
                pool["cpu"]["least"],
                pool["cpu"]["most"],
                pool["cpuAfter"]["least"],
                pool["cpuAfter"]["most"]
            ])
        };
        anyhow::Ok(Value::from_iter(items(&plan["pools"]).iter().map(ends)))
    };
    assert_eq!(
        pools("")?,
        json!([
            ["taint gpu", 0.0, 95.0, 0.0, 95.0],
            ["untainted", 0.0, 75.0, 25.0, 50.0]
        ])
    );
    assert_eq!(
        pools("--group-by topology.kubernetes.io/zone")?[0],
        json!(["a", 0.0, 75.0, 25.0, 50.0])
    );
    scratch
        .plan("--group-by topology.kubernetes.io/zoen")?
        .ends(2, &["did you mean topology.kubernetes.io/zone?"]);
    scratch
        .run(&format!("plan {INPUTS}"))?
        .ends(0, &["1 node is relieved", "75% -> 50%"]);
    Ok(())
}

#[test]
fn diff_lists_what_only_one_policy_evicts_and_judges_the_new_one() -> Result<()> {
    let sparing = |namespace: &str| {
        evict_old(json!({"reseat": {"maxUnavailable": 1, "namespaces": {"exclude": [namespace]}}}))
    };
    let scratch = Scratch::with(&sparing("shop"), &cluster())?;
    scratch.write("new", sparing("ops").to_string())?;
    let diff = |words: &str| scratch.run(&format!("diff {words} --snapshot cluster"));
    let found = diff("policy new -o json --max-evictions 1")?
        .ends(1, &["found 2 evictions"])
        .json()?;
    assert_eq!(names(&found["added"]), ["shop/db-0", "shop/web-00"]);
    assert_eq!(names(&found["removed"]), ["ops/cache-0"]);
    assert_eq!(found["added"][0]["strategy"], "PodLifeTime");
    assert_eq!(
        diff("new new -o json")?.json()?,
        json!({"added": [], "removed": []})
    );
    assert!(
        diff("policy new")?
            .out
            .starts_with("1 more workload drops to no Ready pod: shop/ReplicaSet/db.")
    );
    Ok(())
}

#[test]
fn diff_shows_both_sides_of_a_changed_eviction_and_the_nodes_that_are_freed() -> Result<()> {
    let mut cluster = shop(1);
    cluster.push(sized_pod("db", "db-0", "n2", 2000));
    let scratch = Scratch::with(&evict_old(json!({"maxNoOfPodsToEvictTotal": 0})), &cluster)?;
    let packing = profile("p", "balance", "ConsolidateNodes", json!({}), json!({}));
    scratch.write(
        "packing",
        policy(&[packing], json!({"reseat": {"moves": {"steer": true}}})).to_string(),
    )?;
    scratch.write("renewing", evict_old(json!({})).to_string())?;
    let diff = |words: &str| scratch.run(&format!("diff {words} --snapshot cluster"));
    diff("policy packing")?.ends(
        0,
        &[
            "Nodes emptied: 0 under the old policy, 1 under the new.",
            "Only the new policy empties n1.",
            "unchanged -> emptied",
        ],
    );
    diff("packing policy")?.ends(0, &["Only the old policy empties n1."]);
    diff("renewing packing")?.ends(
        0,
        &[
            "1 removed and 1 changed",
            "(any) -> n2",
            "PodLifeTime -> ConsolidateNodes",
        ],
    );
    let changed = diff("renewing packing -o json")?.json()?["changed"].take();
    assert_eq!(
        [
            &changed[0]["old"]["strategy"],
            &changed[0]["new"]["destination"]
        ],
        ["PodLifeTime", "n2"]
    );
    Ok(())
}

#[test]
fn an_undone_move_is_no_eviction() -> Result<()> {
    let episodes = ["Helped", "Undone", "CameBack"].map(|outcome| json!({
        "at": 1, "name": "web-00", "uid": outcome, "workload": {"namespace": "shop", "kind": "ReplicaSet", "name": "web"}, "controller": "web", "newest": 0,
        "node": "n1", "profile": "p", "strategy": "Any", "reason": "", "isRenewal": false, "outcome": outcome,
    }));
    let header =
        json!({"version": 1, "chronicle": {"version": 1, "isCut": false, "episodes": episodes}});
    let scratch = Scratch::new()?;
    scratch.write(
        "cluster",
        with(list(&shop(0)), json!({"reseat": header})).to_string(),
    )?;
    scratch.run("history --snapshot cluster")?.ends(
        0,
        &[
            "1 eviction did not help: 1 CameBack.",
            "1 move was undone",
            "2 evictions, of which 1 helped.",
        ],
    );
    Ok(())
}

#[test]
fn markdown_keeps_text_as_text_and_fits_a_comment() -> Result<()> {
    let named = with(
        lifetime(1, json!({})),
        json!({"name": "a|b `c` <img> @all [x](y)"}),
    );
    let pods = (0..900).map(|index| {
        objects::pod(
            "shop",
            &format!("{index:x>250}"),
            &format!("{index:y>250}"),
            "n1",
        )
    });
    let scratch = Scratch::with(
        &policy(&[named], json!({})),
        &[shop(0), pods.collect()].concat(),
    )?;
    let markdown = scratch
        .run(&format!("plan {INPUTS} -o markdown"))?
        .ends(
            0,
            &[
                "| `` a\\|b `c` <img> @all [x](y) `` |",
                "more; `-o html` has all",
            ],
        )
        .out;
    assert!(markdown.contains("- **Warning:** 900 workloads drop to no Ready pod: `shop/"));
    assert!(markdown.len() < 65_536);
    Ok(())
}

#[test]
fn validate_warns_of_what_matches_nothing_and_strict_fails_on_it() -> Result<()> {
    let args = json!({"maxPodLifeTimeSeconds": 60, "namespaces": {"exclude": ["shpo"]}, "labelSelector": {"matchLabels": {"app": "wbe"}}});
    let profiles = [
        profile(
            "age",
            "deschedule",
            "PodLifeTime",
            args,
            json!({"nodeSelector": "pool=none"}),
        ),
        profile(
            "pack",
            "balance",
            "HighNodeUtilization",
            json!({"thresholds": {"cpu": 20}}),
            json!({}),
        ),
    ];
    let scratch = Scratch::with(&policy(&profiles, json!({})), &shop(1))?;
    scratch
        .run("validate --strict --policy policy")?
        .ends(0, &["valid"]);
    scratch.run("validate --policy policy --snapshot cluster")?.ends(0, &[
        "args.namespaces.exclude[0]: this cluster has no namespace \"shpo\", so this protects nothing; did you mean shop?",
        "pluginConfig[1].args.labelSelector: matches no pod",
        "pluginConfig[0].args.nodeSelector: matches no node",
        "HighNodeUtilization needs steering or a scheduler that packs",
    ]);
    scratch
        .run("validate --strict --policy policy --snapshot cluster")?
        .ends(2, &["4 warnings"]);

    let packing = with(
        objects::object("config.openshift.io/v1", "Scheduler", "", "cluster"),
        json!({"spec": {"profile": "HighNodeUtilization"}}),
    );
    for (top, scheduler) in [
        (json!({"reseat": {"moves": {"steer": true}}}), None),
        (json!({}), Some(packing)),
    ] {
        Scratch::with(
            &policy(&profiles[1..], top),
            &Vec::from_iter(shop(1).into_iter().chain(scheduler)),
        )?
        .run("validate --strict --policy policy --snapshot cluster")?
        .ends(0, &[]);
    }
    Ok(())
}

#[test]
fn a_case_can_bound_the_count_the_namespaces_and_the_destination() -> Result<()> {
    let scratch = Scratch::with(
        &policy(&[lifetime(60, json!({"nodeFit": true}))], json!({})),
        &[shop(2), vec![objects::namespace("ops")]].concat(),
    )?;
    for (expect, code, said) in [
        (
            json!({"atMost": 2, "noneIn": ["ops"], "destinations": {"shop/web-00": "n2"}}),
            0,
            "1 passed",
        ),
        (
            json!({"atMost": 1}),
            1,
            "found 2 evictions, and expected at most 1",
        ),
        (json!({"noneIn": ["shop"]}), 1, "+ shop/web-01 was evicted"),
        (json!({"noneIn": ["opps"]}), 1, "noneIn checks nothing"),
        (
            json!({"destinations": {"shop/web-00": "n1"}}),
            1,
            "expected to go to n1, and goes to n2",
        ),
        (json!({"says": ["old"]}), 2, "says nothing of which pods go"),
    ] {
        let case = json!({"apiVersion": "reseat.dev/v1", "kind": "TestCase", "name": "c", "policy": "policy", "cluster": {"snapshot": "cluster"}, "expect": expect});
        scratch.write("a.case.json", case.to_string())?;
        scratch.run("test .")?.ends(code, &[said]);
    }
    Ok(())
}

#[test]
fn explain_leads_with_what_could_move_and_says_why_each_better_node_is_out() -> Result<()> {
    let daemon = json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "cilium", "uid": "d", "controller": true}]}, "spec": {"priority": 2_000_001_000}});
    let cluster = [
        objects::node("n1", "a", 4),
        objects::node("small", "a", 2),
        with(
            objects::node("tainted", "a", 16),
            json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}),
        ),
        with(objects::pod("net", "cilium", "cilium-0", "n1"), daemon),
        sized_pod("web", "web-0", "n1", 1500),
        sized_pod("web", "web-1", "n1", 1500),
    ];
    let scratch = Scratch::with(&policy(&[relieve()], json!({})), &cluster)?;
    let explain = |words: &str| scratch.run(&format!("explain {words} {INPUTS}"));
    let said = explain("node/n1")?
        .ends(
            0,
            &[
                "small would be better, but it would be overutilized with it",
                "tainted would be better, but it has an untolerated taint",
            ],
        )
        .out;
    assert!(said.starts_with("shop/web-0 on n1 stays"), "{said}");
    assert_eq!(said.matches("cilium").count(), 1);
    for words in ["node/n1", "node/n1 -o json", "net/cilium-0"] {
        assert!(
            !explain(words)?
                .ends(0, &["cilium-0"])
                .out
                .contains("defaultDisabled")
        );
    }
    explain("web-1 -n shop")?.ends(0, &["shop/web-1 on n1"]);
    explain("rs/web -n shop")?.ends(0, &["shop/web-0 on n1", "shop/web-1 on n1"]);
    Ok(())
}

#[test]
fn a_history_of_version_1_tells_all_that_it_has() -> Result<()> {
    let workload = json!({"namespace": "shop", "kind": "Deployment", "name": "gone"});
    let step = json!({"workload": workload, "controller": "gone-abc", "strategy": "RemoveDuplicates", "at": 1_767_225_500, "pods": 2, "origins": ["n1", "n2"], "newest": 0, "replicas": 3});
    let hold = json!({"workload": workload, "strategy": "RemoveDuplicates", "outcome": "CameBack", "strikes": 1, "until": 1_767_229_200});
    let header = json!({"version": 1, "takenAt": "2026-01-01T00:00:00Z", "history": {"version": 1, "moves": [step], "holds": [hold], "recent": []}});
    let scratch = Scratch::with(&evict_old(json!({})), &[])?;
    scratch.write(
        "cluster",
        with(list(&shop(1)), json!({"reseat": header})).to_string(),
    )?;
    let history = |words: &str| scratch.run(&format!("history {words} --snapshot cluster"));
    let told = history("shop/deploy/gone -o json")?.json()?;
    assert_eq!(
        Vec::from_iter(
            items(&told["moves"])
                .iter()
                .map(|story| text(&story["node"]))
        ),
        ["n1", "n2"]
    );
    assert_eq!(told["holds"], json!([hold]));
    history("shop")?.ends(
        0,
        &[
            "2 evictions",
            "reaches back to 2025-12-31T23:58:20Z",
            "came back to the same node",
        ],
    );
    for words in ["ops", "--since 1m", "-n shop other"] {
        assert_eq!(
            history(&format!("{words} -o json"))?.json()?["moves"],
            json!([])
        );
    }
    scratch
        .run(&format!("explain shop/gone {INPUTS}"))?
        .ends(0, &["no longer in the cluster", "evicted from n2"]);
    Ok(())
}

#[test]
fn the_last_of_several_replicas_waits_and_so_is_no_outage() -> Result<()> {
    let plan = Scratch::with(&evict_old(json!({})), &shop(3))?
        .plan("--fail-on-outage")?
        .ends(0, &[])
        .json()?;
    assert_eq!(
        (items(&plan["evictions"]).len(), ready(&plan)),
        (3, vec![("web", 3, 1)])
    );
    Ok(())
}

#[test]
fn a_renewal_that_ends_running_work_names_its_job_and_fails_the_pipeline() -> Result<()> {
    // Without a restart policy the snapshot does not show that the work is safe.
    for spec in [
        json!({"restartPolicy": "Never"}),
        json!({"restartPolicy": null}),
    ] {
        let mut cluster = shop(2);
        for pod in &mut cluster[3..] {
            pod["metadata"]["ownerReferences"] =
                json!([{"kind": "Job", "name": "etl", "controller": true}]);
            *pod = with(pod.take(), json!({"spec": spec}));
        }
        let ran = Scratch::with(&evict_old(json!({"maxNoOfPodsToEvictTotal": 1})), &cluster)?
            .run(&format!("plan {INPUTS} --fail-on-outage"))?
            .ends(
                1,
                &["1 workload loses running work, and may fail: shop/Job/etl."],
            );
        assert!(!ran.out.contains("keeps one"), "{}", ran.out);
    }
    Ok(())
}

#[test]
fn a_plan_opens_with_the_workloads_that_it_brings_together() -> Result<()> {
    let mut cluster = shop(2);
    cluster[4]["spec"]["nodeName"] = "n2".into();
    let packing = profile("p", "balance", "ConsolidateNodes", json!({}), json!({}));
    let steering = json!({"reseat": {"moves": {"steer": true}}});
    let table = Scratch::with(&policy(&[packing], steering), &cluster)?
        .run(&format!("plan {INPUTS}"))?
        .out;
    assert!(
        table.starts_with("1 workload ends with all replicas in one place"),
        "{table}"
    );
    Ok(())
}
