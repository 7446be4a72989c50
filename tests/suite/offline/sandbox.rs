//! Components that misbehave, and files that are no plugin.

use std::fs;

use crate::support::*;

/// `Misbehaving` first, then a built-in, over three ordinary pods and a protected one.
fn arena(mode: &str, settings: Value) -> Result<Scratch> {
    let mut cluster = shop(4);
    cluster[3]["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
    cluster[4]["status"]["phase"] = "Failed".into();
    cluster[6]["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet".into();
    let entry = json!({"name": "Misbehaving", "source": component("misbehaving")?, "maxEvictions": 100, "limits": {"time": "3s", "proposals": 1000}});
    let profiles = [
        profile(
            "theirs",
            "deschedule",
            "Misbehaving",
            json!({"mode": mode}),
            json!({}),
        ),
        profile(
            "ours",
            "deschedule",
            "RemoveFailedPods",
            json!({}),
            json!({}),
        ),
    ];
    Scratch::with(
        &policy(
            &profiles,
            json!({"reseat": {"plugins": [with(entry, settings)]}}),
        ),
        &cluster,
    )
}

fn plan(scratch: &Scratch) -> Result<Ran> {
    scratch.plan(SHARED_CACHE)
}

#[test]
fn a_failed_strategy_is_named_and_loses_its_proposals_while_the_others_go_on() -> Result<()> {
    for (mode, said) in [
        ("loop", "time limit of 3s"),
        ("call-host", "time limit of 3s"),
        ("allocate", "memory limit of 64 MiB"),
        ("recurse", "overflowed its stack"),
        ("trap", "trapped: the cause of the trap"),
        ("propose-for-ever", "limit of 1000 proposals"),
        ("commit-no-group", "without beginning one"),
        ("propose-in-a-group", "commit or abandon its open group"),
        ("bad-id", "pod id 4294967295"),
        ("long-list", "a list of 1000000 pod ids"),
        ("read-annotation", "not granted"),
        ("read-secrets", "not granted"),
        ("ask-late", "outside `configure`"),
    ] {
        let plan = plan(&arena(mode, json!({}))?)?
            .ends(1, &["Misbehaving (profile theirs): it", said])
            .json()?;
        assert_eq!(names(&plan["evictions"]), ["shop/web-01"], "{mode}");
        assert_eq!(plan["evictions"][0]["strategy"], "RemoveFailedPods");
    }
    Ok(())
}

#[test]
fn proposing_every_pod_takes_no_protected_one_and_its_text_stays_text() -> Result<()> {
    let scratch = arena("", json!({"maxEvictions": 3}))?;
    let result = plan(&scratch)?.ends(0, &[]).json()?;
    assert_eq!(
        names(&result["evictions"]),
        ["shop/web-00", "shop/web-01", "shop/web-02"]
    );
    assert_eq!(result["refused"][0]["cause"], "DaemonSet");
    let table = scratch
        .run("plan --policy policy --snapshot cluster")?
        .ends(0, &["\\u{1b}[2J\\nsecond line"]);
    assert!(!table.out.contains('\x1b'));
    plan(&arena("", json!({"maxEvictions": 1}))?)?.ends(0, &["PluginLimit"]);
    Ok(())
}

#[test]
fn a_pod_that_is_proposed_again_and_again_takes_the_host_no_memory() -> Result<()> {
    let scratch = arena(
        "propose-with-new-reasons",
        json!({"limits": {"time": "10m", "proposals": 500_000}}),
    )?;
    // This compiles the component, which takes more memory than planning does.
    plan(&arena("", json!({}))?)?.ends(0, &[]);
    let words = &format!("plan --policy policy --snapshot cluster {SHARED_CACHE}");
    let mut process = Process::start(&mut reseat(&scratch.path(""), words), &scratch.path("log"))?;
    let mut peak = 0.0;
    process.wait_until(std::time::Duration::from_secs(600), "the plan", |process| {
        peak = process.memory("VmHWM").unwrap_or(peak);
        process.count("DaemonSet") > 0
    })?;
    assert!((1.0..150.0).contains(&peak), "{peak} MiB");
    Ok(())
}

#[test]
fn a_flooded_log_is_cut_off() -> Result<()> {
    let ran = plan(&arena("flood-log", json!({"limits": {"time": "60s"}}))?)?
        .ends(0, &["its log passed the limit", "plugin=Misbehaving"]);
    assert!(ran.err.len() < 100_000);
    Ok(())
}

#[test]
fn without_a_cap_a_strategy_is_observed() -> Result<()> {
    let result = plan(&arena("", json!({"maxEvictions": null}))?)?
        .ends(0, &["set maxEvictions for Misbehaving"])
        .json()?;
    assert_eq!(
        (
            names(&result["evictions"]).len(),
            names(&result["observed"]).len()
        ),
        (1, 3)
    );
    Ok(())
}

#[test]
fn needs_take_a_grant_and_a_snapshot_that_has_them() -> Result<()> {
    plan(&arena("ask-for-env", json!({}))?)?.ends(
        2,
        &[
            "Misbehaving needs the pod field /spec/containers/*/env",
            "grants: {podFields:",
        ],
    );
    let secrets = json!({"grants": {"objects": [{"apiVersion": "v1", "kind": "Secret"}]}});
    plan(&arena("ask-secret-for /metadata/uid", secrets.clone())?)?
        .ends(2, &["grants: {secretMetadata: true}"]);
    let secrets = json!({"grants": {"secretMetadata": true}});
    plan(&arena(
        "ask-secret-for /metadata/labels/a",
        secrets.clone(),
    )?)?
    .ends(0, &[]);
    for pointer in [
        "/data",
        "/",
        "/*",
        "/metadata",
        "/metadata/*",
        "/metadata/annotations",
        "/metadata/-",
        "/metadata/names",
    ] {
        plan(&arena(
            &format!("ask-secret-for {pointer}"),
            secrets.clone(),
        )?)?
        .ends(2, &["Secrets are never granted"]);
    }
    plan(&arena("declare-unknown", json!({}))?)?
        .ends(2, &["the trait \"flies\", and contract 1.1 has only packs"]);
    plan(&arena("loop-in-configure", json!({}))?)?.ends(2, &["Misbehaving failed", "time limit"]);
    plan(&arena("read-in-configure", json!({}))?)?.ends(2, &["outside `run`"]);
    let granted = arena(
        "ask-for-env",
        json!({"grants": {"podFields": ["/spec/containers"]}}),
    )?;
    plan(&granted)?.ends(0, &[]);
    granted.write(
        "cluster",
        with(
            list(&shop(1)),
            json!({"reseat": {"version": 1, "captured": {"podFields": []}}}),
        )
        .to_string(),
    )?;
    plan(&granted)?.ends(
        1,
        &[
            "taken without the pod field /spec/containers/*/env",
            "reseat snapshot --policy",
        ],
    );
    Ok(())
}

#[test]
fn a_failed_filter_stops_its_own_profile() -> Result<()> {
    let mut guarded = lifetime(60, json!({}));
    guarded["pluginConfig"][0] = json!({"name": "KubevirtMigrationAware"});
    guarded["plugins"]["filter"] = json!({"enabled": ["KubevirtMigrationAware"]});
    let mut cluster = shop(3);
    cluster[3]["metadata"]["annotations"] = json!({"kubevirt.io/domain": "vm"});
    cluster[4]["status"]["phase"] = "Failed".into();
    let written = policy(
        &[
            guarded,
            profile(
                "other",
                "deschedule",
                "RemoveFailedPods",
                json!({}),
                json!({}),
            ),
        ],
        json!({}),
    );
    let result = Scratch::with(&written, &cluster)?
        .plan("")?
        .ends(
            1,
            &[
                "no kubevirt.io/v1 VirtualMachineInstance objects",
                "its profile evicts nothing",
            ],
        )
        .json()?;
    assert_eq!(names(&result["evictions"]), ["shop/web-01"]);
    Ok(())
}

#[test]
fn what_is_no_plugin_is_refused_when_the_policy_loads() -> Result<()> {
    let real = fs::read(component("misbehaving")?)?;
    let swapped = |pairs: &[(&str, &str)]| {
        let mut bytes = real.clone();
        for (from, to) in pairs {
            let places = Vec::from_iter(
                (0..bytes.len()).filter(|at| bytes[*at..].starts_with(from.as_bytes())),
            );
            for at in places {
                bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
            }
        }
        bytes
    };
    for (bytes, said) in [
        (
            b"#!/bin/sh".to_vec(),
            "found a file that is not WebAssembly, expected a component",
        ),
        (
            b"\0asm\x01\0\0\0".to_vec(),
            "found a core WebAssembly module, expected",
        ),
        (real[..5000].to_vec(), "found a damaged component"),
        (
            swapped(&[("reseat:plugin", "others:things")]),
            "found a component that exports [others:things/",
        ),
        (
            swapped(&[("@1.1.0", "@1.9.0"), ("propose", "suggest")]),
            "contract version 1.9.0, expected at most 1.1, which lacks evictions.suggest",
        ),
        (
            swapped(&[("reseat:plugin/log", "wasix:network/tcp")]),
            "found the import wasix:network/tcp@1.1.0, expected only",
        ),
        (
            swapped(&[("Misbehaving", "Well-raised")]),
            "calls itself Well-raised, expected Misbehaving",
        ),
    ] {
        let scratch = arena("", json!({"source": "file.wasm"}))?;
        scratch.write("file.wasm", bytes)?;
        scratch
            .plan("")?
            .ends(2, &["reseat.plugins[0]: file.wasm", said]);
        // Only its name takes a run to learn.
        assert_eq!(
            scratch.path("cache").exists(),
            said.starts_with("calls itself"),
            "{said}"
        );
    }
    plan(&arena("", json!({"digest": "sha256:00"}))?)?
        .ends(2, &["found the digest sha256:", "expected \"sha256:00\""]);
    plan(&arena("", json!({"limits": {"size": "1Ki"}}))?)?.ends(2, &["limits.size"]);
    plan(&arena("", json!({"limits": {"memory": "512Ki"}}))?)?
        .ends(2, &["starts with 2 MiB", "limits.memory"]);
    Ok(())
}

#[test]
fn a_plugin_has_its_name_whatever_is_built_in_and_is_trusted_no_more_for_it() -> Result<()> {
    let mut wasm = fs::read(component("misbehaving")?)?;
    while let Some(at) = wasm.windows(11).position(|name| name == b"Misbehaving") {
        wasm[at..at + 11].copy_from_slice(b"PodLifeTime");
    }
    for (mode, code, says) in [
        ("", 0, "set maxEvictions for PodLifeTime"),
        ("ask-for-env", 2, "grants: {podFields:"),
    ] {
        let theirs = profile(
            "p",
            "deschedule",
            "PodLifeTime",
            json!({"mode": mode}),
            json!({}),
        );
        let plugins = json!([{"name": "PodLifeTime", "source": "namesake.wasm"}]);
        let scratch = Scratch::with(
            &policy(&[theirs], json!({"reseat": {"plugins": plugins}})),
            &shop(2),
        )?;
        scratch.write("namesake.wasm", &wasm)?;
        plan(&scratch)?.ends(code, &[says]);
    }
    Ok(())
}

#[test]
fn a_damaged_or_unwritable_cache_only_costs_time() -> Result<()> {
    let scratch = arena("", json!({}))?;
    let expected = scratch.plan("")?.ends(0, &[]).out;
    let entries = fs::read_dir(scratch.path("cache"))?.collect::<Result<Vec<_>, _>>()?;
    assert_eq!(entries.len(), 1);
    let mut code = fs::read(entries[0].path())?;
    code[5000..9000].fill(0xcc);
    fs::write(entries[0].path(), code)?;
    assert_eq!(scratch.plan("")?.out, expected);
    assert_eq!(
        scratch.plan("--cache-dir policy/not-a-folder")?.out,
        expected
    );
    Ok(())
}
