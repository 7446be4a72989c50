//! Builds a project into a component.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use reseat_sandbox::component::{self, TARGET, TOOLCHAIN_FIX};
use serde_json::Value;

use super::project;
use crate::args::Language;

/// The component, and its project's name.
pub fn component(folder: &Path) -> Result<(Vec<u8>, String)> {
    match project::language(folder)? {
        Language::Rust => from_rust(folder),
        Language::Python => from_python(folder),
    }
}

fn from_python(folder: &Path) -> Result<(Vec<u8>, String)> {
    let folder = folder.canonicalize()?;
    let is_filter = std::fs::read_to_string(folder.join("app.py"))?.contains("export_filter(");
    let world = if is_filter {
        "filter-plugin"
    } else {
        "strategy-plugin"
    };
    let out = tempfile::NamedTempFile::new()?;
    let built = Command::new("componentize-py")
        .current_dir(&folder)
        .args([
            "--quiet",
            "--wit-path",
            "wit",
            "--world",
            world,
            "componentize",
            "--stub-wasi",
            "app",
            "--output",
        ])
        .arg(out.path())
        .stdout(std::io::stderr())
        .status()
        .context("componentize-py is not installed; get it with `pip install componentize-py`")?;
    ensure!(built.success(), "the project did not compile");
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('_', "-");
    Ok((std::fs::read(out.path())?, name))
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
    Ok((component::from_module(&std::fs::read(&module)?)?, name))
}
