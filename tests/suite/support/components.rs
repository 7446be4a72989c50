//! Building plugins, and a policy that runs one.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use parking_lot::Mutex;

use super::{
    Ran, Result, Scratch, Value, binary, json, output, policy, profile, repo, reseat, with,
};

/// Builds a crate under `strategies/` with `reseat plugin build`.
pub fn component(crate_path: &str) -> Result<PathBuf> {
    static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = folder
        .join(Path::new(crate_path).file_name().context("no name")?)
        .with_extension("wasm");
    if !built.contains(&path) {
        output(
            reseat(folder, "plugin build --out")
                .arg(&path)
                .arg(repo("strategies").join(crate_path))
                .env("CARGO_TARGET_DIR", folder.join("../guests")),
        )?;
        built.push(path.clone());
    }
    Ok(path)
}

/// The component `Misbehaving`, with another word of six letters in its reason.
pub fn variant_of_misbehaving(word: &[u8; 6]) -> Result<Vec<u8>> {
    let mut wasm = fs::read(component("misbehaving")?)?;
    let at = wasm.windows(11).position(|bytes| bytes == b"second line");
    wasm[at.context("the reason has changed")?..][..6].copy_from_slice(word);
    Ok(wasm)
}

/// Runs `Misbehaving` in its harmless mode, in which it proposes every pod.
pub fn propose_all(entry: Value, top: Value) -> Value {
    let entry = with(json!({"name": "Misbehaving"}), entry);
    policy(
        &[profile(
            "p",
            "deschedule",
            "Misbehaving",
            json!({}),
            json!({}),
        )],
        with(json!({"reseat": {"plugins": [entry]}}), top),
    )
}

/// So that a component is compiled once for all tests.
pub const SHARED_CACHE: &str = concat!("--cache-dir ", env!("CARGO_TARGET_TMPDIR"), "/cache");

/// Runs a build of `Probe` in one of its modes, with these further keys in its entry.
pub fn probe(source: &Path, mode: &str, entry: Value) -> Value {
    let entry = with(
        json!({"name": "Probe", "source": source, "maxEvictions": 100_000}),
        entry,
    );
    let profile = profile("p", "balance", "Probe", json!({"mode": mode}), json!({}));
    policy(&[profile], json!({"reseat": {"plugins": [entry]}}))
}

/// Runs a script with this build of reseat first on PATH. Projects share one target folder.
pub fn shell(scratch: &Scratch, folder: &Path, script: &str) -> Result<Ran> {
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
