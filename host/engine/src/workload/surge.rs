//! Whether a pod may run beside its replacement.

use crate::{
    base::text::Text,
    object::{Access, Claim, Desired, Pod, RollingUpdate, annotation},
};

impl Pod {
    /// How its workload replaces pods if that can have one more than it wants, or else why it never can.
    /// `desired` is the workload's, and `claim` finds those of its namespace.
    pub fn surge<'a, 'c>(
        &self,
        desired: Option<&'a Desired>,
        claim: impl Fn(&Text) -> Option<&'c Claim>,
    ) -> Result<&'a RollingUpdate, String> {
        let workload = self.template.workload().ok_or("it has no owner")?;
        let opted_out = |what: &str| format!("{what} has the annotation {}", annotation::SURGE);
        let update = match desired.and_then(Desired::rolling_update) {
            Some(update) if update.opts_out => return Err(opted_out("its Deployment")),
            Some(update) if update.max_surge > 0 => update,
            Some(_) => {
                return Err("its Deployment's strategy is Recreate, or has maxSurge 0".into());
            }
            None if workload.can_be_surged() => {
                return Err(
                    "reseat does not see its Deployment, which may forbid one pod more".into(),
                );
            }
            None => {
                return Err(format!(
                    "it belongs to a {}, and only a Deployment can have one pod more",
                    workload.kind
                ));
            }
        };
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
