//! The record that a move begins with, and what its end leaves in the history.

use super::scene::{deployment, pods_of};
use crate::{
    breaker::next_hold,
    decision::{Eviction, Purpose},
    plan::Plan,
    policy::BreakerTimes,
    record::{Ending, History, Hold, Miss, Move, OpenMove, Phase, Surged},
    snapshot::Store,
};

/// The intent to make one move of a plan, in the cluster as `store` has it. `None` for a plain eviction.
pub fn open(plan: &Plan, eviction: &Eviction, store: &Store, now: i64) -> Option<OpenMove> {
    if !eviction.is_move() {
        return None;
    }
    let pod = plan.snapshot.pod(eviction.pod);
    let entry = plan.eviction(eviction);
    let workload = pod.template.workload()?;
    let controller = pod.template.controller()?;
    let siblings = Vec::from_iter(pods_of(store, &workload.namespace, controller));
    let times = siblings.iter().map(|sibling| sibling.created);
    let newest = times
        .filter(|created| *created != i64::MAX)
        .max()
        .unwrap_or(i64::MIN);
    let surge = eviction
        .is_surged()
        .then(|| match deployment(store, &workload) {
            Some((replicas, rollout)) => Surged {
                uid: rollout.uid.clone(),
                revision: rollout.revision.clone(),
                replicas,
            },
            None => Surged {
                uid: "".into(),
                revision: "".into(),
                replicas: siblings.iter().filter(|sibling| sibling.is_live()).count() as u32,
            },
        });
    let of_newest = siblings.iter().filter(|sibling| sibling.created == newest);
    Some(OpenMove {
        name: entry.name.into(),
        uid: pod.uid.clone(),
        controller: controller.clone(),
        profile: entry.profile.into(),
        strategy: entry.strategy.into(),
        reason: crate::base::text::one_line(entry.reason, 300).into(),
        source: pod.node.clone(),
        destination: entry.destination?.into(),
        is_renewal: eviction.purpose == Purpose::Renew,
        is_steered: eviction.is_steered,
        surge,
        newest,
        newest_uids: of_newest.map(|sibling| sibling.uid.clone()).collect(),
        started: now,
        deadline: now.saturating_add(plan.policy.moves.timeout),
        phase: Phase::Intended,
        workload: workload.clone(),
    })
}

/// Lets the loop breaker learn from a surged move. Any other is in the history since its eviction.
/// Returns the hold that this begins, if it does.
pub fn conclude(
    history: &mut History,
    open: &OpenMove,
    ending: Ending,
    times: BreakerTimes,
    now: i64,
) -> Option<Hold> {
    let surge = open.surge.as_ref()?;
    let miss = match ending {
        Ending::Moved => {
            history.add_move(Move {
                workload: open.workload.clone(),
                controller: open.controller.name.clone(),
                strategy: open.strategy.clone(),
                at: now,
                pods: 1,
                origins: if open.is_renewal {
                    Vec::new()
                } else {
                    vec![open.source.clone()]
                },
                newest: open.newest,
                replicas: surge.replicas,
            });
            return None;
        }
        Ending::CameBack => Miss::CameBack,
        Ending::TimedOut | Ending::FailedToStart | Ending::Reverted | Ending::Refused => {
            Miss::Undone
        }
        Ending::NotStarted
        | Ending::Overtaken
        | Ending::NodeClosed
        | Ending::Rollout
        | Ending::ScaledToZero
        | Ending::Paused
        | Ending::WindowClosed
        | Ending::Stopped => return None,
    };
    let is_own = |hold: &Hold| hold.workload == open.workload && hold.strategy == open.strategy;
    let earlier = history.holds.iter().find(|hold| is_own(hold));
    let hold = next_hold(
        earlier,
        (open.workload.clone(), open.strategy.clone()),
        miss,
        times,
        now,
    )?;
    history.holds.retain(|hold| !is_own(hold));
    history.holds.push(hold.clone());
    Some(hold)
}
