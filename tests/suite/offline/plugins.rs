//! Authoring: the guide's commands, new projects, and the examples.

use std::{fs, path::Path, process::Command};

use crate::support::*;

/// Runs a script with this build of reseat first on PATH. Projects share one target folder.
fn shell(scratch: &Scratch, folder: &Path, script: &str) -> Result<Ran> {
    let binaries = binary().with_file_name("");
    let mut command = Command::new("bash");
    command.args(["-ec", script]).current_dir(folder).env(
        "PATH",
        format!("{}:{}", binaries.display(), std::env::var("PATH")?),
    );
    command
        .env(
            "CARGO_TARGET_DIR",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/projects"),
        )
        .env("RESEAT_CACHE_DIR", scratch.path("cache"));
    Ran::of(command.env("KUBECONFIG", scratch.path("kubeconfig")))
}

/// The `sh` blocks under one heading of the plugin guide.
fn guide(heading: &str) -> Result<String> {
    let page = fs::read_to_string(repo("docs/plugins.md"))?;
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap_or_default();
    let script: String = section
        .split("```sh\n")
        .skip(1)
        .filter_map(|block| block.split("```").next())
        .collect();
    anyhow::ensure!(
        !script.is_empty(),
        "the guide has no commands under {heading}"
    );
    Ok(script)
}

#[test]
fn the_guide_goes_from_nothing_to_an_eviction() -> Result<()> {
    let mut cluster = shop(2);
    cluster[3]["metadata"]["labels"]["nightly"] = "true".into();
    let plane = ControlPlane::start(cluster)?;
    let scratch = Scratch::new()?;
    fs::copy(plane.path("kubeconfig"), scratch.path("kubeconfig"))?;
    shell(&scratch, &scratch.path(""), &guide("From nothing")?)?.ends(
        0,
        &[
            "1 passed, 0 failed",
            "maxAgeHours",
            "reseat:plugin/pods@1.0.0",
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
    for name in [
        "drain-node",
        "honor-do-not-disrupt",
        "make-room-for-daemon-set",
        "preferred-anti-affinity",
    ] {
        let scratch = Scratch::new()?;
        fs::copy(
            component(&format!("examples/{name}"))?,
            scratch.path(&format!("{name}.wasm")),
        )?;
        fs::copy(
            repo(&format!("strategies/examples/{name}/example.case.yaml")),
            scratch.path("example.case.yaml"),
        )?;
        let cases = if name == "drain-node" { 3 } else { 1 };
        scratch
            .run("test .")?
            .ends(0, &[&format!("{cases} passed")]);
    }
    Ok(())
}

#[test]
fn the_python_example_passes_its_case() -> Result<()> {
    let scratch = Scratch::new()?;
    output(
        Command::new("cp")
            .current_dir(repo(""))
            .args([
                "-r",
                "--parents",
                "wit",
                "strategies/examples/stuck-unready",
            ])
            .arg(scratch.path("")),
    )?;
    shell(&scratch, &scratch.path(""), &guide("Python")?)?.ends(0, &["1 passed"]);
    Ok(())
}
