//! Reads a stored document, unless a later reseat wrote it.

use serde::{Deserialize, de::DeserializeOwned};

/// A stored document that must be left as it is.
#[derive(Debug, thiserror::Error)]
pub enum UnreadableHistory {
    /// It is not the JSON that it should be.
    #[error("it is damaged ({0})")]
    Damaged(#[from] serde_json::Error),
    /// A later reseat wrote it, in the first version. The second is the last that this one reads.
    #[error("its format version {0} is newer than {1}")]
    Newer(u64, u32),
}

pub(super) fn version_of(json: &str, known: u32) -> Result<u64, UnreadableHistory> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Versioned { version } = serde_json::from_str(json)?;
    if version > known.into() {
        return Err(UnreadableHistory::Newer(version, known));
    }
    Ok(version)
}

pub(super) fn parse_versioned<T: DeserializeOwned>(
    json: &str,
    known: u32,
) -> Result<T, UnreadableHistory> {
    version_of(json, known)?;
    Ok(serde_json::from_str(json)?)
}
