//! Pods that are of use only together, so that room for some of them helps none.

use super::{Controller, Owners};
use crate::{
    base::text::Text,
    object::{Key, Native, Pod, annotation},
};

/// Those of the coscheduling plugin, the present one first.
const COSCHEDULING: [&str; 3] = [
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
];
/// Beside the last of those, in place of a PodGroup.
const MIN_AVAILABLE: &str = "pod-group.scheduling.sigs.k8s.io/min-available";

/// Names a gang.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gang {
    /// The kind of its PodGroup, or `None` for a Job.
    pub kind: Option<Native>,
    /// That of the PodGroup or the Job.
    pub key: Key,
}

impl Pod {
    /// Its PodGroup, or else its Job.
    pub fn gang(&self) -> Option<Gang> {
        let template = &self.template;
        let own = Some(&template.traits.pod_group).filter(|name| !name.is_empty());
        let volcanos = [annotation::VOLCANO_GROUP, annotation::VOLCANO_OWN_GROUP]
            .into_iter()
            .find_map(|key| self.annotations.find(key).or(template.labels.find(key)));
        let coscheduled = (COSCHEDULING.iter()).find_map(|label| template.labels.find(label));
        let job = (template.controller().map(|owner| &owner.name))
            .filter(|_| template.controller_kind() == Some(Controller::Job));
        let named = |kind, name: Option<&Text>| {
            let key = template.key_of(name?);
            Some(Gang { kind, key })
        };
        named(Some(Native::PodGroup), own)
            .or_else(|| named(Some(Native::VolcanoPodGroup), volcanos))
            .or_else(|| named(Some(Native::CoschedulingPodGroup), coscheduled))
            .or_else(|| named(None, job))
    }
}

impl Owners {
    /// How many pods of this one's gang must have room before any is of use, if that is stated.
    pub fn min_count(&self, pod: &Pod) -> Option<u32> {
        let Gang { kind, key } = pod.gang()?;
        let group = self.pod_groups.get(&(kind?, key));
        (group.and_then(|group| group.min_count))
            .or_else(|| pod.template.labels.find(MIN_AVAILABLE)?.parse().ok())
    }
}
