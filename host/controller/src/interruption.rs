//! What ends a cycle before its plan does.

use reseat_cluster::{Failure, Halt, WriteError, cache::Staleness, state::JournalError};
use reseat_engine::object::Key;

use crate::webhooks::Unregistered;

/// Why nothing more is evicted in this cycle.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Interruption {
    #[error("the policy has changed")]
    PolicyChanged,
    #[error(transparent)]
    Halted(#[from] Halt),
    #[error(transparent)]
    Stale(#[from] Staleness),
    #[error("the history cannot be written: {0}")]
    HistoryUnwritten(Failure),
    #[error(transparent)]
    ServerAway(Failure),
    #[error("the API server goes on throttling: {0}")]
    Throttled(Failure),
    #[error("no move can start: {0}")]
    CannotMove(String),
}

impl From<Unregistered> for Interruption {
    fn from(error: Unregistered) -> Self {
        match error {
            Unregistered::Halted(halt) => Self::Halted(halt),
            error => Self::CannotMove(error.to_string()),
        }
    }
}

impl Interruption {
    /// For a write of the history.
    pub fn of_history(error: WriteError) -> Self {
        match error {
            WriteError::Halted(halt) => Self::Halted(halt),
            WriteError::Failed(failure) => Self::HistoryUnwritten(failure),
        }
    }

    /// For a write of the journal with this namespace and name.
    pub fn of_journal(error: JournalError, journal: &Key) -> Self {
        match error {
            JournalError::Request(WriteError::Halted(halt)) => Self::Halted(halt),
            error => Self::CannotMove(format!("the journal, ConfigMap {journal}: {error}")),
        }
    }

    /// False for one that somebody has asked for.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::PolicyChanged | Self::Halted(Halt::Stopping))
    }
}
