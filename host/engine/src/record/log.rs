//! The latest evictions, for people to look back on.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{Phase, Record, UnreadableHistory, versioned::parse_versioned};

/// Every write sends the whole log, and etcd keeps each version until it compacts. So it grows
/// past this many packed bytes only to hold the fewest records.
const USUAL_BYTES: usize = 192 << 10;
const FEWEST_RECORDS: usize = 2000;
/// Bounds one that lives in memory, or that packs very well.
const MOST_RECORDS: usize = 10_000;
/// Of the unpacked JSON.
const MOST_BYTES: u64 = 32 << 20;

/// The records that have left the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EvictionLog {
    /// Of the format.
    pub version: u32,
    /// Whether older ones have been dropped, or were never recorded.
    pub is_cut: bool,
    /// The oldest first.
    #[serde(alias = "episodes")]
    pub evictions: Vec<Record>,
}

impl Default for EvictionLog {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            is_cut: false,
            evictions: Vec::new(),
        }
    }
}

impl EvictionLog {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 2;

    /// Adds those that are worth telling, without what only a plan needs.
    pub fn extend(&mut self, records: impl IntoIterator<Item = Record>) {
        let told = records.into_iter().filter(Record::is_worth_telling);
        let added = Vec::from_iter(told.map(|record| Record {
            controller_uid: "".into(),
            newest_uids: Vec::new(),
            requests: Default::default(),
            method: Default::default(),
            phase: Phase::Done,
            basis: None,
            ..record
        }));
        if added.is_empty() {
            return;
        }
        // One that overflowed the history is here already, as it stood then.
        let attempts: HashSet<_> = added.iter().map(Record::attempt).collect();
        self.evictions
            .retain(|earlier| !attempts.contains(&earlier.attempt()));
        self.evictions.extend(added);
        self.evictions.sort_by_key(|record| record.at);
        self.drop_oldest(self.evictions.len().saturating_sub(MOST_RECORDS));
    }

    /// Forgets this many records.
    pub fn drop_oldest(&mut self, count: usize) {
        self.is_cut |= count > 0;
        self.evictions.drain(..count.min(self.evictions.len()));
    }

    /// Reads what [`Self::pack`] wrote.
    pub fn unpack(bytes: &[u8]) -> Result<Self, UnreadableHistory> {
        let mut json = String::new();
        GzDecoder::new(bytes)
            .take(MOST_BYTES)
            .read_to_string(&mut json)
            .map_err(serde_json::Error::io)?;
        parse_versioned(&json, Self::VERSION)
    }

    /// As gzipped JSON, after dropping the oldest records until that takes at most `room` bytes.
    pub fn pack(&mut self, room: usize) -> std::io::Result<Vec<u8>> {
        loop {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&serde_json::to_vec(self)?)?;
            let packed = encoder.finish()?;
            let count = self.evictions.len();
            let spare = count.saturating_sub(FEWEST_RECORDS);
            if spare > 0 && packed.len() > USUAL_BYTES.min(room) {
                self.drop_oldest(count.div_ceil(8).min(spare));
            } else if count > 0 && packed.len() > room {
                self.drop_oldest(count.div_ceil(8));
            } else {
                return Ok(packed);
            }
        }
    }
}
