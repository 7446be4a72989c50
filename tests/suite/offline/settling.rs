//! Policies of several strategies under `nodeFit` come to rest, and leave no pod Pending on the way.
//!
//! `RESEAT_SETTLING_CLUSTERS` sets how many clusters are tried. The default is 20.

use std::collections::BTreeSet;

use objects::{HOST, ZONE};
use reseat_rig::generate::{Recipe, tight::Tight};

use crate::support::*;

fn simulate(policy: &Value, objects: &[Value], scheduler: &str) -> Result<Value> {
    let words = format!(
        "simulate --policy policy --snapshot cluster --now 2026-01-01T00:00:00Z --cycles 20 --scheduler {scheduler} -o json"
    );
    Scratch::with(policy, objects)?
        .run(&words)?
        .ends(0, &[])
        .json()
}

#[test]
fn seeded_clusters_settle() -> Result<()> {
    let mut restless = Vec::new();
    let mut evictions = 0;
    let seeds = seeds("RESEAT_SETTLING_CLUSTERS", 20)?;
    // In these the scheduler sends a pod past its planned node, to one that it overloads.
    let missing = [329, 552, 894, 1686, 1691];
    for cluster in seeds.clone().chain(missing).map(Tight::new) {
        let scheduler = if cluster.packs {
            "packing"
        } else {
            "spreading"
        };
        let simulation = simulate(&cluster.policy, &cluster.objects, scheduler)?;
        evictions += items(&simulation["cycles"][0]["evictions"]).len();
        if simulation["verdict"]["result"] != "settles"
            || items(&simulation["pending"])
                .iter()
                .any(|pod| !text(pod).contains("/waiting-"))
        {
            restless.push(format!(
                "{} {scheduler}: {} {}",
                cluster.name, simulation["verdict"], simulation["pending"]
            ));
        }
    }
    println!("{evictions} evictions in the first cycles");
    assert!(evictions as u64 >= 2 * seeds.end);
    assert!(restless.is_empty(), "{}", restless.join("\n"));
    Ok(())
}

/// Above 100 nodes a pass is resumed and not repeated, and the rehearsal comes last.
#[test]
fn a_large_cluster_is_planned_again_from_the_strategy_whose_move_would_not_last() -> Result<()> {
    let scratch = Scratch::new()?;
    let recipe = Recipe {
        lean: true,
        pods_per_node: 20,
        ..Recipe::new(105)
    };
    recipe.write(std::fs::File::create(scratch.path("cluster"))?)?;
    std::fs::copy(repo("examples/policy.yaml"), scratch.path("policy"))?;
    let inputs = "--policy policy --snapshot cluster -o json";
    let plan = scratch
        .run(&format!("plan {inputs}"))?
        .ends(0, &["would move it again"])
        .json()?;
    let entries = [&plan["evictions"], &plan["refused"]].map(items).concat();
    let verdicts = BTreeSet::from_iter(
        entries
            .iter()
            .map(|entry| ["namespace", "name", "strategy"].map(|key| text(&entry[key]))),
    );
    assert_eq!(verdicts.len(), entries.len());
    let strategies = BTreeSet::from_iter(
        items(&plan["evictions"])
            .iter()
            .map(|entry| text(&entry["strategy"])),
    );
    assert_eq!(strategies.len(), 9, "{strategies:?}");
    let simulation = scratch
        .run(&format!("simulate {inputs}"))?
        .ends(0, &[])
        .json()?;
    assert_eq!(simulation["verdict"]["result"], "settles");
    assert_eq!(simulation["pending"], json!([]));
    Ok(())
}

#[test]
fn two_hard_constraints_are_restored_at_a_pace_that_strands_no_pod() -> Result<()> {
    let mut cluster = Vec::from_iter(
        (0..9).map(|index| objects::node(&format!("n{index}"), ["a", "b", "c"][index % 3], 4)),
    );
    let spread = json!({"spec": {"topologySpreadConstraints": [objects::spread("web", ZONE), objects::spread("web", HOST)]}});
    cluster.extend((0..18).map(|index| {
        with(
            objects::pod(
                "shop",
                "web",
                &format!("web-{index}"),
                &format!("n{}", index / 6),
            ),
            spread.clone(),
        )
    }));
    let written = policy(
        &[profile(
            "p",
            "balance",
            "RemoveDuplicates",
            json!({}),
            json!({"nodeFit": true}),
        )],
        json!({}),
    );
    Scratch::with(&written, &cluster)?
        .plan("")?
        .ends(0, &["\"cause\": \"ArrivalOrder\""]);
    let simulation = simulate(&written, &cluster, "spreading")?;
    assert_eq!(simulation["pending"], json!([]));
    assert_eq!(simulation["verdict"]["result"], "settles");
    assert_eq!(simulation["after"]["violations"]["RemoveDuplicates"], 0);
    Ok(())
}
