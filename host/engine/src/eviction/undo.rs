//! The changes that a move makes to pods, and which of them takes a surge back.
//!
//! A ReplicaSet with a pod too many deletes one, past every budget. It takes an unready pod first,
//! so a pod is given back only when the surplus is not Ready.

use std::sync::Arc;

use super::{
    replacement::{Pods, is_new},
    witness::{attached, scale_of},
};
use crate::{
    base::text::Text,
    object::{Native, Pod},
    record::{Mark, Record, Request},
    snapshot::Store,
};

/// One change to one pod. An eviction is sent only if the API server has its `witness` as the cache does.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Action {
    /// Nominate the node, if one is given, and then take the gate and the mark off the pod.
    Release {
        pod: Arc<Pod>,
        destination: Option<Text>,
    },
    /// Check the detached pod's protections again, and evict it.
    Finish { pod: Arc<Pod>, witness: Arc<Pod> },
    /// Put this declined request in the place of the pod's.
    Decline { pod: Arc<Pod>, request: Request },
    /// Evict a detached pod whose ReplicaSet has gone.
    Discard { pod: Arc<Pod>, witness: Arc<Pod> },
    /// Evict the Ready `surplus`, and then give the detached pod back. That pod is the witness.
    EvictSurplus { pod: Arc<Pod>, surplus: Arc<Pod> },
    /// Make the ReplicaSet the pod's controller again, once the unready `surplus` is its first choice to delete.
    GiveBack {
        pod: Arc<Pod>,
        surplus: Option<Arc<Pod>>,
    },
    /// Add the ReplicaSet of this name and UID to the owners of a pod that was detached without it.
    KeepOwner {
        pod: Arc<Pod>,
        name: Text,
        uid: Text,
    },
}

impl Action {
    /// The pod that it is about.
    pub fn pod(&self) -> &Arc<Pod> {
        let (Self::Release { pod, .. }
        | Self::Finish { pod, .. }
        | Self::Decline { pod, .. }
        | Self::Discard { pod, .. }
        | Self::EvictSurplus { pod, .. }
        | Self::GiveBack { pod, .. }
        | Self::KeepOwner { pod, .. }) = self;
        pod
    }
}

/// The next step in taking back a detached pod. `None` while both pods must stay.
pub(super) fn undoing(
    record: &Record,
    old: &Arc<Pod>,
    pods: &Pods<'_>,
    store: &Store,
) -> Option<Action> {
    let pod = old.clone();
    let namespace = &record.workload.namespace;
    let replica_set = store.desired(Native::ReplicaSet, namespace, &record.controller);
    if old.kept_owner().is_none() {
        let sibling = pods
            .siblings
            .first()
            .and_then(|pod| pod.template.controller());
        let known = replica_set
            .map(|_| &record.controller_uid)
            .filter(|uid| !uid.is_empty());
        return match sibling.map(|owner| &owner.uid).or(known) {
            Some(uid) if Mark::of(old).is_none_or(|mark| mark.started.is_none()) => {
                Some(Action::KeepOwner {
                    pod,
                    name: record.controller.clone(),
                    uid: uid.clone(),
                })
            }
            _ => discarding(record, pod, store),
        };
    }
    // A pod whose only owner has gone is collected, past its budget.
    let watches_replica_sets = store.all(&Native::ReplicaSet.kind()).next().is_some();
    if watches_replica_sets && replica_set.is_none() {
        return discarding(record, pod, store);
    }
    let wanted = replica_set.map(|desired| desired.replicas as usize);
    // Each of several undos would take the same vacancy for its own.
    let is_vacancy_its_own = pods.replacement.is_none() || pods.moves.len() < 2;
    let needs_no_choice = wanted
        .is_some_and(|wanted| wanted == 0 || (pods.siblings.len() < wanted && is_vacancy_its_own));
    let new = pods
        .siblings
        .iter()
        .copied()
        .filter(|pod| is_new(record, pod) && !pods.is_anothers(pod));
    let surplus = new.min_by_key(|pod| (pod.ready, pods.replacement != Some(pod)));
    match surplus.filter(|_| !needs_no_choice).cloned() {
        Some(surplus) if surplus.ready => {
            // While the old pod is not Ready, the new one does its work.
            (old.ready && !is_budget_spent(store, &surplus))
                .then_some(Action::EvictSurplus { pod, surplus })
        }
        surplus => Some(Action::GiveBack { pod, surplus }),
    }
}

pub(super) fn is_budget_spent(store: &Store, pod: &Pod) -> bool {
    store.budgets_of(pod).any(|budget| budget.allowed == 0)
}

/// Evicts the pod once the Deployment has all the Ready pods that it wants without it.
fn discarding(record: &Record, pod: Arc<Pod>, store: &Store) -> Option<Action> {
    let wanted = scale_of(store, record).map_or(record.replicas.max(1), |(wanted, _)| wanted);
    let serving = Vec::from_iter(attached(store, &record.workload).filter(|other| other.ready));
    let witness = serving.last().copied().unwrap_or(&pod).clone();
    (serving.len() >= wanted as usize).then_some(Action::Discard { pod, witness })
}
