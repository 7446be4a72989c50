//! What a plan depends on besides the snapshot and the policy.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Identity, Past};
use crate::{
    base::text::Text,
    object::Key,
    record::History,
    snapshot::{PodId, Snapshot},
};

/// An eviction of an earlier cycle.
#[derive(Clone, Debug)]
pub struct Spent {
    pub(super) uid: Box<str>,
    pub(super) namespace: Text,
    pub(super) node: Text,
    pub(super) strategy: Text,
}

impl Spent {
    /// Those that count against the limits of the current cycle.
    pub fn in_this_cycle(history: &History) -> impl Iterator<Item = Self> {
        let sent = history.evictions.iter().filter(|record| {
            record.basis.is_some() && (record.is_worth_telling() || record.is_open_move())
        });
        sent.map(|record| Self {
            uid: record.uid.clone(),
            namespace: record.workload.namespace.clone(),
            node: record.node.clone(),
            strategy: record.strategy.clone(),
        })
    }
}

/// Everything besides the snapshot and the policy that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The only clock that planning has.
    pub now: jiff::Timestamp,
    /// Who is planning, so that it spares itself.
    pub own: Identity,
    /// With every eviction so far. The snapshot must have the pods of this cycle's restored.
    pub history: History,
    /// What plugins may learn of earlier cycles.
    pub past: Past,
    /// Whether the EvictionsInBackground feature is on.
    pub in_background: bool,
    /// Pods that the API server has refused to evict, with its message.
    pub api_refusals: HashMap<Key, Text>,
    /// The cycle's first snapshot, for its later plans. They evict no pod that has come since, so a
    /// cycle never chases its own replacements.
    pub baseline: Option<Arc<Snapshot>>,
    /// For a cycle that comes early, the evictions since the last that came on time. They share its limits.
    pub spent: Arc<[Spent]>,
    /// Pods to record every guard for. It changes no decision.
    pub focus: HashSet<PodId>,
}
