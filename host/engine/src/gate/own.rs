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
        let namespaces = snapshot.namespaces.iter_enumerated();
        for (id, (namespace, _)) in namespaces {
            let is_home = (self.namespace.as_ref()).is_none_or(|own| own == namespace.as_str());
            let names = self.pod_names.iter().filter(|_| is_home);
            let mut lineages = Vec::new();
            for pod in names.flat_map(|name| {
                let may_be_cut = name.len() >= HOST_NAME_LIMIT - 1;
                (snapshot.pods_with_prefix(namespace, name))
                    .filter(move |pod| may_be_cut || *snapshot.pod(*pod).name == **name)
            }) {
                own[snapshot.row(pod).group] = true;
                lineages.extend(lineage(snapshot.template(pod)));
            }
            // `default` is every unrelated pod's account too.
            let account = (self.service_account.as_ref())
                .filter(|(home, name)| home == namespace.as_str() && name != "default");
            if account.is_none() && lineages.is_empty() {
                continue;
            }
            for group in snapshot.groups_in(id) {
                let template = &*snapshot.groups[group].template;
                own[group] |= account
                    .is_some_and(|(_, name)| template.traits.service_account == name.as_str())
                    || lineage(template).is_some_and(|other| lineages.contains(&other));
            }
        }
        own
    }
}

fn lineage(template: &Template) -> Option<Workload> {
    template.workload().map(Workload::lineage)
}
