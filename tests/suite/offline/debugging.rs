//! What shows a plugin's author where it fails, what it costs, and how it does over time.

use std::fs;

use crate::support::*;

#[test]
fn timings_are_shown_only_when_asked_for() -> Result<()> {
    let scratch = Scratch::with(&evict_old(json!({})), &shop(2))?;
    assert!(scratch.plan("")?.json()?.get("plugins").is_none());
    for command in ["plan", "simulate"] {
        let timed = scratch.run(&format!("{command} {INPUTS} -o json --timings"))?;
        let timing = timed.json()?["plugins"][0].take();
        assert_eq!(
            [&timing["name"], &timing["profile"]],
            ["PodLifeTime", "age"]
        );
        assert!(
            timing["seconds"].as_f64() > Some(0.0) && timing["memoryBytes"].as_u64() > Some(65_536)
        );
    }
    scratch
        .run(&format!("plan {INPUTS} --timings"))?
        .ends(0, &["Timings", "ms of 10s", "of 64 MiB"]);
    Ok(())
}

#[test]
fn every_command_takes_a_verbosity_in_any_place() -> Result<()> {
    let scratch = Scratch::with(&evict_old(json!({})), &shop(2))?;
    for words in [
        "-v version",
        "version -v",
        "-v 4 version",
        "version --v=2",
        "plugin -v list",
        "generate -v --nodes 2",
    ] {
        scratch.run(words)?.ends(0, &[]);
    }
    scratch.run("test -v .")?.ends(2, &["found no test case"]);
    for words in [
        "-v 3 --policy-config-file policy --check",
        "--check --policy-config-file policy --v 3",
    ] {
        scratch
            .run(words)?
            .ends(0, &["the flags and the policy are valid"]);
    }
    Ok(())
}

#[test]
fn a_seed_gives_one_cluster_that_can_be_planned() -> Result<()> {
    let scratch = Scratch::with(&evict_old(json!({})), &[])?;
    let generate = |seed: u8| {
        anyhow::Ok(
            scratch
                .run(&format!("generate --nodes 3 --seed {seed}"))?
                .ends(0, &[])
                .out,
        )
    };
    assert_eq!(generate(1)?, generate(1)?);
    assert_ne!(generate(1)?, generate(2)?);
    scratch.write("cluster", generate(1)?)?;
    scratch
        .run("plan --policy policy --snapshot cluster")?
        .ends(0, &["3 nodes"]);
    scratch.run("generate --nodes 0")?.ends(2, &["--nodes"]);
    Ok(())
}

#[test]
fn the_bench_finds_where_a_plugin_would_pass_a_limit_or_loop() -> Result<()> {
    let scratch = Scratch::new()?;
    fs::copy(component("probe")?, scratch.path("probe.wasm"))?;
    let bench = |mode: &str, nodes: u32| {
        let mut command = reseat(
            &scratch.path(""),
            &format!("plugin bench probe.wasm --nodes {nodes} -o json"),
        );
        Ran::of(command.args(["--args", &format!("mode: {mode}")]))
    };
    // It takes a byte for each pair of pods, and 8,192 of them are on 273 nodes.
    let quadratic = bench("quadratic", 160)?.ends(
        1,
        &["would pass its memory limit (limits.memory) at about 27"],
    );
    assert_eq!(quadratic.json()?["memory"]["exponent"], 2.0);
    bench("quadratic", 320)?.ends(1, &["Probe fails at 320 nodes: it passed its memory limit"]);
    bench("restless", 16)?.ends(1, &["Probe loops, moving 1 workload"]);
    bench("[", 16)?.ends(2, &["--args"]);
    Ok(())
}

#[test]
fn a_case_judges_later_cycles() -> Result<()> {
    let scratch = Scratch::new()?;
    let test = |expect: Value| {
        let case = json!({
            "apiVersion": "reseat.dev/v1", "kind": "TestCase", "name": "ages", "interval": "40m",
            "policy": {"profiles": [lifetime(3600, json!({}))]},
            "cluster": {"nodes": [{"name": "n1", "cpu": 1.5}, {"name": "n2"}], "pods": [{"name": "web", "node": "n1", "age": "2h", "cpu": 0.5}]},
            "expect": expect,
        });
        scratch.write("a.case.json", case.to_string())?;
        scratch.run("test .")
    };
    test(json!({"evictionsByCycle": [1, 0, 1, 0], "verdict": "settles"}))?
        .ends(0, &["PodLifeTime took at most", "1 passed"]);
    test(json!({"evictionsByCycle": [1, 0, 0]}))?
        .ends(1, &["and evict [1, 0, 1]", "cycle 3 evicted default/web"]);
    test(json!({"verdict": "loops"}))?.ends(
        1,
        &["the verdict loops was expected, and the policy settles"],
    );
    test(json!({"evicted": ["default/web"], "stores": {"PodLifeTime": {}}}))?
        .ends(1, &["no plugin PodLifeTime with a store"]);
    Ok(())
}
