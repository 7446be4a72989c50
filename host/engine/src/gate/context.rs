//! What a plan depends on besides the snapshot and the policy.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Identity;
use crate::{
    base::text::Text, breaker::Baseline, decision::Sent, object::Key, record::History,
    snapshot::PodId,
};

/// Everything besides the snapshot and the policy that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The only clock that planning has.
    pub now: jiff::Timestamp,
    /// Who is planning, so that it spares itself.
    pub own: Identity,
    /// With every eviction so far, those of this cycle too.
    pub history: History,
    /// Whether the EvictionsInBackground feature is on.
    pub in_background: bool,
    /// UIDs of pods whose eviction has started a migration.
    pub migrating: HashSet<Box<str>>,
    /// Pods that the API server has refused to evict, with its message.
    pub api_refusals: HashMap<Key, Text>,
    /// Set when looking at the cluster again within a cycle.
    pub progress: Option<Progress>,
    /// Whether detached pods are to be judged again, and so do not count as planned.
    pub judges_detached: bool,
    /// Pods to record every guard for. It changes no decision.
    pub focus: HashSet<PodId>,
}

/// How far a cycle has come. The snapshot must have the pods of `sent` restored.
#[derive(Clone, Debug)]
pub struct Progress {
    /// The cycle evicts no pod that has come since, so it never chases its own replacements.
    pub baseline: Arc<Baseline>,
    /// The evictions that were not refused, in order.
    pub sent: Vec<Sent>,
}
