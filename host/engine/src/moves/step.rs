//! What one move needs next. Every action can be repeated, so a kill between any two is safe.

use std::sync::Arc;

use super::scene::{Scene, deployment, is_open, is_paused};
use crate::{
    base::text::Text,
    object::{Key, Native, Pod},
    policy::Policy,
    record::{Ending, OpenMove, Phase, Surged},
    snapshot::Store,
};

/// An intent whose first request has left no trace after this many seconds was not acted on.
const TAKES_EFFECT_WITHIN: i64 = 15;
/// So long after its deadline a move that cannot be undone is closed, and its pod is a stray.
const UNDONE_WITHIN: i64 = 30;

/// What a step is taken in.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// The cluster.
    pub store: &'a Store,
    /// `None` if every move is to be undone.
    pub policy: Option<&'a Policy>,
    /// reseat's own namespace.
    pub home: &'a str,
    /// In seconds since the epoch.
    pub now: i64,
}

/// One change to one pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Nominate the node, if one is given, and then lift the gate.
    Release(Arc<Pod>, Option<Text>),
    /// Check the move again, and evict its old pod.
    Evict(Arc<Pod>),
    /// Free a detached pod for its ReplicaSet to adopt, which then drops its surplus.
    GiveBack(Arc<Pod>),
    /// Evict a detached pod whose ReplicaSet a finished rollout has removed.
    Discard(Arc<Pod>),
}

impl Action {
    /// The pod that it changes.
    pub fn pod(&self) -> &Arc<Pod> {
        let (Self::Release(pod, _) | Self::Evict(pod) | Self::GiveBack(pod) | Self::Discard(pod)) =
            self;
        pod
    }

    /// What ends the detachment of a pod that is not to be moved after all.
    pub(super) fn undoing(store: &Store, pod: &Arc<Pod>) -> Self {
        if is_outlived(store, pod).unwrap_or(false) {
            Self::Discard(pod.clone())
        } else {
            Self::GiveBack(pod.clone())
        }
    }
}

/// Whether nothing would adopt the pod, and other revisions have all the Ready pods that are wanted.
fn is_outlived(store: &Store, pod: &Pod) -> Option<bool> {
    let workload = pod.template.workload()?;
    let (wanted, _) = deployment(store, &workload)?;
    let hash = pod.template.labels.find("pod-template-hash")?;
    let replica_set = Key::new(&workload.namespace, &format!("{}-{hash}", workload.name));
    let successors = store.pods_in(&workload.namespace).filter(|other| {
        other.ready
            && other.is_live()
            && other.template.labels.find("pod-template-hash") != Some(hash)
            && other.template.workload().as_ref() == Some(&workload)
    });
    Some(
        store.object(Native::ReplicaSet, &replica_set).is_none()
            && successors.count() >= wanted as usize,
    )
}

/// Where a move stands after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// It stays in the journal.
    Open(Phase),
    /// It leaves the journal, once the step's actions have been tried.
    Ended(Ending),
}

/// The answer of [`advance`].
#[derive(Debug, PartialEq)]
pub struct Step {
    /// Where the move stands.
    pub next: Next,
    /// In order.
    pub actions: Vec<Action>,
    /// The replacement's node, once it has one.
    pub landed_on: Option<Text>,
}

/// Takes one step. It reads only its arguments.
pub fn advance(open: &OpenMove, circumstances: Circumstances<'_>) -> Step {
    let scene = Scene::of(open, circumstances.store);
    let (next, action) = match &open.surge {
        Some(surge) => surged(open, surge, &scene, circumstances),
        None => (evicted_first(open, &scene, circumstances), None),
    };
    let is_given_up = matches!(next, Next::Open(Phase::Undoing(_)));
    let may_nominate = !is_given_up && is_open(circumstances.store, &open.destination);
    let gated = scene.siblings.iter().filter(|pod| pod.awaits_steering);
    let releases = gated.map(|pod| {
        let is_replacement = scene
            .replacement
            .is_some_and(|replacement| replacement.is_same_as(pod));
        Action::Release(
            Arc::clone(pod),
            (is_replacement && may_nominate).then(|| open.destination.clone()),
        )
    });
    Step {
        next,
        actions: releases.chain(action).collect(),
        landed_on: scene
            .replacement
            .map(|pod| pod.node.clone())
            .filter(|node| !node.is_empty()),
    }
}

fn not_begun(open: &OpenMove, now: i64) -> Next {
    if now.saturating_sub(open.started) < TAKES_EFFECT_WITHIN {
        Next::Open(Phase::Intended)
    } else {
        Next::Ended(Ending::NotStarted)
    }
}

fn waiting(scene: &Scene<'_>) -> Next {
    Next::Open(if scene.replacement.is_some() {
        Phase::Starting
    } else {
        Phase::Expecting
    })
}

/// The eviction cannot be taken back, so a pause or a closed window does not stop the steering.
fn evicted_first(
    open: &OpenMove,
    scene: &Scene<'_>,
    Circumstances { policy, now, .. }: Circumstances<'_>,
) -> Next {
    if open.phase == Phase::Intended && scene.old.is_some() {
        not_begun(open, now)
    } else if scene.replacement.is_some_and(|pod| !pod.node.is_empty()) {
        Next::Ended(Ending::Moved)
    } else if now >= open.deadline {
        Next::Ended(Ending::TimedOut)
    } else if policy.is_none() {
        Next::Ended(Ending::Stopped)
    } else {
        waiting(scene)
    }
}

fn surged(
    open: &OpenMove,
    surge: &Surged,
    scene: &Scene<'_>,
    circumstances: Circumstances<'_>,
) -> (Next, Option<Action>) {
    let Circumstances { store, now, .. } = circumstances;
    let (wanted, min_ready) = deployment(store, &open.workload)
        .map_or((surge.replicas, 0), |(wanted, rollout)| {
            (wanted, rollout.min_ready_seconds)
        });
    let is_surplus = scene.available(min_ready, now) >= wanted.max(1) as usize;
    let old = match (scene.old, open.phase) {
        (Some(old), _) if old.is_detached() => old,
        (_, Phase::Undoing(ending)) => return (Next::Ended(ending), None),
        (Some(_), Phase::Intended) => return (not_begun(open, now), None),
        (Some(_), _) => return (Next::Ended(Ending::Reverted), None),
        (None, Phase::Starting) if is_surplus => return (Next::Ended(Ending::Moved), None),
        (None, _) => return (Next::Ended(Ending::Overtaken), None),
    };
    let ending = match open.phase {
        Phase::Undoing(ending) => Some(ending),
        _ => {
            interruption(open, surge, circumstances).or_else(|| failure(open, scene, circumstances))
        }
    };
    match ending {
        Some(ending) if now.saturating_sub(open.deadline) >= UNDONE_WITHIN => {
            (Next::Ended(ending), Some(Action::undoing(store, old)))
        }
        Some(ending) => (
            Next::Open(Phase::Undoing(ending)),
            Some(Action::undoing(store, old)),
        ),
        None if is_surplus => (
            Next::Open(Phase::Starting),
            Some(Action::Evict(old.clone())),
        ),
        None => (waiting(scene), None),
    }
}

/// What has changed around the move, so that it must not go on.
fn interruption(
    open: &OpenMove,
    surge: &Surged,
    Circumstances {
        store,
        policy,
        home,
        now,
    }: Circumstances<'_>,
) -> Option<Ending> {
    let Some(policy) = policy.filter(|policy| policy.moves.surge) else {
        return Some(Ending::Stopped);
    };
    let profile = policy
        .profiles
        .iter()
        .find(|profile| profile.name == open.profile);
    let mut schedules = [&policy.schedule]
        .into_iter()
        .chain(profile.and_then(|profile| profile.schedule.as_ref()));
    let time = jiff::Timestamp::from_second(now).unwrap_or_default();
    if policy.paused || is_paused(store, home) || is_paused(store, &open.workload.namespace) {
        return Some(Ending::Paused);
    }
    if schedules.any(|schedule| schedule.closed(time).is_some()) {
        return Some(Ending::WindowClosed);
    }
    match deployment(store, &open.workload) {
        Some((0, _)) => Some(Ending::ScaledToZero),
        Some((_, rollout)) if rollout.uid == surge.uid && rollout.revision == surge.revision => {
            None
        }
        None if surge.uid.is_empty() => None,
        _ => Some(Ending::Rollout),
    }
}

/// Why the replacement will not do.
fn failure(
    open: &OpenMove,
    scene: &Scene<'_>,
    Circumstances { store, now, .. }: Circumstances<'_>,
) -> Option<Ending> {
    match scene.replacement.filter(|pod| !pod.node.is_empty()) {
        Some(pod) if pod.node == open.source && !open.is_renewal => Some(Ending::CameBack),
        Some(pod) if !is_open(store, &pod.node) => Some(Ending::NodeClosed),
        Some(pod) if pod.fails_to_start() => Some(Ending::FailedToStart),
        _ => (now >= open.deadline).then_some(Ending::TimedOut),
    }
}
