//! What Go's toolchain lacks for components: bindings before a build, and the wrapping after it.

use std::path::Path;

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::world;

/// Part of the name of the SDK's `RegisterFilter`, as a module has it.
pub const FILTER_MARK: &[u8] = b"reseat.dev/reseat.useFilter";
/// Within the SDK's module.
const BINDINGS: &str = "internal/bindings";

/// Each generated file's path within the SDK, and its text.
pub fn bindings() -> Result<Vec<(String, String)>> {
    let mut resolve = Resolve::default();
    let wit = world::text(reseat_sandbox::WIT, &["strategy", "filter"]);
    let package = resolve.push_str("plugin.wit", &wit)?;
    let world = resolve.select_world(&[package], Some(world::NAME))?;
    let options = wit_bindgen_go::Opts {
        pkg_name: Some(format!("reseat.dev/reseat/{BINDINGS}")),
        ..Default::default()
    };
    let mut files = wit_bindgen_core::Files::default();
    options.build().generate(&mut resolve, world, &mut files)?;
    // The SDK has what they need of that module, so a build fetches nothing.
    let own = |text: &[u8]| {
        String::from_utf8_lossy(text).replace(
            "go.bytecodealliance.org/pkg/wit",
            "reseat.dev/reseat/internal",
        )
    };
    let files = files.iter();
    Ok(Vec::from_iter(files.map(|(path, text)| {
        (format!("{BINDINGS}/{path}"), own(text))
    })))
}

/// Wraps a module that was built for wasip1.
pub fn componentize(mut module: Vec<u8>, wit: &Path) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    let package = resolve.push_file(wit)?;
    let world = resolve.select_world(&[package], Some(world::NAME))?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&module)?
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        )?
        .encode()
}
