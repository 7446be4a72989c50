//! Whether a file is a plugin that this host can run. Each refusal says what was found and expected.

use anyhow::{Result, anyhow, bail, ensure};
use reseat_engine::{
    base::text::one_line,
    policy::{Description, Point, settings::Limits},
};
use strum::VariantArray;
use wasmtime::component::InstancePre;

use crate::{bindings, outline::Outline, state::State};

/// The text of `wit/plugin.wit`.
pub const WIT: &str = include_str!("../../../wit/plugin.wit");
/// Its major and minor version.
pub const VERSION: &str = "1.1";
/// What each interface of WASI starts with.
pub(crate) const WASI: &str = "wasi:";
const PACKAGE: &str = "reseat:plugin/";
const EXPECTED: &str =
    "expected a component of the world reseat:plugin/strategy-plugin or filter-plugin";
const MAX_SCHEMA_BYTES: usize = 256 << 10;

pub fn check_header(wasm: &[u8]) -> Result<()> {
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', ..] => {
            bail!("found a core WebAssembly module, {EXPECTED}; `reseat plugin build` makes one")
        }
        _ => bail!("found a file that is not WebAssembly, {EXPECTED}"),
    }
}

fn major_and_minor(version: &str) -> [u32; 2] {
    let mut parts = version.split('.');
    [(); 2].map(|()| {
        parts
            .next()
            .and_then(|part| part.parse().ok())
            .unwrap_or(u32::MAX)
    })
}

/// The interface and the version, if the name is of the contract.
fn of_contract(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(PACKAGE)?.split_once('@')
}

/// The interfaces and functions that the component uses, and this host does not have.
fn lacking(outline: &Outline) -> Result<Vec<String>> {
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("plugin.wit", WIT)?;
    let imports = (outline.imports.iter()).map(|import| (&import.name, &import.functions[..]));
    let mut lacking = Vec::new();
    for (name, functions) in imports.chain(outline.exports.iter().map(|name| (name, &[][..]))) {
        let Some((interface, _)) = of_contract(name) else {
            continue;
        };
        match resolve.packages[package].interfaces.get(interface) {
            None => lacking.push(interface.to_owned()),
            Some(known) => {
                let known = &resolve.interfaces[*known].functions;
                let unknown = functions.iter().filter(|name| !known.contains_key(*name));
                lacking.extend(unknown.map(|name| format!("{interface}.{name}")));
            }
        }
    }
    Ok(lacking)
}

/// All that can be told before compiling. Returns whether it is a filter.
pub fn check_outline(outline: &Outline, limits: Limits) -> Result<bool> {
    let imports = outline.imports.iter().map(|import| &import.name);
    let own = major_and_minor(VERSION);
    let is_unknown = |found: [u32; 2]| found[0] != own[0] || found > own;
    let unknown = (imports.clone().chain(&outline.exports))
        .filter_map(|name| Some(of_contract(name)?.1))
        .find(|version| is_unknown(major_and_minor(version)));
    let lacking = one_line(&lacking(outline)?.join(", "), 300);
    if let Some(version) = unknown {
        let version = one_line(version, 40);
        let lacks = if lacking.is_empty() {
            ""
        } else {
            ", which lacks "
        };
        bail!(
            "found contract version {version}, expected at most {VERSION}{lacks}{lacking}; use a reseat that has that version"
        );
    }
    ensure!(
        lacking.is_empty(),
        "found a component that uses {lacking}, which the contract does not have; build it with this reseat's wit/plugin.wit"
    );
    let exports = |interface: &str| {
        let mut names = outline.exports.iter().filter_map(|name| of_contract(name));
        names.any(|(name, _)| name == interface)
    };
    let is_filter = exports("filter");
    ensure!(
        exports("plugin") && is_filter != exports("strategy"),
        "found a component that exports [{}], {EXPECTED}",
        one_line(&outline.exports.join(", "), 300)
    );
    for name in imports.filter(|name| !name.starts_with(PACKAGE)) {
        ensure!(
            name.starts_with(WASI) && name.contains("@0.2."),
            "found the import {}, expected only {PACKAGE}* and WASI 0.2; build without it",
            one_line(name, 200)
        );
    }
    ensure!(
        outline.initial_memory <= limits.memory as u64,
        "the component starts with {} MiB, more than its memory limit (limits.memory)",
        outline.initial_memory.div_ceil(1 << 20)
    );
    Ok(is_filter)
}

pub fn mismatch(error: &wasmtime::Error) -> anyhow::Error {
    anyhow!(
        "found a component that does not match the contract ({}), {EXPECTED}",
        one_line(&format!("{error:#}"), 400)
    )
}

pub fn check_exports(linked: &InstancePre<State>, is_filter: bool) -> Result<()> {
    let checked = if is_filter {
        bindings::filter::FilterPre::new(linked.clone()).map(drop)
    } else {
        bindings::StrategyPluginPre::new(linked.clone()).map(drop)
    };
    checked.map_err(|error| mismatch(&error))
}

pub fn description(
    said: bindings::any::exports::reseat::plugin::plugin::Description,
    is_filter: bool,
    built_in: bool,
) -> Result<Description> {
    let is_name = (1..=63).contains(&said.name.len())
        && said
            .name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(
        is_name,
        "found the name {:?}, expected up to 63 letters, digits, '-', '_' and '.'",
        one_line(&said.name, 80)
    );
    let allowed = || {
        Point::VARIANTS
            .iter()
            .copied()
            .filter(move |point| point.is_filter() == is_filter)
    };
    let points: Option<Vec<_>> = said
        .extension_points
        .iter()
        .map(|name| allowed().find(|point| point.name() == name))
        .collect();
    let Some(points) = points.filter(|points| !points.is_empty()) else {
        let expected: Vec<_> = allowed().map(Point::name).collect();
        bail!(
            "found the extension points [{}], expected {}",
            one_line(&said.extension_points.join(", "), 200),
            expected.join(" or ")
        );
    };
    let schema = said.args_schema.as_deref().unwrap_or("{}");
    ensure!(
        schema.len() <= MAX_SCHEMA_BYTES,
        "found an argument schema of {} bytes, expected at most {MAX_SCHEMA_BYTES}",
        schema.len()
    );
    let args_schema = serde_json::from_str(schema).map_err(|error| {
        anyhow!("found an argument schema that is not JSON ({error}), expected JSON Schema")
    })?;
    Ok(Description {
        name: said.name,
        version: one_line(&said.version, 64),
        summary: one_line(&said.summary, 200),
        points,
        args_schema,
        built_in,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_that_of_the_file() {
        let declaration = format!("package reseat:plugin@{}.0;", super::VERSION);
        assert!(super::WIT.contains(&declaration));
    }
}
