//! The plugins that are part of the binary.

use anyhow::Result;
use reseat_engine::policy::{Description, Point};

use crate::{bindings::any::exports::reseat::plugin::plugin, contract};

/// The build script writes this.
pub static ALL: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

#[derive(PartialEq)]
pub struct BuiltIn {
    pub about: About,
    pub wasm: &'static [u8],
    /// Machine code.
    pub code: &'static [u8],
}

/// What the component said of itself when it was built.
#[derive(PartialEq)]
pub struct About {
    name: &'static str,
    version: &'static str,
    summary: &'static str,
    points: &'static [&'static str],
    args_schema: Option<&'static str>,
    pub imports: &'static [&'static str],
}

impl About {
    pub fn description(&self) -> Result<Description> {
        let is_filter = self.points.contains(&Point::Filter.name())
            || self.points.contains(&Point::PreEvictionFilter.name());
        let said = plugin::Description {
            name: self.name.into(),
            version: self.version.into(),
            summary: self.summary.into(),
            extension_points: self.points.iter().map(ToString::to_string).collect(),
            args_schema: self.args_schema.map(String::from),
        };
        contract::description(said, is_filter, true)
    }
}
