//! `--plugin-key`, with the real cosign and a real registry.

use std::{fs, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use reseat_rig::{
    registry::Registry,
    server::{Server, reply},
};

use crate::support::*;

/// Without these, cosign asks Sigstore's public services.
const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";
const FORMATS: [&str; 2] = ["--new-bundle-format=true", "--new-bundle-format=false"];

fn cosign(scratch: &Scratch, words: &str) -> Result<String> {
    let mut command = Command::new("cosign");
    command
        .current_dir(scratch.path(""))
        .args(words.split_whitespace());
    output(
        command
            .env("COSIGN_PASSWORD", "")
            .env("HOME", scratch.path(""))
            .env("DOCKER_CONFIG", scratch.path("")),
    )
}

/// With one pod, the keys `ours` and `theirs`, and the components `good.wasm` and `evil.wasm`.
fn workshop() -> Result<Scratch> {
    let scratch = Scratch::with(&json!({}), &shop(1))?;
    for key in ["ours", "theirs"] {
        cosign(
            &scratch,
            &format!("generate-key-pair --output-key-prefix {key}"),
        )?;
    }
    scratch.write("good.wasm", variant_of_misbehaving(b"signed")?)?;
    scratch.write("evil.wasm", variant_of_misbehaving(b"forged")?)?;
    Ok(scratch)
}

fn plan(scratch: &Scratch, source: &str, flags: &str) -> Result<Ran> {
    let policy = propose_all(json!({"source": source, "maxEvictions": 1}), json!({}));
    scratch.write("policy", policy.to_string())?;
    scratch.plan(flags)
}

#[test]
fn a_pulled_plugin_loads_only_with_a_signature_of_its_digest() -> Result<()> {
    const KEY: &str = "--plugin-key ours.pub";
    for format in FORMATS {
        let scratch = workshop()?;
        let registry = Registry::start(&scratch.path(""), json!({}))?;
        let tag = format!("oci://{}/team/all:1", registry.host);
        let push = |file: &str| {
            anyhow::Ok(
                scratch
                    .run(&format!("plugin push {file} {tag}"))?
                    .ends(0, &[])
                    .out
                    .trim()
                    .to_owned(),
            )
        };
        let pinned = push("good.wasm")?;
        let image = pinned.trim_start_matches("oci://");

        // That puts it in the cache, which must not vouch for it.
        plan(&scratch, &pinned, "")?.ends(0, &["signed line"]);
        plan(&scratch, &pinned, KEY)?.ends(2, &[&pinned, "has no signature"]);
        cosign(
            &scratch,
            &format!("sign {OFFLINE} {format} --key theirs.key {image}"),
        )?;
        plan(&scratch, &pinned, KEY)?.ends(2, &[&pinned, "no signature by ours.pub covers"]);
        scratch.write("finding.json", r#"{"verdict": "harmful"}"#)?;
        cosign(
            &scratch,
            &format!(
                "attest {OFFLINE} {format} --key ours.key --type custom --predicate finding.json {image}"
            ),
        )?;
        plan(&scratch, &pinned, KEY)?.ends(2, &["no signature by ours.pub covers"]);

        cosign(
            &scratch,
            &format!("sign {OFFLINE} {format} --key ours.key {image}"),
        )?;
        plan(&scratch, &pinned, KEY)?.ends(0, &["signed line"]);
        scratch
            .run(&format!("plugin verify {tag} {KEY}"))?
            .ends(0, &["is signed by ours.pub"]);
        push("evil.wasm")?;
        plan(&scratch, &tag, KEY)?.ends(2, &[&tag, "has no signature"]);

        drop(registry);
        plan(&scratch, &pinned, KEY)?.ends(0, &["signed line"]);
        plan(&scratch, &tag, KEY)?.ends(2, &["has no signature"]);
        let good = fs::read(scratch.path("good.wasm"))?;
        let mut cached = fs::read_dir(scratch.path("cache"))?
            .flatten()
            .map(|entry| entry.path());
        let cached = cached
            .find(|path| fs::read(path).is_ok_and(|bytes| bytes.starts_with(&good)))
            .expect("it is cached");
        let mut changed = fs::read(&cached)?;
        changed[..good.len()].copy_from_slice(&fs::read(scratch.path("evil.wasm"))?);
        fs::write(&cached, changed)?;
        plan(&scratch, &pinned, KEY)?.ends(2, &[&format!("{} has been changed", cached.display())]);
    }
    Ok(())
}

#[test]
fn a_file_needs_a_signature_beside_it() -> Result<()> {
    for output in [
        "--bundle good.wasm.sigstore.json",
        "--new-bundle-format=false --bundle good.wasm.bundle",
        "--new-bundle-format=false --output-signature good.wasm.sig",
    ] {
        let scratch = workshop()?;
        let with_keys = |keys: &str| plan(&scratch, "good.wasm", keys);
        with_keys("--plugin-key ours.pub")?
            .ends(2, &["good.wasm", "has no signature", "cosign sign-blob"]);
        cosign(
            &scratch,
            &format!("sign-blob {OFFLINE} --key ours.key {output} good.wasm"),
        )?;
        with_keys("--plugin-key theirs.pub")?.ends(2, &["no signature by theirs.pub covers"]);
        with_keys("--plugin-key theirs.pub --plugin-key ours.pub")?.ends(0, &["signed line"]);
        with_keys("--plugin-key ours.key")?.ends(2, &["expected a public key"]);
        fs::rename(scratch.path("evil.wasm"), scratch.path("good.wasm"))?;
        with_keys("--plugin-key ours.pub")?.ends(2, &["no signature by ours.pub covers"]);
    }
    Ok(())
}

#[test]
fn an_ed25519_key_signs_in_each_of_cosigns_ways() -> Result<()> {
    let scratch = workshop()?;
    for name in ["edwards", "stranger"] {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519)?;
        scratch.write("private.pem", pair.serialize_pem())?;
        cosign(
            &scratch,
            &format!("import-key-pair --key private.pem --output-key-prefix {name}"),
        )?;
    }
    let check = |source: &str| {
        plan(&scratch, source, "--plugin-key stranger.pub")?
            .ends(2, &["no signature by stranger.pub"]);
        anyhow::Ok(plan(&scratch, source, "--plugin-key edwards.pub")?.ends(0, &["signed line"]))
    };
    // cosign signs the hash only if it uploads to a transparency log, so this stands in for one.
    let log = Server::start(None, |request| async move {
        let hash = "0".repeat(64);
        let proof = json!({"checkpoint": "none", "hashes": [], "logIndex": 0, "rootHash": hash, "treeSize": 1});
        let entry = json!({
            "body": BASE64_STANDARD.encode(request.body()), "integratedTime": 1, "logID": hash, "logIndex": 1,
            "verification": {"signedEntryTimestamp": "AA==", "inclusionProof": proof},
        });
        reply(201, json!({hash: entry}))
    })?;
    for format in FORMATS {
        let flags = format!(
            "--yes --use-signing-config=false --rekor-url {} {format} --key edwards.key",
            log.url
        );
        cosign(
            &scratch,
            &format!("sign-blob {flags} --bundle good.wasm.sigstore.json good.wasm"),
        )?;
        check("good.wasm")?;
        let registry = Registry::start(
            &tempfile::TempDir::new_in(scratch.path(""))?.keep(),
            json!({}),
        )?;
        let pushed = scratch.run(&format!(
            "plugin push good.wasm oci://{}/team/all:1",
            registry.host
        ))?;
        let pinned = pushed.out.trim();
        // cosign 3.0 fails to log an image's bundle by such a key.
        let flags = if format == FORMATS[0] {
            format!("{OFFLINE} --key edwards.key")
        } else {
            flags
        };
        cosign(
            &scratch,
            &format!("sign {flags} {}", pinned.trim_start_matches("oci://")),
        )?;
        check(pinned)?;
    }
    Ok(())
}
