//! The gate that every eviction passes once more, on the cache as it is just before the request.

use std::{sync::Arc, time::Duration};

use reseat_engine::plan::Recheck;
use tokio::time::Instant;

use super::{Shared, Term};
use crate::{interruption::Interruption, planner::Planner};

/// A recheck takes a pass over the cluster. So that they take at most a third of a core, one
/// serves for twice the time that it took, up to this.
const LONGEST_REUSE: Duration = Duration::from_secs(1);

impl Shared {
    /// Asks a recheck that is fresh enough. It fails if the policy or the cache is not current.
    pub(super) async fn recheck<T>(
        &self,
        term: &Term,
        ask: impl FnOnce(&mut Recheck) -> T,
    ) -> Result<T, Interruption> {
        let (_, version) = term.policy.as_ref().ok_or(Interruption::PolicyChanged)?;
        let mut known = self.recheck.lock().await;
        let (recheck, _) = match known.take().filter(|(_, until)| Instant::now() < *until) {
            Some(usable) => known.insert(usable),
            None => {
                let began = Instant::now();
                let mut made = self.make_recheck(term).await?;
                // Once only, since on a starved machine making one can itself look like a freeze.
                if self.health.pulse.has_stalled_since(began) {
                    drop(made);
                    made = self.make_recheck(term).await?;
                }
                known.insert(made)
            }
        };
        version.check()?;
        term.cache.check()?;
        Ok(ask(recheck))
    }

    async fn make_recheck(&self, term: &Term) -> Result<(Recheck, Instant), Interruption> {
        let planner = self.planner(term).await?;
        self.health.pulse.until_steady().await;
        let began = Instant::now();
        let recheck = planner.recheck(self.context(planner.policy())).await?;
        Ok((
            recheck,
            Instant::now() + (2 * began.elapsed()).min(LONGEST_REUSE),
        ))
    }

    /// The last cycle's, unless the policy has changed since. A move outlasts both.
    async fn planner(&self, term: &Term) -> Result<Arc<Planner>, Interruption> {
        let (loaded, _) = term.policy.as_ref().ok_or(Interruption::PolicyChanged)?;
        let last = self.progress.lock().planner.clone();
        if let Some(planner) = last.filter(|last| Arc::ptr_eq(last.policy(), &loaded.policy)) {
            return Ok(planner);
        }
        let measured = Planner::measure(&self.api, loaded.clone(), term.cache.clone(), None).await;
        let (planner, _) =
            measured.map_err(|error| Interruption::CannotMove(format!("{error:#}")))?;
        let planner = Arc::new(planner);
        self.progress.lock().planner = Some(planner.clone());
        Ok(planner)
    }

    pub(super) async fn drop_recheck(&self) {
        *self.recheck.lock().await = None;
    }

    /// It holds a snapshot.
    pub(super) fn drop_expired_recheck(&self) {
        if let Ok(mut known) = self.recheck.try_lock() {
            known.take_if(|(_, until)| Instant::now() >= *until);
        }
    }
}
