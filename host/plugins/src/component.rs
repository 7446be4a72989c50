//! A component's bytes, before and after they are held against what the policy expects.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use reseat_engine::policy::settings::Limits;
use reseat_sandbox::{Plugin, Sandbox, digest};

/// Bytes that nothing has checked yet.
pub struct Fetched {
    pub(crate) wasm: Vec<u8>,
    /// The digest of its OCI manifest, if it has one.
    pub(crate) manifest: Option<String>,
}

/// Bytes that are what the policy expects.
pub struct Verified(Vec<u8>);

impl Fetched {
    /// Reads one byte past the size limit at most, which loading then refuses.
    pub fn from_file(path: &Path, limits: Limits) -> Result<Self> {
        let mut wasm = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(limits.size as u64 + 1).read_to_end(&mut wasm));
        read.with_context(|| {
            format!(
                "cannot read {} (`reseat plugin build` makes a component)",
                path.display()
            )
        })?;
        Ok(Self {
            wasm,
            manifest: None,
        })
    }

    pub(crate) fn has_digest(&self, expected: &str) -> bool {
        self.manifest.as_deref() == Some(expected) || digest(&self.wasm) == expected
    }

    /// `expected` is the digest of the component or of its manifest, if the policy pins one.
    pub fn verify(self, expected: Option<&str>) -> Result<Verified> {
        if let Some(expected) = expected {
            ensure!(
                self.has_digest(expected),
                wrong_digest(&digest(&self.wasm), expected)
            );
        }
        Ok(Verified(self.wasm))
    }
}

impl Verified {
    /// Checks it against the contract, and compiles it unless the cache has its code.
    pub fn load(&self, sandbox: &Sandbox, limits: Limits) -> Result<Plugin> {
        sandbox.load(&self.0, limits)
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

pub(crate) fn wrong_digest(found: &str, expected: &str) -> String {
    format!("found the digest {found}, expected {expected:?}")
}
