//! Has each webhook registered for as long as the policy needs it.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{Writer, cache::Cache};
use reseat_engine::policy::Policy;
use tokio::time::sleep;

use crate::{
    Config, Dependencies, HeldEvictions,
    reconciler::{Ending, Shared},
    webhooks::{DrainRegistration, Served, Unregistered},
};

/// The pauses between the attempts to withdraw the webhooks of a process that stops.
const RETRIES: [Duration; 3] = [Duration::from_millis(500); 3];

pub struct Registrar {
    shared: Arc<Shared>,
    drains: DrainRegistration,
    held: Arc<HeldEvictions>,
    /// What the webhook answers from.
    cache: Option<Arc<Cache>>,
    repeats: bool,
    holds_evictions: bool,
}

fn worth_telling(results: [Result<(), Unregistered>; 2]) -> Vec<Unregistered> {
    let errors = results.into_iter().filter_map(Result::err);
    (errors.filter(|error| !matches!(error, Unregistered::Halted(_)))).collect()
}

impl Registrar {
    pub fn new(
        config: &Config,
        dependencies: &Dependencies,
        served: Arc<Served>,
        shared: Arc<Shared>,
    ) -> Self {
        Self {
            shared,
            drains: DrainRegistration::new(served, dependencies),
            held: dependencies.webhooks.held.clone(),
            cache: None,
            repeats: config.repeats,
            holds_evictions: false,
        }
    }

    /// `policy` is `None` while nothing may be changed, and `writer` while another process leads.
    pub async fn keep(
        &mut self,
        policy: Option<&Policy>,
        cache: Option<Arc<Cache>>,
        writer: Option<&Writer>,
    ) -> Vec<Unregistered> {
        let drains = policy.and_then(|policy| policy.drains);
        self.holds_evictions = drains.is_some() && self.repeats;
        let holding = policy.filter(|_| self.holds_evictions);
        // A new policy may bring a new cache, which knows no pod until it has listed them.
        let listed = cache.clone().filter(|cache| cache.check().is_ok());
        self.cache = holding.and(listed.or(self.cache.take()).or(cache));
        let cache = self.cache.clone();
        self.held
            .arm(holding.and_then(|policy| Some((cache?, policy.drains?, policy.moves))));
        let holding = match drains {
            Some(_) if self.repeats => self.drains.keep_current(writer).await,
            Some(_) => Err(Unregistered::SingleRun),
            None => self.drains.withdraw(writer).await,
        };
        let steering = &self.shared.steering;
        let steering = match (policy.is_some_and(|policy| policy.moves.steer), writer) {
            (true, _) => steering.keep_current(writer).await,
            (false, Some(writer)) => steering.withdraw(writer).await,
            (false, None) => Ok(()),
        };
        worth_telling([holding, steering])
    }

    /// With a lease, this process may be stopping because its own node is being drained.
    pub fn begin_ending(&self, has_lease: bool) -> Ending {
        if self.holds_evictions && has_lease {
            return Ending::HandOver;
        }
        self.held.arm(None);
        Ending::Undo
    }

    /// Withdraws what no next leader needs.
    pub async fn end(&mut self, writer: &Writer, ending: Ending) -> Vec<Unregistered> {
        let mut pauses = RETRIES.into_iter();
        loop {
            let steering = &self.shared.steering;
            let errors = worth_telling(match ending {
                Ending::HandOver if steering.is_needed() => return Vec::new(),
                Ending::HandOver => [Ok(()), steering.withdraw(writer).await],
                Ending::Undo => [
                    self.drains.withdraw(Some(writer)).await,
                    steering.withdraw(writer).await,
                ],
            });
            match pauses.next().filter(|_| !errors.is_empty()) {
                Some(pause) => sleep(pause).await,
                None => return errors,
            }
        }
    }
}
