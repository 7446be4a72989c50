//! What later plans depend on, and the two documents that it is stored in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{
    Backoff, EvictionLog, Outcome, Phase, Record, v1,
    versioned::{UnreadableHistory, parse_versioned, version_of},
};
use crate::object::Pod;

/// It leaves the log some of a ConfigMap's 1 MiB.
const MAX_BYTES: usize = 700 << 10;
/// The span of `maxEvictionsPerMinute`. An entry may be ahead of the clock by as much, since an
/// intent is dated ahead and two leaders' clocks differ. One further ahead is a mistake.
const MINUTE: u64 = 60;

/// What reseat remembers between cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct History {
    /// Of the format.
    pub version: u32,
    /// One for each pod, until no plan can depend on it. Planned ones are in their plan's order.
    #[serde(default)]
    pub evictions: Vec<Record>,
    /// Those in force, and those that have ended but whose failures still count.
    #[serde(default)]
    pub backoffs: Vec<Backoff>,
    /// When the last minute's evictions were sent, and how many each time.
    #[serde(default)]
    pub recent: Vec<(i64, u32)>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            evictions: Vec::new(),
            backoffs: Vec::new(),
            recent: Vec::new(),
        }
    }
}

impl Serialize for History {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Value::deserialize(deserializer)?;
        match stored["version"].as_u64() {
            Some(0 | 1) => v1::History::deserialize(stored).map(|old| Self {
                version: Self::VERSION,
                evictions: old.records(),
                backoffs: old.holds,
                recent: old.recent,
            }),
            _ => Self::deserialize(stored),
        }
        .map_err(serde::de::Error::custom)
    }
}

/// The journal of moves. Unlike the history, it never drops an entry.
#[derive(Serialize, Deserialize)]
pub struct OpenMoves {
    /// As [`History::VERSION`].
    pub version: u32,
    /// Every move that has begun and not ended.
    pub evictions: Vec<Record>,
}

impl OpenMoves {
    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Vec<Record>, UnreadableHistory> {
        Ok(match version_of(json, History::VERSION)? {
            0 | 1 => serde_json::from_str::<v1::Journal>(json)?.into(),
            _ => serde_json::from_str::<Self>(json)?.evictions,
        })
    }
}

impl History {
    /// The format that this reseat writes, and the last that it reads.
    pub const VERSION: u32 = 2;

    /// Reads the stored JSON.
    pub fn parse(json: &str) -> Result<Self, UnreadableHistory> {
        parse_versioned(json, Self::VERSION)
    }

    /// The log that was stored beside it, if one was, with both in the present format.
    pub fn join_log(&mut self, stored: Option<EvictionLog>) -> EvictionLog {
        let mut log = stored.unwrap_or_else(|| EvictionLog {
            is_cut: !self.evictions.is_empty(),
            ..EvictionLog::default()
        });
        if std::mem::replace(&mut log.version, EvictionLog::VERSION) < EvictionLog::VERSION {
            v1::join(&mut self.evictions, &mut log.evictions);
        }
        log
    }

    /// The present state of a record.
    pub fn find(&mut self, record: &Record) -> Option<&mut Record> {
        let mut all = self.evictions.iter_mut();
        all.find(|known| known.id() == record.id())
    }

    /// Takes what has begun off the limits of its cycle.
    pub fn end_cycle(&mut self) {
        let all = self.evictions.iter_mut();
        for record in all.filter(|record| record.phase != Phase::Planned) {
            record.basis = None;
        }
    }

    /// Keeps of the last cycle's planned records only the groups: a node must not stay half drained.
    pub fn begin_cycle(&mut self) {
        self.end_cycle();
        self.evictions
            .retain(|record| record.phase != Phase::Planned || record.group.is_some());
    }

    /// A pod in doubt may be tried again. One that another record is about to move is that one's.
    pub fn add_planned(&mut self, mut records: Vec<Record>) {
        let is_taken = |record: &&Record| record.is_move() || record.phase == Phase::Planned;
        let taken = BTreeSet::from_iter(self.evictions.iter().filter(is_taken).map(Record::key));
        records.retain(|record| !taken.contains(&record.key()));
        let planned = BTreeSet::from_iter(records.iter().map(Record::id));
        self.evictions.retain(|old| !planned.contains(&old.id()));
        self.evictions.extend(records);
    }

    /// The pods whose eviction the current cycle has sent, as they were planned.
    pub fn evicted_in_this_cycle(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let sent = self
            .evictions
            .iter()
            .filter(|record| record.phase != Phase::Planned && !record.is_surge());
        sent.filter_map(|record| Some(&record.basis.as_ref()?.pod))
    }

    /// What counts against `maxEvictionsPerMinute` at `now`.
    pub fn evictions_in_last_minute(&self, now: i64) -> u32 {
        let counted = self
            .recent
            .iter()
            .filter(|(at, _)| at.abs_diff(now) <= MINUTE);
        counted.fold(0, |sum, (_, pods)| sum.saturating_add(*pods))
    }

    /// Counts one eviction against the rate, unless that is at its `limit`.
    pub fn take_turn(&mut self, now: i64, limit: Option<u32>) -> bool {
        let is_free = limit.is_none_or(|limit| self.evictions_in_last_minute(now) < limit);
        self.count_evictions(now, is_free.into());
        is_free
    }

    /// Counts evictions against the rate, or with a negative number takes them back.
    pub fn count_evictions(&mut self, at: i64, by: i32) {
        let mut by_second = self.evictions_by_second();
        let sum = by_second.entry(at).or_default();
        *sum = sum.saturating_add_signed(by);
        by_second.retain(|_, pods| *pods > 0);
        self.recent = by_second.into_iter().collect();
    }

    pub(super) fn evictions_by_second(&self) -> BTreeMap<i64, u32> {
        let mut by_second = BTreeMap::<i64, u32>::new();
        for (at, pods) in &self.recent {
            let sum = by_second.entry(*at).or_default();
            *sum = sum.saturating_add(*pods);
        }
        by_second
    }

    /// Passes to the log the records that no plan can depend on any more, and forgets old counts.
    pub fn retire(&mut self, log: &mut EvictionLog, now: i64) {
        self.recent.retain(|(at, _)| at.abs_diff(now) <= MINUTE);
        self.recent = self.evictions_by_second().into_iter().collect();
        let owner = |record: &Record| (record.workload.clone(), record.controller.clone());
        let unmatched = self
            .evictions
            .iter()
            .filter(|record| (Phase::Intended..=Phase::Starting).contains(&record.phase));
        let unmatched = BTreeSet::from_iter(unmatched.map(owner));
        // A cache may still show its pod, and its replacement must not be taken for another's.
        let is_needed = |record: &Record| {
            record.phase != Phase::Done
                || (record.outcome != Outcome::Undone
                    && (record.basis.is_some()
                        || record.at.abs_diff(now) <= MINUTE
                        || unmatched.contains(&owner(record))))
        };
        log.extend(self.evictions.extract_if(.., |record| !is_needed(record)));
    }

    /// What the history's own document holds: no move, and as much as fits. The rest goes to `log`.
    pub fn as_stored(&self, log: &mut EvictionLog) -> Self {
        let plain = self.evictions.iter().filter(|record| !record.is_move());
        let mut stored = Self {
            evictions: plain.clone().filter_map(Record::as_stored).collect(),
            backoffs: self.backoffs.clone(),
            recent: self.recent.clone(),
            version: Self::VERSION,
        };
        let planned = plain.filter(|record| record.phase == Phase::Planned);
        for at in planned.filter_map(|record| record.basis.as_ref()?.announced_until) {
            stored.count_evictions(at, 1);
        }
        stored.evictions.sort_by_key(|record| record.at);
        stored
            .backoffs
            .sort_by_cached_key(|backoff| (backoff.until, backoff.workload.clone()));
        while serde_json::to_vec(&stored).is_ok_and(|json| json.len() > MAX_BYTES)
            && stored.evictions.len() + stored.backoffs.len() > 0
        {
            if stored.evictions.is_empty() {
                stored.backoffs.drain(..stored.backoffs.len().div_ceil(4));
            }
            log.extend(stored.evictions.drain(..stored.evictions.len().div_ceil(4)));
        }
        stored
    }
}
