//! What the leader does next about each pod that it has been asked to move.

use std::sync::Arc;

use foldhash::HashMap;

use super::{has_had_no_effect, hold::surge_of};
use crate::{
    base::text::Text,
    object::{Key, Pod},
    policy::{Moves, Policy},
    record::{Backoff, History, Outcome, Phase, Record, Request, Trigger},
    snapshot::Store,
    workload::Workload,
};

/// So many seconds after a command has found that a workload can bear an eviction, it has to look again.
const JUDGEMENT_HOLDS_FOR: i64 = 15;

/// A pod, and the request that is on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    /// As the cache has it.
    pub pod: Arc<Pod>,
    /// As [`Request::of`] gives it.
    pub request: Request,
}

/// The requests that need something now. Any other waits, or is under way.
#[derive(Debug, Default, PartialEq)]
pub struct Triage {
    /// These no longer hold, and are to be taken off their pods.
    pub lapsed: Vec<Asked>,
    /// With the reason.
    pub declined: Vec<(Asked, String)>,
    /// Their moves can begin, if the gate agrees. The oldest first.
    pub due: Vec<Asked>,
}

/// The requests to the installation with this journal, the oldest first.
pub fn requests(store: &Store, journal: &Key) -> Vec<Asked> {
    let journal = journal.to_string();
    let live = store.marked_pods().filter(|pod| !pod.terminating);
    let mut all = Vec::from_iter(live.filter_map(|pod| {
        let request = Request::of(pod).filter(|request| request.journal == journal)?;
        let pod = pod.clone();
        Some(Asked { pod, request })
    }));
    all.sort_by_key(|asked| asked.request.since);
    all
}

/// The back-off that an earlier drain has left on the workload, if one is in force.
pub fn drains_backoff<'a>(
    backoffs: &'a [Backoff],
    workload: &Workload,
    now: i64,
) -> Option<&'a Backoff> {
    backoffs.iter().find(|backoff| {
        backoff.strategy == Trigger::DRAINS && backoff.workload == *workload && backoff.until > now
    })
}

/// `is_drained` must be sure of a node before it says no, since that undoes a move.
pub fn triage(
    all: Vec<Asked>,
    store: &Store,
    history: &History,
    policy: &Policy,
    is_drained: impl Fn(&Text) -> bool,
    now: i64,
) -> Triage {
    let mut surges = HashMap::<Workload, u32>::default();
    let mut begun = HashMap::<&str, &Record>::default();
    for record in &history.evictions {
        if record.is_surge() && record.is_open_move() {
            *surges.entry(record.workload.clone()).or_default() += 1;
        }
        if record.phase != Phase::Planned && record.outcome != Outcome::Undone {
            begun.insert(&record.uid, record);
        }
    }
    let open = history.evictions.iter().filter(|one| one.is_open_move());
    let mut slots = (Moves::MOST_IN_FLIGHT as usize).saturating_sub(open.count());
    let mut triage = Triage::default();
    for asked in all {
        let Asked { pod, request } = &asked;
        let is_held = request.trigger.holds_an_eviction();
        let record = begun.get(&*pod.uid);
        if (request.trigger.is_of_a_drain() && !is_drained(&pod.node))
            || (is_held && policy.drains.is_none())
            || (request.has_lapsed(now) && record.is_none())
        {
            triage.lapsed.push(asked);
            continue;
        }
        let had_no_effect = record.is_some_and(|record| has_had_no_effect(record, now));
        let is_its_own = record.is_some_and(|record| record.request.as_deref() == Some(request));
        if is_its_own && had_no_effect {
            triage
                .declined
                .push((asked, "its eviction has had no effect".into()));
            continue;
        }
        let record = record.filter(|_| !had_no_effect);
        if !request.declined.is_empty() || record.is_some() || pod.is_detached() {
            continue;
        }
        if request.evicts_first {
            let is_timely = now - request.since.as_second() <= JUDGEMENT_HOLDS_FOR;
            match (is_timely, slots) {
                (false, _) => triage.lapsed.push(asked),
                (true, 0) => {}
                (true, _) => {
                    slots -= 1;
                    triage.due.push(asked);
                }
            }
            continue;
        }
        let workload = pod.workload_or_self();
        let backoff = drains_backoff(&history.backoffs, &workload, now)
            .filter(|backoff| is_held && backoff.ends_holds());
        let update = match (surge_of(store, pod, policy.moves), backoff) {
            _ if !pod.is_live() || (is_held && !pod.ready) => continue,
            (Ok(update), None) => update,
            (Err(why), _) => {
                triage.declined.push((asked, why));
                continue;
            }
            (_, Some(backoff)) => {
                triage.declined.push((asked, backoff.to_string()));
                continue;
            }
        };
        let under_way = surges.entry(workload).or_default();
        // One pod more gets a pod past a budget only if that is met.
        let may_begin = slots > 0
            && *under_way < update.max_surge
            && !update.is_changing
            && store.budgets_of(pod).all(|budget| budget.is_met);
        if may_begin {
            (*under_way, slots) = (*under_way + 1, slots - 1);
            triage.due.push(asked);
        }
    }
    triage
}
