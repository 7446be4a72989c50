//! Building plugins, and a policy that runs one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use parking_lot::Mutex;

use super::{Result, Value, json, output, policy, profile, repo, reseat, with};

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
