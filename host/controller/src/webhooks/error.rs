//! Why a webhook is not called.

use reseat_cluster::{Halt, WriteError, webhook::Configuration};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unregistered {
    #[error("the policy has {0}, which needs --webhook-url or --webhook-service")]
    NoAddress(&'static str),
    #[error(
        "the policy has drains.enabled, which needs a run that repeats: set --descheduling-interval"
    )]
    SingleRun,
    #[error("the webhook cannot be registered: {0}; {rights}", rights = .1.rights_needed())]
    Forbidden(String, Configuration),
    #[error("the webhook cannot be registered: {0}")]
    Failed(String),
    #[error(
        "the API server does not call the webhook at {0}; check the address, and any firewall or NetworkPolicy"
    )]
    NotCalled(String),
    #[error(transparent)]
    Halted(#[from] Halt),
}

impl Unregistered {
    /// The same for the webhook on evictions, which needs another right.
    pub fn of_drains(error: impl Into<Self>) -> Self {
        match error.into() {
            Self::Forbidden(why, _) => Self::Forbidden(why, Configuration::Validating),
            error => error,
        }
    }
}

impl From<WriteError> for Unregistered {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Halted(halt) => Self::Halted(halt),
            WriteError::Failed(failure) if failure.code() == Some(403) => {
                Self::Forbidden(failure.to_string(), Configuration::Mutating)
            }
            WriteError::Failed(failure) => Self::Failed(failure.to_string()),
        }
    }
}

impl From<anyhow::Error> for Unregistered {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}
