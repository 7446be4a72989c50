//! What `plan`, `simulate` and `validate` say of groups of moves.

use std::fs;

use crate::support::*;

fn pod(app: &str, node: &str, cores: u32) -> Value {
    with(
        objects::pod("shop", app, app, node),
        json!({"spec": {"containers": objects::containers(1000 * cores, 64)}}),
    )
}

fn nodes(count: usize) -> Vec<Value> {
    Vec::from_iter((1..=count).map(|index| objects::node(&format!("n{index}"), "a", 8)))
}

fn with_example(name: &str, cluster: &[Value]) -> Result<Scratch> {
    let scratch = Scratch::with(&Value::Null, cluster)?;
    scratch.write("policy", fs::read(repo("examples").join(name))?)?;
    Ok(scratch)
}

/// These pods have no Deployment, so only a plain eviction can move one. Returns the new policy.
fn allow_gaps(scratch: &Scratch) -> Result<String> {
    scratch
        .run(&format!("plan {INPUTS}"))?
        .ends(0, &["0 evictions", "must stay for now", "MinAvailable"]);
    let unguarded = fs::read_to_string(scratch.path("policy"))? + "  minAvailable: 0\n";
    scratch.write("policy", &unguarded)?;
    Ok(unguarded)
}

#[test]
fn nodes_are_freed_a_few_at_a_time_until_the_rest_are_needed() -> Result<()> {
    let pods = (1..=6).map(|index| pod(&format!("app{index}"), &format!("n{index}"), 2));
    let scratch = with_example("consolidate.yaml", &[nodes(6), pods.collect()].concat())?;
    allow_gaps(&scratch)?;
    scratch
        .run(&format!("plan {INPUTS}"))?
        .ends(0, &["It frees 1 node (8 cores, 32 GiB)."]);
    let plan = scratch.plan("")?.json()?;
    let emptied = items(&plan["nodes"])
        .iter()
        .find(|node| node["podsAfter"] == 0);
    assert_eq!(
        emptied.map(|node| (&node["name"], &node["pods"])),
        Some((&plan["groups"][0]["node"], &json!(1)))
    );
    assert_eq!(plan["evictions"][0]["group"], 0);
    let simulation = scratch
        .run(&format!("simulate {INPUTS} --cycles 12 -o json"))?
        .json()?;
    let in_use = items(&simulation["after"]["utilization"])
        .iter()
        .filter(|node| node["cpu"] != 0.0);
    assert_eq!(
        (in_use.count(), text(&simulation["verdict"]["result"])),
        (2, "settles")
    );
    Ok(())
}

#[test]
fn a_simulation_schedules_the_pods_that_were_pending() -> Result<()> {
    let waiting = |app, cores| {
        with(
            pod(app, "", cores),
            json!({"status": {"phase": "Pending", "conditions": []}}),
        )
    };
    let pods = vec![
        pod("a", "n1", 2),
        pod("b", "n2", 3),
        waiting("big", 8),
        waiting("huge", 9),
    ];
    let scratch = with_example("make-room.yaml", &[nodes(2), pods].concat())?;
    let unguarded = allow_gaps(&scratch)?;

    scratch
        .run(&format!("plan {INPUTS}"))?
        .ends(0, &["It places 1 Pending pod."]);
    for policy in [unguarded.clone(), unguarded.replace("true", "false")] {
        scratch.write("policy", policy)?;
        let simulation = scratch.run(&format!("simulate {INPUTS} -o json"))?.json()?;
        assert_eq!(simulation["pending"], json!(["shop/huge"]));
    }
    scratch
        .run(&format!("plan {INPUTS}"))?
        .ends(0, &["without steering only taints guide the scheduler"]);
    Ok(())
}

#[test]
fn validate_names_a_conflict_what_steering_would_add_and_a_bad_selector() -> Result<()> {
    let packing = |args| profile("pack", "balance", "ConsolidateNodes", args, json!({}));
    let validate = |profiles: &[Value]| {
        Scratch::with(&policy(profiles, json!({})), &[])?.run("validate --policy policy")
    };
    validate(&[packing(json!({})), relieve()])?.ends(
        0,
        &[
            "ConsolidateNodes packs the nodes that LowNodeUtilization spreads over",
            "set reseat.moves.steer",
        ],
    );
    for (key, wrong) in [
        ("nodeSelector", json!("pool in a")),
        ("maxNodes", json!("many")),
        ("cost", json!("Price")),
        ("headroom", json!(100)),
    ] {
        validate(&[packing(json!({key: wrong}))])?.ends(2, &[key]);
    }
    Ok(())
}
