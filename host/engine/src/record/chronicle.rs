//! The latest evictions, for people to look back on. No decision depends on it.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::{Episode, History, Outcome, UnreadableHistory, history::parse_versioned};

/// Every write sends the whole chronicle, and etcd keeps each version until it compacts. So it
/// grows past this many packed bytes only to hold the fewest episodes.
const USUAL_BYTES: usize = 192 << 10;
const FEWEST_EPISODES: usize = 2000;
/// Bounds one that lives in memory, or that packs very well.
const MOST_EPISODES: usize = 10_000;
/// Of the unpacked JSON.
const MOST_BYTES: u64 = 32 << 20;

/// The latest evictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chronicle {
    /// Of the format.
    pub version: u32,
    /// Whether older ones have been dropped, or were never recorded.
    pub is_cut: bool,
    /// The oldest first.
    pub episodes: Vec<Episode>,
}

impl Default for Chronicle {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            is_cut: false,
            episodes: Vec::new(),
        }
    }
}

impl Chronicle {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// All that a history without a chronicle knows: the evictions that were yet to be judged.
    pub fn from_history(history: &History) -> Self {
        let pods = history.moves.iter().flat_map(|step| {
            (0..step.pods as usize).map(move |index| Episode {
                at: step.at,
                name: "".into(),
                uid: format!("{}/{}/{index}", step.controller, step.strategy).into(),
                workload: step.workload.clone(),
                controller: step.controller.clone(),
                newest: step.newest,
                // Only the distinct nodes were kept.
                node: step
                    .origins
                    .get(index)
                    .or(step.origins.last())
                    .cloned()
                    .unwrap_or_default(),
                profile: "".into(),
                strategy: step.strategy.clone(),
                reason: "".into(),
                is_renewal: step.origins.is_empty(),
                destination: "".into(),
                replacement: "".into(),
                landed_on: "".into(),
                outcome: Outcome::Evicted,
                ending: None,
            })
        });
        let mut episodes = Vec::from_iter(pods.take(MOST_EPISODES));
        episodes.sort_by_key(|episode| episode.at);
        Self {
            is_cut: !episodes.is_empty(),
            episodes,
            ..Self::default()
        }
    }

    /// Adds an episode, in place of an unconfirmed one of the same pod.
    pub fn add(&mut self, episode: Episode) {
        self.episodes.retain(|earlier| {
            earlier.outcome != Outcome::Unconfirmed || !earlier.is_of_same_pod(&episode)
        });
        let position = self
            .episodes
            .partition_point(|earlier| earlier.at <= episode.at);
        self.episodes.insert(position, episode);
        self.drop_oldest(self.episodes.len().saturating_sub(MOST_EPISODES));
    }

    /// Forgets this many episodes.
    pub fn drop_oldest(&mut self, count: usize) {
        self.is_cut |= count > 0;
        self.episodes.drain(..count.min(self.episodes.len()));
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

    /// As gzipped JSON, after dropping the oldest episodes until that takes at most `room` bytes.
    pub fn pack(&mut self, room: usize) -> std::io::Result<Vec<u8>> {
        loop {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&serde_json::to_vec(self)?)?;
            let packed = encoder.finish()?;
            let count = self.episodes.len();
            let spare = count.saturating_sub(FEWEST_EPISODES);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{NOW, move_of};

    fn of_random_text(count: usize, reason_bytes: usize) -> Chronicle {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut text = |bytes| String::from_iter((0..bytes).map(|_| dice.alphanumeric()));
        let history = History {
            moves: vec![move_of("web", "n1")],
            ..History::default()
        };
        let model = Chronicle::from_history(&history).episodes.remove(0);
        let episodes = (0..count).map(|index| Episode {
            at: NOW + index as i64,
            name: text(63).into(),
            uid: text(36).into(),
            reason: text(reason_bytes).into(),
            ..model.clone()
        });
        Chronicle {
            episodes: episodes.collect(),
            ..Chronicle::default()
        }
    }

    #[test]
    fn the_latest_two_thousand_stay_however_badly_they_pack() {
        let mut chronicle = of_random_text(2100, Episode::LONGEST_REASON);
        let packed = chronicle.pack(900 << 10).unwrap();
        assert!(packed.len() > USUAL_BYTES && chronicle.is_cut);
        assert_eq!(chronicle.episodes.len(), FEWEST_EPISODES);
        assert_eq!(chronicle.episodes[0].at, NOW + 100);
        assert_eq!(Chronicle::unpack(&packed).unwrap(), chronicle);
    }

    #[test]
    fn it_never_takes_more_room_than_the_history_leaves() {
        let mut chronicle = of_random_text(200, 10);
        assert!(chronicle.pack(10_000).unwrap().len() <= 10_000);
        assert_eq!(chronicle.episodes.last().unwrap().at, NOW + 199);
    }

    #[test]
    fn the_frozen_one_of_version_1_opens_whole() {
        let packed = include_bytes!("../../../../tests/fixtures/chronicle/evictions.json.gz");
        let stored: serde_json::Value =
            serde_json::from_reader(GzDecoder::new(&packed[..])).unwrap();
        assert_eq!(
            serde_json::json!(Chronicle::unpack(packed).unwrap()),
            stored
        );
        let status = include_str!("../../../../tests/fixtures/chronicle/status.json");
        let stored: serde_json::Value = serde_json::from_str(status).unwrap();
        assert_eq!(
            serde_json::json!(crate::record::LastCycle::parse(status).unwrap()),
            stored
        );
    }
}
