//! Builds the built-in plugins for wasm, compiles them to machine code and has them describe themselves,
//! so that a start pays only for loading those that it uses.

use std::{
    env,
    fmt::Write,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use wasmtime::{
    Engine, Store,
    component::{Component, Linker},
};

#[path = "src/component.rs"]
mod component;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package reseat:host; world any { export reseat:plugin/plugin@1.1.0; }",
        world: "reseat:host/any",
    });
}

const BUILT_INS: [&str; 19] = [
    "consolidate-nodes",
    "evacuate-nodes",
    "high-node-utilization",
    "keep-pods-matching",
    "kubevirt-migration-aware",
    "low-node-utilization",
    "make-room-for-pending-pods",
    "pod-life-time",
    "relieve-hot-nodes",
    "remove-duplicates",
    "remove-failed-pods",
    "remove-pods-having-too-many-restarts",
    "remove-pods-matching",
    "remove-pods-violating-inter-pod-affinity",
    "remove-pods-violating-inter-pod-anti-affinity",
    "remove-pods-violating-node-affinity",
    "remove-pods-violating-node-taints",
    "remove-pods-violating-preferred-anti-affinity",
    "remove-pods-violating-topology-spread-constraint",
];

/// The component's `About`, as Rust.
fn about(component: &Component) -> Result<String> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    linker.define_unknown_imports_as_traps(component)?;
    let mut store = Store::new(engine, ());
    store.set_epoch_deadline(1);
    let said = bindings::Any::instantiate(&mut store, component, &linker)?
        .reseat_plugin_plugin()
        .call_describe(&mut store)?;
    let kind = component.component_type();
    let imports = Vec::from_iter(kind.imports(engine).map(|(name, _)| name));
    Ok(format!(
        "About {{ name: {:?}, version: {:?}, summary: {:?}, points: &{:?}, args_schema: {:?}, imports: &{imports:?} }}",
        said.name, said.version, said.summary, said.extension_points, said.args_schema
    ))
}

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in BUILT_INS.iter().chain(&[
        "sdk",
        "affinity",
        "packing",
        "rules",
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
    let engine = (config.target(&env::var("TARGET")?))
        .and_then(|config| Engine::new(config))
        .map_err(anyhow::Error::from)
        .context("for another architecture, add `--features reseat-sandbox/cross`")?;
    let host_engine = Engine::new(config.target(&env::var("HOST")?)?)?;
    let is_cross_build = env::var("TARGET")? != env::var("HOST")?;
    let mut table = String::new();
    // The code is stale if the component has changed, or the compiler or its settings have.
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let compiled = guests.join(format!("described-{:x}", compiler.finish()));
    fs::create_dir_all(&compiled)?;
    for name in BUILT_INS {
        let module = guests
            .join(component::TARGET)
            .join("release")
            .join(name.replace('-', "_"))
            .with_extension("wasm");
        let wasm = component::from_module(&fs::read(module)?)?;
        let [wasm_path, code_path, about_path] =
            ["wasm", "cwasm", "rs"].map(|extension| compiled.join(name).with_extension(extension));
        if !fs::read(&wasm_path).is_ok_and(|earlier| earlier == wasm) {
            let component = Component::new(&host_engine, &wasm)?;
            let code = if is_cross_build {
                engine.precompile_component(&wasm)?
            } else {
                component.serialize()?
            };
            fs::write(&code_path, code)?;
            fs::write(&about_path, about(&component)?)?;
            fs::write(&wasm_path, wasm)?;
        }
        writeln!(
            table,
            "BuiltIn {{ wasm: include_bytes!({wasm_path:?}), code: include_bytes!({code_path:?}), about: include!({about_path:?}) }},"
        )?;
    }
    Ok(fs::write(out.join("built_ins.rs"), format!("&[{table}]"))?)
}
