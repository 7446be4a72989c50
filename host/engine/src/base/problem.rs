//! What is wrong with a file, collected so that one run reports all of it.

use std::fmt;

use crate::base::text::{count, one_line};

/// One fault: where, why, and how to fix it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problem {
    /// Empty for a flag.
    pub file: String,
    /// Of the field, such as `profiles[0].name`. Empty for the whole file.
    pub path: String,
    /// What is wrong.
    pub cause: String,
    /// What to write instead. Empty if the cause says that.
    pub fix: String,
    /// Whose fault it is.
    pub kind: ProblemKind,
}

/// Whether a fault lies in the input alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProblemKind {
    /// The input must change.
    #[default]
    Invalid,
    /// The input is sound, and works against how the cluster's scheduler is set up.
    SchedulerConflict,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.file, &self.path, &self.cause].map(String::as_str);
        let mut line = parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(": ");
        if !self.fix.is_empty() {
            line = format!("{line}; {}", self.fix);
        }
        f.write_str(&one_line(&line, 2000))
    }
}

/// The faults of one input. As an error, it means that the input is bad (exit code 2).
#[derive(Clone, Debug, Default)]
pub struct Problems {
    file: String,
    /// Any of these refuses the input.
    pub errors: Vec<Problem>,
    /// These are only logged.
    pub warnings: Vec<Problem>,
}

impl Problems {
    /// Empty, for the input of this name.
    pub fn new(file: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            ..Self::default()
        }
    }

    /// An input with a single fault.
    pub fn one(file: &str, path: &str, cause: impl fmt::Display, fix: impl fmt::Display) -> Self {
        let mut problems = Self::new(file);
        problems.error(path, cause, fix);
        problems
    }

    /// Records a fault that refuses the input.
    pub fn error(&mut self, path: &str, cause: impl fmt::Display, fix: impl fmt::Display) {
        let problem = self.problem(path, cause, fix);
        self.errors.push(problem);
    }

    /// An error of the kind [`ProblemKind::SchedulerConflict`].
    pub fn conflict(&mut self, path: &str, cause: impl fmt::Display, fix: impl fmt::Display) {
        let problem = self.problem(path, cause, fix);
        self.errors.push(Problem {
            kind: ProblemKind::SchedulerConflict,
            ..problem
        });
    }

    /// Records a fault that does not.
    pub fn warn(&mut self, path: &str, cause: impl fmt::Display, fix: impl fmt::Display) {
        let problem = self.problem(path, cause, fix);
        self.warnings.push(problem);
    }

    /// The value, or `None` after recording an error whose text includes its fix.
    pub fn take<T>(&mut self, path: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.error(path, cause, "")).ok()
    }

    /// Logs each warning.
    pub fn log_warnings(&self) {
        for warning in &self.warnings {
            tracing::warn!("{warning}");
        }
    }

    /// Fails if there is any error.
    pub fn check(&self) -> Result<(), Self> {
        if self.errors.is_empty() {
            Ok(())
        } else {
            Err(self.clone())
        }
    }

    fn problem(&self, path: &str, cause: impl fmt::Display, fix: impl fmt::Display) -> Problem {
        Problem {
            file: self.file.clone(),
            path: path.into(),
            cause: cause.to_string(),
            fix: fix.to_string(),
            kind: ProblemKind::Invalid,
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 100;
        let mut lines: Vec<_> = self
            .errors
            .iter()
            .take(SHOWN)
            .map(Problem::to_string)
            .collect();
        if self.errors.len() > SHOWN {
            lines.push(format!(
                "{}: and {}",
                self.file,
                count(self.errors.len() - SHOWN, "more error")
            ));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// `parent.key`, or `key` at the top.
pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() || key.is_empty() {
        format!("{parent}{key}")
    } else {
        format!("{parent}.{key}")
    }
}
