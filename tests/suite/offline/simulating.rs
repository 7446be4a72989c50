//! `simulate` says "settles" only of a policy that has had its chance to move pods.

use crate::support::*;

/// Beside a packing scheduler, `relieve` sends a pod from n1 and gets it back.
fn lopsided() -> Vec<Value> {
    [
        shop(0),
        (0..4)
            .map(|index| sized_pod("web", &format!("web-{index}"), "n1", 700))
            .collect(),
    ]
    .concat()
}

fn simulate(policy: &Value, cluster: &[Value], flags: &str) -> Result<Ran> {
    Scratch::with(policy, cluster)?.run(&format!("simulate {INPUTS} {flags}"))
}

#[test]
fn a_loop_is_found_behind_a_closed_window_and_behind_min_pod_age() -> Result<()> {
    let sunday = json!({"allow": [{"days": ["Sun"], "from": "03:00", "to": "03:02"}]});
    let mut patient = relieve();
    patient["pluginConfig"][0]["args"]["minPodAge"] = "1h".into();
    for written in [
        policy(&[relieve()], json!({"reseat": {"windows": sunday}})),
        policy(
            &[relieve()],
            json!({"reseat": {"profiles": {"load": {"windows": sunday}}}}),
        ),
        policy(std::slice::from_ref(&patient), json!({})),
        policy(&[patient], json!({"reseat": {"windows": sunday}})),
    ] {
        simulate(&written, &lopsided(), "--scheduler packing --fail-on-loop")?
            .ends(1, &["the policy loops"]);
        simulate(&written, &lopsided(), "--fail-on-loop")?.ends(0, &["the policy settles"]);
    }
    Ok(())
}

#[test]
fn a_policy_that_never_gets_its_chance_is_not_said_to_settle() -> Result<()> {
    let observed =
        json!({"reseat": {"plugins": [{"name": "LowNodeUtilization", "observe": true}]}});
    for (top, why) in [
        (
            json!({"reseat": {"windows": {"forbid": [{"from": "00:00"}]}}}),
            "its windows never open",
        ),
        (json!({"reseat": {"paused": true}}), "evictions are paused"),
        (
            json!({"maxNoOfPodsToEvictTotal": 0}),
            "a limit keeps LowNodeUtilization from acting",
        ),
        (
            observed.clone(),
            "LowNodeUtilization is only observed; --armed simulates it as if it could evict",
        ),
    ] {
        let ran = simulate(
            &policy(&[relieve()], top),
            &lopsided(),
            "--scheduler packing --fail-on-loop -o json",
        )?;
        assert_eq!(
            ran.ends(1, &["cannot be judged"]).json()?["verdict"],
            json!({"result": "unknown", "why": [why]})
        );
    }
    simulate(
        &policy(&[relieve()], observed),
        &lopsided(),
        "--scheduler packing --armed",
    )?
    .ends(0, &["the policy loops"]);
    Ok(())
}

#[test]
fn endless_renewal_and_stranded_replacements_come_first() -> Result<()> {
    let renewing = simulate(&policy(&[lifetime(60, json!({}))], json!({})), &shop(3), "")?.out;
    assert!(
        renewing.starts_with("3 of the cluster's 3 pods are renewed in every cycle.")
            && !renewing.contains("settles"),
        "{renewing}"
    );

    let mut cluster = shop(2);
    cluster[3]["spec"]["nodeSelector"] = json!({"pool": "gone"});
    let stranding = simulate(
        &evict_old(json!({"reseat": {"maxUnavailable": 1}})),
        &cluster,
        "--fail-on-outage",
    )?;
    let said = stranding.ends(1, &["1 replacement would stay Pending"]).out;
    assert!(
        said.starts_with("1 pod is left Pending, 1 of them in place") && !said.contains("settles"),
        "{said}"
    );
    Ok(())
}

#[test]
fn with_a_namespace_only_its_stranded_pods_count() -> Result<()> {
    let mut cluster = [shop(2), vec![objects::namespace("ops")]].concat();
    cluster[3]["spec"]["nodeSelector"] = json!({"pool": "gone"});
    let written = evict_old(json!({"reseat": {"maxUnavailable": 1}}));
    for (namespace, stranded) in [("shop", 1), ("ops", 0)] {
        let found = simulate(
            &written,
            &cluster,
            &format!("-n {namespace} --fail-on-outage -o json"),
        )?
        .ends(stranded, &[])
        .json()?;
        assert_eq!(
            (items(&found["pending"]).len(), &found["stranded"]),
            (stranded as usize, &json!(stranded))
        );
    }
    Ok(())
}

#[test]
fn a_violation_is_a_node_or_a_workload_however_many_pods_are_tried() -> Result<()> {
    let local = json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}});
    let mut cluster = [
        lopsided(),
        vec![objects::node("n3", "a", 4), objects::node("n4", "a", 4)],
    ]
    .concat();
    cluster.extend((0..30).map(|index| {
        with(
            sized_pod("held", &format!("held-{index}"), "n3", 100),
            local.clone(),
        )
    }));
    let written = policy(&[relieve()], json!({"maxNoOfPodsToEvictTotal": 1}));
    let result = simulate(&written, &cluster, "-o json")?.json()?;
    assert_eq!(
        ["before", "after"].map(|time| &result[time]["violations"]["LowNodeUtilization"]),
        [2, 1]
    );
    assert_eq!(
        result["after"]["findings"]["LowNodeUtilization"],
        json!({"unit": "node", "causes": {"LocalStorage": 1}})
    );
    Ok(())
}

#[test]
fn nodes_can_be_added_removed_and_tainted_first() -> Result<()> {
    let daemon = json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "net", "uid": "d", "controller": true}]}});
    let cluster = [
        lopsided(),
        vec![
            with(sized_pod("net", "net-0", "n1", 400), daemon),
            sized_pod("db", "db-0", "n2", 2000),
        ],
    ]
    .concat();
    let run = |flags: &str| {
        simulate(
            &policy(&[relieve()], json!({})),
            &cluster,
            &format!("-o json {flags}"),
        )
    };
    let cpu = |flags: &str, time: &str| {
        let result = run(flags)?.ends(0, &[]).json()?;
        let nodes = items(&result[time]["utilization"])
            .iter()
            .map(|node| (text(&node["node"]), node["cpu"].clone()));
        anyhow::Ok((Value::from_iter(nodes), result["stranded"].clone()))
    };
    assert_eq!(
        cpu("--add-nodes n1=2", "before")?.0,
        json!({"n1": 80.0, "n1-new1": 10.0, "n1-new2": 10.0, "n2": 50.0})
    );
    // Two pods leave n1, and the scheduler's default spread gives each a node of its own.
    assert_eq!(
        cpu("--add-nodes n1", "after")?.0,
        json!({"n1": 45.0, "n1-new1": 27.5, "n2": 67.5})
    );
    assert_eq!(
        cpu("--remove-node n1", "after")?,
        (json!({"n2": 85.0}), json!(2))
    );
    assert_eq!(
        cpu("--taint-node n2=a=b:NoSchedule", "after")?,
        (json!({"n1": 80.0, "n2": 50.0}), json!(0))
    );
    assert_eq!(
        cpu("--taint-node n2=a:NoExecute", "after")?,
        (json!({"n1": 80.0, "n2": 0.0}), json!(1))
    );
    run("--remove-node n11")?.ends(2, &["did you mean n1?"]);
    run("--taint-node n1=a")?.ends(2, &["write one such as"]);
    Ok(())
}
