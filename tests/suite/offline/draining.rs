//! `drain` and `move` on a snapshot, and `simulate --remove-node`.

use crate::support::*;

/// Its pods are on these nodes.
fn workload(kind: &str, app: &str, nodes: &[&str]) -> Vec<Value> {
    let is_deployment = kind == "Deployment";
    let controller = match is_deployment {
        true => {
            json!({"kind": "ReplicaSet", "name": format!("{app}-h"), "uid": app, "controller": true})
        }
        false => json!({"kind": kind, "name": app, "uid": app, "controller": true}),
    };
    let labels = json!({"pod-template-hash": is_deployment.then_some("h")});
    let pods = nodes.iter().enumerate().map(|(ordinal, node)| {
        let pod = sized_pod(app, &format!("{app}-{ordinal}"), node, 100);
        with(
            pod,
            json!({"metadata": {"ownerReferences": [controller], "labels": labels}}),
        )
    });
    let owner = with(
        deployment(app, nodes.len() as u32, 100, json!({})),
        json!({"kind": kind}),
    );
    pods.chain([owner]).collect()
}

fn budget(app: &str, spec: Value, allowed: u32) -> Value {
    let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 1});
    with(
        objects::budget("shop", app, 1),
        json!({"spec": spec, "status": status}),
    )
}

fn scratch(policy: &Value) -> Result<Scratch> {
    let nodes = ["n1", "n2", "n3"].map(|name| objects::node(name, "a", 8));
    let budgets = vec![
        budget("license", json!({"maxUnavailable": 0}), 0),
        budget(
            "ledger",
            json!({"maxUnavailable": null, "minAvailable": 1}),
            0,
        ),
        budget("db", json!({"maxUnavailable": 1}), 1),
    ];
    let shell = with(
        sized_pod("shell", "shell", "n1", 100),
        json!({"metadata": {"ownerReferences": null}}),
    );
    let cluster = [
        nodes.into(),
        workload("Deployment", "web", &["n1", "n1"]),
        workload("Deployment", "license", &["n1"]),
        workload("Deployment", "ledger", &["n1"]),
        workload("StatefulSet", "db", &["n1", "n1", "n2"]),
        workload("StatefulSet", "cache", &["n1"]),
        workload("DaemonSet", "agent", &["n1", "n2"]),
        budgets,
        vec![shell],
    ];
    Scratch::with(policy, &cluster.concat())
}

fn pairs(entries: &Value, key: &str) -> Vec<String> {
    let pair = |entry: &Value| {
        format!(
            "{} {}",
            text(&entry["name"]),
            entry[key].to_string().trim_matches('"')
        )
    };
    items(entries).iter().map(pair).collect()
}

#[test]
fn a_dry_run_takes_turns_and_names_each_blocker_with_its_fix() -> Result<()> {
    let scratch = scratch(&json!({}))?;
    let drain = scratch
        .run("drain n1 --snapshot cluster -o json")?
        .ends(1, &[])
        .json()?;
    assert_eq!(
        pairs(&drain["evictions"], "turn"),
        ["db-0 1", "ledger-0 1", "web-0 1", "web-1 1", "db-1 2"]
    );
    assert_eq!(
        pairs(&drain["blockers"], "cause"),
        [
            "cache-0 MinAvailable",
            "license-0 DisruptionBudget",
            "shell NoOwner"
        ]
    );
    scratch.run("drain node/n1 --snapshot cluster")?.ends(
        1,
        &[
            "budget license allows no further disruption",
            "relax the budget",
            "5 pods would go, and 3 would stay",
        ],
    );
    let forced = scratch
        .run("drain n1 --snapshot cluster --force -o json")?
        .ends(1, &[])
        .json()?;
    assert_eq!(
        pairs(&forced["blockers"], "cause"),
        ["license-0 DisruptionBudget"]
    );
    assert_eq!(
        pairs(&forced["evictions"], "forced")[4..],
        ["db-1 null", "cache-0 true", "shell true"]
    );
    scratch
        .run("drain n2 n3 --snapshot cluster")?
        .ends(0, &["shop/db-2", "1 pod would go, and none would stay"]);
    let all = scratch
        .run("drain -l topology.kubernetes.io/zone=a --snapshot cluster -o json")?
        .ends(1, &[])
        .json()?;
    assert!(
        items(&all["evictions"]).is_empty()
            && pairs(&all["blockers"], "cause").contains(&"web-0 NoFit".into())
    );
    Ok(())
}

#[test]
fn a_move_is_of_one_pod_and_bad_names_are_refused() -> Result<()> {
    let scratch = scratch(&json!({}))?;
    for (words, moved) in [
        ("shop/web-1 --to n2", "web-1 n2"),
        ("pod/db-1 -n shop --to n3", "db-1 n3"),
    ] {
        let result = scratch
            .run(&format!("move {words} --snapshot cluster -o json"))?
            .ends(0, &[])
            .json()?;
        assert_eq!(pairs(&result["evictions"], "destination"), [moved]);
    }
    scratch
        .run("move shop/cache-0 --snapshot cluster")?
        .ends(1, &["pass --force for an outage"]);
    for (words, cause) in [
        ("drain nn1", "did you mean n1?"),
        ("drain -l pool=none", "no node matches"),
        ("drain --selector=", "would take every node"),
        ("drain -l a=(", "--selector"),
        ("drain", "NODE"),
        ("drain n1 --timeout 5", "--timeout"),
        ("move shop/none", "there is no pod shop/none"),
        ("move shop/agent-0", "can run on no other node"),
        ("move shop/web-0 --to n1", "is on n1 already"),
        ("move shop/web-0 --to n9", "there is no node"),
    ] {
        scratch
            .run(&format!("{words} --snapshot cluster"))?
            .ends(2, &[cause]);
    }
    Ok(())
}

#[test]
fn a_removed_node_is_drained_as_the_policy_would_have_it() -> Result<()> {
    for (reseat, ledger) in [
        (json!({}), Some("ledger-0 DisruptionBudget")),
        (json!({"drains": {"enabled": true}}), None),
    ] {
        let scratch = scratch(&policy(&[], json!({"reseat": reseat})))?;
        let words = format!("simulate {INPUTS} --remove-node n1");
        let simulation = scratch
            .run(&format!("{words} -o json"))?
            .ends(0, &[])
            .json()?;
        let expected = [
            Some("cache-0 MinAvailable"),
            ledger,
            Some("license-0 DisruptionBudget"),
            Some("shell NoOwner"),
        ];
        assert_eq!(
            pairs(&simulation["drain"]["blockers"], "cause"),
            Vec::from_iter(expected.into_iter().flatten())
        );
        scratch
            .run(&format!("{words} --fail-on-outage"))?
            .ends(1, &["pods would block the drain", "shop/shell"]);
    }
    Ok(())
}

#[test]
fn a_simulation_waits_for_a_namespaces_window() -> Result<()> {
    let windows = json!({"reseat.dev/windows": "allow: [{days: [Sat]}]"});
    let mut cluster = shop(1);
    cluster[0] = with(
        objects::namespace("shop"),
        json!({"metadata": {"annotations": windows}}),
    );
    let evacuating = profile(
        "p",
        "deschedule",
        "EvacuateNodes",
        json!({"nodeNames": ["n1"]}),
        json!({}),
    );
    cluster[1]["spec"]["unschedulable"] = true.into();
    let scratch = Scratch::with(&policy(&[evacuating], json!({})), &cluster)?;
    let simulation = scratch
        .run(&format!("simulate {INPUTS} --cycles 4 -o json"))?
        .ends(0, &[])
        .json()?;
    let cycle = &simulation["cycles"][1];
    assert_eq!(
        (text(&cycle["now"]), items(&cycle["evictions"]).len()),
        ("2026-01-03T00:00:00Z", 1)
    );
    Ok(())
}
