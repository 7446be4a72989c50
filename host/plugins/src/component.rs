//! A component's bytes, before and after they are held against the policy's digest and the keys.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use reseat_engine::policy::settings::Limits;
use reseat_sandbox::{Plugin, Sandbox, digest};

use crate::signature::{Keys, Signature, Subject};

pub(crate) const MAX_SIGNATURE_BYTES: usize = 1 << 20;

/// Bytes that nothing has checked yet.
pub struct Fetched {
    pub(crate) wasm: Vec<u8>,
    /// The digest of its OCI manifest, if it has one. That manifest names these bytes.
    pub(crate) manifest: Option<String>,
    pub(crate) signatures: Vec<Signature>,
}

/// Bytes that are what the policy expects, and that are signed if they have to be.
pub struct Verified {
    wasm: Vec<u8>,
    /// The name of the key, if one was asked for.
    pub signer: Option<String>,
}

/// Where a file's signature may be.
pub(crate) fn signature_files(component: &Path) -> [PathBuf; 3] {
    ["sigstore.json", "bundle", "sig"].map(|suffix| component.with_added_extension(suffix))
}

fn read_at_most(path: &Path, bytes: usize) -> std::io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    File::open(path)?
        .take(bytes as u64)
        .read_to_end(&mut contents)?;
    Ok(contents)
}

impl Fetched {
    /// Reads one byte past the size limit at most, which loading then refuses.
    pub fn from_file(path: &Path, limits: Limits) -> Result<Self> {
        let wasm = read_at_most(path, limits.size.saturating_add(1)).with_context(|| {
            format!(
                "cannot read {} (`reseat plugin build` makes a component)",
                path.display()
            )
        })?;
        let beside = signature_files(path).map(|path| read_at_most(&path, MAX_SIGNATURE_BYTES));
        let signatures = beside
            .iter()
            .flatten()
            .map(|bytes| Signature::of_file(&String::from_utf8_lossy(bytes)));
        Ok(Self {
            wasm,
            manifest: None,
            signatures: signatures.collect(),
        })
    }

    pub(crate) fn has_digest(&self, expected: &str) -> bool {
        self.manifest.as_deref() == Some(expected) || digest(&self.wasm) == expected
    }

    /// The key that has signed it. `None` without keys.
    pub(crate) fn signer<'a>(&self, keys: &'a Keys) -> Result<Option<&'a str>> {
        if keys.is_empty() {
            return Ok(None);
        }
        match &self.manifest {
            Some(manifest) => keys.signer(&self.signatures, Subject::Manifest(manifest), manifest),
            None => keys.signer(
                &self.signatures,
                Subject::File(&self.wasm),
                &digest(&self.wasm),
            ),
        }
        .map(Some)
    }

    /// `expected` is the digest of the component or of its manifest, if the policy pins one.
    pub fn verify(self, expected: Option<&str>, keys: &Keys) -> Result<Verified> {
        if let Some(expected) = expected {
            ensure!(
                self.has_digest(expected),
                wrong_digest(&digest(&self.wasm), expected)
            );
        }
        Ok(Verified {
            signer: self.signer(keys)?.map(String::from),
            wasm: self.wasm,
        })
    }
}

impl Verified {
    /// Checks it against the contract, and compiles it unless the cache has its code.
    pub fn load(&self, sandbox: &Sandbox, limits: Limits) -> Result<Plugin> {
        sandbox.load(&self.wasm, limits)
    }

    /// Of the component.
    pub fn digest(&self) -> String {
        digest(&self.wasm)
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.wasm
    }
}

pub(crate) fn wrong_digest(found: &str, expected: &str) -> String {
    format!("found the digest {found}, expected {expected:?}")
}
