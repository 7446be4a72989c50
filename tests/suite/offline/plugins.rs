//! Authoring: the guide's commands, new projects, and the examples.

use std::fs;

use reseat_rig::registry::Registry;

use crate::support::*;

#[test]
fn the_guide_goes_from_nothing_to_an_eviction() -> Result<()> {
    let mut cluster = shop(2);
    cluster[3]["metadata"]["labels"]["nightly"] = "true".into();
    let plane = ControlPlane::start(cluster)?;
    let scratch = Scratch::new()?;
    fs::copy(plane.path("kubeconfig"), scratch.path("kubeconfig"))?;
    let mut steps = guide("writing-a-plugin")?;
    let shipping = steps.pop().unwrap_or_default();
    shell(&scratch, &scratch.path(""), &steps.concat())?.ends(
        0,
        &[
            "1 passed, 0 failed",
            "maxAgeHours",
            "reseat:plugin/pods@1.1.0",
            "Observed, not evicted",
        ],
    );
    assert_eq!(plane.evicted(), ["shop/web-00"]);

    let project = scratch.path("night-owl");
    let case = scratch.path("night-owl/tests/first.case.yaml");
    shell(
        &scratch,
        &project,
        "reseat plugin list --policy policy.yaml",
    )?
    .ends(0, &["NightOwl", "PodLifeTime"]);
    let benched = shell(
        &scratch,
        &project,
        "reseat plugin bench night-owl.wasm --nodes 16 -o json",
    )?;
    assert!(
        benched.json()?["sizes"][3]["proposed"].as_u64() > Some(100),
        "{}",
        benched.out
    );
    let registry = Registry::start(&scratch.path(""), json!({}))?;
    shell(
        &scratch,
        &project,
        &shipping.replace("registry.example.com", &registry.host),
    )?
    .ends(0, &["/team/night-owl@sha256:"]);

    let original = fs::read_to_string(&case)?;
    fs::write(
        &case,
        original.replace("evicted: [default/old]", "evicted: [default/young]"),
    )?;
    shell(&scratch, &project, "reseat test . --junit out.xml")?.ends(
        1,
        &[
            "- default/young was expected",
            "+ default/old was evicted",
            "refused default/agent as DaemonSet",
        ],
    );
    assert!(fs::read_to_string(project.join("out.xml"))?.contains("failures=\"1\""));
    fs::write(
        &case,
        original.replace("maxAgeHours: 8", "maxAgeHours: soon"),
    )?;
    shell(&scratch, &project, "reseat test .")?.ends(
        2,
        &["args.maxAgeHours: found \"soon\"; write a whole number"],
    );
    Ok(())
}

#[test]
fn a_new_filter_builds_and_passes() -> Result<()> {
    let scratch = Scratch::new()?;
    shell(
        &scratch,
        &scratch.path(""),
        "reseat plugin new keeper --filter && cd keeper && reseat plugin build && reseat test .",
    )?
    .ends(0, &["1 passed"]);
    const STALE: &str = "keeper.wasm is older than its source";
    assert!(!scratch.run("test keeper")?.err.contains(STALE));
    scratch.write("keeper/sdk/src/lib.rs", "// An old copy.")?;
    scratch.run("plugin update keeper")?.ends(0, &["Updated"]);
    assert_eq!(
        fs::read(scratch.path("keeper/sdk/src/lib.rs"))?,
        fs::read(repo("strategies/sdk/src/lib.rs"))?
    );
    scratch.run("test keeper")?.ends(0, &[STALE]);

    scratch.run("plugin new keeper")?.ends(2, &["not empty"]);
    Ran::of(reseat(&scratch.path("keeper"), "plugin build").env("PATH", scratch.path("")))?
        .ends(1, &["rustup target add wasm32-unknown-unknown"]);
    Ok(())
}

#[test]
fn a_failing_case_shows_the_plugins_log() -> Result<()> {
    let case = json!({
        "apiVersion": "reseat.dev/v1", "kind": "TestCase", "name": "traps", "plugins": [component("misbehaving")?],
        "policy": {"profiles": [profile("p", "deschedule", "Misbehaving", json!({"mode": "trap"}), json!({}))]},
        "cluster": {"objects": shop(1)}, "expect": {"evicted": []},
    });
    let scratch = Scratch::new()?;
    scratch.run("test .")?.ends(2, &["found no test case"]);
    scratch.write("a.case.json", case.to_string())?;
    scratch.run("test .")?.ends(
        1,
        &[
            "+ failed: Misbehaving",
            "log of Misbehaving: the cause of the trap",
        ],
    );
    Ok(())
}

#[test]
fn the_rust_examples_pass_their_cases() -> Result<()> {
    for (name, cases) in [
        ("drain-node", 3),
        ("make-room-for-daemon-set", 1),
        ("renew-on-config-change", 2),
    ] {
        let scratch = Scratch::new()?;
        fs::copy(
            component(&format!("examples/{name}"))?,
            scratch.path(&format!("{name}.wasm")),
        )?;
        let script = format!(
            "cp {}/*.yaml .",
            repo("strategies/examples").join(name).display()
        );
        shell(&scratch, &scratch.path(""), &script)?.ends(0, &[]);
        scratch
            .run("test .")?
            .ends(0, &[&format!("{cases} passed")]);
    }
    Ok(())
}

#[test]
fn a_python_filter_is_built_tested_and_pushed_by_the_guide() -> Result<()> {
    let scratch = Scratch::new()?;
    let registry = Registry::start(&scratch.path(""), json!({}))?;
    let steps = guide("writing-a-plugin")?;
    let script = steps[0].replace("new night-owl", "new night-owl --language python --filter")
        + &steps[steps.len() - 1].replace("registry.example.com", &registry.host);
    shell(&scratch, &scratch.path(""), &script)?.ends(0, &["1 passed", "/team/night-owl@sha256:"]);

    let inspect = "plugin inspect night-owl/night-owl.wasm --cache-dir";
    let within_the_charts_limit = |cache: &str| {
        Ran::of(
            reseat(&scratch.path(""), &format!("{inspect} {cache}"))
                .env("RESEAT_MEMORY_LIMIT", (256 << 20).to_string()),
        )
    };
    within_the_charts_limit("empty")?.ends(
        2,
        &["this process may use 256 MiB", "resources.limits.memory"],
    );
    within_the_charts_limit("cache")?.ends(0, &["Spares labelled pods"]);
    Ok(())
}

#[test]
fn the_total_limit_arms_a_plugin_with_a_warning_unless_the_policy_demands_a_cap() -> Result<()> {
    let plan = |entry: Value, demands: bool| {
        let top = json!({"maxNoOfPodsToEvictTotal": 2, "reseat": {"requirePluginCaps": demands}});
        let entry = with(json!({"source": component("misbehaving")?}), entry);
        let ran = Scratch::with(&propose_all(entry, top), &shop(3))?
            .plan("")?
            .ends(0, &[]);
        anyhow::Ok((
            items(&ran.json()?["evictions"]).len(),
            ran.err.contains("has no cap of its own"),
        ))
    };
    assert_eq!(plan(json!({}), false)?, (2, true));
    assert_eq!(plan(json!({}), true)?, (0, false));
    assert_eq!(plan(json!({"maxEvictions": 1}), true)?, (1, false));
    Ok(())
}
