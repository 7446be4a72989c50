//! How a command ends.

use std::process::ExitCode;

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// A plugin, a test or a verdict failed, and the output says how.
    Failed,
}

impl Exit {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Done => Self::SUCCESS,
            Exit::Failed => Self::FAILURE,
        }
    }
}
