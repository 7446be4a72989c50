//! Recognises reseat's own pod and its siblings.

use crate::{
    object::Template,
    snapshot::{ById, GroupId, Snapshot},
    workload::Workload,
};

/// What the process knows of itself. Upstream's manifests pass no pod name, so every hint counts.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Where it runs, if that is known.
    pub namespace: Option<String>,
    /// Each may be the pod's name: from the environment, the token or the host name.
    pub pod_names: Vec<String>,
    /// Namespace and name of the account that it runs as.
    pub service_account: Option<(String, String)>,
}

/// A host name is the pod's name cut to this length.
const HOST_NAME_LIMIT: usize = 63;

impl Identity {
    /// Where the history and the pause live: upstream's default if nothing says otherwise.
    pub fn home(&self) -> &str {
        self.namespace.as_deref().unwrap_or("kube-system")
    }

    /// For each group, whether it is reseat.
    pub(super) fn own_groups(&self, snapshot: &Snapshot) -> ById<GroupId, bool> {
        let mut own = ById::from(vec![false; snapshot.groups.len()]);
        let is_named = |name: &str| {
            self.pod_names.iter().any(|own| {
                own == name || (own.len() >= HOST_NAME_LIMIT - 1 && name.starts_with(own))
            })
        };
        let mut lineages = Vec::new();
        for pod in snapshot
            .pod_ids()
            .filter(|pod| is_named(&snapshot.pod(*pod).name))
        {
            let template = snapshot.template(pod);
            if self
                .namespace
                .as_ref()
                .is_none_or(|namespace| template.namespace == namespace.as_str())
            {
                own[snapshot.row(pod).group] = true;
                lineages.extend(lineage(template));
            }
        }
        // `default` is every unrelated pod's account too.
        let account = self
            .service_account
            .as_ref()
            .filter(|(_, name)| name != "default");
        for (own, group) in own.iter_mut().zip(snapshot.groups.iter()) {
            let template = &*group.template;
            *own |= account.is_some_and(|(namespace, name)| {
                template.namespace == namespace.as_str()
                    && template.traits.service_account == name.as_str()
            }) || (lineages
                .iter()
                .any(|own| own.namespace == template.namespace)
                && lineage(template).is_some_and(|other| lineages.contains(&other)));
        }
        own
    }
}

fn lineage(template: &Template) -> Option<Workload> {
    template.workload().map(Workload::lineage)
}
