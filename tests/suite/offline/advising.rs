//! `reseat advise`, and savings in money.

use std::{collections::BTreeMap, fs};

use reseat_rig::generate::{Recipe, Shape};

use crate::support::*;

const ADVISE: &str = "advise --snapshot cluster --price-annotation example.com/hourly-usd";

fn demo() -> Result<Scratch> {
    let scratch = Scratch::new()?;
    scratch.write("cluster", fs::read(repo("examples/shop.json"))?)?;
    Ok(scratch)
}

fn subjects(advice: &Value) -> BTreeMap<&str, Vec<&str>> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for finding in items(&advice["findings"]) {
        assert!(!text(&finding["fix"]).is_empty(), "{finding}");
        (by_kind.entry(text(&finding["kind"])).or_default())
            .extend(items(&finding["subjects"]).iter().map(text));
    }
    by_kind
}

/// Both forms of the starting point are sound, settle, and reach the advice's saving.
fn follow(scratch: &Scratch, advise: &str) -> Result<Value> {
    let advice = scratch.run(&format!("{advise} -o json"))?.json()?;
    for form in ["policy", "values"] {
        let printed = scratch
            .run(&format!("{advise} -o {form}"))?
            .ends(0, &["# "]);
        scratch.write("policy", &printed.out)?;
        scratch
            .run("validate --strict --policy policy")?
            .ends(0, &[]);
        let run = scratch.run(&format!("simulate {INPUTS} -o json"))?.json()?;
        assert_eq!(run["verdict"]["result"], "settles", "{}", printed.out);
        if advice["savings"]["nodes"] != 0 {
            assert_eq!(run["savings"], advice["savings"], "{}", printed.out);
        }
    }
    Ok(advice)
}

#[test]
fn the_demo_has_a_finding_of_each_kind_and_a_saving_that_its_policy_reaches() -> Result<()> {
    let scratch = demo()?;
    let advice = follow(&scratch, ADVISE)?;
    let (redis, checkout, debug) = (
        "data/StatefulSet/redis",
        "shop/Deployment/checkout",
        "data/Pod/debug",
    );
    let pins = vec![debug, "node/a-2", redis, "node/b-1", checkout, "node/b-3"];
    let expected = BTreeMap::from([
        ("OneReplica", vec![redis, "shop/Deployment/admin"]),
        ("AllOnOneNode", vec!["shop/Deployment/cart"]),
        ("AllInOneZone", vec!["shop/Deployment/search"]),
        ("BlocksDrain", vec![checkout, redis, debug]),
        ("HotNode", vec!["node/a-1"]),
        ("Misplaced", vec!["shop/Deployment/render"]),
        ("Fragmented", vec!["data/Deployment/report"]),
        ("PinsNode", pins),
    ]);
    assert_eq!(subjects(&advice), expected);
    let table = scratch.run(&format!("{ADVISE} --currency USD"))?;
    let table = table.ends(
        0,
        &["free 2 nodes", "0.80 USD an hour", "584.00 USD a month"],
    );
    assert!(table.out.lines().count() <= 30, "{}", table.out);
    let unpriced = scratch
        .run("advise --snapshot cluster -o json -n data")?
        .json()?;
    assert_eq!(unpriced["savings"], json!({"nodes": 2}));
    assert_eq!(subjects(&unpriced)["OneReplica"], [redis]);
    Ok(())
}

#[test]
fn the_starting_point_for_a_generated_cluster_is_sound_and_settles() -> Result<()> {
    for seed in seeds("RESEAT_PROPERTY_SEEDS", 4)? {
        let recipe = Recipe {
            shape: [Shape::Deployments, Shape::Typical][seed as usize % 2],
            seed,
            pods_per_node: 8,
            lean: true,
            usage: seed % 4 < 2,
            now: "2026-01-01T00:00:00Z".parse()?,
            ..Recipe::new(12)
        };
        let scratch = Scratch::new()?;
        recipe.write(fs::File::create(scratch.path("cluster"))?)?;
        follow(&scratch, "advise --snapshot cluster")?;
    }
    Ok(())
}

#[test]
fn a_plan_gives_its_saving_and_what_pins_each_node_that_stays() -> Result<()> {
    let scratch = demo()?;
    scratch.write("policy", fs::read(repo("examples/pack-by-load.yaml"))?)?;
    let plan = scratch.plan("")?.json()?;
    let savings = json!({"nodes": 1, "perHour": 0.4, "perMonth": 292.0, "currency": "USD"});
    assert_eq!(plan["savings"], savings);
    let pinned = (items(&plan["pinned"]).iter()).find(|pin| pin["node"] == "a-2");
    assert_eq!(pinned.map(|pin| &pin["perHour"]), Some(&json!(0.4)));
    (scratch.run(&format!("plan {INPUTS}"))?)
        .ends(0, &["292.00 USD a month", "data/debug", "USED"]);
    Ok(())
}

#[test]
fn values_that_helm_would_complete_are_refused_with_the_cause() -> Result<()> {
    let scratch = demo()?;
    let whole =
        json!({"deschedulerPolicy": {"profiles": [relieve()], "reseat": {"maxUnavailable": 1}}});
    let in_policy = |patch| json!({"deschedulerPolicy": patch});
    for (patch, code, said) in [
        (json!({"kind": "CronJob"}), 0, "1 profile"),
        (
            in_policy(json!({"profiles": null})),
            2,
            "no v1alpha2 profiles",
        ),
        (
            in_policy(json!({"reseat": null})),
            2,
            "no reseat.maxUnavailable",
        ),
        (
            in_policy(json!({"nodeSelector": "{{ .Values.a }}"})),
            2,
            "template",
        ),
        (json!({"drains": {"enabled": true}}), 2, "that drains need"),
        (json!({"existingConfigMap": "own"}), 2, "from elsewhere"),
    ] {
        scratch.write("policy", with(whole.clone(), patch).to_string())?;
        scratch.run("validate --policy policy")?.ends(code, &[said]);
    }
    Ok(())
}
