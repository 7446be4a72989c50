//! A family of series that can be thinned out.

use std::{fmt, sync::Arc};

use foldhash::HashSet;
use parking_lot::Mutex;
use prometheus_client::{
    encoding::{EncodeLabel, EncodeLabelSet, LabelSetEncoder},
    metrics::family::Family,
};
use reseat_engine::base::text::Text;

/// Cheap to keep and to copy, since evictions have a series for each namespace on each node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Labels(Arc<[(&'static str, Text)]>);

pub(super) fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    Labels(pairs.map(|(key, value)| (key, value.into())).into())
}

impl Labels {
    pub fn and(&self, key: &'static str, value: &str) -> Self {
        let own = self.0.iter().cloned();
        Self(own.chain([(key, value.into())]).collect())
    }
}

impl EncodeLabelSet for Labels {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        for (key, value) in &*self.0 {
            (*key, value.as_str()).encode(encoder.encode_label())?;
        }
        Ok(())
    }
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
            let stays = labels.0.iter().all(|(key, value)| exists(key, value));
            if !stays {
                self.family.remove(labels);
            }
            stays
        });
    }
}
