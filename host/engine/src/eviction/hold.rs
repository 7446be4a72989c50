//! Whether somebody else's eviction is worth holding. It reads little, since the API server waits for the answer.

use super::witness::{SEEN_BY_ALL, attached, has_been_ready_for, scale};
use crate::{
    base::text::Text,
    object::{Native, Object, Pod, RollingUpdate},
    policy::{Drains, Moves},
    record::Request,
    snapshot::Store,
};

/// Why an eviction is let through. The names appear in metrics.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Pass {
    /// It changes nothing.
    DryRun,
    /// reseat has sent it.
    Own,
    /// Nobody is draining the pod's node.
    NotDrained,
    /// The cache is not current, or lacks the pod, or the node cannot be read.
    Unknown,
    /// The pod does not serve, so its workload loses nothing.
    NotReady,
    /// For this reason.
    CannotSurge(String),
    /// By the leader, for this reason.
    Declined(Text),
    /// The request could not be put on the pod, for this reason.
    NotRecorded(String),
    /// It has been held for as long as the policy allows.
    TimedOut,
    /// The workload is whole without the pod.
    Replaced,
}

impl Pass {
    /// What to tell the caller, if the pod's workload may suffer.
    pub fn warning(&self) -> Option<&str> {
        match self {
            Self::CannotSurge(why) | Self::NotRecorded(why) => Some(why),
            Self::Declined(why) => Some(why),
            Self::TimedOut => Some("its replacement was not Ready within reseat.drains.timeout"),
            _ => None,
        }
    }
}

fn scale_of(store: &Store, pod: &Pod) -> Option<(u32, RollingUpdate)> {
    let set = pod.kept_owner().or(pod.template.controller())?;
    scale(store, &pod.template.workload()?, &set.name)
}

/// How the pod's workload replaces pods, or why no surge could get this one off its node.
pub(super) fn surge_of(store: &Store, pod: &Pod, moves: Moves) -> Result<RollingUpdate, String> {
    let update = scale_of(store, pod).map(|(_, update)| update);
    let claim = |name: &Text| match store.object(Native::Claim, &pod.template.key_of(name))? {
        Object::Claim(claim) => Some(&**claim),
        _ => None,
    };
    let update = pod.surge(update, moves.surge_replica_sets, claim)?;
    // A canary can pause for days.
    if update.is_changing && pod.workload_or_self().needs_a_placeholder() && !pod.is_detached() {
        return Err("its owner has a rollout under way".into());
    }
    let mut budgets = store.budgets_of(pod);
    match (budgets.next(), budgets.next()) {
        (_, Some(_)) => Err("two disruption budgets select it".into()),
        (Some(only), _) if only.forbids_all => {
            Err("its disruption budget allows no disruption at all".into())
        }
        _ if (store.namespace(&pod.template.namespace)).is_some_and(|own| own.terminating) => {
            Err("its namespace is terminating".into())
        }
        _ => Ok(update),
    }
}

/// `Ok` if the eviction of this pod is to be held. `request` is the one that an earlier try has made.
pub fn hold(
    store: &Store,
    pod: &Pod,
    request: Option<&Request>,
    (drains, moves): (Drains, Moves),
    now: i64,
) -> Result<(), Pass> {
    if !pod.ready || !pod.is_live() {
        return Err(Pass::NotReady);
    }
    let update = surge_of(store, pod, moves).map_err(Pass::CannotSurge)?;
    let Some(request) = request else {
        return Ok(());
    };
    // The leader goes first, as it also waits for the budget. This is for when there is none.
    let is_replaced = || {
        let workload = pod.workload_or_self();
        let settled = SEEN_BY_ALL.max(update.min_ready_seconds.into());
        let serving =
            attached(store, &workload).filter(|pod| has_been_ready_for(pod, settled, now));
        scale_of(store, pod).is_some_and(|(wanted, _)| serving.count() >= wanted as usize)
    };
    // Times are whole seconds, and the hold must not come out shorter.
    let end = (request.until.as_second()).min(request.since.as_second() + drains.timeout);
    if !request.declined.is_empty() {
        Err(Pass::Declined(request.declined.clone()))
    } else if pod.is_detached() && is_replaced() {
        Err(Pass::Replaced)
    } else if now > end {
        Err(Pass::TimedOut)
    } else {
        Ok(())
    }
}
