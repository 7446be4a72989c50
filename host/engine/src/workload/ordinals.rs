//! Which ordinals of a StatefulSet have a Ready pod.

use super::Owners;
use crate::object::{Desired, Pod};

/// Those of one StatefulSet.
#[derive(Clone, Debug)]
pub struct ReadyOrdinals {
    /// Sorted. One stands twice while a snapshot has both an evicted pod and its replacement.
    ready: Vec<u32>,
    first_missing: Option<u32>,
}

fn ordinal_if_ready(pod: &Pod) -> Option<u32> {
    pod.ordinal().filter(|_| pod.ready && pod.is_live())
}

impl ReadyOrdinals {
    /// From all pods of the StatefulSet.
    pub fn new<'a>(pods: impl Iterator<Item = &'a Pod> + Clone, owners: &Owners) -> Self {
        let mut ready = Vec::from_iter(pods.clone().filter_map(ordinal_if_ready));
        ready.sort_unstable();
        let desired = (pods.clone()).find_map(|pod| owners.of_controller(&pod.template));
        // Without the StatefulSet, an ordinal that has no pod may be below its first.
        let first = (desired.and_then(Desired::ordinals))
            .map(|ordinals| ordinals.start)
            .or_else(|| pods.filter_map(Pod::ordinal).min());
        let first_missing =
            (first.unwrap_or(0)..u32::MAX).find(|ordinal| ready.binary_search(ordinal).is_err());
        Self {
            ready,
            first_missing,
        }
    }

    /// Ordinals that lack a Ready pod once these have `gone`. The lowest of all is among them.
    pub fn awaited<'a>(&self, gone: impl Iterator<Item = &'a Pod>) -> impl Iterator<Item = u32> {
        let is_not_replaced = |ordinal: &u32| {
            let first = self.ready.partition_point(|other| other < ordinal);
            self.ready.get(first + 1) != Some(ordinal)
        };
        (gone.filter_map(ordinal_if_ready).filter(is_not_replaced)).chain(self.first_missing)
    }
}
