//! Whether a file is a plugin that this host can run. Each refusal says what was found and expected.

use anyhow::{Result, anyhow, bail, ensure};
use reseat_engine::{
    base::text::one_line,
    policy::{Description, Point},
};
use strum::VariantArray;
use wasmtime::component::{Component, InstancePre};

use crate::{bindings, state::State};

const PACKAGE: &str = "reseat:plugin/";
/// The major and minor version of `wit/plugin.wit`.
const VERSION: (u32, u32) = (1, 0);
const EXPECTED: &str =
    "expected a component of the world reseat:plugin/strategy-plugin or filter-plugin, version 1.0";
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

/// The component's imports, and whether it is a filter.
pub fn check_world(component: &Component) -> Result<(Vec<String>, bool)> {
    let engine = component.engine();
    let kind = component.component_type();
    let imports: Vec<_> = kind
        .imports(engine)
        .map(|(name, _)| name.to_owned())
        .collect();
    let exports: Vec<_> = kind
        .exports(engine)
        .map(|(name, _)| name.to_owned())
        .collect();
    for (name, version) in imports
        .iter()
        .chain(&exports)
        .filter_map(|name| name.strip_prefix(PACKAGE)?.split_once('@'))
    {
        let mut parts = version
            .split('.')
            .map(|part| part.parse::<u32>().unwrap_or(u32::MAX));
        let found = (parts.next().unwrap_or(0), parts.next().unwrap_or(0));
        ensure!(
            found.0 == VERSION.0 && found <= VERSION,
            "found {PACKAGE}{name} of contract version {version}, {EXPECTED}; use a reseat that has that version"
        );
    }
    let has = |names: &[String], interface: &str| {
        names
            .iter()
            .any(|name| name.starts_with(&format!("{PACKAGE}{interface}@")))
    };
    let is_filter = has(&exports, "filter");
    if !has(&exports, "plugin") || is_filter == has(&exports, "strategy") {
        bail!(
            "found a component that exports [{}], {EXPECTED}",
            one_line(&exports.join(", "), 300)
        );
    }
    if let Some(foreign) = imports.iter().find(|name| !name.starts_with(PACKAGE)) {
        bail!(
            "found the import {foreign}, expected only {PACKAGE}*: the sandbox has no WASI, so build without it (componentize-py: --stub-wasi)"
        );
    }
    Ok((imports, is_filter))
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
