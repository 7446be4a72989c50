//! What evicting a pod would leave of its workload, and whether the pod would come back.

use super::{
    census::Replicas,
    conditions::Conditions,
    ledger::{Ledger, Losses},
};
use crate::{eviction::Judge, snapshot::PodId};

/// One pod, with what the plan so far has taken from its workload and its namespace.
#[derive(Clone, Copy)]
pub(super) struct Availability<'a> {
    pub conditions: &'a Conditions,
    pub ledger: &'a Ledger,
    pub judge: &'a Judge,
    pub pod: PodId,
    /// Whether its replacement would come first.
    pub is_surged: bool,
}

impl<'a> Availability<'a> {
    /// How many replicas of its workload are down, and how many may be, if that allows no more.
    pub fn at_cap(self) -> Option<(u32, u32)> {
        let cap = self.conditions.policy.max_unavailable?;
        let (replicas, losses) = self.at_stake()?;
        let wanted = self.wanted(replicas, losses);
        let mut down = wanted.saturating_sub(replicas.ready.saturating_sub(losses.ready_gone));
        if self.stated(replicas).is_none() {
            down = down.max(replicas.terminating + losses.gone);
        }
        Some((down + losses.ready_to_go, cap.of(wanted))).filter(|(down, cap)| down >= cap)
    }

    /// The Ready pods that its workload would be left with, and the fewest that it must have, if that is more.
    pub fn too_few_left(self) -> Option<(u32, u32)> {
        let least = self.conditions.policy.min_available?;
        let (replicas, losses) = self.at_stake()?;
        let least = least.of(self.conditions.census.wanted(replicas));
        Some((left(replicas, losses), least)).filter(|(left, least)| left < least)
    }

    /// Whether it is the last Ready one of several replicas, where that is checked.
    pub fn is_last_ready(self) -> bool {
        self.conditions.holds_last_ready
            && self.conditions.snapshot.pod(self.pod).is_a_replica()
            && self.at_stake().is_some_and(|(replicas, losses)| {
                left(replicas, losses) == 0 && self.wanted(replicas, losses) > 1
            })
    }

    /// Why its replacement would not be made, if it would not.
    pub fn not_replaced(self) -> Option<String> {
        let snapshot = &*self.conditions.snapshot;
        let pod = snapshot.pod(self.pod);
        pod.replacer().filter(|_| !pod.migrates())?;
        let namespace = &pod.template.namespace;
        if let Some(why) = self.held_up().filter(|_| !self.is_set_left_out()) {
            return Some(why);
        }
        let admission = snapshot.inventory.admission.get(namespace)?;
        let changing = (self.ledger.changing).get(&snapshot.group(self.pod).namespace);
        let (come, go): (Vec<_>, Vec<_>) = (changing.into_iter().flatten())
            .chain([&self.pod])
            .map(|pod| snapshot.group(*pod))
            .map(|group| (&*group.successor, &*group.template))
            .unzip();
        let refusal = admission.refusal(&snapshot.group(self.pod).successor);
        refusal.or_else(|| admission.shortage(&come, &go))
    }

    /// Whether that depends on a StatefulSet that is not in the file.
    pub fn may_be_held_up(self) -> bool {
        self.is_set_left_out() && self.held_up().is_some()
    }

    /// A cluster whose StatefulSets may not be read is in doubt. A file from kubectl, or a typed one, only leaves them out.
    fn is_set_left_out(self) -> bool {
        let snapshot = &self.conditions.snapshot;
        let template = snapshot.template(self.pod);
        snapshot.header.kinds.is_empty()
            && snapshot.inventory.owners.of_controller(template).is_none()
    }

    fn held_up(self) -> Option<String> {
        let Conditions {
            snapshot, census, ..
        } = self.conditions;
        let awaited = || {
            let set = census.workload(self.pod).into_iter();
            set.flat_map(|(number, replicas)| {
                let gone = self.ledger.gone.get(&number).into_iter().flatten();
                (census.ordinals(replicas)).awaited(gone.map(|pod| snapshot.pod(*pod)))
            })
        };
        (snapshot.inventory.owners).held_up(snapshot.pod(self.pod), awaited)
    }

    fn stated(self, replicas: &Replicas) -> Option<u32> {
        self.conditions
            .snapshot
            .inventory
            .owners
            .wanted(&replicas.workload)
    }

    /// Without its owner's word, a pod that has gone and not been replaced shows only in what came before.
    fn wanted(self, replicas: &Replicas, losses: Losses) -> u32 {
        self.stated(replicas).unwrap_or_else(|| {
            let before = self.judge.replicas_before(&replicas.workload);
            replicas.live.saturating_sub(losses.gone).max(before)
        })
    }

    /// The pod's workload and what that has lost so far, if evicting the pod would cost it a Ready one.
    fn at_stake(self) -> Option<(&'a Replicas, Losses)> {
        let pod = self.conditions.snapshot.pod(self.pod);
        if !pod.ready || !pod.is_live() || self.is_surged {
            return None;
        }
        let (number, replicas) = self.conditions.census.workload(self.pod)?;
        Some((replicas, self.ledger.of_workload(number)))
    }
}

fn left(replicas: &Replicas, losses: Losses) -> u32 {
    (replicas.ready).saturating_sub(losses.ready_gone + losses.ready_to_go + 1)
}
