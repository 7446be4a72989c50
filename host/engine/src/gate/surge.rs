//! Whether a pod's replacement can be Ready before the pod goes.

use super::{
    conditions::Conditions,
    ledger::{Leaving, Ledger, Losses},
};
use crate::{
    base::text::{Text, count},
    decision::Surge,
    object::{Native, RollingUpdate},
    snapshot::PodId,
};

/// One pod, as a surge would find it.
pub(super) struct SurgeCheck<'a> {
    pub conditions: &'a Conditions,
    pub ledger: &'a Ledger,
    pub departures: &'a [(PodId, Leaving)],
    pub pod: PodId,
}

impl SurgeCheck<'_> {
    /// How the pod would go, if nothing else stood against it.
    pub fn surge(&self) -> Surge {
        let Conditions {
            snapshot, policy, ..
        } = self.conditions;
        if !policy.moves.surge
            || snapshot.row(self.pod).finished
            || snapshot.template(self.pod).traits.owners.is_empty()
        {
            return Surge::Off;
        }
        if policy.is_forced() {
            return Surge::Impossible(self.obstacle().unwrap_or("it is forced".into()).into());
        }
        // Pods that are on their way out may be what fills the quota.
        let quota = if self.others_leaving().next().is_none() {
            self.lack_of_quota()
        } else {
            None
        };
        self.obstacle()
            .or(quota)
            .map_or(Surge::On, |why| Surge::Impossible(why.into()))
    }

    /// Why a surge must wait for a later cycle, if it must.
    pub fn delay(&self) -> Option<String> {
        let Conditions {
            snapshot, census, ..
        } = self.conditions;
        let hindrance = self.lacking_right().or_else(|| self.obstacle());
        if let Some(why) = hindrance.or_else(|| self.lack_of_quota()) {
            return Some(why);
        }
        // A person's request takes the workload as it is, and waits for its turn by itself.
        if self.conditions.policy.manual.is_some() {
            return Some(self.conditions.declined(self.pod)?.declined.to_string());
        }
        let (number, replicas) = census.workload(self.pod)?;
        let Losses {
            gone,
            ready_gone,
            surging,
            ..
        } = self.ledger.of_workload(number);
        let live = replicas.live.saturating_sub(gone);
        let ready = replicas.ready.saturating_sub(ready_gone);
        let wanted = census.wanted(replicas);
        let update = self.update().ok()?;
        // A detached pod that is not surging is being given back.
        if replicas.controllers.len() > 1 || update.is_changing || replicas.detached > surging {
            Some("its Deployment has a rollout or a move under way".into())
        } else if surging >= update.max_surge || (surging > 0 && !snapshot.row(self.pod).ready) {
            Some(format!(
                "its Deployment has {} under way, and its maxSurge is {}",
                count(surging as usize, "move"),
                update.max_surge
            ))
        } else if !(wanted..=wanted + surging).contains(&live) || ready < wanted {
            Some(format!(
                "its Deployment wants {wanted} and has {live}, {ready} of them Ready"
            ))
        } else {
            None
        }
    }

    /// A pod that might be surged if reseat could read its owner is not evicted first for that.
    fn lacking_right(&self) -> Option<String> {
        let snapshot = &self.conditions.snapshot;
        let why = snapshot.readable(&Native::Deployment.kind()).err()?;
        (snapshot.template(self.pod).workload()?.can_be_surged()).then(|| format!("reseat {why}"))
    }

    /// How its workload replaces pods, or why that can never have one more.
    fn update(&self) -> Result<RollingUpdate, String> {
        let Conditions {
            snapshot, policy, ..
        } = self.conditions;
        let (pod, inventory) = (snapshot.pod(self.pod), &snapshot.inventory);
        let update = inventory.owners.rolling_update(&pod.template);
        let claim = |name: &Text| inventory.claim(&pod.template, name);
        pod.surge(update, policy.moves.surge_replica_sets, claim)
    }

    /// What rules a surge out for good.
    fn obstacle(&self) -> Option<String> {
        let snapshot = &self.conditions.snapshot;
        let pod = snapshot.pod(self.pod);
        self.conditions.census.workload(self.pod)?;
        let obstacle = match self.lacking_right() {
            Some(_) => pod.exclusive_volume(|name| snapshot.inventory.claim(&pod.template, name)),
            None => self.update().err(),
        };
        obstacle.or_else(|| {
            (!pod.ready && !self.is_starting())
                .then(|| "it is not Ready, so its workload loses nothing".into())
        })
    }

    /// Such a pod may be Ready by the time that its eviction arrives, and a rollout may have counted on it.
    fn is_starting(&self) -> bool {
        let Conditions {
            snapshot,
            policy,
            now,
            ..
        } = self.conditions;
        let pod = snapshot.pod(self.pod);
        now.saturating_sub(pod.created) < policy.breaker.pending_after && !pod.fails_to_start()
    }

    /// The pods of the namespace whose eviction or move has begun.
    pub fn others_leaving(&self) -> impl Iterator<Item = (PodId, Leaving)> {
        let snapshot = &self.conditions.snapshot;
        let has_quota = snapshot
            .inventory
            .admission
            .contains_key(&snapshot.template(self.pod).namespace);
        let departures = if has_quota { self.departures } else { &[] };
        departures.iter().copied().filter(|(other, leaving)| {
            !matches!(leaving, Leaving::Planned(..) | Leaving::Migrating)
                && snapshot.group(*other).namespace == snapshot.group(self.pod).namespace
        })
    }

    /// The replacement of an open surge is counted even if the quota shows it already.
    pub fn lack_of_quota(&self) -> Option<String> {
        let snapshot = &self.conditions.snapshot;
        let admission = snapshot
            .inventory
            .admission
            .get(&snapshot.template(self.pod).namespace)?;
        let surging = self
            .others_leaving()
            .filter(|(_, leaving)| matches!(leaving, Leaving::Surging(_)))
            .map(|(pod, _)| pod);
        let pods = Vec::from_iter(
            surging
                .chain([self.pod])
                .map(|pod| &*snapshot.group(pod).successor),
        );
        admission.shortage(&pods, &[])
    }
}
