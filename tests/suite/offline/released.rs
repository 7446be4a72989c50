//! What was built or stored with version 1 of each format must work for good. Never rebuild these fixtures.

use std::fs;

use reseat_engine::record::PluginStores;

use reseat_engine::base::document;

use crate::support::*;

#[test]
fn components_cases_snapshots_and_histories_of_version_1_still_work() -> Result<()> {
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(repo("tests/fixtures/v1")))?
        .ends(0, &["3 passed, 0 failed"]);
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(repo("tests/fixtures/departures")))?
        .ends(0, &["1 passed, 0 failed"]);
    Ok(())
}

#[test]
fn components_that_use_groups_and_views_still_work() -> Result<()> {
    Ran::of(
        reseat(&Scratch::new()?.path(""), "test").arg(repo("tests/fixtures/groups-and-views")),
    )?
    .ends(0, &["4 passed, 0 failed"]);
    Ok(())
}

#[test]
fn usage_costs_and_stored_savings_still_work() -> Result<()> {
    let folder = repo("tests/fixtures/usage-and-costs");
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(&folder))?
        .ends(0, &["2 passed, 0 failed"]);
    for (flags, nodes, amount) in [("", 3, 29.0), ("--since 30d", 1, 5.0)] {
        let words = format!("history --snapshot snapshot.json -o json {flags}");
        let saved = json!({"nodes": nodes, "nodesNow": 1, "perHour": 0.5, "amount": amount, "currency": "EUR"});
        let history = Ran::of(&mut reseat(&folder, &words))?.json()?;
        assert_eq!(history["savings"], saved);
    }
    Ok(())
}

/// The fixtures import only part of the contract, so this covers the rest.
#[test]
fn the_contract_has_only_grown() -> Result<()> {
    let declarations = |path| {
        let source = fs::read_to_string(repo(path))?;
        let code: String = source
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("//") && !line.starts_with("package"))
            .collect();
        // A record or an enum stays in one piece, since a further field would break old components.
        anyhow::Ok(Vec::from_iter(
            code.split([';', '}'])
                .filter(|part| !part.is_empty())
                .map(String::from),
        ))
    };
    let current = declarations("wit/plugin.wit")?;
    for path in [
        "tests/fixtures/v1/plugin.wit",
        "tests/fixtures/groups-and-views/plugin.wit",
        "tests/fixtures/usage-and-costs/plugin.wit",
        "tests/fixtures/traits-and-stores/plugin.wit",
    ] {
        for released in declarations(path)? {
            assert!(current.contains(&released), "changed or gone: {released}");
        }
    }
    Ok(())
}

#[test]
fn the_archive_and_the_image_plan_a_snapshot_outside_the_checkout() -> Result<()> {
    let scratch = Scratch::new()?;
    output(
        std::process::Command::new(repo("scripts/release"))
            .env("RELEASE_URL", "https://example.com/releases/download/v1")
            .arg(scratch.path("dist"))
            .arg(binary())
            // No Mac is at hand, and an archive takes its binary as it is.
            .arg(format!("darwin-arm64={}", repo("LICENSE").display())),
    )?;
    // The image's binary runs on the image's own loader and libraries.
    let script = "
        mkdir archive image && tar -xzf dist/*-linux-*.tar.gz -C archive --strip-components=1 && tar -xf dist/*.oci.tar -C image
        umoci unpack --rootless --image image:$(umoci ls --layout image) bundle
        cat image/blobs/sha256/* | grep -a -o -e '\"User\":\"[0-9:]*\"' -e '\"platform\":[^}]*'
        cd archive && plan='plan --policy examples/policy.yaml --snapshot examples/cluster.json' && root=../bundle/rootfs
        ./reseat $plan >from-archive
        $(find $root -name 'ld-*') --inhibit-cache --library-path $root/usr/lib $root/bin/descheduler $plan >from-image
        cmp from-archive from-image && cat from-image";
    Ran::of(
        std::process::Command::new("bash")
            .args(["-ec", script])
            .current_dir(scratch.path("")),
    )?
    .ends(
        0,
        &[
            "\"User\":\"1000:1000\"",
            "\"platform\":{\"os\":\"linux\"",
            "evictions",
        ],
    );

    let krew = document::read("krew", fs::File::open(scratch.path("dist/reseat.yaml"))?)?.remove(0);
    let sums = fs::read_to_string(scratch.path("dist/SHA256SUMS"))?;
    let platforms = Vec::from_iter(krew["spec"]["platforms"].as_array().into_iter().flatten());
    assert_eq!(platforms.len(), 2);
    for platform in platforms {
        let text = |at: &str| platform.pointer(at).and_then(Value::as_str).unwrap_or("?");
        let (os, arch) = (
            text("/selector/matchLabels/os"),
            text("/selector/matchLabels/arch"),
        );
        let name = format!("reseat-{}-{os}-{arch}", env!("CARGO_PKG_VERSION"));
        assert_eq!(
            text("/uri"),
            format!("https://example.com/releases/download/v1/{name}.tar.gz")
        );
        assert_eq!(text("/files/0/from"), format!("{name}/reseat"));
        assert!(sums.contains(&format!("{}  {name}.tar.gz", text("/sha256"))));
    }
    Ok(())
}

#[test]
fn traits_stores_and_wasi_still_work() -> Result<()> {
    let folder = repo("tests/fixtures/traits-and-stores");
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(&folder))?
        .ends(0, &["5 passed, 0 failed"]);
    let stores = PluginStores::parse(&fs::read_to_string(folder.join("plugins.json"))?)?;
    assert_eq!(stores.stores["p/Probe"]["runs"], "6");
    Ok(())
}
