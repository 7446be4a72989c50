//! Each language's stock toolchain: a new project, all of its SDK, the sandbox, and one plan.

use std::{fs, net::TcpListener, path::Path};

use crate::support::*;

/// Checks a build of `tests/languages`' probe that lies in the folder as `probe.wasm`.
fn check_sandbox(scratch: &Scratch) -> Result<()> {
    scratch.write("cluster", list(&shop(2)).to_string())?;
    let plan = |mode: &str, flags: &str| {
        let written = probe(Path::new("probe.wasm"), mode, json!({}));
        scratch.write("policy", written.to_string())?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut command = reseat(&scratch.path(""), &format!("plan {INPUTS} -o json {flags}"));
        Ran::of(command.env("PROBE_ADDRESS", listener.local_addr()?.to_string()))
    };
    let first = plan("escape", "")?.ends(
        0,
        &["reached false false variables 0 at 1767225600", "random "],
    );
    assert!(!first.err.contains("printed"));
    let second = plan("escape", "-v")?.ends(0, &["printed plugin=Probe"]);
    assert_eq!(first.out, second.out);
    plan("crash", "")?.ends(1, &["Probe (profile p)", "explode"]);
    Ok(())
}

/// Leaves the probe and a cluster of 1,000 nodes in the folder.
fn check_language(language: &str, source: &str, extension: &str) -> Result<Scratch> {
    let scratch = Scratch::new()?;
    let script = format!(
        "reseat plugin new probe --language {language} && cd probe && reseat plugin build && reseat test .
        cp {} {source} && reseat plugin build --out ../probe.wasm",
        repo(&format!("tests/languages/probe.{extension}")).display()
    );
    shell(&scratch, &scratch.path(""), &script)?.ends(0, &["1 passed"]);
    fs::copy(
        repo("tests/languages/survey.case.yaml"),
        scratch.path("survey.case.yaml"),
    )?;
    scratch.run("test survey.case.yaml")?.ends(0, &["1 passed"]);
    check_sandbox(&scratch)?;

    scratch.write("cluster", scratch.run("generate --nodes 1000 --lean")?.out)?;
    let plan = |file: &Path| {
        scratch.write(
            "policy",
            probe(file, "", json!({"limits": {"time": "10m"}})).to_string(),
        )?;
        anyhow::Ok(scratch.plan("")?.ends(0, &["of its CPU requested"]).out)
    };
    assert!(
        plan(Path::new("probe.wasm"))? == plan(&component("probe")?)?,
        "Rust plans otherwise"
    );
    Ok(scratch)
}

fn check_filter(language: &str) -> Result<()> {
    let scratch = Scratch::new()?;
    let script = format!(
        "reseat plugin new keeper --filter --language {language} && cd keeper && reseat plugin update && reseat plugin build && reseat test ."
    );
    shell(&scratch, &scratch.path(""), &script)?.ends(0, &["1 passed"]);
    Ok(())
}

#[test]
fn rust_gets_nothing_through_wasi() -> Result<()> {
    let scratch = Scratch::new()?;
    fs::copy(component("probe")?, scratch.path("probe.wasm"))?;
    check_sandbox(&scratch)
}

#[test]
fn go_works_from_an_empty_folder_and_plans_as_rust_does() -> Result<()> {
    let scratch = check_language("go", "main.go", "go")?;
    let limits = json!({"limits": {"time": "10m", "memory": "16Mi"}});
    scratch.write(
        "policy",
        probe(Path::new("probe.wasm"), "churn", limits).to_string(),
    )?;
    scratch.plan("")?.ends(0, &["read "]);
    check_filter("go")
}

#[test]
fn typescript_works_from_an_empty_folder_and_plans_as_rust_does() -> Result<()> {
    check_language("typescript", "src/index.ts", "ts")?;
    check_filter("typescript")
}

#[test]
fn python_works_from_an_empty_folder_and_plans_as_rust_does() -> Result<()> {
    check_language("python", "app.py", "py").map(drop)
}

#[test]
fn each_sdk_calls_every_import_of_the_contract() -> Result<()> {
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("plugin.wit", reseat_sandbox::WIT)?;
    let world = resolve.select_world(&[package], Some("strategy-plugin"))?;
    let imported = resolve.worlds[world]
        .imports
        .keys()
        .filter_map(|key| match key {
            wit_parser::WorldKey::Interface(id) => Some(&resolve.interfaces[*id]),
            wit_parser::WorldKey::Name(_) => None,
        });
    // Each language spells the names in a case of its own.
    let plain = |text: &str| {
        text.replace(['-', '_'], "")
            .replace("::", ".")
            .to_lowercase()
    };
    let functions = Vec::from_iter(imported.flat_map(|interface| {
        let name = interface.name.clone().unwrap_or_default();
        (interface.functions.keys()).map(move |function| plain(&format!("{name}.{function}")))
    }));
    assert!(functions.len() > 100);
    for folder in ["go", "python/reseat_sdk", "typescript"] {
        let files = fs::read_dir(repo("strategies").join(folder))?.flatten();
        let code = plain(&String::from_iter(
            files.filter_map(|file| fs::read_to_string(file.path()).ok()),
        ));
        let is_called = |name: &&String| {
            ["(", ")"]
                .iter()
                .any(|end| code.contains(&format!("{name}{end}")))
        };
        let lacking = Vec::from_iter(functions.iter().filter(|name| !is_called(name)));
        assert_eq!(lacking, [""; 0], "{folder}");
    }
    Ok(())
}
