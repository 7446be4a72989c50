//! What is wrong with a file, collected so that one run reports all of it.

use std::fmt;

use crate::text::{count, one_line};

/// One fault: where, why, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: String,
    pub path: String,
    pub cause: String,
    pub mend: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.file, &self.path, &self.cause].map(String::as_str);
        let mut line = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        if !self.mend.is_empty() {
            line = format!("{line}; {}", self.mend);
        }
        f.write_str(&one_line(&line, 2000))
    }
}

/// The faults of one input. As an error, it means that the input is bad (exit code 2).
#[derive(Clone, Debug, Default)]
pub struct Problems {
    file: String,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Problems {
    pub fn new(file: impl Into<String>) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    /// An input with a single fault.
    pub fn one(file: &str, path: &str, cause: impl fmt::Display, mend: impl fmt::Display) -> Self {
        let mut problems = Self::new(file);
        problems.error(path, cause, mend);
        problems
    }

    pub fn error(&mut self, path: &str, cause: impl fmt::Display, mend: impl fmt::Display) {
        let problem = self.problem(path, cause, mend);
        self.errors.push(problem);
    }

    pub fn warn(&mut self, path: &str, cause: impl fmt::Display, mend: impl fmt::Display) {
        let problem = self.problem(path, cause, mend);
        self.warnings.push(problem);
    }

    /// The value, or `None` after recording an error whose text includes its mend.
    pub fn take<T>(&mut self, path: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.error(path, cause, "")).ok()
    }

    pub fn log_warnings(&self) {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Fails if there is any error.
    pub fn check(&self) -> Result<(), Self> {
        if self.errors.is_empty() { Ok(()) } else { Err(self.clone()) }
    }

    fn problem(&self, path: &str, cause: impl fmt::Display, mend: impl fmt::Display) -> Problem {
        Problem { file: self.file.clone(), path: path.into(), cause: cause.to_string(), mend: mend.to_string() }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 100;
        let mut lines: Vec<_> = self.errors.iter().take(SHOWN).map(Problem::to_string).collect();
        if self.errors.len() > SHOWN {
            lines.push(format!("{}: and {}", self.file, count(self.errors.len() - SHOWN, "more error")));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// `parent.key`, or `key` at the top.
pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() || key.is_empty() { format!("{parent}{key}") } else { format!("{parent}.{key}") }
}
