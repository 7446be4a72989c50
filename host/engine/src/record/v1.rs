//! Converts what version 1 stored. There one eviction had an entry in up to four lists.

use serde::Deserialize;

use super::{Backoff, EndReason, Method, Outcome, Phase, Record};
use crate::{
    base::text::Text,
    object::{Owner, Resources},
    workload::Workload,
};

/// No cycle evicts more. It bounds what a damaged count can unfold to.
const MOST_RECORDS: usize = 20_000;

#[derive(Deserialize)]
pub(super) struct History {
    moves: Vec<Move>,
    pub holds: Vec<Backoff>,
    pub recent: Vec<(i64, u32)>,
    #[serde(default)]
    departures: Vec<Departure>,
}

/// One strategy's evictions from one controller, which had yet to be judged.
#[derive(Deserialize)]
struct Move {
    workload: Workload,
    controller: Text,
    strategy: Text,
    at: i64,
    pods: usize,
    /// The distinct nodes. Empty for a renewal.
    origins: Vec<Text>,
    newest: i64,
    replicas: u32,
}

/// One evicted pod that still claimed room.
#[derive(Clone, Deserialize)]
struct Departure {
    namespace: Text,
    name: Box<str>,
    uid: Box<str>,
    at: i64,
    confirmed: bool,
    controller: Text,
    newest: i64,
    #[serde(default)]
    destination: Text,
    #[serde(default)]
    requests: Resources,
}

/// A nameless record that may be of the same eviction. It is taken out of `records`.
fn take_nameless(records: &mut Vec<Record>, named: &Record) -> Option<Record> {
    let at = records.iter().position(|record| {
        record.name.is_empty()
            && (&record.controller, record.newest) == (&named.controller, named.newest)
            && record.workload.namespace == named.workload.namespace
    })?;
    Some(records.remove(at))
}

impl History {
    pub fn records(&self) -> Vec<Record> {
        let nameless = self.moves.iter().enumerate().flat_map(|(number, step)| {
            (0..step.pods).map(move |index| Record {
                at: step.at,
                uid: format!("{}/{}/{number}/{index}", step.controller, step.at).into(),
                workload: step.workload.clone(),
                controller: step.controller.clone(),
                newest: step.newest,
                replicas: step.replicas,
                node: (step.origins.get(index).or(step.origins.last()))
                    .cloned()
                    .unwrap_or_default(),
                strategy: step.strategy.clone(),
                is_renewal: step.origins.is_empty(),
                phase: Phase::Expecting,
                outcome: Outcome::Evicted,
                ..Record::default()
            })
        });
        let mut evictions = Vec::from_iter(nameless.take(MOST_RECORDS));
        for departure in self.departures.iter().cloned() {
            // Without a move it had been judged, and only its room was left.
            let alone = Record {
                workload: Workload {
                    namespace: departure.namespace,
                    kind: "Pod".into(),
                    name: (*departure.name).into(),
                },
                controller: departure.controller,
                newest: departure.newest,
                is_renewal: true,
                ..Record::default()
            };
            let mut record = Record {
                at: departure.at,
                name: departure.name,
                uid: departure.uid,
                destination: departure.destination,
                requests: departure.requests,
                phase: Phase::Intended,
                outcome: Outcome::Unconfirmed,
                ..take_nameless(&mut evictions, &alone).unwrap_or(alone)
            };
            if departure.confirmed {
                record.confirm();
            }
            evictions.push(record);
        }
        evictions
    }
}

/// Makes one record of each that both have, and leaves in the log only those that are over.
pub(super) fn join(records: &mut Vec<Record>, log: &mut Vec<Record>) {
    log.retain_mut(|told| {
        told.phase = match told.outcome {
            Outcome::Unconfirmed => Phase::Intended,
            Outcome::Evicted => Phase::Expecting,
            Outcome::Pending | Outcome::Starting | Outcome::NotReady => Phase::Starting,
            Outcome::Landed => Phase::Landed,
            _ => Phase::Done,
        };
        if told.outcome == Outcome::Undone {
            told.deadline = told.at;
            return true;
        }
        let twin = match records.iter().position(|record| record.id() == told.id()) {
            Some(at) => Some(records.remove(at)),
            None if told.phase == Phase::Done => return true,
            None => take_nameless(records, told),
        };
        let twin = twin.unwrap_or_default();
        records.push(Record {
            replicas: twin.replicas,
            requests: twin.requests,
            ..told.clone()
        });
        false
    });
}

#[derive(Deserialize)]
pub(super) struct Journal {
    moves: Vec<OpenMove>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenMove {
    controller: Owner,
    source: Text,
    surge: Option<Surge>,
    started: i64,
    phase: MovePhase,
    /// The keys that a record has too.
    #[serde(flatten)]
    record: Record,
}

#[derive(Deserialize)]
struct Surge {
    uid: Text,
    revision: Text,
    replicas: u32,
}

#[derive(Deserialize)]
enum MovePhase {
    Intended,
    Expecting,
    Starting,
    Undoing(EndReason),
}

impl From<Journal> for Vec<Record> {
    fn from(journal: Journal) -> Self {
        let convert = |open: OpenMove| {
            let mut record = Record {
                at: open.started,
                controller: open.controller.name,
                controller_uid: open.controller.uid,
                node: open.source,
                ..open.record
            };
            match open.phase {
                MovePhase::Intended => record.phase = Phase::Intended,
                MovePhase::Expecting => record.phase = Phase::Expecting,
                MovePhase::Starting => record.phase = Phase::Starting,
                MovePhase::Undoing(reason) => record.undo(reason),
            }
            match open.surge {
                Some(Surge {
                    uid,
                    revision,
                    replicas,
                }) => {
                    (record.method, record.replicas) = (Method::Surge { uid, revision }, replicas)
                }
                None if record.phase != Phase::Intended => record.outcome = Outcome::Evicted,
                None => {}
            }
            record
        };
        journal.moves.into_iter().map(convert).collect()
    }
}
