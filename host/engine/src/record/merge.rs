//! Joins two histories that have grown apart, as after a conflicting write.

use std::collections::{BTreeMap, BTreeSet};

use super::{Chronicle, History};

/// Both sides' changes since `base`. Where both changed an entry, the more cautious one stands.
pub fn merge(base: &History, ours: &History, theirs: &History) -> History {
    if theirs == base {
        return ours.clone();
    }
    let sides = [base, ours, theirs];
    let mut moves = merge_entries(
        sides.map(|side| &side.moves[..]),
        |step| {
            (
                step.workload.clone(),
                step.controller.clone(),
                step.strategy.clone(),
                step.newest,
                step.at,
            )
        },
        |step| step.pods.into(),
    );
    moves.sort_by_key(|step| step.at);
    let mut departures = merge_entries(
        sides.map(|side| &side.departures[..]),
        |departure| {
            (
                departure.namespace.clone(),
                departure.name.clone(),
                departure.uid.clone(),
            )
        },
        |departure| departure.at,
    );
    departures.sort_by_key(|departure| departure.at);
    let holds = merge_entries(
        sides.map(|side| &side.holds[..]),
        |hold| (hold.workload.clone(), hold.strategy.clone()),
        |hold| hold.until,
    );
    History {
        version: History::VERSION,
        moves,
        holds,
        recent: merge_counts(sides),
        departures,
    }
}

/// As [`merge`]. Where both changed an episode, one that has ended stands.
pub fn merge_chronicles(base: &Chronicle, ours: &Chronicle, theirs: &Chronicle) -> Chronicle {
    if theirs == base {
        return ours.clone();
    }
    if ours == base {
        return theirs.clone();
    }
    let mut episodes = merge_entries(
        [base, ours, theirs].map(|side| &side.episodes[..]),
        |episode| {
            (
                episode.at,
                episode.workload.clone(),
                episode.name.clone(),
                episode.uid.clone(),
            )
        },
        |episode| (!episode.outcome.is_open()).into(),
    );
    episodes.sort_by_key(|episode| episode.at);
    Chronicle {
        version: Chronicle::VERSION,
        is_cut: ours.is_cut || theirs.is_cut,
        episodes,
    }
}

fn merge_entries<T: Clone + PartialEq, K: Ord>(
    sides: [&[T]; 3],
    key: fn(&T) -> K,
    caution: fn(&T) -> i64,
) -> Vec<T> {
    let [base, ours, theirs] =
        sides.map(|entries| BTreeMap::from_iter(entries.iter().map(|entry| (key(entry), entry))));
    let mut merged = Vec::new();
    for key in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
        let [base, ours, theirs] = [&base, &ours, &theirs].map(|side| side.get(key).copied());
        let kept = if ours == base {
            theirs
        } else if theirs == base {
            ours
        } else {
            ours.into_iter()
                .chain(theirs)
                .max_by_key(|entry| caution(entry))
        };
        merged.extend(kept.cloned());
    }
    merged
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{NOW, hold_of, move_of};

    #[test]
    fn both_writers_entries_survive_and_their_evictions_add_up() {
        let base = History {
            moves: vec![move_of("judged", "n1")],
            recent: vec![(NOW, 1)],
            ..History::default()
        };
        let ours = History {
            holds: vec![hold_of("web", NOW + 5)],
            recent: vec![(NOW, 3)],
            ..History::default()
        };
        let mut theirs = History {
            holds: vec![hold_of("api", NOW), hold_of("web", NOW + 9)],
            ..base.clone()
        };
        theirs.moves.push(move_of("new", "n2"));
        theirs.count_eviction(NOW);
        let merged = merge(&base, &ours, &theirs);
        assert_eq!(merged.moves, [move_of("new", "n2")]);
        assert_eq!(merged.holds, theirs.holds);
        assert_eq!(merged.recent, [(NOW, 4)]);
    }

    #[test]
    fn deleting_the_stored_history_ends_only_the_holds_that_were_in_it() {
        let base = History {
            holds: vec![hold_of("stored", NOW)],
            ..History::default()
        };
        let ours = History {
            holds: vec![hold_of("stored", NOW), hold_of("unsaved", NOW)],
            ..History::default()
        };
        assert_eq!(
            merge(&base, &ours, &History::default()).holds,
            [hold_of("unsaved", NOW)]
        );
    }
}
