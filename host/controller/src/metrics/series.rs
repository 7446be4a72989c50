//! A family of series that can be thinned out.

use foldhash::HashSet;
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;

pub(super) type Labels = Vec<(&'static str, String)>;

pub(super) fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(key, value)| (key, value.to_owned())).into()
}

/// A [`Family`] cannot list its series, so this remembers their labels.
pub(super) struct Series<M> {
    family: Family<Labels, M>,
    known: Mutex<HashSet<Labels>>,
}

impl<M: Clone> Series<M> {
    pub fn new(family: Family<Labels, M>) -> Self {
        Self {
            family,
            known: Mutex::default(),
        }
    }

    pub fn get(&self, labels: &Labels) -> M {
        let mut known = self.known.lock();
        if !known.contains(labels) {
            known.insert(labels.clone());
        }
        self.family.get_or_create(labels).clone()
    }

    /// Removes each series that has a label for which `exists` is false.
    pub fn retain(&self, exists: &impl Fn(&str, &str) -> bool) {
        self.known.lock().retain(|labels| {
            let stays = labels.iter().all(|(key, value)| exists(key, value));
            if !stays {
                self.family.remove(labels);
            }
            stays
        });
    }
}
