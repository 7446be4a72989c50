//! A component that has been checked and linked.

use std::borrow::Cow;

use reseat_engine::policy::Description;
use wasmtime::component::InstancePre;

use crate::{disk_cache::digest, state::State};

/// Where a component came from.
#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    /// With its bytes, whose digest is worked out only when asked for.
    BuiltIn(&'static [u8]),
    External {
        digest: String,
    },
}

/// A component that is linked and ready to be called.
#[derive(Clone)]
pub struct Plugin {
    /// What it says of itself.
    pub description: Description,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// In bytes.
    pub size: usize,
    pub(crate) origin: Origin,
    pub(crate) linked: InstancePre<State>,
}

impl Plugin {
    /// `sha256:...` of the component.
    pub fn digest(&self) -> Cow<'_, str> {
        match &self.origin {
            Origin::BuiltIn(wasm) => digest(wasm).into(),
            Origin::External { digest } => digest.into(),
        }
    }
}
