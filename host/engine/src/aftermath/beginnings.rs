//! The episode of an eviction that has just been sent, or of a surged move that has just ended.

use crate::{
    base::text::{Text, one_line},
    breaker::Baseline,
    decision::{Eviction, Purpose},
    plan::Plan,
    record::{Ending, Episode, OpenMove, Outcome},
};

/// `outcome` is `Evicted` or `Unconfirmed`.
pub fn of_eviction(
    plan: &Plan,
    eviction: &Eviction,
    baseline: &Baseline,
    outcome: Outcome,
    at: i64,
) -> Episode {
    let pod = plan.snapshot.pod(eviction.pod);
    let entry = plan.eviction(eviction);
    let controller = pod
        .replacer()
        .map(|owner| owner.name.clone())
        .unwrap_or_default();
    let is_final = controller.is_empty() && outcome == Outcome::Evicted;
    Episode {
        at,
        name: entry.name.into(),
        uid: pod.uid.clone(),
        workload: pod.workload_or_self(),
        controller,
        newest: baseline.newest_sibling(pod),
        node: pod.node.clone(),
        profile: entry.profile.into(),
        strategy: entry.strategy.into(),
        reason: one_line(entry.reason, Episode::LONGEST_REASON).into(),
        is_renewal: eviction.purpose == Purpose::Renew,
        destination: entry.destination.unwrap_or_default().into(),
        replacement: "".into(),
        landed_on: Text::default(),
        outcome: if is_final {
            Outcome::NotReplaced
        } else {
            outcome
        },
        ending: None,
    }
}

/// `None` for a move whose eviction came first, and so has its episode, or that changed nothing.
pub fn of_surge(
    open: &OpenMove,
    ending: Ending,
    landed_on: Option<&str>,
    at: i64,
) -> Option<Episode> {
    if open.surge.is_none() || ending == Ending::NotStarted {
        return None;
    }
    let has_gone = matches!(ending, Ending::Moved | Ending::Overtaken);
    Some(Episode {
        at,
        name: open.name.clone(),
        uid: open.uid.clone(),
        workload: open.workload.clone(),
        controller: open.controller.name.clone(),
        newest: open.newest,
        node: open.source.clone(),
        profile: open.profile.clone(),
        strategy: open.strategy.clone(),
        reason: one_line(&open.reason, Episode::LONGEST_REASON).into(),
        is_renewal: open.is_renewal,
        destination: open.destination.clone(),
        replacement: "".into(),
        landed_on: landed_on.unwrap_or_default().into(),
        outcome: match ending {
            Ending::Moved => Outcome::Landed,
            Ending::Overtaken => Outcome::Evicted,
            _ => Outcome::Undone,
        },
        ending: if has_gone { None } else { Some(ending) },
    })
}
