//! What a store has changed since its last snapshot, which the next one starts from.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::HashSet;

use super::Snapshot;
use crate::{
    base::text::Text,
    object::{Key, Kind, Native, Object, Pod},
};

/// With so many changes beyond a quarter of the pods, starting again is as quick and holds less memory.
const MOST_CHANGES: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Changes {
    /// `None` for one that has gone.
    pub pods: BTreeMap<Key, Option<Arc<Pod>>>,
    /// Those of which any other object has changed.
    pub kinds: HashSet<Native>,
    /// By namespace and name. Their pods may come back differently.
    pub owners: HashSet<(Text, Text)>,
}

/// The last snapshot and the changes since, if there has been one.
#[derive(Debug, Default)]
pub(super) struct Kept(Mutex<Option<(Snapshot, Changes)>>);

/// A copy of a store starts afresh.
impl Clone for Kept {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Kept {
    fn get_mut(&mut self) -> &mut Option<(Snapshot, Changes)> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes note that an object is now `object`, or has gone.
    pub fn note(&mut self, kind: &Kind, key: &Key, object: Option<&Object>) {
        let kept = self.get_mut();
        let Some((last, changes)) = kept else { return };
        let Some(native) = Native::of(kind) else {
            return;
        };
        match (native, object) {
            (Native::Pod, Some(Object::Pod(pod))) => {
                changes.pods.insert(key.clone(), Some(pod.clone()));
            }
            (Native::Pod, _) => {
                changes.pods.insert(key.clone(), None);
            }
            (Native::Deployment | Native::StatefulSet | Native::ReplicaSet, _) => {
                let owner = (key.namespace.clone(), (*key.name).into());
                changes.owners.insert(owner);
                changes.kinds.insert(native);
            }
            _ => {
                changes.kinds.insert(native);
            }
        }
        if changes.pods.len() + changes.owners.len() > MOST_CHANGES + last.pods.len() / 4 {
            *kept = None;
        }
    }

    /// The next snapshot starts afresh.
    pub fn forget(&mut self) {
        *self.get_mut() = None;
    }

    /// `next` is given the last snapshot and the changes since. If it panics, nothing is kept.
    pub fn advance(&self, next: impl FnOnce(Option<(Snapshot, Changes)>) -> Snapshot) -> Snapshot {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = next(kept.take());
        *kept = Some((snapshot.clone(), Changes::default()));
        snapshot
    }
}
