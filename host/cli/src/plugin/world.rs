//! The world that a project in Go or TypeScript is built for.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

pub const NAME: &str = "project";

/// `contract` with that world. One SDK serves both kinds of plugin, so a filter imports all that a strategy does.
pub fn text(contract: &str, exports: &[&str]) -> String {
    let exports = String::from_iter(exports.iter().map(|name| format!("export {name}; ")));
    format!(
        "{contract}\nworld {NAME} {{ include reader; import evictions; import groups; export plugin; {exports}}}\n"
    )
}

/// Writes it to `scratch` for the project's own copy of the contract, and returns the file.
pub fn write(folder: &Path, is_filter: bool, scratch: &Path) -> Result<PathBuf> {
    let contract = fs::read_to_string(folder.join("wit/plugin.wit"))
        .context("cannot read wit/plugin.wit; `reseat plugin update` writes it")?;
    let path = scratch.join("plugin.wit");
    let export = if is_filter { "filter" } else { "strategy" };
    fs::write(&path, text(&contract, &[export]))?;
    Ok(path)
}
