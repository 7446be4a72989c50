//! Pulled and compiled components on disk, by digest. A disk that cannot be written only costs time.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
};

use anyhow::ensure;
use sha2::{Digest, Sha256};
use wasmtime::{Engine, component::Component};

use crate::outline::{Outline, damaged};

/// The write bits of the group and of everyone else.
const WRITABLE_BY_OTHERS: u32 = 0o022;
const CHECKSUM_BYTES: usize = 32;

/// It covers the key, since whoever can write the folder can rename one entry to another's name.
fn checksum(key: &str, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new()
        .chain_update(Sha256::digest(key))
        .chain_update(bytes)
        .finalize()
        .into()
}

/// `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .fold("sha256:".to_owned(), |text, byte| {
            format!("{text}{byte:02x}")
        })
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

/// A folder of entries that only this user can have written.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    /// Without a folder, nothing is kept.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(digest(key.as_bytes()).replace(':', "-")),
        )
    }

    /// What was stored under `key`. An error names a file that is damaged, or that someone else could have written.
    pub fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let Some((mut file, path)) = self
            .path(key)
            .and_then(|path| Some((fs::File::open(&path).ok()?, path)))
        else {
            return Ok(None);
        };
        let metadata = file.metadata()?;
        ensure!(
            metadata.uid() == nix::unistd::geteuid().as_raw()
                && metadata.mode() & WRITABLE_BY_OTHERS == 0,
            "the cache file {} could have been written by another user",
            path.display()
        );
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut file, &mut bytes)?;
        let stored = bytes.split_off(bytes.len().saturating_sub(CHECKSUM_BYTES));
        ensure!(
            stored == checksum(key, &bytes),
            "the cache file {} has been changed",
            path.display()
        );
        Ok(Some(bytes))
    }

    /// Replaces the entry in one step. A failure is only logged.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let Some((folder, path)) = self.folder.as_ref().zip(self.path(key)) else {
            return;
        };
        let write = || {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(&checksum(key, bytes))?;
            std::io::Result::Ok(file.persist(path)?)
        };
        if let Err(error) = write() {
            tracing::debug!("not caching in {}: {error}", folder.display());
        }
    }

    pub(crate) fn compile(
        &self,
        engine: &Engine,
        wasm: &[u8],
        digest: &str,
        outline: &Outline,
    ) -> anyhow::Result<Component> {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        let key = format!("code {digest} {:x}", compiler.finish());
        match self.get(&key) {
            Ok(Some(code)) if let Ok(component) = load(engine, &code) => return Ok(component),
            Ok(_) => {}
            Err(error) => tracing::warn!("compiling {digest} again: {error}"),
        }
        crate::headroom::check(wasm, outline.code)?;
        let code = engine.precompile_component(wasm).map_err(damaged)?;
        self.put(&key, &code);
        Ok(load(engine, &code)?)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn an_entry_that_another_could_have_written_or_renamed_is_not_used() {
        let folder = tempfile::TempDir::new().unwrap();
        let cache = DiskCache::new(Some(folder.path().into()));
        cache.put("harmless", b"code");
        let path = cache.path("harmless").unwrap();
        for (mode, is_used) in [(0o620, false), (0o602, false), (0o644, true)] {
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            assert_eq!(cache.get("harmless").is_ok(), is_used, "{mode:o}");
        }
        fs::rename(path, cache.path("trusted").unwrap()).unwrap();
        assert!(cache.get("trusted").is_err());
    }
}
