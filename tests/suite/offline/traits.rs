//! The host goes by what a plugin declares, and an observed strategy changes nothing for the others.

use std::{fs, path::Path};

use reseat_sandbox::Sandbox;

use crate::support::*;

/// They turn other formats into a policy.
const TRANSLATORS: [&str; 2] = ["engine/src/policy/v1alpha1", "engine/src/policy/operator"];

fn sources(folder: &Path, found: &mut Vec<(String, String)>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.display().to_string();
        if path.is_dir() {
            sources(&path, found)?;
        } else if name.ends_with(".rs") && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(path)?;
            let code = text.split("#[cfg(test)]\nmod tests {").next();
            found.push((name, code.unwrap_or_default().into()));
        }
    }
    Ok(())
}

#[test]
fn only_the_translators_name_a_built_in() -> Result<()> {
    let mut files = Vec::new();
    for name in ["engine", "sandbox", "cluster", "plugins", "controller"] {
        sources(&repo(&format!("host/{name}/src")), &mut files)?;
    }
    let sandbox = Sandbox::new(None)?;
    let naming = files.iter().flat_map(|(path, code)| {
        let names = sandbox
            .plugins()
            .iter()
            .map(|plugin| &plugin.description.name);
        names
            .filter(|name| code.contains(*name))
            .map(move |name| format!("{path} names {name}"))
    });
    let (translators, others): (Vec<_>, Vec<_>) =
        naming.partition(|found| TRANSLATORS.iter().any(|path| found.contains(path)));
    assert!(!translators.is_empty());
    assert_eq!(others, [""; 0]);
    Ok(())
}

#[test]
fn an_observed_strategy_changes_nothing_for_the_others() -> Result<()> {
    let armed = [
        lifetime(19 * 86_400, json!({})),
        profile(
            "duplicates",
            "balance",
            "RemoveDuplicates",
            json!({}),
            json!({"nodeFit": true}),
        ),
    ];
    let observed = [
        ("balance", "ConsolidateNodes", json!({})),
        (
            "balance",
            "HighNodeUtilization",
            json!({"thresholds": {"cpu": 40}}),
        ),
        (
            "balance",
            "LowNodeUtilization",
            json!({"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 50}}),
        ),
        ("balance", "MakeRoomForPendingPods", json!({})),
        ("balance", "RelieveHotNodes", json!({})),
        (
            "deschedule",
            "EvacuateNodes",
            json!({"nodeNames": ["node-0002", "node-0007"]}),
        ),
    ];
    let scratch = Scratch::new()?;
    for (seed, steer) in [(1, true), (2, false), (3, true)] {
        let flags = format!(
            "--nodes 120 --pods-per-node 10 --shape fragmented --lean --usage --seed {seed}"
        );
        scratch.write("cluster", scratch.run(&format!("generate {flags}"))?.out)?;
        let plan = |profiles: &[Value], plugins: Value| {
            let top = json!({"reseat": {"moves": {"steer": steer}, "plugins": plugins}});
            scratch.write("policy", policy(profiles, top).to_string())?;
            scratch.plan("")?.ends(0, &[]).json()
        };
        let alone = plan(&armed, json!([]))?;
        assert!(items(&alone["evictions"]).len() > 20);
        for (point, name, args) in &observed {
            let watcher = profile("watched", point, name, args.clone(), json!({}));
            let beside = plan(
                &[&[watcher], &armed[..]].concat(),
                json!([{"name": name, "observe": true}]),
            )?;
            let differing = items(&beside["evictions"])
                .iter()
                .zip(items(&alone["evictions"]))
                .find(|(a, b)| a != b);
            assert_eq!(differing, None, "{name}, seed {seed}");
            assert_eq!(
                names(&beside["evictions"]),
                names(&alone["evictions"]),
                "{name}, seed {seed}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_plugin_is_held_to_its_traits_and_grants() -> Result<()> {
    let granted = json!({"store": true, "pastEvictions": true});
    for (mode, grants, code, said) in [
        (
            "deny-fit",
            json!({}),
            1,
            "has declared the trait ignores-fit",
        ),
        (
            "remember",
            json!({"store": true}),
            2,
            "grants: {pastEvictions: true}",
        ),
        (
            "remember",
            json!({"pastEvictions": true}),
            2,
            "grants: {store: true}",
        ),
        ("overfill", granted.clone(), 1, "and a store holds 32768"),
    ] {
        let written = probe(&component("probe")?, mode, json!({"grants": grants}));
        Scratch::with(&written, &shop(2))?
            .plan(SHARED_CACHE)?
            .ends(code, &[said]);
    }

    let written = probe(&component("probe")?, "remember", json!({"grants": granted}));
    let scratch = Scratch::with(&written, &shop(2))?;
    let played = scratch.run(&format!(
        "simulate {INPUTS} --cycles 2 -o json {SHARED_CACHE}"
    ))?;
    let played = played.ends(0, &[]).json()?;
    assert_eq!(played["before"]["findings"]["Probe"]["unit"], "node");
    let counts = items(&played["cycles"])
        .iter()
        .map(|cycle| items(&cycle["evictions"]).len());
    assert_eq!(
        Vec::from_iter(counts),
        [2, 0],
        "it has seen its own evictions"
    );
    Ok(())
}

#[test]
fn each_profile_has_a_store_of_its_own_and_a_policy_four_at_most() -> Result<()> {
    let grants = json!({"grants": {"store": true, "pastEvictions": true}});
    let mut written = probe(&component("probe")?, "remember", grants);
    let first = written["profiles"][0].clone();
    for (names, code, said) in [
        (&["a", "b", "c", "d"][..], 0, "web-00"),
        (&["a", "b", "c", "d", "e"], 2, "need 5 stores"),
        (&["a", "a"], 2, "would share a store"),
    ] {
        let profiles = names.iter();
        written["profiles"] =
            (profiles.map(|name| with(first.clone(), json!({"name": name})))).collect();
        Scratch::with(&written, &shop(2))?
            .plan(SHARED_CACHE)?
            .ends(code, &[said]);
    }
    Ok(())
}

#[test]
fn usage_that_is_read_for_an_observed_strategy_bears_on_no_other() -> Result<()> {
    let mut cluster = shop(1);
    cluster.push(reseat_rig::generate::usage::sample(&cluster[2], 3990, 1));
    cluster[4]["timestamp"] = Value::Null;
    let written = policy(&[lifetime(60, json!({"nodeFit": true}))], json!({}));
    let scratch = Scratch::with(&written, &[])?;
    for (is_for_observing, evictions) in [(false, 0), (true, 1)] {
        let header = json!({"reseat": {"version": 1, "isUsageForObserving": is_for_observing}});
        scratch.write("cluster", with(list(&cluster), header).to_string())?;
        assert_eq!(
            items(&scratch.plan("")?.json()?["evictions"]).len(),
            evictions
        );
    }
    Ok(())
}
