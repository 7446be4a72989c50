//! What an open move or a migration needs next. Every action can be repeated, so a kill between any two is safe.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Action, Siblings, StepContext,
    context::abandon_if_never_begun,
    replacement::{OpenMove, Pods, owner},
    surge::{deadline, surge},
    witness::{scale_of, stand_ins, takes},
};
use crate::{
    object::{Pod, annotation},
    record::{EndReason, Method, Outcome, Phase, Record},
    snapshot::Store,
};

/// A migration that has shown no sign of starting by then is taken to have failed.
const MIGRATES_WITHIN: i64 = 600;

/// One record's part in the answer of [`advance`].
#[derive(Debug, PartialEq)]
pub struct Step {
    /// Of the record, among those given.
    pub position: usize,
    /// As it stands now.
    pub record: Record,
    /// None depends on another.
    pub actions: Vec<Action>,
}

/// Readies a planned move for its first request, in the cluster as it is now. `others` are the records so far.
pub fn begin(record: &mut Record, others: &[Record], store: &Store, timeout: i64, now: i64) {
    let siblings = Siblings::new([&*record], |namespace| store.pods_in(namespace));
    siblings.note_newest(record, now);
    record.deadline = now.saturating_add(timeout);
    record.deadline = deadline(record);
    if let Some((replicas, rollout)) = scale_of(store, record)
        && let Method::Surge { uid, revision } = &mut record.method
    {
        (*uid, *revision) = (rollout.uid, rollout.revision);
        record.replicas = replicas;
    }
    if record.request.is_some() {
        // A plan waits until the workload is whole. A request has to take it as it is.
        let open = others.iter().filter(|other| {
            other.is_surge() && other.is_open_move() && owner(other) == owner(record)
        });
        let ready = || {
            let pods = stand_ins(record, siblings.of(record), store);
            pods.iter().filter(|pod| pod.ready).count() as u32
        };
        let before = open.map(|other| other.replicas).min().unwrap_or_else(ready);
        record.replicas = record.replicas.min(before.max(1));
    }
}

/// Takes one step of each open move and migration that `is_wanted`. It reads only its arguments.
pub fn advance(
    records: &[Record],
    is_wanted: impl Fn(&Record) -> bool,
    context: StepContext<'_>,
) -> Vec<Step> {
    let is_stepped = |record: &Record| record.takes_steps() && is_wanted(record);
    let store = context.store;
    let stepped = records.iter().filter(|record| is_stepped(record));
    let siblings = Siblings::new(stepped, |namespace| store.pods_in(namespace));
    let found = records.iter().zip(siblings.replacements(records));
    let mut moves = HashMap::<_, Vec<_>>::default();
    for (record, replacement) in found.clone() {
        if record.is_open_move() {
            moves.entry(owner(record)).or_default().push(OpenMove {
                record,
                old: store.pod(&record.key(), &record.uid),
                replacement,
            });
        }
    }
    let found = found.enumerate();
    let steps = found.filter(|(_, (record, _))| is_stepped(record));
    let steps = steps.map(|(position, (record, replacement))| {
        let pods = Pods {
            old: store.pod(&record.key(), &record.uid),
            siblings: siblings.of(record),
            replacement,
            moves: moves.get(&owner(record)).map_or(&[], Vec::as_slice),
        };
        let mut next = record.clone();
        let action = match record.method {
            Method::Surge { .. } => surge(&mut next, &pods, context),
            Method::Migrate { .. } => migrate(&mut next, pods.old, context.now),
            Method::Evict => steer(&mut next, &pods, context),
        };
        let gated = pods
            .siblings
            .iter()
            .filter(|pod| pod.awaits_steering && !pods.is_anothers(pod));
        let releases = gated.map(|pod| Action::Release {
            pod: Arc::clone(pod),
            destination: (replacement == Some(pod)
                && next.phase != Phase::Undoing
                && takes(store, &record.destination, pod))
            .then(|| record.destination.clone()),
        });
        Step {
            position,
            actions: releases.chain(action).collect(),
            record: next,
        }
    });
    steps.collect()
}

fn migrate(record: &mut Record, old: Option<&Arc<Pod>>, now: i64) -> Option<Action> {
    let has_begun = record.method == Method::Migrate { has_begun: true };
    match old {
        Some(pod) if pod.phase == "Failed" => record.finish(EndReason::FailedToStart, now),
        None => record.finish(EndReason::Moved, now),
        Some(pod) if pod.finished => record.finish(EndReason::Moved, now),
        Some(pod) if !pod.migrates() => record.abandon(EndReason::NotStarted, now),
        Some(pod) if pod.has(annotation::EVICTION_IN_PROGRESS) => {
            record.method = Method::Migrate { has_begun: true };
        }
        Some(_) if has_begun => record.abandon(EndReason::NotStarted, now),
        Some(_) if now.saturating_sub(record.at) >= MIGRATES_WITHIN => {
            record.abandon(EndReason::TimedOut, now);
        }
        Some(_) => {}
    }
    None
}

/// The eviction cannot be taken back, so a pause or a closed window does not stop the steering.
fn steer(record: &mut Record, pods: &Pods<'_>, context: StepContext<'_>) -> Option<Action> {
    let StepContext { policy, now, .. } = context;
    if record.phase == Phase::Intended && pods.old.is_some_and(|pod| !pod.terminating) {
        abandon_if_never_begun(record, now);
        return None;
    }
    if record.phase == Phase::Intended {
        record.confirm();
    }
    if let Some(pod) = pods.replacement {
        (record.replacement, record.landed_on) = ((*pod.name).into(), pod.node.clone());
        (record.phase, record.outcome) = (Phase::Starting, Outcome::Starting);
    }
    if !record.landed_on.is_empty() {
        record.finish(EndReason::Moved, now);
    } else if now >= record.deadline {
        record.finish(EndReason::TimedOut, now);
    } else if !policy.is_some_and(|policy| policy.moves.steer) {
        record.finish(EndReason::Stopped, now);
    }
    None
}
