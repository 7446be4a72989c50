//! The pods that a drain of their own node would stop at, for all nodes at once.

use std::sync::Arc;

use crate::{
    decision::Cause,
    gate::{Context, Gate},
    policy::Policy,
    snapshot::{PodId, Snapshot},
};

/// One such pod.
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    /// Which.
    pub pod: PodId,
    /// The first check that keeps it.
    pub cause: Cause,
    /// Whether it stops only a drain that evicts it before it has a replacement.
    pub yields_to_a_surge: bool,
}

/// Judges each pod as if it were the only one to go. `drain` is the policy of `reseat drain`.
pub fn obstacles_to_drains(
    snapshot: &Arc<Snapshot>,
    drain: &Arc<Policy>,
    context: &Context,
) -> Vec<Obstacle> {
    let mut gate = Gate::new(snapshot.clone(), drain.clone(), context);
    let mut obstacles = Vec::new();
    for group in snapshot.groups.keys() {
        let holders = (snapshot.pods_of(group).iter().copied())
            .filter(|pod| snapshot.row(*pod).node.is_some() && snapshot.pod(*pod).holds_its_node());
        // A node that takes one of them mostly takes the others.
        let mut one_fits = false;
        for pod in holders {
            let guard = gate.guard_against_drain(pod).or_else(|| {
                one_fits = one_fits || gate.fits_elsewhere(0, pod);
                (!one_fits).then_some((Cause::NoFit, false))
            });
            obstacles.extend(guard.map(|(cause, yields_to_a_surge)| Obstacle {
                pod,
                cause,
                yields_to_a_surge,
            }));
        }
    }
    obstacles
}
