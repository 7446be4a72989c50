//! Pods that a move has marked, and that no record accounts for.

use std::sync::Arc;

use super::{Action, Siblings, replacement::CLOCK_SKEW};
use crate::{
    object::{Key, Native, Object, Pod, annotation},
    record::{EndReason, Mark, Method, Phase, Record},
    snapshot::Store,
    workload::PLACEHOLDER,
};

/// Another installation has this many seconds past a deadline to undo its own move.
const OWNERS_TURN: i64 = 60;
/// The leader has this many seconds to release a pod that another replica has gated.
const LEADERS_TURN: u64 = 2;

/// What frees one of them.
#[derive(Debug, PartialEq)]
pub enum Stray {
    /// It is detached, and this record undoes that.
    Detached(Box<Record>),
    /// It has only the gate, or the mark.
    Marked(Action),
}

/// `records` are all those of the installation with this journal.
pub fn strays(store: &Store, journal: &Key, records: &[Record], now: i64) -> Vec<Stray> {
    let journal = journal.to_string();
    let is_anothers = |pod: &Pod| {
        Mark::of(pod).is_some_and(|mark| {
            mark.journal != journal && now < mark.deadline.as_second() + OWNERS_TURN
        })
    };
    // A cache may still show a pod as detached once it has been evicted.
    let is_accounted_for = |pod: &Pod| {
        let controller = pod.template.controller().filter(|_| pod.awaits_steering);
        records.iter().any(|record| {
            let has_gone = record.end_reason.is_some() && record.phase != Phase::Planned;
            (record.uid == pod.uid && (record.is_open_move() || has_gone))
                || (record.is_open_move()
                    && controller.is_some_and(|owner| owner.uid == record.controller_uid))
        })
    };
    let marked = store
        .marked_pods()
        .filter(|pod| (pod.awaits_steering || pod.has(annotation::MOVE)) && !pod.terminating);
    let lost = marked.filter(|pod| !is_anothers(pod) && !is_accounted_for(pod));
    let strays = lost.map(|pod| {
        if pod.is_detached() {
            Stray::Detached(Box::new(record_of(pod, store, now)))
        } else {
            Stray::Marked(Action::Release {
                pod: Arc::clone(pod),
                destination: None,
            })
        }
    });
    strays.collect()
}

/// What frees the pods with this journal's gate that have waited longer than a live leader would let them.
pub fn left_gated(store: &Store, journal: &Key, now: i64) -> Vec<Action> {
    let gated = store.marked_pods().filter(|pod| pod.awaits_steering);
    let left = gated.filter(|pod| now.abs_diff(pod.created) > LEADERS_TURN);
    let releases = left.cloned().filter_map(|pod| {
        let mark = Mark::of(&pod).filter(|mark| mark.journal == journal.to_string())?;
        let destination = Some(mark.destination);
        Some(Action::Release { pod, destination })
    });
    releases.collect()
}

/// The placeholders that the installation with this journal has made.
pub fn placeholders(store: &Store, journal: &Key) -> Vec<Key> {
    let journal = journal.to_string();
    let own = store.objects(Native::Deployment).filter(|(_, object)| {
        matches!(object, Object::Desired(desired)
            if desired.rolling_update().is_some_and(|update| update.placeholder_of == &*journal))
    });
    let named = own.filter(|(key, _)| key.name.starts_with(PLACEHOLDER));
    named.map(|(key, _)| key.clone()).collect()
}

/// Whether no move needs the placeholder, and no live pod has it as its controller.
pub fn is_idle_placeholder(store: &Store, records: &[Record], placeholder: &Key) -> bool {
    let holds = |pod: &Arc<Pod>| {
        !pod.terminating
            && (pod.template.controller()).is_some_and(|owner| owner.name == &*placeholder.name)
    };
    let needs = |record: &Record| record.is_surge() && record.holder() == *placeholder;
    !store.marked_pods().any(holds) && !records.iter().any(needs)
}

fn record_of(pod: &Pod, store: &Store, now: i64) -> Record {
    let workload = pod.workload_or_self();
    let mark = Mark::of(pod);
    let mut record = Record {
        at: now,
        name: (*pod.name).into(),
        uid: pod.uid.clone(),
        controller: pod.kept_owners_name(),
        workload,
        node: pod.node.clone(),
        destination: mark
            .iter()
            .map(|mark| mark.destination.clone())
            .next()
            .unwrap_or_default(),
        method: Method::surge(),
        deadline: now,
        profile: "reseat".into(),
        strategy: "moves".into(),
        ..Record::default()
    };
    record.undo(EndReason::RecordLost);
    let siblings = Siblings::new([&record], |namespace| store.pods_in(namespace));
    let youngest = siblings.of(&record).last().map(|pod| pod.created);
    // Without the time of the start, the youngest pod is taken for the replacement.
    let started = mark.and_then(|mark| Some(mark.started?.as_second() - CLOCK_SKEW));
    record.newest = started
        .or(youngest)
        .map_or(now, |first| first.saturating_sub(1));
    record
}
