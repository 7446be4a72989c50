use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::*;
use crate::{
    object::Key,
    testing::{NOW, backoff_of, record_of},
};

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/../../tests/fixtures/{path}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn text(path: &str) -> String {
    String::from_utf8(fixture(path)).unwrap()
}

fn parsed(path: &str) -> Value {
    serde_json::from_slice(&fixture(path)).unwrap()
}

fn unzipped(path: &str) -> Value {
    serde_json::from_reader(GzDecoder::new(&fixture(path)[..])).unwrap()
}

fn history_of(evictions: Vec<Record>) -> History {
    History {
        evictions,
        ..History::default()
    }
}

#[test]
fn the_frozen_request_opens_whole() {
    let request: Request = serde_json::from_str(&text("requests/request.json")).unwrap();
    assert_eq!(json!(request), parsed("requests/request.json"));
}

#[test]
fn the_frozen_documents_of_version_2_open_whole() {
    assert_eq!(
        json!(History::parse(&text("records/history.json")).unwrap()),
        parsed("records/history.json")
    );
    assert_eq!(
        json!(OpenMoves::parse(&text("records/moves.json")).unwrap()),
        parsed("records/moves.json")["evictions"]
    );
    let log = "records/evictions.json.gz";
    assert_eq!(
        json!(EvictionLog::unpack(&fixture(log)).unwrap()),
        unzipped(log)
    );
    let mark: Mark = serde_json::from_slice(&fixture("records/mark.json")).unwrap();
    assert_eq!(json!(mark), parsed("records/mark.json"));
}

#[test]
fn a_chronicle_and_a_last_cycle_of_version_1_lose_nothing() {
    let path = "chronicle/evictions.json.gz";
    let mut history = History::default();
    let mut log = history.join_log(Some(EvictionLog::unpack(&fixture(path)).unwrap()));
    assert_eq!((history.evictions.len(), log.is_cut), (6, true));
    log.extend(history.evictions);
    for record in &mut log.evictions {
        record.deadline = 0;
    }
    assert_eq!(json!(log.evictions), unzipped(path)["episodes"]);
    assert_eq!(
        json!(LastCycle::parse(&text("chronicle/status.json")).unwrap()),
        parsed("chronicle/status.json")
    );
}

#[test]
fn a_journal_and_a_mark_of_version_1_lose_nothing() {
    let records = OpenMoves::parse(&text("moves/journal.json")).unwrap();
    let stored = parsed("moves/journal.json");
    assert_eq!(records.len(), 4);
    for (record, old) in records.iter().zip(stored["moves"].as_array().unwrap()) {
        let new = json!(record);
        for key in "name uid workload profile strategy reason destination isRenewal isSteered newest newestUids deadline".split(' ') {
            assert_eq!(new[key], old[key], "{key}");
        }
        let surge = &new["method"]["Surge"];
        assert_eq!(
            [
                &new["at"],
                &new["node"],
                &new["controller"],
                &new["controllerUid"],
                &surge["uid"],
                &surge["revision"],
                &new["replicas"]
            ],
            [
                "/started",
                "/source",
                "/controller/name",
                "/controller/uid",
                "/surge/uid",
                "/surge/revision",
                "/surge/replicas"
            ]
            .map(|path| old.pointer(path).unwrap_or(&Value::Null))
        );
    }
    use Phase::*;
    assert_eq!(
        Vec::from_iter(
            records
                .iter()
                .map(|record| (record.phase, record.end_reason))
        ),
        [
            (Starting, None),
            (Undoing, Some(EndReason::TimedOut)),
            (Intended, None),
            (Expecting, None)
        ]
    );
    let mark = Mark {
        started: None,
        ..Mark::new(&records[0], &Key::new("reseat", "reseat-moves"))
    };
    assert_eq!(
        mark,
        serde_json::from_slice(&fixture("moves/mark.json")).unwrap()
    );
}

#[test]
fn the_three_entries_that_version_1_had_for_an_eviction_become_one_record() {
    let workload = json!({"namespace": "shop", "kind": "Deployment", "name": "web"});
    let history = json!({
        "version": 1, "holds": [], "recent": [[NOW, 2]],
        "moves": [{"workload": workload, "controller": "web-abc", "strategy": "S", "at": NOW, "pods": 2, "origins": ["n1"], "newest": 5, "replicas": 3}],
        "departures": [{"namespace": "shop", "name": "web-0", "uid": "u", "at": NOW, "confirmed": true, "controller": "web-abc", "newest": 5, "destination": "n2", "requests": [["cpu", 100]]}],
    });
    let episode = |name: &str, uid: &str| json!({"at": NOW, "name": name, "uid": uid, "workload": workload, "controller": "web-abc", "newest": 5, "node": "n1", "profile": "p", "strategy": "S", "reason": "why", "isRenewal": false, "destination": "n2", "outcome": "Evicted"});
    let log = json!({"version": 1, "isCut": false, "episodes": [episode("web-0", "u"), episode("web-1", "v")]});
    let mut history = History::parse(&history.to_string()).unwrap();
    assert_eq!(
        (
            history.evictions.len(),
            history.evictions_in_last_minute(NOW)
        ),
        (2, 2)
    );
    let log = history.join_log(Some(serde_json::from_value(log).unwrap()));
    let summary = |record: &Record| {
        format!(
            "{} {} {} {}",
            record.name,
            record.reason,
            record.replicas,
            json!(record.requests)
        )
    };
    assert_eq!(
        Vec::from_iter(history.evictions.iter().map(summary)),
        [r#"web-0 why 3 [["cpu",100]]"#, "web-1 why 3 []"]
    );
    assert_eq!(log.evictions, []);
}

#[test]
fn a_damaged_history_is_told_from_a_newer_one() {
    assert!(matches!(
        History::parse(r#"{"version": 1}"#),
        Err(UnreadableHistory::Damaged(_))
    ));
    assert!(matches!(
        History::parse(r#"{"version": 3}"#),
        Err(UnreadableHistory::Newer(3, 2))
    ));
}

#[test]
fn only_the_last_minute_counts_against_the_rate_and_is_kept() {
    let recent = vec![
        (NOW - 61, 1),
        (NOW - 60, 2),
        (NOW + 2, 4),
        (NOW + 3600, 8),
        (i64::MAX, 16),
        (i64::MIN, 32),
    ];
    let mut history = History {
        recent,
        ..History::default()
    };
    assert_eq!(history.evictions_in_last_minute(NOW), 6);
    history
        .recent
        .extend((0..200_000).map(|index| (NOW - index % 2000, 1)));
    history.retire(&mut EvictionLog::default(), NOW);
    assert_eq!(
        (history.recent.len(), history.evictions_in_last_minute(NOW)),
        (62, 6106)
    );
}

#[test]
fn past_its_size_the_oldest_records_go_to_the_log_before_any_backoff_goes() {
    let mut history = history_of(
        (0..5000)
            .map(|index| record_of(&format!("app{index}"), "n1"))
            .collect(),
    );
    history.backoffs.push(backoff_of("web", NOW));
    let mut log = EvictionLog::default();
    let stored = history.as_stored(&mut log);
    assert!(serde_json::to_vec(&stored).unwrap().len() <= 700 << 10);
    assert_eq!(stored.evictions.last().unwrap().controller, "app4999");
    assert_eq!(
        (
            stored.backoffs.len(),
            stored.evictions.len() + log.evictions.len()
        ),
        (1, 5000)
    );
}

fn log_of_random_text(count: usize, reason_bytes: usize) -> EvictionLog {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut text = |bytes| String::from_iter((0..bytes).map(|_| dice.alphanumeric()));
    let mut log = EvictionLog::default();
    log.extend((0..count).map(|index| Record {
        at: NOW + index as i64,
        name: text(63).into(),
        uid: text(36).into(),
        reason: text(reason_bytes).into(),
        ..record_of("web", "n1")
    }));
    log
}

#[test]
fn the_latest_two_thousand_stay_however_badly_they_pack() {
    let mut log = log_of_random_text(2100, Record::LONGEST_REASON);
    let packed = log.pack(900 << 10).unwrap();
    assert!(packed.len() > 192 << 10 && log.is_cut);
    assert_eq!(
        (log.evictions.len(), log.evictions[0].at),
        (2000, NOW + 100)
    );
    assert_eq!(EvictionLog::unpack(&packed).unwrap(), log);
}

#[test]
fn the_log_never_takes_more_room_than_the_history_leaves() {
    let mut log = log_of_random_text(200, 10);
    assert!(log.pack(10_000).unwrap().len() <= 10_000);
    assert_eq!(log.evictions.last().unwrap().at, NOW + 199);
}

#[test]
fn both_writers_entries_survive_and_their_evictions_add_up() {
    let base = History {
        recent: vec![(NOW, 1)],
        ..history_of(vec![record_of("judged", "n1")])
    };
    let ours = History {
        backoffs: vec![backoff_of("web", NOW + 5)],
        recent: vec![(NOW, 3)],
        ..History::default()
    };
    let mut theirs = History {
        backoffs: vec![backoff_of("web", NOW + 9), backoff_of("api", NOW)],
        ..base.clone()
    };
    theirs.evictions.push(record_of("new", "n2"));
    theirs.count_evictions(NOW, 1);
    let merged = merge(&base, &ours, &theirs);
    assert_eq!(merged.evictions, [record_of("new", "n2")]);
    assert_eq!(merged.backoffs, theirs.backoffs);
    assert_eq!(merged.recent, [(NOW, 4)]);
}

#[test]
fn of_a_move_that_both_have_changed_the_further_phase_stands_and_an_ended_one_stays_ended() {
    let open = |phase| {
        history_of(vec![Record {
            phase,
            is_steered: true,
            ..record_of("web", "n1")
        }])
    };
    let [base, ours, theirs] = [Phase::Intended, Phase::Expecting, Phase::Starting].map(open);
    assert_eq!(merge(&base, &ours, &theirs), theirs);
    assert_eq!(merge(&base, &theirs, &ours), theirs);
    assert_eq!(merge(&base, &ours, &History::default()), History::default());
}

#[test]
fn deleting_the_stored_history_ends_only_the_backoffs_that_were_in_it() {
    let of = |apps: &[&str]| History {
        backoffs: apps.iter().map(|app| backoff_of(app, NOW)).collect(),
        ..History::default()
    };
    assert_eq!(
        merge(
            &of(&["stored"]),
            &of(&["stored", "unsaved"]),
            &History::default()
        ),
        of(&["unsaved"])
    );
}
