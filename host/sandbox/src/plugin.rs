//! A component that has been checked.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use reseat_engine::policy::Description;
use wasmtime::component::InstancePre;

use crate::{built_ins::BuiltIn, disk_cache::digest, state::State};

/// Where a component came from.
#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    /// Its digest is worked out only when asked for.
    BuiltIn(&'static BuiltIn),
    External {
        digest: String,
    },
}

/// A component that is ready to be called.
#[derive(Clone)]
pub struct Plugin {
    /// What it says of itself.
    pub description: Description,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// In bytes.
    pub size: usize,
    pub(crate) origin: Origin,
    /// A built-in is loaded at its first call, since all of them together would take 55 MiB.
    pub(crate) linked: Arc<OnceLock<InstancePre<State>>>,
}

impl Plugin {
    pub(crate) fn built_in(built_in: &'static BuiltIn) -> anyhow::Result<Self> {
        Ok(Self {
            description: built_in.about.description()?,
            imports: built_in
                .about
                .imports
                .iter()
                .map(ToString::to_string)
                .collect(),
            size: built_in.wasm.len(),
            origin: Origin::BuiltIn(built_in),
            linked: Arc::default(),
        })
    }

    /// The component itself, if it is built in.
    pub fn built_in_wasm(&self) -> Option<&'static [u8]> {
        match self.origin {
            Origin::BuiltIn(built_in) => Some(built_in.wasm),
            Origin::External { .. } => None,
        }
    }

    /// `sha256:...` of the component.
    pub fn digest(&self) -> Cow<'_, str> {
        match &self.origin {
            Origin::BuiltIn(built_in) => digest(built_in.wasm).into(),
            Origin::External { digest } => digest.into(),
        }
    }
}
