//! Joins two histories that have grown apart, as after a conflicting write.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::{EvictionLog, History, Phase, Record};

/// Both sides' changes since `base`, in our order. Of an entry that both changed, the further one stands.
pub fn merge(base: &History, ours: &History, theirs: &History) -> History {
    if theirs == base {
        return ours.clone();
    }
    let sides = [base, ours, theirs];
    let evictions = merge_entries(
        sides.map(|side| &side.evictions[..]),
        Record::id,
        |base, ours, theirs| match (ours, theirs) {
            // They have ended it, and passed it to the log.
            (Some(ours), None) if ours.is_open_move() => None,
            (Some(ours), Some(theirs)) => {
                let progress =
                    |record: &Record| (!record.is_move(), record.phase.max(Phase::Intended));
                let is_untouched =
                    base == ours.as_stored().as_ref() && ours.phase != Phase::Planned;
                Some(if is_untouched || progress(theirs) > progress(ours) {
                    Record {
                        basis: ours.basis.clone(),
                        ..theirs.clone()
                    }
                } else {
                    ours.clone()
                })
            }
            _ => ours.or(theirs).cloned(),
        },
    );
    let backoffs = merge_entries(
        sides.map(|side| &side.backoffs[..]),
        |backoff| (&backoff.workload, &backoff.strategy),
        |_, ours, theirs| {
            let both = ours.into_iter().chain(theirs);
            both.max_by_key(|backoff| backoff.until).cloned()
        },
    );
    History {
        version: History::VERSION,
        evictions,
        backoffs,
        recent: merge_counts(sides),
    }
}

/// As [`merge`].
pub fn merge_logs(base: &EvictionLog, ours: &EvictionLog, theirs: &EvictionLog) -> EvictionLog {
    if theirs == base {
        return ours.clone();
    }
    if ours == base {
        return theirs.clone();
    }
    let mut evictions = merge_entries(
        [base, ours, theirs].map(|side| &side.evictions[..]),
        Record::attempt,
        |_, ours, theirs| ours.or(theirs).cloned(),
    );
    evictions.sort_by_key(|record| record.at);
    EvictionLog {
        version: EvictionLog::VERSION,
        is_cut: ours.is_cut || theirs.is_cut,
        evictions,
    }
}

/// `resolve` gets the base's, our and their entry where both sides have changed it.
fn merge_entries<'a, T: Clone + PartialEq, K: Hash + Eq>(
    sides: [&'a [T]; 3],
    key: impl Fn(&'a T) -> K,
    resolve: impl Fn(Option<&T>, Option<&T>, Option<&T>) -> Option<T>,
) -> Vec<T> {
    let indexes =
        sides.map(|entries| HashMap::from_iter(entries.iter().map(|entry| (key(entry), entry))));
    let mut seen = HashSet::default();
    let entries = sides[1].iter().chain(sides[2]);
    let merged = entries
        .filter(|entry| seen.insert(key(entry)))
        .filter_map(|entry| {
            let [base, ours, theirs] = indexes
                .each_ref()
                .map(|side| side.get(&key(entry)).copied());
            if ours == base {
                theirs.cloned()
            } else if theirs == base {
                ours.cloned()
            } else {
                resolve(base, ours, theirs)
            }
        });
    merged.collect()
}

fn merge_counts(sides: [&History; 3]) -> Vec<(i64, u32)> {
    let [base, ours, mut merged] = sides.map(History::evictions_by_second);
    for (at, pods) in ours {
        let sum = merged.entry(at).or_default();
        *sum = sum.saturating_add(pods);
    }
    for (at, pods) in base {
        merged
            .entry(at)
            .and_modify(|sum| *sum = sum.saturating_sub(pods));
    }
    merged.into_iter().filter(|(_, pods)| *pods > 0).collect()
}
