//! Pulled and compiled components on disk, by digest. A disk that cannot be written only costs time.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
};

use sha2::{Digest, Sha256};
use wasmtime::{Engine, component::Component};

/// `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

/// Loads machine code that wasmtime produced.
pub(crate) fn load(engine: &Engine, code: &[u8]) -> wasmtime::Result<Component> {
    #[expect(
        unsafe_code,
        reason = "the code is part of this binary, or from a checksummed file that only this user can write"
    )]
    unsafe {
        Component::deserialize(engine, code)
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(digest(key.as_bytes()).replace(':', "-")))
    }

    /// What was stored under `key`, unless it is damaged or someone else could have written it.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut file = fs::File::open(self.path(key)?).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.uid() != nix::unistd::geteuid().as_raw() || metadata.mode() & 0o002 != 0 {
            return None;
        }
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut file, &mut bytes).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(32)?);
        (Sha256::digest(&bytes)[..] == checksum).then_some(bytes)
    }

    pub fn put(&self, key: &str, bytes: &[u8]) {
        let Some((folder, path)) = self.folder.as_ref().zip(self.path(key)) else { return };
        let write = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(&Sha256::digest(bytes))?;
            std::io::Result::Ok(file.persist(path)?)
        };
        if let Err(error) = write() {
            tracing::debug!("not caching in {}: {error}", folder.display());
        }
    }

    pub(crate) fn compile(&self, engine: &Engine, wasm: &[u8], digest: &str) -> anyhow::Result<Component> {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        let key = format!("code {digest} {:x}", compiler.finish());
        if let Some(component) = self.get(&key).and_then(|code| load(engine, &code).ok()) {
            return Ok(component);
        }
        let code = engine
            .precompile_component(wasm)
            .map_err(|error| anyhow::anyhow!("found a damaged component, expected a valid one: {error:#}"))?;
        self.put(&key, &code);
        Ok(load(engine, &code)?)
    }
}
