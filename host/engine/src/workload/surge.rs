//! Whether a pod may run beside its replacement.

use crate::{
    base::text::Text,
    object::{Access, Claim, Desired, Pod, RollingUpdate, UpdateStrategy, annotation},
};

/// What the ReplicaSets of one owner ask for together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Revisions {
    /// In all.
    pub replicas: u32,
    newest: u32,
}

impl Revisions {
    /// Counts one of them.
    pub fn add(&mut self, set: &Desired) {
        self.replicas = self.replicas.saturating_add(set.replicas);
        if let UpdateStrategy::ReplicaSet { revision, .. } = set.strategy {
            self.newest = self.newest.max(revision);
        }
    }

    /// How one of them may be surged. `None` if its owner is a Deployment, which has the say.
    ///
    /// A Rollout is fully promoted when its newest ReplicaSet is the only one with replicas.
    pub fn update_of(self, set: &Desired) -> Option<RollingUpdate> {
        let UpdateStrategy::ReplicaSet {
            owner,
            revision,
            min_ready_seconds,
        } = &set.strategy
        else {
            return None;
        };
        let is_changing = match owner {
            Some(owner) if owner.kind == "Deployment" => return None,
            Some(_) => self.replicas != set.replicas || self.newest > *revision,
            None => false,
        };
        Some(RollingUpdate {
            revision: if is_changing { "changing" } else { "" }.into(),
            max_surge: 1,
            is_changing,
            min_ready_seconds: *min_ready_seconds,
            ..RollingUpdate::default()
        })
    }
}

impl Pod {
    /// Its workload's `update` if that can have one pod more than it wants, or else why it never can.
    /// `claim` finds those of its namespace.
    pub fn surge<'c>(
        &self,
        update: Option<RollingUpdate>,
        may_use_a_placeholder: bool,
        claim: impl Fn(&Text) -> Option<&'c Claim>,
    ) -> Result<RollingUpdate, String> {
        let workload = self.template.workload().ok_or("it has no owner")?;
        let kind = &workload.kind;
        let opted_out = |what: &str| format!("{what} has the annotation {}", annotation::SURGE);
        let update = match update {
            _ if workload.needs_a_placeholder() && !may_use_a_placeholder => Err(format!(
                "it belongs to a {kind}, and reseat.moves.surgeReplicaSets is off"
            )),
            Some(update) if update.opts_out => Err(opted_out("its Deployment")),
            Some(update) if update.max_surge > 0 => Ok(update),
            Some(_) => Err("its Deployment's strategy is Recreate, or has maxSurge 0".into()),
            None if workload.can_be_surged() => {
                Err("reseat does not see its Deployment, which may forbid one pod more".into())
            }
            None if workload.needs_a_placeholder() => {
                Err("reseat does not see its ReplicaSet, or that is a Deployment's".into())
            }
            None => Err(format!(
                "it belongs to a {kind}, and only a Deployment can have one pod more"
            )),
        }?;
        if annotation::forbids_surge(self.annotations.find(annotation::SURGE)) {
            return Err(opted_out("it"));
        }
        self.exclusive_volume(claim).map_or(Ok(update), Err)
    }

    /// Why its volumes cannot serve a second pod, if they cannot.
    pub fn exclusive_volume<'c>(
        &self,
        claim: impl Fn(&Text) -> Option<&'c Claim>,
    ) -> Option<String> {
        let mounts = &self.template.mounts;
        let is_exclusive = |name: &&Text| {
            claim(name)
                .is_none_or(|claim| matches!(claim.access, Some(Access::OnePod | Access::OneNode)))
        };
        if let Some(name) = mounts.claims.iter().find(is_exclusive) {
            return Some(format!(
                "its claim {name} is not known to be mountable on two nodes"
            ));
        }
        (mounts.disks.iter().any(|disk| !disk.is_shareable))
            .then(|| "its inline disk cannot be mounted twice".into())
    }
}
