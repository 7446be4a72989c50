//! What a job of the leader's works with.

use std::{ops::Deref, sync::Arc};

use reseat_cluster::{Writer, cache::Cache};
use reseat_engine::policy::Policy;
use reseat_plugins::LoadedPolicy;

use super::Shared;
use crate::{follower::PolicyVersion, interruption::Interruption};

#[derive(Clone)]
pub(super) struct Term {
    pub shared: Arc<Shared>,
    /// It has been current.
    pub cache: Arc<Cache>,
    pub writer: Writer,
    /// `None` while nothing may be evicted, which undoes every move.
    pub armed: Option<Arc<(LoadedPolicy, PolicyVersion)>>,
    pub is_stopping: bool,
}

impl Deref for Term {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Term {
    pub fn policy(&self) -> Result<&Arc<Policy>, Interruption> {
        let armed = self.armed.as_ref().ok_or(Interruption::PolicyChanged)?;
        Ok(&armed.0.policy)
    }

    /// Fails unless the policy and the cache are known to be current.
    pub fn check(&self) -> Result<(), Interruption> {
        let armed = self.armed.as_ref().ok_or(Interruption::PolicyChanged)?;
        armed.1.check()?;
        Ok(self.cache.check()?)
    }

    /// Whether the cache can be trusted to show what has happened.
    pub fn is_current(&self) -> bool {
        self.health.pulse.is_steady() && self.cache.check().is_ok()
    }

    /// A single run would end before their moves do.
    pub fn takes_requests(&self) -> bool {
        self.config.repeats && self.policy().is_ok_and(|policy| policy.takes_requests())
    }

    /// Without a lease, a move that another process began may still be that one's. So a stop leaves it alone.
    pub fn drives(&self, is_own: bool) -> bool {
        is_own || !self.is_stopping || self.config.election.is_some()
    }
}
