//! How a cycle went.

use reseat_cluster::{Failure, evict::Reply};

use crate::interruption::Interruption;

#[derive(Debug, Default)]
pub struct Summary {
    /// In a dry run, those that would have been.
    pub evicted: usize,
    pub in_background: usize,
    /// Requests that got any answer but success.
    pub errors: usize,
    /// By the gate, in the last plan.
    pub refused: usize,
    pub plugin_failures: Vec<String>,
    pub interruption: Option<Interruption>,
    /// The last answer that says that something is wrong, and not just that a pod may not go.
    last_fault: Option<Failure>,
    faults: usize,
}

impl Summary {
    pub fn count(&mut self, reply: &Reply) {
        match reply {
            Reply::Evicted => self.evicted += 1,
            Reply::Migrating => self.in_background += 1,
            Reply::Gone(_) | Reply::Declined(_) => self.errors += 1,
            Reply::Rejected(failure) | Reply::Unconfirmed(failure) => {
                self.errors += 1;
                // A 429 that has started a migration is no fault of the server's.
                if failure.code() != Some(429) {
                    self.last_fault = Some(failure.clone());
                    self.faults += 1;
                }
            }
        }
    }

    /// Why the cycle has failed, if it has. One pod that is turned down among others is no failure.
    pub fn fault(&self) -> Option<String> {
        match (&self.interruption, &self.last_fault) {
            (Some(interruption), _) if interruption.is_fault() => {
                Some(format!("the cycle ended early: {interruption}"))
            }
            (Some(_), _) => None,
            _ if !self.plugin_failures.is_empty() => Some("a plugin has failed".into()),
            (None, Some(failure))
                if self.faults == self.evicted + self.in_background + self.errors =>
            {
                Some(format!("every eviction failed: {failure}"))
            }
            (None, _) => None,
        }
    }
}
