//! Builds a project into a component, with its language's stock toolchain.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use reseat_sandbox::component::{self, TARGET, TOOLCHAIN_FIX};
use serde_json::Value;

use super::{go, project, world};
use crate::plugin_flags::Language;

/// The component, and its project's name.
pub fn component(folder: &Path) -> Result<(Vec<u8>, String)> {
    let build = match project::language(folder)? {
        Language::Rust => return from_rust(folder),
        Language::Go => from_go,
        Language::Python => from_python,
        Language::TypeScript => from_typescript,
    };
    let (folder, scratch) = (folder.canonicalize()?, tempfile::tempdir()?);
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    Ok((build(&folder, scratch.path())?, name.replace('_', "-")))
}

/// `missing` says how to get the program.
fn run(command: &mut Command, folder: &Path, missing: &'static str) -> Result<()> {
    let command = command.current_dir(folder).stderr(Stdio::inherit());
    let ended = command.output().context(missing)?;
    if !ended.status.success() {
        // tsc gives its errors there.
        std::io::stderr().write_all(&ended.stdout)?;
        bail!("the project did not compile");
    }
    Ok(())
}

fn from_python(folder: &Path, scratch: &Path) -> Result<Vec<u8>> {
    let is_filter = fs::read_to_string(folder.join("app.py"))?.contains("export_filter(");
    let world = if is_filter {
        "filter-plugin"
    } else {
        "strategy-plugin"
    };
    let out = scratch.join("out.wasm");
    run(
        Command::new("componentize-py")
            .args(["--quiet", "--wit-path", "wit", "--world", world])
            .args(["componentize", "app", "--output"])
            .arg(&out),
        folder,
        "componentize-py is not installed; get it with `pip install componentize-py`",
    )?;
    Ok(fs::read(out)?)
}

fn from_go(folder: &Path, scratch: &Path) -> Result<Vec<u8>> {
    let module = scratch.join("module.wasm");
    run(
        Command::new("go")
            .args([
                "build",
                "-buildmode=c-shared",
                "-trimpath",
                "-buildvcs=false",
                "-o",
            ])
            .args([&module, Path::new(".")])
            .envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]),
        folder,
        "Go is not installed; get version 1.25 or later from go.dev",
    )?;
    let module = fs::read(module)?;
    // The linker keeps the function's name only if something calls it.
    let is_filter = module
        .windows(go::FILTER_MARK.len())
        .any(|bytes| bytes == go::FILTER_MARK);
    go::componentize(module, &world::write(folder, is_filter, scratch)?)
}

fn from_typescript(folder: &Path, scratch: &Path) -> Result<Vec<u8>> {
    const MISSING: &str = "npm is not installed; get Node.js 20 or later from nodejs.org";
    let tools = folder.join("node_modules/.bin");
    let tool = |name: &str| Command::new(tools.join(name));
    if !tools.join("componentize-qjs").exists() {
        run(
            Command::new("npm").args(["install", "--no-audit", "--no-fund", "--ignore-scripts"]),
            folder,
            MISSING,
        )?;
    }
    run(tool("tsc").arg("--noEmit"), folder, MISSING)?;
    let (bundle, out) = (scratch.join("plugin.js"), scratch.join("out.wasm"));
    run(
        tool("esbuild")
            .args([
                "src/index.ts",
                "--bundle",
                "--format=esm",
                "--target=es2023",
            ])
            .args(["--external:reseat:*", "--log-level=warning"])
            .arg(format!("--outfile={}", bundle.display())),
        folder,
        MISSING,
    )?;
    // The bundle has the function only if something calls it.
    let is_filter = fs::read_to_string(&bundle)?.contains("function defineFilter(");
    run(
        tool("componentize-qjs")
            .args(["--sync", "--world", world::NAME, "--wit"])
            .arg(world::write(folder, is_filter, scratch)?)
            .args([Path::new("--js"), &bundle, Path::new("--output"), &out]),
        folder,
        MISSING,
    )?;
    Ok(fs::read(out)?)
}

fn from_rust(folder: &Path) -> Result<(Vec<u8>, String)> {
    let manifest = folder.join("Cargo.toml").canonicalize()?;
    let no_rust = || format!("Rust is not installed; get it with rustup. Then, {TOOLCHAIN_FIX}");
    let library = Command::new("rustc")
        .current_dir(folder)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .with_context(no_rust)?;
    ensure!(
        Path::new(String::from_utf8_lossy(&library.stdout).trim()).is_dir(),
        "this Rust cannot build for {TARGET}; {TOOLCHAIN_FIX}"
    );
    let mut cargo = Command::new("cargo");
    cargo.current_dir(folder).args([
        "build",
        "--release",
        "--lib",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
        // The names of functions stay, for backtraces.
        "--config=profile.release.strip=\"debuginfo\"",
    ]);
    let built = cargo
        .stderr(Stdio::inherit())
        .output()
        .with_context(no_rust)?;
    ensure!(built.status.success(), "the project did not compile");
    let messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let mut own = messages.filter(|message| {
        message["manifest_path"]
            .as_str()
            .and_then(|path| Path::new(path).canonicalize().ok())
            .as_ref()
            == Some(&manifest)
    });
    let module = own.find_map(|message| {
        message["filenames"]
            .as_array()?
            .iter()
            .filter_map(Value::as_str)
            .find(|file| file.ends_with(".wasm"))
            .map(String::from)
    });
    let module = module
        .context("the project made no WebAssembly module; put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?;
    let name = Path::new(&module)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('_', "-");
    Ok((component::from_module(&fs::read(&module)?)?, name))
}
