//! The stored document, its version and its size.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Departure, Hold, Move};

/// Under the 1 MiB of a ConfigMap.
const MAX_BYTES: usize = 900 << 10;
/// The span of `maxEvictionsPerMinute`. An entry may be ahead of the clock by as much, since an
/// intent is dated ahead and two leaders' clocks differ. One further ahead is a mistake.
const MINUTE: u64 = 60;

/// What reseat remembers between cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    /// Of the format.
    pub version: u32,
    /// The oldest first.
    pub moves: Vec<Move>,
    /// Those in force, and those that have ended but whose strikes still count.
    pub holds: Vec<Hold>,
    /// When the last minute's evictions happened, and how many each time.
    pub recent: Vec<(i64, u32)>,
    /// The oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub departures: Vec<Departure>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            moves: Vec::new(),
            holds: Vec::new(),
            recent: Vec::new(),
            departures: Vec::new(),
        }
    }
}

/// A stored history or journal that must be left as it is.
#[derive(Debug, thiserror::Error)]
pub enum UnreadableHistory {
    /// It is not the JSON that it should be.
    #[error("it is damaged ({0})")]
    Damaged(#[from] serde_json::Error),
    /// A later reseat wrote it, in this version.
    #[error("its format version {0} is newer than {known}", known = History::VERSION)]
    Newer(u64),
}

pub(super) fn parse_versioned<T: DeserializeOwned>(
    json: &str,
    known: u32,
) -> Result<T, UnreadableHistory> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Versioned { version } = serde_json::from_str(json)?;
    if version > known.into() {
        return Err(UnreadableHistory::Newer(version));
    }
    Ok(serde_json::from_str(json)?)
}

impl History {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 1;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        parse_versioned(json, Self::VERSION)
    }

    /// What counts against `maxEvictionsPerMinute` at `now`.
    pub fn evictions_in_last_minute(&self, now: i64) -> u32 {
        let counted = self
            .recent
            .iter()
            .filter(|(at, _)| at.abs_diff(now) <= MINUTE);
        counted.fold(0, |sum, (_, pods)| sum.saturating_add(*pods))
    }

    /// Counts one eviction against the rate.
    pub fn count_eviction(&mut self, at: i64) {
        self.recent.push((at, 1));
        self.forget_old_evictions(at);
    }

    /// Leaves one entry for each second that still counts against the rate.
    pub fn forget_old_evictions(&mut self, now: i64) {
        self.recent.retain(|(at, _)| at.abs_diff(now) <= MINUTE);
        self.recent = self.evictions_by_second().into_iter().collect();
    }

    pub(super) fn evictions_by_second(&self) -> BTreeMap<i64, u32> {
        let mut by_second = BTreeMap::<i64, u32>::new();
        for (at, pods) in &self.recent {
            let sum = by_second.entry(*at).or_default();
            *sum = sum.saturating_add(*pods);
        }
        by_second
    }

    /// Adds a move, as part of an earlier one if it continues that.
    pub fn add_move(&mut self, later: Move) {
        match self
            .moves
            .iter_mut()
            .rev()
            .find(|earlier| earlier.is_continued_by(&later))
        {
            Some(earlier) => earlier.absorb(later),
            None => self.moves.push(later),
        }
    }

    /// Adds a departure, in place of an earlier attempt on the same pod.
    pub fn add_departure(&mut self, departure: Departure) {
        self.departures.retain(|earlier| {
            earlier.uid != departure.uid
                || earlier.name != departure.name
                || earlier.namespace != departure.namespace
        });
        self.departures.push(departure);
    }

    /// Drops the oldest entries until the JSON fits a ConfigMap: moves and departures, then holds.
    pub fn shrink_to_fit(&mut self, now: i64) {
        fn drop_oldest<T>(entries: &mut Vec<T>) {
            entries.drain(..entries.len().div_ceil(4));
        }
        self.forget_old_evictions(now);
        self.holds.sort_by_key(|hold| hold.until);
        while serde_json::to_vec(self).is_ok_and(|json| json.len() > MAX_BYTES) {
            if self.moves.is_empty() && self.departures.is_empty() {
                drop_oldest(&mut self.holds);
            }
            drop_oldest(&mut self.moves);
            drop_oldest(&mut self.departures);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{NOW, hold_of, move_of};

    #[test]
    fn a_flood_of_recent_entries_shrinks_and_keeps_its_count() {
        let recent = (0..200_000).map(|index| (NOW - index % 2000, 1)).collect();
        let mut history = History {
            recent,
            ..History::default()
        };
        let count = history.evictions_in_last_minute(NOW);
        history.shrink_to_fit(NOW);
        assert_eq!(history.recent.len(), 61);
        assert_eq!((count, history.evictions_in_last_minute(NOW)), (6100, 6100));
    }

    #[test]
    fn an_entry_from_the_far_future_does_not_count_against_the_rate() {
        let recent = vec![
            (NOW - 61, 1),
            (NOW - 60, 2),
            (NOW + 2, 4),
            (NOW + 3600, 8),
            (i64::MAX, 16),
            (i64::MIN, 32),
        ];
        assert_eq!(
            History {
                recent,
                ..History::default()
            }
            .evictions_in_last_minute(NOW),
            6
        );
    }

    #[test]
    fn past_its_size_the_oldest_moves_go_before_any_hold() {
        let moves = (0..10_000)
            .map(|index| move_of(&format!("app-{index}"), "n1"))
            .collect();
        let mut history = History {
            moves,
            holds: vec![hold_of("web", NOW)],
            ..History::default()
        };
        history.shrink_to_fit(NOW);
        assert!(serde_json::to_vec(&history).unwrap().len() <= MAX_BYTES);
        assert_eq!(history.moves.last().unwrap().controller, "app-9999");
        assert_eq!(history.holds.len(), 1);
    }

    #[test]
    fn a_damaged_history_is_told_from_a_newer_one() {
        assert!(matches!(
            History::parse(r#"{"version": 1}"#),
            Err(UnreadableHistory::Damaged(_))
        ));
        assert!(matches!(
            History::parse(r#"{"version": 2}"#),
            Err(UnreadableHistory::Newer(2))
        ));
    }
}
