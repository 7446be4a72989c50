//! Builds the built-in plugins for wasm, and compiles them to machine code so that no start pays for it.

use std::{
    env,
    fmt::Write,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};

#[path = "src/component.rs"]
mod component;

const BUILT_INS: [&str; 13] = [
    "consolidate-nodes",
    "high-node-utilization",
    "kubevirt-migration-aware",
    "low-node-utilization",
    "make-room-for-pending-pods",
    "pod-life-time",
    "remove-duplicates",
    "remove-failed-pods",
    "remove-pods-having-too-many-restarts",
    "remove-pods-violating-inter-pod-anti-affinity",
    "remove-pods-violating-node-affinity",
    "remove-pods-violating-node-taints",
    "remove-pods-violating-topology-spread-constraint",
];

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in BUILT_INS.iter().chain(&[
        "sdk",
        "packing",
        "utilization",
        "Cargo.toml",
        "Cargo.lock",
        "../wit",
    ]) {
        println!(
            "cargo::rerun-if-changed={}",
            root.join("strategies").join(input).display()
        );
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Beside the profiles' folders, so that debug, release and clippy builds share it.
    let guests = out
        .ancestors()
        .nth(4)
        .context("OUT_DIR is not within a target directory")?
        .join("guests");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root.join("strategies")).args([
        "build",
        "--release",
        "--locked",
        "--target",
        component::TARGET,
    ]);
    cargo
        .arg("--target-dir")
        .arg(&guests)
        .args(BUILT_INS.map(|name| format!("--package={name}")));
    for for_the_host in [
        "RUSTFLAGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
    ] {
        cargo.env_remove(for_the_host);
    }
    ensure!(
        cargo.status()?.success(),
        "the built-in plugins did not build; {}",
        component::TOOLCHAIN_FIX
    );

    let mut config = component::config();
    // Naming the target keeps this machine's CPU features out of the code.
    config.target(&env::var("TARGET")?)?;
    let engine = wasmtime::Engine::new(&config)?;
    let mut table = String::new();
    // The code is stale if the component has changed, or the compiler or its settings have.
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let out = out.join(format!("{:x}", compiler.finish()));
    fs::create_dir_all(&out)?;
    for name in BUILT_INS {
        let module = guests
            .join(component::TARGET)
            .join("release")
            .join(name.replace('-', "_"))
            .with_extension("wasm");
        let wasm = component::from_module(&fs::read(module)?)?;
        let [wasm_path, code_path] =
            ["wasm", "cwasm"].map(|extension| out.join(name).with_extension(extension));
        if !fs::read(&wasm_path).is_ok_and(|earlier| earlier == wasm) {
            fs::write(&code_path, engine.precompile_component(&wasm)?)?;
            fs::write(&wasm_path, wasm)?;
        }
        writeln!(
            table,
            "(include_bytes!({wasm_path:?}), include_bytes!({code_path:?})),"
        )?;
    }
    Ok(fs::write(
        out.with_file_name("built_ins.rs"),
        format!("&[{table}]"),
    )?)
}
