//! One namespace's groups by label, in eight bytes for each label.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::GroupId;
use crate::base::{selector::Labels, text::Text};

/// In the order of the labels' hashes.
#[derive(Debug)]
pub(super) struct LabelIndex(Box<[(u32, GroupId)]>);

fn hash(key: &Text, value: &Text) -> u32 {
    FixedState::default().hash_one((key, value)) as u32
}

impl LabelIndex {
    pub fn new<'a>(groups: impl Iterator<Item = (GroupId, &'a Labels)>) -> Self {
        let mut entries = Vec::new();
        for (group, labels) in groups {
            entries.extend(labels.iter().map(|(key, value)| (hash(key, value), group)));
        }
        entries.sort_unstable_by_key(|(hash, _)| *hash);
        Self(entries.into())
    }

    /// Every group that has the label, in no order, and rarely one that has not.
    pub fn candidates(
        &self,
        key: &Text,
        value: &Text,
    ) -> impl ExactSizeIterator<Item = GroupId> + use<'_> {
        let wanted = hash(key, value);
        let first = self.0.partition_point(|(hash, _)| *hash < wanted);
        let end = self.0.partition_point(|(hash, _)| *hash <= wanted);
        self.0[first..end].iter().map(|(_, group)| *group)
    }
}
