//! Keeps a standing fault from filling the log.

use std::{collections::BTreeSet, fmt::Display};

use reseat_engine::base::text::printable;

const MAX_REMEMBERED: usize = 1000;

/// The lines that have been logged already.
#[derive(Default)]
pub struct WarnOnce(BTreeSet<String>);

impl WarnOnce {
    /// Whether the line has yet to be logged. From now on it has been.
    pub fn is_news(&mut self, line: &str) -> bool {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(line.to_owned())
    }

    pub fn warn_once(&mut self, warning: impl Display) {
        let warning = warning.to_string();
        if self.is_news(&warning) {
            tracing::warn!("{}", printable(&warning));
        }
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }
}
