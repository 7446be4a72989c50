//! What many tests share. They import all of it with `use crate::support::*`.

mod admission;
mod charts;
mod clusters;
mod commands;
mod components;
mod live;
mod manual;
mod metrics;
mod policies;
mod values;

use std::path::{Path, PathBuf};

pub use anyhow::Result;
pub use reseat_rig::{
    control_plane::ControlPlane,
    generate::objects::{self, with},
    process::{Process, output},
    wait,
};
pub use serde_json::{Value, json};

pub use self::{
    admission::*, charts::*, clusters::*, commands::*, components::*, live::*, manual::*,
    metrics::*, policies::*, values::*,
};

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}
