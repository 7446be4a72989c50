//! Finds the pods of the controllers that the history names.

use foldhash::HashMap;

use crate::{
    base::text::Text,
    record::History,
    snapshot::{GroupId, PodId, Snapshot},
};

pub(super) struct Siblings<'a> {
    pub snapshot: &'a Snapshot,
    /// By namespace and controller.
    groups: HashMap<(&'a Text, &'a Text), Vec<GroupId>>,
}

impl<'a> Siblings<'a> {
    pub fn new(history: &'a History, snapshot: &'a Snapshot) -> Self {
        let moved = history
            .moves
            .iter()
            .map(|step| (&step.workload.namespace, &step.controller));
        let departed = history
            .departures
            .iter()
            .map(|departure| (&departure.namespace, &departure.controller));
        let mut groups: HashMap<_, Vec<GroupId>> =
            moved.chain(departed).map(|key| (key, Vec::new())).collect();
        if !groups.is_empty() {
            for (id, group) in snapshot.groups.iter_enumerated() {
                if let Some(controller) = group.template.controller()
                    && let Some(groups) =
                        groups.get_mut(&(&group.template.namespace, &controller.name))
                {
                    groups.push(id);
                }
            }
        }
        Self { snapshot, groups }
    }

    pub fn groups(&self, namespace: &'a Text, controller: &'a Text) -> &[GroupId] {
        self.groups
            .get(&(namespace, controller))
            .map_or(&[], Vec::as_slice)
    }

    /// The controller's live pods that were created after `newest`, the oldest first.
    pub fn created_after(
        &self,
        namespace: &'a Text,
        controller: &'a Text,
        newest: i64,
    ) -> Vec<PodId> {
        let all = self
            .groups(namespace, controller)
            .iter()
            .flat_map(|group| self.snapshot.pods_of(*group));
        let is_newer = |pod: &PodId| {
            self.snapshot.row(*pod).created > newest && self.snapshot.pod(*pod).is_live()
        };
        let mut newer: Vec<_> = all.copied().filter(is_newer).collect();
        newer.sort_by_key(|pod| (self.snapshot.row(*pod).created, *pod));
        newer
    }
}
