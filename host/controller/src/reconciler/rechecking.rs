//! The gate that every eviction passes once more, on the cache as it is just before the request.

use std::{sync::Arc, time::Duration};

use reseat_engine::plan::Recheck;
use tokio::time::Instant;

use super::Term;
use crate::{feeds::Feeds, interruption::Interruption, planner::Planner};

/// A recheck takes a pass over the cluster. So that they take at most a third of a core, one
/// serves for twice the time that it took, up to this.
const LONGEST_REUSE: Duration = Duration::from_secs(1);

impl Term {
    /// Asks a recheck that is fresh enough. It fails if the policy or the cache is not current.
    pub async fn ask<T>(&self, ask: impl FnOnce(&mut Recheck) -> T) -> Result<T, Interruption> {
        let mut known = self.recheck.lock().await;
        known.take_if(|(_, until)| Instant::now() >= *until);
        let began = Instant::now();
        if known.is_none() {
            *known = Some(self.make_recheck().await?);
        }
        // Once only, since on a starved machine making one can itself look like a freeze.
        let (recheck, _) = match known
            .take()
            .filter(|_| !self.health.pulse.has_stalled_since(began))
        {
            Some(usable) => known.insert(usable),
            None => known.insert(self.make_recheck().await?),
        };
        self.check()?;
        Ok(ask(recheck))
    }

    async fn make_recheck(&self) -> Result<(Recheck, Instant), Interruption> {
        let planner = self.planner().await?;
        self.health.pulse.until_steady().await;
        let began = Instant::now();
        let recheck = planner.recheck(self.context(planner.policy())).await?;
        let reuse = (2 * began.elapsed()).min(LONGEST_REUSE);
        Ok((recheck, Instant::now() + reuse))
    }

    /// The last cycle's, unless the policy has changed since. A move outlasts both.
    async fn planner(&self) -> Result<Arc<Planner>, Interruption> {
        let (loaded, _) = self.armed.as_deref().ok_or(Interruption::PolicyChanged)?;
        let last = self.progress().planner.clone();
        if let Some(planner) = last.filter(|last| Arc::ptr_eq(last.policy(), &loaded.policy)) {
            return Ok(planner);
        }
        let (cache, feeds) = (self.cache.clone(), Feeds::default());
        let doubts = self.recall(&loaded.policy).await;
        let measured =
            Planner::measure(&self.api, loaded.clone(), cache, &feeds, self.now(), doubts).await;
        let (planner, _) = measured.map_err(|why| Interruption::CannotMove(format!("{why:#}")))?;
        Ok(self.progress().planner.insert(Arc::new(planner)).clone())
    }

    /// It holds a snapshot.
    pub fn drop_expired_recheck(&self) {
        if let Ok(mut known) = self.recheck.try_lock() {
            known.take_if(|(_, until)| Instant::now() >= *until);
        }
    }
}
